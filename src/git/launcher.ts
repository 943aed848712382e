/**
 * Starts git from small shells that stay. Node starts a process by copying its own memory map, which blocks it for
 * longer than most git calls take, and for longer the more it holds.
 */
import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { writeFileSync } from "node:fs";
import type { Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Readable } from "node:stream";
import { isDeepStrictEqual } from "node:util";
import { shellWord } from "../guard/shell-words.ts";

const LONGEST_CALL_MS = 3_600_000;
const MOST_IDLE = 12;
/** Spelled out for a shell, input takes many times its size in memory. */
const MOST_SPELLED_BYTES = 1 << 16;
/** How long git has to tidy up once its shell is gone. */
const TIDYING_MS = 2000;

export interface Launch {
  args: string[];
  input?: string | Buffer;
  /** For this call alone. */
  env?: NodeJS.ProcessEnv;
}

export interface Ended {
  /** Undefined where the call was cut short. */
  code: number | undefined;
  stdout: Buffer;
  stderr: string;
}

/** What the stream gives up to `mark`, and the three characters after it. With no mark, all that it gives. */
function readUntil(stream: Readable, mark: string): Promise<[output: Buffer, code: string]> {
  const chunks: Buffer[] = [];
  let tail = "";
  return new Promise((resolve) => {
    const finish = (): void => {
      stream.off("data", take).off("close", finish);
      const all = Buffer.concat(chunks);
      const at = all.lastIndexOf(mark);
      resolve(at < 0 ? [all, ""] : [all.subarray(0, at), all.toString("latin1", at + mark.length).slice(0, 3)]);
    };
    const take = (chunk: Buffer): void => {
      chunks.push(chunk);
      tail = tail.slice(-mark.length - 3) + chunk.toString("latin1");
      if (tail.slice(0, -3).includes(mark)) finish();
    };
    stream.on("data", take).on("close", finish);
  });
}

/** A command that prints exactly these bytes. */
const printing = (input: string | Buffer): string =>
  `printf -- '${Buffer.from(input)
    .toString("latin1")
    .replace(/[^\w ./:-]/g, (byte) => `\\${byte.charCodeAt(0).toString(8).padStart(3, "0")}`)}'`;

/** Git may exit without reading its input. The exit code tells what happened. */
function withInput(git: string, input: Launch["input"]): string {
  if (!input) return `${git} </dev/null`;
  if (input.length <= MOST_SPELLED_BYTES) return `${printing(input)} 2>/dev/null | ${git}`;
  const file = join(tmpdir(), `gsd-${crypto.randomUUID()}`);
  writeFileSync(file, input, { flag: "wx", mode: 0o600 });
  return `{ rm ${shellWord(file)}; ${git}; } <${shellWord(file)}`;
}

class Launcher {
  readonly env: NodeJS.ProcessEnv;
  private readonly shell: ChildProcessWithoutNullStreams;
  private failure = "";

  constructor(env: NodeJS.ProcessEnv) {
    this.env = env;
    // Detached, so that a signal to the engine's process group cannot cut a git operation in half.
    this.shell = spawn("/bin/sh", { cwd: "/", env, detached: true });
    const { stdin, stdout, stderr } = this.shell;
    this.shell.on("error", (error) => (this.failure = error.message));
    // A call ends when the output closes, and a daemon that git once started may hold that open.
    this.shell.on("exit", () => {
      for (const stream of [stdout, stderr]) setTimeout(() => stream.destroy(), TIDYING_MS).unref();
    });
    stdin.on("error", () => undefined);
  }

  get isAlive(): boolean {
    return this.shell.exitCode === null && this.shell.signalCode === null;
  }

  async run({ args, input, env = {} }: Launch): Promise<Ended> {
    const { stdin, stdout, stderr } = this.shell;
    const mark = crypto.randomUUID();
    const variables = Object.entries(env).flatMap(([name, value]) =>
      value === undefined ? [] : `${name}=${shellWord(value)}`,
    );
    const call = withInput([...variables, "git", ...args.map(shellWord)].join(" "), input);
    const deadline = setTimeout(() => this.end(), LONGEST_CALL_MS);
    // In braces, so that nothing runs of a line that a crash cuts off.
    stdin.write(`{ ${call}; printf ${mark}%03d $?; printf ${mark}000 >&2; }\n`);
    const [[output, code], [complaints]] = await Promise.all([readUntil(stdout, mark), readUntil(stderr, mark)]);
    clearTimeout(deadline);
    // From its first call on, only the deadline keeps this process alive for it.
    for (const handle of [this.shell, stdin, stdout, stderr]) (handle as Socket).unref();
    return { code: code ? Number(code) : undefined, stdout: output, stderr: complaints + this.failure };
  }

  /** Git tidies its locks away on this signal. The group holds its filters and signing programs. */
  end(): void {
    if (this.shell.pid && this.isAlive) process.kill(-this.shell.pid, "SIGTERM");
  }

  /** Leaves alone what git left running, such as a credential cache. */
  retire(): void {
    this.shell.stdin.end();
  }
}

const idle = new Set<Launcher>();
const busy = new Set<Launcher>();

export async function launchGit(env: NodeJS.ProcessEnv, launch: Launch): Promise<Ended> {
  if (launch.args.some((word) => word.includes("\0"))) throw new TypeError("An argument for git holds a null byte");
  const launcher = [...idle].findLast((each) => each.isAlive && isDeepStrictEqual(each.env, env)) ?? new Launcher(env);
  idle.delete(launcher);
  busy.add(launcher);
  const ended = await launcher.run(launch).finally(() => busy.delete(launcher));
  if (ended.code !== undefined) idle.add(launcher);
  for (const old of [...idle].slice(0, -MOST_IDLE)) {
    idle.delete(old);
    old.retire();
  }
  return ended;
}

export function endGitCalls(): void {
  for (const launcher of busy) launcher.end();
}
