/** How the project's memory reads to a model. */
import { type Memory, wordingOf } from "../core/memory.ts";
import { clip, unique } from "../core/text.ts";
import type { Store } from "../store/store.ts";
import { promptsOf } from "./templates.ts";

const RULES_CHARS = 4000;
const MEMORY_CHARS = 700;
const RECALLED_COUNT = 8;

/** Rules are always told, and these when they match. */
export const RECALLED = ["decision", "pattern", "lesson"] as const;

type Plain =
  | "renewed"
  | "memory-summary"
  | "context-summary"
  | "nothing-found"
  | `tool-${"recall" | "remember" | "exec" | "search_runs"}`;

export const memoryPrompt = promptsOf<
  Record<Plain, never> & {
    rules: "rules" | "more";
    recalled: "memories";
    "left-out": "count";
    remembered: "id";
    run: "source" | "failed" | "lines";
    "hand-off": "count" | "told" | "changed" | "read" | "loaded" | "commands" | "remarks";
    language: "language";
    excerpt: "path";
  }
>("memory/messages");

export const memoryLine = (memory: Memory, chars = MEMORY_CHARS): string =>
  `- ${memory.id} ${clip(wordingOf(memory), chars)}`;

/** Those of `lines` that fit in `chars`, the first first. */
export function fitting(lines: string[], chars: number): string[] {
  let room = chars;
  return lines.filter((line) => {
    const fits = line.length < room;
    if (fits) room -= line.length + 1;
    return fits;
  });
}

/** Every rule, or where they are too many, first those that match `about` and then the newest. */
export function rulesText(store: Store, about: string): string {
  const line = (rule: Memory): string => memoryLine(rule, RULES_CHARS / 2);
  const all = store.memories.all(["rule"]).map(line);
  const ranked = (): string[] => unique([...store.memories.recall(about, 40, ["rule"]).map(line), ...all.toReversed()]);
  const shown = fitting(all.join("\n").length < RULES_CHARS ? all : ranked(), RULES_CHARS);
  return all.length > 0 ? memoryPrompt("rules", { rules: shown.join("\n"), more: all.length - shown.length }) : "";
}

/** A decision is replaced by a later one on the same question, or by one that says that it supersedes it. */
export function standingDecisions(store: Store): Set<string> {
  const all = store.memories.all(["decision"]);
  const latest = new Map(all.map(({ id, text }) => [text.toLowerCase(), id]));
  const superseded = all.flatMap((one) => [...wordingOf(one).matchAll(/\bsupersedes:? (D\d+)/gi)].map(([, id]) => id));
  return new Set(latest.values()).difference(new Set(superseded));
}

/** The decisions, patterns and lessons that bear most on `about`. */
export function recalledLines(store: Store, about: string, chars: number): string[] {
  const found = store.memories.recall(about, 2 * RECALLED_COUNT, RECALLED);
  const standing = found.some(({ kind }) => kind === "decision") ? standingDecisions(store) : undefined;
  const current = found.filter(({ id, kind }) => kind !== "decision" || standing?.has(id)).slice(0, RECALLED_COUNT);
  return fitting(
    current.map((memory) => memoryLine(memory)),
    chars,
  );
}

export const languageText = (language: string | undefined): string =>
  language?.trim() ? memoryPrompt("language", { language: language.trim() }) : "";
