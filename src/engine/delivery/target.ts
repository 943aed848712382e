/** Brings in what was committed to the target branch since the milestone began. */
import { describeResult } from "../../checks/checker.ts";
import { Halt } from "../../core/stops.ts";
import { listed } from "../../core/text.ts";
import { proofTable } from "../../core/verdicts.ts";
import { newestOf } from "../children.ts";
import type { Run } from "../run.ts";
import { failureIn } from "../workspace.ts";
import { combine } from "./combine.ts";

export async function targetTip(run: Run): Promise<string> {
  const { target, start } = run.milestone;
  const tip = await newestOf(run, run.milestone);
  if (tip) return tip;
  throw new Halt(
    "delivery",
    `The target branch ${target} no longer exists. Make it again, for instance with: git branch ${target} ${start.slice(0, 10)}`,
  );
}

/** All that the target did since `start`, as one commit. Commits that the user has taken back count as undone. */
export async function targetChange({ repository, milestone }: Run, tip: string): Promise<string> {
  return repository.commit(await repository.treeOf(tip), [milestone.start], `${milestone.target}\n`, true);
}

/** What the target's own commits broke is not the milestone's fault. */
async function excuseTargetFailures(run: Run, tip: string): Promise<void> {
  const { baseline } = run.milestone;
  if (!baseline || baseline.bare) return;
  const known = { ...baseline.known, ...(await run.runner.failuresAt(run, tip, baseline.checks)) };
  run.store.milestones.patch(run.id, { event: "baseline" }, { baseline: { ...baseline, known } });
}

/** The milestone's tip merged with the target's and checked again, or what stands in the way of that. */
export async function mergeTarget(run: Run, tip: string): Promise<{ commit: string } | { problem: string }> {
  const { repository, milestone } = run;
  if (tip === milestone.start) return { commit: milestone.tip };
  if (!(await repository.isAncestor(milestone.start, tip))) {
    run.store.milestones.patch(run.id, { event: "target-rewritten" }, { rewritten: true });
  }
  const combined = await combine(run, milestone.tip, await targetChange(run, tip), tip);
  if ("conflicts" in combined) {
    await excuseTargetFailures(run, tip);
    return { problem: `These files conflict: ${listed(combined.conflicts, 30)}.` };
  }
  const commit = await repository.commit(
    combined.tree,
    [milestone.tip, tip],
    `chore(${run.id}): merge ${milestone.target}\n`,
  );
  const firstFailure = async (): Promise<string | undefined> => {
    const witnesses = run.preferences["git.pre_merge_check"] === false ? [] : proofTable([run.milestone]).current;
    const taskChecks = witnesses.map(({ task }) => task.check);
    const failure = failureIn(run, await run.runner.checkCommit(run, commit, { taskChecks, isUntried: true }));
    return failure && describeResult(failure);
  };
  if (!(await firstFailure())) return { commit };
  await excuseTargetFailures(run, tip);
  const problem = await firstFailure();
  return problem ? { problem } : { commit };
}

/**
 * Lets unfinished tasks see the user's new commits, such as the fix that a blocked one needed. A clash waits for
 * delivery.
 */
export async function catchUp(run: Run): Promise<void> {
  const { tasks, slices, start, target } = run.milestone;
  const isUnfinished =
    slices.some(({ sketch }) => sketch) ||
    tasks.some(({ status, stuck }) => status === "pending" || status === "working" || stuck);
  if (!isUnfinished || tasks.some(({ merges, status }) => merges && status !== "landed")) return;
  const tip = await targetTip(run);
  const merged = tip === start ? undefined : await mergeTarget(run, tip);
  if (merged && "commit" in merged) {
    run.store.milestones.patch(
      run.id,
      { event: "target-merged", text: `Took in the new commits on ${target}.` },
      { start: tip, tip: merged.commit },
    );
  }
}
