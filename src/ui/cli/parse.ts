import { type Arguments, readArguments, tokensOf } from "../../commands/arguments.ts";
import type { Command } from "../../commands/command.ts";
import { COMMON_FLAGS, type Flags, flagName, flagsOf, RUN_FLAGS } from "../../commands/flags.ts";
import { noSuchCommand } from "../../commands/help.ts";
import { COMMANDS, findCommand } from "../../commands/table/all.ts";

/** Pi's own subcommands. Its `update` is not among them: that would replace gsd with Pi. */
const PI_COMMANDS = ["install", "remove", "uninstall", "list", "auth"];

export interface CommandLine {
  kind: "command";
  command: Command;
  args: Record<string, unknown>;
  flags: Flags;
  isHeadless: boolean;
}

export type Invocation =
  | CommandLine
  | { kind: "help"; topic?: string }
  | { kind: "acp"; flags: string[] }
  | { kind: "version" | "chat" | "mcp" };

/** What is no command goes to the chat, except that `--mode` may ask for one of our servers. */
function chatOrServer(argv: string[]): Invocation {
  const mode = tokensOf(argv, { mode: { type: "text", doc: "" } }).find(
    (token) => token.kind === "option" && token.name === "mode",
  );
  if (mode?.kind !== "option") return { kind: "chat" };
  if (mode.value === "acp") return { kind: "acp", flags: argv.toSpliced(mode.index, mode.inlineValue ? 1 : 2) };
  return { kind: mode.value === "mcp" ? "mcp" : "chat" };
}

/** It holds for a line that cannot be parsed too, whose error is then given as JSON. */
export const asksForJson = (argv: string[]): boolean =>
  tokensOf(argv, { outputFormat: RUN_FLAGS.outputFormat }).some(
    (token) =>
      token.kind === "option" &&
      (["json", "supervised"].includes(token.name) ||
        (token.name === "output-format" && token.value?.endsWith("json"))),
  );

/** Those of the words that are some command's flags. Where commands differ on a flag's type, the first decides. */
function flagsAmong(words: string[]): Arguments {
  const tables: Arguments[] = [...COMMANDS.map(({ args }) => args), COMMON_FLAGS, RUN_FLAGS];
  const names = words.flatMap(
    (word) => /^--([a-z-]+)/.exec(word)?.[1]?.replace(/-(.)/g, (_, first) => first.toUpperCase()) ?? [],
  );
  return Object.fromEntries(
    names.flatMap((name) => {
      const flag = tables.find((args) => Object.hasOwn(args, name) && !args[name]?.positional)?.[name];
      return flag ? [[name, flag]] : [];
    }),
  );
}

/** Flags may come anywhere, so the command is the first word that is not a flag's value. */
export function parseCommandLine(argv: string[]): Invocation {
  if (argv[0] === "mcp" && ["add", "remove", "list"].includes(argv[1] ?? "")) return { kind: "chat" };
  if (argv[0] === "--web") return parseCommandLine(argv.with(0, "web"));
  const isHeadless = argv[0] === "headless";
  const rest = isHeadless ? argv.slice(1) : argv;
  // Outside `headless`, a leading --resume is the chat's.
  const known = flagsAmong(rest.filter((word) => isHeadless || !/^--resume(=|$)/.test(word)));
  const tokens = tokensOf(rest, known);
  const word = tokens.find((token) => token.kind === "positional");
  const leading = tokens.flatMap((token) =>
    token.kind === "option" && token.index < (word?.index ?? rest.length) ? [token.rawName] : [],
  );
  const wantsHelp = tokens.some(
    (token) => token.kind === "option" && (token.rawName === "--help" || token.rawName === "-h"),
  );
  if (leading[0] === "--version" || leading[0] === "-v" || rest[0] === "version") return { kind: "version" };
  if (wantsHelp && !word && leading.length === 1) return { kind: "help" };
  // Pi's help for `auth` names Pi's program and Pi's file of logins.
  if (word?.value === "auth" && (wantsHelp || rest.length === 1)) return { kind: "help", topic: "keys" };

  const isOurs = isHeadless || leading.every((flag) => Object.keys(known).some((name) => flagName(name) === flag));
  const command = isOurs ? findCommand(word?.value ?? (isHeadless ? "auto" : "")) : undefined;
  if (!command) {
    const isForChat = !word || !isOurs || PI_COMMANDS.includes(word.value) || /\s|^@/.test(word.value);
    if (isForChat && !isHeadless) return chatOrServer(argv);
    throw noSuchCommand(word?.value ?? "");
  }
  if (wantsHelp) return { kind: "help", topic: command.name };
  const overrides: Arguments = isHeadless
    ? { model: { type: "text", doc: "" }, thinking: { type: "text", doc: "" }, bare: { type: "flag", doc: "" } }
    : {};
  const own = { ...COMMON_FLAGS, ...((isHeadless || command.runsAgents) && RUN_FLAGS), ...overrides };
  const values = readArguments(command, { ...own, ...command.args }, rest.toSpliced(word?.index ?? 0, word ? 1 : 0));
  const forwarded = command.forwards?.(values as never);
  if (forwarded) {
    const [name = "", ...words] = forwarded;
    return parseCommandLine([...(isHeadless ? ["headless"] : []), name, ...flagsOf(values, COMMON_FLAGS), ...words]);
  }
  return {
    kind: "command",
    command: { ...command, ...command.variant?.(values as never) },
    isHeadless,
    flags: values,
    args: Object.fromEntries(Object.entries(values).filter(([name]) => name in command.args)),
  };
}
