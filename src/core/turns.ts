import { isOutOfAttempts } from "./caps.ts";
import { isSettled, tasksBySlice } from "./graph.ts";
import { taskUnit } from "./ids.ts";
import type { Slice, State, Unit } from "./model.ts";

/**
 * Tells which slices may start work when only `most` may be under way. The plans of GSD 2 were written for one slice
 * at a time. A slice that waits for the user gives up its turn.
 */
export function turnsOf(state: State, done: Set<string>, most?: number): (slice: Slice) => boolean {
  const { milestone, questions } = state;
  const limit = most ?? (milestone.imported && milestone.source.startsWith("text:") ? 1 : undefined);
  if (limit === undefined) return () => true;
  const bySlice = tasksBySlice(milestone);
  const areDone = (needs: string[]): boolean => needs.every((id) => done.has(id));
  const isFree = (unit: Unit): boolean =>
    !questions.some(({ unitId }) => unitId === unit.id) && !isOutOfAttempts(state, unit);
  const canMove = ({ id, sketch }: Slice): boolean =>
    sketch
      ? isFree({ type: "refine-slice", id: `${milestone.id}/${id}` })
      : (bySlice.get(id) ?? []).some(
          (task) => !isSettled(task) && !task.stuck && areDone(task.depends) && isFree(taskUnit(milestone, task)),
        );
  const rank = ({ id }: Slice): number => (bySlice.get(id)?.some(({ status }) => status !== "pending") ? 0 : 1);
  const moving = milestone.slices.filter((slice) => areDone(slice.depends) && canMove(slice));
  const waiting = new Set(moving.sort((a, b) => rank(a) - rank(b)).slice(limit));
  return (slice) => !waiting.has(slice);
}
