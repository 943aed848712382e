/** Cuts a line that was typed into a chat, a page or an editor into a command's words, as no shell has done that. */
import type { Command } from "./command.ts";
import { flagName } from "./flags.ts";
import { findCommand } from "./table/all.ts";

const flagTypeOf = ({ args }: Command, word = ""): string | undefined =>
  Object.entries(args).find(([name, { positional }]) => !positional && flagName(name) === word)?.[1].type;

/**
 * The words of a command line, its name first. Quotes group words only where they stand around them, so an apostrophe is
 * just that. In free text of several words they are part of the text, as its line breaks are.
 */
export function wordsOf(line: string): string[] {
  const tokens = [...line.matchAll(/("([^"]*)"(?=\s|$)|'([^']*)'(?=\s|$)|\S+)(\s*)/g)];
  const command = findCommand(tokens[0]?.[1] ?? "");
  const isLoose = ([, word]: RegExpExecArray, at: number): boolean =>
    at > 0 && !word?.startsWith("--") && ((command && flagTypeOf(command, tokens[at - 1]?.[1])) ?? "flag") === "flag";
  const start = Object.values(command?.args ?? {})
    .filter(({ positional }) => positional)
    .findIndex(({ type }) => type === "texts");
  const text = start < 0 ? [] : tokens.filter(isLoose).slice(start);
  return tokens.map((token) => {
    const [, word = "", double, single, gap = ""] = token;
    return text.length > 1 && text.includes(token) ? word + gap.replace(/[^\n]/g, "") : (double ?? single ?? word);
  });
}

/** Once free text has begun, a word with a dash is part of it, unless it is one of the command's own flags. */
export function withTextApart(command: Command, words: string[]): string[] {
  const isApart = words.includes("--") && words.slice(0, words.indexOf("--")).every((word) => word.startsWith("--"));
  if (isApart || !Object.values(command.args).some(({ type }) => type === "texts")) return words;
  const [flags, text]: [string[], string[]] = [[], []];
  for (const [at, word] of words.entries()) {
    const isValue = (flagTypeOf(command, words[at - 1]) ?? "flag") !== "flag";
    (isValue || flagTypeOf(command, word) || (text.length === 0 && /^--\w[\w-]*(=|$)/.test(word)) ? flags : text).push(
      word,
    );
  }
  return [...flags, "--", ...text];
}
