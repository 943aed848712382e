/** The two units in which a fresh model judges the work: the milestone's validation, and a slice's UAT. */
import { type ReviewSubject, reviewBrief } from "../../agent/briefs/review.ts";
import { prompt } from "../../agent/prompts.ts";
import { type CheckResult, describeResult } from "../../checks/checker.ts";
import { mayRepair } from "../../core/caps.ts";
import { headOf, tailOf } from "../../core/ids.ts";
import { relockCommand } from "../../core/manifests.ts";
import { measureDiff } from "../../core/measure.ts";
import type { Criterion, Review, Task, Unit, Verdict } from "../../core/model.ts";
import { addRepairs, expandIds } from "../../core/plan.ts";
import type { Submission, SubmittedTask } from "../../core/submissions.ts";
import { isCodePath } from "../../core/test-files.ts";
import { clip, listed, oneLine, plural, unique } from "../../core/text.ts";
import { toJudge } from "../../core/verdicts.ts";
import { addedLines } from "../../git/repository.ts";
import type { Worktree } from "../../git/worktree.ts";
import { uatScript } from "../../views/render.ts";
import { syncBranch } from "../delivery/branch.ts";
import { currentChecks } from "../proof/protected.ts";
import { notice, type Run } from "../run.ts";
import { checkEngineTree, isFailure, prepare } from "../workspace.ts";
import { checksOf, commandProblems, refusal } from "./plan.ts";
import { runOnlooker } from "./unit.ts";

interface Judgement {
  unit: Unit;
  title: string;
  commit: string;
  criteria: Criterion[];
  tasks: Task[];
  unreadable?: ReviewSubject["unreadable"];
  script?: string;
  /** Stores the outcome, inside a transaction, or returns what is wrong with the findings. */
  record(verdicts: Verdict[], given: Submission<"submit_review">, measured: string[]): string[] | undefined;
}

/** What would make the product in this worktree another than the one under review. Running it may leave data and touch lock files. */
async function editsIn(worktree: Worktree): Promise<string[]> {
  const entries = await worktree.list(["status", "--porcelain", "-z", "-unormal", "--no-renames"]);
  const isEdit = (entry: string, path: string): boolean =>
    entry.startsWith("??") ? isCodePath(path) && !worktree.setup?.outputs.includes(path) : !relockCommand(path);
  return entries.filter((entry) => isEdit(entry, entry.slice(3))).map((entry) => entry.slice(3));
}

async function judge(
  run: Run,
  { unit, title, commit, criteria, tasks, unreadable = [], script, record }: Judgement,
): Promise<void> {
  const { repository, store, milestone } = run;
  const start = milestone.origin ?? milestone.start;
  // An unfinished review is only good for what it was asked about.
  const subject = `${commit} ${criteria.map(({ id }) => id)}`;
  if (store.fact(`subject ${unit.id}`) !== subject) {
    store.attempts.close(unit, "withdrawn");
    store.setFact(`subject ${unit.id}`, subject);
  }
  const [added, tree] = await Promise.all([addedLines(repository, start, commit), repository.treeOf(commit)]);
  const changed = new Set(tasks.flatMap(({ proof }) => proof?.changed ?? []));
  const measured = [
    ...tasks.flatMap(({ id, proof }) => (proof?.weakened ?? []).map((what) => `${id} weakened ${what}`)),
    ...measureDiff(
      added.filter(({ path }) => changed.has(path)),
      milestone.tasks,
    ),
  ].map(run.secrets.mask);
  const verdicts = new Map<string, Verdict>();
  // One commit with no history, so that the workers' messages cannot be read.
  const underReview = await repository.commit(tree, [start], "The work under review\n", true);
  await runOnlooker(run, underReview, (worktree) => ({
    unit,
    role: "reviewer",
    title,
    async brief(sources) {
      const patch = await repository.run(["diff-tree", "-r", "-p", "-M", start, commit]);
      return reviewBrief(sources, { unit, criteria, tasks, patch, measured, unreadable, script });
    },
    endings: {
      async submit_review(given) {
        const edited = await editsIn(worktree);
        if (edited.length > 0) {
          await worktree.checkout(underReview);
          return prompt("reviewer-edited", { files: listed(edited) });
        }
        for (const { id, met, evidence } of given.criteria)
          for (const one of expandIds([id])) verdicts.set(one, { id: one, met, evidence: oneLine(evidence) });
        const missing = criteria.filter(({ id }) => !verdicts.has(id)).map(({ id }) => id);
        if (missing.length > 0) return prompt("verdicts-missing", { ids: listed(missing, 300) });
        const badChecks = commandProblems(checksOf(given.findings ?? []));
        if (badChecks.length > 0) return refusal(badChecks);
        return store.db.change({ event: "review-submitted" }, () => {
          const problems = record(
            criteria.flatMap(({ id }) => verdicts.get(id) ?? []),
            given,
            measured,
          );
          if (problems) return refusal(problems);
          store.attempts.close(unit, "accepted");
          return undefined;
        });
      },
    },
  }));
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
  const unmet = review.verdicts.filter(({ met }) => !met).map(({ id }) => id);
  const verdict =
    review.broken.length > 0
      ? `${plural(review.broken.length, "check")} failed on the finished work`
      : unmet.length > 0
        ? `The review found ${listed(unmet)} unmet`
        : review.verdicts.length > 0
          ? "The review found every criterion met"
          : "Nothing is left to review";
  const text = `${verdict}${repairs ? `; ${plural(findings.length, "task")} added` : ""}.`;
  run.store.milestones.update(run.id, { event: "reviewed", text }, () => repairs?.milestone ?? reviewed);
  return undefined;
}

