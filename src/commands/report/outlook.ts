import type { Price } from "../../core/budget.ts";
import { runnable } from "../../core/queue.ts";
import { type Decision, decide, type Policy } from "../../core/schedule.ts";
import type { MilestoneHead } from "../../store/milestones.ts";
import type { Store } from "../../store/store.ts";

/** What the last run planned with. Reading it back spares readers the preferences and the model catalogue. */
export const planningBasis = (store: Store): { policy: Policy; price?: Price } =>
  store.fact("planning basis") ?? {
    policy: {
      jobs: 4,
      research: false,
      approve: false,
      discussSlices: false,
      reassess: false,
      uat: false,
      cadence: "milestone",
      deliver: true,
    },
  };

/** What a run would do next, if one started now. */
export const outlook = (store: Store, id: string): Decision =>
  decide(store.state(id), [], { ...planningBasis(store).policy, deliver: true });

/** The open milestone that was last worked on, else the first that is open. */
export function activeHead(store: Store, heads: MilestoneHead[]): MilestoneHead | undefined {
  const open = runnable(heads);
  const last = open.length > 1 ? store.runs.lastBuild()?.options.milestoneId : undefined;
  return open.find(({ id }) => id === last) ?? open[0];
}
