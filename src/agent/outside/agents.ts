/** The agents that can stand in for a model, and the names that choose them. */
import { existsSync } from "node:fs";
import { delimiter, isAbsolute, join } from "node:path";
import type { Preferences } from "../../config/settings/table.ts";
import { allowedEnvironment, UNIT_MARKER } from "../../guard/environment.ts";
import type { AnyModel, Catalog } from "../routing/catalog.ts";

const API = "outside";
/** Whoever asks for units, over MCP or with `gsd unit`. */
export const CALLER = "caller";
/** The MCP server through which an agent gets a unit's tools. */
export const UNIT_SERVER = "gsd_unit";

type UnitServer = { command: string; args: string[] };

export type AcpAgent = Preferences["acp_agents"][string] & {
  npm?: string;
  /** The variables of its own login and settings. */
  ownEnv?(): string[];
  meta?: Record<string, unknown>;
  /** Settings that ACP has no field for. */
  envFor?(server: UnitServer): Record<string, string>;
};

/** Our tools keep their own time limits. */
const TOOL_TIMEOUT_S = 86_400;

/** Their own shells and file readers are turned off, so that our sandbox and redaction hold. */
const KNOWN: Record<string, AcpAgent> = {
  "claude-code": {
    command: ["claude-agent-acp"],
    npm: "@agentclientprotocol/claude-agent-acp",
    mode: "default",
    ownEnv: () => [
      "ANTHROPIC_*",
      "CLAUDE_*",
      ...(process.env.CLAUDE_CODE_USE_BEDROCK ? ["AWS_*"] : []),
      ...(process.env.CLAUDE_CODE_USE_VERTEX
        ? ["GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_CLOUD_PROJECT", "CLOUD_ML_REGION", "VERTEX_REGION_*"]
        : []),
    ],
    envFor: () => ({ MCP_TOOL_TIMEOUT: String(TOOL_TIMEOUT_S * 1000), ENABLE_TOOL_SEARCH: "false" }),
    meta: { claudeCode: { options: { tools: [], settingSources: ["user"], strictMcpConfig: true } } },
  },
  codex: {
    command: ["codex-acp"],
    npm: "@agentclientprotocol/codex-acp",
    mode: "read-only",
    ownEnv: () => ["OPENAI_*", "CODEX_*"],
    envFor({ command, args }) {
      const server = {
        command,
        args,
        required: true,
        // Its newer models would otherwise have to search for the tools first.
        omit_tools_from: ["deferred", "code_mode"],
        tool_timeout_sec: TOOL_TIMEOUT_S,
        default_tools_approval_mode: "approve",
      };
      const features = { shell_tool: false, multi_agent: false, goals: false };
      return { CODEX_CONFIG: JSON.stringify({ features, mcp_servers: { [UNIT_SERVER]: server } }) };
    },
  },
};

export function acpAgent(name: string, { acp_agents }: Preferences): AcpAgent | undefined {
  const [known, own] = [KNOWN, acp_agents].map((agents) => (Object.hasOwn(agents, name) ? agents[name] : undefined));
  return own ? { ...known, ...own } : known;
}

/** The way to a keyring, and the user's refusals of telemetry. */
const FOR_ANY_AGENT = ["DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR", "DO_NOT_TRACK", "DISABLE_*"];

/** What an agent reads goes to its model unmasked, so it gets no keys but its own. */
export const environmentOf = (agent: AcpAgent, server: UnitServer): NodeJS.ProcessEnv => ({
  ...allowedEnvironment([...FOR_ANY_AGENT, ...(agent.ownEnv?.() ?? []), ...(agent.pass_env ?? [])]),
  ...agent.envFor?.(server),
  ...agent.env,
  [UNIT_MARKER]: "1",
});

export const isOutside = ({ api }: AnyModel): boolean => api === API;

const isInstalled = (program: string): boolean =>
  isAbsolute(program)
    ? existsSync(program)
    : (process.env.PATH ?? "").split(delimiter).some((folder) => existsSync(join(folder, program)));

/** Undefined where the name is no agent's. */
export function lookUpOutside(name: string, preferences: Preferences): ReturnType<Catalog["lookUp"]> | undefined {
  const [provider = "", id] = name.split(/\/(.*)/s);
  const agent = acpAgent(provider, preferences);
  if (!agent && provider !== CALLER) return undefined;
  const [program = ""] = agent?.command ?? [];
  if (agent && !isInstalled(program)) {
    const remedy = agent.npm ? `Install it: npm install -g ${agent.npm}` : "Correct its command in acp_agents.";
    return { problem: `${name} needs the program ${program}, which is not on the PATH. ${remedy}`, exists: true };
  }
  const cost = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
  const facts = { api: API, baseUrl: "", reasoning: true, cost, contextWindow: 200_000, maxTokens: 32_000 };
  return { model: { ...facts, provider, id: id || "default", name, input: ["text"] } };
}
