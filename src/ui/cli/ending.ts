/** What ends a command early: a signal, or its time limit. */
import { EXIT, Halt } from "../../core/stops.ts";
import { duration } from "../../core/text.ts";
import type { CommandLine } from "./parse.ts";

/** If a stop takes longer than this, the process ends anyway. The next run recovers as from any crash. */
const STOP_GRACE_MS = 8000;

/** Only headless commands that stop short of a whole run have a default. 0 is none. */
function timeoutOf({ command, args, flags, isHeadless }: CommandLine): number {
  if ("timeout" in command.args) return 0;
  const defaults: Record<string, number> = { next: 300_000, quick: 300_000, "new-milestone": args.auto ? 0 : 600_000 };
  return flags.timeout ?? (isHeadless ? (defaults[command.name] ?? 0) : 0);
}

export function endingOf(line: CommandLine): AbortSignal {
  const controller = new AbortController();
  const cancel = (): void => {
    controller.abort();
    setTimeout(() => process.exit(EXIT.cancelled), STOP_GRACE_MS);
  };
  for (const event of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(event, cancel);
  const ms = timeoutOf(line);
  const halt = (): void =>
    controller.abort(new Halt("timeout", `The run reached its --timeout of ${duration(ms)}. The work so far is kept.`));
  if (ms > 0) setTimeout(halt, Math.min(ms, 2 ** 31 - 1));
  return controller.signal;
}
