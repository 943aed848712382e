import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

/** Under `--mode acp`, the editor's MCP servers. Their settings may hold keys, which the chat's commands must not inherit. */
const servers: Parameters<ExtensionAPI["registerMcpServer"]>[] = JSON.parse(process.env.GSD_EDITOR_MCP ?? "[]");
delete process.env.GSD_EDITOR_MCP;

export function editorExtension(pi: ExtensionAPI): void {
  for (const server of servers) pi.registerMcpServer(...server);
}
