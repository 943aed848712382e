/** All that a live view shows, in one value. */

import { type Spend, tokensOf } from "../core/budget.ts";
import { finishedSlices, tasksBySlice } from "../core/graph.ts";
import { headOf, tailOf, taskUnit, unitKey } from "../core/ids.ts";
import type { Milestone, Question, Task } from "../core/model.ts";
import { isUnfinished } from "../core/queue.ts";
import type { Stop } from "../core/stops.ts";
import { duration, indent, oneLine } from "../core/text.ts";
import type { Attempt } from "../store/attempts.ts";
import type { Count } from "../store/milestones.ts";
import { CHECKS_FACT, type RunRecord } from "../store/runs.ts";
import type { Store } from "../store/store.ts";
import { activeIds } from "../store/workers.ts";
import { type FlowOutline, liveOutline } from "../workflow/state.ts";
import { type Account, accountOf, renderStop } from "./account.ts";
import { amountOf, cached, cacheHitsOf, inAll, type Projection } from "./figures.ts";
import { estimateOf, milestoneInHand } from "./outlook.ts";

export type Mark = "done" | "active" | "waiting" | "blocked" | "dropped" | "pending";

export interface Row {
  /** The unit whose transcript belongs to it. */
  unitId: string;
  label: string;
  depth: number;
  mark: Mark;
  note: string;
}

export interface Board {
  id: string;
  title: string;
  state: Account["state"] | "pausing" | "paused";
  tasks: Count;
  rows: Row[];
  /** The sessions and checks under way, with their latest action. */
  active: Row[];
  checks: string[];
  mergeQueue: string[];
  questions: Question[];
  stops: Stop[];
  spend: Spend;
  elapsedMs: number;
  projected?: Projection;
  captures: number;
  queued: number;
}

export const GLYPHS: Record<Mark, string> = {
  done: "✓",
  active: "▸",
  waiting: "◇",
  blocked: "!",
  dropped: "-",
  pending: "·",
};

function treeOf(store: Store, milestone: Milestone, isLive: boolean, stops: Stop[]): Row[] {
  const activity = new Map(
    store.attempts.unfinished(milestone.id).map((attempt) => [attempt.unitId, attempt.activity]),
  );
  const asking = new Set(store.questions.open(milestone.id).map(({ unitId }) => unitId));
  const failures = store.attempts.failures(milestone.id);
  const stateOf = (task: Task, unitId: string): [Mark, string] => {
    if (task.status === "landed") return ["done", task.proof?.level ?? ""];
    if (task.status === "dropped") return ["dropped", task.dropReason ?? ""];
    if (asking.has(unitId)) return ["blocked", "waits for your answer"];
    const failure = failures[unitKey(taskUnit(milestone, task))];
    if (task.stuck || (failure && stops.some(({ command }) => command.endsWith(unitId))))
      return ["blocked", oneLine(task.stuck ?? failure?.last ?? "")];
    if (task.status === "pending") return ["pending", task.depends.length > 0 ? `after ${task.depends.join(" ")}` : ""];
    if (task.status === "ready") return ["waiting", "in the merge queue"];
    if (!isLive) return ["waiting", "begun"];
    return [
      "active",
      task.status === "checking" ? `checking: ${oneLine(task.check)}` : activity.get(unitId) || "starting",
    ];
  };
  const finished = new Set(finishedSlices(milestone));
  const bySlice = tasksBySlice(milestone);
  return milestone.slices.flatMap((slice): Row[] => {
    const tasks = (bySlice.get(slice.id) ?? []).map((task): Row => {
      const { id: unitId } = taskUnit(milestone, task);
      const [mark, note] = stateOf(task, unitId);
      return { unitId, label: `${tailOf(task.id)} ${task.title}`, depth: 1, mark, note };
    });
    const mark = finished.has(slice) ? "done" : tasks.some((task) => task.mark === "active") ? "active" : "pending";
    const note = slice.sketch
      ? "a sketch"
      : mark === "pending" && slice.depends.length > 0
        ? `after ${slice.depends.join(" ")}`
        : "";
    return [
      { unitId: `${milestone.id}/${slice.id}`, label: `${slice.id} ${slice.title}`, depth: 0, mark, note },
      ...tasks,
    ];
  });
}

const STEP_MARKS = {
  complete: "done",
  skipped: "dropped",
  active: "active",
  waiting: "waiting",
  blocked: "blocked",
  pending: "pending",
} as const;

/** A workflow's steps. One that has become its items shows as those. */
const stepRows = ({ id: run, steps }: FlowOutline, sessions: Row[]): Row[] =>
  steps.flatMap(({ id, title, status, proof }) => {
    const unitId = `${run}/${id}`;
    const activity = sessions.find((session) => session.unitId === unitId)?.note;
    const note = { active: activity, waiting: "waits for your answer", complete: proof }[status as string] ?? "";
    return status === "expanded"
      ? []
      : { unitId, label: `${id} ${oneLine(title)}`, depth: 0, mark: STEP_MARKS[status], note };
  });

function projectionOf(store: Store, milestone: Milestone, spend: Spend): Projection | undefined {
  if (milestone.status !== "open" || milestone.slices.length === 0) return undefined;
  const { cost, tokens, ms } = estimateOf(store, milestone);
  const middle = ([low, high]: [number, number]): number => Math.sqrt(low * high);
  return { cost: cost && spend.cost + middle(cost), tokens: tokensOf(spend) + middle(tokens), ms: middle(ms) };
}

const sessionRow = ({ type, unitId, activity }: Attempt): Row => ({
  unitId,
  label: `${type} ${unitId}`,
  depth: 0,
  mark: "active",
  note: activity || "starting",
});

