import { parseArgs } from "node:util";
import { closest, distance } from "fastest-levenshtein";
import type { Argument, Command } from "../../commands/command.ts";
import { COMMANDS, findCommand } from "../../commands/table/all.ts";
import { UserError } from "../../core/stops.ts";
import { COMMON_FLAGS, type Flags, flagName, RUN_FLAGS, usageOf } from "./flags.ts";

/** Pi's own subcommands. Its `update` is not among them: that would replace gsd with Pi. */
const PI_COMMANDS = ["install", "remove", "uninstall", "list", "config", "auth", "mcp"];

export type Invocation =
  | { kind: "command"; command: Command; args: Record<string, unknown>; flags: Flags; isHeadless: boolean }
  | { kind: "help"; command?: Command }
  | { kind: "version" | "chat" };

type Arguments = Record<string, Argument>;

const tokensOf = (args: string[], known: Arguments) => {
  const options = Object.entries(known).map(
    ([name, { type, short }]) =>
      [flagName(name).slice(2), { type: type === "flag" ? "boolean" : "string", ...(short && { short }) }] as const,
  );
  return parseArgs({ args, options: Object.fromEntries(options), strict: false, tokens: true }).tokens;
};

function didYouMean(word: string, known: string[]): string {
  const nearest = closest(word, known);
  return distance(word, nearest) <= Math.max(2, word.length / 3) ? ` Did you mean ${nearest}?` : "";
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

function readArguments(command: Command, known: Arguments, argv: string[]): Record<string, unknown> {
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
      throw new UserError(
        `${command.name} has no flag ${rawName}.${didYouMean(
          rawName,
          named.map(([other]) => flagName(other)),
        )} ${help}`,
      );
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

/** Flags may come anywhere, so the command is the first word that is not a flag's value. */
export function parseCommandLine(argv: string[]): Invocation {
  const everyFlag = [...COMMANDS.map(({ args }) => args), COMMON_FLAGS, RUN_FLAGS].flatMap((args) =>
    Object.entries<Argument>(args),
  );
  const known = Object.fromEntries(everyFlag.filter(([name, { positional }]) => !positional && name !== "resume"));
  const isHeadless = argv[0] === "headless";
  const rest = isHeadless ? argv.slice(1) : argv;
  const tokens = tokensOf(rest, isHeadless ? { ...known, resume: { type: "text", doc: "" } } : known);
  const word = tokens.find((token) => token.kind === "positional");
  const leading = tokens.flatMap((token) =>
    token.kind === "option" && token.index < (word?.index ?? rest.length) ? [token.rawName] : [],
  );
  const wantsHelp = tokens.some(
    (token) => token.kind === "option" && (token.rawName === "--help" || token.rawName === "-h"),
  );
  if (leading[0] === "--version" || leading[0] === "-v" || rest[0] === "version") return { kind: "version" };
  if (word?.value === "help" && leading.length === 0) return { kind: "help", command: findCommand(rest[1] ?? "") };
  if (wantsHelp && !word && leading.length === 1) return { kind: "help" };

  const isOurs = isHeadless || leading.every((flag) => Object.keys(known).some((name) => flagName(name) === flag));
  const command = isOurs ? findCommand(word?.value ?? (isHeadless ? "auto" : "")) : undefined;
  if (!command) {
    if (rest[0] === "update") {
      throw new UserError("gsd does not update itself. Install the new version as you installed this one.");
    }
    const isForChat = !word || !isOurs || PI_COMMANDS.includes(word.value) || /\s|^@/.test(word.value);
    if (isForChat && !isHeadless) return { kind: "chat" };
    const hint = /\.(md|txt)$/.test(word?.value ?? "")
      ? ` To build a spec: gsd auto ${word?.value}.`
      : didYouMean(
          word?.value ?? "",
          COMMANDS.map(({ name }) => name),
        );
    throw new UserError(`There is no command "${word?.value}".${hint} \`gsd --help\` lists them.`);
  }
  if (wantsHelp) return { kind: "help", command };
  const overrides: Arguments = isHeadless
    ? { model: { type: "text", doc: "" }, thinking: { type: "text", doc: "" }, bare: { type: "flag", doc: "" } }
    : {};
  const own = { ...COMMON_FLAGS, ...((isHeadless || command.runsAgents) && RUN_FLAGS), ...overrides };
  const values = readArguments(command, { ...own, ...command.args }, rest.toSpliced(word?.index ?? 0, word ? 1 : 0));
  return {
    kind: "command",
    command,
    isHeadless,
    flags: values,
    args: Object.fromEntries(Object.entries(values).filter(([name]) => name in command.args)),
  };
}
