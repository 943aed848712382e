import type { Preferences } from "../config/settings/table.ts";
import { TOKENS_PER_DOLLAR } from "../core/budget.ts";
import type { Action } from "../core/schedule.ts";
import { Halt, type Stop } from "../core/stops.ts";
import { dollars, messageOf, tokenCount } from "../core/text.ts";
import { sqliteCode } from "../store/database.ts";
import { isHeld } from "../store/hold.ts";
import type { RunOptions } from "../store/runs.ts";
import type { Store } from "../store/store.ts";

const SQLITE_FULL = 13;

const CANCELLED = new Halt("cancelled", "Stopped. The work so far is kept.");
const PAUSED: Stop = { kind: "paused", cause: "Paused.", command: "gsd resume" };

export function asHalt(error: unknown): Halt | undefined {
  if (error instanceof Halt) return error;
  const isFull =
    ["ENOSPC", "EDQUOT"].includes((error as NodeJS.ErrnoException)?.code ?? "") ||
    (error instanceof Error && sqliteCode(error) === SQLITE_FULL);
  return isFull ? new Halt("disk", `The disk is full (${messageOf(error)}). Free some space.`) : undefined;
}

export function describeCeiling(preferences: Preferences, { budget }: RunOptions): string {
  const perAttempt = `${dollars(preferences.per_unit_cost_cap_usd)} or ${preferences.per_unit_turn_cap} turns an attempt`;
  if (budget !== undefined) return `${dollars(budget)} for this milestone; ${perAttempt}`;
  return preferences.budget_ceiling
    ? `${dollars(preferences.budget_ceiling)} for the project; ${perAttempt}`
    : `none (set one with --budget); ${perAttempt}`;
}

/** Decides when a run must wind down or end at once, and remembers why. */
export class Supervisor {
  readonly signal: AbortSignal;
  /** An error that is a bug, to be thrown once everything has ended. */
  crash: { error: unknown } | undefined;
  /** Another terminal needs the work to stand still for a moment. */
  isMakingWay = false;
  private readonly store: Store;
  private readonly preferences: Preferences;
  private readonly abort = new AbortController();
  private halt: Stop | undefined;
  private runId: number | undefined;
  private mayMakeWay = false;
  private isPausing = false;
  private hasWarned = false;
  private parent: Supervisor | undefined;
  private ownControl: (() => string | null) | undefined;

  constructor(store: Store, preferences: Preferences, outer: AbortSignal) {
    this.store = store;
    this.preferences = preferences;
    this.signal = AbortSignal.any([outer, this.abort.signal]);
  }

  /** Why the run is ending early, if it is. */
  get stop(): Stop | undefined {
    const aborted = this.signal.aborted ? (asHalt(this.signal.reason) ?? CANCELLED).stop : undefined;
    return this.halt ?? this.parent?.stop ?? aborted ?? (this.isPausing ? PAUSED : undefined);
  }

  readonly isWindingDown = (): boolean => this.stop !== undefined || this.isMakingWay;

  /** Finished work is still checked and landed when it is only the model that cannot be paid or reached. */
  readonly mayStart = (action: Action): boolean => {
    const { stop } = this;
    if (this.isMakingWay) return false;
    return (
      !stop ||
      (!this.signal.aborted &&
        (stop.kind === "budget" || stop.kind === "provider") &&
        (action.type === "check" || action.type === "land"))
    );
  };

  /** Records the run, which other terminals can then see, pause and stop. */
  begin(options: RunOptions): number {
    this.runId = this.store.runs.begin(options);
    this.mayMakeWay = options.mode !== "errand";
    return this.runId;
  }

  /** One for a milestone of a parallel run. It ends with this one, and can also be paused, stopped or halted alone. */
  forWorker(ownControl: () => string | null): Supervisor {
    const worker = new Supervisor(this.store, this.preferences, this.signal);
    return Object.assign(worker, { parent: this, ownControl, runId: this.runId, mayMakeWay: true });
  }

  /** Looks for `pause` and `stop` from other terminals. */
  readonly pollControl = (): void => {
    const control = this.runId === undefined ? undefined : (this.store.runs.last()?.control ?? this.ownControl?.());
    this.isPausing = control === "pause";
    this.isMakingWay ||= this.mayMakeWay && isHeld(this.store.db.stateDir);
    if (control === "stop") this.abort.abort(CANCELLED);
  };

  /** Gets every error of an action. The loop goes on until all that is running has ended. */
  readonly onError = (error: unknown): undefined => {
    if (this.signal.aborted) return;
    const halt = asHalt(error);
    const isGentle =
      halt?.stop.kind === "provider" ||
      (halt?.stop.kind === "budget" && this.preferences.budget_enforcement === "pause");
    if (!halt) this.crash = { error };
    // A second, harder cause replaces a gentle one, so that nothing more is started.
    if (halt && (!this.halt || !isGentle)) this.halt = halt.stop;
    if (!halt || halt.stop.kind === "disk" || (halt.stop.kind === "budget" && !isGentle)) this.abort.abort(error);
  };

  checkBudget(options: RunOptions): void {
    const budget = this.store.attempts.budget(this.preferences.budget_ceiling, options);
    if (!budget || budget.charge < budget.limit) return;
    const { limit, charge, cost } = budget;
    const unpriced = charge > cost ? ` With no known price, a dollar counts as ${tokenCount(TOKENS_PER_DOLLAR)}.` : "";
    const cause = `The budget of ${dollars(limit)} is used up: ${dollars(charge)} spent.${unpriced}`;
    if (options.budget !== undefined || this.preferences.budget_enforcement !== "warn") {
      throw new Halt("budget", cause, `gsd resume --budget ${Math.max(1, Math.ceil(charge * 2))}`);
    }
    if (!this.hasWarned) {
      this.store.note({ event: "notice", text: `${cause} Going on, as budget_enforcement is warn.` });
    }
    this.hasWarned = true;
  }
}