/** Runs every current check on a fresh set-up. An earlier milestone's check that failed at the start is not this one's fault. */
async function recheck(run: Run, commit: string): Promise<{ results: CheckResult[]; failures: CheckResult[] }> {
  const { engine } = run.pool;
  const current = currentChecks(run);
  await prepare(run, engine, commit, true);
  const results = await checkEngineTree(
    run,
    current.map(({ task }) => task.check),
    engine.setup !== undefined,
  );
  const failures: CheckResult[] = [];
  for (const result of results.filter((candidate) => isFailure(run, candidate))) {
    const owners = current.filter(({ task }) => task.check === result.command).map(({ unitId }) => unitId);
    const isInherited =
      owners.length > 0 &&
      owners.every((unitId) => headOf(unitId) !== run.id) &&
      !run.milestone.baseline?.checks.includes(result.command);
    if (isInherited) await prepare(run, engine, run.milestone.start);
    if (!isInherited || (await run.checker.run(engine.cwd, result.command)).status === "passed") failures.push(result);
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
  const { tip: commit, baseline, tasks } = run.milestone;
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
  if (criteria.length === 0) return void record([], { criteria: [] }, []);
  const unreadable = results.flatMap(({ command, status, output }) => {
    const known = baseline?.known[command];
    return status === "failed" && known?.names.length === 0 ? [{ command, before: known.output, now: output }] : [];
  });
  await judge(run, {
    unit,
    title: "Reviewing",
    commit,
    criteria,
    tasks: tasks.filter(({ status }) => status === "landed"),
    unreadable,
    record,
  });
}

/** Has a reviewer follow a finished slice's UAT script. */
export async function uat(run: Run, unit: Unit): Promise<void> {
  const { milestone, store } = run;
  const slice = milestone.slices.find(({ id }) => id === tailOf(unit.id));
  if (!slice) return;
  const tasks = milestone.tasks.filter(({ id, status }) => status === "landed" && headOf(id) === slice.id);
  const criteria = toJudge(milestone).filter(({ id }) => tasks.some(({ covers }) => covers.includes(id)));
  const record: Judgement["record"] = (verdicts, { findings = [], subjective = [] }) => {
    const repairs =
      findings.length > 0 ? addRepairs(run.milestone, `Findings from trying ${slice.id}`, findings) : undefined;
    if (repairs && !repairs.ok) return repairs.problems;
    const text = `Tried: ${verdicts.filter(({ met }) => met).length} of ${verdicts.length} met, ${plural(findings.length, "finding")}.`;
    store.milestones.update(run.id, { event: "slice-tried", unitId: unit.id, text }, (current) => {
      const next = repairs?.milestone ?? current;
      return {
        ...next,
        slices: next.slices.map((other) => (other.id === slice.id ? { ...other, tried: true } : other)),
      };
    });
    for (const question of subjective) store.questions.ask({ kind: "uat", unitId: unit.id, question, options: [] });
    return undefined;
  };
  if (criteria.length === 0) return void record([], { criteria: [] }, []);
  await judge(run, {
    unit,
    title: `Trying ${slice.title}`,
    commit: milestone.tip,
    criteria,
    tasks,
    script: uatScript(milestone, slice),
    record,
  });
}
