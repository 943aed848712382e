import { UNIT_MS } from "./time.ts";

export type Fault =
  /** A rate or usage limit. `until` is absent where the provider did not say. */
  | { kind: "limit"; until?: number }
  | { kind: "transient"; until?: number }
  /** The model cannot be used until the user does something. */
  | { kind: "login" | "billing" | "unknown-model" }
  | { kind: "overflow" }
  /** The provider will not take this request, but might take another. */
  | { kind: "rejected" };

export interface Refusal {
  status?: number;
  headers: Record<string, string>;
  message: string;
  /** Whether the text reads as a full context window. */
  isOverflow: boolean;
}

const SPAN = /(\d+(?:\.\d+)?)\s*(ms|milli|[smhd])[a-z]*/gi;

function spanMs(text: string): number | undefined {
  const parts = [...text.matchAll(SPAN)];
  const unit = (name = ""): number => UNIT_MS[name.toLowerCase() as keyof typeof UNIT_MS] ?? 1;
  return parts.length > 0 ? parts.reduce((sum, [, amount, name]) => sum + Number(amount) * unit(name), 0) : undefined;
}

/** Reads seconds from now, a Unix time, a span such as `6m0s`, or a date. */
function momentOf(value: string | undefined, now: number): number | undefined {
  if (!value) return undefined;
  if (/^\d+(\.\d+)?$/.test(value)) {
    const number = Number(value);
    return number > 1e12 ? number : number > 1e9 ? number * 1000 : now + number * 1000;
  }
  if (/^(\d+(\.\d+)?(ms|[smhd]))+$/.test(value)) return now + (spanMs(value) ?? 0);
  return Date.parse(value) || undefined;
}

/** The latest reset among the quotas that are used up. */
function quotaReset(headers: Record<string, string>, now: number): number | undefined {
  const resets = Object.entries(headers)
    .filter(([name]) => /ratelimit.*reset/.test(name) && Number(headers[name.replace("reset", "remaining")] ?? 0) === 0)
    .filter(([name]) => !headers[name.replace("reset", "status")]?.startsWith("allowed"))
    .flatMap(([, value]) => momentOf(value, now) ?? []);
  return resets.length > 0 ? Math.max(...resets) : undefined;
}

function resetInText(message: string, now: number): number | undefined {
  const field = /"(?:resets_at|resets_in_seconds|retryDelay)":\s*"?([\d.]+s?)/.exec(message)?.[1];
  if (field) return momentOf(field, now);
  const span = /(?:again|retry|resets?|available) (?:in|after) ~?((?:\d+(?:\.\d+)?\s*[a-z]+[, ]*(?:and )?){1,4})/i.exec(
    message,
  )?.[1];
  if (span && spanMs(span) !== undefined) return now + (spanMs(span) ?? 0);
  const [, day, time, zone = "Z"] =
    /(\d{4}-\d\d-\d\d)(?:T| at | )(\d\d:\d\d(?::\d\d(?:\.\d+)?)?)(Z|[+-]\d\d:\d\d)?/.exec(message) ?? [];
  const stated = Date.parse(`${day}T${time}${zone}`);
  return stated > now ? stated : undefined;
}

const BILLING = /insufficient[_ ](quota|funds|credits?|balance)|credit balance|billing|payment required/i;
const LIMIT = /rate.?limit|usage.?limit|too many requests|quota|resource.exhausted/i;
const LOGIN =
  /\b(no|invalid|incorrect|missing) (x-)?api.key|api.key (is )?(not valid|invalid|expired)|unauthori[sz]ed|authenticat|oauth|token.*expired|not configured/i;

/** Status and headers decide; the text is read only where they leave it open. */
export function classify({ status: given, headers, message, isOverflow }: Refusal, now: number): Fault {
  const status = given !== undefined && given >= 400 ? given : undefined;
  const asked = /^\d{1,12}(\.\d+)?$/.test(headers["retry-after-ms"] ?? "")
    ? now + Number(headers["retry-after-ms"])
    : momentOf(headers["retry-after"], now);
  if (status === 401) return { kind: "login" };
  if (status === 402) return { kind: "billing" };
  if (status === 404) return { kind: "unknown-model" };
  if (status === 413) return { kind: "overflow" };
  if (status === 408 || (status ?? 0) >= 500) return { kind: "transient", until: asked || undefined };
  const until = asked || (status === 429 ? quotaReset(headers, now) : undefined) || resetInText(message, now);
  // One request that is larger than a whole minute's quota can never pass.
  if (status === 429 && /request too large/i.test(message)) return { kind: "overflow" };
  if (status === 429) {
    return !until && BILLING.test(message) && !/rate.?limit/i.test(message)
      ? { kind: "billing" }
      : { kind: "limit", until };
  }
  if (isOverflow) return { kind: "overflow" };
  if (until && LIMIT.test(message)) return { kind: "limit", until };
  if (BILLING.test(message)) return { kind: "billing" };
  if (/moderation|flagged|content.?(policy|filter)/i.test(message)) return { kind: "rejected" };
  if (status === 403 || LOGIN.test(message)) return { kind: "login" };
  if (LIMIT.test(message)) return { kind: "limit" };
  return { kind: status ? "rejected" : "transient" };
}
