/** Model work that belongs to no milestone. It has the same transcripts, limits, guards and costs as any unit. */

import type { ToolSpec } from "../agent/roles.ts";
import type { Assignment, SessionEnd } from "../agent/runner.ts";
import { unitKey } from "../core/ids.ts";
import type { AnyUnit } from "../core/model.ts";
import { Notes } from "../memory/notes.ts";
import type { Crew } from "./crew.ts";
import type { Supervisor } from "./supervisor.ts";

export type Errand<Tools extends Record<string, ToolSpec>> = Pick<
  Assignment<Tools>,
  "role" | "stage" | "model" | "cwd" | "endings" | "tools"
> & {
  unit: AnyUnit;
  /** What the user sees when it starts. */
  title: string;
  /** `failure` is how the last attempt ended, if one failed. */
  brief(failure: string | undefined): string | Promise<string>;
};

/**
 * Starts or continues the unit's attempt, and closes it if it fails. One that was accepted stays open, so that the
 * caller can post to it and run it again, until the caller closes it.
 */
export async function runErrand<Tools extends Record<string, ToolSpec>>(
  crew: Pick<Crew, "project" | "store" | "secrets" | "agents"> & { supervisor: Pick<Supervisor, "isWindingDown"> },
  { unit, title, brief, ...rest }: Errand<Tools>,
): Promise<SessionEnd> {
  const { project, store, secrets, agents, supervisor } = crew;
  if (!agents) throw new Error(`${unitKey(unit)} was started in a run with no model`);
  const failure = store.attempts.failuresOf(unit)?.last;
  await new Notes(project.root, store, secrets).adopt();
  const end = await agents.run({
    ...rest,
    attempt: store.attempts.resume(unit, title),
    isRetry: failure !== undefined,
    brief: async () => brief(failure),
    shouldYield: supervisor.isWindingDown,
  });
  if (end.kind === "failed") store.attempts.close(unit, "failed", end.reason);
  return end;
}
