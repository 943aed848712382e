/** Keeps `milestone/<id>` where the store says that the tip is. */
import { branchOf } from "../../core/ids.ts";
import { Halt } from "../../core/stops.ts";
import { listed } from "../../core/text.ts";
import { advance, type Hindrance } from "../../git/advance.ts";
import type { Run } from "../run.ts";

export function haltFor(hindrance: Hindrance, branch: string, command: string): Halt {
  const halt = (cause: string): Halt => new Halt("delivery", cause, command);
  if (hindrance.kind === "moved") return halt(`${branch} moved while gsd was updating it.`);
  const { checkout } = hindrance;
  if (hindrance.kind === "busy")
    return halt(`${checkout} is in the middle of ${hindrance.operation}. Finish or abort it.`);
  const advice = "Commit, stash or move your version first. Nothing of yours was touched, and the work is kept.";
  return halt(
    `Updating ${branch} would overwrite your uncommitted ${listed(hindrance.files)} in ${checkout}. ${advice}`,
  );
}

/** Rolls the branch forward to the tip. Commits that the user put on it become the tip instead. */
export async function syncBranch(
  run: Pick<Run, "repository" | "store" | "milestone" | "id">,
  interruptedAt?: number,
): Promise<void> {
  const { repository, store, milestone } = run;
  const branch = branchOf(milestone);
  const { tip } = milestone;
  const from = await repository.branchTip(branch);
  if (from === tip) return;
  if (!from) return repository.setRef(`refs/heads/${branch}`, tip);
  if (from === milestone.formerStart || (await repository.isAncestor(from, tip))) {
    const hindrance = await advance(repository, { branch, from, to: tip, interruptedAt });
    if (hindrance) throw haltFor(hindrance, branch, "gsd resume");
  } else if (await repository.isAncestor(tip, from)) {
    const shared = await repository.maybe(["merge-base", from, `refs/heads/${milestone.target}`]);
    const start = shared && (await repository.isAncestor(milestone.start, shared)) ? shared : milestone.start;
    store.milestones.patch(
      run.id,
      { event: "branch-adopted", text: `Taking your commits on ${branch} into the milestone.` },
      { tip: from, start },
    );
  } else {
    const advice = `Keep it under another name, and gsd will make ${branch} again: git branch -m ${branch} ${branch}-mine`;
    throw new Halt(
      "environment",
      `${branch} no longer holds the work that has landed (${tip.slice(0, 10)}). ${advice}`,
    );
  }
}

/**
 * With `git.isolation: branch`, the user's checkout follows the milestone. Both are at one commit, so no file changes.
 */
export async function enterBranch({ repository, milestone, preferences }: Run): Promise<void> {
  if (preferences["git.isolation"] !== "branch" || (await repository.currentBranch()) !== milestone.target) return;
  if ((await repository.resolve("HEAD")) === milestone.tip) {
    await repository.run(["symbolic-ref", "HEAD", `refs/heads/${branchOf(milestone)}`]);
  }
}

/** After delivery as `commit`: the task commits move under `refs/gsd/`, and the branch goes unless someone is on it. */
export async function retireBranch(run: Run, commit: string, interruptedAt: number | undefined): Promise<void> {
  const { repository, milestone, preferences, views } = run;
  const branch = branchOf(milestone);
  const from = await repository.branchTip(branch);
  if (!from) return;
  if (preferences["git.isolation"] === "branch" && (await repository.currentBranch()) === branch) {
    const hindrance = await advance(repository, { branch, from, to: commit, isOurs: views.isOurs, interruptedAt });
    if (hindrance) throw haltFor(hindrance, branch, "gsd deliver");
    if ((await repository.branchTip(milestone.target)) === commit) {
      await repository.run(["symbolic-ref", "HEAD", `refs/heads/${milestone.target}`]);
    }
  } else if (from !== commit && !(await repository.isAncestor(from, milestone.delivery?.tip ?? milestone.tip))) return;
  if (!(await repository.checkouts()).some((checkout) => checkout.branch === branch)) {
    await repository.deleteRefs([`refs/heads/${branch}`]);
  }
}
