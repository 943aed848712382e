import { existsSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { Halt, UserError } from "../core/stops.ts";
import type { Crew } from "../engine/crew.ts";
import { UNIT_MARKER } from "../guard/environment.ts";
import { withHold } from "../store/hold.ts";
import type { Store } from "../store/store.ts";
import type { Context } from "./command.ts";
import { takeInPlans } from "./open-store.ts";

/** Opens the project for a change that needs no model, beside any live run. */
export async function atDesk<T>({ cwd, signal }: Context, job: (crew: Crew) => T | Promise<T>): Promise<T> {
  await takeInPlans(cwd);
  const { withCrew } = await import("../engine/crew.ts");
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

/** Whether what the user typed is meant as a spec's file, and not as an idea. */
export const namesFile = (cwd: string, text: string): boolean =>
  /^\S+\.(md|txt)$/i.test(text) || (existsSync(resolve(cwd, text)) && statSync(resolve(cwd, text)).isFile());

/** Does `job` while any live run stands still. */
export function held<T>(store: Store, { signal, say }: Context, job: () => Promise<T>): Promise<T> {
  // The run would wait for the unit's turn to end, and the unit for the run.
  if (process.env[UNIT_MARKER]) throw new UserError("A unit cannot hold up the run that it works for.");
  const onWait = (): void => say("Waiting for the run's current turns and checks to end.");
  return withHold(store.db.stateDir, signal, onWait, job).catch((error) => {
    throw error.name === "AbortError" ? new Halt("cancelled", "Stopped. Nothing was changed.") : error;
  });
}
