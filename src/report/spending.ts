import type { Spend } from "../core/budget.ts";
import { dollars, duration, table } from "../core/text.ts";
import type { Attempt } from "../store/attempts.ts";
import { bareTokens, cached } from "./figures.ts";

export type Spending = Spend & { name: string; sessions: number; activeMs: number };

const GROUPINGS = {
  phase: ({ type }: Attempt): string => type.replace(/-[MQ]\d.*/, ""),
  model: ({ model }: Attempt): string => model || "none",
  slice: ({ unitId }: Attempt): string => /^[MQ]\d[^/]*(\/S\d+)?/.exec(unitId)?.[0] ?? "outside milestones",
};

export function totalOf(name: string, attempts: Attempt[]): Spending {
  const sum = (key: keyof Spend | "activeMs"): [string, number] => [
    key,
    attempts.reduce((total, attempt) => total + attempt[key], 0),
  ];
  const keys = ["input", "output", "cacheRead", "cacheWrite", "cost", "charge", "activeMs"] as const;
  return { name, sessions: attempts.length, ...Object.fromEntries(keys.map(sum)) } as Spending;
}

export const spendingBy = (attempts: Attempt[], by: keyof typeof GROUPINGS): Spending[] =>
  [...Map.groupBy(attempts, GROUPINGS[by])].map(([name, group]) => totalOf(name, group));

export const cellsOf = (spend: Spend & { activeMs: number }): string[] => [
  bareTokens(spend),
  cached(spend),
  spend.cost > 0 ? dollars(spend.cost) : "-",
  duration(spend.activeMs),
];

export const SPEND_COLUMNS = ["Tokens", "Cached", "Cost", "Time"];

export const renderSpending = (heading: string, rows: Spending[]): string =>
  table([
    [heading, "Sessions", ...SPEND_COLUMNS],
    ...rows.map((row) => [row.name, String(row.sessions), ...cellsOf(row)]),
  ]);
