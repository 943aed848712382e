import type { JournalEntry } from "../../store/database.ts";

export const renderEntries = (entries: JournalEntry[]): string =>
  entries
    .map(({ at, unitId, text }) => [new Date(at).toLocaleString("sv"), unitId, text].filter(Boolean).join("  "))
    .join("\n");
