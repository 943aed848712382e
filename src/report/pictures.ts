/** The data behind each view of the web interface and each section of a report. */

import { headOf, taskUnit } from "../core/ids.ts";
import type { Memory } from "../core/memory.ts";
import { proofTable } from "../core/verdicts.ts";
import type { Store } from "../store/store.ts";
import { accountOf, isJudged } from "./account.ts";
import { type Board, type Mark, milestoneBoard } from "./board.ts";
import { spendingBy, totalOf } from "./spending.ts";

export interface Node {
  id: string;
  unitId: string;
  title: string;
  mark: Mark;
  note: string;
  depends: string[];
}

export interface Span {
  unitId: string;
  kind: "plan" | "work" | "check" | "merge" | "wait" | "review" | "failed";
  from: number;
  to: number;
}

const board = (store: Store, id: string): Board => milestoneBoard(store, accountOf(store, id));

export function summaryOf(store: Store, id: string) {
  const account = accountOf(store, id);
  const { rows: _, ...rest } = milestoneBoard(store, account);
  const { attention, tryIt, criteria, target, commit } = account;
  return { ...rest, attention, tryIt, criteria, target, commit };
}

export function graphOf(store: Store, id: string): (Node & { tasks: Node[] })[] {
  const { slices, tasks } = store.milestones.get(id);
  // A slice's own row comes after that of a session which is planning it.
  const rows = new Map(board(store, id).rows.map((row) => [row.unitId, row]));
  const nodeOf = ({ id: own, title, depends }: Pick<Node, "id" | "title" | "depends">): Node => {
    const { mark = "pending", note = "" } = rows.get(`${id}/${own}`) ?? {};
    return { id: own, unitId: `${id}/${own}`, title, mark, note, depends };
  };
  const bySlice = Map.groupBy(tasks, (task) => headOf(task.id));
  return slices.map((slice) => {
    const [node, own] = [nodeOf(slice), (bySlice.get(slice.id) ?? []).map(nodeOf)];
    const isBlocked = node.mark === "pending" && own.some(({ mark }) => mark === "blocked");
    return { ...node, mark: isBlocked ? "blocked" : node.mark, tasks: own };
  });
}

export function proofOf(store: Store, id: string) {
  const milestone = store.milestones.get(id);
  return proofTable([milestone]).rows.map(({ criterion, status, evidence, witnesses }) => ({
    id: criterion.id,
    text: criterion.text,
    status: isJudged(milestone) || status === "waived" ? status : "pending",
    evidence: criterion.waived ?? evidence,
    checks: witnesses.map(({ unitId, task }) => ({ unitId, check: task.check, level: task.proof?.level })),
  }));
}

export function costOf(store: Store, id: string) {
  const attempts = store.attempts.under(id);
  const groups = (["phase", "slice", "model"] as const).map((by) => ({ by, rows: spendingBy(attempts, by) }));
  return { groups, total: totalOf("All", attempts) };
}

/** What a session goes on to at each of these events. With none, it is back at its own work. */
const BEGINS: Record<string, Span["kind"] | undefined> = {
  snapshot: "check",
  "task-checked": "merge",
  "question-asked": "wait",
  "question-settled": undefined,
  "task-returned": undefined,
  "task-stuck": undefined,
  "task-landed": undefined,
};

/** Lanes of sessions, with their checks and merges drawn over them. Times count only while a run was live. */
export function timelineOf(store: Store, id: string): { lanes: Span[][]; ms: number } {
  const attempts = store.attempts.under(id);
  const now = store.runs.live() ? Date.now() : (store.lastActivity() ?? 0);
  const first = attempts[0]?.startedAt ?? now;
  const runs = store.runs.recent(1000);
  const gaps = runs.flatMap(({ startedAt }, at) => {
    const ended = startedAt > first && (runs[at + 1]?.endedAt ?? store.lastActivity(startedAt));
    return ended ? [{ from: Math.max(first, ended), to: startedAt }] : [];
  });
  const clock = (time: number): number =>
    gaps.reduce((left, { from, to }) => left - Math.max(0, Math.min(time, to) - from), time - first);
  const points = Map.groupBy(store.journalUnder(id, Object.keys(BEGINS)), ({ unitId }) => unitId);
  const lanes: { end: number; spans: Span[] }[] = [];
  for (const { unitId, type, startedAt, endedAt, outcome } of attempts) {
    const end = endedAt ?? now;
    // A session that asks also saves its work, which is not checked then.
    const own = (points.get(unitId) ?? [])
      .filter(({ at }) => at >= startedAt && at <= end)
      .filter(({ event }, at, all) => event !== "snapshot" || all[at - 1]?.event !== "question-asked");
    const usual = type === "execute-task" ? "work" : /^(validate|run)-/.test(type) ? "review" : "plan";
    const lane = lanes.find((other) => other.end <= startedAt) ?? { end, spans: [] };
    if (lane.spans.length === 0) lanes.push(lane);
    lane.end = end;
    lane.spans.push({ unitId, kind: outcome === "failed" ? "failed" : usual, from: clock(startedAt), to: clock(end) });
    for (const [at, { event, at: from }] of own.entries()) {
      const kind = BEGINS[event];
      if (kind) lane.spans.push({ unitId, kind, from: clock(from), to: clock(own[at + 1]?.at ?? end) });
    }
  }
  return { lanes: lanes.map(({ spans }) => spans), ms: Math.max(1, ...lanes.map(({ end }) => clock(end))) };
}

const changesOf = (store: Store, id: string) =>
  store.milestones.get(id).tasks.flatMap((task) => {
    const { title, report, proof, status } = task;
    const done = { unitId: taskUnit({ id }, task).id, title, summary: report?.summary, files: proof?.changed ?? [] };
    return status === "landed" ? [done] : [];
  });

export const reportOf = (store: Store, id: string, memories: Memory[]) => ({
  summary: summaryOf(store, id),
  proof: proofOf(store, id),
  graph: graphOf(store, id),
  timeline: timelineOf(store, id),
  cost: costOf(store, id),
  changes: changesOf(store, id),
  knowledge: memories.filter(({ unitId, details }) => headOf(unitId ?? details.scope ?? "") === id),
});

export type Pictures = ReturnType<typeof reportOf>;
