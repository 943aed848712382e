/** What follows from a hook's verdict. */
import type { PostUnitHook } from "../../config/settings/hooks.ts";
import { clip, firstLine } from "../../core/text.ts";
import { verdict as overrule } from "../overrule.ts";
import { flag, patchTask, type Run, taskOf } from "../run.ts";
import { objects, say, type Verdict } from "./session.ts";
import { isBlocking, type Standing, type Subject, standingKey } from "./standing.ts";

const MOST_CYCLES = 10;

type Course = "go-on" | "ask-user" | "to-worker" | "to-planner";

/** `before` is the standing without this verdict, at the version that the hook has left. */
function courseOf(run: Run, hook: PostUnitHook, subject: Subject, given: Verdict, before: Standing): Course {
  const { verdict } = given;
  // Hooks that keep editing a task would otherwise take turns for ever.
  const isRestless = before.runs >= MOST_CYCLES && before.version !== subject.version;
  const mayHold = isBlocking(hook) || (hook.retry_on !== undefined && verdict === "needs-rework");
  if (!mayHold || !(objects(given) || isRestless)) return "go-on";

  const action = hook.on_block?.action ?? (verdict === "needs-remediation" ? "queue-task" : "retry-unit");
  const isSpent = isRestless || before.returns >= Math.min(hook.max_cycles ?? 1, MOST_CYCLES);
  if (isSpent || action === "pause" || verdict === "needs-attention") return isBlocking(hook) ? "ask-user" : "go-on";
  // A quick task has no planner.
  return subject.taskId && (action.startsWith("retry") || run.milestone.kind === "quick") ? "to-worker" : "to-planner";
}

function returnToWorker(run: Run, { id, taskId = "" }: Subject, message: string, text?: string): void {
  const { attempts } = run.store;
  attempts.post(attempts.resume({ type: "execute-task", id }, id), message);
  patchTask(run, taskId, { event: "task-returned", text }, { status: "working" });
}

/** Returns the question's number. */
function askUser(run: Run, hook: PostUnitHook, subject: Subject, report: string): number | undefined {
  const question = `The hook ${hook.name} holds ${subject.id} back:\n${clip(report, 1500)}\nAnswer yes to accept the work as it is, or say what to change.`;
  const waiting = subject.taskId
    ? ({ kind: "decision", unitId: subject.id, unitType: "execute-task" } as const)
    : ({ kind: "approval", unitId: run.id } as const);
  run.store.questions.ask({ ...waiting, question, options: ["yes"] });
  return run.store.questions.open(run.id).at(-1)?.id;
}

export function actOn(run: Run, hook: PostUnitHook, subject: Subject, given: Verdict): void {
  const { taskId, id } = subject;
  const key = standingKey(hook, subject);
  const { runs = 0, returns = 0 } = run.store.fact<Standing>(key) ?? {};
  const version = taskId ? (taskOf(run, taskId).snapshot ?? "") : subject.version;
  const before: Standing = { state: "settled", version, runs, returns, report: clip(given.report, 6000) };
  const record = (fields: Partial<Standing>): void => run.store.setFact(key, { ...before, runs: runs + 1, ...fields });
  const message = say("rework", { name: hook.name, id, report: before.report });
  switch (courseOf(run, hook, subject, given, before)) {
    case "go-on":
      if (given.verdict !== "pass") flag(run, `The hook ${hook.name} on ${id}: ${clip(firstLine(given.report), 300)}`);
      record({});
      break;
    case "ask-user":
      record({ state: "asked", question: askUser(run, hook, subject, given.report) });
      if (taskId) returnToWorker(run, subject, `${message}\n\n${say("held")}`);
      break;
    case "to-worker":
      returnToWorker(run, subject, message, `Sent back by the hook ${hook.name}.`);
      record({ state: "returned", returns: returns + 1 });
      break;
    case "to-planner":
      overrule(run.store, run.id, "needs-remediation", message);
      // A task whose follow-up work is queued may land.
      record({ state: taskId ? "settled" : "returned", returns: returns + 1 });
  }
}
