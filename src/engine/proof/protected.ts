/** Keeps a task from getting past the checks by changing them. */
import { bullets, prompt } from "../../agent/prompts.ts";
import type { CheckResult } from "../../checks/checker.ts";
import {
  checkCommandsOf,
  holdsCheckSettings,
  type SettingsChange,
  scriptsNamedIn,
  settingsChange,
} from "../../core/check-settings.ts";
import { isCodePath, isTestPath, rustTests, weakening, withRustTests } from "../../core/test-files.ts";
import { listed, unique } from "../../core/text.ts";
import { declares, proofTable, type Witness } from "../../core/verdicts.ts";
import type { Setback } from "../returns.ts";
import type { Bench } from "../run.ts";
import { isFailure, projectChecks, settle } from "../workspace.ts";
import { type Candidate, flawIn, inlineRustTests, testModulesOf, versionsOf } from "./candidate.ts";

const GARBAGE = "<<< this is not code }\n";
const MOST_SPOILED = 300;

type ChangedSettings = SettingsChange & { path: string };

export const currentChecks = ({ earlier = [], milestone }: Bench): Witness[] =>
  proofTable(milestone ? [...earlier, milestone] : earlier).current;

const isDeclared = ({ task }: Candidate<Bench>, ...names: string[]): boolean =>
  names.some((name) => declares(task.report?.supersedes ?? [], name));

const nameOf = ({ path, keys }: ChangedSettings): string => (keys.length > 0 ? `${path} (${keys.join(", ")})` : path);

const restoredFiles = (settings: ChangedSettings[]): [string, string | undefined][] =>
  settings.map(({ path, restored }) => [path, restored]);

/** Settings files, and the scripts through which the project's checks run. */
async function settingsFilter({ run, worktree, base, changes }: Candidate<Bench>): Promise<(path: string) => boolean> {
  const [manifest, makefile = ""] = changes.some(({ before }) => before)
    ? await run.repository.blobs([`${base}:package.json`, `${base}:Makefile`])
    : [];
  const checks = projectChecks(run, worktree);
  const scripts = scriptsNamedIn([
    ...checks,
    ...checkCommandsOf(manifest),
    checks.some((check) => check.startsWith("make")) ? makefile : "",
  ]);
  return (path) => holdsCheckSettings(path) || (scripts.has(path) && !isTestPath(path));
}

async function changedSettings(
  candidate: Candidate<Bench>,
  isSetting: (path: string) => boolean,
): Promise<ChangedSettings[]> {
  const files = await versionsOf(candidate, isSetting);
  return files.flatMap(({ path, before, after }) => {
    const change = settingsChange(path, before, after);
    return change ? [{ ...change, path }] : [];
  });
}

async function runWith(
  { run, worktree, snapshot }: Candidate<Bench>,
  files: [string, string | undefined][],
  command: string,
): Promise<CheckResult> {
  await worktree.checkout(snapshot);
  worktree.overlay(files);
  return run.checker.run(worktree.cwd, command);
}

/** New settings must still reject garbage, and unless declared they must run no fewer tests. */
async function weakenedSettings(
  candidate: Candidate<Bench>,
  settings: ChangedSettings[],
  undeclared: ChangedSettings[],
  checks: string[],
): Promise<Setback | undefined> {
  const isSetting = await settingsFilter(candidate);
  const code = (await candidate.run.repository.files(candidate.snapshot)).filter(
    (path) => isCodePath(path) && !isSetting(path),
  );
  const spoiled = unique([
    ...code.filter(isTestPath).slice(0, MOST_SPOILED),
    ...code.filter((path) => !isTestPath(path)).slice(0, MOST_SPOILED),
  ]);
  const garbage = spoiled.map((path): [string, string] => [path, GARBAGE]);
  const files = listed(settings.map(nameOf));
  for (const check of checks) {
    if (
      (await runWith(candidate, garbage, check)).status === "passed" &&
      (await runWith(candidate, [...garbage, ...restoredFiles(settings)], check)).status !== "passed"
    ) {
      return {
        kind: "flaw",
        headline: `its change to ${files} disables \`${check}\``,
        message: prompt("checks-disabled", { files, check }),
      };
    }
    const before =
      undeclared.length > 0 ? (await runWith(candidate, restoredFiles(undeclared), check)).passed : undefined;
    const now = before ? (await runWith(candidate, [], check)).passed : undefined;
    if (before && now !== undefined && now < before) {
      return {
        kind: "flaw",
        headline: `its change to ${files} leaves tests out of \`${check}\``,
        message: prompt("checks-narrowed", { files, check, now, before }),
      };
    }
  }
  return undefined;
}

