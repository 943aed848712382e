import { indent, table } from "../core/text.ts";
import { type Argument, type Command, GROUPS } from "./command.ts";
import { COMMON_FLAGS, RUN_FLAGS, usageOf } from "./flags.ts";
import { COMMANDS } from "./table/all.ts";

export function synopsis({ name, args }: Command): string {
  const shown = Object.entries(args).filter(([, { positional, required }]) => positional || required);
  return ["gsd", name, ...shown.map(([key, argument]) => usageOf(key, argument))].join(" ");
}

const rowsOf = (args: Record<string, Argument>): string[][] =>
  Object.entries(args).map(([name, argument]) => [usageOf(name, argument), argument.doc]);

export function commandHelp(command: Command): string {
  const rows = rowsOf({
    ...command.args,
    ...(command.runsAgents && RUN_FLAGS),
    json: COMMON_FLAGS.json,
    debug: COMMON_FLAGS.debug,
    ...(command.destroys && { yes: COMMON_FLAGS.yes }),
  });
  return `${synopsis(command)}\n\n${command.summary}.\n\n${indent(table(rows))}`;
}

export function generalHelp(): string {
  const lines = table(COMMANDS.map(({ name, summary }) => [name, summary])).split("\n");
  const groups = GROUPS.map(
    (group) => `${group}\n${indent(lines.filter((_, at) => COMMANDS[at]?.group === group).join("\n"))}`,
  );
  const usage = table([
    ["gsd auto spec.md", "Build a spec and deliver verified commits"],
    ["gsd <command> --help", "A command's arguments"],
    ["gsd headless <command>", "The same commands for scripts; --json streams events"],
    ["gsd", "Chat. It takes /login, /model, -p, --continue, --resume, --model, --list-models"],
    ["gsd -p --help", "All of the chat's flags"],
  ]);
  return ["gsd takes a spec and returns verified commits.", indent(usage), ...groups].join("\n\n");
}
