/**
 * Lets another terminal change a milestone's commits during a run. It takes the hold; the run sees that, lets its
 * current turns and checks end, and lets go of the work until the hold is given back. Both are locks of the operating
 * system, so neither side can leave the other waiting by dying.
 */
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { isLocked, type Release, tryLock } from "./lock.ts";

const POLL_MS = 50;

const holdFile = (stateDir: string): string => join(stateDir, "hold.lock");
const workFile = (stateDir: string): string => join(stateDir, "work.lock");

export const isHeld = (stateDir: string): boolean => isLocked(holdFile(stateDir));

async function acquire(take: () => Release | undefined, signal: AbortSignal, onWait?: () => void): Promise<Release> {
  for (let tries = 0; ; tries++) {
    const release = take();
    if (release) return release;
    if (tries === 1) onWait?.();
    await sleep(POLL_MS, undefined, { signal });
  }
}

/** For a run: waits until nobody holds the work. */
export const takeWork = (stateDir: string, signal: AbortSignal): Promise<Release> =>
  acquire(() => (isHeld(stateDir) ? undefined : tryLock(workFile(stateDir))), signal);

/** Does `job` while no run is working on a milestone. */
export async function withHold<T>(
  stateDir: string,
  signal: AbortSignal,
  onWait: () => void,
  job: () => Promise<T>,
): Promise<T> {
  const releaseHold = await acquire(() => tryLock(holdFile(stateDir)), signal);
  try {
    const releaseWork = await acquire(() => tryLock(workFile(stateDir)), signal, onWait);
    return await job().finally(releaseWork);
  } finally {
    releaseHold();
  }
}
