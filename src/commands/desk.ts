import { UserError } from "../core/stops.ts";
import { type Crew, withCrew } from "../engine/crew.ts";
import type { Store } from "../store/store.ts";
import type { Context } from "./command.ts";
import { takeInPlans } from "./open-store.ts";

/** Opens the project for a change that needs no model, beside any live run. */
export async function atDesk<T>({ cwd, signal }: Context, job: (crew: Crew) => T | Promise<T>): Promise<T> {
  await takeInPlans(cwd);
  return withCrew({ cwd, signal, options: { mode: "errand" } }, { isAside: true, noModel: true }, async (crew) =>
    job(crew),
  );
}

/** What the user typed, as one text. */
export function textOf(words: string[] | undefined, missing: string): string {
  const text = words?.join(" ").trim();
  if (!text) throw new UserError(missing);
  return text;
}

export const whatNext = (store: Store): string =>
  store.runs.live() ? "The live run takes it from here." : "Next: gsd auto";

export const WAITING_FOR_RUN = "Waiting for the run's current turns and checks to end.";
