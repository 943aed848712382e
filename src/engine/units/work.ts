import { taskBrief } from "../../agent/briefs/task.ts";
import { filesPrompt } from "../../agent/files-prompts.ts";
import { prompt } from "../../agent/prompts.ts";
import { WORKER } from "../../agent/roles.ts";
import { capOf } from "../../core/caps.ts";
import { headOf, taskUnit } from "../../core/ids.ts";
import type { Unit } from "../../core/model.ts";
import type { Submission } from "../../core/submissions.ts";
import { oneLine } from "../../core/text.ts";
import { failAttempt, sendBack } from "../returns.ts";
import { patchTask, type Run, taskOf } from "../run.ts";
import { commandProblems, refusal } from "./plan.ts";
import { restore, takeSnapshot } from "./snapshot.ts";
import { runSession } from "./unit.ts";

/** Asks for a new plan, unless workers have had all that they may. */
export function askReplan({ store, id }: Run, taskId: string, reason: string): void {
  store.milestones.update(id, { event: "replan-asked" }, (milestone) => {
    const { replan, replans = 0 } = milestone;
    if (replans >= capOf(milestone, "replans")) return milestone;
    const unit: Unit = replan?.unit ?? { type: "replan-slice", id: `${id}/${headOf(taskId)}` };
    const reasons = [replan?.reason, `${taskId}: ${reason}`].filter(Boolean).join("\n");
    return { ...milestone, replans: replans + 1, replan: { ...replan, unit, reason: reasons } };
  });
}

function finish(run: Run, taskId: string, given: Submission<"finish_task">): string | undefined {
  const { store } = run;
  const task = taskOf(run, taskId);
  const unit = taskUnit(run.milestone, task);
  const { status, summary, question, options = [], learned = [], supersedes = [], replan } = given;
  const check = given.check?.trim() || task.check;
  const problems = check === task.check ? [] : commandProblems([["check", check]]);
  if (problems.length > 0) return refusal(problems);
  if (status === "blocked" && question && !run.preferences["phases.mid_execution_escalation"])
    return filesPrompt("no-questions");
  const planned = task.plannedCheck ?? task.check;
  const declared = [
    ...(task.report?.supersedes ?? []).filter(({ what }) => !supersedes.some((again) => again.what === what)),
    ...supersedes,
  ];
  const report = {
    summary: summary.trim(),
    learned: learned.length > 0 ? learned.map(oneLine) : (task.report?.learned ?? []),
    supersedes: declared,
    replan,
  };
  store.db.change({ event: "task-reported" }, () => {
    patchTask(
      run,
      taskId,
      { event: "report" },
      { report, check, plannedCheck: planned && check !== planned ? planned : undefined },
    );
    if (status === "done") return;
    if (question || !replan || run.milestone.kind === "quick") {
      store.questions.ask({
        kind: "decision",
        unitId: unit.id,
        unitType: unit.type,
        question: question || summary,
        options,
      });
    } else {
      failAttempt(run, task, `The worker found that the plan does not fit: ${replan}`, true);
      askReplan(run, taskId, replan);
    }
  });
  return undefined;
}

/** Runs a task's session until it reports, and commits what it made. */
export function work(run: Run, taskId: string): Promise<void> {
  const { store } = run;
  const unit = taskUnit(run.milestone, { id: taskId });
  return run.pool.lease(taskOf(run, taskId), async (worktree) => {
    const task = taskOf(run, taskId);
    const isKept = task.holdsWorktree && task.worktree === worktree.name && worktree.exists;
    const isStarting = !store.attempts.current(unit);
    const base = isKept || (!isStarting && task.base) ? (task.base ?? run.milestone.tip) : run.milestone.tip;
    store.db.change({ event: "task-started" }, () => {
      store.attempts.resume(unit, task.title);
      patchTask(
        run,
        taskId,
        { event: "task-working" },
        { status: "working", base, worktree: worktree.name, holdsWorktree: isKept },
      );
    });
    if (isKept) await worktree.repair();
    else {
      const conflicts = await restore(run, worktree, task, base);
      store.db.change({ event: "task-restored" }, () => {
        if (conflicts.length > 0) {
          store.attempts.post(
            store.attempts.resume(unit, task.title),
            prompt("conflicts", { files: conflicts.join(", ") }),
          );
        }
        patchTask(run, taskId, { event: "worktree-held" }, { holdsWorktree: true });
      });
    }

    const isWanted = (): boolean => taskOf(run, taskId).status === "working";
    const end = await runSession(run, worktree, {
      unit,
      role: WORKER,
      title: task.title,
      brief: (sources, failure) => taskBrief(sources, taskOf(run, taskId), failure),
      endings: { finish_task: async (given) => finish(run, taskId, given) },
      isWanted,
    });
    if (end.kind === "yielded" && isWanted()) return;
    const isAsking =
      store.questions.open(run.id).some(({ unitId }) => unitId === unit.id) || store.attempts.current(unit)?.inbox;
    const isDone = end.kind === "accepted" && isWanted() && !isAsking;
    const setback = await takeSnapshot(run, worktree, taskId, isDone);
    if (end.kind === "failed") failAttempt(run, taskOf(run, taskId), end.reason, end.ranOut);
    else if (setback && isDone) sendBack(run, taskId, setback);
    if (taskOf(run, taskId).status === "dropped") store.attempts.close(unit, "withdrawn");
  });
}
