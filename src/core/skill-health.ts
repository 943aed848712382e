const DAY_MS = 86_400_000;
const RECENT = 10;
/** Fewer sessions than this say nothing about a skill. */
const ENOUGH = 3;

export interface Use {
  at: number;
  outcome: string | null;
  tokens: number | null;
}

export interface SkillHealth {
  uses: number;
  lastUsedAt?: number;
  /** Of the latest attempts that have ended, the share that was accepted, and their mean size. */
  successRate?: number;
  tokens?: number;
  /** How much larger those attempts were than the ones before them: 0.2 is a fifth. */
  tokenTrend?: number;
  isDeclining: boolean;
  isStale: boolean;
}

/** A skill that was never used has had no chance yet. With 0 days, nothing is stale. */
export const isStale = (lastUsedAt: number | undefined, days: number, now: number): boolean =>
  days > 0 && lastUsedAt !== undefined && now - lastUsedAt >= days * DAY_MS;

/** `uses` are oldest first. */
export function healthOf(uses: Use[], staleDays: number, now: number): SkillHealth {
  const ended = uses.filter(({ outcome }) => outcome === "accepted" || outcome === "failed");
  const [earlier, recent] = [ended.slice(-2 * RECENT, -RECENT), ended.slice(-RECENT)];
  const mean = (some: Use[], value: (use: Use) => number): number | undefined =>
    some.length > 0 ? some.reduce((sum, use) => sum + value(use), 0) / some.length : undefined;
  const [before, tokens] = [earlier, recent].map((some) => mean(some, (use) => use.tokens ?? 0));
  const successRate = mean(recent, ({ outcome }) => Number(outcome === "accepted"));
  const tokenTrend = earlier.length >= ENOUGH && before && tokens ? tokens / before - 1 : undefined;
  const lastUsedAt = uses.at(-1)?.at;
  return {
    uses: uses.length,
    lastUsedAt,
    successRate,
    tokens,
    tokenTrend,
    isDeclining: recent.length >= ENOUGH && ((successRate ?? 1) < 0.7 || (tokenTrend ?? 0) > 0.2),
    isStale: isStale(lastUsedAt, staleDays, now),
  };
}
