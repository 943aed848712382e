/** A train's gate: the project's checks, on exactly the tree that is to be sent. */
import { join } from "node:path";
import { type CheckResult, describeResult, holds } from "../checks/checker.ts";
import { UserError } from "../core/stops.ts";
import { listed, unique } from "../core/text.ts";
import { UNIT_MS } from "../core/time.ts";
import { toolchainOf } from "../engine/children.ts";
import type { Crew } from "../engine/crew.ts";
import { openPool } from "../engine/workshop.ts";
import { prepare } from "../engine/workspace.ts";
import { Worktree } from "../git/worktree.ts";
import type { Train } from "../ship/trains.ts";
import type { Store } from "../store/store.ts";
import { cleanCheckout } from "./assemble.ts";

type Timing = { at: number; ms: number };

export interface Evidence {
  head: string;
  tree: string;
  /** The newest commit of the base that the train holds. */
  fork: string | undefined;
  checks: string[];
  /** The checks that have no good result for this tree. */
  missing: string[];
  /** For each check, a line that says how it went. */
  results: string[];
}

const recentGates = (store: Store): Timing[] =>
  (store.fact<Timing[]>("gate times") ?? []).filter(({ at }) => at > Date.now() - 7 * UNIT_MS.d);

/** Nine in ten of the last week's gates took no longer than this. */
export function gateTime(store: Store): number | undefined {
  const times = recentGates(store).map(({ ms }) => ms);
  return times.sort((a, b) => a - b)[Math.ceil(times.length * 0.9) - 1];
}

/** No reviewer compares the outputs here, so only failures with names can be excused. */
const mayBeOld = ({ status, failures }: CheckResult): boolean => status === "failed" && failures.length > 0;

/** A check that passes no test any more has stopped early, and may hide new failures. */
const isExcused = (result: CheckResult, before: CheckResult | undefined): boolean =>
  mayBeOld(result) &&
  before?.status === "failed" &&
  holds(result, { names: before.failures, output: before.output }) &&
  (Boolean(result.passed) || !before.passed);

export async function evidenceFor(crew: Crew, train: Train, head: string): Promise<Evidence> {
  const { repository: git, store } = crew;
  const fork = await git.maybe(["merge-base", head, train.base]);
  const [tree, forkTree] = await Promise.all([git.treeOf(head), fork ? git.treeOf(fork) : ""]);
  const { checks } = toolchainOf(crew, join(train.path, git.folder));
  const results = checks.map((check) => {
    const result = store.evidence<CheckResult>(tree, check);
    if (result?.status === "passed") return `${check}: passed`;
    if (!result || !isExcused(result, store.evidence(forkTree, check))) return "";
    return `${check}: fails only as on ${train.target}, in ${listed(unique(result.failures), 5)}`;
  });
  return { head, tree, fork, checks, results, missing: checks.filter((_, at) => !results[at]) };
}

/** For the train's last commit. Throws where its checkout holds more than that, or nothing could be checked. */
export async function currentEvidence(crew: Crew, train: Train): Promise<Evidence> {
  const evidence = await evidenceFor(crew, train, await (await cleanCheckout(train)).run(["rev-parse", "HEAD"]));
  if (evidence.checks.length === 0)
    throw new UserError("This project has no checks to be a gate. Set verification_commands.");
  return evidence;
}

/** Checks in a fresh worktree, where no uncommitted file can help. The base is only checked if something fails. */
export async function gate(crew: Crew, train: Train): Promise<string> {
  const { repository, store, checker } = crew;
  const { head, fork, checks, missing } = await currentEvidence(crew, train);
  const pool = openPool(repository, store);
  const worktree = new Worktree(repository, join(pool.folder, "train-gate"));
  const failed = (result: CheckResult): UserError =>
    new UserError(`The gate failed at ${head.slice(0, 7)}: ${describeResult(result)}`);
  const check = async (commit: string, command: string): Promise<CheckResult> => {
    const result = await checker.settle(worktree.cwd, command);
    store.addEvidence(await repository.treeOf(commit), command, result);
    return result;
  };
  const at = Date.now();
  const red: CheckResult[] = [];
  try {
    if (missing.length > 0) await prepare({ ...crew, pool }, worktree, head, true);
    for (const command of missing) {
      const result = await check(head, command);
      if (fork && mayBeOld(result)) red.push(result);
      else if (result.status !== "passed") throw failed(result);
    }
    if (fork && red.length > 0) {
      await prepare({ ...crew, pool }, worktree, fork, true);
      for (const result of red) if (!isExcused(result, await check(fork, result.command))) throw failed(result);
    }
  } finally {
    worktree.remove();
  }
  if (missing.length === checks.length)
    store.setFact("gate times", [...recentGates(store), { at, ms: Date.now() - at }]);
  const { results } = await evidenceFor(crew, train, head);
  return `The gate passed at ${head.slice(0, 7)}.\n  ${results.join("\n  ")}\nNext: gsd train ship`;
}
