/** Serves a unit's tools over MCP, on a socket that only this user can reach. */
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { McpServerStdio } from "@agentclientprotocol/sdk/unstable";
import type { AgentTool } from "@earendil-works/pi-agent-core";
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { CallToolRequestSchema, type CallToolResult, ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { UNIT_SERVER } from "./agents.ts";

/** Every ACP agent can start a server on standard input and output, so it gets one that is only a pipe to ours. */
const PIPE = `const s=require("net").connect(process.argv[1]);process.stdin.pipe(s).pipe(process.stdout);s.on("close",()=>process.exit())`;

export function serveUnit(
  tools: AgentTool[],
  call: (name: string, args: Record<string, unknown>) => Promise<CallToolResult>,
): { config: McpServerStdio; close(): void } {
  const folder = mkdtempSync(join(tmpdir(), "gsd-unit-"));
  const path = join(folder, "mcp");
  const listed = tools.map(({ name, description, parameters }) => ({ name, description, inputSchema: parameters }));
  const listener = createServer((socket) => {
    const server = new Server({ name: UNIT_SERVER, version: "1" }, { capabilities: { tools: {} } });
    server.setRequestHandler(ListToolsRequestSchema, () => ({ tools: listed }));
    server.setRequestHandler(CallToolRequestSchema, ({ params }) => call(params.name, params.arguments ?? {}));
    // The agent may be ended in the middle of a call.
    socket.on("error", () => undefined);
    void server.connect(new StdioServerTransport(socket, socket));
  });
  listener.listen(path);
  return {
    config: { name: UNIT_SERVER, command: process.execPath, args: ["-e", PIPE, path], env: [] },
    close() {
      listener.close();
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
