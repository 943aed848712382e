import { isOutOfAttempts } from "./caps.ts";
import { finishedSlices, hasLanded, isSettled, landedOf, remainingPaths } from "./graph.ts";
import { headOf, taskUnit, unitKey } from "./ids.ts";
import { isManifest } from "./manifests.ts";
import type { Milestone, Slice, State, Task, Unit } from "./model.ts";
import { awaitsMerge } from "./proposed.ts";
import { awaitsAnswer, checkCannotRun, outOfAttempts, type Stop, unmetCriteria } from "./stops.ts";
import { turnsOf } from "./turns.ts";
import { currentReview, unmetOf } from "./verdicts.ts";

export interface Policy {
  /** Worker sessions at once. */
  jobs: number;
  /** Slices at once, where that is limited. */
  slices?: number;
  research: boolean;
  approve: boolean;
  discussSlices: boolean;
  reassess: boolean;
  uat: boolean;
  /** How much must land before it goes to the target branch. */
  cadence: "task" | "slice" | "milestone";
  deliver: boolean;
}

/** An action with a `unit` needs a model; the others are the engine's own. */
export type Action =
  | { type: "write" | "plan" | "uat" | "validate"; unit: Unit }
  | { type: "work"; unit: Unit; taskId: string }
  /** `isAlone` where nothing else can run. It then has the merge queue's worktree too. */
  | { type: "check"; taskId: string; isAlone?: boolean }
  | { type: "land"; taskIds: string[] }
  | { type: "ask"; kind: "approval" | "discussion"; unitId: string }
  | { type: "deliver"; final: boolean };

export interface Decision {
  /** What may start now, in the order in which it should. */
  actions: Action[];
  /** What waits for the user. */
  stops: Stop[];
}

class Scheduler {
  readonly actions: Action[] = [];
  readonly stops: Stop[];
  private readonly state: State;
  private readonly milestone: Milestone;
  private readonly running: Action[];
  private readonly policy: Policy;
  private readonly finished: Slice[];
  /** Ids of the tasks and slices that nothing has to wait for. */
  private readonly done: Set<string>;
  private readonly hasTurn: (slice: Slice) => boolean;

  constructor(state: State, running: Action[], policy: Policy) {
    this.state = state;
    this.milestone = state.milestone;
    this.running = running;
    this.policy = policy;
    this.stops = state.questions.map(awaitsAnswer);
    this.finished = finishedSlices(state.milestone);
    this.done = new Set([...this.finished, ...state.milestone.tasks.filter(isSettled)].map(({ id }) => id));
    this.hasTurn = turnsOf(state, this.done, policy.slices);
  }

  decide(): void {
    if (this.milestone.status !== "open") return;
    const mayStart = !this.reshape() && this.approved();
    this.integrate();
    if (mayStart) this.prepareSlices();
    this.work(mayStart);
    if (mayStart && this.running.length + this.actions.length === 0) this.conclude();
    const [first, second] = this.actions;
    if (first?.type === "check" && !second && this.running.length === 0) {
      first.isAlone = !this.milestone.tasks.some(({ status }) => status === "ready");
    }
  }

  private has(...types: Action["type"][]): boolean {
    return [...this.running, ...this.actions].some(({ type }) => types.includes(type));
  }

  /** Whether a unit has neither an open question nor used up its attempts. */
  private isFree(unit: Unit): boolean {
    if (this.state.questions.some(({ unitType, unitId }) => unitType === unit.type && unitId === unit.id)) return false;
    const failures = this.state.failures[unitKey(unit)];
    if (!failures || !isOutOfAttempts(this.state, unit)) return true;
    this.stops.push(outOfAttempts(unit, failures));
    return false;
  }

  /** The planning that must come before more tasks start. */
  private reshaper(): Unit | undefined {
    const { id, criteria, research, replan, slices, idea, wantsResearch } = this.milestone;
    if (idea !== undefined) return { type: "draft-spec", id };
    if (wantsResearch) return { type: "research-milestone", id };
    if (criteria.some(({ state, waived }) => state === "new" && waived === undefined)) {
      return { type: this.policy.research && research === undefined ? "research-milestone" : "plan-milestone", id };
    }
    if (replan) return replan.unit;
    const unseen = this.finished.find(({ reassessed, repair }) => !reassessed && !repair);
    const wanted = this.policy.reassess && unseen && this.finished.length < slices.length;
    return wanted ? { type: "reassess-roadmap", id: `${id}/${unseen.id}` } : undefined;
  }

