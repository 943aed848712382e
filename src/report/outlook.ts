import { type Estimate, estimate, type Price } from "../core/budget.ts";
import { withId } from "../core/ids.ts";
import type { Milestone } from "../core/model.ts";
import { runnable } from "../core/queue.ts";
import { type Decision, decide, type Policy } from "../core/schedule.ts";
import { UserError } from "../core/stops.ts";
import type { MilestoneHead } from "../store/milestones.ts";
import type { Store } from "../store/store.ts";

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

/** The named milestone, else that of the live run, the active one, or the one last worked on. */
export function milestoneInHand(store: Store, named?: string): string | undefined {
  const heads = store.milestones.heads();
  if (named) {
    const head = withId(heads, named);
    if (!head) throw new UserError(`There is no milestone ${named}. \`gsd read roadmap\` lists them.`);
    return head.id;
  }
  const { rushId, milestoneId } = store.runs.live()?.options ?? {};
  const candidates = [rushId, milestoneId, activeHead(store, heads)?.id, store.runs.last()?.options.milestoneId];
  return candidates.find((id) => heads.some((head) => head.id === id)) ?? heads.at(-1)?.id;
}

/** For the work that is left. */
export function estimateOf(store: Store, milestone: Milestone): Estimate {
  const { policy, price = { input: 0, output: 0, cacheRead: 0 } } = planningBasis(store);
  return estimate(milestone, policy.jobs, price, store.attempts.history());
}
