/** Puts the prompt hooks around the loop's actions. */
import type { PostUnitHook } from "../../config/settings/hooks.ts";
import { CAPS } from "../../core/caps.ts";
import { tailOf, unitKey } from "../../core/ids.ts";
import type { Milestone, Slice, Unit } from "../../core/model.ts";
import type { Action } from "../../core/schedule.ts";
import { Halt } from "../../core/stops.ts";
import { skipperOf } from "../../hooks/prompt-hooks.ts";
import { skip } from "../overrule.ts";
import { notice, patchTask, type Run, taskOf } from "../run.ts";
import { runHook, unitOfHook, type Verdict } from "./session.ts";
import { finishedUnits, isBlocking, isDue, readyTasks, type Standing, type Subject, standingKey } from "./standing.ts";
import { actOn } from "./verdicts.ts";

/** One attempt of the hook. The last that it may fail counts as a verdict that needs the user. */
async function verdictOf(run: Run, hook: PostUnitHook, subject: Subject): Promise<Verdict | undefined> {
  const failures = (): { count: number; last: string } =>
    run.store.attempts.failures(run.id)[unitKey(unitOfHook(hook, subject))] ?? { count: 0, last: "" };
  const before = failures().count;
  const standing = run.store.fact<Standing>(standingKey(hook, subject));
  const objection = standing?.state === "settled" ? undefined : standing?.report;
  const given = await runHook(run, hook, subject, subject.taskId ? taskOf(run, subject.taskId) : undefined, objection);
  const { count, last } = failures();
  if (given || count === before || count % CAPS.attempts !== 0) return given;
  return { verdict: "needs-attention", report: `It gave no verdict in ${CAPS.attempts} attempts. ${last}` };
}

/** Runs the first hook that is due for one of the subjects. False where none is. */
async function judgeNext(run: Run, subjects: Subject[]): Promise<boolean> {
  const { store, preferences, agents } = run;
  const hooks = preferences.post_unit_hooks.filter((hook) => hook.enabled !== false && (agents || isBlocking(hook)));
  for (const subject of subjects) {
    const hook = hooks.find((candidate) => candidate.after.includes(subject.type) && isDue(run, candidate, subject));
    if (!hook) continue;
    if (!agents)
      throw new Halt("delivery", `The hook ${hook.name} has yet to judge ${subject.id}, which needs a model.`);
    if (run.isWindingDown()) {
      // Otherwise the merge queue, which goes on when only the model has stopped, would keep asking for it.
      if (subject.taskId) patchTask(run, subject.taskId, { event: "task-unjudged" }, { status: "working" });
      return true;
    }
    const verdict = await verdictOf(run, hook, subject);
    if (verdict) store.db.change({ event: "hook-settled" }, () => actOn(run, hook, subject, verdict));
    return true;
  }
  return false;
}

/** Actions that start together wait for the same hook. */
const judging = new WeakMap<Run, Promise<boolean>>();

function judgeNextUnit(run: Run, isFinal: boolean): Promise<boolean> {
  const result = judging.get(run) ?? judgeNext(run, finishedUnits(run, isFinal)).finally(() => judging.delete(run));
  judging.set(run, result);
  return result;
}

/** Runs a hook that has to come before the action. False where none has to. */
async function judgeBefore(run: Run, action: Action): Promise<boolean> {
  if (action.type === "land") return judgeNext(run, readyTasks(run, action.taskIds));
  if (action.type === "check" || action.type === "ask") return false;
  return judgeNextUnit(run, action.type === "deliver" && action.final);
}

/** Runs a hook on what the action has finished. Here tasks are judged side by side, and hold up no landing. */
async function judgeAfter(run: Run, action: Action): Promise<boolean> {
  if (action.type === "check") return judgeNext(run, readyTasks(run, [action.taskId]));
  return action.type === "plan" && judgeNextUnit(run, false);
}

/** The milestone as if the unit had run. Undefined for a unit that the proof cannot do without. */
function without(milestone: Milestone, { type, id }: Unit): Milestone | undefined {
  const marked = (mark: Partial<Slice>): Milestone => ({
    ...milestone,
    slices: milestone.slices.map((slice) => (slice.id === tailOf(id) ? { ...slice, ...mark } : slice)),
  });
  if (type === "research-milestone") return { ...milestone, research: "", wantsResearch: false };
  if (milestone.replan?.unit.type === type) return undefined;
  if (type === "run-uat") return marked({ tried: true, wantsTrying: false });
  return type === "reassess-roadmap" ? marked({ reassessed: true }) : undefined;
}

/** True where a hook has skipped the unit. One that has begun is finished. */
function skipByHook(run: Run, unit: Unit): boolean {
  const { store, preferences, project } = run;
  const hook = skipperOf(preferences.pre_dispatch_hooks, project.root, unit);
  if (!hook || store.attempts.current(unit)) return false;
  const reason = `the hook ${hook.name} skips ${unit.type}.`;
  if (unit.type === "execute-task" && skip(store, unit.id, reason).length > 0) return true;
  if (!without(run.milestone, unit)) {
    notice(run, `The hook ${hook.name} cannot skip ${unit.type}, which the proof needs.`);
    return false;
  }
  const entry = { event: "skipped", unitId: unit.id, text: `Skipped: ${reason}` };
  store.milestones.update(run.id, entry, (milestone) => without(milestone, unit) ?? milestone);
  return true;
}

/** Performs the action, unless a hook has to come first. The loop then decides anew. */
export async function withHooks(
  run: Run,
  action: Action,
  perform: (run: Run, action: Action) => Promise<void>,
): Promise<void> {
  if ("unit" in action && skipByHook(run, action.unit)) return;
  if (run.preferences.post_unit_hooks.length === 0) return perform(run, action);
  if (await judgeBefore(run, action)) return;
  await perform(run, action);
  while (!run.isWindingDown()) if (!(await judgeAfter(run, action))) break;
}
