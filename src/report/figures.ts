/** How spending is worded, in the terminal, on the page and in reports. */
import { type Spend, tokensOf } from "../core/budget.ts";
import { dollars, tokenCount } from "../core/text.ts";

/** Spend in all, and time left, if the rest goes as the finished tasks did. */
export interface Projection {
  cost: number | undefined;
  tokens: number;
  ms: number;
}

/** Dollars, or tokens where the model has no price. */
export const amountOf = (spend: Spend): string => (spend.cost > 0 ? dollars(spend.cost) : tokenCount(tokensOf(spend)));

export const inAll = ({ cost, tokens }: Projection): string =>
  cost === undefined ? tokenCount(tokens) : dollars(cost);

export const percent = (share: number): string => `${Math.round(100 * share)}%`;

/** The share of prompt tokens that came from a cache. */
export function cacheHitsOf({ input, cacheRead, cacheWrite }: Spend): number | undefined {
  const prompt = input + cacheRead + cacheWrite;
  return prompt > 0 ? cacheRead / prompt : undefined;
}

export const cached = (spend: Spend): string => percent(cacheHitsOf(spend) ?? 0);

/** For a column that is headed "Tokens". */
export const bareTokens = (spend: Spend): string => tokenCount(tokensOf(spend)).replace(" tokens", "");

export const localTime = (at: number | Date): string => new Date(at).toLocaleString("sv");
