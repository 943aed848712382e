import { findCycle, isSettled } from "./graph.ts";
import { headOf, nextId, numbered, tidyId } from "./ids.ts";
import { type Milestone, newTask, type Slice, type Task, withOutdatedReviews } from "./model.ts";
import { isRequirement } from "./spec-change.ts";
import type { Submission, SubmittedTask } from "./submissions.ts";
import { listed, oneLine, unique } from "./text.ts";

export type PlanResult = { ok: true; milestone: Milestone } | { ok: false; problems: string[] };

const LONGEST_RANGE = 2000;

/** Reads lists as they are written: `["C1, C2"]`, `["S01-S03"]`, `["t1..t3"]`. */
export function expandIds(entries: string[] = []): string[] {
  const parts = entries.flatMap((entry) => entry.split(",")).map((part) => part.trim());
  const expanded = parts.filter(Boolean).flatMap((part) => {
    const range = /^(?:(S\d+)\/)?([CRST])(\d+)\s*(?:-|–|\.\.)\s*(?:\1\/)?\2?(\d+)$/i.exec(part);
    const [, slice, letter, first, last] = range ?? [];
    const length = Number(last) - Number(first) + 1;
    if (!(length > 0 && length <= LONGEST_RANGE)) return [part];
    return Array.from({ length }, (_, step) => `${slice ? `${slice}/` : ""}${letter}${Number(first) + step}`);
  });
  return unique(expanded.map(tidyId));
}

/** How a brief names an assumption, so that a planner can drop it. */
export const assumptionId = (position: number): string => `A${position + 1}`;

const tidyPath = (path: string): string =>
  path
    .trim()
    .replaceAll("\\", "/")
    .replace(/^(\.\/)+/, "");

export const isOutside = (path: string): boolean => /^([/~]|[a-z]:)|(^|\/)\.\.(\/|$)/i.test(path);

function readTask(milestoneId: string, sliceId: string, given: SubmittedTask, position: number): Task {
  const qualify = (id: string): string => (/^T\d+$/.test(id) ? `${sliceId}/${id}` : id.replace(`${milestoneId}/`, ""));
  return newTask({
    id: qualify(tidyId(given.id || numbered("T", position + 1))),
    title: oneLine(given.title),
    do: (given.do || given.title).trim(),
    files: unique((given.files ?? []).map(tidyPath)),
    covers: expandIds(given.covers),
    check: given.check.trim(),
    depends: expandIds(given.depends).map(qualify),
    kind: given.kind ?? "code",
    behavior: (given.behavior ?? []).map(oneLine),
    artifacts: (given.artifacts ?? []).map(tidyPath),
    links: (given.links ?? []).map(({ from, uses }) => ({ from: tidyPath(from), uses })),
  });
}

function* taskProblems(task: Task, sliceId: string): Generator<string> {
  if (!new RegExp(`^${sliceId}/T\\d+$`).test(task.id)) yield `"${task.id}" in ${sliceId} is not a task id such as T01.`;
  if (!task.title) yield `${task.id} has no title.`;
  if (!task.check) yield `${task.id} has no check.`;
  for (const path of [...task.files, ...task.artifacts, ...task.links.map(({ from }) => from)]) {
    if (isOutside(path)) {
      yield `${task.id}: "${path}" must be relative to the project's root.`;
    }
  }
}

export function* referenceProblems(milestone: Milestone, touched: Set<string>): Generator<string> {
  const criteria = new Set(milestone.criteria.map(({ id }) => id));
  const slices = new Set(milestone.slices.map(({ id }) => id));
  const tasks = new Set(milestone.tasks.map(({ id }) => id));
  const entries = [
    ...milestone.slices.map(({ id, depends, sketch = [] }) => ({ id, depends, covers: sketch })),
    ...milestone.tasks,
  ];
  for (const { id, depends, covers } of entries.filter((entry) => touched.has(entry.id))) {
    for (const need of depends) {
      if (!slices.has(need) && !tasks.has(need)) yield `${id} depends on "${need}", which is not in the plan.`;
    }
    for (const covered of covers) {
      if (!criteria.has(covered)) yield `${id} covers "${covered}", which is not a criterion.`;
    }
  }
  const cycle = findCycle(milestone);
  if (cycle) yield `These wait for each other: ${cycle.join(" -> ")}. (A slice waits for all of its tasks.)`;
}