  private reshape(): boolean {
    const unit = this.reshaper();
    if (!unit) return false;
    // Planning that is stuck holds up no task that is already planned.
    if (!this.isFree(unit)) return this.milestone.tasks.length === 0;
    if (!this.has("plan", "write", "validate", "deliver")) {
      this.actions.push({
        type: unit.type === "research-milestone" || unit.type === "draft-spec" ? "write" : "plan",
        unit,
      });
    }
    return true;
  }

  private asked(kind: "approval" | "discussion", unitId: string): void {
    const isOpen = this.state.questions.some((question) => question.kind === kind && question.unitId === unitId);
    if (!isOpen && !this.has("ask")) this.actions.push({ type: "ask", kind, unitId });
  }

  private approved(): boolean {
    if (this.state.questions.some(({ kind }) => kind === "approval")) return false;
    if (!this.policy.approve || this.milestone.approved) return true;
    this.asked("approval", this.milestone.id);
    return false;
  }

  /** Checks, the merge queue and deliveries of a part. The last two move the tip, so they take turns. */
  private integrate(): void {
    const { tasks, published = { tasks: [], slices: 0 } } = this.milestone;
    for (const task of tasks) {
      if (task.status === "checking" && !task.stuck && !this.isBusy(task)) {
        this.actions.push({ type: "check", taskId: task.id });
      }
    }
    if (this.has("land", "deliver") || this.running.some((action) => action.type === "check" && action.isAlone)) return;
    const { cadence, deliver } = this.policy;
    const isDue =
      landedOf(this.milestone).length > published.tasks.length &&
      (cadence === "task" || (cadence === "slice" && this.finished.length > published.slices));
    const hasUnstarted =
      tasks.some(({ status }) => status === "pending") || this.milestone.slices.some(({ sketch }) => sketch);
    const isMerging = tasks.some((task) => task.merges && !isSettled(task));
    const taskIds = tasks.filter((task) => task.status === "ready" && !this.isBusy(task)).map(({ id }) => id);
    if (deliver && isDue && !isMerging && this.milestone.kind === "spec") {
      this.actions.push({ type: "deliver", final: false });
    }
    // At the end of the plan nothing waits for a landing, so the last tasks go as one batch.
    else if (taskIds.length > 0 && !(this.has("check") && !hasUnstarted)) this.actions.push({ type: "land", taskIds });
  }

  private isBusy(task: Task): boolean {
    return this.running.some((action) =>
      action.type === "land" ? action.taskIds.includes(task.id) : "taskId" in action && action.taskId === task.id,
    );
  }

  private isOpen(slice: Slice): boolean {
    const mayBegin = !this.policy.discussSlices || slice.discussed || slice.repair;
    return Boolean(mayBegin) && slice.depends.every((id) => this.done.has(id));
  }

  private prepareSlices(): void {
    for (const slice of this.milestone.slices) {
      const id = `${this.milestone.id}/${slice.id}`;
      if (this.done.has(slice.id)) {
        const unit: Unit = { type: "run-uat", id };
        if (this.needsTrying(slice) && this.isFree(unit) && !this.has("uat")) this.actions.push({ type: "uat", unit });
      } else if (!this.isOpen(slice)) {
        if (slice.depends.every((need) => this.done.has(need))) this.asked("discussion", id);
      } else if (slice.sketch && this.hasTurn(slice) && !this.scaffoldTask()) {
        const unit: Unit = { type: "refine-slice", id };
        if (this.isFree(unit) && !this.has("plan")) this.actions.push({ type: "plan", unit });
      }
    }
  }

  private needsTrying({ tried, repair, wantsTrying }: Slice): boolean {
    return !tried && (wantsTrying || (this.policy.uat && this.milestone.kind === "spec" && !repair));
  }

  /** The task that must land before anything else begins, while there is one. */
  private scaffoldTask(): Task | undefined {
    const { scaffold, tasks } = this.milestone;
    if (!scaffold || hasLanded(this.milestone)) return undefined;
    const unfinished = tasks.filter((task) => !isSettled(task));
    return unfinished.find(({ status }) => status !== "pending") ?? this.due(unfinished)[0];
  }

