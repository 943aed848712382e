import { UserError } from "../core/stops.ts";
import { indent, table } from "../core/text.ts";
import { didYouMean } from "./arguments.ts";
import { type Argument, type Command, GROUPS } from "./command.ts";
import { COMMON_FLAGS, labelOf, RUN_FLAGS, usageOf } from "./flags.ts";
import { COMMANDS, findCommand } from "./table/all.ts";

const NAMES_WIDTH = 64;

export function synopsis({ name, args }: Command): string {
  const shown = Object.entries(args).filter(([, { positional, required }]) => positional || required);
  return ["gsd", name, ...shown.map(([key, argument]) => usageOf(key, argument))].join(" ");
}

const rowsOf = (args: Record<string, Argument>): string[][] =>
  Object.entries(args).map(([name, argument]) => [labelOf(name, argument), argument.doc]);

function commandHelp(command: Command): string {
  const rows = rowsOf({
    ...command.args,
    ...(command.runsAgents && Object.fromEntries(Object.entries(RUN_FLAGS).filter(([name]) => !command.args[name]))),
    json: COMMON_FLAGS.json,
    debug: COMMON_FLAGS.debug,
    ...(command.destroys && { yes: COMMON_FLAGS.yes }),
  });
  return `${synopsis(command)}\n\n${command.summary}.\n\n${indent(table(rows))}`;
}

const commandsOf = (group: string): Command[] => COMMANDS.filter((command) => command.group === group);

const groupHelp = (group: string): string =>
  `${group}\n${indent(table(commandsOf(group).map(({ name, summary }) => [name, summary])))}`;

function overview(): string {
  const usage = table([
    ["gsd", "Chat. There, /gsd builds with you and /gsd X runs any command"],
    ["gsd new-project", "Be interviewed about an idea, and get its spec"],
    ["gsd auto spec.md", "Build a spec and deliver verified commits"],
    ["gsd status", "What happened, and what needs you"],
    ["gsd help <topic>", "A command's arguments, a group's commands, or full"],
    ["gsd headless X", "Any command for scripts; --json streams events"],
    ["gsd -w [name]", "Chat in a worktree of its own"],
    ["gsd -p --help", "The chat's other flags: -c, --model, --list-models and more"],
  ]);
  const line = new RegExp(`\\S.{0,${NAMES_WIDTH}}(?= |$)`, "g");
  const names = (group: string): string[] =>
    commandsOf(group)
      .map(({ name }) => name)
      .join(" ")
      .match(line) ?? [];
  const groups = table(GROUPS.flatMap((group) => names(group).map((words, at) => [at === 0 ? group : "", words])));
  return ["gsd takes a spec and returns verified commits.", indent(usage), indent(groups)].join("\n\n");
}

/** A group whose name is also a command's is listed after that command's help. */
export function helpOn(topic?: string): string {
  if (topic === undefined) return overview();
  if (topic === "full") return GROUPS.map(groupHelp).join("\n\n");
  const command = findCommand(topic);
  const group = GROUPS.find((name) => name.toLowerCase() === topic.toLowerCase());
  if (command || group)
    return [command && commandHelp(command), group && groupHelp(group)].filter(Boolean).join("\n\n");
  throw noSuchCommand(topic);
}

export function noSuchCommand(name: string): UserError {
  const names = COMMANDS.map((command) => command.name);
  const hint = /\.(md|txt)$/.test(name) ? ` To build a spec: gsd auto ${name}.` : didYouMean(name, names);
  return new UserError(`There is no command "${name}".${hint} \`gsd help\` lists them.`);
}
