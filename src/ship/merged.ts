/** Recognises a pull request that was merged elsewhere as its milestone's delivery. */
import { branchOf } from "../core/ids.ts";
import type { PullRecord } from "../core/model.ts";
import { awaitsMerge } from "../core/proposed.ts";
import { taskCommitsRef } from "../git/refs.ts";
import type { Repository } from "../git/repository.ts";
import type { Store } from "../store/store.ts";

/** The commit by which `tip` holds the change. A squash leaves no trace but its content. */
async function arrivalOf(git: Repository, pull: PullRecord, tip: string): Promise<string | undefined> {
  const { from, commit, mergedAs } = pull;
  for (const known of [mergedAs, commit]) if (known && (await git.isAncestor(known, tip))) return known;
  if (await git.isAncestor(tip, from)) return undefined;
  const squashed = await git.commit(await git.treeOf(commit), [from], "squashed\n", true);
  const marked = await git.run(["rev-list", "--cherry-mark", "--left-only", `${tip}...${squashed}`]);
  const twin = /^=(\w+)/m.exec(marked)?.[1];
  if (twin) return twin;
  const different = new Set((await git.changes(commit, tip)).map(({ path }) => path));
  return (await git.changes(from, commit)).some(({ path }) => different.has(path)) ? undefined : tip;
}

/** It counts once a local branch holds it, so that later work builds on it. No network is used. */
export async function recogniseMerges({ store, repository }: { store: Store; repository: Repository }): Promise<void> {
  for (const { id } of store.milestones.heads().filter(({ status }) => status === "open")) {
    const milestone = store.milestones.get(id);
    const { pull } = milestone;
    if (!pull || !awaitsMerge(milestone)) continue;
    for (const target of new Set([pull.base, milestone.target])) {
      const tip = await repository.branchTip(target);
      const commit = tip && (await arrivalOf(repository, pull, tip));
      if (!commit) continue;
      const branch = branchOf(milestone);
      await repository.setRef(taskCommitsRef(id), pull.commit);
      if (!(await repository.checkouts()).some((checkout) => checkout.branch === branch)) {
        // This fails, as it should, where the user has put commits on the branch.
        await repository.attempt(["update-ref", "-d", `refs/heads/${branch}`, pull.tip]);
      }
      const text = `${pull.url} was merged: delivered to ${target} as ${commit.slice(0, 7)}.`;
      store.milestones.patch(id, { event: "delivered", text }, { status: "delivered", commit, target });
      break;
    }
  }
}