/** The criteria that unfinished work covers, and that landed work does unless the criterion has changed since. */
function coveredBy({ slices, tasks, criteria }: Milestone): Set<string> {
  const fresh = new Set(criteria.filter(({ state }) => state === "new").map(({ id }) => id));
  const ofTask = (task: Task): string[] => {
    if (task.status === "dropped") return [];
    return task.status === "landed" ? task.covers.filter((id) => !fresh.has(id)) : task.covers;
  };
  return new Set([...slices.flatMap(({ sketch = [] }) => sketch), ...tasks.flatMap(ofTask)]);
}

function withCoverage(before: Milestone, after: Milestone, context: Set<string>, problems: string[]): Milestone {
  const [was, covered] = [coveredBy(before), coveredBy(after)];
  const missing: string[] = [];
  const criteria = after.criteria.map((criterion) => {
    const { id, state, waived } = criterion;
    if (covered.has(id)) return { ...criterion, state: "covered" as const };
    if (waived !== undefined) return criterion;
    if (state === "new" && context.has(id) && !isRequirement(criterion)) {
      return { ...criterion, state: "context" as const };
    }
    if (state === "new" || was.has(id)) missing.push(id);
    return criterion;
  });
  if (missing.length > 0) {
    problems.push(
      `No task or sketch covers ${listed(missing, 200)}. Only the user can drop or defer one. A new criterion that asks for no work belongs in "context"; a requirement never does.`,
    );
  }
  return { ...after, criteria };
}

/**
 * What becomes of a task whose id is submitted again. Begun work that is only repeated stays as it is, and landed work
 * is done again if the spec has changed under it. Undefined where the id cannot be used.
 */
function resubmitted({ criteria }: Milestone, before: Task | undefined, task: Task): Task | undefined {
  if (!before || before.status === "pending" || before.status === "dropped") return task;
  const answersNew = criteria.some(({ id, state }) => state === "new" && task.covers.includes(id));
  if (!answersNew) return before.title === task.title && before.check === task.check ? before : undefined;
  const isOutdated =
    before.status === "landed" && criteria.some(({ id, removed }) => removed && before.covers.includes(id));
  return isOutdated ? { ...task, covers: unique([...before.covers, ...task.covers]) } : undefined;
}

/** A task that a person or another tool wrote keeps its words and its place when a planner completes it. */
function completed(before: Task, task: Task, given: SubmittedTask): Task {
  const isSaid = !given.do || before.do.includes(task.do);
  return {
    ...task,
    do: isSaid ? before.do : `${before.do}\n\n${task.do}`,
    files: unique([...before.files, ...task.files]),
    covers: given.covers ? task.covers : before.covers,
    depends: given.depends ? task.depends : before.depends,
  };
}

/**
 * Merges a submission into the plan. Slices and tasks are added, or replace those of the same id that have not
 * started; what is not mentioned stays. The result is refused unless it is whole and can be scheduled.
 */
