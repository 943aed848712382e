/** The MCP servers that the user and the project define. Reading them starts nothing. */
import { hash } from "node:crypto";
import { join } from "node:path";
import type { Kit, Shelf } from "../../agent/toolbox.ts";
import { agentDir, readText } from "../../config/paths.ts";
import { UserError } from "../../core/stops.ts";
import { clip, messageOf, oneLine, printable } from "../../core/text.ts";
import type { Store } from "../../store/store.ts";
import { prompt } from "./prompts.ts";

/** The name under which other agents reach gsd. Our own sessions never load it. */
export const OWN_SERVER = "gsd-workflow";
const TRUST_FACT = "trusted MCP servers";

export type Definition = Record<string, unknown>;

export interface Server {
  name: string;
  definition: Definition;
  /** The file that has the last word on it. */
  file: string;
  /** It is the project's, which anyone who can commit can write. */
  needsTrust: boolean;
}

export const isRecord = (value: unknown): value is Definition =>
  typeof value === "object" && value !== null && !Array.isArray(value);

export const userFile = (): string => join(agentDir(), "mcp.json");
export const projectFiles = (root: string): [string, string] => [join(root, ".mcp.json"), join(root, ".gsd/mcp.json")];

export function readConfig(file: string): Definition & { mcpServers: Definition } {
  let parsed: unknown;
  try {
    parsed = JSON.parse(readText(file)?.trim() || "{}");
  } catch (error) {
    // The parser's message may quote the file, which may hold keys.
    const where = /\(line \d+ column \d+\)/.exec(messageOf(error))?.[0] ?? "";
    throw new UserError(oneLine(`${file} is not valid JSON ${where}`).concat(". Correct it."));
  }
  const mcpServers = isRecord(parsed) && (parsed.mcpServers ?? {});
  if (!isRecord(parsed) || !isRecord(mcpServers)) throw new UserError(`${file} must hold {"mcpServers": {...}}.`);
  return { ...parsed, mcpServers };
}

/** Of the project's two files the first definition wins, and it replaces the user's. One with no command or URL amends it. */
export function readServers(root: string): { servers: Server[]; problems: string[] } {
  const servers = new Map<string, Server>();
  const problems: string[] = [];
  for (const file of [userFile(), ...projectFiles(root).reverse()]) {
    try {
      for (const [name, given] of Object.entries(readConfig(file).mcpServers)) {
        if (!isRecord(given) || !/^[\w-]+$/.test(name)) {
          problems.push(
            `${file}: "${clip(name, 60)}" is skipped. A server is an object, named with letters, digits, - and _.`,
          );
          continue;
        }
        const base = "command" in given || "url" in given ? undefined : servers.get(name);
        const onlyDisables = base && !base.needsTrust && JSON.stringify(given) === '{"enabled":false}';
        const definition = { ...base?.definition, ...given };
        servers.set(name, { name, definition, file, needsTrust: file !== userFile() && !onlyDisables });
      }
    } catch (error) {
      problems.push(messageOf(error));
    }
  }
  // `gsd setup claude --project` uses the shorter name.
  for (const name of [OWN_SERVER, "gsd"]) servers.delete(name);
  return { servers: [...servers.values()], problems };
}

export const isEnabled = ({ definition }: Pick<Server, "definition">): boolean =>
  definition.enabled !== false && definition.disabled !== true;

function fingerprintOf({ name, definition }: Server): string {
  const { enabled: _, disabled: __, ...rest } = definition;
  return hash("sha256", JSON.stringify([name, rest]));
}

export const isTrusted = (server: Server, store: Store): boolean =>
  !server.needsTrust || (store.fact<string[]>(TRUST_FACT) ?? []).includes(fingerprintOf(server));

/** Trusts the project's servers as they are now, and says in a line each what that allows. */
export function trustServers(root: string, store: Store): string[] {
  const own = readServers(root).servers.filter((server) => server.needsTrust && isEnabled(server));
  store.setFact(TRUST_FACT, own.map(fingerprintOf), { event: "trusted" });
  return own.map(({ name, definition }) => printable(`MCP server ${name}: ${JSON.stringify(definition)}`));
}

export const kitOf = (server: Server): Kit => ({
  name: `mcp:${server.name}`,
  summary: clip(oneLine(String(server.definition.description ?? prompt("summary"))), 100),
  open: async (host) => (await import("./kit.ts")).open(server, host),
});

/** A session that may only look starts no program. */
export const mcpKits: Shelf = ({ project, access, bare }) =>
  readServers(project.root)
    .servers.filter(
      (server) => isEnabled(server) && !(bare && server.needsTrust) && server.definition.exposure !== "hidden",
    )
    .filter(({ definition }) => access !== "read" || !("command" in definition))
    .map(kitOf);
