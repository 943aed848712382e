/** A milestone that no run has begun follows its files. What the user decided about it with gsd's commands stays. */
import { isDeepStrictEqual } from "node:util";
import { isSettled } from "../../core/graph.ts";
import { headOf } from "../../core/ids.ts";
import type { Criterion, Milestone, Task } from "../../core/model.ts";
import { isUnfinished } from "../../core/queue.ts";
import { withoutWorkFor } from "../../core/spec-change.ts";
import { listed } from "../../core/text.ts";
import type { Found } from "../../imports/project.ts";
import type { Store } from "../../store/store.ts";

interface Filed {
  /** As its files last gave it. */
  base: Milestone;
  /** As the user left it, while its files are gone or call it finished. */
  own?: Milestone;
}

export const filedFact = (id: string): string => `filed ${id}/`;

const DECIDED = ["dependsOn", "guidance", "replan", "approved", "wantsResearch"] as const;

/** Ids shift when a plan is edited, so work is known by its words. */
const taskKey = ({ id, title }: Task): string => `${headOf(id)} "${title}"`;
const criterionKey = ({ section, text }: Criterion): string => `${headOf(section)} "${text}"`;

/** `next` with what turned `base` into `own`, and the skips and waivers that it has no place for. */
function withDecisions(next: Milestone, base: Milestone, own: Milestone): [Milestone, string[]] {
  const skipped = own.tasks.filter(({ dropReason }, at) => dropReason !== base.tasks[at]?.dropReason);
  const waived = own.criteria.filter((criterion, at) => criterion.waived !== base.criteria[at]?.waived);
  const unsketched = own.slices.filter(({ sketch }, at) => !sketch && base.slices[at]?.sketch);
  const skips = new Map(skipped.map((task) => [taskKey(task), task.dropReason]));
  const waivers = new Map(waived.map((criterion) => [criterionKey(criterion), criterion.waived]));
  const fields = DECIDED.filter((key) => !isDeepStrictEqual(base[key], own[key]));

  let milestone: Milestone = {
    ...next,
    ...Object.fromEntries(fields.map((key) => [key, own[key]])),
    ...(base.status === next.status && { status: own.status, setAside: own.setAside }),
    criteria: next.criteria.map((one) => ({ ...one, waived: waivers.get(criterionKey(one)) ?? one.waived })),
    slices: next.slices.map((slice) =>
      unsketched.some(({ title }) => title === slice.title) ? { ...slice, sketch: undefined } : slice,
    ),
    tasks: next.tasks.map((task) =>
      skips.has(taskKey(task)) && !isSettled(task)
        ? { ...task, status: "dropped", dropReason: skips.get(taskKey(task)) }
        : task,
    ),
  };
  for (const { id, waived: reason } of milestone.criteria) {
    if (reason !== undefined) milestone = withoutWorkFor(milestone, new Set([id]), `waived: ${reason}`);
  }
  const present = new Set([...next.tasks.map(taskKey), ...next.criteria.map(criterionKey)]);
  return [milestone, [...skips.keys(), ...waivers.keys()].filter((key) => !present.has(key))];
}

/** Adds a milestone, or puts it in the place of the one with its id. */
export function putMilestone(store: Store, milestone: Milestone): void {
  const { id } = milestone;
  const entry = { event: "milestone-imported", unitId: id };
  store.db.run("DELETE FROM tasks WHERE milestone = ?", id);
  if (store.db.get("SELECT 1 FROM milestones WHERE id = ?", id)) store.milestones.update(id, entry, () => milestone);
  else store.milestones.add(milestone, entry);
}

function keepDecisions(store: Store, id: string): void {
  const filed = store.fact<Filed>(filedFact(id));
  if (filed && !filed.own) store.setFact(filedFact(id), { ...filed, own: store.milestones.get(id) });
}

/** Stores what a milestone's files say now. */
export function follow(store: Store, { milestone, remarks }: Found): void {
  const { id } = milestone;
  // A run in another process may have begun it while the files were read.
  if (store.milestones.heads().some((head) => head.id === id) && store.milestones.get(id).start) return;
  keepDecisions(store, id);
  const { base, own } = (isUnfinished(milestone) && store.fact<Filed>(filedFact(id))) || {};
  const [kept, lost] = base && own ? withDecisions(milestone, base, own) : [milestone, []];
  putMilestone(store, kept);
  if (isUnfinished(milestone)) store.setFact(filedFact(id), { base: milestone });
  const lapsed = lost.length > 0 ? [`Its files no longer have what you skipped or waived: ${listed(lost)}.`] : [];
  for (const text of [...remarks, ...lapsed]) store.note({ event: "attention", unitId: id, text });
}

/** For a milestone whose files have gone, as they do on another branch. */
export function unfollow(store: Store, id: string): void {
  keepDecisions(store, id);
  for (const rows of ["tasks WHERE milestone", "milestones WHERE id"]) store.db.run(`DELETE FROM ${rows} = ?`, id);
}
