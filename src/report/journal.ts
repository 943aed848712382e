import type { JournalEntry } from "../store/database.ts";
import { localTime } from "./figures.ts";

export const renderEntries = (entries: JournalEntry[]): string =>
  entries.map(({ at, unitId, text }) => [localTime(at), unitId, text].filter(Boolean).join("  ")).join("\n");
