/** What another agent may have gsd do. */

import { quote } from "shell-quote";
import { say } from "../../agent/outside/prompts.ts";
import type { Command } from "../../commands/command.ts";
import { flagName } from "../../commands/flags.ts";
import { readStore } from "../../commands/open-store.ts";
import { findCommand } from "../../commands/table/all.ts";
import { withTextApart } from "../../commands/words.ts";
import type { Dialogs } from "../../core/dialog.ts";
import { UserError } from "../../core/stops.ts";
import { parseCommandLine } from "../cli/parse.ts";

/** These would stand in for the user's word, or take the command out of our hands. */
const NOT_FOR_AGENTS = ["yes", "force", "preview", "answers", "noGates", "detach", "fleet"];

type Args = Record<string, unknown>;
const anyActionBut =
  (...harmless: string[]) =>
  ({ action }: Args): boolean =>
    action !== undefined && !harmless.includes(String(action));

/**
 * The uses that delete something, commit for the user, or change a check or a setting, and do not ask: whoever types
 * one means it. From an agent they need the user's yes.
 */
const NEEDS_CONSENT: Record<string, (args: Args) => unknown> = {
  backlog: ({ action }) => action === "remove",
  cleanup: ({ apply }) => apply,
  fast: ({ value }) => value !== "status",
  lanes: anyActionBut("status", "messages"),
  memory: ({ action }) => action === "forget",
  retry: ({ check }) => check,
  "secret-sweep": ({ apply }) => apply,
  skills: anyActionBut("list", "suggest"),
  surface: anyActionBut("list"),
  todo: ({ dryRun }) => !dryRun,
  train: anyActionBut("status"),
  widget: () => true,
  worktree: anyActionBut("list", "ls", "create", "switch"),
};
const ONLY_SHOW = ["help", "completions", "show-config", "extensions"];

function needsConsent({ name, group }: Command, args: Args): boolean {
  const isSetting = group === "Settings" && !ONLY_SHOW.includes(name) && Object.keys(args).length > 0;
  return Boolean(NEEDS_CONSENT[name]?.(args) ?? isSetting);
}

async function liftsHold({ name }: Command, { id }: Args, cwd: string): Promise<boolean> {
  if (name !== "answer") return false;
  const { store } = await readStore(cwd);
  const question = store.questions.open().find((open) => open.id === Number(id));
  store.db.close();
  return question?.isHold ?? false;
}

export const agrees = async (person: Dialogs, deed: string): Promise<boolean> =>
  (await person({ title: "Go on?", detail: `The agent wants to ${deed}`, isConfirmation: true })) === "yes";

export interface Admitted {
  named: Command;
  words: string[];
  runsAgents: boolean;
}

/** The command that this line runs, if an agent may. */
export async function admit([name = "", ...words]: string[], person: Dialogs, cwd: string): Promise<Admitted> {
  const named = findCommand(name);
  const invocation = named && parseCommandLine(["headless", name, ...withTextApart(named, words)]);
  if (!named || invocation?.kind !== "command")
    throw new UserError(`Give a command's name first. "help full" lists them, and "help <name>" explains one.`);
  const { command, args, flags } = invocation;
  // A variant may open a command to a project's scripts, as `slot run` is, but not to an agent.
  if (command.forPeople || named.forPeople) throw new UserError(`Only a person can run \`gsd ${command.name}\`.`);
  const flag = NOT_FOR_AGENTS.find((one) => one in flags);
  if (flag)
    throw new UserError(`Only a person can give ${flagName(flag)}. Without it, they are asked where that is needed.`);
  const typed = quote([name, ...words]);
  if (
    (needsConsent(command, args) || (await liftsHold(command, args, cwd))) &&
    !(await agrees(person, `run: gsd ${typed}`))
  )
    throw new UserError(say("unconfirmed", { command: typed }));
  return { named, words, runsAgents: command.runsAgents ?? false };
}
