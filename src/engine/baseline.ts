import { describeResult } from "../checks/checker.ts";
import { hasLanded } from "../core/graph.ts";
import type { Baseline, KnownFailure, Milestone } from "../core/model.ts";
import { Halt } from "../core/stops.ts";
import { isCodePath } from "../core/test-files.ts";
import { listed, plural } from "../core/text.ts";
import { isWorkspace, newestOf, toolchainOf } from "./children.ts";
import { flag, notice, type Run } from "./run.ts";
import { toolVersions } from "./units/unit.ts";
import { checksDue, evidenceKey, prepare } from "./workspace.ts";

/** Runs `checks` on a commit that no model has touched, and gives their failures. */
export async function failuresAt(run: Run, commit: string, checks: string[]): Promise<Record<string, KnownFailure>> {
  const { engine } = run.pool;
  await prepare(run, engine, commit);
  // What fails here is excused from now on, so it must not come from a spare's set-up that resets a shared database.
  if (engine.setup) await run.pool.warmed();
  const tree = await evidenceKey(run, commit);
  const known: Record<string, KnownFailure> = {};
  for (const command of checksDue(run, tree, checks)) {
    const result = await run.checker.run(engine.cwd, command);
    if (result.status === "could-not-run") {
      const advice = "Install what is missing, or set verification_commands in .gsd/PREFERENCES.md.";
      throw new Halt(
        "environment",
        `A project check cannot run before any change: ${describeResult(result)}\n${advice}`,
      );
    }
    run.store.addEvidence(tree, command, result);
    if (result.status === "failed" && !result.passed && result.failures.length > 0 && /test/.test(command)) {
      flag(
        run,
        `No test passes under \`${command}\`, so it may stop before it runs them and would then miss a new failure.`,
      );
    }
    if (result.status === "failed") known[command] = { names: result.failures, output: result.output };
  }
  return known;
}

export async function reportRed(run: Run, known: Record<string, KnownFailure>): Promise<void> {
  for (const [command, { names }] of Object.entries(known)) {
    const what =
      names.length > 0
        ? `${plural(names.length, "failure")} (${listed(names, 3)}). Only new failures block`
        : "it names no failures, so the reviewer will compare its output";
    notice(run, `\`${command}\` already fails: ${what}.`);
  }
  if (Object.keys(known).length === 0) return;
  const ignored = await run.repository.list(["ls-files", "-z", "-o", "-i", "--exclude-standard", "--directory"]);
  const candidates = ignored.filter(
    (path) => /(^|\/)\.env|local|config|settings|\.(env|json|ya?ml|toml|ini)$/.test(path) && !/\/$|^\.gsd\//.test(path),
  );
  if (candidates.length > 0) {
    notice(
      run,
      `Worktrees lack your ignored files. If the checks need ${listed(candidates, 5)}, add them to git.worktree_include.`,
    );
  }
}

/** The last commit before gsd's own work. An imported milestone may bring a branch with finished work on it. */
const untouched = ({ start, tip, tasks, imported }: Milestone): string =>
  imported && !tasks.some(({ commit }) => commit) ? tip : start;

/** Finds the project's checks. Until something has landed, the work starts from the target's newest commit. */
export async function survey(run: Run): Promise<Baseline | undefined> {
  const { milestone, preferences, repository, store, pool } = run;
  const configured = preferences.verification_commands;
  const isBegun = milestone.tip !== milestone.start || hasLanded(milestone);
  const recorded = milestone.baseline?.checks.slice(0, isWorkspace(preferences) ? configured.length : undefined);
  const isOverridden = configured.length > 0 && String(configured) !== String(recorded);
  if (milestone.baseline && isBegun && !isOverridden) return undefined;
  const newest = isBegun ? undefined : await newestOf(run, milestone);
  if (newest && newest !== milestone.start) {
    store.milestones.patch(
      run.id,
      { event: "start-moved" },
      { formerStart: milestone.start, start: newest, tip: newest },
    );
  }
  const [start, old] = [untouched(run.milestone), run.milestone.baseline];
  const [files] = await Promise.all([repository.files(start), pool.checkout(pool.engine, start)]);
  const found = toolchainOf(run, pool.engine.cwd);
  // Checks that only a plan supplied cannot be discovered again.
  const last = found.checks.length === 0 ? run.earlier.at(-1) : undefined;
  if (last?.setup && !found.setup) store.milestones.patch(run.id, { event: "setup-inherited" }, { setup: last.setup });
  const checks = [found.checks, last?.baseline?.checks ?? []].find(({ length }) => length > 0) ?? [];
  if (checks.length === 0 && old?.bare) return undefined;
  return { checks, known: {}, bare: checks.length === 0, hasCode: files.some(isCodePath) };
}

/** Runs set-up and the checks before any spending, and records what already fails. */
export async function takeBaseline(run: Run, baseline: Baseline): Promise<void> {
  const isPlanningNext = run.agents && run.milestone.tasks.length === 0 && !baseline.bare;
  const meanwhile = Promise.allSettled(
    isPlanningNext ? [run.runner.warm?.(run, 1), toolVersions(run, run.pool.engine.cwd)] : [],
  );
  const known = await run.runner.failuresAt(run, untouched(run.milestone), baseline.checks).finally(() => meanwhile);
  run.store.milestones.patch(run.id, { event: "baseline" }, { baseline: { ...baseline, known } });
  await reportRed(run, known);
}
