import type { CheckResult } from "../../checks/checker.ts";
import { census, isTestPath, withRustTests } from "../../core/test-files.ts";
import { isClash, isMissingCode } from "../../core/test-output.ts";
import { type Candidate, inlineRustTests, testModulesOf, versionsOf } from "./candidate.ts";

export type FailFirst =
  | { kind: "failed"; output: string }
  | { kind: "ran-nothing" | "cannot-fail" }
  /** Nothing that the worker could do would let the engine tell. */
  | { kind: "unprovable"; why: string };

/** Some runners count a skipped test as passed, so the tests' text is asked too. */
async function addsOnlySkippedTests(candidate: Candidate): Promise<boolean> {
  const inline = (await inlineRustTests(candidate)).map(testModulesOf);
  const files = [...(await versionsOf(candidate, isTestPath)), ...inline].map(
    ({ before = "", after = "" }) => [census(before), census(after)] as const,
  );
  const added = (what: "cases" | "skips"): number => files.reduce((sum, [was, is]) => sum + is[what] - was[what], 0);
  return added("skips") > 0 && added("skips") >= added("cases");
}

/** Runs the check, and once more if its failure may be a clash over a port or a database. */
async function runUndisturbed({ run, worktree, task, beside }: Candidate, passing: CheckResult): Promise<CheckResult> {
  // The project's checks hold this very test, so beside them only missing code is above suspicion.
  const isRivalled = beside?.isOver === false;
  const first = await run.checker.run(worktree.cwd, task.check);
  const lacksCode = isMissingCode(first.output) && !isMissingCode(passing.output);
  if (first.status === "passed" || !(isClash(first.output) || (isRivalled && !lacksCode))) return first;
  await beside?.over;
  return run.checker.run(worktree.cwd, task.check, "work", isClash(first.output));
}

/** Does the check that gave `passing` fail on the starting tree plus only the task's tests? */
export async function failFirst(candidate: Candidate, passing: CheckResult): Promise<FailFirst> {
  const { worktree, task, base, snapshot, changes } = candidate;
  const countsPackages = /\bgo test\b/.test(task.check);
  if (
    passing.passed === 0 ||
    ((passing.passed === undefined || countsPackages) && (await addsOnlySkippedTests(candidate)))
  ) {
    return { kind: "ran-nothing" };
  }
  const tests = changes.filter(({ path, isSubmodule }) => isTestPath(path) && !isSubmodule);
  const inline = (await inlineRustTests(candidate)).filter(({ after }) => after !== undefined);
  await worktree.checkout(base);
  const written = tests.filter(({ after }) => after).map(({ path }) => path);
  await worktree.takeFrom(snapshot, written);
  worktree.overlay(tests.filter(({ after }) => !after).map(({ path }) => [path, undefined]));
  worktree.overlay(
    inline.flatMap(({ path, before, after = "" }) =>
      before === undefined ? [] : [[path, withRustTests(before, after)]],
    ),
  );

  const result = await runUndisturbed(candidate, passing);
  if (result.obstacle === "killed") return { kind: "unprovable", why: "its check was killed on the starting tree" };
  // A program that is not there yet, or code that hangs until it is mended, has failed first.
  if (result.status !== "passed") return { kind: "failed", output: result.output };
  const isInNewFiles = inline.some(({ before }) => before === undefined);
  return isInNewFiles
    ? { kind: "unprovable", why: "its Rust tests are inside a new source file, so they cannot run without the code" }
    : { kind: "cannot-fail" };
}
