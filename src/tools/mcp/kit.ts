import {
  type CallToolResult,
  createMcpToolName,
  isMcpInputSchemaDeclarable,
  normalizeMcpInputSchema,
  type Tool,
  toLlmContent,
} from "@earendil-works/pi-mcp";
import Type from "typebox";
import { type Host, type KitTool, kitTool, type OpenKit, type Reply } from "../../agent/toolbox.ts";
import { clip, firstLine, messageOf } from "../../core/text.ts";
import { projectAt } from "../place.ts";
import { connect } from "./connect.ts";
import { getMcpToolExposure, type McpServerConnection } from "./pi.ts";
import { prompt } from "./prompts.ts";
import type { Server } from "./servers.ts";

/** Beyond this, a server's tools cost a line each and not their whole schemas. */
const DECLARED_CHARS = 16_000;
const INSTRUCTION_CHARS = 2000;

function isForModel(name: string, { preferences, model }: Host): boolean {
  const rules = preferences["claude_code_mcp.per_model"];
  const full = model() ?? "";
  const applies = (prefix: string): boolean =>
    full.startsWith(prefix) || full.slice(full.indexOf("/") + 1).startsWith(prefix);
  const [longest = ""] = Object.keys(rules)
    .filter(applies)
    .sort((a, b) => b.length - a.length);
  const { allowed_servers: allowed, blocked_servers: blocked } = rules[longest] ?? {};
  return (allowed?.includes(name) ?? true) && !blocked?.includes(name);
}

function replyOf(result: CallToolResult): Reply {
  const parts = toLlmContent(result);
  return {
    text: parts.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n"),
    images: parts.filter((part) => part.type === "image"),
    isError: result.isError,
  };
}

function toolsOf(connection: McpServerConnection, offered: Tool[]): OpenKit {
  const { name: server, timeoutMs } = connection;
  const taken = new Set<string>();
  const named = (tool: string): string => {
    const name = createMcpToolName(server, tool, (candidate) => taken.has(candidate));
    taken.add(name);
    return name;
  };
  const call = async (tool: string, args: unknown, signal: AbortSignal): Promise<Reply> =>
    replyOf(await connection.callTool(tool, args as Record<string, unknown>, { signal, timeoutMs }));
  const declare = ({ name, description = name, inputSchema }: Tool): KitTool => ({
    name: named(name),
    description,
    schema: normalizeMcpInputSchema(inputSchema),
    run: (args, signal) => call(name, args, signal),
  });
  const size = JSON.stringify(offered.map(({ description, inputSchema }) => [description, inputSchema])).length;
  const areDeclared =
    size <= DECLARED_CHARS && offered.every(({ inputSchema }) => isMcpInputSchemaDeclarable(inputSchema));
  const any = (): KitTool =>
    kitTool({
      name: named("call"),
      description: prompt("tool-any"),
      schema: Type.Object({
        tool: Type.String(),
        arguments: Type.Optional(Type.Object({}, { additionalProperties: true })),
      }),
      async run({ tool, arguments: args }, signal) {
        const { description, inputSchema } = offered.find(({ name }) => name === tool) ?? {};
        if (!inputSchema) throw new Error(prompt("no-tool", { tool }));
        return args ? call(tool, args, signal) : JSON.stringify({ description, inputSchema });
      },
    });
  const tools = areDeclared ? offered.map(declare) : [any()];
  const resources = (): KitTool =>
    kitTool({
      name: named("resources"),
      description: prompt("tool-resources"),
      schema: Type.Object({ uri: Type.Optional(Type.String()) }),
      async run({ uri }, signal) {
        if (uri) {
          const { contents } = await connection.readResource(uri, { signal, timeoutMs });
          return replyOf({ content: contents.map((resource) => ({ type: "resource", resource })) });
        }
        const fixed = (await connection.allResources({ signal, timeoutMs })).map((each) => `${each.uri} ${each.name}`);
        const open = await connection.allResourceTemplates({ signal, timeoutMs });
        return [...fixed, ...open.map((each) => `${each.uriTemplate} ${each.name}`)].join("\n");
      },
    });
  const lines = offered.map(({ name, description = "" }) => `${name}: ${clip(firstLine(description), 100)}`);
  const catalogue = areDeclared ? "" : prompt("catalogue", { tool: tools[0]?.name, tools: lines.join("\n") });
  return {
    tools: connection.hasResources ? [...tools, resources()] : tools,
    guide: `${clip(connection.instructions ?? "", INSTRUCTION_CHARS)}\n\n${catalogue}`.trim(),
  };
}

export async function open(server: Server, host: Host): Promise<OpenKit> {
  if (!isForModel(server.name, host)) throw new Error(prompt("not-for-model", { name: server.name }));
  // Paths in a definition are relative to the top of the checkout, wherever the session is.
  const connection = await connect(server, { ...host, cwd: projectAt(host.cwd).root }, host.signal).catch((error) => {
    host.store.note({ event: "warning", text: messageOf(error) });
    throw error;
  });
  const offered = connection.tools
    .filter(({ name }) => getMcpToolExposure(connection.entry.config, name) !== "hidden")
    .filter(({ annotations }) => host.access !== "read" || annotations?.readOnlyHint === true);
  const { tools, guide = "" } = toolsOf(connection, await host.secrets.redactData(offered));
  return { tools, guide: await host.secrets.redact(guide), close: () => connection.close() };
}
