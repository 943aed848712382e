/**
 * Starts git from small shells that stay. Node starts a process by copying its own memory map, which blocks it for
 * longer than most git calls take, and for longer the more it holds.
 */
import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import type { Socket } from "node:net";
import type { Readable } from "node:stream";
import { isDeepStrictEqual } from "node:util";
import { shellWord } from "../guard/shell-words.ts";

const LONGEST_CALL_MS = 3_600_000;
const MOST_IDLE = 12;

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

class Launcher {
  readonly env: NodeJS.ProcessEnv;
  private readonly shell: ChildProcessWithoutNullStreams;
  private failure = "";

  constructor(env: NodeJS.ProcessEnv) {
    this.env = env;
    // Detached, so that a signal to the engine's process group cannot cut a git operation in half.
    this.shell = spawn("/bin/sh", { cwd: "/", env, detached: true });
    this.shell.on("error", (error) => (this.failure = error.message)).on("exit", () => idle.delete(this));
    // A shell that is gone closes its output, which ends the call.
    this.shell.stdin.on("error", () => undefined);
  }

  async run({ args, input, env = {} }: Launch): Promise<Ended> {
    const { stdin, stdout, stderr } = this.shell;
    const mark = randomUUID();
    const variables = Object.entries(env).flatMap(([name, value]) =>
      value === undefined ? [] : `${name}=${shellWord(value)}`,
    );
    const git = [...variables, "git", ...args.map(shellWord)].join(" ");
    // Git may exit without reading its input. The exit code tells what happened.
    const call = input ? `${printing(input)} 2>/dev/null | ${git}` : `${git} </dev/null`;
    const deadline = setTimeout(() => this.end(), LONGEST_CALL_MS);
    stdin.write(`${call}; printf ${mark}%03d $?; printf ${mark}000 >&2\n`);
    const [[output, code], [complaints]] = await Promise.all([readUntil(stdout, mark), readUntil(stderr, mark)]);
    clearTimeout(deadline);
    // From its first call on, only the deadline keeps this process alive for it.
    for (const handle of [this.shell, stdin, stdout, stderr]) (handle as Socket).unref();
    return { code: code ? Number(code) : undefined, stdout: output, stderr: complaints + this.failure };
  }

  /** Git tidies its locks away on this signal. The group holds its filters and signing programs. */
  end(): void {
    const { pid, exitCode, signalCode } = this.shell;
    if (pid && exitCode === null && signalCode === null) process.kill(-pid, "SIGTERM");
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
  const launcher = [...idle].findLast((each) => isDeepStrictEqual(each.env, env)) ?? new Launcher(env);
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
