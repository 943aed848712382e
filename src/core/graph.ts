import { headOf } from "./ids.ts";
import type { Milestone, Slice, Task } from "./model.ts";

type Plan = Pick<Milestone, "slices" | "tasks">;

export const isSettled = ({ status }: Task): boolean => status === "landed" || status === "dropped";

export const landedOf = ({ tasks }: Plan): Task[] => tasks.filter(({ status }) => status === "landed");

export const hasLanded = ({ tasks }: Plan): boolean => tasks.some(({ status }) => status === "landed");

export const tasksBySlice = (plan: Plan): Map<string, Task[]> => Map.groupBy(plan.tasks, ({ id }) => headOf(id));

/** What each task and slice waits for. A slice, as a node, is the moment at which it is finished. */
export function dependencies(plan: Plan): Map<string, string[]> {
  const bySlice = tasksBySlice(plan);
  const edges = new Map<string, string[]>();
  for (const slice of plan.slices) {
    const tasks = bySlice.get(slice.id) ?? [];
    edges.set(slice.id, [...slice.depends, ...tasks.map(({ id }) => id)]);
    for (const task of tasks) edges.set(task.id, isSettled(task) ? [] : [...slice.depends, ...task.depends]);
  }
  return edges;
}

/** The nodes with dependencies first. Those on or behind a cycle are left out. */
function ordered(edges: Map<string, string[]>): string[] {
  const waiting = new Map<string, number>();
  const dependants = new Map<string, string[]>([...edges.keys()].map((id) => [id, []]));
  for (const [id, needs] of edges) {
    const known = needs.filter((need) => edges.has(need));
    waiting.set(id, known.length);
    for (const need of known) dependants.get(need)?.push(id);
  }
  const order = [...edges.keys()].filter((id) => waiting.get(id) === 0);
  for (const id of order) {
    for (const dependant of dependants.get(id) ?? []) {
      waiting.set(dependant, (waiting.get(dependant) ?? 0) - 1);
      if (waiting.get(dependant) === 0) order.push(dependant);
    }
  }
  return order;
}

/** One cycle, with its first id repeated at the end. */
export function findCycle(plan: Plan): string[] | undefined {
  const edges = dependencies(plan);
  const free = new Set(ordered(edges));
  const stuck = (id: string): boolean => edges.has(id) && !free.has(id);
  const path = new Set<string>();
  for (let id = [...edges.keys()].find(stuck); id !== undefined; id = edges.get(id)?.find(stuck)) {
    if (path.has(id)) return [...[...path].slice([...path].indexOf(id)), id];
    path.add(id);
  }
  return undefined;
}

/** For each task, the number of unfinished tasks on the longest path that starts with it. */
export function remainingPaths(plan: Plan): Map<string, number> {
  const edges = dependencies(plan);
  const weights = new Map(plan.tasks.map((task) => [task.id, isSettled(task) ? 0 : 1]));
  for (const slice of plan.slices) weights.set(slice.id, slice.sketch ? 1 : 0);
  const lengths = new Map<string, number>();
  for (const id of ordered(edges).reverse()) {
    const length = (lengths.get(id) ?? 0) + (weights.get(id) ?? 0);
    lengths.set(id, length);
    for (const need of edges.get(id) ?? []) lengths.set(need, Math.max(lengths.get(need) ?? 0, length));
  }
  return lengths;
}

export function finishedSlices(plan: Plan): Slice[] {
  const open = new Set(plan.tasks.filter((task) => !isSettled(task)).map(({ id }) => headOf(id)));
  return plan.slices.filter((slice) => !slice.sketch && !open.has(slice.id));
}
