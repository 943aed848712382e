import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { loadPreferences } from "../../config/preferences.ts";
import { EXIT, UserError } from "../../core/stops.ts";
import { clip, firstLine, listed, messageOf, plural, printable, table } from "../../core/text.ts";
import type { Project } from "../../git/project.ts";
import { Secrets } from "../../guard/secrets.ts";
import { Store } from "../../store/store.ts";
import { addRules, editServers, foreignRules, foreignServers, instructionsFile } from "../../tools/mcp/import.ts";
import {
  type Definition,
  isEnabled,
  isTrusted,
  OWN_SERVER,
  projectFiles,
  readServers,
  type Server,
  userFile,
} from "../../tools/mcp/servers.ts";
import { projectAt } from "../../tools/place.ts";
import { findProgram } from "../../tools/programs.ts";
import type { Context } from "../command.ts";
import type { MCP_ACTIONS } from "../table/tools.ts";

type Lent = Pick<Context, "cwd" | "signal" | "say" | "confirm">;

interface Args {
  action?: (typeof MCP_ACTIONS)[number];
  name?: string;
  local?: boolean;
  timeout?: number;
}

type Row = { name: string; state: string; detail: string };

interface Result {
  rows?: Row[];
  notes?: string[];
  /** What makes the command fail. */
  problems?: string[];
}

const NONE = "There are no MCP servers. Add one with `gsd mcp add`, or see what `gsd mcp discover` finds.";
const UNTRUSTED = "needs `gsd trust`";

/** Arguments and queries may hold keys, so neither is shown. */
const targetOf = ({ url, command }: Definition): string =>
  String(url ?? command ?? "").replace(/\?.*|(?<=\/\/)[^/]*@/g, "");

function stateOf(server: Server, store: Store): string {
  if (!isEnabled(server)) return "disabled";
  return isTrusted(server, store) ? "enabled" : UNTRUSTED;
}

/** What can be known without starting it. */
async function check(server: Server, { root }: Project, store: Store): Promise<Row> {
  const { name } = server;
  if (stateOf(server, store) !== "enabled") return { name, state: stateOf(server, store), detail: server.file };
  try {
    const config = (await import("../../tools/mcp/connect.ts")).configOf(server);
    const isMissing =
      "command" in config &&
      !config.command.startsWith("~") &&
      !findProgram(config.command, [resolve(root, config.cwd ?? ".")]);
    if (isMissing) throw new UserError(`the program ${config.command} was not found`);
    return { name, state: "ok", detail: server.file };
  } catch (error) {
    return { name, state: "failed", detail: `${messageOf(error)} (${server.file})` };
  }
}

/** Connects as a session would, in the sandbox. */
async function test(servers: Server[], project: Project, signal: AbortSignal, showsTools: boolean): Promise<Row[]> {
  const [{ connect }, { closeWorkshop, openWorkshop }] = await Promise.all([
    import("../../tools/mcp/connect.ts"),
    import("../../engine/workshop.ts"),
  ]);
  const store = new Store(project.stateDir, true);
  const workshop = await openWorkshop(project, store, loadPreferences(project.root), `mcp-${process.pid}`, signal);
  const runner = async () => {
    const { Models } = await import("../../agent/models.ts");
    return { models: await Models.load(workshop.preferences, {}) };
  };
  const tryOut = async (server: Server): Promise<Row[]> => {
    const { name } = server;
    try {
      const connection = await connect(server, { ...workshop, cwd: project.root, runner }, signal);
      const { tools } = connection;
      await connection.close();
      const each = tools.map((tool) => ({
        name: `  ${tool.name}`,
        state: "",
        detail: clip(firstLine(tool.description ?? ""), 100),
      }));
      return [{ name, state: "connected", detail: plural(tools.length, "tool") }, ...(showsTools ? each : [])];
    } catch (error) {
      return [{ name, state: "failed", detail: messageOf(error) }];
    }
  };
  return (await Promise.all(servers.map(tryOut)).finally(() => closeWorkshop(workshop))).flat();
}

/** Pi signs in only to servers in its own files, so it is shown this one in a folder of its own. */
async function signIn(words: string[], server: Server, store: Store, { say }: Lent): Promise<Result> {
  if (!isTrusted(server, store)) throw new UserError(`The project's server ${server.name} ${UNTRUSTED} first.`);
  const [{ configOf }, { runMcpCommand }] = await Promise.all([
    import("../../tools/mcp/connect.ts"),
    import("../../tools/mcp/pi.ts"),
  ]);
  const folder = mkdtempSync(join(tmpdir(), "gsd-mcp-"));
  const problems: string[] = [];
  try {
    writeFileSync(join(folder, "mcp.json"), JSON.stringify({ mcpServers: { [server.name]: configOf(server) } }));
    const error = (line: string): unknown => problems.push(line);
    await runMcpCommand([...words, server.name], { cwd: folder, agentDir: folder, log: say, error });
    return { problems };
  } finally {
    rmSync(folder, { recursive: true });
  }
}

