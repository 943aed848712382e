/** Gets worktrees ready, and asks the project's checks about a commit. */

import { hash } from "node:crypto";
import { cpSync } from "node:fs";
import { basename, join, posix, resolve } from "node:path";
import { quote } from "shell-quote";
import { type CheckResult, describeResult, holds } from "../checks/checker.ts";
import { hasLanded } from "../core/graph.ts";
import { isManifest } from "../core/manifests.ts";
import type { KnownFailure } from "../core/model.ts";
import { Halt } from "../core/stops.ts";
import { unique } from "../core/text.ts";
import { Git } from "../git/git.ts";
import type { Worktree } from "../git/worktree.ts";
import { isEnvFile } from "../guard/env-files.ts";
import { toolchainOf } from "./children.ts";
import { type Bench, flag, type Run } from "./run.ts";
import type { Findings } from "./runner.ts";

function setupCommand(run: Bench, worktree: Worktree, commit: string): string {
  const { preferences, milestone, project } = run;
  const isUnbuilt = milestone?.scaffold && commit === milestone.start && !hasLanded(milestone);
  const planned = isUnbuilt ? undefined : milestone?.setup;
  const script = preferences["git.worktree_post_create"];
  const postCreate =
    script && `SOURCE_DIR=${quote([project.root])} WORKTREE_DIR="$PWD" ${quote([resolve(project.root, script)])}`;
  const install = preferences.setup_command ?? planned ?? toolchainOf(run, worktree.cwd).setup;
  return postCreate && install ? `${postCreate} && {\n${install}\n}` : postCreate || install || "";
}

/** A glob that names a folder also stands for all that is in it. */
const withContents = (globs: string[]): string[] =>
  globs.map((glob) => glob.replace(/\/$/, "")).flatMap((glob) => [glob, `${glob}/**`]);

async function copyIncluded({ milestone, preferences, repository, secrets }: Bench, worktree: Worktree): Promise<void> {
  const globs = withContents(preferences["git.worktree_include"]).map((glob) => `:(glob)${glob}`);
  if (globs.length === 0) return;
  const listing = ["ls-files", "-z", "-o", "-i", "--exclude-standard", "--", ...globs];
  // In a workspace the globs also hold in each repository, from its own top.
  const folders = [".", ...(milestone?.children ?? []).map(({ path }) => path)];
  const lists = await Promise.all(folders.map((folder) => new Git(join(repository.cwd, folder)).list(listing)));
  const paths = lists.flatMap((found, at) =>
    found.filter((path) => !path.endsWith("/")).map((path) => join(folders[at] ?? "", path)),
  );
  for (const path of paths) {
    if (isEnvFile(basename(path))) secrets.addEnvFile(join(repository.cwd, path));
    cpSync(join(repository.cwd, path), join(worktree.cwd, path), { recursive: true, dereference: true });
  }
}

/** Checks out `commit` and runs set-up if manifests changed since it last ran there. Returns a set-up that failed. */
export async function tryPrepare(
  run: Bench,
  worktree: Worktree,
  commit: string,
  fresh = false,
): Promise<CheckResult | undefined> {
  await run.pool.checkout(worktree, commit, fresh);
  await copyIncluded(run, worktree);
  const command = setupCommand(run, worktree, commit);
  const last = worktree.setup;
  if (command === "") return undefined;
  if (last?.command === command && (await worktree.resolve(`${last.commit}^{commit}`))) {
    if (!(await worktree.changes(last.commit, commit)).some(({ path }) => isManifest(path))) return undefined;
  }
  worktree.recordSetup(last && { ...last, command: "" });
  const result = await run.checker.run(worktree.cwd, command, "setup");
  if (result.status !== "passed") return result;
  await worktree.run(["reset", "-q", "--hard"]);
  worktree.recordSetup({ command, commit, outputs: await worktree.untracked() });
  return undefined;
}

