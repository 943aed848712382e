import { existsSync, globSync, lstatSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { logsDir } from "../checks/commands.ts";
import { UserError } from "../core/stops.ts";
import { plural } from "../core/text.ts";
import { openPool } from "../engine/workshop.ts";
import type { Project } from "../git/project.ts";
import { Repository } from "../git/repository.ts";
import { runLockFile, tryLock } from "../store/lock.ts";
import type { Store } from "../store/store.ts";
import { transcriptFile } from "../store/transcripts.ts";

export interface Leftover {
  what: string;
  bytes: number;
  remove(): void;
}

function sizeOf(path: string): number {
  const stat = lstatSync(path, { throwIfNoEntry: false });
  return stat?.isDirectory()
    ? readdirSync(path).reduce((sum, name) => sum + sizeOf(join(path, name)), 0)
    : (stat?.size ?? 0);
}

function files(noun: string, paths: string[]): Leftover[] {
  const bytes = paths.reduce((sum, path) => sum + sizeOf(path), 0);
  const remove = (): void => void paths.map((path) => rmSync(path, { recursive: true, force: true }));
  return paths.length > 0 ? [{ what: plural(paths.length, noun), bytes, remove }] : [];
}

const matching = (cwd: string, glob: string): string[] => globSync(glob, { cwd }).map((name) => join(cwd, name));

/** Only what can be made again or is history. A worktree with unsaved edits is never among them. */
export function findLeftovers(project: Project, store: Store, isRunning = store.runs.live() !== undefined): Leftover[] {
  const { stateDir } = project;
  if (!existsSync(stateDir)) return [];
  const delivered = store.milestones.heads().filter(({ status }) => status === "delivered");
  const transcripts = delivered
    .flatMap(({ id }) => store.attempts.under(id))
    .map((attempt) => transcriptFile(stateDir, attempt));
  const idle = isRunning ? [] : openPool(new Repository(project), store).idle();
  return [
    ...idle.map((worktree) => ({
      what: `the idle worktree ${worktree.cwd}`,
      bytes: sizeOf(worktree.cwd),
      remove: () => worktree.remove(),
    })),
    ...files("delivered transcript", transcripts.filter(existsSync)),
    ...files("command log", matching(logsDir(stateDir), "*.log")),
    ...files("temporary folder", matching(stateDir, "tmp/*")),
  ];
}

/** Until the end of the block that uses this, no run is going on and none can start. */
export function lockOutRuns({ stateDir }: Project): Disposable {
  const unlock = tryLock(runLockFile(stateDir), 100);
  if (!unlock) throw new UserError("A run is going on in this project. Wait for it, or end it with `gsd stop`.");
  return { [Symbol.dispose]: unlock };
}

export function applyCleanup(project: Project, store: Store): Leftover[] {
  using _lock = lockOutRuns(project);
  const leftovers = findLeftovers(project, store, false);
  for (const leftover of leftovers) leftover.remove();
  return leftovers;
}
