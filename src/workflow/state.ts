/** A workflow's run as it is stored. Reading it loads nothing but the store. */
import { join } from "node:path";
import type { Spend } from "../core/budget.ts";
import type { AnyUnit, Baseline, Supersession } from "../core/model.ts";
import { UserError } from "../core/stops.ts";
import type { Entry } from "../store/database.ts";
import { isLocked } from "../store/lock.ts";
import type { RunOptions } from "../store/runs.ts";
import type { Store } from "../store/store.ts";
import type { Step, Workflow } from "./definition/model.ts";
import type { Values } from "./definition/params.ts";

export interface StepReport {
  summary: string;
  check?: string;
  mutation?: { path: string; find: string; replace: string };
  supersedes?: Supersession[];
}

export interface StepRun {
  /** The step's id, with `--1`, `--2`... for the items of one that iterates. */
  id: string;
  of: string;
  status: "pending" | "active" | "waiting" | "blocked" | "expanded" | "complete" | "skipped";
  /** What the pattern of `iterate` captured. */
  item?: string[];
  /** The worktree that holds its edits, the commit that they build on, and the run's files as it got them. */
  place?: { worktree: string; base: string; given: Record<string, { size: number; hash: string }> };
  /** Its work as a commit, while that is being moved onto a newer base. */
  moving?: string;
  report?: StepReport;
  /** The question that it waits for. One from a gate comes after its checks have passed. */
  waits?: { question: number; isGate: boolean };
  /** Set once it has changed the project, with what its check was shown to do. */
  landed?: { check?: string; proof?: "red" | "proven" | "passed" };
  /** The files in which it changed the failing test of an earlier step. The user has to approve that. */
  rewrote?: string[];
  round?: number;
  /** Failed attempts that no longer count, because the user resumed it. */
  forgiven?: number;
}

export type FlowOptions = Pick<RunOptions, "model" | "thinking" | "budget" | "bare" | "jobs"> & {
  noGates?: boolean;
  noDeliver?: boolean;
};

export interface FlowRun {
  id: string;
  /** Frozen at the start, so that an edit to the file cannot break a run. */
  workflow: Workflow;
  /** What the user gave, and that with the defaults. */
  given: Values;
  values: Values;
  /** The options that `resume` goes on with. */
  options: FlowOptions;
  title: string;
  stamp: string;
  /** Where its files are, from the top of the user's checkout. */
  folder: string;
  /** `handing` has finished its steps, and its result is with another command. */
  status: "running" | "stopped" | "handing" | "complete" | "cancelled";
  startedAt: number;
  /** The last of the project's runs that worked on it. */
  runId?: number;
  /** The branch to deliver to. Absent in a run that changes nothing. */
  target?: string;
  start: string;
  tip: string;
  baseline?: Baseline;
  /** The milestone that it is about. */
  milestoneId?: string;
  steps: StepRun[];
  /** The step that the engine adds where the finished work fails its checks. */
  mend?: Step;
  /** The quick task that delivers its changes, and the spec that it saved. */
  delivery?: string;
  spec?: string;
}

export const unitOf = (flow: Pick<FlowRun, "id">, step: Pick<StepRun, "id">): AnyUnit => ({
  type: "workflow-step",
  id: `${flow.id}/${step.id}`,
});

/** No file can give a step this id. */
export const MEND = "+mend";

export const definitionOf = ({ workflow, mend }: FlowRun, step: StepRun): Step =>
  (workflow.steps.find(({ id }) => id === step.of) ?? mend) as Step;

/**
 * Whether the project's checks wait for the end of the run. A step that declares nothing of its changes, as in GSD 2's
 * files, may be one of several that only work together, such as the files of a rename.
 */
export const isCheckedLast = ({ id, changes, proof }: Step): boolean => id === MEND || (!changes && !proof);

export const isOver = ({ status }: Pick<StepRun, "status">): boolean =>
  ["complete", "skipped", "expanded"].includes(status);
export const isOpen = ({ status }: FlowRun): boolean => status !== "complete" && status !== "cancelled";
export const tipRef = (id: string): string => `refs/gsd/${id}/tip`;

/** Held by the process that works on the run. */
export const lockFileOf = ({ db }: Store, id: string): string => join(db.stateDir, "workflows", `${id}.lock`);

export const isNamed = ({ id, workflow: { name }, stamp, title }: FlowRun, reference: string): boolean =>
  [id, name, `${name}/${stamp}`, title].some((known) => known.toLowerCase() === reference.toLowerCase());

const RUNS_SEARCHED = 100;

export class Flows {
  private readonly store: Store;

