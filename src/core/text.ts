import { stripVTControlCharacters } from "node:util";

export const oneLine = (text: string): string => text.replace(/\s+/g, " ").trim();

export const firstLine = (text: string): string => text.trim().split("\n", 1)[0] ?? "";

export const clip = (text: string, length: number): string =>
  text.length <= length ? text : `${text.slice(0, length - 1).toWellFormed()}…`;

export const plural = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? "" : "s"}`;

export const unique = <T>(items: Iterable<T>): T[] => [...new Set(items)];

export const indent = (text: string, by = "  "): string => text.replace(/^(?=.)/gm, by);

/** The first few items, and how many more there are. */
export const listed = (items: string[], most = 8): string =>
  items.slice(0, most).join(", ") + (items.length > most ? ` and ${items.length - most} more` : "");

/** Text without anything that a terminal would obey. */
export const printable = (text: string): string =>
  stripVTControlCharacters(text).replace(/[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu, "");

/** A file name part. Letters of every script are kept. */
export const slug = (text: string): string =>
  (text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? ["spec"]).slice(0, 6).join("-").slice(0, 60).toWellFormed();

export function duration(ms: number): string {
  const seconds = Math.round(ms / 1000);
  if (seconds < 60) return `${seconds}s`;
  const minutes = Math.floor(seconds / 60);
  return minutes < 60 ? `${minutes}m ${seconds % 60}s` : `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
}

export const dollars = (amount: number): string => `$${amount.toFixed(amount > 0 && amount < 0.01 ? 4 : 2)}`;

export function tokenCount(count: number): string {
  if (count < 1000) return `${Math.round(count)} tokens`;
  return count < 1e6 ? `${(count / 1000).toFixed(1)}k tokens` : `${(count / 1e6).toFixed(2)}M tokens`;
}

/** A markdown code block that no content can close early. */
export function fenced(text: string, language = ""): string {
  const longest = (text.match(/`{3,}/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = "`".repeat(longest + 1);
  return `${fence}${language}\n${text.trimEnd()}\n${fence}`;
}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

/** Rows with their columns lined up. */
export function table(rows: string[][]): string {
  const widths = (rows[0] ?? []).map((_, column) =>
    rows.reduce((most, row) => Math.max(most, row[column]?.length ?? 0), 0),
  );
  const padded = (row: string[]): string[] => row.map((cell, column) => cell.padEnd(widths[column] ?? 0));
  return rows.map((row) => padded(row).join("  ").trimEnd()).join("\n");
}

export const megabytes = (bytes: number): string => `${(bytes / 2 ** 20).toFixed(1)} MB`;
