/** What `cleanup` finds beyond a project's own state. Whatever cannot be shown to be safe to lose is kept. */
import { existsSync, lstatSync, readdirSync, rmSync } from "node:fs";
import { basename, join } from "node:path";
import { gsdHome } from "../../config/paths.ts";
import { loadPreferences } from "../../config/preferences.ts";
import { UserError } from "../../core/stops.ts";
import { listed, messageOf, oneLine } from "../../core/text.ts";
import { UNIT_MS } from "../../core/time.ts";
import { Git } from "../../git/git.ts";
import { type Checkout, Repository } from "../../git/repository.ts";
import { isWithin, realLocation } from "../../guard/paths.ts";
import { exitedContainers, foldersInUse, orphans, outputOf } from "./probes.ts";
import { signalQuietly } from "./slot-run.ts";

const BUILD_OUTPUT =
  /^(node_modules|target|dist|build|obj|coverage|\.(next|nuxt|turbo|gradle|venv|tox|\w+_cache)|__pycache__)$/;

export interface Litter {
  what: string;
  bytes: number;
  /** Why it stays. */
  keptBecause?: string;
  remove?(): unknown;
}

function survey(path: string, seen = { bytes: 0, newest: 0, hasRepository: false }): typeof seen {
  const stat = lstatSync(path, { throwIfNoEntry: false });
  seen.bytes += stat?.size ?? 0;
  seen.newest = Math.max(seen.newest, stat?.mtimeMs ?? 0);
  seen.hasRepository ||= basename(path) === ".git";
  for (const name of stat?.isDirectory() ? readdirSync(path) : []) survey(join(path, name), seen);
  return seen;
}

/** Merging it would change nothing, which is true after a squash too. */
async function isMerged(git: Git, head: string, main: string): Promise<boolean> {
  if (await git.isAncestor(head, main)) return true;
  const { ok, stdout } = await git.attempt(["merge-tree", "--write-tree", main, head]);
  return ok && String(stdout).trim() === (await git.treeOf(main));
}

const STATUS = "status --porcelain -z --no-renames -unormal --ignored=matching --ignore-submodules=none".split(" ");

/** The whole worktree if it is merged, and else its stale build output. `busy` is why neither may go now. */
async function litterIn(repository: Git, checkout: Checkout, main: Checkout, busy?: string): Promise<Litter[]> {
  const { path, head, branch = "" } = checkout;
  const git = new Git(path);
  if (existsSync(join(await git.run(["rev-parse", "--absolute-git-dir"]), "locked"))) return [];
  const status = await git.list(STATUS);
  const built = status
    .filter((entry) => /^!! .*\/$/s.test(entry) && BUILD_OUTPUT.test(basename(entry.slice(3))))
    .map((entry) => ({ name: entry.slice(3), ...survey(join(path, entry.slice(3, -1))) }))
    .filter(({ hasRepository }) => !hasRepository);
  const staleMs = loadPreferences(undefined).values["machine.stale_days"] * UNIT_MS.d;
  const stale = built
    .filter(({ newest }) => Date.now() - newest > staleMs)
    .map(({ name, bytes }) => ({
      what: `the stale build output ${join(path, name)}`,
      bytes,
      keptBecause: busy,
      remove: () => rmSync(join(path, name), { recursive: true }),
    }));
  if (!main.branch || !(await isMerged(repository, head, main.head))) return stale;

  // Git has been told not to look at these, so they may hold edits.
  const unseen = (await git.list(["ls-files", "-vz"])).filter((entry) => !entry.startsWith("H"));
  const names = [...status.map((entry) => entry.slice(3)), ...unseen.map((entry) => entry.slice(2))];
  const own = names.filter((name) => !built.some((each) => each.name === name));
  const { bytes, newest } = survey(path);
  const keptBecause =
    busy ||
    (own.length > 0 && `it holds ${listed(own, 3)}`) ||
    (Date.now() - newest < UNIT_MS.d ? "it changed within the last day" : undefined);
  const remove = async (): Promise<void> => {
    await repository.run(["worktree", "remove", path]);
    // A lane's branch stays, so that it can be resumed. So does one whose commits are nowhere else.
    if (branch.startsWith("worktree/") && (await repository.isAncestor(head, main.head))) {
      await repository.run(["update-ref", "-d", `refs/heads/${branch}`, head]);
    }
  };
  return [{ what: `the merged worktree ${path}`, bytes, keptBecause, remove }, ...(keptBecause ? stale : [])];
}

const isOurs = ({ path, branch = "" }: Checkout): boolean =>
  isWithin(realLocation(join(gsdHome(), branch.startsWith("worktree/") ? "side-worktrees" : "trains")), path) ||
  (branch.startsWith("lane/") && existsSync(join(path, "../../.lanes")));

/** Looks at the worktrees of `gsd worktree`, trains and closed lanes, and never at a checkout that the user made. */
export async function worktreeLitter(commonDir: string): Promise<Litter[]> {
  const repository = new Repository({ root: commonDir, commonDir, stateDir: commonDir });
  const [main, ...others] = await repository.checkouts();
  const litter: Litter[] = [];
  for (const checkout of others.filter((each) => isOurs(each) && existsSync(each.path))) {
    const isInUse = foldersInUse()?.some((folder) => isWithin(checkout.path, folder));
    const busy =
      isInUse === false ? undefined : isInUse ? "a process is in it" : "lsof cannot say whether it is in use";
    const unknown = (error: unknown): Litter[] => [
      { what: checkout.path, bytes: 0, keptBecause: oneLine(messageOf(error)) },
    ];
    litter.push(...(await litterIn(repository, checkout, main as Checkout, busy).catch(unknown)));
  }
  return litter;
}

export const machineLitter = (): Litter[] => [
  ...orphans().map(({ pid, name }) => ({
    what: `the orphaned process ${name} (pid ${pid})`,
    bytes: 0,
    // Its id may have passed to another process by now.
    remove: () => orphans([pid]).length > 0 && signalQuietly(pid, "SIGKILL"),
  })),
  ...exitedContainers(loadPreferences(undefined).values["machine.container_labels"]).map(
    ({ id, name, isDisposable }) => ({
      what: `the exited container ${name}`,
      bytes: 0,
      keptBecause: isDisposable ? undefined : "no label marks it as disposable",
      remove(): void {
        if (outputOf("docker", "rm", id) === undefined) throw new UserError("docker did not remove it");
      },
    }),
  ),
];
