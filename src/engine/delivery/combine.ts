import { posix } from "node:path";
import { quote } from "shell-quote";
import { relockCommand } from "../../core/manifests.ts";
import { nulJoined } from "../../git/git.ts";
import type { Worktree } from "../../git/worktree.ts";
import type { Run } from "../run.ts";

/** Lock files are never merged by hand: one side is taken, and its own tool brings it in line with the manifests. */
async function relock(run: Run, paths: string[], from: string): Promise<boolean> {
  const { engine } = run.pool;
  await engine.takeFrom(from, paths);
  for (const path of paths) {
    const result = await run.checker.run(
      engine.cwd,
      `cd ${quote([`./${posix.dirname(path)}`])} && ${relockCommand(path)}`,
      "setup",
    );
    if (result.status !== "passed") return false;
  }
  await engine.run(["update-index", "-z", "--add", "--remove", "--stdin"], { input: nulJoined(paths) });
  return true;
}

/** Checks nothing out, so a large project costs no more. Undefined for a conflict, and before git 2.38. */
async function mergeInMemory(engine: Worktree, onto: string, change: string): Promise<string | undefined> {
  // Git takes the merge attributes from the files that are checked out.
  if (!engine.exists) return undefined;
  await engine.repair();
  const [tree, ahead] = await Promise.all([
    engine.maybe(["merge-tree", "--write-tree", "--no-messages", onto, change]),
    engine.run(["rev-list", "--count", `${onto}..${change}`]),
  ]);
  // Only then is a merge the same as picking that one commit.
  return ahead === "1" ? tree : undefined;
}

/**
 * The tree of `onto` with the change that commit `change` makes. Where lock files conflict,
 * the pins of `locksFrom` are kept.
 */
export async function combine(
  run: Run,
  onto: string,
  change: string,
  locksFrom = onto,
): Promise<{ tree: string } | { conflicts: string[] }> {
  const { engine } = run.pool;
  const tree = await mergeInMemory(engine, onto, change);
  if (tree) return { tree };
  await run.pool.checkout(engine, onto);
  const conflicts = await engine.pick(change);
  const areLockFiles = async (): Promise<boolean> =>
    conflicts.every(relockCommand) &&
    (await run.repository.blobs(conflicts.map((path) => `${locksFrom}:${path}`))).every((text) => text !== undefined);
  if (conflicts.length > 0 && !((await areLockFiles()) && (await relock(run, conflicts, locksFrom)))) {
    return { conflicts };
  }
  return { tree: await engine.run(["write-tree"]) };
}
