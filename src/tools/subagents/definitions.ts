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
    .split(/[\s,]+/)
    .filter(Boolean);

function accessOf(tools: string[]): Agent["access"] {
  if (tools.length === 0 || tools.some((tool) => /^(\*|all|write|(multi)?edit)$/.test(tool))) return "write";
  return tools.some((tool) => /bash|shell/.test(tool)) ? "run" : "read";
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
    access: accessOf(wordsOf(tools)),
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
    for (const file of folder
      ? globSync("*.md", { cwd: folder })
          .map((name) => join(folder, name))
          .sort()
      : []) {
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
export function usableAgents(
  { project, preferences, role, access, bare }: Site,
  unitType = "",
  scope?: string,
): Agent[] {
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