/** What every board shows of the project as a whole. */
const surroundings = (store: Store, id: string, live: RunRecord | undefined) => ({
  checks: (live && store.fact<string[]>(CHECKS_FACT)) || [],
  questions: store.questions.open(),
  captures: store.notes.waiting("capture").length,
  queued: store.milestones.heads().filter((head) => isUnfinished(head) && head.id !== id).length,
});

function errandBoard(store: Store, live: RunRecord): Board {
  const milestones = new Set(store.milestones.heads().map(({ id }) => id));
  const sessions = store.attempts
    .open()
    .filter(({ unitId }) => !milestones.has(headOf(unitId)))
    .map(sessionRow);
  const flow = liveOutline(store);
  const steps = flow && stepRows(flow, sessions);
  const counted = steps?.filter(({ mark }) => mark !== "dropped") ?? [];
  return {
    ...surroundings(store, "", live),
    id: "",
    title: flow ? `${flow.id} ${flow.name}` : (live.options.repeat?.command ?? "gsd"),
    state: live.control === "pause" ? "pausing" : "running",
    tasks: { done: counted.filter(({ mark }) => mark === "done").length, total: counted.length },
    rows: steps ?? sessions,
    active: steps?.filter(({ mark }) => mark === "active") ?? sessions,
    mergeQueue: [],
    stops: [],
    spend: flow?.spend ?? store.attempts.spendAfter(live.startedAt),
    elapsedMs: Date.now() - live.startedAt,
  };
}

export function milestoneBoard(store: Store, { id, title, state, tasks, spend, elapsedMs, stops }: Account): Board {
  const live = store.runs.live();
  const milestone = store.milestones.get(id);
  const sessions = (live ? store.attempts.unfinished(id) : [])
    .filter(({ type }) => type !== "execute-task")
    .map(sessionRow);
  const tree = treeOf(store, milestone, state === "running", stops);
  const busy = tree
    .filter(({ depth, mark }) => depth === 1 && mark === "active")
    .map((row) => ({ ...row, depth: 0, label: `${headOf(tailOf(row.unitId))}/${row.label}` }));
  const isPausing = state === "running" && live?.control === "pause";
  return {
    ...surroundings(store, id, live),
    id,
    title,
    state: isPausing ? "pausing" : stops[0]?.kind === "paused" ? "paused" : state,
    tasks,
    rows: [...sessions, ...tree],
    active: [...sessions, ...busy],
    mergeQueue: milestone.tasks.filter(({ status }) => status === "ready").map((task) => task.id),
    stops: stops.filter(({ kind }) => kind !== "question" && kind !== "paused"),
    spend,
    elapsedMs,
    projected: projectionOf(store, milestone, spend),
  };
}

/**
 * Of the named milestone, else of what is running or was last worked on. Undefined in a project with no work. In a
 * parallel run, the figures are the first milestone's, and the others follow it with theirs.
 */
export function boardOf(store: Store, named?: string): Board | undefined {
  const live = named ? undefined : store.runs.live();
  if (live?.options.mode === "errand") return errandBoard(store, live);
  const workers = live?.options.workers ? activeIds(store) : [];
  const ids = workers.length > 0 ? workers : [named ?? milestoneInHand(store) ?? []].flat();
  const boards = ids.map((id) => milestoneBoard(store, accountOf(store, id)));
  const [first, ...others] = boards;
  if (!first || others.length === 0) return first;
  const heading = ({ id, title, tasks, spend }: Board): Row => {
    const note = `${tasks.done}/${tasks.total} tasks, ${amountOf(spend)}`;
    return { unitId: `${id}/`, label: `${id} ${title}`, depth: 0, mark: "active", note };
  };
  return {
    ...first,
    title: `${first.title} (beside ${others.map(({ id }) => id).join(", ")})`,
    rows: boards.flatMap((board) => [heading(board), ...board.rows.map((row) => ({ ...row, depth: row.depth + 1 }))]),
    active: boards.flatMap(({ id, active }) =>
      active.map((row) => (row.label.includes(id) ? row : { ...row, label: `${id}/${row.label}` })),
    ),
    mergeQueue: boards.flatMap(({ id, mergeQueue }) => mergeQueue.map((task) => `${id}/${task}`)),
    stops: boards.flatMap(({ stops }) => stops),
    queued: first.queued - others.length,
  };
}

export function figuresOf({ spend, elapsedMs, projected }: Board): string[] {
  return [
    amountOf(spend) + (projected ? ` of about ${inAll(projected)}` : ""),
    ...(cacheHitsOf(spend) === undefined ? [] : [`${cached(spend)} cached`]),
    duration(elapsedMs) + (projected ? `, about ${duration(projected.ms).replace(/(?<=m) \d+s/, "")} left` : ""),
  ];
}

export function renderBoard(board: Board): string {
  const { id, title, state, tasks, rows, checks, mergeQueue, questions, stops } = board;
  return [
    `${id} ${title}: ${state}, ${tasks.done}/${tasks.total} tasks`.trim(),
    figuresOf(board).join("; "),
    ...rows.map(({ depth, mark, label, note }) =>
      indent(`${GLYPHS[mark]} ${label}${note && ` (${note})`}`, "  ".repeat(depth + 1)),
    ),
    ...checks.map((check) => `Checking: ${oneLine(check)}`),
    ...(mergeQueue.length > 0 ? [`Merge queue: ${mergeQueue.join(" ")}`] : []),
    ...questions.map((question) => `Question ${question.id}: ${question.question}`),
    ...stops.map(renderStop),
  ].join("\n");
}
