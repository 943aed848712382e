/** The checks of a step, all run in the engine's worktree on the very tree that would become the tip. */

import { join } from "node:path";
import { readInside } from "../../agent/briefs/material.ts";
import { prompt } from "../../agent/prompts.ts";
import { type CheckResult, describeResult } from "../../checks/checker.ts";
import { newTask } from "../../core/model.ts";
import { isCodePath, isTestPath } from "../../core/test-files.ts";
import { failuresAt, reportRed } from "../../engine/baseline.ts";
import { toolchainOf } from "../../engine/children.ts";
import { throughHooks } from "../../engine/commit.ts";
import { type Candidate, flawIn } from "../../engine/proof/candidate.ts";
import { failFirst } from "../../engine/proof/fail-first.ts";
import { protect, weakenedTests } from "../../engine/proof/protected.ts";
import type { Setback } from "../../engine/returns.ts";
import { flag } from "../../engine/run.ts";
import { refusedByHook } from "../../engine/units/snapshot.ts";
import { checkEngineTree, isFailure, prepare, settle, tryPrepare } from "../../engine/workspace.ts";
import type { Worktree } from "../../git/worktree.ts";
import type { Step } from "../definition/model.ts";
import { defaultsOf, fillCommand, UnsafeValue } from "../definition/params.ts";
import { definitionOf, type FlowRun, isCheckedLast, type StepRun } from "../state.ts";
import { flaw } from "./changes.ts";
import { type Files, lay, RUN_DIR } from "./files.ts";
import { type Flow, filled, producedBy, redChecks, valuesFor } from "./flow.ts";
import { say } from "./prompts.ts";

/** Undefined where all is well. */
type Finding = Setback | undefined;

const failed = (result: CheckResult): Setback =>
  flawIn(result, (text) => prompt(result.obstacle ? "check-cannot-run" : "check-failed", { result: text }));

/** What compilers and runtimes print for code that never ran. */
const NOT_LOADED =
  /\b(SyntaxError|IndentationError|ImportError|ModuleNotFoundError|PARSE_ERROR)\b|Cannot find (module|package)|error TS\d+|Transform failed|could not compile|\[build failed\]|syntax error|unexpected EOF while/;

/** Records the project's checks, and which of them fail before the run has changed anything. */
export async function takeBaseline(flow: Flow): Promise<void> {
  const { run, state } = flow;
  if (state.baseline) return;
  await prepare(run, run.pool.engine, state.start);
  const { checks } = toolchainOf(run, run.pool.engine.cwd);
  const known = await failuresAt(run, state.start, checks);
  const hasCode = (await run.repository.files(state.start)).some(isCodePath);
  flow.patch({ event: "baseline" }, { baseline: { checks, known, bare: checks.length === 0, hasCode } });
  await reportRed(run, known);
  if (checks.length === 0) flag(run, "The project has no checks, so only the steps' own were run.");
}

