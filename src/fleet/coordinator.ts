/** Runs attempts and checks on a fleet: turns them into jobs, and their results into changes to the store. */
import { hash } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { dirname } from "node:path";
import { CALLER } from "../agent/outside/agents.ts";
import type { PiRunner } from "../agent/pi-runner.ts";
import type { CheckResult } from "../checks/checker.ts";
import { readText } from "../config/paths.ts";
import { taskUnit } from "../core/ids.ts";
import { Halt, UserError } from "../core/stops.ts";
import type { Crew, Invocation } from "../engine/crew.ts";
import { LOCAL } from "../engine/local.ts";
import { failAttempt } from "../engine/returns.ts";
import { type Run, taskOf } from "../engine/run.ts";
import type { AttemptRunner } from "../engine/runner.ts";
import { evidenceKey } from "../engine/workspace.ts";
import { attemptRefs } from "../git/refs.ts";
import { Notes } from "../memory/notes.ts";
import { transcriptFile } from "../store/transcripts.ts";
import { type Answer, Dispatcher } from "./dispatch.ts";
import { Queue } from "./queue.ts";
import { fetch, jobRef, projectIdentity, pushJob } from "./refs.ts";
import { accept, type Outcome, rowsFor } from "./replica.ts";
import { type Job, type Order, type Step, sharedPreferences, type TaskStep, type TreeStep } from "./wire.ts";

const stampOf = (...parts: unknown[]): string => hash("sha256", JSON.stringify(parts));

/** Undefined where there is no ceiling that stops a run. */
function allowanceOf({ store, preferences, options: { budget }, id }: Run): number | undefined {
  const ceiling = preferences.budget_enforcement === "warn" ? undefined : preferences.budget_ceiling;
  const held = store.attempts.budget(ceiling, { budget, milestoneId: id });
  return held && held.limit - held.charge;
}

const checkBudget = ({ agents }: Run): void => (agents as PiRunner).services.checkBudget();

function isOverBudget(run: Run): boolean {
  try {
    checkBudget(run);
    return false;
  } catch (error) {
    if (error instanceof Halt) return true;
    throw error;
  }
}

function haltOf(answer: Answer<unknown>): Halt | undefined {
  if ("lost" in answer) return new Halt("environment", `No worker could finish a job. The last said: ${answer.lost}`);
  const { stop, machine } = answer.result;
  return stop && new Halt(stop.kind, `On ${machine}: ${stop.cause}`);
}

