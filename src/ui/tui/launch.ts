/** Turns our own flags and conventions into what Pi's `main` takes. */
import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { PACKAGE_DIR } from "../../config/paths.ts";
import { requireProject } from "../../git/project.ts";

/** Moves into the worktree that `--worktree [name]` asks for, which is made if it is new. */
async function enterWorktree(argv: string[]): Promise<string[]> {
  const at = argv.findIndex((word) => /^(-w|--worktree(=.*)?)$/.test(word));
  if (at < 0) return argv;
  const inline = argv[at]?.split("=")[1];
  const following = inline === undefined && /^[^-@\s]\S*$/.test(argv[at + 1] ?? "") ? argv[at + 1] : undefined;
  const name = inline ?? following ?? `chat-${randomBytes(2).toString("hex")}`;
  const worktrees = await (await import("../../care/side-worktrees.ts")).SideWorktrees.open(
    requireProject(process.cwd()),
  );
  const known = (await worktrees.list()).find((worktree) => worktree.name === name);
  process.chdir(known?.path ?? (await worktrees.create(name)));
  return argv.toSpliced(at, following ? 2 : 1);
}

export async function prepareLaunch(given: string[]): Promise<string[]> {
  const argv = await enterWorktree(given);
  const isChat = process.stdout.isTTY && !/^[a-z]+$/.test(argv[0] ?? "");
  const colourless = ["--theme", join(PACKAGE_DIR, "build/gsd/no-color.json"), "--use-theme", "no-color"];
  return process.env.NO_COLOR && isChat ? [...colourless, ...argv] : argv;
}
