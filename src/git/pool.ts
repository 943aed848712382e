import { spawn } from "node:child_process";
import { hash, randomUUID } from "node:crypto";
import { once } from "node:events";
import { existsSync, globSync, mkdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { gsdHome, readText } from "../config/paths.ts";
import { oneAtATime } from "../core/serial.ts";
import { slug } from "../core/text.ts";
import { realLocation } from "../guard/paths.ts";
import type { Repository } from "./repository.ts";
import { REMOVAL, Worktree } from "./worktree.ts";

const ENGINE = "gsd-engine";
const DELETION_WAIT_MS = 300;
const ABANDONED_MS = 3_600_000;

/** A project that has moved keeps its pool, and the edits in it. A copy of a project gets its own. */
function poolFolder({ project: { root, commonDir, stateDir, folder: inner = "" } }: Repository): string {
  const file = join(stateDir, "pool.json");
  const last: { commonDir: string; folder: string } | undefined = JSON.parse(readText(file) || "null") ?? undefined;
  if (last?.commonDir === commonDir) return last.folder;
  const name = `${slug(basename(root))}-${hash("sha256", commonDir + inner).slice(0, 10)}`;
  const folder = last && !existsSync(last.commonDir) ? last.folder : realLocation(join(gsdHome(), "worktrees", name));
  mkdirSync(stateDir, { recursive: true });
  writeFileSync(file, JSON.stringify({ commonDir, folder }));
  return folder;
}

/** The engine's worktrees, outside the user's checkout. They stay warm while a milestone is open. */
export class Pool {
  readonly folder: string;
  private readonly repository: Repository;
  /** The names of the worktrees that hold edits which exist nowhere else. */
  private readonly held: () => string[];
  private readonly worktrees = new Map<string, Worktree>();
  private readonly leased = new Set<string>();
  private readonly warming = new Map<string, Promise<unknown>>();
  /** Git cannot add a worktree while another is half made. */
  private readonly creating = oneAtATime();

  constructor(repository: Repository, held: () => string[]) {
    this.repository = repository;
    this.folder = poolFolder(repository);
    this.held = held;
  }

  private named(name: string): Worktree {
    const worktree = this.worktrees.get(name) ?? new Worktree(this.repository, join(this.folder, name));
    this.worktrees.set(name, worktree);
    return worktree;
  }

  /** The worktree in which no model ever works. */
  get engine(): Worktree {
    return this.named(ENGINE);
  }

  /** The same pool with another engine worktree, for each further milestone that runs at once. */
  atSeat(seat: number): Pool {
    return seat === 1 ? this : Object.create(this, { engine: { value: this.named(`${ENGINE}-${seat}`) } });
  }

  /** Runs `job` in a free worktree: the one that `owner` had, if it can be. */
  async lease<T>(
    owner: { worktree?: string; holdsWorktree?: boolean },
    job: (worktree: Worktree) => Promise<T>,
  ): Promise<T> {
    const taken = new Set([
      ...this.leased,
      ...this.held().filter((name) => !(owner.holdsWorktree && name === owner.worktree)),
    ]);
    let name = owner.worktree ?? "gsd-1";
    for (let number = 1; taken.has(name); number++) name = `gsd-${number}`;
    this.leased.add(name);
    try {
      await this.warming.get(name);
      return await job(this.named(name));
    } finally {
      this.leased.delete(name);
    }
  }

  /** Has `job` prepare the first `count` worktrees where they do not exist yet. Whoever leases one waits for that. */
  async warm(count: number, job: (worktree: Worktree) => Promise<unknown>): Promise<void> {
    for (let number = 1; number <= count; number++) {
      const worktree = this.named(`gsd-${number}`);
      if (worktree.exists || this.leased.has(worktree.name) || this.warming.has(worktree.name)) continue;
      // Its first user prepares it again, and meets the same trouble if there was any.
      this.warming.set(worktree.name, Promise.allSettled([job(worktree)]));
    }
    await this.warmed();
  }

  async warmed(): Promise<void> {
    await Promise.all(this.warming.values());
  }

  /** Gives the worktree the files of `commit`, and makes it first if it does not exist. */
  async checkout(worktree: Worktree, commit: string, bare = false): Promise<void> {
    if (!worktree.exists) await this.creating(() => worktree.create(commit));
    await worktree.checkout(commit, bare);
  }

  /** The worktrees that could go with nothing lost. */
  idle(): Worktree[] {
    const held = new Set([...this.leased, ...this.held()]);
    const names = globSync("gsd-*", { cwd: this.folder }).filter((name) => !name.includes(".") && !held.has(name));
    return names.map((name) => this.named(name));
  }

  /** Removes the idle worktrees. Deleting a large one takes long, so a process of its own does that. */
  async drain(): Promise<void> {
    const trash = join(dirname(this.folder), `.trash-${randomUUID()}`);
    mkdirSync(trash, { recursive: true });
    for (const worktree of this.idle()) worktree.remove(trash);
    if (globSync("*", { cwd: this.folder }).length === 0) rmSync(this.folder, REMOVAL);
    const all = globSync(".trash-*", { cwd: dirname(trash) }).map((name) => join(dirname(trash), name));
    const isAbandoned = (path: string): boolean =>
      Date.now() - (statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0) > ABANDONED_MS;
    const child = spawn("rm", ["-rf", trash, ...all.filter(isAbandoned)], {
      detached: true,
      stdio: "ignore",
      cwd: dirname(trash),
    });
    await Promise.race([once(child, "exit").catch(() => rmSync(trash, REMOVAL)), sleep(DELETION_WAIT_MS)]);
    child.unref();
  }
}