export function applyPlan(milestone: Milestone, given: Submission<"submit_plan">, refining?: string): PlanResult {
  const problems: string[] = [];
  const slices = new Map(milestone.slices.map((slice) => [slice.id, slice]));
  const tasks = new Map(milestone.tasks.map((task) => [task.id, task]));
  const touched = new Set<string>();
  const claim = (id: string): void => {
    if (touched.has(id)) problems.push(`${id} appears twice.`);
    touched.add(id);
  };

  const drops = new Set(expandIds(given.drop));
  const standing = milestone.assumptions.filter((_, at) => !drops.delete(assumptionId(at)));
  for (const id of drops) {
    const slice = slices.get(id);
    const doomed = milestone.tasks.filter((task) => task.id === id || headOf(task.id) === id);
    if (slice) slices.set(id, { ...slice, sketch: undefined });
    else if (doomed.length === 0) problems.push(`"${id}" cannot be dropped: it is not in the plan.`);
    for (const task of doomed.filter((candidate) => !isSettled(candidate))) {
      if (task.status !== "pending") problems.push(`${task.id} cannot be dropped: it has started.`);
      tasks.set(task.id, { ...task, status: "dropped", dropReason: "the plan changed" });
    }
  }

  for (const entry of given.slices) {
    const id = tidyId(entry.id);
    if (!/^S\d+$/.test(id)) {
      problems.push(`"${entry.id}" is not a slice id such as S01.`);
      continue;
    }
    claim(id);
    const old = slices.get(id);
    const isRough = old?.sketch !== undefined && milestone.tasks.some((task) => headOf(task.id) === id);
    const hasTasks = Boolean(entry.tasks?.length) || (old !== undefined && !old.sketch) || (isRough && id === refining);
    const sketch = hasTasks ? undefined : entry.covers ? expandIds(entry.covers) : old?.sketch;
    if (!hasTasks && !sketch?.length) problems.push(`${id} has neither tasks nor, as a sketch, "covers".`);
    const title = oneLine(entry.title || old?.title || id);
    const depends = entry.depends ? expandIds(entry.depends) : (old?.depends ?? []);
    slices.set(id, { ...old, id, title, demo: oneLine(entry.demo ?? old?.demo ?? ""), depends, sketch });
    for (const [position, submitted] of (entry.tasks ?? []).entries()) {
      const task = readTask(milestone.id, id, submitted, position);
      const before = tasks.get(task.id);
      claim(task.id);
      problems.push(...taskProblems(task, id));
      const result = resubmitted(milestone, before, before && isRough ? completed(before, task, submitted) : task);
      if (result) tasks.set(task.id, result);
      else {
        problems.push(
          `${task.id} has ${before?.status === "landed" ? "landed" : "started"}. Leave it out; new work needs a new id.`,
        );
      }
    }
  }

  const merged = { ...milestone, slices: [...slices.values()], tasks: [...tasks.values()] };
  if (refining && slices.get(refining)?.sketch) problems.push(`${refining} is still a sketch. Give it tasks.`);
  const unchecked = merged.tasks.filter(
    ({ id, status, check, merges }) => status === "pending" && !check && !merges && !slices.get(headOf(id))?.sketch,
  );
  if (unchecked.length > 0) problems.push(`These have no check yet: ${listed(unchecked.map(({ id }) => id))}.`);
  const isFirst = milestone.slices.length === 0;
  // An edit to a delivered spec may ask for no work at all.
  const isWholeSpec = milestone.criteria.some(({ id, removed }) => id === "C1" && !removed);
  if (isFirst && isWholeSpec && merged.tasks.length === 0) {
    problems.push("The plan has no tasks. At least the first slice needs them.");
  }
  problems.push(...referenceProblems(merged, touched));
  const covered = withCoverage(milestone, merged, new Set(expandIds(given.context)), problems);
  if (problems.length > 0) return { ok: false, problems };
  const assumptions = unique([...standing, ...(given.assumptions ?? []).map(oneLine)]);
  const research = unique([milestone.research, given.research?.trim()]).filter(Boolean).join("\n\n") || undefined;
  const published = milestone.published && {
    ...milestone.published,
    tasks: milestone.published.tasks.filter((id) => tasks.get(id)?.status === "landed"),
  };
  const title = (isFirst && oneLine(given.title ?? "")) || milestone.title;
  return { ok: true, milestone: withOutdatedReviews({ ...covered, title, assumptions, research, published }) };
}

/** Adds tasks, such as a reviewer's findings, as a slice of their own. */
export function addRepairs(
  milestone: Milestone,
  title: string,
  given: SubmittedTask[],
  extra: Partial<Task> = {},
): PlanResult {
  const id = nextId(
    "S",
    milestone.slices.map((slice) => slice.id),
  );
  // Whatever ids the findings came with, they are numbered within the new slice.
  const renamed = new Map(given.map((task, position) => [tidyId(task.id ?? ""), numbered("T", position + 1)]));
  const tasks = given.map((task, position) => {
    const depends = expandIds(task.depends).map((need) => renamed.get(need) ?? need);
    return { ...readTask(milestone.id, id, { ...task, id: undefined, depends }, position), ...extra };
  });
  const slice: Slice = { id, title, demo: "", depends: [], repair: true };
  const merged = { ...milestone, slices: [...milestone.slices, slice], tasks: [...milestone.tasks, ...tasks] };
  const problems = [
    ...tasks.filter(({ merges }) => !merges).flatMap((task) => [...taskProblems(task, id)]),
    ...referenceProblems(merged, new Set(tasks.map((task) => task.id))),
  ];
  return problems.length > 0 ? { ok: false, problems } : { ok: true, milestone: withOutdatedReviews(merged) };
}
