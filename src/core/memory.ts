/** What a project remembers, and how a memory is worded, matched and ranked. */
import { oneLine, unique } from "./text.ts";

export const MEMORY_KINDS = ["decision", "rule", "pattern", "lesson"] as const;
export type MemoryKind = (typeof MEMORY_KINDS)[number];

export const ID_LETTERS: Record<MemoryKind, string> = { decision: "D", rule: "K", pattern: "P", lesson: "L" };

/** The other columns of `DECISIONS.md` and `KNOWLEDGE.md`. */
export type Details = Partial<
  Record<
    "scope" | "when" | "choice" | "why" | "revisable" | "madeBy" | "added" | "where" | "notes" | "cause" | "fix",
    string
  >
>;

export interface NewMemory {
  kind: MemoryKind;
  /** The rule, the pattern, what happened, or what was to be decided. */
  text: string;
  details?: Details;
  /** The id that it had elsewhere. If its file has an entry of that id, the file's wording holds. */
  id?: string;
  /** The unit that learned it. */
  unitId?: string;
  at?: number;
}

export interface Memory extends NewMemory {
  id: string;
  details: Details;
  at: number;
  /** It came with its id, so the file's entry of that id is the same memory. */
  isImported?: boolean;
  /** `pending` is not in its file yet. `gone` was forgotten, or has left its file. */
  state: "pending" | "filed" | "gone";
}

/** A memory on one line, as a model or a person reads it. */
export function wordingOf({ text, details = {} }: NewMemory): string {
  const { choice, scope, why, where, notes, cause, fix } = details;
  const facts = Object.entries({ scope, why, where, notes, cause, fix }).filter(([, value]) => value);
  const aside = facts.map(([name, value]) => `${name}: ${value}`).join("; ");
  return oneLine(`${text}${choice ? ` -> ${choice}` : ""}${aside && ` (${aside})`}`);
}

/** Equal for two memories that say the same, however a table cell has spaced or escaped them. */
export const keyOf = ({ kind, text, details }: NewMemory): string =>
  `${kind} ${`${text}${details?.choice ?? ""}`
    .normalize()
    .toLowerCase()
    .replace(/[\s|\\]/g, "")}`;

const FILLER = new Set(
  `a an and are as at be but by can do does for from has have how if in into is it its no not of on or should so that the
  then there these this to was we what when where which why will with you scope`.split(/\s+/),
);
const UNSPACED = /[\p{Script=Han}\p{Script=Hiragana}\p{Script=Katakana}\p{Script=Thai}]{2,}/gu;

/** The words by which a text is found. `fetchUser` is also its parts, and scripts with no spaces are cut into pairs. */
export function wordsOf(text: string): string[] {
  const paired = text.normalize().replace(UNSPACED, (run) => {
    const letters = [...run];
    return ` ${letters.slice(1).map((letter, at) => letters[at] + letter)} `;
  });
  return (paired.match(/[\p{L}\p{N}\p{M}]{2,}/gu) ?? [])
    .flatMap((word) => unique([word, ...word.split(/(?<=\p{Ll})(?=\p{Lu})/u)]))
    .map((word) => word.toLowerCase())
    .filter((word) => !FILLER.has(word));
}

const HALF_LIFE_MS = 90 * 86_400_000;

/** What a match counts for: patterns and lessons fade to half with age, and rules and decisions stand. */
export const freshness = ({ kind, at }: Memory, now: number): number =>
  kind === "rule" || kind === "decision" ? 1 : 0.5 + 0.5 * 2 ** (-Math.max(0, now - at) / HALF_LIFE_MS);
