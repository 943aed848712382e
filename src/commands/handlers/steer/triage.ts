/** What becomes of captures. A model sorts them all, or one is named with its classification. */
import Type from "typebox";
import { bullets } from "../../../agent/prompts.ts";
import { unitKey } from "../../../core/ids.ts";
import { runnable } from "../../../core/queue.ts";
import { EXIT, UserError } from "../../../core/stops.ts";
import { clip, oneLine } from "../../../core/text.ts";
import { say } from "../../../interview/prompts.ts";
import { converse } from "../../../interview/talk.ts";
import { CLASSIFICATIONS, type Classification, isQuickTask, type Note } from "../../../store/notes.ts";
import type { Store } from "../../../store/store.ts";
import type { Context } from "../../command.ts";
import { atDesk } from "../../desk.ts";
import { errand, type ModelArgs } from "../../errand.ts";
import { openStore } from "../../open-store.ts";
import { type RunResult, running } from "../runs.ts";
import { carryOut, perform, type Step, stateOf } from "./advice.ts";

/** Each classification with the command that carries it out, and what that needs. Without it, a capture is deferred. */
const TRIAGE = {
  "quick-task": { words: ["queue", "--quick", "add", "--"], needs: "nothing" },
  inject: { words: ["steer", "--"], needs: "milestone" },
  replan: { words: ["steer", "--"], needs: "milestone" },
  note: { words: ["steer", "--soft", "--"], needs: "milestone" },
  defer: { words: ["backlog", "add", "--"], needs: "nothing" },
  stop: { words: ["pause"], needs: "run" },
} as const;

const classification = Type.Unsafe<Classification>({ type: "string", enum: CLASSIFICATIONS });
const ending = {
  name: "submit_triage",
  description: say("tool-submit_triage"),
  schema: Type.Object({ captures: Type.Array(Type.Object({ id: Type.Number(), classification, why: Type.String() })) }),
};

function stepFor(store: Store, { id, text }: Note, wanted: Classification = "defer", reason?: string): Step {
  const has = { nothing: true, milestone: runnable(store.milestones.heads()).length > 0, run: store.runs.live() };
  const fitting = has[TRIAGE[wanted].needs] ? wanted : "defer";
  const words = [...TRIAGE[fitting].words, ...(fitting === "stop" ? [] : [text])];
  const why = [fitting, reason].filter(Boolean).join(": ");
  return { words, why, done: () => store.notes.resolve(id, why) };
}

/** Only the engine can say that its quick task is done. */
function close(store: Store, capture: Note, outcome: string | undefined): RunResult {
  const { milestones } = store;
  const task = milestones
    .heads()
    .findLast(({ id, kind }) => kind === "quick" && milestones.get(id).tasks[0]?.do === capture.text);
  if (!isQuickTask(capture) || !task) throw new UserError(`Capture ${capture.id} is not waiting for a quick task.`);
  if (task.status !== "delivered")
    throw new UserError(`Its quick task ${task.id} is ${task.status}. \`gsd status ${task.id}\` shows what it needs.`);
  store.notes.resolve(capture.id, [`done as ${task.id}`, outcome].filter(Boolean).join(": "));
  return { exitCode: EXIT.done, message: `Capture ${capture.id} is closed.` };
}

type TriageArgs = ModelArgs & { capture?: number; as?: Classification | "done"; why?: string };

const triageOne = ({ capture: id, as, why }: TriageArgs, context: Context): Promise<RunResult> =>
  atDesk(context, async ({ store, secrets }) => {
    const capture = store.notes.all("capture").find((one) => one.id === id);
    const reason = why && (await secrets.redact(oneLine(why)));
    if (!capture) throw new UserError(`There is no capture ${id}. \`gsd capture\` lists them.`);
    if (!as) throw new UserError(`Say what it is: gsd triage ${id} <${CLASSIFICATIONS.join("|")}>`);
    if (as === "done") return close(store, capture, reason);
    if (capture.resolution) throw new UserError(`Capture ${id} is sorted already (${capture.resolution}).`);
    const step = stepFor(store, capture, as, reason);
    if (!step.why?.startsWith(as))
      context.say(`It goes into the backlog, as ${as} needs a ${TRIAGE[as].needs} under way.`);
    return perform([step], context);
  });

export const triage = running(async (args: TriageArgs, context) => {
  if (args.capture) return triageOne(args, context);
  const { store } = await openStore(context.cwd);
  const captures = store.notes.waiting("capture").slice(0, 50);
  if (captures.length === 0) return { exitCode: EXIT.done, message: "No capture is waiting." };
  let steps: Step[] = [];
  const talked = await errand(context, args, { isAside: true, again: "gsd triage" }, async (crew) => {
    const given = await converse(crew, context.hooks.ask, {
      type: "triage",
      subject: String(captures.map(({ id }) => id)),
      command: "gsd triage",
      title: "Sorting your captures",
      persona: "advisor",
      ending,
      brief: (unit) =>
        say("job-triage", {
          state: stateOf(store),
          unit: unitKey(unit),
          captures: bullets(captures.map(({ id, text }) => `${id}: ${clip(oneLine(text), 2000)}`)),
        }),
      check(sorted) {
        const missing = captures.filter(({ id }) => !sorted.captures.some((one) => one.id === id));
        if (missing.length > 0) throw new UserError(`These are missing: ${missing.map(({ id }) => id).join(", ")}.`);
      },
    });
    steps = captures.map((capture) => {
      const sorted = given.captures.find(({ id }) => id === capture.id);
      return stepFor(store, capture, sorted?.classification, sorted?.why);
    });
    return {};
  });
  return talked.stop ? talked : { spend: talked.spend, ...(await carryOut("triage", steps, context)) };
});
