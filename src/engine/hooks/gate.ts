/** Puts the prompt hooks around the loop's actions. What is due follows from the store, so a crash skips no hook. */
import { join } from "node:path";
import { readText } from "../../config/paths.ts";
import type { PostUnitHook } from "../../config/settings/hooks.ts";
import { CAPS } from "../../core/caps.ts";
import { finishedSlices, isSettled } from "../../core/graph.ts";
import { tailOf, taskUnit, unitKey } from "../../core/ids.ts";
import type { AnyUnit, Unit } from "../../core/model.ts";
import type { Action } from "../../core/schedule.ts";
import { Halt } from "../../core/stops.ts";
import { clip, firstLine } from "../../core/text.ts";
import { artifactPath, skipperOf } from "../../hooks/prompt-hooks.ts";
import { verdict as overrule, skip } from "../controls.ts";
import { flag, notice, patchTask, type Run, taskOf } from "../run.ts";
import { objects, runHook, say, unitOfHook, type Verdict } from "./session.ts";

const MOST_CYCLES = 10;
const ACCEPTS = /^(y|yes|ok|okay|accept|approved?|go( ahead)?|true)[.!]?$/i;

/** Something that hooks can follow. `version` changes when its work does. */
type Subject = AnyUnit & { version: string; taskId?: string };

interface Standing {
  state: "settled" | "returned" | "asked";
  version: string;
  runs: number;
  returns: number;
  report: string;
  question?: number;
}

const keyOf = (hook: PostUnitHook, subject: AnyUnit): string => `hook ${hook.name} ${unitKey(subject)}`;

function subjectsOf({ milestone, store, id }: Run, isFinal: boolean): Subject[] {
  if (milestone.kind === "quick") return [];
  const accepted = store.attempts
    .under(id)
    .filter(({ outcome, type }) => outcome === "accepted" && type !== "execute-task");
  const ofSlice = (type: string, slice: string): Subject => ({ type, id: `${id}/${slice}`, version: "" });
  return [
    ...new Map(
      accepted.map(({ type, unitId, id: attempt }) => [type + unitId, { type, id: unitId, version: String(attempt) }]),
    ).values(),
    ...milestone.slices
      .filter(({ sketch, repair }) => !sketch && !repair)
      .map((slice) => ofSlice("plan-slice", slice.id)),
    ...finishedSlices(milestone).map((slice) => ofSlice("complete-slice", slice.id)),
    ...(isFinal ? [{ type: "complete-milestone", id, version: milestone.tip }] : []),
  ];
}

