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

const files = (noun: string, paths: string[]): Leftover[] =>
  paths.length === 0
    ? []
    : [
        {
          what: plural(paths.length, noun),
          bytes: paths.reduce((sum, path) => sum + sizeOf(path), 0),
          remove: () => void paths.map((path) => rmSync(path, { recursive: true, force: true })),
        },
      ];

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
    ...files(
      "command log",
      globSync("*.log", { cwd: logsDir(stateDir) }).map((name) => join(logsDir(stateDir), name)),
    ),
    ...files(
      "temporary folder",
      globSync("tmp/*", { cwd: stateDir }).map((name) => join(stateDir, name)),
    ),
  ];
}

/** Runs `job` with no run going, and none able to start. */
export function withoutRun<T>({ stateDir }: Project, job: () => T): T {
  const unlock = tryLock(runLockFile(stateDir), 100);
  if (!unlock) throw new UserError("A run is going on in this project. Wait for it, or end it with `gsd stop`.");
  try {
    return job();
  } finally {
    unlock();
  }
}

export const applyCleanup = (project: Project, store: Store): Leftover[] =>
  withoutRun(project, () => {
    const leftovers = findLeftovers(project, store, false);
    for (const leftover of leftovers) leftover.remove();
    return leftovers;
  });
