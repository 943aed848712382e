import type { Task } from "../core/model.ts";
import { indent, listed } from "../core/text.ts";

/** Something destructive, worked out and not yet done. */
export interface Change {
  headline: string;
  effects: (string | false | undefined)[];
  /** Returns what to tell the user. */
  apply(): Promise<string>;
}

export const describeChange = ({ headline, effects }: Change): string =>
  [headline, ...effects.filter(Boolean).map((effect) => indent(effect as string))].join("\n");

export function idsOf(items: { id: string }[]): string {
  const ids = items.map(({ id }) => id);
  return listed(ids, 30);
}

export function describeUnfinished(tasks: Task[]): string | false {
  const begun = tasks.filter(({ status }) => ["working", "checking", "ready"].includes(status));
  return begun.length > 0 && `Unfinished work is dropped: ${idsOf(begun)}.`;
}
