/** The stored shape of a milestone. `docs/architecture.md` defines the words. */

export interface Statement {
  text: string;
  /** The code blocks that follow the statement in the spec. */
  code?: string;
  /** The headings and parent list items above it, joined by " > ". */
  section: string;
}

export interface Criterion extends Statement {
  /** `C3` for a statement of the spec, `R001` for a requirement that the milestone owns. */
  id: string;
  state: "new" | "covered" | "context";
  /** The statement was built and has since left the spec. What is asked now is that it stops applying. */
  removed?: boolean;
  /** The user's reason for dropping it. */
  waived?: string;
}

export const THINKING_LEVELS = ["off", "minimal", "low", "medium", "high", "xhigh", "max"] as const;

export const TASK_KINDS = ["code", "refactor", "docs", "config"] as const;
export type TaskKind = (typeof TASK_KINDS)[number];

/** The file `from` must contain the text `uses`. */
export interface Link {
  from: string;
  uses: string;
}

export interface TaskPlan {
  /** `S01/T02`. */
  id: string;
  title: string;
  do: string;
  files: string[];
  covers: string[];
  check: string;
  depends: string[];
  kind: TaskKind;
  behavior: string[];
  artifacts: string[];
  links: Link[];
}

export interface Supersession {
  what: string;
  why: string;
}

export interface Report {
  summary: string;
  learned: string[];
  supersedes: Supersession[];
  replan?: string;
}

/**
 * `proven`: the check failed before the work and passes after it.
 * `passed`: it passes, and was not expected to fail before.
 * `unverified`: it passes, but that shows nothing.
 * `imported`: another tool's files call it finished, and no check was run.
 */
export interface Proof {
  level: "proven" | "passed" | "unverified" | "imported";
  note?: string;
  /** What the check printed when it failed on the starting tree. */
  failure?: string;
  /** Tests that the task removed, emptied or skipped. */
  weakened: string[];
  changed: string[];
}

export type TaskStatus = "pending" | "working" | "checking" | "ready" | "landed" | "dropped";

export interface Task extends TaskPlan {
  status: TaskStatus;
  /** The commit that the work builds on. */
  base?: string;
  /** The work so far, as one commit. It is the truth unless `holdsWorktree` is set. */
  snapshot?: string;
  worktree?: string;
  /** The worktree has edits that no snapshot holds. */
  holdsWorktree?: boolean;
  /** The commit of the target branch that this task merges. */
  merges?: string;
  /** The tree that git made of that merge by itself, and the files in it that hold conflict markers. */
  merged?: { tree: string; conflicts: string[] };
  /** The planner's check, once a worker has corrected it. */
  plannedCheck?: string;
  report?: Report;
  proof?: Proof;
  /** Units of earlier tasks whose checks this one's check stands in for. */
  replaces?: string[];
  commit?: string;
  /** Why a check could not run, once the worker has had its chances to correct that. */
  stuck?: string;
  dropReason?: string;
}

export interface Slice {
  id: string;
  title: string;
  demo: string;
  depends: string[];
  /** The criteria that a sketch will cover. Absent once the slice has tasks. */
  sketch?: string[];
  /** Made by the engine from findings or a failed merge. */
  repair?: boolean;
  discussed?: boolean;
  reassessed?: boolean;
  tried?: boolean;
  /** The user asked for its UAT to be run, whatever the preferences say. */
  wantsTrying?: boolean;
}

export interface Verdict {
  id: string;
  met: boolean;
  evidence: string;
  /** The user turned the reviewer off, so only the checks stand behind it. */
  unreviewed?: boolean;
}

export interface Review {
  commit: string;
  verdicts: Verdict[];
  /** Titles of the findings, whether or not they became tasks. */
  findings: string[];
  /** Checks that failed on the fresh set-up. No model judged such a round. */
  broken: string[];
  brokenAs?: Record<string, KnownFailure>;
  /** What code measured about the diff. */
  measured: string[];
  /** Work or criteria were added since, or the user asked for another round. */
  outdated?: boolean;
}

/** How a project check failed before the milestone touched anything. */
export interface KnownFailure {
  names: string[];
  output: string;
  /** The user's reason, where the failure is a new one that they accepted. */
  accepted?: string;
}

export interface Baseline {
  checks: string[];
  known: Record<string, KnownFailure>;
  /** The project has neither set-up nor checks, so the plan may bring them. */
  bare: boolean;
  hasCode: boolean;
}

export type UnitType =
  | "draft-spec"
  | "research-milestone"
  | "plan-milestone"
  | "refine-slice"
  | "replan-slice"
  | "reassess-roadmap"
  | "execute-task"
  | "run-uat"
  | "validate-milestone";

/** A piece of model work. Its id starts with its milestone's, or with whatever else groups its costs. */
export interface AnyUnit {
  type: string;
  id: string;
}

export interface Unit extends AnyUnit {
  type: UnitType;
}

export interface ChildRepository {
  path: string;
  branch: string;
  /** Its changes are delivered as staged files, for the user to commit. */
  isUncommitted?: boolean;
}

