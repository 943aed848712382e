/** Fast-forwards a branch, and the checkout that has it, without overwriting anything of the user's. */
import { existsSync, globSync, lstatSync, readdirSync, readFileSync, rmSync, type Stats } from "node:fs";
import { join, posix } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { readText } from "../config/paths.ts";
import { type Change, Git } from "./git.ts";
import type { Project } from "./project.ts";
import type { Repository } from "./repository.ts";

export interface Advance {
  branch: string;
  from: string;
  to: string;
  /** Whether an uncommitted file is the engine's own, and may be replaced. */
  isOurs?(path: string, content: string): boolean;
  /** When an earlier try began that a crash may have cut short. */
  interruptedAt?: number;
  /** `trial` only looks for a hindrance. `files` changes and stages the files, and leaves the branch where it is. */
  extent?: "trial" | "files";
}

export type Hindrance =
  | { kind: "moved" }
  | { kind: "busy"; checkout: string; operation: string }
  | { kind: "overlap"; checkout: string; files: string[] };

const OPERATIONS = {
  MERGE_HEAD: "a merge",
  CHERRY_PICK_HEAD: "a cherry-pick",
  REVERT_HEAD: "a revert",
  "rebase-apply": "a patch series",
};
const LOCK_PATIENCE_MS = 2000;

function statOf(path: string): Stats | undefined {
  try {
    return lstatSync(path, { throwIfNoEntry: false });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ENOTDIR") return undefined;
    throw error;
  }
}

/** Waits for a git lock to go. One that stays is removed if `isStale`, and reported otherwise. */
export async function outwaitLock(lock: string, isStale: (modifiedAt: number) => boolean): Promise<boolean> {
  for (const deadline = Date.now() + LOCK_PATIENCE_MS; existsSync(lock) && Date.now() < deadline; ) await sleep(50);
  const stat = statOf(lock);
  if (stat && !isStale(stat.mtimeMs)) return false;
  rmSync(lock, { force: true });
  return true;
}

/** Sorts the uncommitted files at the paths that change into the user's and those that lose nothing by going. */
async function survey(
  git: Git,
  changes: Change[],
  move: Advance,
): Promise<{ theirs: string[]; disposable: string[]; isDone: boolean }> {
  const [entries, modified] = await Promise.all([
    git.list(["ls-files", "-s", "-v", "-z"]),
    git.list(["ls-files", "-m", "-z"]),
  ]);
  const staged = new Map(entries.map((entry) => [entry.slice(entry.indexOf("\t") + 1), entry.split(" ")[2]]));
  const edited = new Set(modified);
  const changing = new Set(changes.map(({ path }) => path));
  // Git does not look at files that are marked assume-unchanged or skip-worktree.
  for (const entry of entries.filter((candidate) => /^[a-zS]/.test(candidate))) {
    const path = entry.slice(entry.indexOf("\t") + 1);
    const isThere = changing.has(path) && statOf(join(git.cwd, path))?.isFile();
    if (isThere && (await git.run(["hash-object", "--", path])) !== staged.get(path)) edited.add(path);
  }
  const theirs = new Set<string>();
  const disposable: string[] = [];

  const isApplied = ({ path, before, after }: Change): boolean => staged.get(path) === after && before !== after;
  const losesNothing = async ({ path, after }: Change): Promise<boolean> => {
    const content = readFileSync(join(git.cwd, path));
    if (move.isOurs?.(path, content.toString())) return true;
    if (!after) return false;
    const wanted = await git.bytes(["cat-file", "--filters", `--path=${path}`, after]);
    return content.equals(move.interruptedAt ? wanted.subarray(0, content.length) : wanted);
  };

  for (const change of changes) {
    const { path, before, after, isSubmodule } = change;
    const stat = statOf(join(git.cwd, path));
    if (isApplied(change)) continue;
    if (staged.get(path) !== before) theirs.add(path);
    else if (isSubmodule || (before && !edited.has(path))) continue;
    else if (stat?.isFile() && (await losesNothing(change))) disposable.push(path);
    else if (stat?.isDirectory()) {
      const inside = readdirSync(join(git.cwd, path), { recursive: true, withFileTypes: true }).filter(
        (entry) => !entry.isDirectory(),
      );
      if (inside.length > changes.filter((other) => other.path.startsWith(`${path}/`) && other.before).length) {
        theirs.add(path);
      }
    } else if (stat || (before && after && !move.interruptedAt)) theirs.add(path);
    for (let parent = posix.dirname(path); !before && parent !== "."; parent = posix.dirname(parent)) {
      if (!changing.has(parent) && statOf(join(git.cwd, parent))?.isDirectory() === false) theirs.add(parent);
    }
  }
  const isDone =
    changes.some(isApplied) && changes.every((change) => isApplied(change) || change.before === change.after);
  return { theirs: [...theirs], disposable, isDone: isDone && move.interruptedAt !== undefined };
}

