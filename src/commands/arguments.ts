/** Reads a command's words by its entry in the table. */
import { parseArgs } from "node:util";
import { closest, distance } from "fastest-levenshtein";
import { UserError } from "../core/stops.ts";
import type { Argument, Command } from "./command.ts";
import { flagName, usageOf } from "./flags.ts";

export type Arguments = Record<string, Argument>;

export const tokensOf = (args: string[], known: Arguments) => {
  const options = Object.entries(known).map(
    ([name, { type, short }]) =>
      [flagName(name).slice(2), { type: type === "flag" ? "boolean" : "string", ...(short && { short }) }] as const,
  );
  return parseArgs({ args, options: Object.fromEntries(options), strict: false, tokens: true }).tokens;
};

export function didYouMean(word: string, known: string[]): string {
  const sorted = (text: string): string => [...text].sort().join("");
  const swapped = known.find((other) => sorted(other) === sorted(word) && distance(word, other) <= 2);
  const nearest = swapped ?? closest(word, known) ?? "";
  return nearest && distance(word, nearest) <= Math.max(2, word.length / 3) ? ` Did you mean ${nearest}?` : "";
}

function readValue(label: string, { type, choices }: Argument, text: string): unknown {
  if (choices && !choices.includes(text)) {
    throw new UserError(`${label} must be one of ${choices.join(", ")}, not "${text}".`);
  }
  if (type !== "number" && type !== "count") return text;
  const number = /^\$?\d*\.?\d+$/.test(text) ? Number(text.replace("$", "")) : Number.NaN;
  if (type === "count" ? Number.isInteger(number) && number >= 1 : number >= 0) return number;
  throw new UserError(
    `${label} must be ${type === "count" ? "a whole number from 1" : "a number, 0 or more"}, not "${text}".`,
  );
}

export function readArguments(command: Command, known: Arguments, argv: string[]): Record<string, unknown> {
  const help = `See \`gsd ${command.name} --help\`.`;
  const named = Object.entries(known).filter(([, { positional }]) => !positional);
  const values: Record<string, unknown> = {};
  const words: string[] = [];
  for (const token of tokensOf(argv, Object.fromEntries(named))) {
    if (token.kind === "positional") words.push(token.value);
    if (token.kind !== "option") continue;
    const { rawName, value, inlineValue } = token;
    const [name, argument] =
      named.find(([candidate, { short }]) => flagName(candidate) === rawName || `-${short}` === rawName) ?? [];
    if (!name || !argument) {
      const flags = named.map(([other]) => flagName(other));
      throw new UserError(`${command.name} has no flag ${rawName}.${didYouMean(rawName, flags)} ${help}`);
    }
    const isFlag = argument.type === "flag";
    if (isFlag && inlineValue) throw new UserError(`${rawName} takes no value.`);
    if (!isFlag && (value === undefined || (!inlineValue && /^--[a-z]\S*$/.test(value)))) {
      throw new UserError(`${rawName} needs a value. ${help}`);
    }
    values[name] = isFlag || readValue(rawName, argument, value ?? "");
  }
  for (const [name, argument] of Object.entries(known)) {
    if (argument.positional && words.length > 0) {
      values[name] =
        argument.type === "texts" ? words.splice(0) : readValue(`The ${name}`, argument, words.shift() ?? "");
    }
    if (argument.required && values[name] === undefined) {
      throw new UserError(`${command.name} needs ${usageOf(name, argument)}. ${help}`);
    }
  }
  if (words.length > 0) throw new UserError(`${command.name} does not take "${words[0]}". ${help}`);
  return values;
}
