/** What a chat holds and has cost. */
import { contentText, type Message, type Tool } from "@earendil-works/pi-ai";
import { convertToLlm, SessionManager } from "@earendil-works/pi-coding-agent";
import { charged, type Spend, tokensOf } from "../core/budget.ts";
import "./pi-setup.ts";
import { CHARS_PER_TOKEN, sizeOf } from "./window.ts";

export interface Chat {
  id: string;
  model: string | undefined;
  /** The model's context window, and how much of it the last reply used, in tokens. */
  window: number | undefined;
  used: number;
  turns: number;
  spend: Spend;
  /** What the next request holds, in estimated tokens. */
  parts: { name: string; tokens: number }[];
}

/** What a live chat knows and its file may not hold yet. */
export interface Setting {
  system: string;
  tools: Pick<Tool, "name" | "description" | "parameters">[];
}

type Session = Pick<SessionManager, "getSessionId" | "getBranch" | "buildSessionProjection">;

export function chatOf(
  session: Session,
  windowOf: (provider: string, id: string) => number | undefined,
  live?: Setting,
): Chat {
  const all = session.getBranch().flatMap((entry) => (entry.type === "message" ? [entry.message] : []));
  const replies = all.filter((message) => message.role === "assistant");
  const last = replies.findLast(({ usage }) => tokensOf(usage) > 0);
  const sum = (key: "input" | "output" | "cacheRead" | "cacheWrite"): number =>
    replies.reduce((total, { usage }) => total + usage[key], 0);
  const cost = replies.reduce((total, { usage }) => total + usage.cost.total, 0);
  const messages = convertToLlm(session.buildSessionProjection().messages);
  const stored = messages.filter((message) => message.role === "system");
  const { system, tools } = live ?? {
    system: stored
      .map((message) => [contentText(message.content), ...Object.values(message.sections ?? {})].join("\n"))
      .join("\n"),
    tools: stored.flatMap(({ toolsAdded = [] }) => toolsAdded),
  };
  const skills = /<available_skills>[\s\S]*<\/available_skills>/.exec(system)?.[0].length ?? 0;
  const schemas = (isMcp: boolean): number =>
    tools
      .filter(({ name }) => name.startsWith("mcp_") === isMcp)
      .reduce(
        (total, { name, description, parameters }) => total + JSON.stringify([name, description, parameters]).length,
        0,
      );
  const of = (role: Message["role"]): number => sizeOf(messages.filter((message) => message.role === role));
  const chars = {
    Instructions: system.length - skills,
    Skills: skills,
    Tools: schemas(false),
    "MCP tools": schemas(true),
    "Your messages": of("user"),
    Replies: of("assistant"),
    "Tool output": of("toolResult"),
  };
  return {
    id: session.getSessionId(),
    model: last && `${last.provider}/${last.model}`,
    window: windowOf(last?.provider ?? "", last?.model ?? ""),
    used: last ? tokensOf(last.usage) : 0,
    turns: replies.length,
    spend: charged({
      input: sum("input"),
      output: sum("output"),
      cacheRead: sum("cacheRead"),
      cacheWrite: sum("cacheWrite"),
      cost,
    }),
    parts: Object.entries(chars).map(([name, length]) => ({ name, tokens: Math.round(length / CHARS_PER_TOKEN) })),
  };
}

export interface SavedChat {
  id: string;
  path: string;
  title: string;
  modified: Date;
  messages: number;
}

/** Newest first. */
export async function savedChats(cwd: string): Promise<SavedChat[]> {
  const found = await SessionManager.list(cwd);
  return found.map(({ id, path, name, firstMessage, modified, messageCount }) => ({
    id,
    path,
    title: name ?? firstMessage,
    modified,
    messages: messageCount,
  }));
}

export const openChat = ({ path }: SavedChat): Session => SessionManager.open(path);
