import { prompt } from "../../agent/prompts.ts";
import { describeResult } from "../../checks/checker.ts";
import { capOf } from "../../core/caps.ts";
import { deliveryMessage, UNIT_TRAILER } from "../../core/commit-message.ts";
import { finishedSlices, landedOf } from "../../core/graph.ts";
import type { DeliveryIntent } from "../../core/model.ts";
import { addRepairs } from "../../core/plan.ts";
import { Halt } from "../../core/stops.ts";
import { advance, type Hindrance } from "../../git/advance.ts";
import { requireChild, splitChildren } from "../../git/children.ts";
import { attemptRefs, taskCommitsRef } from "../../git/refs.ts";
import { hasHooks, throughHooks } from "../commit.ts";
import { requireNoRival } from "../files/rivals.ts";
import { addLearnings } from "../learnings.ts";
import { addProjectDocuments } from "../project-documents.ts";
import { flag, policyOf, type Run } from "../run.ts";
import type { Trial } from "../runner.ts";
import { commitsViews, committedViews, untrackedViews } from "../views.ts";
import { failureIn, prepare } from "../workspace.ts";
import { haltFor, retireBranch, syncBranch } from "./branch.ts";
import { goesByPull, propose } from "./propose.ts";
import { mergeTarget, targetTip } from "./target.ts";

const MOVED_TARGET_TRIES = 3;

function planMerge(run: Run, tip: string, problem: string): void {
  const { milestone } = run;
  const { id, target } = milestone;
  if (milestone.tasks.filter(({ merges }) => merges).length >= capOf(milestone, "merges")) {
    throw new Halt(
      "merges",
      `${id} has clashed with new commits on ${target} too many times in a row.`,
      `gsd retry ${id}`,
    );
  }
  const task = {
    title: `Merge ${target}`,
    do: prompt("merge-target", { target, problem }),
    check: milestone.baseline?.checks[0] ?? "",
    kind: "refactor" as const,
  };
  run.store.milestones.update(
    id,
    { event: "merge-planned", text: `New commits on ${target} clash with the work. A task will merge them.` },
    (current) => {
      const result = addRepairs(current, task.title, [task], { merges: tip });
      return result.ok ? result.milestone : current;
    },
  );
}

async function requirePass(run: Run, commit: string, when: string, trial?: Trial): Promise<void> {
  const failure = failureIn(run, await run.runner.checkCommit(run, commit, trial));
  if (failure) throw new Halt("delivery", `${when}, ${describeResult(failure)}`, "gsd deliver");
}

/** The squashed change as the user's hooks leave it. If they change files, those are checked again. */
async function squashThroughHooks(
  run: Run,
  checked: string,
  onto: string,
  message: string,
): Promise<{ commit: string; message: string }> {
  const { repository, pool } = run;
  if (!(await hasHooks(run))) return { commit: checked, message };
  const tree = await repository.treeOf(checked);
  await prepare(run, pool.engine, checked);
  await pool.engine.run(["reset", "-q", "--soft", onto]);
  const hooked = await throughHooks(run, pool.engine, tree, message);
  if ("refusal" in hooked) {
    const advice = 'If it objects to the message, give your own with --message "<subject>".';
    throw new Halt("delivery", `A commit hook refused the delivery:\n${hooked.refusal}\n${advice}`, "gsd deliver");
  }
  if (hooked.tree === tree) return { commit: checked, message: hooked.message };
  const commit = await repository.commit(hooked.tree, [checked], hooked.message);
  await requirePass(run, commit, "After a commit hook changed the files");
  return { commit, message: hooked.message };
}

/** Where the milestone began, if its parts are to become one commit and nothing else rests on them. */
async function partsToSquash(
  { repository, milestone, preferences, id }: Run,
  from: string,
): Promise<string | undefined> {
  const { origin } = milestone;
  if (!origin || !preferences["git.milestone_resquash"] || !(await repository.isAncestor(origin, from)))
    return undefined;
  const count = (...filter: string[]): Promise<string> =>
    repository.run(["rev-list", "--count", `${origin}..${from}`, ...filter]);
  const own = [`--grep=^${UNIT_TRAILER}: ${id}\\(/\\|$\\)`, "--not", "--remotes", "--tags"];
  return (await count()) === (await count(...own)) ? origin : undefined;
}

/** Moves the workspace's repositories and then the target, once it is seen that none of them stands in the way. */
async function advanceAll(
  run: Run,
  intent: DeliveryIntent,
  interruptedAt?: number,
): Promise<[Hindrance, string] | undefined> {
  const { repository, milestone, views } = run;
  const { from, to, children = [] } = intent;
  const moves = [
    ...children.map((child) => ({
      ...child,
      git: requireChild(repository, child),
      extent: child.isUncommitted ? ("files" as const) : undefined,
    })),
    { git: repository, branch: milestone.target, from, to, isOurs: views.isOurs },
  ];
  const trials = children.length > 0 ? moves.map((move) => ({ ...move, extent: "trial" as const })) : [];
  for (const { git, ...move } of [...trials, ...moves]) {
    const hindrance = await advance(git, { ...move, interruptedAt });
    if (hindrance) return [hindrance, move.branch];
  }
  for (const { path, branch, to: commit, isUncommitted } of children) {
    flag(
      run,
      isUncommitted
        ? `The changes to ${path} are staged there, for you to commit.`
        : `${path}: delivered to ${branch} as ${commit.slice(0, 7)}.`,
    );
  }
  return undefined;
}

