/** A run over milestones, from what was asked for to its last record. */
import type { Stop } from "../core/stops.ts";
import type { Project } from "../git/project.ts";
import { ViewWriter } from "../views/writer.ts";
import { deliveredOn } from "./committed.ts";
import { type Invocation, withCrew } from "./crew.ts";
import { intake, type Request } from "./intake.ts";
import { runMilestone } from "./milestone.ts";
import type { Run } from "./run.ts";
import { openPool } from "./workshop.ts";

export interface Outcome {
  project: Project;
  milestoneId: string | undefined;
  /** Why the run ended short of its goal. Empty where it did not. */
  stops: Stop[];
}

/** With no `request`, stored work is continued. */
export function runEngine(invocation: Invocation, request?: Request): Promise<Outcome> {
  return withCrew(invocation, { mayInit: request !== undefined }, async (crew) => {
    const { project, store, repository, supervisor } = crew;
    const pool = openPool(repository, store);
    const views = new ViewWriter(project.root, store);
    const openIds = (): string[] =>
      store.milestones
        .heads()
        .filter(({ status }) => status === "open")
        // A blocked quick task must not hold up the milestones.
        .sort((a, b) => b.kind.localeCompare(a.kind))
        .map(({ id }) => id);
    const named = request ? await intake(crew, request) : crew.options.milestoneId;
    crew.options = { ...crew.options, milestoneId: named };
    const runId = supervisor.begin(crew.options);
    invocation.onAimed?.();
    let stops: Stop[] = [];
    for (const id of named ? [named] : openIds()) {
      crew.options = { ...crew.options, milestoneId: id };
      store.runs.aim(runId, crew.options);
      if (store.milestones.get(id).status === "delivered") break;
      const earlier = await deliveredOn(repository, store, store.milestones.get(id).start);
      const run: Run = {
        ...crew,
        ...{ id, earlier, pool, views, isWindingDown: supervisor.isWindingDown },
        get milestone() {
          return store.milestones.get(id);
        },
      };
      stops = await runMilestone(run, supervisor, invocation.ask, crew.crashedAt);
      if (run.milestone.status === "open" || supervisor.stop || crew.options.mode !== "auto") break;
    }
    const halted = stops.length > 0 ? supervisor.stop : undefined;
    try {
      store.runs.end(runId, halted);
      if (openIds().length === 0) await pool.drain();
      store.db.backUp();
    } catch (error) {
      // On a full disk there may be no room even to record that.
      if (halted?.kind !== "disk") throw error;
    }
    return { project, milestoneId: crew.options.milestoneId, stops };
  });
}
