/** What another terminal wants of one milestone in a parallel run, and why its work last ended. */
import type { Stop } from "../core/stops.ts";
import type { Store } from "./store.ts";

export type WorkerControl = "pause" | "stop" | "resume" | "merge";

export const CONTROLS = "worker control ";

export const controlOf = (store: Store, id: string): WorkerControl | null => store.fact(CONTROLS + id) ?? null;

export const control = (store: Store, id: string, wish: WorkerControl | null): void =>
  store.setFact(CONTROLS + id, wish);

export interface WorkerRecord {
  runId: number;
  isActive: boolean;
  halt?: Stop;
}

export const workerOf = (store: Store, id: string): WorkerRecord | undefined => store.fact(`worker ${id}`);

export const recordWorker = (store: Store, id: string, record: WorkerRecord): void =>
  store.setFact(`worker ${id}`, record);

/** The milestones that the live run is working on. */
export function activeIds(store: Store): string[] {
  const live = store.runs.live();
  const { workers, milestoneId } = live?.options ?? {};
  return workers?.filter((id) => workerOf(store, id)?.isActive) ?? (milestoneId ? [milestoneId] : []);
}
