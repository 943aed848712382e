/** Delivery by pull request: nothing is merged here, and the milestone stays open until it is merged elsewhere. */

import { branchOf } from "../../core/ids.ts";
import type { DeliveryIntent } from "../../core/model.ts";
import { awaitsMerge } from "../../core/proposed.ts";
import { Halt, UserError } from "../../core/stops.ts";
import { taskCommitsRef } from "../../git/refs.ts";
import { GitHub, type Pull } from "../../ship/github.ts";
import { recogniseMerges } from "../../ship/merged.ts";
import { describePull, openPull } from "../../ship/pull-request.ts";
import { baseBranch } from "../../ship/remotes.ts";
import { notice, type Run } from "../run.ts";
import { commitsViews, untrackedViews } from "../views.ts";
import { inTurn } from "./turns.ts";

export const shipmentOf = ({ options: { ship }, id }: Run): Run["options"]["ship"] =>
  ship?.id === id ? ship : undefined;

export const goesByPull = (run: Run): boolean =>
  Boolean(run.preferences["git.auto_pr"] || run.milestone.pull || shipmentOf(run));

/** The task commits, with what a delivery adds to them on top. The same content is never a second commit. */
async function commitFor(
  { repository, milestone }: Run,
  checked: string,
  { from, to }: DeliveryIntent,
): Promise<string> {
  const { pull, tip, rewritten } = milestone;
  const tree = await repository.treeOf(to);
  if (pull?.from === from && pull.tip === tip && tree === (await repository.treeOf(pull.commit))) return pull.commit;
  if (rewritten) return to;
  if (tree === (await repository.treeOf(checked))) return checked;
  return repository.commit(tree, [checked], await repository.messageOf(to));
}

/** `checked` is the milestone's tip with the target merged in, and `intent` the delivery that was built from it. */
export const propose = (run: Run, checked: string, intent: DeliveryIntent): Promise<void> =>
  inTurn(run, "sending", () => send(run, checked, intent));

async function send(run: Run, checked: string, intent: DeliveryIntent): Promise<void> {
  const { milestone, id, repository, store } = run;
  const { tip, target, pull: earlier, children } = milestone;
  const asked = shipmentOf(run);
  try {
    if (children) throw new UserError("A workspace cannot be delivered by pull request. Turn git.auto_pr off.");
    const commit = await commitFor(run, checked, intent);
    const base = asked?.base ?? earlier?.base ?? (await baseBranch(run, target));
    await repository.setRef(taskCommitsRef(id), commit);
    const place = { commit, branch: branchOf(milestone), base, movesBase: Boolean(asked?.base), isOwn: true };
    const made = await openPull(run, { ...place, ...describePull(run, milestone, commit), draft: asked?.draft });
    // Left in the checkout, the views would stop git from pulling the merge.
    if (await commitsViews(run)) run.views.withdraw(await untrackedViews(run));
    const pull = { number: made.number, url: made.html_url, base: made.base.ref, commit, tip, from: intent.from };
    const text = `Waiting for the merge of ${pull.url} into ${pull.base}.`;
    store.milestones.patch(id, { event: "proposed", text }, { pull });
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    throw new Halt("delivery", `${error.message}\nThe work is kept on ${branchOf(milestone)}.`, `gsd ship ${id}`);
  }
}

/** Asks GitHub what became of the milestone's pull request. True where it still has to be merged. */
export async function followPull(run: Run): Promise<boolean> {
  const { milestone, id, store } = run;
  const { pull } = milestone;
  if (!pull || !awaitsMerge(milestone)) return false;
  try {
    const now = await (await GitHub.open(run)).get<Pull>(`pulls/${pull.number}`);
    const wantsItHere = run.options.mode === "deliver" && !shipmentOf(run) && !run.preferences["git.auto_pr"];
    if (!now.merged_at && now.state === "closed" && wantsItHere) {
      store.milestones.patch(id, { event: "pull-dropped" }, { pull: undefined });
      return false;
    }
    if (!now.merged_at) {
      if (now.state === "closed")
        notice(run, `${pull.url} was closed. \`gsd ship\` opens another, and \`gsd discard ${id}\` gives up.`);
      return true;
    }
    const mergedAs = now.merge_commit_sha ?? pull.commit;
    store.milestones.patch(id, { event: "pull-merged" }, { pull: { ...pull, mergedAs } });
    await recogniseMerges(run);
    return false;
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    notice(run, `What became of ${pull.url} is not known. ${error.message}`);
    return true;
  }
}
