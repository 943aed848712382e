/** Sorts the lines of a view that a person has edited. */
import { nextId } from "../core/ids.ts";
import { oneLine } from "../core/text.ts";
import { type Item, inCode, linesOf } from "./outline.ts";

/** A view as it was last rendered, as the user left it, and as it would be rendered now. */
export interface Versions<T = string> {
  base: T;
  edited: T;
  now: T;
}

export interface Feedback {
  subject: string;
  text: string;
}

/** An item's lines that are indented, and so belong to it, or those that are not. A code block goes with its fence. */
export function linesUnder({ text }: Item, indented: boolean): string[] {
  const code = inCode(text);
  let isIndented = false;
  return text.filter((line, at) => {
    if (!code[at - 1] || !code[at]) isIndented = /^\s/.test(line);
    return isIndented === indented;
  });
}

export const wordsIn = (text: string): Set<string> => new Set(text.toLowerCase().match(/[\p{L}\p{N}]{3,}/gu));

/** Gives the next free id to each new checkbox that has none. */
export function withIds({ base, edited, now }: Versions, letter: "S" | "T"): string {
  const taken = `${now} ${edited}`.match(new RegExp(`(?<=\\] \\**)${letter}\\d+`, "g")) ?? ([] as string[]);
  const [old, lines] = [new Set(linesOf(base)), linesOf(edited)];
  const code = inCode(lines);
  const named = lines.map((line, at) => {
    const title = /^[-*+] \[ \] (?!\W*[ST]\d)(.+)/i.exec(line)?.[1];
    if (!title || code[at] || old.has(line)) return line;
    taken.push(nextId(letter, taken));
    return `- [ ] **${taken.at(-1)}: ${title.replace(/^\*\*(.*)\*\*$/, "$1")}**`;
  });
  return named.join("\n");
}

/** Takes the new `>` lines out of an edit, each with the item that it stands under. */
export function splitFeedback(base: string, edited: string): { text: string; feedback: Feedback[] } {
  const [old, lines] = [new Set(linesOf(base)), edited.split("\n")];
  const code = inCode(lines);
  const feedback: Feedback[] = [];
  let subject = "";
  const kept = lines.filter((line, at) => {
    if (/^(#|[-*+] )/.test(line)) subject = oneLine(line.replace(/^\W+(x\])?|\*\*|`depends:.*/g, ""));
    const text = /^\s*>(?! *After this:)(.*)$/i.exec(line)?.[1]?.trim();
    if (text === undefined || code[at] || old.has(line.trimEnd())) return true;
    const last = feedback.at(-1);
    if (last?.subject === subject) last.text = `${last.text} ${text}`.trim();
    else if (text) feedback.push({ subject, text });
    return false;
  });
  return { text: kept.join("\n"), feedback };
}

export const otherFields = (fields: Map<string, string>, ...taken: string[]): string[] =>
  [...fields].filter(([name]) => !taken.includes(name)).map(([name, value]) => `${name}: ${value}`);
