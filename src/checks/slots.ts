import { statfsSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { gsdHome } from "../config/paths.ts";
import { oneAtATime } from "../core/serial.ts";
import { Halt, UserError } from "../core/stops.ts";
import { type Release, tryLock } from "../store/lock.ts";
import { type Notice, notices, type Posted, post } from "../store/presence.ts";

const DISK_FLOOR_BYTES = 100 << 20;
const MEMORY_FLOOR_BYTES = 512 << 20;
const POLL_MS = 100;
/** A waiter that has not looked for this long is suspended, and holds nobody up. */
const ABSENT_MS = 5000;

/** Set for a command that holds a slot: the folder of a queue of one, in which all that it starts shares that slot. */
export const INNER_SLOTS = "GSD_SLOT_FOLDER";

/** What `gsd slot status` shows of a request. */
export interface Claim {
  kind: string;
  cwd?: string;
  command?: string;
  isUrgent?: boolean;
}
type Ticket = Claim & { alone: boolean; queuedAt: number; startedAt?: number };

export function freeBytes(path: string): number {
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
  readonly folder: string;
  readonly count: number;
  private readonly availableMemory: () => number;
  /** This process's requests are served in order. */
  private readonly inOrder = oneAtATime();
  private wake: (() => void) | undefined;

  constructor(folder: string, count = availableParallelism(), availableMemory = process.availableMemory) {
    this.folder = folder;
    this.count = count;
    this.availableMemory = availableMemory;
  }

  /** Runs `job` in one slot, or `alone` in all of them. */
  async hold<T>(
    alone: boolean,
    signal: AbortSignal,
    job: () => Promise<T>,
    claim: Claim = { kind: "check" },
  ): Promise<T> {
    const held: Release[] = [];
    let ticket: Posted<Ticket> | undefined;
    try {
      await this.inOrder(() => {
        ticket = post<Ticket>(this.folder, { ...claim, alone, queuedAt: Date.now() }, claim.isUrgent ? 0 : 1);
        return this.acquire(alone, held, signal, ticket);
      });
      ticket?.update({ startedAt: Date.now() });
      return await job();
    } finally {
      ticket?.withdraw();
      for (const release of held) release();
      this.wake?.();
    }
  }

  /** Those that run and those that wait, in the order in which they are served. */
  tickets(matters?: (ticket: Notice<Ticket>) => boolean): Generator<Notice<Ticket>> {
    return notices(this.folder, matters);
  }

  /** Nobody is ahead, or there is room for them too. */
  private isTurnOf(own: string, alone: boolean): boolean {
    const counts = ({ id, startedAt, updatedAt }: Notice<Ticket>): boolean =>
      id !== own && (startedAt !== undefined || (id < own && Date.now() - updatedAt < ABSENT_MS));
    const others = [...this.tickets(counts)];
    const hasRoom = others.length < this.usable() && !alone && !others.some((other) => other.alone);
    return hasRoom || others.every(({ startedAt }) => startedAt);
  }

  /** When memory is short, only the first slot is given out. */
  private usable(): number {
    return this.availableMemory() < MEMORY_FLOOR_BYTES ? 1 : this.count;
  }

  private async acquire(alone: boolean, held: Release[], signal: AbortSignal, ticket: Posted<Ticket>): Promise<void> {
    const take = (slot: number): boolean => {
      const release = tryLock(join(this.folder, `${slot}.lock`));
      if (release) held.push(release);
      return release !== undefined;
    };
    for (;;) {
      signal.throwIfAborted();
      // A collector that has begun goes on, as those ahead may be waiting for what it holds.
      const isNext = held.length > 0 || this.isTurnOf(ticket.id, alone);
      if (isNext && alone) {
        // Everyone collects the slots in the same order, so two collectors cannot wait for each other.
        while (held.length < this.count && take(held.length));
        if (held.length === this.count) return;
      } else if (isNext) {
        for (let slot = 0, usable = this.usable(); slot < usable; slot++) if (take(slot)) return;
      }
      await Promise.race([sleep(POLL_MS), new Promise<void>((wake) => (this.wake = wake))]);
      ticket.update();
    }
  }
}

/** The queue of everything that uses this `GSD_HOME`. */
export function machineSlots(): Slots {
  const { GSD_SLOTS: count, [INNER_SLOTS]: inner } = process.env;
  if (count && !/^[1-9]\d{0,2}$/.test(count.trim())) {
    throw new UserError(`GSD_SLOTS must be a whole number from 1 to 999, not "${count}".`);
  }
  return inner ? new Slots(inner, 1) : new Slots(join(gsdHome(), "slots"), count ? Number(count) : undefined);
}
