import type { Workshop } from "../workshop.ts";

type Kind = "delivering" | "sending";
type Turn = { end: Promise<unknown>; isOver: boolean };
type Place = Pick<Workshop, "project">;

/** The newest turn of each kind in each project. */
const last = new Map<string, Turn>();

const keyOf = ({ project }: Place, kind: Kind): string => `${kind} ${project.stateDir}`;

/** Runs `job` once the project's earlier jobs of this kind have ended. */
export function inTurn<T>(place: Place, kind: Kind, job: () => Promise<T>): Promise<T> {
  const key = keyOf(place, kind);
  const result = (last.get(key)?.end ?? Promise.resolve()).then(job).finally(() => (turn.isOver = true));
  const turn: Turn = { end: Promise.allSettled([result]), isOver: false };
  last.set(key, turn);
  return result;
}

/** What `look` sees, or undefined where a job of this kind was under way at any time during it. */
export async function betweenTurns<T>(place: Place, kind: Kind, look: () => Promise<T>): Promise<T | undefined> {
  const before = last.get(keyOf(place, kind));
  if (before?.isOver === false) return undefined;
  const seen = await look();
  return last.get(keyOf(place, kind)) === before ? seen : undefined;
}