export async function openFleet(crew: Crew, url: string, onEvent: Invocation["onEvent"]): Promise<AttemptRunner> {
  const { store, repository, project, secrets } = crew;
  const queue = await new Queue(crew, url, { project: await projectIdentity(crew), name: hostname() }).open();
  const dispatcher = new Dispatcher(crew, queue, onEvent);
  const mismatches = await dispatcher.start();
  if (mismatches.length > 0) {
    await dispatcher.close();
    throw new UserError(`No worker can be used.\n${mismatches.join("\n")}`);
  }
  crew.options.fleet = queue.address;
  // Whatever this finds is masked in every job.
  await secrets.redactData(sharedPreferences(crew.preferences));

  const jobOf = (run: Run, step: Step, tree?: string): Job => ({
    step,
    preferences: sharedPreferences(run.preferences),
    coordinator: dispatcher.id,
    milestoneId: run.id,
    options: run.options,
    rows: rowsFor(run, step.lane, tree),
    earlier: step.lane === "check" ? run.earlier : [],
    transcript: "",
    allowance: allowanceOf(run),
    wantsEvents: onEvent !== undefined,
  });

  /** A finished snapshot may become the task's commit, so it is made again with this user's name and signature. */
  async function takeCode(run: Run, ref: string, { task, kept, attempt }: Outcome): Promise<void> {
    if (!kept) return;
    await fetch(run, ref);
    let commit = kept;
    if (task.status === "checking") {
      const [tree, message] = await Promise.all([repository.treeOf(kept), repository.messageOf(kept)]);
      commit = await repository.commit(tree, [`${kept}^`], message);
      task.snapshot = commit;
    }
    await repository.setRef(`${attemptRefs(run.id)}${attempt.id}`, commit);
  }

  async function onTask(run: Run, step: TaskStep): Promise<void> {
    const [{ lane, taskId }, { signal }] = [step, run];
    const unit = taskUnit(run.milestone, { id: taskId });
    if (lane === "work") await new Notes(project.root, store, secrets).adopt();
    const attempt = store.db.change({ event: "task-started" }, () => {
      const { status, title, base } = taskOf(run, taskId);
      const fields = { status: "working", base: store.attempts.current(unit) ? base : undefined } as const;
      if (status === "pending") store.milestones.patchTask(run.id, taskId, { event: "task-working" }, fields);
      return store.attempts.resume(unit, title);
    });
    const [before, file] = [taskOf(run, taskId), transcriptFile(project.stateDir, attempt)];
    const endOf = (): Order["end"] => {
      if (signal.aborted || taskOf(run, taskId).status === "dropped") return "stop";
      return lane === "work" && (run.isWindingDown() || isOverBudget(run)) ? "yield" : undefined;
    };
    const answer = await dispatcher.ask<Outcome>({
      slot: unit.id,
      stamp: stampOf(before, attempt.id),
      lane,
      signal,
      attemptId: attempt.id,
      label: lane === "check" ? before.check : undefined,
      order: () => ({ inbox: store.attempts.get(attempt.id).inbox, end: endOf() }),
      async make(id) {
        if (lane === "work") checkBudget(run);
        const job = { ...jobOf(run, step), transcript: (lane === "work" && readText(file)) || "" };
        const { tip, start } = run.milestone;
        const { base, snapshot, merges, merged } = before;
        await pushJob(run, jobRef(dispatcher.id, id), [tip, start, base, snapshot, merges], merged?.tree);
        return job;
      },
    });
    const outcome = answer && "result" in answer ? answer.result.value : undefined;
    if (answer && "result" in answer && outcome && lane === "work") {
      await takeCode(run, jobRef(dispatcher.id, answer.id, answer.result.claim), outcome);
      mkdirSync(dirname(file), { recursive: true });
      if (outcome.transcript) writeFileSync(file, outcome.transcript);
    }
    const halt = answer && haltOf(answer);
    store.db.change({ event: "job-over", unitId: unit.id }, () => {
      answer?.done();
      if (taskOf(run, taskId).status === "dropped") store.attempts.close(unit, "withdrawn");
      else if (outcome) accept(run, step, before, outcome);
      else if (halt && "lost" in answer && lane === "work") failAttempt(run, before, halt.message, true);
    });
    // A session that ends every worker that takes it stops only its own task.
    if (halt && !("lost" in answer && lane === "work")) throw halt;
  }

  async function onTree<Value>(run: Run, step: TreeStep): Promise<Value> {
    const { signal } = run;
    const { commit, ...asked } = step;
    const [key, tree] = await Promise.all([evidenceKey(run, commit), repository.treeOf(commit)]);
    const { tip, start, baseline, setup } = run.milestone;
    const answer = await dispatcher.ask<{ reply: Value; evidence: CheckResult[] }>({
      signal,
      slot: run.id,
      stamp: stampOf(tree, asked, baseline, setup, sharedPreferences(run.preferences)),
      lane: "tree",
      label: "the project's checks",
      order: () => ({ inbox: "", end: signal.aborted ? "stop" : undefined }),
      async make(id) {
        await pushJob(run, jobRef(dispatcher.id, id), [commit, tip, start]);
        return jobOf(run, step, key);
      },
    });
    answer?.done();
    signal.throwIfAborted();
    const value = answer && "result" in answer && answer.result.value;
    if (!value) throw (answer && haltOf(answer)) ?? new Error("A worker gave no result for a tree");
    for (const result of value.evidence) store.addEvidence(key, result.command, result);
    return value.reply;
  }

  return {
    get places() {
      const isLimited = crew.options.jobs !== undefined || !crew.preferences["reactive_execution.enabled"];
      return isLimited ? undefined : dispatcher.workers.reduce((sum, { jobs = 0 }) => sum + jobs, 0) || 1;
    },
    work(run, taskId) {
      // Edits that only a worktree on this machine holds are finished here, and only here can the caller answer.
      const staysHere =
        taskOf(run, taskId).holdsWorktree || run.agents?.modelFor("execution").name.startsWith(`${CALLER}/`);
      return staysHere ? LOCAL.work(run, taskId) : onTask(run, { lane: "work", taskId });
    },
    check: (run, taskId) => onTask(run, { lane: "check", taskId }),
    checkCommit: (run, commit, trial = {}) => onTree(run, { lane: "tree", commit, trial }),
    failuresAt: (run, commit, baseline) => onTree(run, { lane: "tree", commit, baseline }),
    close: () => dispatcher.close(),
  };
}
