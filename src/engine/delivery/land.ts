/** The merge queue: all waiting tasks go onto the tip, one commit each, and are checked together. */

import { prompt } from "../../agent/prompts.ts";
import { type CheckResult, describeResult } from "../../checks/checker.ts";
import { hasLanded } from "../../core/graph.ts";
import { taskUnit } from "../../core/ids.ts";
import type { Baseline, Task } from "../../core/model.ts";
import { Halt } from "../../core/stops.ts";
import { listed } from "../../core/text.ts";
import { flawIn } from "../proof/candidate.ts";
import { sendBack } from "../returns.ts";
import { patchTask, policyOf, type Run, taskOf } from "../run.ts";
import type { Findings, Trial } from "../runner.ts";
import { askReplan } from "../units/work.ts";
import { failureIn } from "../workspace.ts";
import { syncBranch } from "./branch.ts";
import { combine } from "./combine.ts";

interface Stacked {
  task: Task;
  /** Undefined where the task changes nothing. */
  commit: string | undefined;
}

async function stack(run: Run, task: Task, onto: string): Promise<Stacked | { conflicts: string[] }> {
  const { repository } = run;
  const { base, snapshot = "", merges } = task;
  if (!merges && task.proof?.changed.length === 0) return { task, commit: undefined };
  if (!merges && base === onto) return { task, commit: snapshot };
  const [combined, message, before] = await Promise.all([
    combine(run, onto, snapshot),
    repository.messageOf(snapshot),
    repository.treeOf(onto),
  ]);
  if ("conflicts" in combined) return combined;
  if (!merges && combined.tree === before) return { task, commit: undefined };
  return { task, commit: await repository.commit(combined.tree, merges ? [onto, merges] : [onto], message) };
}

/** An old failure that has been fixed may not come back. */
function ratchet(baseline: Baseline, checks: string[], results: CheckResult[]): Baseline {
  const stillKnown = Object.entries(baseline.known).flatMap(([command, known]) => {
    const result = results.find((candidate) => candidate.command === command);
    return result?.status === "passed"
      ? []
      : [[command, { ...known, names: result?.failures ?? known.names }] as const];
  });
  return { ...baseline, checks, known: Object.fromEntries(stillKnown) };
}

function record(run: Run, stacked: Stacked[], tip: string, { checks, results }: Findings): void {
  const { store } = run;
  store.db.change({ event: "landed" }, () => {
    // The user may have dropped a task while it was being checked. The others stay in the queue.
    if (stacked.some(({ task }) => taskOf(run, task.id).status !== "ready")) return;
    for (const { task, commit } of stacked) {
      const { proof, report, merges } = task;
      const unit = taskUnit(run.milestone, task);
      const how = proof?.level === "proven" ? "proven" : `${proof?.level}: ${proof?.note}`;
      patchTask(
        run,
        task.id,
        { event: "task-landed", text: `Landed ${task.title} (${how}).` },
        { status: "landed", commit },
      );
      store.attempts.close(unit, "accepted");
      for (const memory of report?.learned ?? []) store.remember(unit.id, memory);
      if (merges) store.milestones.patch(run.id, { event: "target-merged" }, { start: merges });
      if (run.milestone.kind === "spec" && report?.replan) askReplan(run, task.id, report.replan);
    }
    const { baseline } = run.milestone;
    store.milestones.patch(
      run.id,
      { event: "tip-moved" },
      { tip, baseline: baseline && ratchet(baseline, checks, results) },
    );
  });
}

/** A check that also fails without the task, though it passed there before, is not the worker's to fix. */
async function requireSoundTip(run: Run, { command }: CheckResult): Promise<void> {
  const { milestone } = run;
  const isFirstToBeChecked = milestone.baseline?.bare && !hasLanded(milestone);
  if (
    isFirstToBeChecked ||
    !milestone.baseline?.checks.includes(command) ||
    milestone.tasks.some(({ merges, status }) => merges && status === "ready")
  ) {
    return;
  }
  const failureOnTip = async (trial: Trial): Promise<CheckResult | undefined> =>
    failureIn(run, await run.runner.checkCommit(run, milestone.tip, trial));
  // Alone, it may only lack what an earlier check builds.
  const result = (await failureOnTip({ only: command })) && (await failureOnTip({ again: true }));
  if (!result) return;
  throw new Halt(
    "environment",
    `A project check has begun to fail on work that passed it, so no task is to blame: ${describeResult(result)}\nMend the environment, or commit a fix to milestone/${run.id}.`,
  );
}

async function landTogether(run: Run, tasks: Task[]): Promise<void> {
  const from = run.milestone.tip;
  const stacked: Stacked[] = [];
  let tip = from;
  for (const task of tasks) {
    const outcome = await stack(run, task, tip);
    if (!("conflicts" in outcome)) {
      stacked.push(outcome);
      tip = outcome.commit ?? tip;
    } else if (tip === from) {
      // The worker is told of the files when its worktree is restored. A clash with a task that has not landed yet
      // waits.
      sendBack(
        run,
        task.id,
        { kind: "conflict", headline: `it conflicts with landed work in ${listed(outcome.conflicts)}`, message: "" },
        from,
      );
    }
  }
  const [first] = stacked;
  if (!first) return;

  // Where a review follows, it runs every task's check on the finished tree.
  const isLastWord =
    run.milestone.kind === "quick" ||
    policyOf(run.preferences, run.options).cadence !== "milestone" ||
    !run.milestone.baseline?.checks.length;
  const taskChecks = isLastWord ? stacked.map(({ task }) => task.check) : [];
  const findings = await run.runner.checkCommit(run, tip, { taskChecks, isUntried: true });
  const failure = failureIn(run, findings);
  if (!failure) {
    record(run, stacked, tip, findings);
    return syncBranch(run);
  }
  if (stacked.length > 1) {
    for (const { task } of stacked) await landTogether(run, [task]);
    return;
  }
  if (findings.isSetUp) await requireSoundTip(run, failure);
  sendBack(
    run,
    first.task.id,
    flawIn(failure, (result) => prompt(findings.isSetUp ? "project-check-failed" : "setup-failed", { result })),
    from,
  );
}

export async function land(run: Run, taskIds: string[]): Promise<void> {
  await syncBranch(run);
  await landTogether(
    run,
    taskIds.map((id) => taskOf(run, id)),
  );
}
