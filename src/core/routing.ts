/** Which class of model a piece of work gets. No model is asked. */
import type { TaskPlan } from "./model.ts";
import type { Stage } from "./stages.ts";

export const TIERS = ["light", "standard", "heavy"] as const;
export type Tier = (typeof TIERS)[number];

export const RATINGS = ["over", "ok", "under"] as const;
export type Rating = (typeof RATINGS)[number];

export const CAPABILITIES = [
  "coding",
  "debugging",
  "research",
  "reasoning",
  "speed",
  "longContext",
  "instruction",
] as const;
export type Capability = (typeof CAPABILITIES)[number];

/** Where a token profile departs from the standard tier. `burn-max` has no tiers. */
export const TOKEN_PROFILES: Record<string, Partial<Record<Stage, Tier>> | undefined> = {
  budget: { research: "light", completion: "light", subagent: "light" },
  balanced: { completion: "light" },
  quality: { planning: "heavy", discuss: "heavy", validation: "heavy" },
};

const step = (tier: Tier, by: number): Tier => TIERS[Math.max(0, Math.min(2, TIERS.indexOf(tier) + by))] as Tier;

const DELICATE =
  /\b(architect|concurren|race condition|deadlock|migrat|secur|authenticat|authori[sz]|crypto|encrypt|distributed|transaction|backwards?.compat|performance|memory leak)/i;

/** Light work is small and says so in its plan. A task that declares no files could be anything. */
export function classify({ title, do: what, files, behavior, kind }: TaskPlan): Tier {
  if (kind === "docs") return files.length > 5 ? "standard" : "light";
  if (files.length >= 8 || what.length > 2000 || behavior.length > 8) return "heavy";
  if (DELICATE.test(`${title} ${what}`)) return files.length > 2 ? "heavy" : "standard";
  const isSmall = files.length > 0 && files.length <= 2 && what.length <= 300 && behavior.length <= 3;
  return isSmall ? "light" : "standard";
}

export const needOf = (stage: Stage, task: TaskPlan | undefined, failures: number): Capability => {
  if (stage !== "execution") return stage === "research" ? "research" : "reasoning";
  if (failures > 0) return "debugging";
  return ({ code: "coding", refactor: "reasoning", docs: "instruction", config: "speed" } as const)[
    task?.kind ?? "code"
  ];
};

/** How an earlier attempt at work of the same kind and size went. */
export interface Precedent {
  tier: Tier;
  outcome: string | null;
  rating: Rating | null;
}

const ENOUGH = 3;
const TOLERATED_FAILURES = 0.3;

/** A tier that fails too often gives way to the next, and one that the user finds too dear to the one below. */
export function learned(tier: Tier, precedents: Precedent[]): Tier {
  const tally = (at: Tier): { isWeak: boolean; isWasted: boolean } => {
    const judged = precedents.filter((one) => one.tier === at && (one.rating || one.outcome));
    // The user's word counts for two outcomes, and replaces the attempt's own.
    const weight = (matches: (one: Precedent) => boolean): number =>
      judged.filter(matches).reduce((sum, { rating }) => sum + (rating ? 2 : 1), 0);
    const all = weight(() => true);
    const failed = weight(({ rating, outcome }) => (rating ? rating === "under" : outcome === "failed"));
    const over = weight(({ rating }) => rating === "over");
    return { isWeak: all >= ENOUGH && failed > all * TOLERATED_FAILURES, isWasted: over >= ENOUGH && over > failed };
  };
  if (tally(tier).isWeak) return step(tier, tally(step(tier, 1)).isWeak ? 2 : 1);
  return tally(tier).isWasted && !tally(step(tier, -1)).isWeak ? step(tier, -1) : tier;
}

/**
 * `spent` is the share of the budget that is used. From a half, no task starts on the heavy tier; from three quarters,
 * each starts one tier lower; from nine tenths, a failure no longer leads to the heavy tier.
 */
export function tierFor(start: Tier, failures: number, spent: number): Tier {
  const lowered = spent >= 0.75 || (spent >= 0.5 && start === "heavy") ? step(start, -1) : start;
  const raised = step(lowered, failures);
  return spent >= 0.9 && raised === "heavy" ? "standard" : raised;
}
