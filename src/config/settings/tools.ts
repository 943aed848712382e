import Type from "typebox";
import { kind, list, oneOf, optional, setting, text } from "./kinds.ts";

const names = Type.Array(Type.String());
const byName = <S extends Type.TSchema>(value: S) => Type.Record(Type.String(), value);

export const TOOL_SETTINGS = {
  "tools.disabled": setting(list, [], "Optional tools that no session is offered, such as `web` or `mcp:github`."),
  search_provider: setting(
    oneOf("auto", "brave", "tavily", "gemini", "ollama", "native", "firecrawl"),
    "auto",
    "Who searches the web. `auto` takes the first that has a key. `native` is Anthropic's own search, and `auto` for other models.",
  ),
  "sandbox.allow_private_hosts": setting(
    list,
    [],
    "Hosts with private addresses that the web and browser tools may open, as `host`, `host:port` or `*.domain`.",
  ),
  "browser.path": optional(text, "Chromium or Chrome. Unset: looked for."),
  "lsp.servers": setting(
    kind(
      byName(Type.Object({ command: Type.Array(Type.String(), { minItems: 1 }), extensions: names })),
      "{language id: {command: [...], extensions: [...]}}",
    ),
    {},
    "More language servers. They come before the built-in ones.",
  ),
  planning_subagents: setting(
    kind(byName(Type.Object({ allowed: names })), "{plan-milestone or plan-slice: {allowed: [...]}}"),
    {},
    "The only subagents that such a planner may use. Unset: all that do not write.",
  ),
  planning_subagent_registry: setting(
    kind(byName(Type.Object({ read_only_specialist: Type.Boolean() })), "{agent: {read_only_specialist: true}}"),
    {},
    "Subagents that planners may use although their definition lets them write.",
  ),
  "claude_code_mcp.per_model": setting(
    kind(
      byName(Type.Object({ allowed_servers: Type.Optional(names), blocked_servers: Type.Optional(names) })),
      "{model prefix: {allowed_servers, blocked_servers}}",
    ),
    {},
    "Which MCP servers a model may load. The longest prefix applies, and blocking wins.",
  ),
};
