/** What may come next on a command line, for the chat and for shells. */
import { SETTINGS } from "../config/settings/table.ts";
import { findProject } from "../git/project.ts";
import { Store } from "../store/store.ts";
import { tokensOf } from "./arguments.ts";
import type { Argument, Command } from "./command.ts";
import { COMMON_FLAGS, flagName, RUN_FLAGS } from "./flags.ts";
import { COMMANDS, findCommand } from "./table/all.ts";

export interface Completion {
  word: string;
  doc: string;
}

function unitsOf(cwd: string, withParts: boolean): Completion[] {
  const project = findProject(cwd);
  if (!project) return [];
  const store = new Store(project.stateDir);
  try {
    return store.milestones.heads().flatMap(({ id, title, status }) => {
      const { slices = [], tasks = [] } = withParts && status === "open" ? store.milestones.get(id) : {};
      return [
        { word: id, doc: title },
        ...[...slices, ...tasks].map((part) => ({ word: `${id}/${part.id}`, doc: part.title })),
      ];
    });
  } finally {
    store.db.close();
  }
}

function valuesOf(command: Command, [name, { choices, doc }]: [string, Argument], cwd: string): Completion[] {
  if (choices) return choices.map((word) => ({ word, doc }));
  if (["milestone", "unit", "slice"].includes(name)) return unitsOf(cwd, name !== "milestone");
  if (command.name === "prefs" && name === "key")
    return Object.entries(SETTINGS).map(([word, setting]) => ({ word, doc: setting.doc }));
  return command.name === "help" ? commandNames() : [];
}

const commandNames = (): Completion[] => COMMANDS.map(({ name, summary }) => ({ word: name, doc: summary }));

/** `words` follow `gsd`. The last is the one being typed, and may be empty. */
export function complete(words: string[], cwd: string): Completion[] {
  const [name = "", ...rest] = words[0] === "headless" && words.length > 1 ? words.slice(1) : words;
  const typed = rest.pop();
  const starting = (all: Completion[], start: string): Completion[] =>
    all.filter(({ word }) => word.toLowerCase().startsWith(start.toLowerCase()));
  if (typed === undefined) return starting(commandNames(), name);
  const command = findCommand(name);
  if (!command) return [];
  const entries = Object.entries<Argument>({ ...command.args, ...(command.runsAgents && RUN_FLAGS), ...COMMON_FLAGS });
  const flags = entries.filter(([, { positional }]) => !positional);
  if (typed.startsWith("-"))
    return starting(
      flags.map(([key, { doc }]) => ({ word: flagName(key), doc })),
      typed,
    );
  const given = tokensOf(rest, Object.fromEntries(flags)).filter(({ kind }) => kind === "positional").length;
  const next =
    flags.find(([key, { type }]) => type !== "flag" && flagName(key) === rest.at(-1)) ??
    entries.filter(([, { positional }]) => positional)[given];
  return next ? starting(valuesOf(command, next, cwd), typed) : [];
}