function fromOthers(root: string, only: string | undefined, isTaken: boolean): Result {
  const { servers: all, problems } = foreignServers(root);
  const servers = all.filter(({ name }) => !only || name === only);
  const rules = only ? [] : foreignRules(root);
  if (only && servers.length === 0)
    throw new UserError(`No other agent has a new server "${only}". \`gsd mcp discover\` lists them.`);
  if (isTaken) {
    for (const { name, definition, to } of servers)
      editServers(to, (own) => Object.assign(own, { [name]: definition }));
    addRules(root, rules);
  }
  const arrow = isTaken ? "was copied to" : "would go to";
  const rows = [
    ...servers.map(({ name, from, to }) => ({ name, state: "server", detail: `${from} ${arrow} ${to}` })),
    ...rules.map(({ path }) => ({ name: path, state: "rules", detail: `${arrow} ${instructionsFile(root)}` })),
  ];
  const next = isTaken
    ? "`gsd mcp test` tries the servers. The project's need `gsd trust` first."
    : "`gsd mcp import` takes them all, and `gsd mcp import <name>` one server.";
  return { rows, notes: [...problems, rows.length > 0 ? next : "Other agents' settings hold nothing new."] };
}

function init(root: string): Result {
  const [file] = projectFiles(root);
  editServers(file, (servers) => {
    servers[OWN_SERVER] ??= { command: "gsd", args: ["--mode", "mcp"] };
  });
  return { notes: [`${file} now offers gsd to other agents, as the server ${OWN_SERVER}.`] };
}

function change(action: "enable" | "disable" | "delete", { name, file }: Server, root: string): Result {
  editServers(file, (servers) => {
    const { enabled: _, disabled: __, ...rest } = servers[name] as Definition;
    servers[name] = action === "disable" ? { ...rest, enabled: false } : rest;
    // An entry that only switched off a server of the user's has nothing left to say.
    if (action === "delete" || (action === "enable" && Object.keys(rest).length === 0)) delete servers[name];
  });
  const isStillOff =
    action === "enable" && readServers(root).servers.some((each) => each.name === name && !isEnabled(each));
  if (isStillOff)
    editServers(file, (servers) =>
      Object.assign(servers, { [name]: { ...(servers[name] as Definition), enabled: true, disabled: false } }),
    );
  return { notes: [`Server ${name}: ${action}d in ${file}.`] };
}

async function run({ action = "status", name, local, timeout }: Args, context: Lent): Promise<Result> {
  if (!name && /^(enable|disable|delete|login|logout)$/.test(action)) {
    throw new UserError(`Say which server: gsd mcp ${action} <name>`);
  }
  const project = projectAt(context.cwd);
  if (action === "init") return init(project.root);
  if (action === "import" || (action === "discover" && !name))
    return fromOthers(project.root, name, action === "import");
  const { servers: all, problems } = readServers(project.root);
  const servers = all.filter((server) => (!name || server.name === name) && (!local || server.file !== userFile()));
  const [first] = servers;
  if (!first && !name) return { notes: [NONE], problems };
  if (!first) {
    const known = all.length > 0 ? `There are: ${listed(all.map((server) => server.name))}.` : NONE;
    throw new UserError([`There is no MCP server "${name}". ${known}`, ...problems].join("\n"));
  }
  const store = new Store(project.stateDir);
  if (action === "status") {
    const rowOf = (server: Server): Row => ({
      name: server.name,
      state: stateOf(server, store),
      detail: `${targetOf(server.definition)} (${server.file})`,
    });
    return { rows: servers.map(rowOf), problems };
  }
  if (action === "check")
    return { rows: await Promise.all(servers.map((server) => check(server, project, store))), problems };
  if (action === "test" || action === "discover") {
    const wanted = name ? servers : servers.filter(isEnabled);
    return { rows: await test(wanted, project, context.signal, action === "discover"), problems };
  }
  if (action === "delete") await context.confirm(`This deletes the definition of ${name} from ${first.file}.`);
  return action === "login" || action === "logout"
    ? signIn(action === "login" && timeout ? [action, "--timeout", String(timeout)] : [action], first, store, context)
    : change(action, first, project.root);
}

export const mcp = {
  run: async (args: Args, context: Lent) => new Secrets(process.env).redactData(await run(args, context)),
  render: ({ rows = [], notes = [], problems = [] }: Result) =>
    printable(
      [table(rows.map(({ name, state, detail }) => [name, state, detail])), ...problems, ...notes]
        .filter(Boolean)
        .join("\n"),
    ),
  exitCode: ({ rows = [], problems = [] }: Result) =>
    problems.length > 0 || rows.some(({ state }) => state === "failed") ? EXIT.error : EXIT.done,
};
