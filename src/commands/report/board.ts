/** All that a live view shows, in one value. */
import { estimate, type Spend, tokensOf } from "../../core/budget.ts";
import { finishedSlices, tasksBySlice } from "../../core/graph.ts";
import { headOf, tailOf, taskUnit, unitKey } from "../../core/ids.ts";
import type { Milestone, Question, Task } from "../../core/model.ts";
import { isUnfinished } from "../../core/queue.ts";
import type { Stop } from "../../core/stops.ts";
import { dollars, duration, indent, oneLine, tokenCount } from "../../core/text.ts";
import type { Count } from "../../store/milestones.ts";
import { CHECKS_FACT } from "../../store/runs.ts";
import type { Store } from "../../store/store.ts";
import { activeIds } from "../../store/workers.ts";
import { type FlowOutline, liveOutline } from "../../workflow/state.ts";
import { type Account, accountOf, renderStop } from "./account.ts";
import { activeHead, planningBasis } from "./outlook.ts";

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
  /** The share of prompt tokens that came from a cache. */
  cacheHits: number | undefined;
  elapsedMs: number;
  /** Spend in all, and time left, if the rest goes as the finished tasks did. */
  projected?: { cost: number | undefined; tokens: number; ms: number };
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

export function cacheHitsOf({ input, cacheRead, cacheWrite }: Spend): number | undefined {
  const prompt = input + cacheRead + cacheWrite;
  return prompt > 0 ? cacheRead / prompt : undefined;
}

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

function projectionOf(store: Store, milestone: Milestone, spend: Spend): Board["projected"] {
  if (milestone.status !== "open" || milestone.slices.length === 0) return undefined;
  const { policy, price = { input: 0, output: 0, cacheRead: 0 } } = planningBasis(store);
  const { cost, tokens, ms } = estimate(milestone, policy.jobs, price, store.attempts.history());
  const middle = ([low, high]: [number, number]): number => Math.sqrt(low * high);
  return { cost: cost && spend.cost + middle(cost), tokens: tokensOf(spend) + middle(tokens), ms: middle(ms) };
}

function singleBoard(store: Store, named: string | undefined): Board | undefined {
  const heads = store.milestones.heads();
  const live = store.runs.live();
  const isErrand = !named && live?.options.mode === "errand";
  const id =
    named ??
    live?.options.rushId ??
    live?.options.milestoneId ??
    activeHead(store, heads)?.id ??
    store.runs.last()?.options.milestoneId ??
    heads.at(-1)?.id;
  const sessions = (live ? store.attempts.open() : [])
    .filter(({ type, unitId }) =>
      isErrand ? !heads.some((head) => head.id === headOf(unitId)) : type !== "execute-task" && headOf(unitId) === id,
    )
    .map(
      ({ type, unitId, activity }): Row => ({
        unitId,
        label: `${type} ${unitId}`,
        depth: 0,
        mark: "active",
        note: activity || "starting",
      }),
    );
  const common = {
    checks: (live && store.fact<string[]>(CHECKS_FACT)) || [],
    questions: store.questions.open(),
    captures: store.notes.waiting("capture").length,
    queued: heads.filter((head) => isUnfinished(head) && head.id !== id).length,
  };
  const pausing = live?.control === "pause" ? "pausing" : undefined;
  if (isErrand) {
    const flow = liveOutline(store);
    const steps = flow && stepRows(flow, sessions);
    const counted = steps?.filter(({ mark }) => mark !== "dropped") ?? [];
    const spend = flow?.spend ?? store.attempts.spendAfter(live.startedAt);
    const elapsedMs = Date.now() - live.startedAt;
    const own = {
      id: "",
      title: flow ? `${flow.id} ${flow.name}` : (live.options.repeat?.command ?? "gsd"),
      tasks: { done: counted.filter(({ mark }) => mark === "done").length, total: counted.length },
      mergeQueue: [],
      stops: [],
    };
    return {
      ...common,
      ...own,
      state: pausing ?? "running",
      rows: steps ?? sessions,
      active: steps?.filter(({ mark }) => mark === "active") ?? sessions,
      spend,
      cacheHits: cacheHitsOf(spend),
      elapsedMs,
    };
  }
  if (!id) return undefined;
  const milestone = store.milestones.get(id);
  const { title, state, tasks, spend, elapsedMs, stops } = accountOf(store, id);
  const tree = treeOf(store, milestone, state === "running", stops);
  const busy = tree.filter(({ depth, mark }) => depth === 1 && mark === "active");
  return {
    ...{ ...common, id, title, tasks, spend, elapsedMs },
    state: (state === "running" && pausing) || (stops[0]?.kind === "paused" ? "paused" : state),
    rows: [...sessions, ...tree],
    active: [
      ...sessions,
      ...busy.map((row) => ({ ...row, depth: 0, label: `${headOf(tailOf(row.unitId))}/${row.label}` })),
    ],
    mergeQueue: milestone.tasks.filter(({ status }) => status === "ready").map((task) => task.id),
    stops: stops.filter(({ kind }) => kind !== "question" && kind !== "paused"),
    cacheHits: cacheHitsOf(spend),
    projected: projectionOf(store, milestone, spend),
  };
}

/**
 * Of the named milestone, else of what is running or was last worked on. Undefined in a project with no work. In a
 * parallel run, the figures are the first milestone's, and the others follow it with theirs.
 */
export function boardOf(store: Store, named?: string): Board | undefined {
  const ids = !named && store.runs.live()?.options.workers ? activeIds(store) : [];
  const boards = (ids.length > 0 ? ids : [named]).flatMap((id) => singleBoard(store, id) ?? []);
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

export const amountOf = (spend: Spend): string => (spend.cost > 0 ? dollars(spend.cost) : tokenCount(tokensOf(spend)));

export const percent = (share: number): string => `${Math.round(100 * share)}%`;

export function figuresOf({ spend, cacheHits, elapsedMs, projected }: Board): string[] {
  const inAll = projected && (projected.cost === undefined ? tokenCount(projected.tokens) : dollars(projected.cost));
  return [
    amountOf(spend) + (inAll ? ` of about ${inAll}` : ""),
    ...(cacheHits === undefined ? [] : [`${percent(cacheHits)} cached`]),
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