async function updateCheckout(checkout: string, move: Advance): Promise<Hindrance | undefined> {
  const git = new Git(checkout);
  const gitDir = await git.run(["rev-parse", "--absolute-git-dir"]);
  const operation = Object.entries(OPERATIONS).find(([file]) => existsSync(join(gitDir, file)))?.[1];
  if (operation) return { kind: "busy", checkout, operation };
  const { interruptedAt } = move;
  const isLeftOver = (at: number): boolean => interruptedAt !== undefined && Math.abs(at - interruptedAt) < 60_000;
  if (!(await outwaitLock(join(gitDir, "index.lock"), isLeftOver))) {
    return { kind: "busy", checkout, operation: `a git command that holds ${join(gitDir, "index.lock")}` };
  }
  const changes = await git.changes(move.from, move.to);
  const { theirs, disposable, isDone } = await survey(git, changes, move);
  if (isDone) return undefined;
  if (theirs.length > 0) return { kind: "overlap", checkout, files: theirs };
  if (move.extent === "trial") return undefined;
  for (const path of disposable) rmSync(join(checkout, path));
  await git.attempt(["update-index", "-q", "--refresh"]);
  await git.run(["read-tree", "-m", "-u", move.from, move.to]);
  return undefined;
}

/** Safe to repeat after a crash at any point. Returns what stood in the way, in which case nothing has changed. */
export async function advance(repository: Repository, move: Advance): Promise<Hindrance | undefined> {
  const { branch, from, to } = move;
  const { commonDir } = repository.project;
  if (move.interruptedAt) await outwaitLock(join(commonDir, "refs/heads", `${branch}.lock`), () => true);
  const [tip, checkouts] = await Promise.all([repository.branchTip(branch), repository.checkouts()]);
  if (tip !== from) return tip && (await repository.isAncestor(to, tip)) ? undefined : { kind: "moved" };
  const rebases = globSync("{,worktrees/*/}rebase-{merge,apply}/head-name", { cwd: commonDir });
  if (rebases.some((file) => readText(join(commonDir, file))?.trim() === `refs/heads/${branch}`)) {
    return { kind: "busy", checkout: repository.cwd, operation: "a rebase" };
  }
  const isOurs = (path: string, content: string): boolean => move.isOurs?.(repository.fromTop(path), content) ?? false;
  for (const checkout of checkouts.filter((candidate) => candidate.branch === branch && existsSync(candidate.path))) {
    const hindrance = await updateCheckout(checkout.path, { ...move, isOurs });
    if (hindrance) return hindrance;
  }
  if (move.extent) return undefined;
  await repository.run(["update-ref", "-m", "gsd: fast-forward", `refs/heads/${branch}`, to, from]);
  return undefined;
}

/** After a crash, clears the locks on the refs that only the engine writes. */
export async function clearDeadRefLocks({ commonDir }: Project): Promise<void> {
  const locks = globSync(["refs/gsd/**/*.lock", "refs/heads/milestone/*.lock"], { cwd: commonDir });
  await Promise.all(locks.map((lock) => outwaitLock(join(commonDir, lock), () => true)));
}
