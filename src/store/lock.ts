/**
 * Locks that the operating system holds for a process, taken through SQLite. They vanish with the process and
 * survive its sleep, so there is no heartbeat and no process id to go stale.
 */
import { mkdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { UserError } from "../core/stops.ts";
import { sqliteCode } from "./database.ts";

const BUSY = 5;

export type Release = () => void;

export const runLockFile = (stateDir: string): string => join(stateDir, "run.lock");

/** Undefined when another holder still has the lock after `waitMs`. */
export function tryLock(file: string, waitMs = 0): Release | undefined {
  mkdirSync(dirname(file), { recursive: true });
  const sqlite = new DatabaseSync(file, { timeout: waitMs });
  try {
    sqlite.exec("PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE");
    return () => sqlite.close();
  } catch (error) {
    sqlite.close();
    if (sqliteCode(error) === BUSY) return undefined;
    throw error;
  }
}

/** Runs `job` with the lock. `busy` tells the user who has it instead. */
export async function withLock<T>(file: string, waitMs: number, busy: string, job: () => T | Promise<T>): Promise<T> {
  const release = tryLock(file, waitMs);
  if (!release) throw new UserError(`${busy} Try again when it is done.`);
  return Promise.try(job).finally(release);
}

export function isLocked(file: string): boolean {
  // The wait outlasts another reader's look, which takes the lock for an instant too.
  const release = tryLock(file, 5);
  release?.();
  return release === undefined;
}
