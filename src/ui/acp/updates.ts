/** The events of the chat and of runs, as an editor shows them. */
import { resolve } from "node:path";
import type { ContentBlock, PlanEntry, SessionUpdate, ToolKind } from "@agentclientprotocol/sdk/unstable";
import { clip, oneLine } from "../../core/text.ts";
import { requireProject } from "../../git/project.ts";
import { roadmapOf } from "../../report/roadmap.ts";
import { Store } from "../../store/store.ts";
import type { JobEvent } from "../job.ts";

const KINDS: Record<string, ToolKind> = {
  read: "read",
  edit: "edit",
  write: "edit",
  bash: "execute",
  search: "search",
};
const CHUNKS = { text_delta: "agent_message_chunk", thinking_delta: "agent_thought_chunk" } as const;

interface Seen {
  type: string;
  unitId?: string;
  toolCallId: string;
  toolName: string;
  args: { path?: string; command?: string; content?: string; edits?: { oldText: string; newText: string }[] };
  result: { content: ContentBlock[] };
  isError: boolean;
  assistantMessageEvent: { type: keyof typeof CHUNKS; delta: string };
  method?: string;
  message: string;
}

export const saying = (text: string, who: "agent" | "user" = "agent"): SessionUpdate => ({
  sessionUpdate: `${who}_message_chunk`,
  content: { type: "text", text },
});

/** Units work side by side and in worktrees, so their prose and their paths are left out. */
export function updateOf(event: JobEvent, cwd: string): SessionUpdate | undefined {
  const { type, unitId, toolName, args, assistantMessageEvent: part, ...seen } = event as unknown as Seen;
  const toolCallId = [unitId, seen.toolCallId].filter(Boolean).join(" ");
  if (seen.method === "notify") return saying(`${[unitId, seen.message].filter(Boolean).join(" ")}\n\n`);
  if (type === "message_update" && !unitId && CHUNKS[part.type]) {
    return { sessionUpdate: CHUNKS[part.type], content: { type: "text", text: part.delta } };
  }
  if (type === "tool_execution_start") {
    const path = !unitId && typeof args.path === "string" ? resolve(cwd, args.path) : undefined;
    const written = toolName === "write" ? [{ oldText: null, newText: String(args.content) }] : [];
    const edits = path ? (Array.isArray(args.edits) ? args.edits : written) : [];
    return {
      sessionUpdate: "tool_call",
      toolCallId,
      status: "in_progress",
      kind: KINDS[toolName] ?? "other",
      rawInput: args,
      title: clip(oneLine([unitId, toolName, args.command ?? args.path].filter(Boolean).join(" ")), 200),
      locations: path ? [{ path }] : [],
      content: edits.map(({ oldText, newText }) => ({ type: "diff", path: path as string, oldText, newText })),
    };
  }
  if (type !== "tool_execution_end") return undefined;
  const keepsDiff = KINDS[toolName] === "edit" && !seen.isError && !unitId;
  const content = keepsDiff
    ? undefined
    : seen.result.content.map((block) => ({ type: "content" as const, content: block }));
  return { sessionUpdate: "tool_call_update", toolCallId, status: seen.isError ? "failed" : "completed", content };
}

/** A milestone's tasks as the editor's plan. */
export function planOf(cwd: string, milestoneId: string): SessionUpdate | undefined {
  const store = new Store(requireProject(cwd).stateDir);
  const isMilestone = store.milestones.heads().some(({ id }) => id === milestoneId);
  const entries = (isMilestone ? roadmapOf(store, milestoneId).slices : []).flatMap((slice) =>
    slice.tasks
      .filter(({ status }) => status !== "dropped")
      .map(
        ({ id, title, status }): PlanEntry => ({
          content: `${slice.id}/${id} ${title}`,
          priority: "medium",
          status: status === "pending" ? status : ["landed", "imported"].includes(status) ? "completed" : "in_progress",
        }),
      ),
  );
  store.db.close();
  return entries.length > 0 ? { sessionUpdate: "plan", entries } : undefined;
}
