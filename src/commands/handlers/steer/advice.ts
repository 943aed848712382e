/** A model proposes commands, the user confirms them, and they run as if they had been typed. */
import { quote } from "shell-quote";
import Type from "typebox";
import { quoted } from "../../../agent/briefs/material.ts";
import { bullets } from "../../../agent/prompts.ts";
import { unitKey } from "../../../core/ids.ts";
import { runnable } from "../../../core/queue.ts";
import { EXIT, UserError } from "../../../core/stops.ts";
import { clip, indent, oneLine } from "../../../core/text.ts";
import { say } from "../../../interview/prompts.ts";
import { converse, endTalk } from "../../../interview/talk.ts";
import { progressOf } from "../../../report/progress.ts";
import type { Store } from "../../../store/store.ts";
import { readArguments } from "../../arguments.ts";
import type { Command, Context } from "../../command.ts";
import { textOf } from "../../desk.ts";
import { errand, type ModelArgs } from "../../errand.ts";
import { usageOf } from "../../flags.ts";
import { openStore } from "../../open-store.ts";
import { COMMANDS, findCommand } from "../../table/all.ts";
import { type RunResult, renderRun, running } from "../runs.ts";

const RESHAPING = ["queue", "park", "unpark", "discard", "backlog", "steer"];

export interface Step {
  words: string[];
  why?: string;
  /** Called once it has run. */
  done?(): void;
}

export function stateOf(store: Store): string {
  const heads = store.milestones.heads().filter(({ status }) => status !== "discarded");
  const line = ({ id, title, status, tasks, dependsOn = [] }: (typeof heads)[number]): string =>
    `${id} ${title} (${status}, ${tasks.done}/${tasks.total} tasks${dependsOn.length > 0 ? `, after ${dependsOn}` : ""})`;
  const [active] = runnable(heads);
  const tasks = active ? store.milestones.get(active.id).tasks.slice(0, 60) : [];
  const sections = {
    Milestones: heads.slice(-40).map(line),
    [`Tasks of ${active?.id}`]: tasks.map(({ id, title, status }) => `${id} ${title} (${status})`),
    Backlog: store.notes
      .waiting("backlog")
      .slice(-40)
      .map(({ id, text }) => `${id}: ${clip(oneLine(text), 200)}`),
    Now: [store.runs.live() ? "a run is live" : "nothing is running", `next: ${progressOf(store).progress.nextAction}`],
  };
  return Object.entries(sections)
    .flatMap(([heading, items]) => (items.length > 0 ? `${heading}:\n${bullets(items)}` : []))
    .join("\n\n");
}

function describe({ name, summary, args }: Command, inFull: boolean): string {
  const own = Object.entries(args).filter(([, { positional, required }]) => inFull || positional || required);
  const hints = own.filter(([, { type }]) => type === "texts" && inFull).map(([, { doc }]) => ` (${doc})`);
  return `${[name, ...own.map(([key, argument]) => usageOf(key, argument))].join(" ")}: ${summary}${hints.join("")}`;
}

/** The command as the command line would run it. One that is for people only is not among those that can be proposed. */
function read([name = "", ...rest]: string[], allowed = COMMANDS): { command: Command; args: Record<string, unknown> } {
  const found = findCommand(name);
  if (!found || !allowed.includes(found)) throw new UserError(`"${name}" is not among the commands.`);
  const args = readArguments(found, found.args, rest);
  const forwarded = found.forwards?.(args as never);
  if (forwarded) return read(forwarded, allowed);
  const command = { ...found, ...found.variant?.(args as never) };
  if (command.forPeople) throw new UserError(`Only a person can run "${[name, ...rest].join(" ")}".`);
  return { command, args };
}

/** Confirms the steps that the conversation of this type led to, ends it and runs them. */
export async function carryOut(type: string, steps: Step[], context: Context): Promise<RunResult> {
  const { store } = await openStore(context.cwd);
  const onlyLooks = steps.every(({ words }) => read(words).command.group === "Watch");
  const lines = steps.flatMap(({ words, why }) => [`gsd ${quote(words)}`, ...(why ? [indent(why)] : [])]);
  if (!onlyLooks) {
    await context.confirm(lines.join("\n")).catch((error) => {
      // Where nobody could be asked the proposal is kept, so that `--yes` confirms what was shown.
      if (context.isAttended) endTalk(store, type);
      throw error;
    });
  }
  endTalk(store, type);
  return perform(steps, context);
}

export async function perform(steps: Step[], context: Context): Promise<RunResult> {
  let last: RunResult = { exitCode: EXIT.done };
  for (const { words, done } of steps) {
    if (renderRun(last)) context.say(renderRun(last));
    const { command, args } = read(words);
    const handler = await command.load();
    const result = await handler.run(args as never, context);
    const exitCode = handler.exitCode?.(result) ?? EXIT.done;
    last = command.runsAgents ? (result as RunResult) : { exitCode, message: handler.render(result) };
    if (exitCode !== EXIT.done) break;
    done?.();
  }
  return last;
}

const commandsEnding = {
  name: "submit_commands",
  description: say("tool-submit_commands"),
  schema: Type.Object({
    commands: Type.Array(Type.Object({ words: Type.Array(Type.String()), why: Type.Optional(Type.String()) }), {
      maxItems: 20,
    }),
    answer: Type.Optional(Type.String()),
  }),
};

async function advise(
  job: "do" | "rethink",
  text: string | undefined,
  args: ModelArgs,
  context: Context,
): Promise<RunResult> {
  const allowed = COMMANDS.filter(({ name, forPeople }) =>
    job === "do" ? !forPeople && name !== "do" : RESHAPING.includes(name),
  );
  let steps: Step[] = [];
  const again = `the same gsd ${job} command`;
  const talked = await errand(context, args, { isAside: true, mayInit: true, again }, async (crew) => {
    const subject = text && (await crew.secrets.redact(text));
    const { commands, answer } = await converse(crew, context.hooks.ask, {
      type: job,
      subject,
      command: `gsd ${quote([job, ...(subject ? [subject] : [])])}`,
      title: "Thinking it over",
      persona: "advisor",
      ending: commandsEnding,
      brief: (unit) =>
        say(`job-${job}`, {
          state: stateOf(crew.store),
          unit: unitKey(unit),
          text: subject && quoted(subject),
          commands: bullets(
            allowed.map((command) => describe(command, command.group === "Steer" && RESHAPING.includes(command.name))),
          ),
        }),
      check: (given) => void given.commands.map(({ words }) => read(words, allowed)),
    });
    if (commands.length === 0) endTalk(crew.store, job);
    else if (answer) context.say(answer);
    steps = commands;
    return { message: answer ?? "There is nothing to change." };
  });
  return steps.length > 0 ? { spend: talked.spend, ...(await carryOut(job, steps, context)) } : talked;
}

export const route = running(({ text, ...args }: ModelArgs & { text: string[] }, context) =>
  advise("do", textOf(text, "Say what you want."), args, context),
);

export const rethink = running(({ text, ...args }: ModelArgs & { text?: string[] }, context) =>
  advise("rethink", text?.join(" "), args, context),
);
