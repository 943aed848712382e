import type { Milestone } from "./model.ts";

type Queued = Pick<Milestone, "id" | "kind" | "status" | "dependsOn">;

export const isUnfinished = ({ status }: Pick<Milestone, "status">): boolean =>
  status === "open" || status === "parked";

/** The unfinished milestones that this one must wait for. */
export const awaitedBy = ({ dependsOn = [] }: Queued, all: Queued[]): string[] =>
  dependsOn.filter((id) => all.some((other) => other.id === id && isUnfinished(other)));

/** What may run, in order. Quick tasks come last, so that a blocked one holds up no milestone. */
export const runnable = <Item extends Queued>(all: Item[]): Item[] =>
  all
    .filter((item) => item.status === "open" && awaitedBy(item, all).length === 0)
    .sort((a, b) => b.kind.localeCompare(a.kind));
