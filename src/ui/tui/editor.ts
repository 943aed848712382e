import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { say } from "../../agent/outside/prompts.ts";
import { PERMISSION } from "../acp/permission.ts";

const ONLY_READ = ["read", "search", "grep", "find", "ls", "load", "skill"];
const isInEditor = process.env.GSD_EDITOR_MCP !== undefined;

/** Under `--mode acp`, the editor's MCP servers. Their settings may hold keys, which the chat's commands must not inherit. */
const servers: Parameters<ExtensionAPI["registerMcpServer"]>[] = JSON.parse(process.env.GSD_EDITOR_MCP ?? "[]");
delete process.env.GSD_EDITOR_MCP;

export function editorExtension(pi: ExtensionAPI): void {
  for (const server of servers) pi.registerMcpServer(...server);
  if (!isInEditor) return;
  pi.on("tool_call", async ({ toolName, toolCallId }, { ui, signal }) =>
    ONLY_READ.includes(toolName) || (await ui.confirm(PERMISSION, JSON.stringify({ toolName, toolCallId }), { signal }))
      ? undefined
      : { block: true, reason: say("declined") },
  );
}
