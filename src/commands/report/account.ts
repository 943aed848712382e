/** Where a milestone stands: what a run shows live, ends with, and `status` repeats. */

import { describeSpend, type Spend } from "../../core/budget.ts";
import { isSettled } from "../../core/graph.ts";
import { headOf, tailOf } from "../../core/ids.ts";
import type { Milestone } from "../../core/model.ts";
import { awaitsMerge } from "../../core/proposed.ts";
import type { Action } from "../../core/schedule.ts";
import type { Stop } from "../../core/stops.ts";
import { clip, dollars, duration, indent, oneLine, plural, tokenCount } from "../../core/text.ts";
import {
  type CriterionStatus,
  currentReview,
  declaredChanges,
  proofTable,
  wasImportedFinished,
} from "../../core/verdicts.ts";
import { type Count, headOfMilestone } from "../../store/milestones.ts";
import type { RunRecord } from "../../store/runs.ts";
import type { Store } from "../../store/store.ts";
import { workerOf } from "../../store/workers.ts";
import { outlook } from "./outlook.ts";

export interface Pulse {
  id: string;
  tasks: Count;
  spend: Spend;
  running: { unitId: string; doing: string }[];
}

export interface Account extends Pulse {
  title: string;
  state: Milestone["status"] | "running" | "held" | "proposed" | "blocked" | "stopped";
  target: string;
  commit: string | undefined;
  /** The address of its pull request. */
  pull: string | undefined;
  elapsedMs: number;
  steps: (Spend & { type: string; sessions: number })[];
  criteria: Partial<Record<CriterionStatus, number>>;
  /** Finished tasks that came from another tool's files, and were not proven. */
  imported: number;
  tryIt: string[];
  /** What passed, but that a person should look at. */
  attention: string[];
  stops: Stop[];
  next: string;
}

const MOST_LINES = 12;

/** The part that changes from second to second. */
export function pulseOf(store: Store, id: string): Pulse {
  const milestone = store.milestones.get(id);
  const asking = new Set(store.questions.open(id).map(({ unitId }) => unitId));
  const running = store.attempts.unfinished(id).flatMap(({ unitId, type, activity }) => {
    const task =
      type === "execute-task" ? milestone.tasks.find((candidate) => candidate.id === tailOf(unitId)) : undefined;
    const stage = { checking: "being checked", ready: "in the merge queue" }[task?.status as string];
    const doing = asking.has(unitId) ? "waits for an answer" : (stage ?? (activity || "starting"));
    return task && (task.stuck || isSettled(task)) ? [] : [{ unitId, doing: `${task?.title ?? type}: ${doing}` }];
  });
  return { id, tasks: headOfMilestone(milestone).tasks, spend: store.attempts.spend(id), running };
}

function attentionOf(milestone: Milestone): string[] {
  const { tasks, criteria, baseline } = milestone;
  const review = currentReview(milestone);
  const unread = "names no failures, so only the reviewer could compare it with the start";
  return [
    ...criteria.flatMap(({ id, waived }) => (waived === undefined ? [] : [`${id} is waived: ${waived}`])),
    ...tasks.flatMap(({ id, status, proof }) =>
      status === "landed" && proof?.level === "unverified" ? [`${id} is unverified: ${proof.note}`] : [],
    ),
    ...tasks.flatMap(({ id, status, dropReason }) =>
      status === "dropped" ? [`${id} was dropped: ${dropReason}`] : [],
    ),
    ...declaredChanges(tasks),
    ...Object.entries(baseline?.known ?? {}).map(([command, { names, accepted }]) =>
      accepted
        ? `\`${command}\` fails, which you accepted: ${accepted}`
        : `\`${command}\` failed before this work and still does${names.length > 0 ? "" : `. It ${unread}`}`,
    ),
    ...(review?.measured ??
      tasks.flatMap(({ id, proof }) => (proof?.weakened ?? []).map((what) => `${id} weakened ${what}`))),
    ...(milestone.status === "delivered"
      ? (review?.findings ?? []).map((title) => `Left open by the last review: ${title}`)
      : []),
    ...(review ? milestone.assumptions : []).map((text) => `Assumed: ${text}`),
  ];
}

function tryItOf({ id, kind, slices, status, tasks, target }: Milestone): string[] {
  if (status !== "delivered" || kind === "quick" || !target) return [];
  const built = new Set(tasks.filter((task) => task.status === "landed").map((task) => headOf(task.id)));
  const demos = slices.flatMap((slice) => (built.has(slice.id) && slice.demo) || []);
  return built.size > 0 ? [...demos.slice(0, 5), `Step by step: .gsd/milestones/${id}/slices/*/*-UAT.md`] : [];
}

function stateOf(
  milestone: Milestone,
  isLive: boolean,
  ending: Stop | null | undefined,
  next: Action | undefined,
): Account["state"] {
  if (milestone.status !== "open") return milestone.status;
  if (isLive) return "running";
  if (ending) return "stopped";
  if (!next) return awaitsMerge(milestone) ? "proposed" : "blocked";
  return next.type === "deliver" && next.final ? "held" : "open";
}