  constructor(store: Store) {
    this.store = store;
  }

  /** Oldest first. */
  all(name = ""): FlowRun[] {
    const query = "SELECT data FROM workflows WHERE ?1 IN ('', name) ORDER BY seq";
    const flows = this.store.db.all<{ data: string }>(query, name).map(({ data }): FlowRun => JSON.parse(data));
    return flows.map((flow) =>
      flow.status === "handing" && this.isHandedOver(flow) ? { ...flow, status: "complete" } : flow,
    );
  }

  /**
   * Whether another command, such as `deliver`, has finished what the run handed on. Where its own hand-over did that
   * and was killed at the very end, the run stays open, so that repeating the command does not start it anew.
   */
  private isHandedOver({ delivery, spec, runId = 0 }: FlowRun): boolean {
    const head = this.store.milestones.heads().findLast(({ id, source }) => id === delivery || source === spec);
    const later = this.store.runs
      .recent(RUNS_SEARCHED)
      .filter(({ id, options }) => id > runId && options.mode !== "errand");
    return (head?.status === "delivered" && later.length > 1) || head?.status === "discarded";
  }

  get(id: string): FlowRun {
    return JSON.parse(this.store.db.get<{ data: string }>("SELECT data FROM workflows WHERE id = ?", id)?.data ?? "");
  }

  /** The newest run with this id, `name/timestamp`, name or slug. With no reference, the newest unfinished one. */
  find(reference: string | undefined, name = ""): FlowRun {
    const matching = this.all(name).filter((flow) => (reference ? isNamed(flow, reference) : isOpen(flow)));
    const found = matching.findLast(isOpen) ?? matching.at(-1);
    if (found) return found;
    const what = reference ? `run "${reference}"` : "unfinished run";
    throw new UserError(`There is no ${what}. \`gsd ${name || "workflow"} list\` shows the runs.`);
  }

  save(flow: FlowRun, entry: Entry): void {
    const upsert =
      "INSERT INTO workflows (id, name, data) VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET data = excluded.data";
    this.store.db.change({ unitId: flow.id, ...entry }, () =>
      this.store.db.run(upsert, flow.id, flow.workflow.name, JSON.stringify(flow)),
    );
  }

  patch(id: string, entry: Entry, fields: Partial<FlowRun>): void {
    this.store.db.change({ event: "workflow-read" }, () => this.save({ ...this.get(id), ...fields }, entry));
  }

  patchStep(id: string, stepId: string, entry: Entry, fields: Partial<StepRun>): void {
    this.store.db.change({ event: "workflow-read" }, () => {
      const steps = this.get(id).steps.map((step) => (step.id === stepId ? { ...step, ...fields } : step));
      this.patch(id, { unitId: `${id}/${stepId}`, ...entry }, { steps });
    });
  }
}

export interface FlowOutline {
  id: string;
  name: string;
  /** The run as GSD 2 names it: `name/timestamp`. */
  run: string;
  slug: string;
  status: FlowRun["status"];
  folder: string;
  spend: Spend;
  steps: { id: string; title: string; status: StepRun["status"]; summary?: string; proof?: string }[];
}

export const outlineOf = (store: Store, flow: FlowRun): FlowOutline => ({
  id: flow.id,
  name: flow.workflow.name,
  run: `${flow.workflow.name}/${flow.stamp}`,
  slug: flow.title,
  status: flow.status === "running" && !isLocked(lockFileOf(store, flow.id)) ? "stopped" : flow.status,
  folder: flow.folder,
  spend: store.attempts.spend(flow.id),
  steps: flow.steps.map((step) => ({
    id: step.id,
    title: step.item?.[0] ?? definitionOf(flow, step).name,
    status: step.status,
    summary: step.report?.summary,
    proof: step.landed?.check && step.landed.proof,
  })),
});

/** The workflow that is the project's live run, which `pause` and `stop` reach. */
export function liveFlowId(store: Store): string | undefined {
  const repeat = store.runs.live()?.options.repeat;
  return repeat?.command === "workflow" ? (repeat.args as { run?: string }).run : undefined;
}

/** The runs that have begun and not ended. One whose result waits for `deliver` shows as that quick task. */
export const unfinishedOutlines = (store: Store): FlowOutline[] =>
  new Flows(store)
    .all()
    .filter(({ status }) => status === "running" || status === "stopped")
    .map((flow) => outlineOf(store, flow));

/** The steps of the workflow that is running now, for a dashboard. */
export function liveOutline(store: Store): FlowOutline | undefined {
  const id = liveFlowId(store);
  return id ? outlineOf(store, new Flows(store).get(id)) : undefined;
}
