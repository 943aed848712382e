/** What a worker does with a job: the steps of a run on one machine, unchanged. */
import type { CheckResult } from "../checks/checker.ts";
import { taskUnit } from "../core/ids.ts";
import { LOCAL } from "../engine/local.ts";
import { patchTask, type Run, taskOf } from "../engine/run.ts";
import { takeSnapshot } from "../engine/units/snapshot.ts";
import type { TaskStep, TreeStep } from "./wire.ts";

export async function treeStep(run: Run, step: TreeStep): Promise<{ reply: unknown; evidence: CheckResult[] }> {
  const given = await ("trial" in step
    ? LOCAL.checkCommit(run, step.commit, step.trial)
    : LOCAL.failuresAt(run, step.commit, step.baseline));
  const rows = run.store.db.all<{ result: string }>("SELECT result FROM evidence");
  return { reply: given, evidence: rows.map(({ result }) => JSON.parse(result)) };
}

/** Work whose commit was refused is in this worktree alone, so it is mended here, under the attempt's own caps. */
export async function taskStep(run: Run, { lane, taskId }: TaskStep): Promise<void> {
  if (lane === "check") return LOCAL.check(run, taskId, false);
  const unit = taskUnit(run.milestone, { id: taskId });
  const isRefused = (): boolean =>
    taskOf(run, taskId).status === "working" &&
    taskOf(run, taskId).holdsWorktree === true &&
    !run.store.questions.open(run.id).some(({ unitId }) => unitId === unit.id);
  do await LOCAL.work(run, taskId);
  while (isRefused() && !run.isWindingDown());
}

/** Commits the edits of a session that was cut short, so that any machine can go on with them. */
export async function setAside(run: Run, taskId: string, ref: string): Promise<void> {
  const task = taskOf(run, taskId);
  if (!task.holdsWorktree) return;
  const unhurried = Object.create(run, { signal: { value: new AbortController().signal } });
  const refusal = await run.pool.lease(task, (worktree) => takeSnapshot(unhurried, worktree, taskId, false));
  // Conflicts that are half resolved are met again from the last snapshot.
  if (!refusal || task.merges || (task.snapshot && refusal.headline.includes("conflict marker"))) return;
  // The ref holds all but the files that were refused, and the session is told which those are.
  const attempt = run.store.attempts.current(taskUnit(run.milestone, task));
  if (attempt) run.store.attempts.post(attempt, refusal.message);
  patchTask(
    run,
    taskId,
    { event: "snapshot" },
    { snapshot: (await run.repository.resolve(ref)) ?? task.snapshot, base: undefined },
  );
}
