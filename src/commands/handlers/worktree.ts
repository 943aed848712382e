import { type SideWorktree, SideWorktrees } from "../../care/side-worktrees.ts";
import { UserError } from "../../core/stops.ts";
import { plural, table } from "../../core/text.ts";
import { requireProject } from "../../git/project.ts";
import { type Context, handler } from "../command.ts";

interface Args {
  action?: "list" | "ls" | "create" | "switch" | "merge" | "clean" | "remove" | "rm";
  name?: string;
  force?: boolean;
}

export const worktree = handler({
  async run(
    { action = "list", name, force = false }: Args,
    { cwd, confirm }: Context,
  ): Promise<SideWorktree[] | { message: string; path?: string }> {
    const worktrees = await SideWorktrees.open(requireProject(cwd));
    switch (action) {
      case "list":
      case "ls":
        return worktrees.list();
      case "create": {
        if (!name) throw new UserError("Name the worktree: gsd worktree create <name>");
        const path = await worktrees.create(name);
        return { path, message: `Made ${path}\nGo there with: cd "$(gsd worktree switch ${name})"` };
      }
      case "switch": {
        const { path } = await worktrees.find(name);
        return { path, message: path };
      }
      case "merge":
        return { message: await worktrees.merge(await worktrees.find(name)) };
      case "clean":
        return { message: `Removed ${plural((await worktrees.clean()).length, "worktree")} with nothing unmerged.` };
      case "remove":
      case "rm":
        if (!name) throw new UserError("Name the worktree: gsd worktree remove <name>");
        if (force) await confirm(`This deletes all unmerged and uncommitted work in the worktree ${name}.`);
        await worktrees.remove(await worktrees.find(name), force);
        return { message: `Removed ${name}.` };
    }
  },
  render(result) {
    if (!Array.isArray(result)) return result.message;
    const rows = result.map(({ name, branch, state, commits, stat, path }) => [
      name,
      branch,
      state,
      plural(commits, "commit"),
      stat || "-",
      path,
    ]);
    return table(rows) || "There are none. Make one with `gsd worktree create <name>`.";
  },
});