/** For commits that are known to be good, where a failing set-up is the machine's fault. */
export async function prepare(run: Bench, worktree: Worktree, commit: string, fresh = false): Promise<void> {
  const failure = await tryPrepare(run, worktree, commit, fresh);
  if (!failure) return;
  const advice =
    "Install what is missing, or set setup_command in .gsd/PREFERENCES.md. Ignored files that it needs go in git.worktree_include.";
  throw new Halt(
    "environment",
    `Set-up failed, which is a problem of the environment: ${describeResult(failure)}\n${advice}`,
  );
}

/** A project that had no checks at the start has those that its tree has by now. */
export const projectChecks = (run: Bench, worktree: Worktree): string[] =>
  run.milestone?.baseline?.checks.length
    ? run.milestone.baseline.checks
    : (run.checks ?? toolchainOf(run, worktree.cwd).checks);

const knownFailure = ({ milestone }: Bench, command: string): KnownFailure | undefined =>
  milestone?.baseline?.known[command];

const FLAKY = "is flaky: it failed, then passed on the same files.";

const flagFlake = (run: Bench, command: string): void => flag(run, `\`${command}\` ${FLAKY}`);

export const hasFlakes = ({ store, id }: Run): boolean =>
  store.notices(id, "attention").some((text) => text.endsWith(FLAKY));

/** `makeRoom` is called before a failure is tried again. */
export async function settle(
  run: Bench,
  worktree: Worktree,
  command: string,
  makeRoom?: () => void,
): Promise<CheckResult> {
  const result = await run.checker.settle(worktree.cwd, command, knownFailure(run, command), makeRoom);
  if (result.flaky) flagFlake(run, command);
  return result;
}

export const isFailure = (run: Bench, result: CheckResult): boolean =>
  !holds(result, knownFailure(run, result.command));

export const failureIn = (run: Bench, { results }: Findings): CheckResult | undefined =>
  results.find((result) => isFailure(run, result));

/** What evidence about a commit is kept under: its tree, less the paths that the user says no check reads. */
export async function evidenceKey(
  { preferences, repository }: Run,
  commit: string,
  git: Git = repository,
): Promise<string> {
  const globs = withContents(preferences.verification_source_exclude_paths);
  if (globs.length === 0) return git.treeOf(commit);
  const entries = await git.list(["ls-tree", "-r", "-z", "--full-tree", commit]);
  const counts = (entry: string): boolean =>
    !globs.some((glob) => posix.matchesGlob(git.fromTop(entry.slice(entry.indexOf("\t") + 1)), glob));
  return hash("sha256", entries.filter(counts).join("\0"));
}

/** The checks up to the last that has no stored pass on this tree. It may need what an earlier one builds. */
export const checksDue = ({ store }: Run, tree: string, checks: string[]): string[] =>
  checks.slice(0, checks.findLastIndex((check) => store.evidence<CheckResult>(tree, check)?.status !== "passed") + 1);

/**
 * Runs checks on what the engine's worktree holds. The project's go one at a time, as its users run them, and end
 * at the first failure; task checks go side by side. Unless `again`, the project's passes on the same tree are reused.
 */
export async function checkEngineTree(run: Run, taskChecks: string[], again = false): Promise<CheckResult[]> {
  const { engine } = run.pool;
  const own = projectChecks(run, engine);
  const tree = await evidenceKey(run, "HEAD", engine);
  const due = again ? own : checksDue(run, tree, own);
  const check = async (command: string): Promise<CheckResult> => {
    const stored = again || !own.includes(command) ? undefined : run.store.evidence<CheckResult>(tree, command);
    if (stored && !due.includes(command)) return stored;
    const result = await settle(run, engine, command);
    if (stored?.status === "failed" && result.status === "passed") flagFlake(run, command);
    run.store.addEvidence(tree, command, result.status === "passed" ? { ...result, output: "" } : result);
    return result;
  };
  const results: CheckResult[] = [];
  for (const command of own) {
    results.push(await check(command));
    if (results.some((result) => isFailure(run, result))) return results;
  }
  const others = unique(taskChecks)
    .filter((command) => command && !own.includes(command))
    .map(check);
  // None may still be running in the worktree when another's error is thrown.
  await Promise.allSettled(others);
  return [...results, ...(await Promise.all(others))];
}
