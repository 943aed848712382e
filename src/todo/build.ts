/** Builds one item. The engine ticks it, in the commit that holds the work, and only once the tests pass on that. */
import { isDeepStrictEqual } from "node:util";
import { quoted } from "../agent/briefs/material.ts";
import { bullets, prompt } from "../agent/prompts.ts";
import { describeResult } from "../checks/checker.ts";
import { discover } from "../checks/discover.ts";
import { newTask, type Report } from "../core/model.ts";
import { isCodePath } from "../core/test-files.ts";
import { clip, firstLine, listed, oneLine, plural, unique } from "../core/text.ts";
import { objectionsTo } from "../engine/commit.ts";
import { type Candidate, flawIn, versionsOf } from "../engine/proof/candidate.ts";
import { protect, weakenedTests } from "../engine/proof/protected.ts";
import type { Setback } from "../engine/returns.ts";
import type { Bench } from "../engine/run.ts";
import { settle, tryPrepare } from "../engine/workspace.ts";
import type { Worktree } from "../git/worktree.ts";
import { makeCommit } from "./commits.ts";
import { isConfigFile } from "./config.ts";
import { briefParts, converse, editsAt, giveUp, type Sitting } from "./desk.ts";
import { type Item, ticked, withLearnings } from "./items.ts";
import { type Job, say } from "./job.ts";
import { SUBJECTS } from "./outlook.ts";

type Verdict = { setback: Setback } | { notes: string[]; doubt?: Setback };

const flaw = (headline: string, message: string): { setback: Setback } => ({
  setback: { kind: "flaw", headline, message },
});

/** `testCmd`, else gsd's preference, else `npm test`, else what `commit` has. Undefined where it has no tests yet. */
async function testsAt(job: Job, commit: string): Promise<string[] | undefined> {
  const { config, crew, repository, pool } = job;
  if (config.testCmd !== undefined) return [config.testCmd.trim()].filter(Boolean);
  if (crew.preferences.verification_commands.length > 0) return crew.preferences.verification_commands;
  if (await repository.resolve(`${commit}:package.json`)) return ["npm test"];
  await tryPrepare(job.bench, pool.engine, commit);
  const { checks } = discover(pool.engine.cwd);
  return checks.length > 0 ? checks : undefined;
}

/** A first test script has no old version to be held against, so it must at least reject broken code. */
async function isHollow(candidate: Candidate<Bench>, tests: string[]): Promise<boolean> {
  const { run, worktree, snapshot } = candidate;
  const [manifest] = await versionsOf(candidate, (path) => path === "package.json");
  if (!manifest || /"test"\s*:/.test(manifest.before ?? "") || !tests.includes("npm test")) return false;
  const code = (await run.repository.files(snapshot)).filter(isCodePath);
  await worktree.checkout(snapshot);
  worktree.overlay(new Map(code.map((path) => [path, "<<< this is not code }\n"])));
  return code.length > 0 && (await run.checker.run(worktree.cwd, "npm test")).status === "passed";
}

/** A model that changed these would choose the next run's tests, and could run code outside the sandbox. */
async function changedConfig(candidate: Candidate<Bench>): Promise<string[]> {
  const keyOf = (manifest = ""): unknown => (manifest.includes("gtd") ? JSON.parse(manifest.trim()).gtd : undefined);
  const manifests = await versionsOf(candidate, (path) => /(^|\/)package\.json$/.test(path));
  const rekeyed = manifests.filter(({ before, after }) => {
    try {
      return !isDeepStrictEqual(keyOf(before), keyOf(after));
    } catch {
      // A manifest that does not parse gives gtd no settings, and the tests will say what is wrong with it.
      return false;
    }
  });
  return [...candidate.changes.filter(({ path }) => isConfigFile(path)), ...rekeyed].map(({ path }) => path);
}

