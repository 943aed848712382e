import { setTimeout as sleep } from "node:timers/promises";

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