/** A move of the target branch that was decided and may not have happened yet. */
export interface DeliveryIntent {
  /** The moves that go with it in the repositories of the workspace. */
  children?: (ChildRepository & { from: string; to: string })[];
  from: string;
  to: string;
  /** The milestone's tip afterwards. */
  tip: string;
  final: boolean;
  at: number;
}

/** The pull request by which a milestone is to be delivered. */
export interface PullRecord {
  number: number;
  url: string;
  base: string;
  /** What was pushed, and the milestone's tip and the target's commit from which that was built. */
  commit: string;
  tip: string;
  from: string;
  /** The commit that GitHub says it was merged as. */
  mergedAs?: string;
}

export interface Milestone {
  id: string;
  title: string;
  /** A quick task has one task, and no plan, review or views. */
  kind: "spec" | "quick";
  /** What ties it to its spec: the path, or `text:<hash>`. */
  source: string;
  spec: string;
  /** The line from which a spec is still to be drafted. */
  idea?: string;
  status: "open" | "parked" | "discarded" | "delivered";
  /** Why it was parked or discarded. */
  setAside?: string;
  /** Milestones that must be finished first. */
  dependsOn?: string[];
  /** The live run is to do this before it goes on with its own work. */
  isRush?: boolean;
  /** The user asked for a research unit. */
  wantsResearch?: boolean;
  /** It was planned by GSD 2 or GSD v1. */
  imported?: boolean;
  /** The repositories of the workspace, each with the branch to deliver to. */
  children?: ChildRepository[];
  target: string;
  /** The last commit of the target that the milestone branch contains. Empty while it is only known from files. */
  start: string;
  tip: string;
  /** Where the milestone began until the target moved under it, with nothing landed yet. */
  formerStart?: string;
  /** What `start` was before the first delivery of a part. */
  origin?: string;
  /** The target's history was rewritten, so the milestone branch holds commits that must not return to it. */
  rewritten?: boolean;
  baseline?: Baseline;
  /** The plan's set-up command, for a project that had none. */
  setup?: string;
  /** The first task must land before any other starts. */
  scaffold?: boolean;
  criteria: Criterion[];
  /** The highest criterion number ever given for this spec. */
  lastCriterion: number;
  slices: Slice[];
  tasks: Task[];
  assumptions: string[];
  research?: string;
  /** What the user said when retrying. */
  guidance: string[];
  /** `briefed` is how much of the reason a planner has been shown. */
  replan?: { unit: Unit; reason: string; briefed?: number };
  /** Slices that planners added on their own, after the first plan. */
  addedSlices?: number;
  replans?: number;
  approved?: boolean;
  reviews: Review[];
  /** What `retry` has added to each cap. */
  allowances: Record<string, number>;
  /** What had landed at the last delivery of a part. */
  published?: { tasks: string[]; slices: number };
  delivery?: DeliveryIntent;
  pull?: PullRecord;
  /** The commit on the target, once delivered. */
  commit?: string;
}

export interface Question {
  id: number;
  kind: "decision" | "approval" | "discussion" | "uat" | "interview";
  unitId: string;
  /** The unit that waits for a decision. */
  unitType?: string;
  question: string;
  options: string[];
  /** A person has held the milestone back. Only a person lets it go on, and a run does not ask. */
  isHold?: true;
  /** What each option means. */
  descriptions?: string[];
  /** Several options may be chosen. */
  multiple?: boolean;
  /** The name by which an answers file can find it. */
  key?: string;
  /** The command that goes on once it is answered, where that is not `gsd resume`. */
  resume?: string;
  answer?: string;
}

export interface Failures {
  count: number;
  last: string;
}

/** All that the scheduler needs to know of one milestone. */
export interface State {
  milestone: Milestone;
  questions: Question[];
  /** Failed attempts, by `unitKey`. */
  failures: Record<string, Failures>;
}

export function newMilestone(
  fields: Pick<Milestone, "id" | "title" | "source" | "target"> & Partial<Milestone>,
): Milestone {
  return {
    kind: "spec",
    spec: "",
    status: "open",
    start: "",
    tip: "",
    criteria: [],
    lastCriterion: 0,
    slices: [],
    tasks: [],
    assumptions: [],
    guidance: [],
    reviews: [],
    allowances: {},
    ...fields,
  };
}

export function newTask(fields: Pick<Task, "id" | "title" | "do" | "check"> & Partial<Task>): Task {
  const lists = { files: [], covers: [], depends: [], behavior: [], artifacts: [], links: [] };
  return { status: "pending", kind: "code", ...lists, ...fields };
}

export const withSlice = (milestone: Milestone, id: string | undefined, fields: Partial<Slice>): Milestone => ({
  ...milestone,
  slices: milestone.slices.map((slice) => (slice.id === id ? { ...slice, ...fields } : slice)),
});

export const withOutdatedReviews = (milestone: Milestone): Milestone => ({
  ...milestone,
  reviews: milestone.reviews.map((review) => ({ ...review, outdated: true })),
});
