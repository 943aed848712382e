/** A run over milestones, from what was asked for to its last record. */

import type { Milestone } from "../core/model.ts";
import { awaitedBy, isUnfinished, runnable } from "../core/queue.ts";
import { type Stop, UserError } from "../core/stops.ts";
import type { Project } from "../git/project.ts";
import { takeWork } from "../store/hold.ts";
import type { RunOptions } from "../store/runs.ts";
import type { Store } from "../store/store.ts";
import { ViewWriter } from "../views/writer.ts";
import { deliveredOn } from "./committed.ts";
import { type Crew, type Invocation, withCrew } from "./crew.ts";
import { sharing } from "./delivery/share.ts";
import { begin, takeInForRun } from "./files/begin.ts";
import { takeInFiles } from "./files/sync.ts";
import { intake, type Request } from "./intake.ts";
import { runMilestone } from "./milestone.ts";
import { ParallelRun, type Work } from "./parallel.ts";
import { openPool } from "./workshop.ts";

export interface Outcome {
  project: Project;
  milestoneId: string | undefined;
  /** Why the run ended short of its goal. Empty where it did not. */
  stops: Stop[];
}

function requireRunnable(store: Store, id: string): void {
  const milestone = store.milestones.get(id);
  const [awaited] = awaitedBy(milestone, store.milestones.heads());
  if (milestone.status === "parked") throw new UserError(`${id} is parked. \`gsd unpark ${id}\` takes it up again.`);
  if (milestone.status === "open" && awaited) {
    throw new UserError(`${id} waits for ${awaited}. Finish that first, or free it with \`gsd queue after ${id}\`.`);
  }
}

/** A request with what else its milestone is to start with. */
export type Order = Request & { seed?: (milestone: Milestone) => Partial<Milestone> };

export async function placeOrder(crew: Crew, order: Order): Promise<string> {
  const { milestones } = crew.store;
  const id = await intake(crew, order);
  if (order.seed) milestones.patch(id, { event: "milestone-seeded" }, order.seed(milestones.get(id)));
  return id;
}

/** With no `order`, stored work is continued. */
export function runEngine(invocation: Invocation, order?: Order): Promise<Outcome> {
  return withCrew(invocation, { mayInit: order !== undefined }, async (crew) => {
    const { project, store, repository, supervisor } = crew;
    const { milestones } = store;
    const pool = openPool(repository, store);
    const views = new ViewWriter(project.root, store);
    const renamed = await takeInForRun(crew);
    crew.options.milestoneId &&= renamed.get(crew.options.milestoneId) ?? crew.options.milestoneId;
    const named = order ? await placeOrder(crew, order) : crew.options.milestoneId;
    if (named) requireRunnable(store, named);
    const asked: RunOptions = {
      ...crew.options,
      milestoneId: named,
      workers: undefined,
      wholeQueue: crew.options.wholeQueue || !named,
    };
    const older = new Set(asked.wholeQueue ? [] : milestones.heads().map(({ id }) => id));
    const runId = supervisor.begin(asked);
    invocation.onAimed?.();

    const taken = new Set<string>();
    const work: Work = (own, id, seat) =>
      sharing(own, id, own.supervisor.onError, async () => {
        if (milestones.get(id).status !== "open") return [];
        await begin(own, id);
        const earlier = await deliveredOn(repository, store, milestones.get(id).start);
        const run = {
          ...own,
          id,
          earlier,
          views,
          pool: pool.atSeat(seat),
          isWindingDown: own.supervisor.isWindingDown,
          get milestone() {
            return milestones.get(id);
          },
        };
        const crashedAt = taken.has(id) ? undefined : crew.crashedAt;
        taken.add(id);
        return runMilestone(run, own.supervisor, invocation.ask, crashedAt);
      });
    const workOn = (id: string, options: RunOptions): Promise<Stop[]> => {
      crew.options = { ...options, milestoneId: id };
      return work(crew, id, 1);
    };
    const isParallel =
      asked.mode === "auto" && asked.wholeQueue && (asked.parallel || crew.preferences["parallel.enabled"]);
    const parallel = isParallel ? new ParallelRun(crew, runId, asked, invocation.ask) : undefined;
    // A run for one spec goes on only to what was queued while it ran.
    const nextInQueue = (): string | undefined => runnable(milestones.heads()).find(({ id }) => !older.has(id))?.id;

    let id = named ?? nextInQueue();
    let stops: Stop[] = [];
    /** Works until the run is over or has to make way. False once it is over. */
    const stretch = async (): Promise<boolean> => {
      const rush = milestones.heads().find(({ isRush, status }) => isRush && status === "open")?.id;
      if (rush && crew.agents) {
        store.runs.aim(runId, { ...asked, milestoneId: id, rushId: rush });
        await workOn(rush, { ...asked, mode: "auto", approve: false, hold: false, only: undefined });
        if (!supervisor.isWindingDown()) milestones.patch(rush, { event: "rush-over" }, { isRush: false });
        return true;
      }
      store.runs.aim(runId, { ...asked, milestoneId: id });
      if (parallel) {
        await parallel.drive(work);
        [id, stops] = parallel.outcome() ?? [id, []];
        return supervisor.isMakingWay;
      }
      if (id) stops = await workOn(id, asked);
      if (supervisor.isMakingWay) return true;
      const following = id && milestones.get(id).status !== "open" && asked.mode === "auto" && nextInQueue();
      if (following) id = following;
      return Boolean(following);
    };
    for (let goesOn = true; goesOn && !supervisor.stop; ) {
      const release = await takeWork(project.stateDir, crew.signal).catch(supervisor.onError);
      supervisor.isMakingWay = false;
      if (release) goesOn = await stretch().finally(release);
    }
    if (supervisor.crash) throw supervisor.crash.error;

    const isOpen = id !== undefined && milestones.get(id).status === "open";
    const halted = isOpen ? supervisor.stop : undefined;
    try {
      store.runs.end(runId, halted);
      if (!milestones.heads().some(isUnfinished)) await pool.drain();
      await takeInFiles(crew);
      store.db.backUp();
    } catch (error) {
      // On a full disk there may be no room even to record that.
      if (halted?.kind !== "disk") throw error;
    }
    return { project, milestoneId: id, stops: halted ? [halted] : isOpen ? stops : [] };
  });
}
