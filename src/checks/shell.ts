import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { closeSync, existsSync, fstatSync, mkdirSync, openSync, readSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { ownerMark } from "../guard/owner.ts";
import { AwakeTimer } from "./awake.ts";

/**
 * One long-lived bash starts every command, each in a process group of its own. Being one process, it lets a server
 * that one command started serve the next, inside a sandbox too. When its input closes, which happens however the
 * engine ends, it kills all that it started; the marker finds daemons that left their group.
 */
const SUPERVISOR = `
set -m
groups=()
while IFS= read -r -d '' op && IFS= read -r -d '' id && IFS= read -r -d '' line; do
  if [ "$op" = kill ] && [ "\${groups[$id]}" ]; then kill "-$line" -- "-\${groups[$id]}"; fi
  for old in "\${!groups[@]}"; do kill -0 -- "-\${groups[$old]}" || unset "groups[$old]"; done
  if [ "$op" = run ]; then
    ( trap : TERM INT HUP; "$BASH" -o pipefail -c "$line" >"$GSD_SHELL/$id" 2>&1 </dev/null; echo "$id $?" ) &
    groups[$id]=$!
  fi
done 2>/dev/null
for group in "\${groups[@]}"; do kill -KILL -- "-$group"; done 2>/dev/null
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

/** A command that has been started. */
export interface Running {
  /** Holds its output, not yet redacted. */
  file: string;
  ended: Promise<Pick<Execution, "code" | "ended">>;
  /** Its output so far, or with `lastBytes` only the whole lines at the end of it. */
  read(lastBytes?: number): Pick<Execution, "output" | "isCut">;
  /** Signals its process group. */
  kill(signal: "TERM" | "KILL"): void;
}

function readOutput(file: string, lastBytes?: number): Pick<Execution, "output" | "isCut"> {
  if (!existsSync(file)) return { output: "", isCut: false };
  const descriptor = openSync(file, "r");
  const read = (start: number, length: number): string => {
    const buffer = Buffer.allocUnsafe(length);
    return buffer.toString("utf8", 0, readSync(descriptor, buffer, 0, length, start));
  };
  try {
    const { size } = fstatSync(descriptor);
    if (lastBytes && size > lastBytes) {
      return { output: read(size - lastBytes, lastBytes).replace(/^.*\n(?=.)/, ""), isCut: true };
    }
    if (size <= HEAD_BYTES + TAIL_BYTES) return { output: read(0, size), isCut: false };
    const gap = `\n[… ${size - HEAD_BYTES - TAIL_BYTES} bytes …]\n`;
    return { output: read(0, HEAD_BYTES) + gap + read(size - TAIL_BYTES, TAIL_BYTES), isCut: true };
  } finally {
    closeSync(descriptor);
  }
}

/** Runs commands. A command is over when its shell exits, whatever it left holding the output. */
export class Shell {
  private readonly options: ShellOptions;
  /** Private and temporary, and writable inside the sandbox. */
  readonly folder: string;
  private child: Promise<ChildProcessWithoutNullStreams> | undefined;
  private closed: Promise<unknown> = Promise.resolve();
  private readonly awaited = new Map<string, (end: Awaited<Running["ended"]>) => void>();
  private complaints = "";
  private count = 0;

  constructor(options: ShellOptions) {
    this.options = options;
    this.folder = join(options.scratch, randomUUID());
  }

  private async supervise(): Promise<ChildProcessWithoutNullStreams> {
    const { cwd, env, wrap } = this.options;
    const script = await wrap(SUPERVISOR);
    mkdirSync(this.folder, { recursive: true, mode: 0o700 });
    const child = spawn("bash", ["--norc", "-c", script], {
      cwd,
      env: { ...env, GSD_SHELL: this.folder, GSD_OWNER: ownerMark() + process.pid },
      detached: true,
    });
    const complain = (complaint: unknown): void => {
      this.complaints = (this.complaints + String(complaint)).slice(-2000);
    };
    child.on("error", complain).stdin.on("error", complain);
    child.stderr.on("data", complain);
    createInterface({ input: child.stdout }).on("line", (line) =>
      this.awaited.get(line.split(" ")[0] ?? "")?.({ code: Number(line.split(" ")[1]), ended: "exited" }),
    );
    this.closed = new Promise((done) => child.once("exit", done).once("error", done)).then(() => {
      this.child = undefined;
      for (const end of this.awaited.values()) end({ code: undefined, ended: "lost" });
    });
    return child;
  }

  /** Sets the sandbox up ahead of the first command, which meets any trouble again. */
  warm(): void {
    this.child ??= this.supervise();
    this.child.catch(() => undefined);
  }

  /** Starts a command and leaves it running. The signal, a flood of output and `close` end it. */
  async start(command: string, signal: AbortSignal): Promise<Running> {
    this.child ??= this.supervise();
    const child = await this.child;
    const id = String(++this.count);
    const file = join(this.folder, id);
    const send = (op: string, line = ""): void =>
      void child.stdin.write(`${op}\0${id}\0${line.replaceAll("\0", "")}\0`);
    const { promise, resolve } = Promise.withResolvers<Awaited<Running["ended"]>>();
    const abort = (): void => resolve({ code: undefined, ended: "aborted" });
    const watch = setInterval(() => {
      const size = statSync(file, { throwIfNoEntry: false })?.size ?? 0;
      if (size > FLOOD_BYTES) resolve({ code: undefined, ended: "flooded" });
    }, 500);
    signal.addEventListener("abort", abort);
    this.awaited.set(id, resolve);
    if (signal.aborted) abort();
    else send("run", command);
    const ended = promise.then((end) => {
      clearInterval(watch);
      signal.removeEventListener("abort", abort);
      this.awaited.delete(id);
      send(end.ended === "exited" ? "tidy" : "kill", "KILL");
      return end;
    });
    return { file, ended, read: (lastBytes) => readOutput(file, lastBytes), kill: (name) => send("kill", name) };
  }

  async run(command: string, timeoutMs: number, signal: AbortSignal): Promise<Execution> {
    const overdue = new AbortController();
    const running = await this.start(command, AbortSignal.any([signal, overdue.signal]));
    const deadline = new AwakeTimer(timeoutMs, () => overdue.abort());
    const { code, ended } = await running.ended;
    deadline.stop();
    const { output, isCut } = running.read();
    rmSync(running.file, { force: true });
    return {
      code,
      ended: ended === "aborted" && !signal.aborted ? "timed-out" : ended,
      isCut,
      output: ended === "lost" ? output + this.complaints : output,
    };
  }

  /** Ends every process that its commands started. */
  async close(): Promise<void> {
    // A supervisor that could not start has failed its first command already.
    (await this.child?.catch(() => undefined))?.stdin.end();
    await this.closed;
    rmSync(this.folder, { recursive: true, force: true });
  }
}
