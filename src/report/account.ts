/** Where a milestone stands: what a run shows live, ends with, and `status` repeats. */

import { describeSpend, type Spend } from "../core/budget.ts";
import { isSettled } from "../core/graph.ts";
import { headOf, tailOf } from "../core/ids.ts";
import type { Milestone } from "../core/model.ts";
import { awaitsMerge } from "../core/proposed.ts";
import type { Action } from "../core/schedule.ts";
import type { Stop } from "../core/stops.ts";
import { clip, dollars, duration, oneLine, plural } from "../core/text.ts";
import {
  type CriterionStatus,
  currentReview,
  declaredChanges,
  proofTable,
  wasImportedFinished,
} from "../core/verdicts.ts";
import { type Count, headOfMilestone } from "../store/milestones.ts";
import type { RunRecord } from "../store/runs.ts";
import type { Store } from "../store/store.ts";
import { workerOf } from "../store/workers.ts";
import { bareTokens } from "./figures.ts";
import { countByStatus, describeCounts, lines, paragraphs, section } from "./layout.ts";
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

export const isJudged = (milestone: Milestone): boolean =>
  currentReview(milestone) !== undefined || wasImportedFinished(milestone);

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
    criteria: countByStatus(isJudged(milestone) ? proofTable([milestone]).rows : []),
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

function headlineOf({ id, state, target, commit, pull, stops }: Account): string {
  if (state === "held") return `finished, and held back from ${target}`;
  if (state === "proposed") return `finished, and waits in ${pull}`;
  if (state === "open") return "not finished";
  if (state === "stopped" && stops[0]?.kind === "paused") return "paused";
  if (state !== "delivered") return state;
  if (id.startsWith("Q") && !commit) return "closed with no change";
  return `${target ? `delivered to ${target}` : "finished before the import"}${commit ? ` as ${commit.slice(0, 7)}` : ""}`;
}

export function renderAccount(account: Account): string {
  const { id, title, tasks, spend, steps, imported, attention } = account;
  const costs = steps.map(
    (step) => `${step.type.split("-")[0]} ${spend.cost > 0 ? dollars(step.cost) : bareTokens(step)}`,
  );
  const criteria = describeCounts(account.criteria);
  const more = attention.length > MOST_LINES ? [`and ${attention.length - MOST_LINES} more: gsd status --json`] : [];
  const running = account.running.map(({ unitId, doing }) => `${unitId} ${doing}`);
  return paragraphs(
    lines(
      `${id} ${title}: ${headlineOf(account)}`,
      `  Tasks     ${tasks.done} of ${tasks.total} landed${imported > 0 ? ` (${imported} imported, not proven)` : ""}`,
      criteria && `  Criteria  ${criteria}`,
      costs.length > 0 &&
        `  Cost      ${describeSpend(spend)}, ${duration(account.elapsedMs)}\n            (${costs.join(", ")})`,
    ),
    section("Running", running),
    section("Try it", account.tryIt),
    section("Worth a look", [...attention.slice(0, MOST_LINES).map((line) => clip(oneLine(line), 240)), ...more]),
    section("Needs you", account.stops.map(renderStop)),
    `Next: ${account.next}`,
  );
}
