import { unitKey } from "./ids.ts";
import type { Milestone, State, Unit } from "./model.ts";

/** How often each loop may go round before it needs the user. */
export const CAPS = {
  /** Failed attempts of one unit. */
  attempts: 3,
  /** Reviews that ask for more work. */
  rounds: 3,
  /** Tasks that merge the target branch. */
  merges: 3,
  /** Plans that workers ask for. */
  replans: 3,
  /** Slices that planners add on their own after the first plan. */
  addedSlices: 10,
} as const;

/** `key` is a unit's key for `attempts`, and the cap's own name otherwise. */
export const capOf = (milestone: Milestone, cap: keyof typeof CAPS, key: string = cap): number =>
  CAPS[cap] + (milestone.allowances[key] ?? 0);

export const isOutOfAttempts = ({ milestone, failures }: State, unit: Unit): boolean =>
  (failures[unitKey(unit)]?.count ?? 0) >= capOf(milestone, "attempts", unitKey(unit));

export const withAllowance = (milestone: Milestone, key: string, amount: number): Milestone => ({
  ...milestone,
  allowances: { ...milestone.allowances, [key]: (milestone.allowances[key] ?? 0) + amount },
});

/** These units are new work, so their failures so far do not count against them. */
export function withAllAttempts(milestone: Milestone, units: Unit[], failures: State["failures"]): Milestone {
  const forgiven = units.map(unitKey).map((key) => [key, failures[key]?.count ?? 0]);
  return { ...milestone, allowances: { ...milestone.allowances, ...Object.fromEntries(forgiven) } };
}

/** Whether the review being given now may still turn into tasks. */
export function mayRepair(milestone: Milestone): boolean {
  const rounds = milestone.reviews.filter(
    ({ findings, broken, verdicts }) => findings.length + broken.length > 0 || verdicts.some(({ met }) => !met),
  );
  return rounds.length + 1 < capOf(milestone, "rounds");
}