/** As in GSD 2, a command that names one of the run's files starts in their folder. Any other starts at the top. */
export function shellCommandOf(flow: FlowRun, step: StepRun): string | undefined {
  const { verify } = definitionOf(flow, step);
  if (verify?.policy !== "shell-command") return undefined;
  const words = filled(flow, step, verify.command).split(/[\s"'<>|;&()]+/);
  const produced = flow.workflow.steps.flatMap(({ id }) => producedBy(flow, { ...step, of: id }));
  const enter = words.some((word) => produced.includes(word.replace(/^\.\//, ""))) ? `cd ${RUN_DIR}\n` : "";
  const command = fillCommand(verify.command, valuesFor(flow, step), defaultsOf(flow.workflow));
  return `export GSD_ARTIFACT_DIR="$PWD/${RUN_DIR}"\n${enter}${command}`;
}

/** `furnish` puts the commit to check into the worktree that it is given. */
export async function verifyByShell(
  { id, run, state }: Flow,
  step: StepRun,
  files: Files,
  furnish: (worktree: Worktree) => Promise<void>,
): Promise<Finding> {
  const { verify } = definitionOf(state, step);
  if (verify?.policy !== "shell-command") return undefined;
  const check = async (worktree: Worktree): Promise<CheckResult> => {
    const command = shellCommandOf(state, step) ?? "";
    await furnish(worktree);
    lay(join(worktree.cwd, RUN_DIR), files);
    return run.checker.settle(worktree.cwd, command);
  };
  try {
    // A run that changes nothing may be beside a live run, which has the engine's worktree.
    const result = await (state.target ? check(run.pool.engine) : run.pool.lease({ worktree: `${id}-check` }, check));
    return result.status === "passed" ? undefined : failed({ ...result, command: filled(state, step, verify.command) });
  } catch (error) {
    if (error instanceof UnsafeValue) return flaw(error.message, error.message);
    throw error;
  }
}

async function candidateOf(
  { run }: Flow,
  step: Pick<StepRun, "id" | "report">,
  check: string,
  base: string,
  snapshot: string,
): Promise<Candidate> {
  const report = { summary: "", learned: [], supersedes: step.report?.supersedes ?? [] };
  const task = newTask({ id: step.id, title: step.id, do: "", check, report });
  const changes = await run.repository.changes(base, snapshot);
  return { run, worktree: run.pool.engine, task, base, snapshot, changes };
}

/** Why the check does not both pass on the candidate and fail without its code. */
async function notProven(candidate: Candidate): Promise<Finding> {
  const { run, worktree, task, snapshot } = candidate;
  await worktree.checkout(snapshot);
  const result = await settle(run, worktree, task.check);
  if (result.status !== "passed") return failed(result);
  const outcome = await failFirst(candidate, result);
  if (outcome.kind === "failed") return undefined;
  const name = outcome.kind === "ran-nothing" ? "check-ran-nothing" : "check-cannot-fail";
  const message = prompt(name, { check: task.check });
  return flaw(`\`${task.check}\` does not fail without the change, so it proves nothing`, message);
}

async function missesMutation(candidate: Candidate, { report }: StepRun, passing: CheckResult): Promise<Finding> {
  const { run, worktree, task } = candidate;
  const { path = "", find = "", replace = "" } = report?.mutation ?? {};
  const isTracked =
    (await worktree.list(["--literal-pathspecs", "ls-files", "-z", "--", path || "/"]).catch(() => [])).length === 1;
  const parts = isTracked && find && !isTestPath(path) ? readInside(worktree.cwd, path)?.split(find) : undefined;
  if (parts?.length !== 2) return flaw("its mutation cannot be applied", say("mutation-unfit", { path }));
  worktree.overlay(new Map([[path, parts.join(replace)]]));
  const result = await run.checker.run(worktree.cwd, task.check);
  if (result.status === "passed")
    return flaw("its tests miss the mutation", say("mutation-missed", { check: task.check }));
  // Any test "catches" code that does not load. A runner that counted the passes would have named a failure.
  const isCrash =
    (NOT_LOADED.test(result.output) && !NOT_LOADED.test(passing.output)) ||
    (passing.passed !== undefined && result.failures.length === 0);
  return isCrash && result.obstacle !== "timed-out"
    ? flaw("its mutation only crashes the code", say("mutation-crashes", { result: describeResult(result) }))
    : undefined;
}

/** Why this is not a test that shows a fault. The fault may itself be that code does not load, so that is only doubted. */
function notRed(result: CheckResult, mayDoubt: boolean): Finding {
  if (result.status === "passed")
    return flaw("its test does not fail", say("not-red", { result: `\`${result.command}\` passed\n${result.output}` }));
  if (result.obstacle) return result.obstacle === "timed-out" ? undefined : failed(result);
  if (!mayDoubt || !NOT_LOADED.test(result.output)) return undefined;
  const message = say("red-unloaded", { result: describeResult(result) });
  return { kind: "doubt", headline: "its test fails before it asserts anything", message };
}

/** The test files in which `commit` takes back lines of the run's failing test, which stands for the user's report. */
export async function rewrittenTests({ run, state }: Flow, step: StepRun, commit: string): Promise<string[]> {
  if (redChecks(state, step).length === 0 || !step.report?.supersedes?.length) return [];
  const rewritten: string[] = [];
  for (const { path } of await run.repository.changes(state.tip, commit)) {
    if (!isTestPath(path)) continue;
    const texts = await run.repository.blobs([state.start, state.tip, commit].map((at) => `${at}:${path}`));
    const [old, red = [], now] = texts.map((text = "") => text.split("\n").map((line) => line.trim()));
    const kept = new Set([old, now].flat());
    if (red.some((line) => !kept.has(line))) rewritten.push(path);
  }
  return rewritten;
}

async function ownProof(candidate: Candidate, step: StepRun, { proof }: Step, mayDoubt: boolean): Promise<Finding> {
  const { run, worktree, task } = candidate;
  if (proof === "fail-first") return notProven(candidate);
  if (!task.check) return undefined;
  const result = await settle(run, worktree, task.check);
  if (proof === "fails") return notRed(result, mayDoubt);
  if (result.status !== "passed") return failed(result);
  if (proof !== "mutation") return undefined;
  if (result.passed === 0) return flaw("its check ran no test", prompt("check-ran-nothing", { check: task.check }));
  return missesMutation(candidate, step, result);
}

/** The first of the project's checks, and of the steps' `checks`, that does not hold on `commit`. */
async function firstFailure({ run }: Flow, commit: string, checks: string[]): Promise<CheckResult | undefined> {
  const setup = await tryPrepare(run, run.pool.engine, commit);
  return setup ?? (await checkEngineTree(run, checks)).find((result) => isFailure(run, result));
}

/** What is wrong with `commit`, which is the tip with this step's changes. A doubt is raised only if `mayDoubt`. */
export async function disprove(flow: Flow, step: StepRun, commit: string, mayDoubt: boolean): Promise<Finding> {
  const { run, state } = flow;
  const definition = definitionOf(state, step);
  const red = redChecks(state, step);
  await takeBaseline(flow);
  if (isCheckedLast(definition) && red.length === 0) return undefined;
  const setup = await tryPrepare(run, run.pool.engine, commit);
  if (setup) return flawIn(setup, (result) => prompt("setup-failed", { result }));
  const candidate = await candidateOf(flow, step, step.report?.check ?? "", state.tip, commit);
  const own = await ownProof(candidate, step, definition, mayDoubt);
  if (own || definition.proof === "fails") return own;

  for (const check of red) {
    // From the run's start, so that mending the test instead of the code does not count.
    const setback = await notProven(await candidateOf(flow, step, check, state.start, commit));
    if (setback) return setback;
  }
  if (isCheckedLast(definition)) return undefined;
  const failure = await firstFailure(flow, commit, []);
  if (failure) return failed(failure);
  const protection = await protect(candidate);
  if (protection.flaw) return protection.flaw;
  if (protection.weakened.length > 0 && mayDoubt) return weakenedTests(protection.weakened);
  // The items of one step are independent, and are all checked together before delivery.
  const earlier = state.steps.flatMap(
    ({ of, landed }) => (of !== step.of && landed?.proof !== "red" && landed?.check) || [],
  );
  const broken = earlier.length > 0 && (await firstFailure(flow, commit, earlier));
  if (broken) return failed(broken);
  for (const what of protection.weakened) flag(run, `${step.id} weakened a test: ${what}`);
  return undefined;
}

/** What is wrong with the run's work as a whole. */
export async function disproveWhole(flow: Flow): Promise<Finding> {
  const { run, state } = flow;
  const { engine } = run.pool;
  const { steps, start, tip } = state;
  const checks = steps.flatMap(({ landed }) => landed?.check ?? []);
  const failure = await firstFailure(flow, tip, checks);
  if (failure) return failed(failure);
  // These steps left the project failing, or were free to, so nothing has yet protected the old tests from them.
  const wasSpared = (step: Step): boolean => isCheckedLast(step) || step.proof === "fails";
  if (steps.some((step) => step.landed && wasSpared(definitionOf(state, step)))) {
    const supersedes = steps.flatMap(({ report }) => report?.supersedes ?? []);
    const whole = { id: flow.id, report: { summary: "", supersedes } };
    const { flaw: found, weakened } = await protect(await candidateOf(flow, whole, "", start, tip));
    if (found) return found;
    await engine.checkout(tip);
    await engine.run(["reset", "-q", "--soft", start]);
    const hooked = await throughHooks(run, engine, await engine.treeOf(tip), await engine.messageOf(tip));
    if ("refusal" in hooked) return refusedByHook(hooked.refusal);
    for (const what of weakened) flag(run, `A test was weakened: ${what}`);
  }
  return undefined;
}