/** Builds the commit that the target will move to, away from the user's checkout. */
async function build(run: Run, from: string, checked: string, final: boolean): Promise<DeliveryIntent> {
  const { repository, milestone, preferences, options } = run;
  const resquashed = final ? await partsToSquash(run, from) : undefined;
  const keepsCommits =
    !milestone.rewritten &&
    !milestone.children &&
    !resquashed &&
    (preferences["git.merge_strategy"] === "merge" || policyOf(preferences, options).cadence === "task");
  const tasks = landedOf(milestone).filter(
    ({ id, proof }) => (resquashed || !milestone.published?.tasks.includes(id)) && proof?.level !== "imported",
  );
  const written =
    milestone.kind === "quick" && tasks[0]?.commit
      ? await repository.messageOf(tasks[0].commit)
      : deliveryMessage(milestone, tasks, preferences["git.commit_type"]);
  const wanted = options.message ? written.replace(/^.*/, () => options.message ?? "") : written;
  const hasChanges = (await repository.treeOf(checked)) !== (await repository.treeOf(from));
  const { commit: content, message } =
    hasChanges && !keepsCommits
      ? await squashThroughHooks(run, checked, from, wanted)
      : { commit: checked, message: wanted };
  const views = final ? await committedViews(run) : new Map<string, string>();
  if (final) await addLearnings(run, from, views);
  await addProjectDocuments(run, from, views);
  const intent = { from, final, at: Date.now() };
  if (views.size === 0 && !hasChanges && !milestone.children && !resquashed)
    return { ...intent, to: from, tip: content };
  if (views.size === 0 && keepsCommits) return { ...intent, to: content, tip: content };
  const tree = views.size > 0 ? await repository.treeWith(content, views) : await repository.treeOf(content);
  if (milestone.children) {
    return {
      ...intent,
      ...(await splitChildren(repository, { joined: from, tree, message }, milestone.children)),
      tip: content,
    };
  }
  const to = await repository.commit(
    tree,
    keepsCommits && hasChanges ? [from, content] : [resquashed ?? from],
    message,
  );
  // After a part, the milestone goes on from a commit that holds both its task commits and the target.
  return {
    ...intent,
    to,
    tip: final
      ? content
      : await repository.commit(tree, [content, to], `chore(${run.id}): merge ${milestone.target}\n`),
  };
}

/** Carries out a stored intent. Every step can be repeated. False where the target has moved since it was built. */
export async function completeDelivery(run: Run, wasInterrupted: boolean): Promise<boolean> {
  const { repository, store, milestone, id } = run;
  const { target, delivery } = milestone;
  if (!delivery) return true;
  const { from, to, tip, final, at } = delivery;
  const interruptedAt = wasInterrupted ? at : undefined;
  const [hindrance, branch = target] = (await advanceAll(run, delivery, interruptedAt)) ?? [];
  if (hindrance) {
    store.milestones.patch(id, { event: "delivery-withdrawn" }, { delivery: undefined });
    if (hindrance.kind === "moved") return false;
    throw haltFor(hindrance, branch, final ? "gsd deliver" : "gsd resume");
  }
  const text = from === to ? `Nothing needed to change on ${target}.` : `Delivered to ${target} as ${to.slice(0, 7)}.`;
  if (!final) {
    const published = { tasks: landedOf(milestone).map((task) => task.id), slices: finishedSlices(milestone).length };
    store.milestones.patch(
      id,
      { event: "part-delivered", text },
      { delivery: undefined, published, origin: milestone.origin ?? milestone.start, start: to, tip },
    );
    await syncBranch(run);
    return true;
  }
  await repository.setRef(taskCommitsRef(id), tip);
  await retireBranch(run, to, interruptedAt);
  // Left in a checkout of another branch, the views would stop git from switching to the target.
  if (await commitsViews(run)) run.views.withdraw(await untrackedViews(run));
  // Work that never landed is not on the target, so its refs stay.
  await repository.deleteRefs(
    store.attempts
      .under(id)
      .filter(({ outcome, type }) => outcome === "accepted" && type === "execute-task")
      .map((attempt) => attemptRefs(id) + attempt.id),
  );
  store.milestones.patch(id, { event: "delivered", text }, { delivery: undefined, status: "delivered", commit: to });
  return true;
}

/** Takes what has landed to the target branch: all of it with the views if `final`, else the part so far. */
export async function deliver(run: Run, final: boolean): Promise<void> {
  const reviewed = run.milestone.tip;
  await syncBranch(run);
  if (run.milestone.tip !== reviewed) return;
  for (let tries = 0; tries < MOVED_TARGET_TRIES; tries++) {
    const tip = await targetTip(run);
    if (final && tip !== run.milestone.start) await requireNoRival(run);
    const merged = await mergeTarget(run, tip);
    if ("problem" in merged) return planMerge(run, tip, merged.problem);
    if (run.preferences["git.pre_merge_check"] === true) {
      await requirePass(run, merged.commit, "Just before the delivery", { again: true });
    }
    const delivery = await build(run, tip, merged.commit, final);
    run.signal.throwIfAborted();
    if (final && delivery.to !== tip && goesByPull(run)) return propose(run, merged.commit, delivery);
    run.store.milestones.patch(run.id, { event: "delivery-intended" }, { delivery });
    if (await completeDelivery(run, false)) return;
  }
  throw haltFor({ kind: "moved" }, run.milestone.target, "gsd deliver");
}
