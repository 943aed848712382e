import { taskUnit } from "../core/ids.ts";
import type { Task } from "../core/model.ts";
import { clip, firstLine } from "../core/text.ts";
import { patchTask, type Run, taskOf } from "./run.ts";

/** Work that goes back to its worker, and why. */
export interface Setback {
  kind: "flaw" | "doubt" | "cannot-run" | "conflict";
  /** For the worker. */
  message: string;
  /** For the user. */
  headline: string;
}

const CONFLICT_RETURNS = 3;

/** Whether a setback of this kind would still go back into the same session. */
export function mayReturn(run: Run, task: Task, kind: Setback["kind"]): boolean {
  const { verification_auto_fix, verification_max_retries } = run.preferences;
  const caps = {
    flaw: verification_auto_fix ? verification_max_retries : 0,
    doubt: 1,
    "cannot-run": 1 + (run.milestone.allowances[`check ${task.id}`] ?? 0),
    conflict: CONFLICT_RETURNS,
  };
  return (run.store.attempts.current(taskUnit(run.milestone, task))?.returns[kind] ?? 0) < caps[kind];
}

/** The next attempt starts from a clean tree unless `keepWork`. The old work stays under `refs/gsd/` either way. */
export function failAttempt(run: Run, task: Task, reason: string, keepWork: boolean): void {
  const clean = { base: undefined, snapshot: undefined, merged: undefined, holdsWorktree: false };
  const asPlanned = {
    check: task.plannedCheck ?? task.check,
    plannedCheck: undefined,
    report: undefined,
    proof: undefined,
  };
  run.store.db.change({ event: "attempt-over" }, () => {
    run.store.attempts.close(taskUnit(run.milestone, task), "failed", reason);
    patchTask(run, task.id, { event: "task-reset" }, { status: "pending", ...asPlanned, ...(!keepWork && clean) });
  });
}

/** Returns the task to its session while the cap allows, with its work moved onto `base` if that is given. */
export function sendBack(run: Run, taskId: string, { kind, message, headline }: Setback, base?: string): void {
  const task = taskOf(run, taskId);
  const { store } = run;
  if (task.status === "dropped") return;
  store.db.change({ event: "task-refused" }, () => {
    if (mayReturn(run, task, kind)) {
      store.attempts.post(store.attempts.resume(taskUnit(run.milestone, task), task.title), message, kind);
      const entry = { event: "task-returned", text: `Sent back: ${clip(firstLine(headline), 300)}` };
      patchTask(run, taskId, entry, { status: "working", base: base ?? task.base });
    } else if (kind === "cannot-run") {
      patchTask(run, taskId, { event: "task-stuck", text: "Its check cannot run." }, { stuck: headline });
    } else {
      store.attempts.resume(taskUnit(run.milestone, task), task.title);
      failAttempt(run, task, headline, false);
    }
  });
}
