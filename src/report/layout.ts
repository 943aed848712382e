/** How results are laid out as text. What is empty is left out. */
import { indent } from "../core/text.ts";

const STATUSES = ["proven", "reviewed", "unreviewed", "imported", "waived", "unmet"];

type Part = string | false | null | undefined;

export const lines = (...parts: Part[]): string => parts.filter(Boolean).join("\n");

export const paragraphs = (...parts: Part[]): string => parts.filter(Boolean).join("\n\n");

export const section = (heading: string, items: string[]): string =>
  items.length > 0 ? `${heading}\n${indent(items.join("\n"))}` : "";

/** How many of the rows have each status. */
export const countByStatus = <Status extends string>(rows: { status: Status }[]): Partial<Record<Status, number>> =>
  Object.fromEntries(
    [...Map.groupBy(rows, ({ status }) => status)].map(([status, { length }]) => [status, length]),
  ) as never;

/** Such as "3 proven, 1 unmet". */
export const describeCounts = (counts: Partial<Record<string, number>>): string =>
  Object.entries(counts)
    .sort(([a], [b]) => STATUSES.indexOf(a) - STATUSES.indexOf(b))
    .map(([status, count]) => `${count} ${status}`)
    .join(", ");
