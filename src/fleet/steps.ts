/** What a worker does with a job: the steps of a run on one machine, unchanged. */
import type { CheckResult } from "../checks/checker.ts";
import { taskUnit } from "../core/ids.ts";
import { failuresAt } from "../engine/baseline.ts";
import { check } from "../engine/proof/check.ts";
import { patchTask, type Run, taskOf } from "../engine/run.ts";
import { takeSnapshot } from "../engine/units/snapshot.ts";
import { work } from "../engine/units/work.ts";
import { checkEngineTree, prepare, settle, tryPrepare } from "../engine/workspace.ts";
import type { TaskStep, TreeStep } from "./wire.ts";

async function reply(run: Run, { commit, fresh, call }: TreeStep): Promise<unknown> {
  const { engine } = run.pool;
  if (call.name === "failures") return failuresAt(run, commit, call.commands);
  const setup = await tryPrepare(run, engine, commit, fresh);
  // A set-up that fails on the milestone's tip as well is this machine's fault, and stops the run.
  if (setup) await prepare(run, engine, run.milestone.tip, fresh);
  if (call.name === "settle") return setup ?? settle(run, engine, call.command);
  return setup ? [setup] : checkEngineTree(run, call.commands, call.again || (fresh && engine.setup !== undefined));
}

export async function treeStep(run: Run, step: TreeStep): Promise<{ reply: unknown; evidence: CheckResult[] }> {
  const given = await reply(run, step);
  const rows = run.store.db.all<{ result: string }>("SELECT result FROM evidence");
  return { reply: given, evidence: rows.map(({ result }) => JSON.parse(result)) };
}

/** Work whose commit was refused is in this worktree alone, so it is mended here, under the attempt's own caps. */
export async function taskStep(run: Run, { lane, taskId }: TaskStep): Promise<void> {
  if (lane === "check") return check(run, taskId);
  const unit = taskUnit(run.milestone, { id: taskId });
  const isRefused = (): boolean =>
    taskOf(run, taskId).status === "working" &&
    taskOf(run, taskId).holdsWorktree === true &&
    !run.store.questions.open(run.id).some(({ unitId }) => unitId === unit.id);
  do await work(run, unit, taskId);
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
