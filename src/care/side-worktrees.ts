/**
 * Named worktrees for the user's own work, each on a branch `worktree/<name>`. The engine's pool is apart from these.
 */
import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { basename, join } from "node:path";
import { gsdHome } from "../config/paths.ts";
import { UserError } from "../core/stops.ts";
import { listed, slug } from "../core/text.ts";
import { haltFor } from "../engine/delivery/branch.ts";
import { advance } from "../git/advance.ts";
import { Git } from "../git/git.ts";
import { type Project, requireProject } from "../git/project.ts";
import { Repository } from "../git/repository.ts";

const PREFIX = "worktree/";

export interface SideWorktree {
  name: string;
  branch: string;
  path: string;
  state: "clean" | "unmerged" | "uncommitted";
  commits: number;
  stat: string;
}

export class SideWorktrees {
  private readonly repository: Repository;
  /** The branch of the main checkout. */
  private readonly main: string;

  private constructor(repository: Repository, main: string) {
    this.repository = repository;
    this.main = main;
  }

  static async open(project: Project): Promise<SideWorktrees> {
    const [first] = await new Repository(project).checkouts();
    if (!first?.branch || /^0+$/.test(first.head)) {
      throw new UserError("The main checkout must be on a branch that has a commit.");
    }
    return new SideWorktrees(new Repository(requireProject(first.path)), first.branch);
  }

  private async describe(path: string, branch: string): Promise<SideWorktree> {
    const { repository } = this;
    const [main, own] = [this.main, branch].map((name) => `refs/heads/${name}`);
    const commits = Number(await repository.run(["rev-list", "--count", `${main}..${own}`]));
    const stat = (await repository.run(["diff", "--shortstat", `${main}...${own}`])).trim();
    const status = ["status", "--porcelain", "-unormal", "--ignore-submodules=none"];
    const isDirty = existsSync(path) && (await new Git(path).run(status)) !== "";
    const state = isDirty ? "uncommitted" : commits > 0 ? "unmerged" : "clean";
    return { name: branch.slice(PREFIX.length), branch, path, commits, stat, state };
  }

  async list(): Promise<SideWorktree[]> {
    const own = (await this.repository.checkouts()).slice(1).filter(({ branch }) => branch?.startsWith(PREFIX));
    return Promise.all(own.map(({ path, branch = "" }) => this.describe(path, branch)));
  }

  /** The name may be left out when there is only one. */
  async find(name: string | undefined): Promise<SideWorktree> {
    const all = await this.list();
    const [found, another] = all.filter((worktree) => name === undefined || worktree.name === name);
    if (found && !another) return found;
    throw new UserError(
      all.length > 0
        ? `Name one of these worktrees: ${listed(all.map((worktree) => worktree.name))}.`
        : "There is no worktree. Make one with `gsd worktree create <name>`.",
    );
  }

  async create(name: string): Promise<string> {
    const { repository } = this;
    if (!/^[\p{L}\p{N}][\p{L}\p{N}_-]*$/u.test(name)) {
      throw new UserError(`"${name}" cannot name a worktree. Use letters, digits, - and _.`);
    }
    if (await repository.branchTip(PREFIX + name)) {
      throw new UserError(`The branch ${PREFIX}${name} exists already. Choose another name.`);
    }
    const project = `${slug(basename(repository.cwd))}-${createHash("sha256").update(repository.project.commonDir).digest("hex").slice(0, 6)}`;
    const path = join(gsdHome(), "side-worktrees", project, name);
    await repository.run(["worktree", "add", "-q", "-b", PREFIX + name, path, `refs/heads/${this.main}`]);
    return path;
  }

  /** Merges inside the worktree and then fast-forwards, so that a conflict never reaches the main checkout. */
  async merge(worktree: SideWorktree): Promise<string> {
    const { repository, main } = this;
    const { name, path, state, branch } = worktree;
    if (state === "uncommitted") throw new UserError(`${path} has uncommitted work. Commit it first.`);
    const git = new Git(path);
    const from = (await repository.branchTip(main)) ?? "";
    if (!(await git.attempt(["merge", "-q", "--ff", "-m", `Merge ${main} into ${branch}`, from])).ok) {
      await git.attempt(["merge", "--abort"]);
      throw new UserError(
        `${name} does not merge cleanly. Run \`git merge ${main}\` in ${path}, resolve it, and merge again.`,
      );
    }
    const hindrance = await advance(repository, { branch: main, from, to: (await git.resolve("HEAD")) ?? "" });
    if (hindrance) throw haltFor(hindrance, main, `gsd worktree merge ${name}`);
    await this.remove(await this.find(name), false);
    return `Merged ${name} into ${main}, and removed it.`;
  }

  async remove({ name, path, branch, state }: SideWorktree, force: boolean): Promise<void> {
    if (state !== "clean" && !force) {
      throw new UserError(`${name} has ${state} work. Merge it, or discard it with --force.`);
    }
    await this.repository.run(["worktree", "remove", "--force", path]);
    await this.repository.deleteRefs([`refs/heads/${branch}`]);
  }

  async clean(): Promise<SideWorktree[]> {
    const clean = (await this.list()).filter(({ state }) => state === "clean");
    for (const worktree of clean) await this.remove(worktree, false);
    return clean;
  }
}