export interface Protection {
  flaw?: Setback;
  /** Tests that ask less than they did, with no reason given. */
  weakened: string[];
}

/** Do the old versions of the tests and check settings that the task changed, and did not declare, still pass? */
export async function protect(candidate: Candidate<Bench>): Promise<Protection> {
  const { run, worktree, task, base, snapshot, changes } = candidate;
  const edited = new Set(changes.filter(({ before }) => before).map(({ path }) => path));
  const isOldTest = (path: string): boolean => edited.has(path) && !isDeclared(candidate, path);
  const tests = await versionsOf(candidate, (path) => isTestPath(path) && isOldTest(path) && !holdsCheckSettings(path));
  const inline = (await inlineRustTests(candidate)).filter(
    ({ path, before = "" }) => isOldTest(path) && rustTests(before) !== "",
  );
  const settings = await changedSettings(candidate, await settingsFilter(candidate));
  const undeclared = settings.filter(({ path, keys }) => !isDeclared(candidate, path, ...keys));
  const moved = new Set(changes.filter(({ before }) => !before).map(({ after }) => after));
  const isMoved = (path: string): boolean =>
    changes.some((change) => change.path === path && !change.after && moved.has(change.before));
  const weakened = [...tests.filter(({ path }) => !isMoved(path)), ...inline.map(testModulesOf)].flatMap(
    ({ path, before = "", after = "" }) => {
      const how = weakening(before, after);
      return how ? [`${path}: ${how}`] : [];
    },
  );
  if (tests.length + inline.length + settings.length === 0) return { weakened };

  await candidate.beside?.over;
  const own = projectChecks(run, worktree);
  const paths = [...tests, ...inline].map(({ path }) => path);
  if (paths.length + undeclared.length > 0) {
    const naming = [...currentChecks(run).map((witness) => witness.task.check), task.check].filter((check) =>
      paths.some((path) => check.includes(path)),
    );
    const testing = own.filter((check) => undeclared.length > 0 || !/\b(lint|typecheck|vet|fmt|format)\b/.test(check));
    await worktree.checkout(snapshot);
    await worktree.takeFrom(
      base,
      tests.map(({ path }) => path),
    );
    const oldInline = inline.flatMap(({ path, before = "", after }): [string, string][] =>
      after === undefined ? [] : [[path, withRustTests(after, before)]],
    );
    // New tests may need what the task added to an old helper, so they sit this run out.
    const newTests = changes
      .filter(({ path, before }) => !before && isTestPath(path))
      .map(({ path }): [string, undefined] => [path, undefined]);
    worktree.overlay([...newTests, ...oldInline, ...restoredFiles(undeclared)]);
    for (const check of unique(testing.length > 0 ? testing : naming)) {
      const result = await settle(run, worktree, check);
      if (!isFailure(run, result)) continue;
      const asItIs = await runWith(candidate, [], check);
      if (isFailure(run, asItIs)) {
        return { weakened, flaw: flawIn(asItIs, (text) => prompt("check-failed", { result: text })) };
      }
      const files = listed([...paths, ...undeclared.map(nameOf)]);
      const flaw = flawIn(result, (text) => prompt("old-tests-fail", { files, result: text }));
      return {
        weakened,
        flaw: { ...flaw, headline: `it changed ${files}, and with the old versions ${flaw.headline}` },
      };
    }
  }
  return {
    weakened,
    flaw: settings.length > 0 ? await weakenedSettings(candidate, settings, undeclared, own) : undefined,
  };
}

export const weakenedTests = (weakened: string[]): Setback => ({
  kind: "doubt",
  headline: `it weakened old tests: ${weakened.join("; ")}`,
  message: prompt("tests-weakened", { problems: bullets(weakened) }),
});
