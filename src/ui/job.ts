/**
 * A command from the chat, the browser, an editor or an MCP client runs as a process of its own, over the protocol of
 * `--supervised`. It is then the same program as on the command line, with the same restarts, and nothing that it does
 * can stall the screen.
 */

import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import type { Command } from "../commands/command.ts";
import { withTextApart } from "../commands/words.ts";
import type { Dialog, Dialogs } from "../core/dialog.ts";
import { EXIT, UserError } from "../core/stops.ts";
import { parseCommandLine } from "./cli/parse.ts";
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

/** The command as these words make it. Where they are wrong, the job itself says so. */
function variantOf(command: Command, words: string[]): Command {
  try {
    const invocation = parseCommandLine(words);
    return invocation.kind === "command" ? invocation.command : command;
  } catch (error) {
    if (error instanceof UserError) return command;
    throw error;
  }
}

export function startJob(command: Command, words: string[], host: Host): Job {
  const argv = withTextApart(command, words);
  const name = host.isPerson ? [command.name] : ["headless", command.name];
  const variant = variantOf(command, [...name, ...argv]);
  const events = host.onEvent ? host.events : "none";
  const own = ["--supervised", "--response-timeout=0", ...(variant.runsAgents && events ? [`--events=${events}`] : [])];
  const child = spawn(...gsd(...name, ...own, ...argv), { cwd: host.cwd, env: host.env, detached: true });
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
