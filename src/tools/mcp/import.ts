/** The servers and rules in other agents' settings, and changes to our own files. */

import { appendFileSync, existsSync, globSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import JSON5 from "json5";
import { parse as parseToml } from "smol-toml";
import { replaceFile } from "../../config/edit.ts";
import { readText } from "../../config/paths.ts";
import { isWithin, realLocation } from "../../guard/paths.ts";
import {
  type Definition,
  isEnabled,
  isRecord,
  OWN_SERVER,
  projectFiles,
  readConfig,
  readServers,
  userFile,
} from "./servers.ts";

const OF_BOTH = [".cursor/mcp.json", ".gemini/settings.json", ".codex/config.toml"];
const OF_USER = [
  ".claude.json",
  ...OF_BOTH,
  ".codeium/windsurf/mcp_config.json",
  ".pi/agent/mcp.json",
  ".gsd/mcp.json",
  ".config/opencode/opencode.json",
  ...[".config", "Library/Application Support"].flatMap((folder) => [
    `${folder}/Code/User/mcp.json`,
    `${folder}/Claude/claude_desktop_config.json`,
  ]),
];
const OF_PROJECT = [...OF_BOTH, ".vscode/mcp.json", ".pi/mcp.json", "opencode.json"];
const RULES = `.cursorrules .cursor/rules/**/*.{md,mdc} .windsurfrules .windsurf/rules/*.md .clinerules .clinerules/*.md
  .claude/rules/**/*.md .github/copilot-instructions.md .github/instructions/*.md GEMINI.md`.split(/\s+/);

export interface Foreign {
  name: string;
  definition: Definition;
  from: string;
  /** The user's servers go to the user's file, so that their keys never get into the project. */
  to: string;
}

/** Changes the servers of one of our files and keeps the rest. A new file is private, as it may hold keys. */
export function editServers(given: string, edit: (servers: Definition) => void): void {
  const config = readConfig(given);
  edit(config.mcpServers);
  const file = realLocation(given);
  const mode = statSync(file, { throwIfNoEntry: false })?.mode ?? (given === userFile() ? 0o600 : 0o644);
  const indent = /^[ \t]+(?=")/m.exec(readText(file) ?? "")?.[0] ?? 2;
  replaceFile(file, `${JSON.stringify(config, undefined, indent)}\n`, mode);
}

const variableOf = (name: string): string => `\${${name.replace(/\W/g, "_").toUpperCase()}}`;

/** Another agent's entry in our format. */
function converted(entry: Definition): Definition {
  const [command, ...leading] = [entry.command].flat();
  const url = entry.url ?? entry.httpUrl ?? entry.serverUrl;
  const bearer = entry.bearer_token_env_var ? { Authorization: `Bearer \${${entry.bearer_token_env_var}}` } : undefined;
  const given = { ...(entry.headers as object), ...(entry.http_headers as object), ...bearer };
  const headers = Object.keys(given).length > 0 ? given : undefined;
  const args = [...leading, ...[entry.args ?? []].flat()];
  const own = url
    ? { url, type: entry.type === "sse" ? "sse" : undefined, headers }
    : { command, args: args.length > 0 ? args : undefined, env: entry.env ?? entry.environment, cwd: entry.cwd };
  const text = JSON.stringify({ ...own, enabled: isEnabled({ definition: entry }) ? undefined : false })
    .replace(/\$?\{env:(\w+)\}/g, (_, name) => `\${${name}}`)
    .replace(/\$\{input:([\w.-]+)\}/g, (_, name) => variableOf(name))
    .replaceAll(/\$\{workspaceFolder\}/g, ".")
    .replaceAll(/\$\{userHome\}/g, "~");
  return JSON.parse(text);
}

function entriesIn(file: string, root: string): [string, unknown][] {
  const text = readText(file)?.trim();
  if (!text) return [];
  const settings = file.endsWith(".toml") ? parseToml(text) : JSON5.parse(text);
  const { mcpServers, servers, mcp_servers, mcp, projects } = settings;
  return [projects?.[root]?.mcpServers, mcpServers, servers, mcp_servers, mcp].filter(isRecord).flatMap(Object.entries);
}

/** Those whose names we do not have yet. */
export function foreignServers(root: string): { servers: Foreign[]; problems: string[] } {
  const taken = new Set([OWN_SERVER, ...readServers(root).servers.map(({ name }) => name)]);
  const sources = [
    ...OF_USER.map((path) => ({ from: join(homedir(), path), to: userFile() })),
    ...OF_PROJECT.map((path) => ({ from: join(root, path), to: projectFiles(root)[1] })),
  ];
  const found: ReturnType<typeof foreignServers> = { servers: [], problems: [] };
  for (const source of sources) {
    try {
      for (const [given, entry] of entriesIn(source.from, root)) {
        const name = given.replace(/[^\w-]+/g, "-");
        const definition = isRecord(entry) ? converted(entry) : {};
        if (taken.has(name) || !(definition.command || definition.url)) continue;
        taken.add(name);
        found.servers.push({ name, definition, ...source });
      }
    } catch {
      // A parser's message may quote the file, which may hold keys.
      found.problems.push(`${source.from} is skipped, as it cannot be parsed.`);
    }
  }
  return found;
}

/** The file whose instructions every session gets. */
export const instructionsFile = (root: string): string =>
  ["AGENTS.md", "CLAUDE.md"].map((name) => join(root, name)).find(existsSync) ?? join(root, "AGENTS.md");

/** The project's rule files that its instructions do not hold yet, each as a section for them. */
export function foreignRules(root: string): { path: string; section: string }[] {
  const known = readText(instructionsFile(root)) ?? "";
  const paths = globSync(RULES, { cwd: root }).filter((path) => isWithin(root, realLocation(join(root, path))));
  return paths.sort().flatMap((path) => {
    const [, front = "", body = ""] =
      /^(?:---\n([\s\S]*?)\n---\n)?([\s\S]*)$/.exec(readText(join(root, path)) ?? "") ?? [];
    const files = /^(?:globs|applyTo|paths):[ \t]*(.*(?:\n[ \t]*- .*)*)/m
      .exec(front)?.[1]
      ?.replace(/\n\s*-/g, "")
      .trim();
    const heading = `## Rules from ${path}\n`;
    if (!body.trim() || known.includes(heading) || known.includes(body.trim())) return [];
    return [{ path, section: `${heading}\n${files ? `For these files: ${files}\n\n` : ""}${body.trim()}\n` }];
  });
}

export function addRules(root: string, rules: { section: string }[]): void {
  const [file, sections] = [instructionsFile(root), rules.map(({ section }) => section)];
  if (sections.length > 0) appendFileSync(file, `${readText(file)?.trim() ? "\n\n" : ""}${sections.join("\n")}`);
}
