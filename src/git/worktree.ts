import { existsSync, globSync, mkdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { readText, topOf } from "../config/paths.ts";
import { outwaitLock } from "./advance.ts";
import { Git, GitError, nulJoined } from "./git.ts";
import type { Repository } from "./repository.ts";
import { populateSubmodules } from "./submodules.ts";

/** Installed dependencies. They survive from task to task, and are never committed. */
const DEPENDENCIES = ["node_modules", ".venv"];
const ARTEFACTS =
  `__pycache__ *.pyc .pytest_cache .mypy_cache .ruff_cache .tox *.egg-info .coverage .nyc_output *.tsbuildinfo .eslintcache
  .next .turbo .DS_Store *.o /coverage /dist /.gsd`.split(/\s+/);

const CONFIG = ["core.sparseCheckout=false", "advice.detachedHead=false", "checkout.workers=0"];

export interface SetupRecord {
  command: string;
  commit: string;
  /** What set-up left that git does not track. */
  outputs: string[];
}

interface WorktreeRecord {
  /** Its folder under `worktrees/` in the git directory. */
  admin: string;
  setup?: SetupRecord;
}

/** A folder to which a dying process still writes is tried again. */
export const REMOVAL = { recursive: true, force: true, maxRetries: 8, retryDelay: 100 };

const anchored = (path: string): string => `/${path.replace(/[\\*?[\] ]/g, "\\$&")}`;

/** One of the engine's checkouts, always on a detached HEAD. */
export class Worktree extends Git {
  readonly name: string;
  /** The whole checkout. In a monorepo, `cwd` is only the project's folder of it. */
  readonly top: Git;
  private readonly repository: Repository;
  private readonly recordFile: string;
  private record: WorktreeRecord | undefined;

  constructor(repository: Repository, path: string) {
    super(join(path, repository.folder), CONFIG, repository.folder);
    this.top = new Git(path, CONFIG);
    this.name = basename(path);
    this.repository = repository;
    this.recordFile = `${path}.json`;
    this.record = JSON.parse(readText(this.recordFile) ?? "null") ?? undefined;
  }

  private get gitDir(): string {
    return join(this.repository.project.commonDir, "worktrees", this.record?.admin ?? this.name);
  }

  /** The record is written last, so a worktree that a crash left half made does not count. */
  get exists(): boolean {
    return this.record !== undefined && existsSync(this.top.cwd) && existsSync(this.gitDir);
  }

  get setup(): SetupRecord | undefined {
    return this.record?.setup;
  }

  private save(record: WorktreeRecord): void {
    writeFileSync(`${this.recordFile}.part`, JSON.stringify(record));
    renameSync(`${this.recordFile}.part`, this.recordFile);
    this.record = record;
  }

  async create(commit: string): Promise<void> {
    this.remove();
    mkdirSync(dirname(this.top.cwd), { recursive: true });
    await this.repository.run(["worktree", "add", "-q", "-f", "-f", "--detach", "--no-checkout", this.top.cwd, commit]);
    this.save({ admin: basename(readText(join(this.top.cwd, ".git"))?.trim() ?? "") });
  }

  /** Links are removed, not followed. With `trash`, the files are moved there for the caller to delete. */
  remove(trash?: string): void {
    const admins = join(this.repository.project.commonDir, "worktrees");
    const own = globSync(`${this.name}*`, { cwd: admins }).filter((name) => {
      const target = readText(join(admins, name, "gitdir"))?.trim();
      return !target || join(target) === join(this.top.cwd, ".git");
    });
    this.record = undefined;
    rmSync(this.recordFile, { force: true });
    if (trash && existsSync(this.top.cwd)) renameSync(this.top.cwd, join(trash, this.name));
    for (const path of [this.top.cwd, ...own.map((name) => join(admins, name))]) {
      rmSync(path, REMOVAL);
    }
  }

  /**
   * Mends the link to the repository, which a model or a move of the project may have broken, and clears dead locks.
   */
  async repair(): Promise<void> {
    const [file, link] = [join(this.top.cwd, ".git"), `gitdir: ${this.gitDir}\n`];
    if (readText(file) !== link) {
      rmSync(file, { recursive: true, force: true });
      writeFileSync(file, link);
    }
    mkdirSync(this.cwd, { recursive: true });
    for (const lock of ["index.lock", "HEAD.lock"]) await outwaitLock(join(this.gitDir, lock), () => true);
  }

  /** A pattern that is anchored holds at the top and in the project's folder. */
  private atBothRoots(patterns: string[]): string[] {
    return patterns.flatMap((pattern) =>
      this.folder && pattern.startsWith("/") ? [pattern, anchored(this.folder) + pattern] : pattern,
    );
  }

  private get outputs(): string[] {
    return (this.setup?.outputs ?? []).map(this.toTop).map(anchored);
  }

  private get warm(): string[] {
    return existsSync(join(this.cwd, "Cargo.toml")) ? this.atBothRoots([...DEPENDENCIES, "/target"]) : DEPENDENCIES;
  }

  /** Makes the files those of `commit`. Unless `bare`, dependencies and what set-up made stay. */
  async checkout(commit: string, bare = false): Promise<void> {
    await this.repair();
    if (bare) this.recordSetup(undefined);
    await this.top.run(["checkout", "-q", "-f", "--detach", commit]);
    const kept = bare ? [] : [...this.warm, ...this.outputs];
    await this.top.run(["clean", "-qffdx", ...kept.flatMap((pattern) => ["-e", pattern])]);
    mkdirSync(this.cwd, { recursive: true });
    await populateSubmodules(this.top, topOf(this.repository.cwd, this.folder));
  }

  recordSetup(setup: SetupRecord | undefined): void {
    if (this.record) this.save({ ...this.record, setup });
  }

  async untracked(): Promise<string[]> {
    const skipped = DEPENDENCIES.map((name) => `:(exclude,glob)**/${name}/**`);
    const entries = await this.top.status("-uall", "--ignored=matching", "--", ".", ...skipped);
    return entries.filter(({ code }) => code === "??" || code === "!!").map(({ path }) => this.fromTop(path));
  }

  /** Writes files, or deletes those whose content is undefined. */
  overlay(files: Iterable<[path: string, content: string | undefined]>): void {
    for (const [path, content] of files) {
      const file = join(this.cwd, path);
      rmSync(file, { force: true, recursive: true });
      if (content === undefined) continue;
      mkdirSync(dirname(file), { recursive: true });
      writeFileSync(file, content);
    }
  }

  /** Takes these paths as they are in `commit`. */
  async takeFrom(commit: string, paths: string[]): Promise<void> {
    if (paths.length === 0) return;
    await this.run(
      ["--literal-pathspecs", "checkout", "-q", "-f", commit, "--pathspec-from-file=-", "--pathspec-file-nul"],
      { input: nulJoined(paths) },
    );
  }

  /** Applies one commit's change without committing. Returns the conflicted paths. */
  async pick(commit: string): Promise<string[]> {
    const args = ["cherry-pick", "-n", commit];
    // An untracked file that set-up made would stop git from writing a tracked one in its place.
    const outputs = new Set(this.setup?.outputs);
    const arriving = outputs.size > 0 ? await this.changes("HEAD", commit) : [];
    const inTheWay = arriving.filter(({ path, before }) => !before && outputs.has(path));
    this.overlay(inTheWay.map(({ path }) => [path, undefined]));
    const { ok, stderr } = await this.top.attempt(args);
    if (ok) return [];
    const conflicts = await this.top.list(["diff-files", "-z", "--name-only", "--diff-filter=U"]);
    if (conflicts.length === 0) throw new GitError(args, this.top.cwd, stderr);
    return [...new Set(conflicts)].map(this.fromTop);
  }

  /** Puts HEAD at `base` and the index at `tree`, whatever was done to them, and leaves the files alone. */
  async rebase(base: string, tree = base): Promise<void> {
    await this.repair();
    if (readText(join(this.gitDir, "HEAD"))?.trim() !== base) {
      await this.top.run(["update-ref", "--no-deref", "HEAD", base]);
    }
    // A reset ends a merge or a pick, but looks at every file.
    if (globSync("{MERGE,CHERRY_PICK,REVERT}_*", { cwd: this.gitDir }).length > 0) await this.top.run(["reset", "-q"]);
    await this.top.run(["read-tree", "--reset", tree]);
  }

  /** A generator may have made a repository inside. Its files are the work; its history is not. */
  private async newFiles(excluded: string[]): Promise<string[]> {
    const flags = excluded.flatMap((pattern) => ["-x", pattern]);
    const paths = await this.top.list(["ls-files", "-z", "-o", "--exclude-standard", ...flags]);
    const nested = paths.filter((path) => path.endsWith("/"));
    for (const folder of nested) rmSync(join(this.top.cwd, folder, ".git"), { recursive: true });
    return nested.length > 0 ? this.newFiles(excluded) : paths;
  }

  /** Stages the files over `tree`, less dependencies, artefacts and set-up output that the task did not declare. */
  async stage(base: string, tree: string, declared: string[]): Promise<string> {
    await this.rebase(base, tree);
    const views = [":(exclude).gsd", `:(exclude,literal)${this.toTop(".gsd")}`];
    const { ok, stderr } = await this.top.attempt(["add", "-u", "--", ...views]);
    // In a repository with no files the path matches nothing, which git reports as an error.
    if (!ok && !stderr.includes("did not match")) throw new GitError(["add"], this.top.cwd, stderr);
    const isDeclared = (pattern: string): boolean =>
      declared.some((path) => `/${this.toTop(path)}/`.startsWith(`${pattern.replace(/\/$/, "")}/`));
    const made = [...this.atBothRoots(ARTEFACTS), ...this.outputs].filter((pattern) => !isDeclared(pattern));
    const paths = await this.newFiles([...this.warm, ...made]);
    const input = nulJoined(paths.filter((path) => !path.startsWith(this.toTop(".gsd/"))));
    if (input) await this.top.run(["update-index", "-z", "--add", "--replace", "--stdin"], { input });
    return this.top.run(["write-tree"]);
  }
}
