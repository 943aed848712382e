/** Subagents as markdown files: front matter, then the system prompt. */
import { existsSync, globSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import type { Role } from "../../agent/roles.ts";
import type { Site } from "../../agent/toolbox.ts";
import { agentDir, PACKAGE_DIR, readText } from "../../config/paths.ts";
import { firstLine, messageOf, oneLine } from "../../core/text.ts";

/** The start of a subagent's role name. */
export const SUBAGENT = "subagent-";

export interface Agent {
  name: string;
  description: string;
  access: Role["access"];
  /** Its tools and kits, where it names them. */
  only: string[] | undefined;
  model: string | undefined;
  /** The unit types in which it is not offered. */
  conflictsWith: string[];
  system: string;
  source: "bundled" | "user" | "project";
  file: string;
}

const wordsOf = (value: unknown): string[] =>
  String(value ?? "")
    .toLowerCase()
    .split(/[\s,[\]]+/)
    .filter(Boolean);

/** Our tools and kits, by the names that other agents have for them. */
const ALIASES = {
  search: /^(grep|glob|find|ls)$/,
  edit: /^multiedit$/,
  bash: /^shell$/,
  jobs: /^(job|bg_shell|async_bash|await_job)$/,
  web: /^(web_?(search|fetch|read)|search-the-web|google_search|fetch_page|(get_)?library_docs)$/,
  browser: /^browser_/,
  lsp: /^lsp_/,
  memory: /^(recall|remember)$/,
  runs: /^(exec|search_runs)$/,
};

function toolsOf(listed: unknown): Pick<Agent, "access" | "only"> {
  const only = wordsOf(listed).map(
    (word) =>
      Object.entries(ALIASES).find(([, names]) => names.test(word))?.[0] ??
      word.replace(/^mcp__(.+?)(__.*)?$/, "mcp:$1"),
  );
  const has = (names: RegExp): boolean => only.some((name) => names.test(name));
  if (only.length === 0 || has(/^(\*|all)$/)) return { access: "write", only: undefined };
  if (has(/^(edit|write)$/)) return { access: "write", only };
  return { access: has(/^(bash|jobs|browser|lsp|runs|mcp:.*)$/) ? "run" : "read", only };
}

/** Other agents' definitions often hold a description that is not valid YAML, as with a colon in it. */
function fieldsOf(front: string): Record<string, unknown> {
  try {
    return parse(front, { logLevel: "error" }) ?? {};
  } catch {
    return Object.fromEntries(front.matchAll(/^(\w+): +(.+)$/gm).map(([, key, value]) => [key, value]));
  }
}

/** Throws why the text defines no agent. */
export function parseAgent(text: string): Omit<Agent, "source" | "file"> {
  const [, front, system = ""] = /^\s*---[ \t]*\n([\s\S]*?)\n---[ \t]*(?:\n([\s\S]*))?$/.exec(text) ?? [];
  const { name, description, tools, model, conflicts_with } = fieldsOf(front ?? "");
  if (typeof name !== "string" || typeof description !== "string") {
    throw new Error("its front matter needs a name and a description");
  }
  if (!/^[\p{L}\p{N}][\p{L}\p{N} _.-]{0,63}$/u.test(name)) throw new Error("its name must be short and plain");
  return {
    name,
    description: oneLine(description),
    ...toolsOf(tools),
    model: typeof model === "string" && model !== "inherit" ? model : undefined,
    conflictsWith: wordsOf(conflicts_with),
    system: system.trim(),
  };
}

/** A project's agent replaces the user's of the same name, and that a bundled one. */
export function readAgents(root: string, scope = "both"): { agents: Agent[]; problems: string[] } {
  const folders = {
    bundled: join(PACKAGE_DIR, "prompts/agents"),
    user: scope !== "project" && join(agentDir(), "agents"),
    project: scope !== "user" && [".gsd/agents", ".pi/agents"].map((path) => join(root, path)).find(existsSync),
  };
  const agents = new Map<string, Agent>();
  const problems: string[] = [];
  for (const [source, folder] of Object.entries(folders) as [Agent["source"], string | false | undefined][]) {
    const files = folder ? globSync("*.md", { cwd: folder }).map((name) => join(folder, name)) : [];
    for (const file of files.sort()) {
      try {
        const agent = parseAgent(readText(file) ?? "");
        agents.set(agent.name, { ...agent, source, file });
      } catch (error) {
        problems.push(`${file} is skipped: ${firstLine(messageOf(error))}`);
      }
    }
  }
  return { agents: [...agents.values()], problems };
}

/** GSD 2's names for the planning units, which preferences and definitions use. */
const OLD_NAMES: Record<string, string> = { "refine-slice": "plan-slice", "replan-slice": "plan-slice" };

/** A subagent has none of its own. A session that may not write is offered none that does. */
export function usableAgents(site: Site, unitType = "", scope?: string): Agent[] {
  const { project, preferences, role, access, bare } = site;
  if (role.startsWith(SUBAGENT)) return [];
  const types = [unitType, OLD_NAMES[unitType] ?? unitType];
  const allowed = types.map((type) => preferences.planning_subagents[type]?.allowed).find(Boolean);
  const isHarmless = (agent: Agent): boolean =>
    agent.access !== "write" || preferences.planning_subagent_registry[agent.name]?.read_only_specialist === true;
  return readAgents(project.root, bare ? "user" : scope)
    .agents.filter((agent) => access === "write" || isHarmless(agent))
    .filter(
      ({ name, conflictsWith }) =>
        (allowed?.includes(name) ?? true) && !conflictsWith.some((type) => types.includes(type)),
    )
    .map((agent) => (access === "write" || agent.access === "read" ? agent : { ...agent, access }));
}