function isDue({ store, milestone, project }: Run, hook: PostUnitHook, subject: Subject): boolean {
  const isBlocking = hook.criticality === "blocking";
  const last = store.fact<Standing>(keyOf(hook, subject));
  if (!last) {
    const existing = hook.artifact && readText(join(project.root, artifactPath(subject.id, hook.artifact)));
    return (
      typeof existing !== "string" ||
      (isBlocking && !/^---\n(?:.+\n)*?verdict: *["']?(pass|advisory)\b/i.test(existing))
    );
  }
  if (last.state === "settled") return isBlocking && last.version !== subject.version;
  if (last.state === "asked") {
    const answer = store.questions.answered(milestone.id).find(({ id }) => id === last.question)?.answer;
    if (!answer || ACCEPTS.test(answer)) return false;
  }
  if (!isBlocking && last.runs >= (hook.max_cycles ?? 1)) return false;
  // What was sent to the planner is judged again once it has been planned, or for built work, once that is built.
  const isMended =
    !milestone.replan &&
    (/^(re)?plan|^refine|^re(search|assess)/.test(subject.type) || milestone.tasks.every(isSettled));
  return subject.taskId !== undefined || isMended;
}

function act(run: Run, hook: PostUnitHook, subject: Subject, given: Verdict, last: Standing | undefined): void {
  const { store, milestone } = run;
  const { taskId } = subject;
  const isBlocking = hook.criticality === "blocking";
  const version = taskId ? (taskOf(run, taskId).snapshot ?? "") : subject.version;
  const { runs = 0, returns = 0 } = last ?? {};
  const standing: Standing = { state: "settled", version, runs: runs + 1, returns, report: clip(given.report, 6000) };
  const isRestless = runs >= MOST_CYCLES && version !== subject.version;
  const holds = (objects(given) || isRestless) && (isBlocking || (hook.retry_on && given.verdict === "needs-rework"));
  const action = hook.on_block?.action ?? (given.verdict === "needs-remediation" ? "queue-task" : "retry-unit");
  const needsUser =
    isRestless ||
    action === "pause" ||
    given.verdict === "needs-attention" ||
    returns >= Math.min(hook.max_cycles ?? 1, MOST_CYCLES);
  const message = say("rework", { name: hook.name, id: subject.id, report: standing.report });
  const hold = (told: string, text?: string): void => {
    store.attempts.post(store.attempts.resume({ type: "execute-task", id: subject.id }, subject.id), told);
    patchTask(run, taskId ?? "", { event: "task-returned", text }, { status: "working" });
  };
  if (!holds || (needsUser && !isBlocking)) {
    if (given.verdict !== "pass")
      flag(run, `The hook ${hook.name} on ${subject.id}: ${clip(firstLine(given.report), 300)}`);
  } else if (needsUser) {
    const question = `The hook ${hook.name} holds ${subject.id} back:\n${clip(given.report, 1500)}\nAnswer yes to accept the work as it is, or say what to change.`;
    const waiting = taskId
      ? ({ kind: "decision", unitId: subject.id, unitType: "execute-task" } as const)
      : ({ kind: "approval", unitId: run.id } as const);
    store.questions.ask({ ...waiting, question, options: ["yes"] });
    if (taskId) hold(`${message}\n\n${say("held")}`);
    Object.assign(standing, { state: "asked", question: store.questions.open(run.id).at(-1)?.id });
  } else if (taskId && (action.startsWith("retry") || milestone.kind === "quick")) {
    hold(message, `Sent back by the hook ${hook.name}.`);
    Object.assign(standing, { state: "returned", returns: returns + 1 });
  } else {
    overrule(store, run.id, "needs-remediation", message);
    // A task whose follow-up work is queued may land.
    Object.assign(standing, { state: taskId ? "settled" : "returned", returns: returns + 1 });
  }
  store.setFact(keyOf(hook, subject), standing);
}

/** Runs the first hook that is due for one of the subjects. False where none is. */
async function runNext(run: Run, subjects: Subject[]): Promise<boolean> {
  const { store, preferences, agents } = run;
  const hooks = preferences.post_unit_hooks.filter(
    ({ enabled = true, criticality }) => enabled && (agents || criticality === "blocking"),
  );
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
    const last = store.fact<Standing>(keyOf(hook, subject));
    const failures = () =>
      store.attempts.failures(run.id)[unitKey(unitOfHook(hook, subject))] ?? { count: 0, last: "" };
    const before = failures().count;
    const given = await runHook(
      run,
      hook,
      subject,
      subject.taskId ? taskOf(run, subject.taskId) : undefined,
      last?.state === "settled" ? undefined : last?.report,
    );
    const { count, last: why } = failures();
    const isLost = count > before && count % CAPS.attempts === 0;
    const verdict =
      given ??
      (isLost && {
        verdict: "needs-attention" as const,
        report: `It gave no verdict in ${CAPS.attempts} attempts. ${why}`,
      });
    if (verdict) store.db.change({ event: "hook-settled" }, () => act(run, hook, subject, verdict, last));
    return true;
  }
  return false;
}

const readyTasks = (run: Run, taskIds: string[]): Subject[] =>
  taskIds
    .map((taskId) => taskOf(run, taskId))
    .filter(({ status, merges }) => status === "ready" && !merges)
    .map((task) => ({ ...taskUnit(run.milestone, task), version: task.snapshot ?? "", taskId: task.id }));

/** Actions that start together wait for the same hook. */
const judging = new WeakMap<Run, Promise<boolean>>();

function runShared(run: Run, isFinal: boolean): Promise<boolean> {
  const result = judging.get(run) ?? runNext(run, subjectsOf(run, isFinal)).finally(() => judging.delete(run));
  judging.set(run, result);
  return result;
}

/** False for a unit that the proof cannot do without. */
function skipUnit(run: Run, { type, id }: Unit, reason: string): boolean {
  const { store } = run;
  const mark = { "run-uat": { tried: true, wantsTrying: false }, "reassess-roadmap": { reassessed: true } }[
    type as string
  ];
  if (type === "execute-task") return skip(store, id, reason).length > 0;
  if (type !== "research-milestone" && (!mark || run.milestone.replan?.unit.type === type)) return false;
  store.milestones.update(run.id, { event: "skipped", unitId: id, text: `Skipped: ${reason}` }, (milestone) =>
    mark
      ? {
          ...milestone,
          slices: milestone.slices.map((slice) => (slice.id === tailOf(id) ? { ...slice, ...mark } : slice)),
        }
      : { ...milestone, research: "", wantsResearch: false },
  );
  return true;
}

/** Performs the action, unless a hook has to come first. The loop then decides anew. */
export async function withHooks(
  run: Run,
  action: Action,
  perform: (run: Run, action: Action) => Promise<void>,
): Promise<void> {
  const { pre_dispatch_hooks, post_unit_hooks } = run.preferences;
  const skipper =
    "unit" in action &&
    !run.store.attempts.current(action.unit) &&
    skipperOf(pre_dispatch_hooks, run.project.root, action.unit);
  if (skipper && "unit" in action) {
    if (skipUnit(run, action.unit, `the hook ${skipper.name} skips ${action.unit.type}.`)) return;
    notice(run, `The hook ${skipper.name} cannot skip ${action.unit.type}, which the proof needs.`);
  }
  if (post_unit_hooks.length === 0) return perform(run, action);
  if (action.type === "land" && (await runNext(run, readyTasks(run, action.taskIds)))) return;
  if (
    !["land", "check", "ask"].includes(action.type) &&
    (await runShared(run, action.type === "deliver" && action.final))
  )
    return;
  await perform(run, action);
  // Here tasks are judged side by side, and hold up no landing.
  while (action.type === "check" && !run.isWindingDown() && (await runNext(run, readyTasks(run, [action.taskId]))));
  while (action.type === "plan" && !run.isWindingDown() && (await runShared(run, false)));
}
