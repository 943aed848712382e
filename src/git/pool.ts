import { createHash } from "node:crypto";
import { existsSync, globSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { gsdHome, readText } from "../config/paths.ts";
import { slug } from "../core/text.ts";
import { realLocation } from "../guard/paths.ts";
import type { Repository } from "./repository.ts";
import { Worktree } from "./worktree.ts";

const ENGINE = "gsd-engine";

/** A project that has moved keeps its pool, and the edits in it. A copy of a project gets its own. */
function poolFolder({ project: { root, commonDir, stateDir } }: Repository): string {
  const file = join(stateDir, "pool.json");
  const last: { commonDir: string; folder: string } | undefined = JSON.parse(readText(file) || "null") ?? undefined;
  if (last?.commonDir === commonDir) return last.folder;
  const name = `${slug(basename(root))}-${createHash("sha256").update(commonDir).digest("hex").slice(0, 10)}`;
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
  private creating: Promise<unknown> = Promise.resolve();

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
      return await job(this.named(name));
    } finally {
      this.leased.delete(name);
    }
  }

  /** One at a time: git cannot add a worktree while another is half made. */
  create(worktree: Worktree, commit: string): Promise<void> {
    const created = this.creating.then(() => worktree.create(commit));
    this.creating = created.catch(() => undefined);
    return created;
  }

  /** The worktrees that could go with nothing lost. */
  idle(): Worktree[] {
    const held = new Set([...this.leased, ...this.held()]);
    const names = globSync("gsd-*", { cwd: this.folder }).filter((name) => !name.includes(".") && !held.has(name));
    return names.map((name) => this.named(name));
  }

  drain(): void {
    for (const worktree of this.idle()) worktree.remove();
    if (globSync("*", { cwd: this.folder }).length === 0) rmSync(this.folder, { recursive: true, force: true });
  }
}
