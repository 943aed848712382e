import { type CheckResult, describeResult } from "../../checks/checker.ts";
import type { Task } from "../../core/model.ts";
import { isTestPath, rustTests } from "../../core/test-files.ts";
import type { Change } from "../../git/git.ts";
import type { Worktree } from "../../git/worktree.ts";
import type { Setback } from "../returns.ts";
import type { Bench, Run } from "../run.ts";
import type { Rehearsal } from "./rehearsal.ts";

export interface Versions {
  path: string;
  before: string | undefined;
  after: string | undefined;
}

/** A task's snapshot under examination, in a worktree that may be changed freely. */
export interface Candidate<Site extends Bench = Run> {
  run: Site;
  worktree: Worktree;
  task: Task;
  /** The tree that the worker was given. */
  base: string;
  snapshot: string;
  changes: Change[];
  /** The project's checks, where they run at the same time. A failure that counts as proof must not come from them. */
  beside?: Rehearsal;
}

export async function versionsOf(
  { run, changes }: Candidate<Bench>,
  wanted: (path: string) => boolean,
): Promise<Versions[]> {
  const chosen = changes.filter(({ path, isSubmodule }) => !isSubmodule && wanted(path));
  const texts = await run.repository.blobs(chosen.flatMap(({ before, after }) => [before, after]));
  return chosen.map(({ path }, at) => ({ path, before: texts[2 * at], after: texts[2 * at + 1] }));
}

/** Rust source files whose inline test modules changed. */
export async function inlineRustTests(candidate: Candidate<Bench>): Promise<Versions[]> {
  const sources = await versionsOf(candidate, (path) => path.endsWith(".rs") && !isTestPath(path));
  return sources.filter(({ before = "", after = "" }) => rustTests(before) !== rustTests(after));
}

export const testModulesOf = ({ path, before = "", after = "" }: Versions): Versions => ({
  path,
  before: rustTests(before),
  after: rustTests(after),
});

export const flawIn = (result: CheckResult, message: (result: string) => string): Setback => ({
  kind: "flaw",
  headline: describeResult(result),
  message: message(describeResult(result)),
});
