import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { closeSync, existsSync, fstatSync, mkdirSync, openSync, readSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { AwakeTimer } from "./awake.ts";

/**
 * One long-lived bash starts every command, each in a process group of its own. Being one process, it lets a server
 * that one command started serve the next, inside a sandbox too. When its input closes, which happens however the
 * engine ends, it kills all that it started; the marker finds daemons that left their group.
 */
const SUPERVISOR = `
set -m
groups=
while IFS= read -r -d '' op && IFS= read -r -d '' id && IFS= read -r -d '' line; do
  if [ "$op" = kill ]; then kill -KILL -- "-$newest"; fi
  alive=; for group in $groups; do kill -0 -- "-$group" && alive="$alive $group"; done; groups=$alive
  if [ "$op" = run ]; then
    ( trap : TERM INT HUP; "$BASH" -o pipefail -c "$line" >"$GSD_SHELL/$id" 2>&1 </dev/null; echo "$id $?" ) &
    newest=$!; groups="$groups $newest"
  fi
done 2>/dev/null
for group in $groups; do kill -KILL -- "-$group"; done 2>/dev/null
if [ $$ -gt 3 ] && [ -d /proc/self ]; then
  marker="GSD_SHELL=$GSD_SHELL"
  for file in $(unset GSD_SHELL; grep -lsxzF "$marker" /proc/[0-9]*/environ); do
    pid=\${file#/proc/}; pid=\${pid%/environ}; [ "$pid" = $$ ] || kill -KILL "$pid"
  done 2>/dev/null
fi
`;

const HEAD_BYTES = 1 << 19;
const TAIL_BYTES = 3 << 19;
const FLOOD_BYTES = 1 << 30;

export interface ShellOptions {
  cwd: string;
  env: Record<string, string | undefined>;
  /** A temporary folder for output that has not been redacted yet. */
  scratch: string;
  /** Puts the supervisor in a sandbox. */
  wrap(script: string): Promise<string>;
}

export interface Execution {
  /** Undefined when the command did not end by itself. */
  code: number | undefined;
  ended: "exited" | "timed-out" | "flooded" | "aborted" | "lost";
  output: string;
  /** Whether the middle of the output is missing. */
  isCut: boolean;
}

function readOutput(file: string): Pick<Execution, "output" | "isCut"> {
  if (!existsSync(file)) return { output: "", isCut: false };
  const descriptor = openSync(file, "r");
  const read = (start: number, length: number): string => {
    const buffer = Buffer.allocUnsafe(length);
    return buffer.toString("utf8", 0, readSync(descriptor, buffer, 0, length, start));
  };
  try {
    const { size } = fstatSync(descriptor);
    if (size <= HEAD_BYTES + TAIL_BYTES) return { output: read(0, size), isCut: false };
    const gap = `\n[… ${size - HEAD_BYTES - TAIL_BYTES} bytes …]\n`;
    return { output: read(0, HEAD_BYTES) + gap + read(size - TAIL_BYTES, TAIL_BYTES), isCut: true };
  } finally {
    closeSync(descriptor);
    rmSync(file, { force: true });
  }
}

/** Runs commands one at a time. A command is over when its shell exits, whatever it left holding the output. */
export class Shell {
  private readonly options: ShellOptions;
  private readonly folder: string;
  private child: ChildProcessWithoutNullStreams | undefined;
  private closed: Promise<unknown> = Promise.resolve();
  private onEnd: ((id: string | undefined, code?: number) => void) | undefined;
  private complaints = "";
  private count = 0;

  constructor(options: ShellOptions) {
    this.options = options;
    this.folder = join(options.scratch, randomUUID());
  }

  private async start(): Promise<ChildProcessWithoutNullStreams> {
    const { cwd, env, wrap } = this.options;
    const script = await wrap(SUPERVISOR);
    mkdirSync(this.folder, { recursive: true, mode: 0o700 });
    const child = spawn("bash", ["--norc", "-c", script], {
      cwd,
      env: { ...env, GSD_SHELL: this.folder },
      detached: true,
      windowsHide: true,
    });
    const complain = (complaint: unknown): void => {
      this.complaints = (this.complaints + String(complaint)).slice(-2000);
    };
    child.on("error", complain).stdin.on("error", complain);
    child.stderr.on("data", complain);
    createInterface({ input: child.stdout }).on("line", (line) =>
      this.onEnd?.(line.split(" ")[0], Number(line.split(" ")[1])),
    );
    this.closed = new Promise((done) => child.once("exit", done).once("error", done)).then(() => {
      this.child = undefined;
      this.onEnd?.(undefined);
    });
    return child;
  }

  async run(command: string, timeoutMs: number, signal: AbortSignal): Promise<Execution> {
    this.child ??= await this.start();
    if (signal.aborted) return { code: undefined, ended: "aborted", output: "", isCut: false };
    const id = String(++this.count);
    const file = join(this.folder, id);
    const send = (op: string, line = ""): unknown =>
      this.child?.stdin.write(`${op}\0${id}\0${line.replaceAll("\0", "")}\0`);
    const { promise, resolve } = Promise.withResolvers<Pick<Execution, "code" | "ended">>();
    const end = (ended: Execution["ended"]): void => resolve({ code: undefined, ended });
    const abort = (): void => end("aborted");
    const deadline = new AwakeTimer(timeoutMs, () => end("timed-out"));
    const watch = setInterval(
      () => (statSync(file, { throwIfNoEntry: false })?.size ?? 0) > FLOOD_BYTES && end("flooded"),
      500,
    );
    signal.addEventListener("abort", abort);
    this.onEnd = (endedId, code) => {
      if (endedId === undefined) end("lost");
      else if (endedId === id) resolve({ code, ended: "exited" });
    };
    send("run", command);
    const result = await promise;
    deadline.stop();
    clearInterval(watch);
    signal.removeEventListener("abort", abort);
    send(result.ended === "exited" ? "tidy" : "kill");
    const { output, isCut } = readOutput(file);
    return { ...result, isCut, output: result.ended === "lost" ? output + this.complaints : output };
  }

  /** Ends every process that its commands started. */
  async close(): Promise<void> {
    this.child?.stdin.end();
    await this.closed;
    rmSync(this.folder, { recursive: true, force: true });
  }
}
