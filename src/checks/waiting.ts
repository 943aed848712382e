/** Limits on how long work may take. */
import { setTimeout as sleep } from "node:timers/promises";
import { runInNewContext } from "node:vm";

/** What `work` gives, or undefined if `ms` pass first. Throws on the signal. */
export async function within<T>(ms: number, signal: AbortSignal | undefined, work: Promise<T>): Promise<T | undefined> {
  const over = new AbortController();
  try {
    const either = AbortSignal.any(signal ? [signal, over.signal] : [over.signal]);
    return await Promise.race([work, sleep(Math.min(ms, 2 ** 31 - 1), undefined, { signal: either })]);
  } finally {
    over.abort();
  }
}

/** Waits for `job`, but no longer than `ms`. True where it has not ended by then. */
export async function outlasts(job: unknown, ms: number): Promise<boolean> {
  const ended = Promise.resolve(job).then(() => true);
  return !(await within(ms, undefined, ended));
}

/** Runs code that never yields, such as a pattern that may backtrack without end. Throws after `ms`. */
export const inTime = <T>(ms: number, job: () => T): T => runInNewContext("job()", { job }, { timeout: ms });
