/** Moves a task's work between its worktree and its snapshot commit. */
import { bullets, prompt } from "../../agent/prompts.ts";
import { topOf } from "../../config/paths.ts";
import { taskMessage } from "../../core/commit-message.ts";
import type { Task } from "../../core/model.ts";
import { GitError, nulJoined } from "../../git/git.ts";
import { attemptRefs } from "../../git/refs.ts";
import { changedSubmodules, keepSubmoduleWork } from "../../git/submodules.ts";
import type { Worktree } from "../../git/worktree.ts";
import { type Objection, objectionsTo, throughHooks } from "../commit.ts";
import { targetChange } from "../delivery/target.ts";
import type { Setback } from "../returns.ts";
import { flag, patchTask, type Run, taskOf } from "../run.ts";
import { prepare, tryPrepare } from "../workspace.ts";

/** The tree that the worker was given. What differs from it is the worker's own doing. */
export const startingTree = ({ merged, base = "" }: Task): string => merged?.tree ?? base;

async function startMerge(run: Run, worktree: Worktree, task: Task, target: string): Promise<string[]> {
  const all = await worktree.pick(await targetChange(run, target));
  // Workers cannot write to `.gsd/`, so the target's version holds there.
  const conflicts = all.filter((path) => !path.startsWith(".gsd/"));
  await worktree.run(["add", "-u"]);
  const views = all.filter((path) => path.startsWith(".gsd/"));
  if (views.length > 0) {
    await worktree.run(["--literal-pathspecs", "restore", "-SW", `--source=${target}`, "--", ...views]);
  }
  patchTask(
    run,
    task.id,
    { event: "merge-started" },
    { merged: { tree: await worktree.run(["write-tree"]), conflicts }, snapshot: undefined },
  );
  return conflicts;
}

/** Puts the task's work so far into the worktree, as uncommitted changes on `base`. Returns what conflicts. */
export async function restore(run: Run, worktree: Worktree, task: Task, base: string): Promise<string[]> {
  const { snapshot, merges } = task;
  let conflicts: string[] = [];
  if (snapshot && (await run.repository.resolve(`${snapshot}^`)) === base) {
    // The worker may be about to mend the very set-up that fails.
    await tryPrepare(run, worktree, snapshot);
  } else {
    await prepare(run, worktree, base);
    if (merges) conflicts = await startMerge(run, worktree, task, merges);
    else if (snapshot) conflicts = await worktree.pick(snapshot);
    else return [];
  }
  await worktree.rebase(base, startingTree(taskOf(run, task.id)));
  return conflicts;
}

async function stage(
  run: Run,
  worktree: Worktree,
  task: Task,
  message: string,
): Promise<{ tree: string; objections: Objection[] }> {
  const { base = "", merged } = task;
  const given = startingTree(task);
  const objections: Objection[] = [];
  for (const inner of await changedSubmodules(worktree.top, given)) {
    const found = await objectionsTo(run.secrets, inner.git, inner.base, inner.tree);
    objections.push(
      ...found.map(({ text }) => ({ path: worktree.fromTop(inner.path), text: `${inner.path}/${text}` })),
    );
    if (found.length > 0) continue;
    await keepSubmoduleWork(inner, topOf(run.project.root, worktree.folder), message);
    flag(
      run,
      `${task.id} changed the submodule ${inner.path}. After delivery, run \`git submodule update\` and push that commit from inside it.`,
    );
  }
  const tree = await worktree.stage(base, given, task.files);
  const own = await objectionsTo(run.secrets, worktree, given, tree);
  const left = merged ? await objectionsTo(run.secrets, worktree, base, tree) : [];
  return {
    tree,
    objections: [
      ...objections,
      ...own,
      ...left.filter(({ path, isMarker }) => isMarker && merged?.conflicts.includes(path)),
    ],
  };
}

async function keep(
  { repository, store, id }: Run,
  task: Task,
  tree: string,
  message: string,
  scratch: boolean,
): Promise<string> {
  const commit = await repository.commit(tree, [task.base ?? ""], message, scratch);
  await repository.setRef(`${attemptRefs(id)}${store.attempts.under(`${id}/${task.id}`).at(-1)?.id}`, commit);
  return commit;
}

export const refusedByHook = (output: string): Setback => ({
  kind: "flaw",
  headline: `a commit hook refused it:\n${output}`,
  message: prompt("hook-refused", { output }),
});

export const refused = (problems: string[]): Setback => ({
  kind: "flaw",
  headline: `its commit was refused: ${problems.join("; ")}`,
  message: prompt("commit-refused", { problems: bullets(problems) }),
});

/**
 * Commits the worktree's content as the task's snapshot. Work that `isDone` must also pass the user's hooks, and goes
 * on to its checks. Files that hold a secret or a conflict marker reach no ref: they stay in the worktree alone.
 */
export async function takeSnapshot(
  run: Run,
  worktree: Worktree,
  taskId: string,
  isDone: boolean,
): Promise<Setback | undefined> {
  const task = taskOf(run, taskId);
  const { base = "" } = task;
  const message = taskMessage(run.milestone, task, run.preferences["git.commit_type"]);
  const staged = await stage(run, worktree, task, message).catch((error) => {
    run.signal.throwIfAborted();
    // Git refuses some things that a worker can make, such as a path that differs from .git only in case.
    if (error instanceof GitError && error.stop.kind !== "disk") return error;
    throw error;
  });
  if (staged instanceof GitError) return refused([staged.message]);
  const { tree, objections } = staged;
  if (objections.length > 0) {
    const input = nulJoined(objections.map(({ path }) => path));
    await worktree.run(["--literal-pathspecs", "reset", "-q", base, "--pathspec-from-file=-", "--pathspec-file-nul"], {
      input,
    });
    await keep(run, task, await worktree.run(["write-tree"]), message, true);
    return refused(objections.map(({ text }) => text));
  }

  const hooked = isDone ? await throughHooks(run, worktree, tree, message) : { tree, message };
  if ("refusal" in hooked) {
    await keep(run, task, tree, message, true);
    return refusedByHook(hooked.refusal);
  }
  const snapshot = await keep(run, task, hooked.tree, hooked.message, !isDone);
  // Work that is set aside goes on from the tip of that day.
  patchTask(
    run,
    taskId,
    { event: "snapshot" },
    { snapshot, holdsWorktree: false, ...(isDone ? { status: "checking" } : { base: undefined }) },
  );
  return undefined;
}
