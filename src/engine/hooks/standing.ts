/** Where each post-unit hook stands with each piece of work. It is all in the store, so a crash skips no hook. */
import { join } from "node:path";
import { readText } from "../../config/paths.ts";
import type { PostUnitHook } from "../../config/settings/hooks.ts";
import { finishedSlices, isSettled } from "../../core/graph.ts";
import { taskUnit, unitKey } from "../../core/ids.ts";
import type { AnyUnit } from "../../core/model.ts";
import { artifactPath } from "../../hooks/prompt-hooks.ts";
import { YES } from "../controls.ts";
import { type Run, taskOf } from "../run.ts";

const PASSED = /^---\n(?:.+\n)*?verdict: *["']?(pass|advisory)\b/i;
const PLANNING = /^(research|plan|replan|refine|reassess)-/;

/** Something that hooks can follow. `version` changes when its work does. */
export type Subject = AnyUnit & { version: string; taskId?: string };

export interface Standing {
  state: "settled" | "returned" | "asked";
  version: string;
  /** How often the hook has judged the subject, and how often it sent it back. */
  runs: number;
  returns: number;
  report: string;
  question?: number;
}

export const standingKey = (hook: PostUnitHook, subject: AnyUnit): string => `hook ${hook.name} ${unitKey(subject)}`;
export const isBlocking = ({ criticality }: PostUnitHook): boolean => criticality === "blocking";

/** Those of these tasks that have passed their checks and not landed yet. */
export const readyTasks = (run: Run, taskIds: string[]): Subject[] =>
  taskIds
    .map((taskId) => taskOf(run, taskId))
    .filter(({ status, merges }) => status === "ready" && !merges)
    .map((task) => ({ ...taskUnit(run.milestone, task), version: task.snapshot ?? "", taskId: task.id }));

/** All else that is done: units other than tasks, planned and finished slices, and at its end the milestone. */
export function finishedUnits({ milestone, store, id }: Run, isFinal: boolean): Subject[] {
  if (milestone.kind === "quick") return [];
  const latest = new Map<string, Subject>();
  for (const { type, unitId, outcome, id: attempt } of store.attempts.under(id)) {
    if (outcome === "accepted" && type !== "execute-task")
      latest.set(type + unitId, { type, id: unitId, version: String(attempt) });
  }
  const planned = milestone.slices.filter(({ sketch, repair }) => !sketch && !repair);
  const ofSlice = (type: string, slice: string): Subject => ({ type, id: `${id}/${slice}`, version: "" });
  return [
    ...latest.values(),
    ...planned.map((slice) => ofSlice("plan-slice", slice.id)),
    ...finishedSlices(milestone).map((slice) => ofSlice("complete-slice", slice.id)),
    ...(isFinal ? [{ type: "complete-milestone", id, version: milestone.tip }] : []),
  ];
}

/** The hook's file stands for a run of it. For a blocking hook, only one whose verdict passes does. */
function hasArtifact({ project }: Run, hook: PostUnitHook, subject: Subject): boolean {
  const text = hook.artifact ? readText(join(project.root, artifactPath(subject.id, hook.artifact))) : undefined;
  return text !== undefined && (!isBlocking(hook) || PASSED.test(text));
}

/** A task is redone when it is ready again; a plan once the planner is through; built work once the new tasks are too. */
const isRedone = ({ milestone }: Run, { taskId, type }: Subject): boolean =>
  taskId !== undefined || (!milestone.replan && (PLANNING.test(type) || milestone.tasks.every(isSettled)));

export function isDue(run: Run, hook: PostUnitHook, subject: Subject): boolean {
  const last = run.store.fact<Standing>(standingKey(hook, subject));
  if (!last) return !hasArtifact(run, hook, subject);
  if (last.state === "settled") return isBlocking(hook) && last.version !== subject.version;
  if (last.state === "asked") {
    const answer = run.store.questions.answered(run.id).find(({ id }) => id === last.question)?.answer;
    if (!answer || YES.test(answer)) return false;
  }
  return (isBlocking(hook) || last.runs < (hook.max_cycles ?? 1)) && isRedone(run, subject);
}
