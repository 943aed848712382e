import { readInside } from "../../agent/briefs/material.ts";
import { bullets, prompt } from "../../agent/prompts.ts";
import { type CheckResult, describeResult } from "../../checks/checker.ts";
import { taskUnit } from "../../core/ids.ts";
import { missingMustHaves } from "../../core/measure.ts";
import type { Proof } from "../../core/model.ts";
import { clip, listed } from "../../core/text.ts";
import { declares, replacedUnits } from "../../core/verdicts.ts";
import type { Change } from "../../git/git.ts";
import { mayReturn, type Setback, sendBack } from "../returns.ts";
import { patchTask, type Run, taskOf } from "../run.ts";
import { startingTree } from "../units/snapshot.ts";
import { isFailure, settle, tryPrepare } from "../workspace.ts";
import { type Candidate, flawIn } from "./candidate.ts";
import { failFirst } from "./fail-first.ts";
import { currentChecks, protect, weakenedTests } from "./protected.ts";
import { rehearse } from "./rehearsal.ts";

interface Finding {
  proof: Pick<Proof, "level" | "note" | "failure">;
  setback?: Setback;
}

const unverified = (note: string, setback?: Setback): Finding => ({ proof: { level: "unverified", note }, setback });

const doubtful = (note: string, message: string): Finding =>
  unverified(note, { kind: "doubt", headline: note, message });

function unmetMustHaves({ run, task, worktree, changes }: Candidate): Setback | undefined {
  const declared = task.report?.supersedes ?? [];
  const isThere = (path: string): string | undefined =>
    changes.some((change) => change.after && `${change.path}/`.startsWith(path.replace(/\/?$/, "/")))
      ? "content"
      : undefined;
  const missing = missingMustHaves(task, (path) => readInside(worktree.cwd, path) ?? isThere(path)).filter(
    ({ path }) => !declares(declared, path),
  );
  const problems = missing.map(({ problem }) => problem);
  const { source } = run.milestone;
  if (
    ![...task.files, ...(task.merged?.conflicts ?? [])].includes(source) &&
    changes.some(({ path }) => path === source)
  ) {
    problems.push(`${source} is the user's spec, and must stay as it is`);
  }
  if (problems.length === 0) return undefined;
  return {
    kind: "flaw",
    headline: problems.join("; "),
    message: prompt("must-haves-missing", { problems: bullets(problems) }),
  };
}

/** A merge must not quietly take back what the user committed. */
async function undoneByMerge({ run, task, changes }: Candidate): Promise<Setback | undefined> {
  const { merged, base = "", report } = task;
  if (!merged) return undefined;
  const before = new Map(
    (await run.repository.changes(base, merged.tree)).map((change) => [change.path, change.before]),
  );
  const isUndone = ({ path, after }: Change): boolean =>
    before.has(path) && before.get(path) === after && !declares(report?.supersedes ?? [], path);
  const undone = changes.filter(isUndone).map(({ path }) => path);
  if (undone.length === 0) return undefined;
  const files = listed(undone, 30);
  const message = prompt("merge-undone", { files, commit: task.merges });
  return { kind: "flaw", headline: `it undoes the user's changes to ${files}`, message };
}

