/** Several milestone loops in one run. Each has a supervisor of its own, so what stops one leaves the others going. */
import { setTimeout as sleep } from "node:timers/promises";
import type { Preferences } from "../config/settings/table.ts";
import { runnable } from "../core/queue.ts";
import { decide } from "../core/schedule.ts";
import { Halt, type Stop, UserError } from "../core/stops.ts";
import { dollars } from "../core/text.ts";
import type { RunOptions } from "../store/runs.ts";
import { CONTROLS, control, controlOf, recordWorker } from "../store/workers.ts";
import type { Crew } from "./crew.ts";
import type { Asker } from "./loop.ts";
import { policyOf } from "./run.ts";

const POLL_MS = 200;

/** Takes the milestone in the crew's options as far as it goes, in the engine worktree of this seat. */
export type Work = (crew: Crew, id: string, seat: number) => Promise<Stop[]>;

function workerPreferences(preferences: Preferences): Preferences {
  const { "parallel.worker_model": model, "parallel.merge_strategy": strategy } = preferences;
  return {
    ...preferences,
    ...(model && { "models.execution": model }),
    ...(strategy === "per-slice" && { "git.collapse_cadence": "slice" }),
    // One checkout cannot follow two branches.
    ...(preferences["git.isolation"] === "branch" && { "git.isolation": "worktree" }),
  };
}

export class ParallelRun {
  /** Why each milestone's work ended. Empty where it reached its goal. */
  private readonly ended = new Map<string, Stop[]>();
  private readonly crew: Crew;
  private readonly runId: number;
  private readonly asked: RunOptions;
  private readonly hold: boolean;
  private readonly ask: Asker | undefined;
  private readonly preferences: Preferences;
  private readonly members = new Set<string>();
  private readonly halted = new Set<string>();

  constructor(crew: Crew, runId: number, asked: RunOptions, ask: Asker | undefined) {
    this.crew = crew;
    this.runId = runId;
    this.asked = asked;
    this.hold = asked.hold || crew.preferences["parallel.auto_merge"] !== "auto";
    this.ask = ask;
    this.preferences = workerPreferences(crew.preferences);
    crew.store.forgetFacts(CONTROLS);
  }

  private hasWork(id: string, hold: boolean): boolean {
    const policy = policyOf(this.preferences, { ...this.asked, hold });
    return decide(this.crew.store.state(id), [], policy).actions.length > 0;
  }

  /** One that was blocked starts again by itself once it has an answer or a retry. */
  private isDue(id: string): boolean {
    const wish = controlOf(this.crew.store, id);
    if (wish) return wish === "resume" || wish === "merge";
    if (this.ended.has(id)) return !this.halted.has(id) && this.hasWork(id, this.hold);
    const { parallel: named = [] } = this.asked;
    return named.length === 0 || named.includes(id) || this.members.has(id);
  }

  private readonly checkCeiling = (): void => {
    const ceiling = this.preferences["parallel.budget_ceiling"];
    if (!ceiling) return;
    const spent = [...this.members].reduce((sum, id) => sum + this.crew.store.attempts.spend(id).charge, 0);
    if (spent < ceiling) return;
    const cause = `The parallel budget of ${dollars(ceiling)} is used up: ${dollars(spent)} spent.`;
    throw new Halt("budget", cause, `gsd prefs parallel.budget_ceiling ${Math.ceil(spent * 2)} && gsd resume`);
  };

  private async isMergeAgreed({ supervisor, store }: Crew, id: string): Promise<boolean> {
    const withdraw = new AbortController();
    const poll = setInterval(() => {
      supervisor.pollControl();
      if (supervisor.isWindingDown() || controlOf(store, id)) withdraw.abort();
    }, POLL_MS);
    const question = `${id} is finished. Deliver it to ${store.milestones.get(id).target}?`;
    const options = ["yes", "no"];
    const asked = this.ask?.({ id: 0, kind: "approval", unitId: id, question, options }, withdraw.signal);
    return /^y(es)?$/i.test((await Promise.resolve(asked).finally(() => clearInterval(poll))) ?? "");
  }

  private async runWorker(id: string, seat: number, work: Work): Promise<void> {
    const { crew, runId, preferences } = this;
    const { store } = crew;
    const options = { ...this.asked, milestoneId: id, hold: this.hold && controlOf(store, id) !== "merge" };
    const supervisor = crew.supervisor.forWorker(() => controlOf(store, id));
    control(store, id, null);
    this.members.add(id);
    recordWorker(store, id, { runId, isActive: true });
    store.runs.aim(runId, { ...this.asked, milestoneId: id, workers: [...this.members] });
    const own = await crew.hire({ supervisor, options, preferences }, this.checkCeiling);
    const stops = await work(own, id, seat).catch((error) =>
      supervisor.onError(error instanceof UserError ? new Halt("environment", error.message) : error),
    );
    if (supervisor.crash) throw supervisor.crash.error;
    const isOpen = store.milestones.get(id).status === "open";
    const isHeld = isOpen && options.hold && !supervisor.isWindingDown() && this.hasWork(id, false);
    const mayAsk = isHeld && preferences["parallel.auto_merge"] === "confirm" && !this.asked.hold;
    if (mayAsk && (await this.isMergeAgreed(own, id))) control(store, id, "merge");

    const halt = isOpen ? supervisor.stop : undefined;
    recordWorker(store, id, { runId, isActive: false, halt });
    this.halted[halt ? "add" : "delete"](id);
    this.ended.set(id, halt ? [halt] : (stops ?? []));
    crew.supervisor.isMakingWay ||= supervisor.isMakingWay;
    if (halt?.kind === "disk") crew.supervisor.onError(new Halt(halt.kind, halt.cause));
  }

  /** The milestone that most needs the user, with its stops. */
  outcome(): [string, Stop[]] | undefined {
    const open = [...this.ended].filter(([id]) => this.crew.store.milestones.get(id).status === "open");
    return open.find(([, stops]) => stops.length > 0) ?? open[0] ?? [...this.ended].at(-1);
  }

  /** Ends when no milestone can go on, or the whole run has to stop or make way. */
  async drive(work: Work): Promise<void> {
    const { store, supervisor } = this.crew;
    const seats = new Map<number, { id: string; job: Promise<unknown> }>();
    const fill = (): void => {
      supervisor.pollControl();
      for (let seat = 1; seat <= this.preferences["parallel.max_workers"] && !supervisor.isWindingDown(); seat++) {
        if (seats.has(seat)) continue;
        const taken = [...seats.values()].map(({ id }) => id);
        const heads = runnable(store.milestones.heads());
        const id = heads.find((head) => !taken.includes(head.id) && this.isDue(head.id))?.id;
        if (!id) return;
        const job = this.runWorker(id, seat, work).catch((error) => {
          this.halted.add(id);
          supervisor.onError(error);
        });
        seats.set(seat, { id, job: job.finally(() => seats.delete(seat)) });
      }
    };
    for (fill(); seats.size > 0; fill())
      await Promise.race([sleep(POLL_MS), ...[...seats.values()].map(({ job }) => job)]);
  }
}
