import { posix, resolve } from "node:path";
import { debug } from "../config/debug.ts";
import { Halt } from "../core/stops.ts";
import { type Launch, launchGit } from "./launcher.ts";

/** Set when gsd is started from a hook or an alias. They would point every call at the user's checkout. */
const LOCATION_VARIABLES =
  /^GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|PREFIX|OBJECT_DIRECTORY|NAMESPACE|\w+_PATHSPECS|DIFF_OPTS)$/;

export const gitEnvironment = (): NodeJS.ProcessEnv => ({
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !LOCATION_VARIABLES.test(name))),
  GIT_TERMINAL_PROMPT: "0",
  GIT_OPTIONAL_LOCKS: "0",
  LC_ALL: "C",
});

/** The engine's own moves run no hooks and start nothing in the background. */
const QUIET = [
  "core.hooksPath=/dev/null",
  "core.fsmonitor=false",
  "core.quotePath=false",
  "gc.auto=0",
  "maintenance.auto=false",
  "submodule.recurse=false",
  "rerere.enabled=false",
];

export class GitError extends Halt {
  constructor(args: string[], cwd: string, stderr: string) {
    const isFull = /No space left|quota exceeded/.test(stderr);
    super(
      isFull ? "disk" : "environment",
      `\`git ${args.slice(0, 4).join(" ")}\` failed in ${cwd}:\n${stderr.trim().slice(-1500)}`,
    );
  }
}

/** A shell's codes for a program that it cannot run or find, or that a signal ended. 129 is git's own, for bad usage. */
const isNoAnswer = (code: number): boolean => code === 126 || code === 127 || (code > 129 && code <= 192);

export type GitCall = Omit<Launch, "args">;

export interface GitResult {
  ok: boolean;
  stdout: Buffer;
  stderr: string;
}

export interface Change {
  path: string;
  /** Object ids. Undefined on the side where the file does not exist. */
  before: string | undefined;
  after: string | undefined;
  isSubmodule: boolean;
}

export const nulJoined = (items: string[]): string => items.map((item) => `${item}\0`).join("");

/** The git command line, bound to one folder. The paths that its methods take and give are relative to that folder. */
export class Git {
  readonly cwd: string;
  /** Where `cwd` is in the repository. */
  readonly folder: string;
  private readonly config: string[];
  private readonly env = gitEnvironment();

  constructor(cwd: string, config: string[] = [], folder = "") {
    this.folder = folder;
    this.cwd = resolve(cwd);
    this.config = [...QUIET, ...config].flatMap((setting) => ["-c", setting]);
  }

  /** Some of git's commands only know paths from the top of the repository. */
  readonly toTop = (path: string): string => (this.folder ? posix.join(this.folder, path) : path);

  readonly fromTop = (path: string): string =>
    this.folder ? posix.relative(`/${this.folder}`, `/${path}`) + (path.endsWith("/") ? "/" : "") : path;

  /** Throws only where git did not get to answer. */
  async attempt(args: string[], call: GitCall = {}): Promise<GitResult> {
    debug(`git ${args.join(" ")} (in ${this.cwd})`);
    const { code, stdout, stderr } = await launchGit(this.env, {
      ...call,
      args: ["-C", this.cwd, ...this.config, ...args],
    });
    if (code === undefined || isNoAnswer(code) || stderr.startsWith("fatal: cannot change to")) {
      throw new GitError(args, this.cwd, stderr || "It was ended before it finished.");
    }
    return { ok: code === 0, stdout, stderr };
  }

  async bytes(args: string[], call?: GitCall): Promise<Buffer> {
    const { ok, stdout, stderr } = await this.attempt(args, call);
    if (!ok) throw new GitError(args, this.cwd, stderr || stdout.toString());
    return stdout;
  }

  async run(args: string[], call?: GitCall): Promise<string> {
    return (await this.bytes(args, call)).toString().trimEnd();
  }

  /** The output, or undefined where git says no. */
  async maybe(args: string[]): Promise<string | undefined> {
    const { ok, stdout } = await this.attempt(args);
    return ok ? stdout.toString().trimEnd() : undefined;
  }

  /** For commands that were given `-z`. */
  async list(args: string[], call?: GitCall): Promise<string[]> {
    return (await this.bytes(args, call)).toString().split("\0").filter(Boolean);
  }

  resolve(revision: string): Promise<string | undefined> {
    return this.maybe(["rev-parse", "-q", "--verify", revision]);
  }

  treeOf(commit: string): Promise<string> {
    return this.run(["rev-parse", `${commit}^{tree}`]);
  }

  async messageOf(commit: string): Promise<string> {
    const raw = await this.run(["cat-file", "commit", commit]);
    return `${raw.slice(raw.indexOf("\n\n") + 2)}\n`;
  }

  async isAncestor(ancestor: string, of: string): Promise<boolean> {
    return ancestor === of || (await this.attempt(["merge-base", "--is-ancestor", ancestor, of])).ok;
  }

  files(commit: string, ...under: string[]): Promise<string[]> {
    return this.list(["ls-tree", "-r", "-z", "--name-only", commit, "--", ...under]);
  }

  /** What `git status` lists, each path with its two-letter code. */
  async status(...flags: string[]): Promise<{ code: string; path: string }[]> {
    const entries = await this.list(["status", "--porcelain", "-z", "--no-renames", ...flags]);
    return entries.map((entry) => ({ code: entry.slice(0, 2), path: this.fromTop(entry.slice(3)) }));
  }

  async changes(from: string, to: string): Promise<Change[]> {
    if (from === to) return [];
    const fields = await this.list(["diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", from, to]);
    const present = (id = ""): string | undefined => (/^0+$/.test(id) ? undefined : id);
    return Array.from({ length: fields.length / 2 }, (_, at) => {
      const [modeBefore, modeAfter, before, after] = (fields[2 * at] ?? "").split(" ");
      const isSubmodule = modeBefore === ":160000" || modeAfter === "160000";
      return {
        path: this.fromTop(fields[2 * at + 1] ?? ""),
        before: present(before),
        after: present(after),
        isSubmodule,
      };
    });
  }

  /** The text of each blob, named by id or as `commit:path`. Undefined where there is no such blob. */
  async blobs(names: (string | undefined)[]): Promise<(string | undefined)[]> {
    if (names.length === 0) return [];
    const located = (name: string): string => name.replace(/(?<=:).*/, this.toTop);
    const input = names.map((name) => `${name === undefined || name.includes("\n") ? "0" : located(name)}\n`).join("");
    const output = await this.bytes(["cat-file", "--batch"], { input });
    let at = 0;
    return names.map(() => {
      const start = output.indexOf("\n", at) + 1;
      const [, type, size] = /^[0-9a-f]+ (\w+) (\d+)\n$/.exec(output.toString("utf8", at, start)) ?? [];
      at = size === undefined ? start : start + Number(size) + 1;
      return type === "blob" ? output.toString("utf8", start, at - 1) : undefined;
    });
  }
}