/** Tests `snapshot` on a clean checkout. The notes say what the user should know although it passes. */
async function examine(job: Job, base: string, snapshot: string, report: Report): Promise<Verdict> {
  const { repository, config, pool, crew } = job;
  const problems = (await objectionsTo(crew.secrets, repository, base, snapshot)).map(({ text }) => text);
  if (problems.length > 0) return flaw(problems.join("; "), prompt("commit-refused", { problems: bullets(problems) }));
  const tests = (await testsAt(job, base)) ?? (await testsAt(job, snapshot)) ?? ["npm test"];
  const worktree = pool.engine;
  const setup = await tryPrepare(job.bench, worktree, snapshot);
  if (setup) return { setback: flawIn(setup, (result) => prompt("setup-failed", { result })) };
  const changes = (await repository.changes(base, snapshot)).filter(({ path }) => path !== config.file);
  const task = newTask({ id: "item", title: "", do: "", check: "", report });
  const candidate = { run: { ...job.bench, checks: tests }, worktree, task, base, snapshot, changes };
  const files = listed(await changedConfig(candidate));
  if (files) return flaw(`it changed gtd's settings in ${files}`, say("config-changed", { files }));
  const notes = unique(report.supersedes.map(({ what, why }) => oneLine(`Changed ${what}: ${why}`)));
  for (const command of tests) {
    const result = await settle(candidate.run, worktree, command);
    if (result.status === "could-not-run") {
      return { setback: { ...flawIn(result, (text) => say("cannot-run", { result: text })), kind: "cannot-run" } };
    }
    if (result.status === "failed")
      return flaw(describeResult(result), prompt("check-failed", { result: describeResult(result) }));
    if (result.passed === 0) notes.push(`\`${command}\` passes, but runs no test.`);
  }
  if (tests.length === 0) return { notes: [...notes, "Not tested: testCmd is empty."] };
  const { flaw: setback, weakened } = await protect(candidate);
  if (setback) return { setback };
  if (await isHollow(candidate, tests)) return flaw("its new `npm test` passes on broken code", say("hollow-tests"));
  if (changes.length === 0) {
    const doubt: Setback = { kind: "doubt", headline: "it changed nothing", message: say("nothing-changed") };
    return { notes: [...notes, "No file was changed: the model found the work done."], doubt };
  }
  const weaker = weakened.map((text) => `Weakened ${text}`);
  return { notes: [...notes, ...weaker], doubt: weaker.length > 0 ? weakenedTests(weakened) : undefined };
}

/** The item's commit, or why the work goes back. */
async function attempt(job: Job, desk: Worktree, sitting: Sitting, item: Item): Promise<string | Setback> {
  const { repository, config, crew } = job;
  const { head, text = "", unit } = sitting;
  const brief = async (): Promise<string> => {
    const tests = ((await testsAt(job, head)) ?? [say("first-tests")]).join(" && ");
    const own = { number: item.number, item: quoted(item.text.trim()), tests };
    return say("todo/build", { ...(await briefParts(job, sitting)), ...own });
  };
  const { summary, learned = [], supersedes = [] } = await converse(job, desk, sitting, brief);
  const report = { summary, learned, supersedes };
  const plan = new Map([[config.file, withLearnings(ticked(text, item), learned)]]);
  const tree = await repository.treeWith(await editsAt(job, desk, head), plan);
  const verdict = await examine(job, head, await repository.commit(tree, [head], "candidate", true), report);
  if ("setback" in verdict) return verdict.setback;
  // A doubt goes back once. After that it is put on record.
  if (verdict.doubt && !crew.store.attempts.current(unit)?.returns.doubt) return verdict.doubt;
  const body = [summary.trim(), bullets(verdict.notes)].filter(Boolean).join("\n\n");
  const made = await makeCommit(job, { kind: "build", tree, subject: SUBJECTS.build(item), body }, head);
  if (typeof made !== "string") {
    return flaw(`a commit hook refused it:\n${made.refusal}`, say("hook-refused", { output: made.refusal })).setback;
  }
  const again = (await repository.treeOf(made)) === tree ? verdict : await examine(job, head, made, report);
  if ("setback" in again) return again.setback;
  for (const note of verdict.notes) job.tell(`Warning: item ${item.number}: ${note}`);
  return made;
}

export async function build(job: Job, desk: Worktree, sitting: Sitting, item: Item): Promise<string> {
  const { config, crew } = job;
  const { attempts } = crew.store;
  const caps = { flaw: config.testRetries, conflict: 0, doubt: 1, "cannot-run": Math.min(1, config.testRetries) };
  for (;;) {
    const outcome = await attempt(job, desk, sitting, item);
    if (typeof outcome === "string") return outcome;
    const { kind, headline, message } = outcome;
    const current = attempts.resume(sitting.unit, sitting.title);
    const returns = current.returns[kind] ?? 0;
    if (returns >= caps[kind]) {
      const reason = `Item ${item.number} stays open after ${plural(returns + 1, "round")}: ${headline}`;
      const advice =
        kind === "cannot-run"
          ? "Install what is missing, or set testCmd in .gtdrc.json."
          : `The next run goes on from its edits, in ${desk.cwd}. To steer it, add a line that starts with > under the item.`;
      throw giveUp(job, sitting, reason, advice);
    }
    crew.store.note({ event: "task-returned", text: `Sent back: ${clip(firstLine(headline), 300)}` });
    attempts.post(current, message, kind);
  }
}
