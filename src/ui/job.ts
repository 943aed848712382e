/**
 * A command from the chat, the browser, an editor or an MCP client runs as a process of its own, over the protocol of
 * `--supervised`. It is then the same program as on the command line, with the same restarts, and nothing that it does
 * can stall the screen.
 */

import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { readArguments } from "../commands/arguments.ts";
import type { Command } from "../commands/command.ts";
import { COMMON_FLAGS, flagName, RUN_FLAGS } from "../commands/flags.ts";
import { findCommand } from "../commands/table/all.ts";
import type { Dialog, Dialogs } from "../core/dialog.ts";
import { EXIT, UserError } from "../core/stops.ts";
import { gsd } from "./self.ts";

const KEPT_ERROR_CHARS = 4000;
const BELL = "\x07";

export interface Ending {
  exitCode: number;
  text: string;
}

export interface Job {
  command: Command;
  ended: Promise<Ending>;
  /** Ends it as Ctrl-C would, or at once. Either way nothing is lost. */
  end(signal?: "SIGKILL"): void;
}

/** A line of a run's event stream. */
export type JobEvent = { type: string } & Record<string, unknown>;

interface Host {
  cwd: string;
  env: NodeJS.ProcessEnv;
  isPerson: boolean;
  dialog: Dialogs;
  say(text: string): void;
  /** Gets what is not a dialog or for `say`. */
  onEvent?(event: JobEvent): void;
  /** Only these types of event. */
  events?: string;
}

interface Line {
  type?: string;
  id?: string;
  event?: string;
  message?: string;
  dialog?: Dialog;
  text?: string;
  reason?: string;
}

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

function variantOf(command: Command, argv: string[]): Command {
  try {
    const args = readArguments(command, { ...COMMON_FLAGS, ...RUN_FLAGS, ...command.args }, argv) as never;
    const [other = ""] = command.forwards?.(args) ?? [];
    return findCommand(other) ?? { ...command, ...command.variant?.(args) };
  } catch (error) {
    // The job itself says what is wrong with its words.
    if (error instanceof UserError) return command;
    throw error;
  }
}

export function startJob(command: Command, words: string[], host: Host): Job {
  const argv = withTextApart(command, words);
  const variant = variantOf(command, argv);
  const events = host.onEvent ? host.events : "none";
  const own = ["--supervised", "--response-timeout=0", ...(variant.runsAgents && events ? [`--events=${events}`] : [])];
  const args = [...(host.isPerson ? [] : ["headless"]), command.name, ...own, ...argv];
  const child = spawn(...gsd(...args), { cwd: host.cwd, env: host.env, detached: true });
  const asking = new Map<string | undefined, AbortController>();
  let text: string | undefined;
  let stderr = "";
  const receive = async (line: Line): Promise<void> => {
    const { type, id, event, message = "", dialog, ...result } = line;
    if (!dialog && event !== "said" && type !== "supervised_withdrawn") host.onEvent?.(line as JobEvent);
    if (type === "headless_result") text = result.text ?? result.reason;
    else if (type === "supervised_withdrawn") asking.get(id)?.abort();
    else if (event === "said") host.say(message);
    else if (dialog) {
      asking.set(id, new AbortController());
      const value = await host.dialog(dialog, asking.get(id)?.signal);
      child.stdin.write(`${JSON.stringify({ type: "extension_ui_response", id, value })}\n`);
    }
  };
  // The job may be gone by the time that the user answers.
  child.stdin.on("error", () => undefined);
  child.stderr.setEncoding("utf8").on("data", (chunk: string) => {
    stderr = (stderr + chunk).slice(-KEPT_ERROR_CHARS);
    if (chunk.includes(BELL) && process.stderr.isTTY) process.stderr.write(BELL);
  });
  createInterface({ input: child.stdout }).on("line", (line) => {
    if (line.startsWith('{"type":')) void receive(JSON.parse(line));
    else text = [text, line].filter((part) => part !== undefined).join("\n");
  });
  const ended = new Promise<Ending>((resolve) => {
    child.on("error", (error) => resolve({ exitCode: EXIT.error, text: error.message }));
    child.on("close", (code) => {
      for (const withdraw of asking.values()) withdraw.abort();
      resolve({ exitCode: code ?? EXIT.cancelled, text: text ?? stderr.trim() });
    });
  });
  return { command: variant, ended, end: (signal) => void child.kill(signal ?? "SIGTERM") };
}
