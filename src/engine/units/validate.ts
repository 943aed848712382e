import { prompt } from "../../agent/prompts.ts";
import { type CheckResult, describeResult } from "../../checks/checker.ts";
import { mayRepair } from "../../core/caps.ts";
import { landedOf } from "../../core/graph.ts";
import { headOf } from "../../core/ids.ts";
import type { Review, Unit } from "../../core/model.ts";
import { addRepairs } from "../../core/plan.ts";
import type { SubmittedTask } from "../../core/submissions.ts";
import { clip, listed, oneLine, plural, unique } from "../../core/text.ts";
import { toJudge } from "../../core/verdicts.ts";
import { syncBranch } from "../delivery/branch.ts";
import { currentChecks } from "../proof/protected.ts";
import { notice, type Run } from "../run.ts";
import { isFailure } from "../workspace.ts";
import { type Judgement, judge } from "./judge.ts";

function gistOf({ broken, verdicts }: Review): string {
  const unmet = verdicts.filter(({ met }) => !met).map(({ id }) => id);
  if (broken.length > 0) return `${plural(broken.length, "check")} failed on the finished work`;
  if (unmet.length > 0) return `The review found ${listed(unmet)} unmet`;
  if (verdicts.some(({ unreviewed }) => unreviewed)) return "Every check passes, and the review is turned off";
  return verdicts.length > 0 ? "The review found every criterion met" : "Nothing is left to review";
}

/** Stores a round. Its findings become a slice unless it was the last that the cap allows. */
function recordRound(run: Run, review: Review, findings: SubmittedTask[]): string[] | undefined {
  const { milestone } = run;
  const reviewed = { ...milestone, reviews: [...milestone.reviews, review] };
  const repairs =
    findings.length > 0 && mayRepair(milestone)
      ? addRepairs(reviewed, `Findings of review ${reviewed.reviews.length}`, findings)
      : undefined;
  if (repairs && !repairs.ok) return repairs.problems;
  const text = `${gistOf(review)}${repairs ? `; ${plural(findings.length, "task")} added` : ""}.`;
  run.store.milestones.update(run.id, { event: "reviewed", text }, () => repairs?.milestone ?? reviewed);
  return undefined;
}

/**
 * Runs every current check on a fresh set-up. An earlier milestone's check that failed at the start is not this one's
 * fault.
 */
async function recheck(run: Run, commit: string): Promise<{ results: CheckResult[]; failures: CheckResult[] }> {
  const current = currentChecks(run);
  const taskChecks = current.map(({ task }) => task.check);
  const { results } = await run.runner.checkCommit(run, commit, { taskChecks, fresh: true });
  const failures: CheckResult[] = [];
  for (const result of results.filter((candidate) => isFailure(run, candidate))) {
    const owners = current.filter(({ task }) => task.check === result.command).map(({ unitId }) => unitId);
    const isInherited =
      owners.length > 0 &&
      owners.every((unitId) => headOf(unitId) !== run.id) &&
      !run.milestone.baseline?.checks.includes(result.command);
    const before = isInherited && (await run.runner.checkCommit(run, run.milestone.start, { only: result.command }));
    if (!before || before.results[0]?.status === "passed") failures.push(result);
    else notice(run, `The check of ${owners[0]} already failed before this milestone: ${result.command}`);
  }
  return { results, failures };
}

function recordBroken(run: Run, commit: string, failures: CheckResult[]): void {
  const live = new Set(toJudge(run.milestone).map(({ id }) => id));
  const repairs = failures.map((result) => ({
    title: clip(`Make ${oneLine(result.command)} pass`, 80),
    do: prompt("repair-check", { result: describeResult(result) }),
    check: result.command,
    covers: unique(
      run.milestone.tasks.filter(({ check }) => check === result.command).flatMap(({ covers }) => covers),
    ).filter((id) => live.has(id)),
  }));
  const verdicts = repairs.flatMap(({ covers, check }) =>
    covers.map((id) => ({ id, met: false, evidence: `Its check fails: ${check}` })),
  );
  const unowned = failures.filter((_, at) => repairs[at]?.covers.length === 0);
  const brokenAs = Object.fromEntries(
    unowned.map(({ command, failures: names, output }) => [command, { names, output }]),
  );
  recordRound(
    run,
    { commit, verdicts, findings: [], broken: failures.map(({ command }) => command), brokenAs, measured: [] },
    repairs,
  );
}

export async function validate(run: Run, unit: Unit): Promise<void> {
  await syncBranch(run);
  const { tip: commit, baseline } = run.milestone;
  const criteria = toJudge(run.milestone);
  const { results, failures } = await recheck(run, commit);
  if (failures.length > 0) return recordBroken(run, commit, failures);
  const record: Judgement["record"] = (verdicts, { findings = [] }, measured) => {
    const outdated = toJudge(run.milestone).some(({ id }) => !criteria.some((judged) => judged.id === id));
    return recordRound(
      run,
      { commit, verdicts, findings: findings.map(({ title }) => oneLine(title)), broken: [], measured, outdated },
      findings,
    );
  };
  if (run.preferences["phases.skip_milestone_validation"]) {
    const evidence = "Every check passes. No reviewer was asked.";
    const verdicts = criteria.map(({ id }) => ({ id, met: true, evidence, unreviewed: true }));
    return void record(verdicts, { criteria: [] }, []);
  }
  const unreadable = results.flatMap(({ command, status, output }) => {
    const known = baseline?.known[command];
    return status === "failed" && known?.names.length === 0 ? [{ command, before: known.output, now: output }] : [];
  });
  await judge(run, {
    unit,
    title: "Reviewing",
    commit,
    criteria,
    tasks: landedOf(run.milestone),
    unreadable,
    record,
  });
}
