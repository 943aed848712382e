/** What `gsd setup codex` and `gsd setup claude` install: our MCP server, skills, and roles made from our prompts. */
import { globSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { parse, stringify as toml } from "smol-toml";
import { stringify as yaml } from "yaml";
import { PLANNER, REVIEWER, WORKER } from "../agent/roles.ts";
import { promptsOf } from "../agent/templates.ts";
import { PACKAGE_DIR, readText } from "../config/paths.ts";
import { UserError } from "../core/stops.ts";
import { firstLine, messageOf } from "../core/text.ts";
import { UNIT_MARKER } from "../guard/environment.ts";
import { type Agent, parseAgent } from "../tools/subagents/definitions.ts";
import type { Component } from "./install/components.ts";
import { editPart, fileItem, type Item, keyItem } from "./install/parts.ts";

type Skill = "gsd" | "gsd-build" | "gsd-discuss";
const say = promptsOf<
  Record<
    `about-${Skill | "planner" | "worker" | "reviewer"}` | `adapter-${Host}` | Exclude<Skill, "gsd-discuss">,
    never
  > & {
    "gsd-discuss": "interviewer";
    "talk/interviewer": "instructions";
    "unit-role": "ending";
    "codex-role": "name" | "tools" | "description" | "system";
  }
>("outside/setup");

type Host = "codex" | "claude";
type AgentRole = Pick<Agent, "name" | "description" | "access" | "system">;

/** Codex passes a server only the variables that are named. */
const PASSED = [UNIT_MARKER, "GSD_HOME", "ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY", "OPENROUTER_API_KEY"];
const CLAUDE_TOOLS = {
  read: "Read, Grep, Glob",
  run: "Read, Grep, Glob, Bash",
  write: "Read, Grep, Glob, Bash, Edit, Write",
};
const ENDINGS = { planner: "gsd_plan_milestone", worker: "gsd_task_complete", reviewer: "gsd_validate_milestone" };

/** A project's settings are shared, so they name no path of this machine. */
const serverFor = (root: string | undefined) => ({
  command: root ? "gsd" : process.execPath,
  args: [...(root ? [] : [join(PACKAGE_DIR, "bin/gsd.js")]), "--mode", "mcp"],
});

const markdown = (front: object, body: string): string => `---\n${yaml(front, { lineWidth: 0 })}---\n\n${body}\n`;

/** The engine's three roles, and the bundled subagents that have other names. */
function roles(): AgentRole[] {
  const ofUnits = [PLANNER, WORKER, REVIEWER].map(({ name, access, system }) => {
    const own = name as keyof typeof ENDINGS;
    return {
      name,
      access,
      description: say(`about-${own}`),
      system: system(say("unit-role", { ending: ENDINGS[own] })),
    };
  });
  const bundled = globSync("*.md", { cwd: join(PACKAGE_DIR, "prompts/agents") })
    .sort()
    .map((file) => parseAgent(readText(join(PACKAGE_DIR, "prompts/agents", file)) ?? ""));
  return [...ofUnits, ...bundled.filter(({ name }) => !(name in ENDINGS))].map((role) => ({
    ...role,
    name: `gsd-${role.name}`,
  }));
}

function skills(folder: string, host: Host): Item[] {
  const interviewer = say("talk/interviewer", { instructions: "" });
  const bodies = { gsd: say("gsd"), "gsd-build": say("gsd-build"), "gsd-discuss": say("gsd-discuss", { interviewer }) };
  return Object.entries(bodies).map(([name, body]) =>
    fileItem(
      join(folder, "skills", name, "SKILL.md"),
      markdown({ name, description: say(`about-${name as Skill}`) }, `${say(`adapter-${host}`)}\n\n${body}`),
    ),
  );
}

function codexServer(path: string, root: string | undefined): Item {
  const value = toml({ mcp_servers: { gsd: { ...serverFor(root), env_vars: PASSED, tool_timeout_sec: 3600 } } }).trim();
  const item: Item = { path, place: { kind: "table", key: ["mcp_servers", "gsd"] }, value };
  try {
    parse(editPart(item, readText(path), () => value) ?? "");
  } catch (error) {
    throw new UserError(
      `${path} would not be valid TOML with [mcp_servers.gsd] in it: ${firstLine(messageOf(error))}. Correct it, and give each server a table of its own. Nothing was changed.`,
    );
  }
  return item;
}

export const codex: Component = {
  summary: "gsd's MCP server, skills and agent roles in Codex",
  hasProjectForm: true,
  items({ root, note }) {
    const folder = root ? join(root, ".codex") : process.env.CODEX_HOME || join(homedir(), ".codex");
    const agents = roles().map(({ name, description, access, system }) => {
      const sandbox_mode = access === "write" ? "workspace-write" : "read-only";
      const developer_instructions = say("codex-role", { name, description, system, tools: sandbox_mode });
      return fileItem(
        join(folder, "agents", `${name}.toml`),
        toml({ name, description, sandbox_mode, developer_instructions }),
      );
    });
    note(
      `In a new Codex session, try: $gsd-build spec.md${root ? "\nCodex reads a project's settings once you trust the project." : ""}`,
    );
    return [codexServer(join(folder, "config.toml"), root), ...agents, ...skills(folder, "codex")];
  },
};

export const claude: Component = {
  summary: "gsd's MCP server, skills and subagents in Claude Code",
  hasProjectForm: true,
  items({ root, note }) {
    const own = process.env.CLAUDE_CONFIG_DIR;
    const folder = root ? join(root, ".claude") : own || join(homedir(), ".claude");
    const settings = root ? join(root, ".mcp.json") : join(own || homedir(), ".claude.json");
    const agents = roles().map(({ name, description, access, system }) => {
      const tools = CLAUDE_TOOLS[access] + (name.slice(4) in ENDINGS ? ", mcp__gsd" : "");
      return fileItem(join(folder, "agents", `${name}.md`), markdown({ name, description, tools }, system));
    });
    note("In a new Claude Code session, try: /gsd-build spec.md");
    const server = keyItem(settings, ["mcpServers", "gsd"], { type: "stdio", ...serverFor(root) });
    return [{ ...server, mode: root ? undefined : 0o600 }, ...agents, ...skills(folder, "claude")];
  },
};