/** `halted` is what ended the run, where the store could not record it. */
export function accountOf(store: Store, id: string, halted?: Stop): Account {
  const milestone = store.milestones.get(id);
  const { title, target, kind } = milestone;
  const captures = store.notes.waiting("capture").length;
  const isEmpty = kind === "quick" && !milestone.tasks.some((task) => task.commit);
  const commit = isEmpty ? undefined : milestone.commit;
  const runs = store.runs
    .recent(1000)
    .filter(({ options }) => [options.milestoneId, options.rushId, ...(options.workers ?? [])].includes(id));
  const worker = runs[0]?.options.workers && runs[0].options.rushId !== id ? workerOf(store, id) : undefined;
  const isLive = !halted && runs[0] !== undefined && store.runs.live()?.id === runs[0].id && worker?.isActive !== false;
  const decision = outlook(store, id);
  const crashed: Stop | null =
    runs[0]?.endedAt === null && !isLive
      ? { kind: "cancelled", cause: "The last run was killed. Nothing is lost.", command: "gsd resume" }
      : null;
  const ending =
    milestone.status !== "open" || isLive
      ? undefined
      : (halted ?? (worker?.isActive === false ? worker.halt : (runs[0]?.outcome ?? crashed)));
  const stops = [...(ending ? [ending] : []), ...decision.stops];
  const state = stateOf(milestone, isLive, ending, decision.actions[0]);
  const shown = commit ? `git show ${commit.slice(0, 7)}` : "nothing";
  const nextCommands: Partial<Record<Account["state"], string>> = {
    delivered: kind === "spec" ? "gsd verify" : shown,
    running: "gsd status --follow",
    proposed: milestone.pull?.mergedAs ? "git pull, as it is merged" : "merge it on GitHub, then git pull",
    held: "gsd diff, then gsd deliver",
    open: runs.length > 0 ? "gsd resume" : "gsd auto",
    parked: `gsd unpark ${id}`,
    discarded: "gsd queue",
  };
  const endOf = (run: RunRecord, at: number): number => {
    if (at === 0 && isLive) return Date.now();
    return run.endedAt ?? store.lastActivity(runs[at - 1]?.startedAt) ?? run.startedAt;
  };
  const isJudged = currentReview(milestone) || wasImportedFinished(milestone);
  const statuses = isJudged ? Object.groupBy(proofTable([milestone]).rows, ({ status }) => status) : {};
  const pulse = pulseOf(store, id);
  return {
    ...pulse,
    running: isLive ? pulse.running : [],
    title,
    state,
    target,
    commit,
    pull: milestone.pull?.url,
    elapsedMs: runs.reduce((sum, run, at) => sum + endOf(run, at) - run.startedAt, 0),
    steps: store.attempts.spendByStep(id),
    criteria: Object.fromEntries(
      Object.entries(statuses).map(([status, rows]) => [status, (rows as unknown[]).length]),
    ),
    imported: milestone.tasks.filter(({ proof }) => proof?.level === "imported").length,
    tryIt: tryItOf(milestone),
    attention: [
      ...(captures > 0 ? [`${plural(captures, "capture")} to sort: gsd triage`] : []),
      ...(store.fact<string[]>(`unshared ${id}`) ?? []),
      ...store.notices(id, "attention"),
      ...attentionOf(milestone),
    ],
    stops,
    next: nextCommands[state] ?? stops[0]?.command ?? "gsd resume",
  };
}

export const renderPulse = ({ tasks, spend }: Pulse, elapsedMs: number): string =>
  `${tasks.done}/${tasks.total} tasks, ${duration(elapsedMs)}, ${describeSpend(spend)}`;

export const renderStop = ({ cause, command, alternatives = [] }: Stop): string =>
  [cause, `  Run: ${command}`, ...alternatives.map((other) => `  Or:  ${other}`)].join("\n");

export function renderAccount(account: Account): string {
  const { id, title, state, target, commit, tasks, spend, steps, criteria, attention } = account;
  const headline = {
    delivered:
      id.startsWith("Q") && !commit
        ? "closed with no change"
        : `${target ? `delivered to ${target}` : "finished before the import"}${commit ? ` as ${commit.slice(0, 7)}` : ""}`,
    held: `finished, and held back from ${target}`,
    proposed: `finished, and waits in ${account.pull}`,
    open: "not finished",
    stopped: account.stops[0]?.kind === "paused" ? "paused" : undefined,
  }[state as string];
  const step = (part: Account["steps"][number]): string =>
    `${part.type.split("-")[0]} ${spend.cost > 0 ? dollars(part.cost) : tokenCount(part.input + part.output + part.cacheRead + part.cacheWrite).split(" ")[0]}`;
  const counts = (["proven", "reviewed", "unreviewed", "imported", "waived", "unmet"] as const).flatMap((status) =>
    criteria[status] ? `${criteria[status]} ${status}` : [],
  );
  const list = (heading: string, lines: string[]): string | false =>
    lines.length > 0 && `\n${heading}\n${indent(lines.join("\n"))}`;
  const more = attention.length > MOST_LINES ? [`and ${attention.length - MOST_LINES} more: gsd status --json`] : [];
  return [
    `${id} ${title}: ${headline ?? state}`,
    `  Tasks     ${tasks.done} of ${tasks.total} landed${account.imported > 0 ? ` (${account.imported} imported, not proven)` : ""}`,
    counts.length > 0 && `  Criteria  ${counts.join(", ")}`,
    steps.length > 0 &&
      `  Cost      ${describeSpend(spend)}, ${duration(account.elapsedMs)}\n            (${steps.map(step).join(", ")})`,
    list(
      "Running",
      account.running.map(({ unitId, doing }) => `${unitId} ${doing}`),
    ),
    list("Try it", account.tryIt),
    list("Worth a look", [...attention.slice(0, MOST_LINES).map((line) => clip(oneLine(line), 240)), ...more]),
    list("Needs you", account.stops.map(renderStop)),
    `\nNext: ${account.next}`,
  ]
    .filter(Boolean)
    .join("\n");
}
