/** The entry point. It loads only what the command line asks for. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { Context } from "../../commands/command.ts";
import { enableDebug } from "../../config/debug.ts";
import { PACKAGE_DIR } from "../../config/paths.ts";
import { EXIT, Halt, STOP_EXITS, UserError } from "../../core/stops.ts";
import { UNIT_MARKER } from "../../guard/environment.ts";
import type { Store } from "../../store/store.ts";
import { exit, print, printAside, printJson } from "./output.ts";
import { type Invocation, parseCommandLine } from "./parse.ts";

/** What `bin/gsd.js` says of how this process was started. */
export interface Launcher {
  isRestart: boolean;
  /** Starts the command again under a parent that restarts it after a crash. Absent where there is one already. */
  relaunch?(): void;
  crashCode: number;
}

/** If a stop takes longer than this, the process ends anyway. The next run recovers as from any crash. */
const STOP_GRACE_MS = 8000;

function cancellation(): AbortSignal {
  const controller = new AbortController();
  const cancel = (): void => {
    controller.abort();
    setTimeout(() => process.exit(EXIT.cancelled), STOP_GRACE_MS);
  };
  for (const event of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(event, cancel);
  return controller.signal;
}

async function runCommand(
  { command, args, flags, isHeadless }: Invocation & { kind: "command" },
  argv: string[],
  launcher: Launcher,
): Promise<number | undefined> {
  if (command.forPeople && process.env[UNIT_MARKER]) {
    throw new UserError(`Only a person can run \`gsd ${command.name}\`.`);
  }
  if (flags.debug) enableDebug();
  const asJson = flags.json || (flags.outputFormat ?? "text") !== "text";
  if (command.runsAgents && flags.detach) return (await import("./detach.ts")).detach(argv, asJson);
  if (command.runsAgents && launcher.relaunch) return void launcher.relaunch();

  // A closed pipe or terminal is no reason to give up the work.
  for (const stream of [process.stdout, process.stderr]) stream.on("error", () => undefined);
  process.on("uncaughtException", (error) => void fail(error, launcher));
  const signal = cancellation();
  const showsProgress = command.group === "Build" || args.follow;
  const display = showsProgress && !command.runsAgents ? (await import("./follow.ts")).createDisplay() : undefined;
  const follow = (store: Store): (() => void) => display?.follow(store) ?? (() => undefined);
  const readInput = async (): Promise<string> => (await import("node:stream/consumers")).text(process.stdin);
  const isAttended = Boolean(process.stdin.isTTY && process.stdout.isTTY) && !isHeadless && !asJson;
  const dialog: Context["dialog"] = async ({ detail, title }) => {
    if (!isAttended) return undefined;
    const reply = await (await import("./answers.ts")).askOnTerminal(
      [detail, title].filter(Boolean).join("\n"),
      signal,
    );
    return /^y(es)?$/i.test(reply ?? "") ? "Yes" : reply;
  };
  const context: Context = {
    cwd: process.cwd(),
    signal,
    isHeadless,
    isRestart: launcher.isRestart,
    hooks: { onOpen: follow },
    follow,
    say: printAside,
    readInput,
    isAttended,
    dialog,
    async confirm(effect) {
      if (flags.yes) return printAside(effect);
      const reply = await dialog({ detail: effect, title: "Go on?", options: [{ label: "No" }, { label: "Yes" }] });
      if (reply !== "Yes")
        throw new UserError(
          isAttended ? "Nothing was changed." : `${effect}\nNothing was changed. Confirm it with --yes.`,
        );
    },
  };
  if (command.runsAgents) return (await import("./run.ts")).runAgents(command, args, flags, context);

  const handler = await command.load();
  try {
    const result = await handler.run(args as never, context);
    if (asJson) printJson(result);
    else print(handler.render(result));
    return handler.exitCode?.(result) ?? EXIT.done;
  } catch (error) {
    if (signal.aborted) return EXIT.cancelled;
    throw error;
  }
}

/** The exit code, or undefined where something else will end the process. */
async function dispatch(argv: string[], launcher: Launcher): Promise<number | undefined> {
  const invocation = parseCommandLine(argv);
  if (invocation.kind === "command") return runCommand(invocation, argv, launcher);
  if (invocation.kind === "chat") return void (await (await import("../tui/chat.ts")).chat(argv));
  if (invocation.kind === "help") {
    const { commandHelp, generalHelp } = await import("../../commands/help.ts");
    print(invocation.command ? commandHelp(invocation.command) : generalHelp());
  } else print(JSON.parse(readFileSync(join(PACKAGE_DIR, "package.json"), "utf8")).version);
  return EXIT.done;
}

async function fail(error: unknown, launcher: Launcher): Promise<never> {
  const { DamagedStore, isCorruption } = await import("../../store/database.ts");
  if (isCorruption(error)) return fail(new DamagedStore(), launcher);
  const halt =
    error instanceof UserError || error instanceof Halt
      ? error
      : (await import("../../engine/supervisor.ts")).asHalt(error);
  printAside(`gsd: ${halt?.message ?? `an internal error: ${(error as Error)?.stack ?? error}`}`);
  if (!halt) return exit(launcher.crashCode);
  const exitCode = halt instanceof Halt ? STOP_EXITS[halt.stop.kind] : EXIT.error;
  if (process.argv.some((word) => /^(--json|(--output-format=)?(stream-)?json)$/.test(word))) {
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
