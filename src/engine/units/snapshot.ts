import { bullets, prompt } from "../../agent/prompts.ts";
import { taskMessage } from "../../core/commit-message.ts";
import type { Task } from "../../core/model.ts";
import type { Change } from "../../git/git.ts";
import { attemptRefs } from "../../git/refs.ts";
import { changedSubmodules, keepSubmoduleWork } from "../../git/submodules.ts";
import type { Worktree } from "../../git/worktree.ts";
import { type Objection, objectionsTo, throughHooks } from "../commit.ts";
import type { Setback } from "../returns.ts";
import { patchTask, type Run, taskOf } from "../run.ts";

/** The changes that the worker made. What a merge took from the target as it was is not among them. */
export async function ownChanges(
  { repository }: Run,
  { base = "", merges }: Task,
  snapshot: string,
): Promise<Change[]> {
  const changes = await repository.changes(base, snapshot);
  if (!merges) return changes;
  const own = new Set((await repository.changes(merges, snapshot)).map(({ path }) => path));
  return changes.filter(({ path }) => own.has(path));
}

async function stage(
  run: Run,
  worktree: Worktree,
  task: Task,
  message: string,
): Promise<{ tree: string; objections: Objection[] }> {
  const { base = "" } = task;
  const objections: Objection[] = [];
  for (const inner of await changedSubmodules(worktree, base)) {
    const found = await objectionsTo(run.secrets, inner.git, inner.base, inner.tree);
    objections.push(...found.map((objection) => ({ ...objection, text: `${inner.path}/${objection.text}` })));
    if (found.length === 0) await keepSubmoduleWork(inner, run.project.root, message);
  }
  const tree = await worktree.stage(base, task.files);
  const found = await objectionsTo(run.secrets, worktree, base, tree);
  const own = found.length > 0 ? new Set((await ownChanges(run, task, tree)).map(({ path }) => path)) : undefined;
  return { tree, objections: [...objections, ...found.filter(({ path }) => own?.has(path))] };
}

/**
 * Commits the worktree's content as the task's snapshot. Work that `isDone` must also pass the user's hooks, and goes
 * on to its checks. Work that holds a secret is never committed, and stays in the worktree.
 */
export async function takeSnapshot(
  run: Run,
  worktree: Worktree,
  taskId: string,
  isDone: boolean,
): Promise<Setback | undefined> {
  const { repository, store } = run;
  const task = taskOf(run, taskId);
  const { base = "" } = task;
  const message = taskMessage(run.milestone, task, run.preferences["git.commit_type"]);
  const { tree, objections } = await stage(run, worktree, task, message);
  const problems = objections.map(({ text }) => text);
  let setback: Setback | undefined;
  if (problems.length > 0)
    setback = {
      kind: "flaw",
      headline: `its commit was refused: ${problems.join("; ")}`,
      message: prompt("commit-refused", { problems: bullets(problems) }),
    };
  if (objections.some(({ isSecret }) => isSecret) || (setback && isDone)) return setback;

  const hooked =
    isDone && tree !== (await repository.treeOf(base))
      ? await throughHooks(run, worktree, tree, message)
      : { tree, message };
  if ("refusal" in hooked) {
    await worktree.rebase(base);
    setback = {
      kind: "flaw",
      headline: `a commit hook refused it:\n${hooked.refusal}`,
      message: prompt("hook-refused", { output: hooked.refusal }),
    };
  }
  // Conflict markers are as unfit for a ref as for a branch, so that work stays in its worktree too.
  if (problems.length > 0) return setback;
  const isReady = isDone && !setback;
  const content = "refusal" in hooked ? { tree, message } : hooked;
  const snapshot = await repository.commit(content.tree, [base], content.message, !isReady);
  await repository.setRef(`${attemptRefs(run.id)}${store.attempts.under(`${run.id}/${taskId}`).at(-1)?.id}`, snapshot);
  patchTask(
    run,
    taskId,
    { event: "snapshot" },
    { snapshot, holdsWorktree: setback !== undefined, ...(isReady && { status: "checking" }) },
  );
  return setback;
}
