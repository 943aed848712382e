import { type Command, command } from "../command.ts";

export const MCP_ACTIONS = [
  "status",
  "check",
  "discover",
  "test",
  "enable",
  "disable",
  "import",
  "delete",
  "init",
  "login",
  "logout",
] as const;

export const TOOLS: Command[] = [
  command({
    name: "mcp",
    group: "Settings",
    summary: "Manage MCP servers. `mcp add`, `remove` and `list` are Pi's, with their own --help",
    forPeople: true,
    args: {
      action: { type: "text", positional: true, choices: MCP_ACTIONS, doc: "What to do (default: status)" },
      name: { type: "text", positional: true, doc: "The server (default: all, where that makes sense)" },
      local: { type: "flag", short: "l", doc: "Only the project's servers" },
      timeout: { type: "count", doc: "Seconds to wait for a sign-in" },
    },
    destroys: true,
    load: async () => (await import("../handlers/mcp.ts")).mcp,
  }),
  command({
    name: "subagent",
    aliases: ["subagents"],
    group: "Settings",
    summary: "List the subagents: bundled, yours and the project's",
    args: {},
    load: async () => (await import("../handlers/subagent.ts")).subagent,
  }),
];
