/** The entry point. It loads only what the command line asks for. */

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { helpOn } from "../../commands/help.ts";
import { enableDebug } from "../../config/debug.ts";
import { PACKAGE_DIR } from "../../config/paths.ts";
import { EXIT, Halt, STOP_EXITS, UserError } from "../../core/stops.ts";
import { UNIT_MARKER } from "../../guard/environment.ts";
import { DamagedStore, isCorruption } from "../../store/database.ts";
import { frontendFor } from "./context.ts";
import { endingOf } from "./ending.ts";
import { exit, print, printAside, printJson } from "./output.ts";
import { asksForJson, type CommandLine, parseCommandLine } from "./parse.ts";

/** What `bin/gsd.js` says of how this process was started. */
export interface Launcher {
  isRestart: boolean;
  /** Starts the command again under a parent that restarts it after a crash. Absent where there is one already. */
  relaunch?(): void;
  crashCode: number;
}

async function runCommand(invocation: CommandLine, argv: string[], launcher: Launcher): Promise<number | undefined> {
  const { command, args, flags } = invocation;
  if (command.forPeople && process.env[UNIT_MARKER]) {
    throw new UserError(`Only a person can run \`gsd ${command.name}\`.`);
  }
  if (flags.debug) enableDebug();
  const asJson = flags.json || (flags.outputFormat ?? "text") !== "text";
  if (command.runsAgents && flags.detach)
    return (await import("./detach.ts")).detach(argv, asJson, Object.values(args).includes("-"));
  if (command.runsAgents && launcher.relaunch) return void launcher.relaunch();

  // A closed pipe or terminal is no reason to give up the work.
  for (const stream of [process.stdout, process.stderr]) stream.on("error", () => undefined);
  process.on("uncaughtException", (error) => void fail(error, launcher));
  const signal = endingOf(invocation);
  const frontend = await frontendFor(invocation, { signal, isRestart: launcher.isRestart }, asJson);
  const { context } = frontend;
  if (command.runsAgents) return (await import("./run.ts")).runAgents(invocation, frontend);

  const handler = await command.load();
  try {
    const result = await handler.run(args as never, context);
    const exitCode = handler.exitCode?.(result) ?? EXIT.done;
    if (flags.supervised) {
      const text = asJson ? JSON.stringify(result, null, 2) : handler.render(result);
      printJson({
        type: "headless_result",
        status: exitCode === EXIT.done ? "success" : "error",
        exitCode,
        result,
        text,
      });
    } else if (asJson) printJson(result);
    else {
      const text = handler.render(result);
      if (text) print(text);
    }
    return exitCode;
  } catch (error) {
    if (!signal.aborted) throw error;
    if (signal.reason instanceof Halt) throw signal.reason;
    return EXIT.cancelled;
  }
}

const version = (): string => JSON.parse(readFileSync(join(PACKAGE_DIR, "package.json"), "utf8")).version;

/** The exit code, or undefined where something else will end the process. */
async function dispatch(argv: string[], launcher: Launcher): Promise<number | undefined> {
  const invocation = parseCommandLine(argv);
  if (invocation.kind === "mcp") return (await import("../mcp/server.ts")).serveMcp(version()).then(() => EXIT.done);
  if (invocation.kind === "acp") {
    return (await import("../acp/server.ts")).serveAcp(version(), invocation.flags).then(() => EXIT.done);
  }
  if (invocation.kind === "command") return runCommand(invocation, argv, launcher);
  if (invocation.kind === "chat") return void (await (await import("../tui/chat.ts")).chat(argv));
  if (invocation.kind === "help") print(helpOn(invocation.topic));
  else print(version());
  return EXIT.done;
}

async function fail(error: unknown, launcher: Launcher): Promise<never> {
  if (isCorruption(error)) return fail(new DamagedStore(), launcher);
  if ((error as NodeJS.ErrnoException)?.syscall === "uv_cwd")
    return fail(
      new UserError('The working folder was deleted or replaced. Run `cd "$PWD"`, or go to another.'),
      launcher,
    );
  const halt =
    error instanceof UserError || error instanceof Halt
      ? error
      : (await import("../../engine/supervisor.ts")).asHalt(error);
  printAside(`gsd: ${halt?.message ?? `an internal error: ${(error as Error)?.stack ?? error}`}`);
  if (!halt) return exit(launcher.crashCode);
  const exitCode = halt instanceof Halt ? STOP_EXITS[halt.stop.kind] : EXIT.error;
  if (asksForJson(process.argv)) {
    printJson({ type: "headless_result", status: "error", exitCode, reason: halt.message });
  }
  return exit(exitCode);
}

export async function main(argv: string[], launcher: Launcher): Promise<void> {
  // With the launcher killed nobody is watching, and the next run must find the project free.
  if (process.channel) process.on("disconnect", () => process.kill(process.pid, "SIGKILL")).channel?.unref();
  try {
    const code = await dispatch(argv, launcher);
    if (code !== undefined) await exit(code);
  } catch (error) {
    await fail(error, launcher);
  }
}
