import { setTimeout as sleep } from "node:timers/promises";
import { checkProblem } from "../../checks/lint-check.ts";
import { expandIds } from "../../core/plan.ts";
import { awaitsAnswer, UserError } from "../../core/stops.ts";
import { listed } from "../../core/text.ts";
import * as controls from "../../engine/controls.ts";
import * as overrule from "../../engine/overrule.ts";
import { Secrets } from "../../guard/secrets.ts";
import { renderStop } from "../../report/account.ts";
import type { Store } from "../../store/store.ts";
import type { Handler } from "../command.ts";
import { openStore } from "../open-store.ts";
import { type Shown, saying } from "../shown.ts";

const STOP_WAIT_MS = 15_000;

/** A change to the store, made with the user's words redacted. It ends by saying how the work goes on. */
const deciding = <Args extends object>(decide: (store: Store, args: Args) => string): Handler<Args, Shown> =>
  saying(async (args: Args, { cwd }) => {
    const { project, store } = await openStore(cwd);
    const blank = Object.entries(args).find(([, value]) => value !== undefined && String(value).trim() === "");
    if (blank) throw new UserError(`The ${blank[0]} is empty. Put it into words.`);
    const message = decide(store, await new Secrets(process.env, project.root).redactData(args));
    if (message.includes("\nNext: ")) return message;
    return `${message}\n${store.runs.live() ? "The live run takes it from here." : "Next: gsd resume"}`;
  });

export const answer = deciding((store, { id, text }: { id: number; text: string[] }) => {
  const asked = store.questions.open().find((question) => question.id === id);
  if (!controls.answer(store, id, text.join(" "))) {
    throw new UserError(
      `The plan stays unapproved. Edit the spec, or say what to change: gsd answer ${id} "<what to change>"`,
    );
  }
  return `Question ${id} is answered.${asked?.resume ? `\nNext: ${asked.resume}, unless it is still waiting` : ""}`;
});

export const retry = deciding((store, { unit, note, check }: { unit?: string; note?: string; check?: string }) => {
  const problem = check && checkProblem(check);
  if (problem) throw new UserError(`That cannot be a check: ${problem}.`);
  if (check && !/T\d+$/i.test(unit ?? "")) {
    throw new UserError("--check needs one task, such as `gsd retry S01/T02 --check ...`.");
  }
  return `Will try again: ${listed(overrule.retry(store, unit, { note, check }))}.`;
});

export const skip = deciding(
  (store, { unit, reason }: { unit: string; reason: string }) =>
    `Skipped ${listed(overrule.skip(store, unit, reason))}.`,
);

export const waive = deciding(
  (store, { ids, reason }: { ids: string[]; reason: string }) =>
    `Waived ${listed(overrule.waive(store, expandIds(ids), reason), 50)}.`,
);

type VerdictArgs = { verdict: Parameters<typeof overrule.verdict>[2]; rationale: string; milestone?: string };
export const verdict = deciding((store, args: VerdictArgs) =>
  overrule.verdict(store, args.milestone, args.verdict, args.rationale),
);

type UatArgs = { verdict?: "accept" | "reject"; rationale?: string; question?: number };
export const uatAnswer = saying(async (args: UatArgs, context) => {
  const open = (await openStore(context.cwd)).store.questions.open().filter(({ kind }) => kind === "uat");
  if (!args.verdict) {
    return (
      open.map((question) => renderStop(awaitsAnswer(question))).join("\n\n") || "No point waits for your judgement."
    );
  }
  if (context.isHeadless) {
    throw new UserError("Only a person can judge this. Run `gsd uat-answer` yourself, without headless.");
  }
  const id = args.question ?? (open.length === 1 ? open[0]?.id : undefined);
  if (id === undefined) {
    throw new UserError(`${open.length} points are open. Choose one with --question; \`gsd uat-answer\` lists them.`);
  }
  if (args.verdict === "reject" && !args.rationale) {
    throw new UserError('Say what is wrong with --rationale "<why>", so that it can be mended.');
  }
  const record = deciding((store, { rationale = "" }: UatArgs) => {
    controls.answerUat(store, id, args.verdict === "accept", rationale);
    return `Question ${id} is ${args.verdict}ed.`;
  });
  return (await record.run(args, context)).text;
});

const controlling = (control: "pause" | "stop"): Handler<unknown, Shown> =>
  saying(async (_, { cwd }) => {
    const { store } = await openStore(cwd);
    const live = store.runs.live();
    if (!live) return "Nothing is running.";
    store.runs.control(live.id, control);
    if (control === "pause") {
      return "The run will end once its current turns and checks are over. `gsd resume` continues it.";
    }
    for (const deadline = Date.now() + STOP_WAIT_MS; Date.now() < deadline; await sleep(50)) {
      if (store.runs.live()?.id !== live.id) return "Stopped. The work so far is kept, and `gsd resume` continues it.";
    }
    throw new UserError(
      `Process ${live.pid} does not respond; it may be suspended. It stops when it wakes, and killing it loses nothing.`,
    );
  });

export const pause = controlling("pause");
export const stop = controlling("stop");
