import { isSettled, remainingPaths } from "./graph.ts";
import type { Milestone } from "./model.ts";
import { dollars, tokenCount } from "./text.ts";

export interface Spend {
  input: number;
  output: number;
  cacheRead: number;
  cacheWrite: number;
  /** Dollars, where the model has a price. */
  cost: number;
  /** What counts against limits: the cost, or tokens at a fixed rate where there is no price. */
  charge: number;
}

/** With no known price, a limit of one dollar is a limit of this many tokens. */
export const TOKENS_PER_DOLLAR = 200_000;

export const tokensOf = (spend: Omit<Spend, "charge" | "cost">): number =>
  spend.input + spend.output + spend.cacheRead + spend.cacheWrite;

export function charged(usage: Omit<Spend, "charge">): Spend {
  const weighed = tokensOf(usage) - 0.9 * usage.cacheRead;
  return { ...usage, charge: usage.cost > 0 ? usage.cost : weighed / TOKENS_PER_DOLLAR };
}

export const describeSpend = (spend: Spend): string =>
  `${tokenCount(tokensOf(spend))}, ${spend.cost > 0 || spend.charge === 0 ? dollars(spend.cost) : "price unknown"}`;

/** Dollars for a million tokens. */
export interface Price {
  input: number;
  output: number;
  cacheRead: number;
}

/** The means of this project's finished worker attempts. */
export interface History {
  count: number;
  tokens: number;
  cost: number;
  ms: number;
}

type Range = [low: number, high: number];

export interface Estimate {
  tokens: Range;
  /** Absent where the model has no price. */
  cost?: Range;
  ms: Range;
  basis: string;
}

const TASKS_PER_SKETCH = 3;
/** An assumed session: 15 turns over a 15,000-token context, mostly cached. */
const TYPICAL = { input: 30_000, output: 6000, cacheRead: 190_000, ms: 180_000 };

/** From half to twice a typical session, for each unfinished task, each sketch and the review. */
export function estimate(milestone: Milestone, jobs: number, price: Price, history: History): Estimate {
  const sketches = milestone.slices.filter(({ sketch }) => sketch).length;
  const tasks = milestone.tasks.filter((task) => !isSettled(task)).length + sketches * TASKS_PER_SKETCH;
  const sessions = tasks + sketches + 1;
  const longest = remainingPaths(milestone)
    .values()
    .reduce((most, length) => Math.max(most, length), 0);
  const inSequence = Math.max(longest + sketches, Math.ceil(tasks / jobs)) + 1;
  const assumed = {
    tokens: TYPICAL.input + TYPICAL.output + TYPICAL.cacheRead,
    cost: (TYPICAL.input * price.input + TYPICAL.output * price.output + TYPICAL.cacheRead * price.cacheRead) / 1e6,
    ms: TYPICAL.ms,
  };
  const isMeasured = history.count >= 3;
  const session = isMeasured ? history : assumed;
  const range = (middle: number): Range => [middle / 2, middle * 2];
  return {
    tokens: range(sessions * session.tokens),
    cost: assumed.cost > 0 ? range(sessions * (session.cost || assumed.cost)) : undefined,
    ms: range(inSequence * session.ms),
    basis: isMeasured ? `this project's ${history.count} finished tasks` : "an assumed 15-turn session for each task",
  };
}

export const spendSince = (before: Spend, after: Spend): Spend =>
  Object.fromEntries(
    Object.entries(after).map(([key, sum]) => [key, sum - before[key as keyof Spend]]),
  ) as unknown as Spend;