  private due(tasks: Task[]): Task[] {
    const mayWork = (slice: Slice): boolean => this.isOpen(slice) && !slice.sketch && this.hasTurn(slice);
    const open = new Set(this.milestone.slices.filter(mayWork).map(({ id }) => id));
    return tasks.filter(
      ({ id, status, depends }) =>
        status === "pending" && open.has(headOf(id)) && depends.every((need) => this.done.has(need)),
    );
  }

  private work(mayStart: boolean): void {
    const { milestone, policy } = this;
    const live = milestone.tasks.filter((task) => {
      if (isSettled(task)) return false;
      if (task.stuck) this.stops.push(checkCannotRun(taskUnit(milestone, task), task.stuck));
      return !task.stuck && this.isFree(taskUnit(milestone, task));
    });
    const begun = live.filter(({ status }) => status !== "pending");
    let places = policy.jobs - this.running.filter(({ type }) => type === "work").length;
    const start = (task: Task): void => {
      this.actions.push({ type: "work", unit: taskUnit(milestone, task), taskId: task.id });
      places--;
    };
    for (const task of begun) if (places > 0 && task.status === "working" && !this.isBusy(task)) start(task);
    if (!mayStart || places <= 0) return;

    const inFlight = [...begun, ...live.filter((task) => task.status === "pending" && this.isBusy(task))];
    const claimed = new Set(inFlight.flatMap(({ files }) => files));
    // Checks hold worktrees too, so slow checks must not let sessions run far ahead of them.
    places = Math.min(places, 2 * policy.jobs - inFlight.filter(({ status }) => status !== "ready").length);
    for (const task of this.startable(live)) {
      if (places <= 0) break;
      if (this.isBusy(task) || task.files.some((file) => claimed.has(file) && !isManifest(file))) continue;
      for (const file of task.files) claimed.add(file);
      start(task);
    }
  }

  /** Pending tasks whose dependencies have landed, the one with the longest path behind it first. */
  private startable(live: Task[]): Task[] {
    const due = this.due(live);
    const scaffold = this.scaffoldTask();
    if (scaffold) return due.filter((task) => task === scaffold);
    if (due.length < 2) return due;
    const paths = remainingPaths(this.milestone);
    return due.sort((a, b) => (paths.get(b.id) ?? 0) - (paths.get(a.id) ?? 0));
  }

  private conclude(): void {
    const { milestone } = this;
    const isBuilt =
      this.finished.length === milestone.slices.length && !this.finished.some((slice) => this.needsTrying(slice));
    if (!isBuilt || this.reshaper()) return;
    if (milestone.kind === "spec") {
      const review = currentReview(milestone);
      const unit: Unit = { type: "validate-milestone", id: milestone.id };
      if (!review) {
        if (this.isFree(unit)) this.actions.push({ type: "validate", unit });
        return;
      }
      const unmet = unmetOf(milestone, review);
      if (unmet.length + review.broken.length > 0) this.stops.push(unmetCriteria(milestone.id, unmet, review));
    }
    if (this.stops.length > 0 || awaitsMerge(milestone)) return;
    if (this.policy.deliver) this.actions.push({ type: "deliver", final: true });
  }
}

/** What may start now, given what is running. With no actions and nothing running, the run is over. */
export function decide(state: State, running: Action[], policy: Policy): Decision {
  const scheduler = new Scheduler(state, running, policy);
  scheduler.decide();
  return { actions: scheduler.actions, stops: scheduler.stops };
}

/**
 * How many worktrees are worth setting up while the models think: one for each worker during planning, and once all
 * workers are busy, one for each task that will start while theirs are checked.
 */
export function worktreesWanted({ baseline, criteria, tasks }: Milestone, running: Action[], { jobs }: Policy): number {
  if (baseline?.bare) return 0;
  const working = running.flatMap((action) => (action.type === "work" ? action.taskId : []));
  if (working.length === jobs) {
    const waiting = tasks.filter(
      ({ id, status, depends }) => status === "pending" && depends.length === 0 && !working.includes(id),
    );
    return jobs + Math.min(jobs, waiting.length);
  }
  return running.some(({ type }) => type === "plan") ? Math.min(jobs, criteria.length) : 0;
}
