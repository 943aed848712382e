import { statfsSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Halt } from "../core/stops.ts";
import { type Release, tryLock } from "../store/lock.ts";

const DISK_FLOOR_BYTES = 100 << 20;
const MEMORY_FLOOR_BYTES = 512 << 20;
const POLL_MS = 100;

function freeBytes(path: string): number {
  const { bavail, bsize } = statfsSync(path);
  return bavail * bsize;
}

export function requireDiskSpace(path: string): void {
  const free = freeBytes(path);
  if (free < DISK_FLOOR_BYTES) {
    throw new Halt(
      "disk",
      `The disk that holds ${path} is full: ${Math.floor(free / 2 ** 20)} MB are left. Free some space.`,
    );
  }
}

/** One slot for each core, shared through lock files by every run that uses the same folder. */
export class Slots {
  private readonly folder: string;
  private readonly count: number;
  private readonly availableMemory: () => number;
  /** This process's requests are served in order. */
  private queue: Promise<unknown> = Promise.resolve();
  private wake: (() => void) | undefined;

  constructor(folder: string, count = availableParallelism(), availableMemory = process.availableMemory) {
    this.folder = folder;
    this.count = count;
    this.availableMemory = availableMemory;
  }

  /** Runs `job` in one slot, or `alone` in all of them. */
  async hold<T>(alone: boolean, signal: AbortSignal, job: () => Promise<T>): Promise<T> {
    const held: Release[] = [];
    const turn = this.queue.then(() => this.acquire(alone, held, signal));
    this.queue = turn.catch(() => undefined);
    try {
      await turn;
      return await job();
    } finally {
      for (const release of held) release();
      this.wake?.();
    }
  }

  private async acquire(alone: boolean, held: Release[], signal: AbortSignal): Promise<void> {
    const take = (slot: number): boolean => {
      const release = tryLock(join(this.folder, `${slot}.lock`));
      if (release) held.push(release);
      return release !== undefined;
    };
    for (;;) {
      signal.throwIfAborted();
      if (alone) {
        // Everyone collects the slots in the same order, so two collectors cannot wait for each other.
        while (held.length < this.count && take(held.length));
        if (held.length === this.count) return;
      } else {
        // When memory is short, only the first slot is given out.
        const usable = this.availableMemory() < MEMORY_FLOOR_BYTES ? 1 : this.count;
        for (let slot = 0; slot < usable; slot++) if (take(slot)) return;
      }
      await Promise.race([sleep(POLL_MS), new Promise<void>((wake) => (this.wake = wake))]);
    }
  }
}
