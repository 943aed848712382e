import { oneAtATime, type Serial } from "../../core/serial.ts";
import type { Workshop } from "../workshop.ts";

type Kind = "delivering" | "sending";
type Place = Pick<Workshop, "project">;
type Turns = { queue: Serial; given: number; ended: number };

const all = new Map<string, Turns>();

function turnsAt({ project }: Place, kind: Kind): Turns {
  const key = `${kind} ${project.stateDir}`;
  const turns = all.get(key) ?? { queue: oneAtATime(), given: 0, ended: 0 };
  all.set(key, turns);
  return turns;
}

/** Runs `job` once the project's earlier jobs of this kind have ended. */
export function inTurn<T>(place: Place, kind: Kind, job: () => Promise<T>): Promise<T> {
  const turns = turnsAt(place, kind);
  turns.given++;
  return turns.queue(job).finally(() => turns.ended++);
}

/** What `look` sees, or undefined where a job of this kind was under way at any time during it. */
export async function betweenTurns<T>(place: Place, kind: Kind, look: () => Promise<T>): Promise<T | undefined> {
  const turns = turnsAt(place, kind);
  const { ended } = turns;
  const seen = turns.given === ended ? await look() : undefined;
  return turns.given === ended ? seen : undefined;
}
