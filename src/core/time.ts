/** Times as they are typed on a command line. */
import { UserError } from "./stops.ts";

export const UNIT_MS = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

export function millisecondsOf(text: string): number {
  const [, amount, unit] = /^\+?(\d{1,6}(?:\.\d+)?)([smhd])$/.exec(text) ?? [];
  if (!Number(amount)) throw new UserError(`"${text}" is not a length of time. Give one such as 90m, 2h or 1d.`);
  return Number(amount) * UNIT_MS[unit as keyof typeof UNIT_MS];
}

/** A moment, from now or with its zone, as an ISO time. */
export function timeOf(text: string): string {
  const isZoned = /^\d{4}-[\d-]+T[\d:.]+(Z|[+-]\d\d:\d\d)$/.test(text);
  const time = /^\+|^[\d.]+[smhd]$/.test(text) ? Date.now() + millisecondsOf(text) : isZoned && Date.parse(text);
  if (!time) throw new UserError(`"${text}" is not a time. Give +90m, or one with its zone: 2030-01-31T17:00:00Z.`);
  return new Date(time).toISOString();
}
