import type { Workshop } from "../workshop.ts";

const last = new Map<string, Promise<unknown>>();

/** Runs `job` once the project's earlier jobs of this kind have ended. */
export function inTurn<T>({ project }: Workshop, kind: "delivering" | "sending", job: () => Promise<T>): Promise<T> {
  const key = `${kind} ${project.stateDir}`;
  const turn = (last.get(key) ?? Promise.resolve()).then(job);
  last.set(key, Promise.allSettled([turn]));
  return turn;
}