/** What the passing check is worth. */
async function weigh(candidate: Candidate, passing: CheckResult | undefined): Promise<Finding> {
  const { run, task, worktree, snapshot, changes } = candidate;
  const { check, plannedCheck } = task;
  if (!passing && changes.length === 0 && !task.merges) {
    return unverified("", { kind: "flaw", headline: "it changed nothing", message: prompt("nothing-changed") });
  }
  if (!passing) return unverified("it has no check of its own");
  if (passing.status !== "passed" && !task.merges) {
    const result = describeResult(passing);
    return doubtful("its check still fails, though only as it did before", prompt("check-still-red", { result }));
  }
  const ranNothing = doubtful("its check ran no test", prompt("check-ran-nothing", { check }));
  if (changes.length === 0) {
    return passing.passed === 0 && task.kind === "code"
      ? ranNothing
      : { proof: { level: "passed", note: "no change was needed" } };
  }
  if (task.kind !== "code") {
    return { proof: { level: "passed", note: `a ${task.kind} task, whose check need not fail first` } };
  }
  const outcome = await failFirst(candidate, passing);
  // A corrected check that visibly runs tests and fails first speaks for itself. Any other must agree with the planned
  // one.
  if (plannedCheck && !(outcome.kind === "failed" && passing.passed)) {
    await worktree.checkout(snapshot);
    const planned = await run.checker.run(worktree.cwd, plannedCheck);
    if (planned.status === "failed" && isFailure(run, planned)) {
      const setback = flawIn(planned, (result) => prompt("check-weakened", { check, result }));
      const mayFail = outcome.kind === "failed" || outcome.kind === "unprovable";
      return unverified("its planned check fails, and the one in its place shows no test", {
        ...setback,
        kind: mayFail ? "doubt" : "flaw",
      });
    }
  }
  if (outcome.kind === "failed") return { proof: { level: "proven", failure: clip(outcome.output, 2000) } };
  if (outcome.kind === "unprovable") return unverified(outcome.why);
  if (outcome.kind === "ran-nothing") return ranNothing;
  return doubtful("its check also passes without its code", prompt("check-cannot-fail", { check }));
}

async function examine(candidate: Candidate): Promise<Setback | Proof> {
  const { run, worktree, task, snapshot, changes } = candidate;
  const setup = await tryPrepare(run, worktree, snapshot);
  if (setup) return flawIn(setup, (result) => prompt("setup-failed", { result }));
  const unmet = unmetMustHaves(candidate) ?? (await undoneByMerge(candidate));
  const result = task.check ? await settle(run, worktree, task.check, candidate.beside?.abandon) : undefined;
  if (result?.status === "could-not-run") {
    return { ...flawIn(result, (text) => prompt("check-cannot-run", { result: text })), kind: "cannot-run" };
  }
  if (result && isFailure(run, result)) return flawIn(result, (text) => prompt("check-failed", { result: text }));
  if (unmet) return unmet;
  const { flaw, weakened } = await protect({
    ...candidate,
    changes: candidate.changes.filter(({ path }) => !task.merged?.conflicts.includes(path)),
  });
  if (flaw) return flaw;
  const { proof, setback } = await weigh(candidate, result);
  if (setback?.kind === "flaw") return setback;
  // Doubts go back once. After that the task lands, with the doubts on record.
  const doubts = [setback, weakened.length > 0 && weakenedTests(weakened)].flatMap((doubt) => doubt || []);
  if (doubts.length > 0 && mayReturn(run, task, "doubt")) {
    return {
      kind: "doubt",
      headline: doubts.map(({ headline }) => headline).join("; "),
      message: doubts.map(({ message }) => message).join("\n\n"),
    };
  }
  return { ...proof, weakened, changed: changes.map(({ path }) => path) };
}

/** Asks of a task's snapshot whether it is done, and passes it to the merge queue or back to its worker. */
export function check(run: Run, taskId: string, isAlone = false): Promise<void> {
  return run.pool.lease(taskOf(run, taskId), async (worktree) => {
    const task = taskOf(run, taskId);
    const { snapshot = "" } = task;
    const base = startingTree(task);
    const changes = await run.repository.changes(base, snapshot);
    const outcome = await run.hooks.verifying(taskUnit(run.milestone, task), worktree.cwd, async () => {
      const beside = isAlone ? rehearse(run, task) : undefined;
      let found: Setback | Proof | undefined;
      try {
        found = await examine({ run, worktree, task, base, snapshot, changes, beside });
        return found;
      } finally {
        if (!found || "kind" in found) beside?.abandon();
        await beside?.over;
      }
    });
    if ("kind" in outcome) return sendBack(run, taskId, outcome);
    const supersedes = task.report?.supersedes ?? [];
    const deleted = changes.filter(({ after }) => !after).map(({ path }) => path);
    const replaces = supersedes.length > 0 ? replacedUnits(run.id, currentChecks(run), supersedes, deleted) : [];
    patchTask(run, taskId, { event: "task-checked" }, { status: "ready", proof: outcome, replaces });
  });
}
