/** Turns what a step changed in the project into a commit, if it is allowed. */

import { basename, join, matchesGlob } from "node:path";
import { taskMessage } from "../../core/commit-message.ts";
import { isManifest } from "../../core/manifests.ts";
import { newTask } from "../../core/model.ts";
import { isTestPath, withRustTests } from "../../core/test-files.ts";
import { listed } from "../../core/text.ts";
import { objectionsTo, throughHooks } from "../../engine/commit.ts";
import type { Setback } from "../../engine/returns.ts";
import { refused, refusedByHook } from "../../engine/units/snapshot.ts";
import { type Change, GitError } from "../../git/git.ts";
import { changedSubmodules } from "../../git/submodules.ts";
import type { Worktree } from "../../git/worktree.ts";
import { definitionOf, type FlowRun, isCheckedLast, type StepRun } from "../state.ts";
import { hide, RUN_DIR } from "./files.ts";
import { type Flow, filled } from "./flow.ts";
import { say } from "./prompts.ts";

const CLASSES: Record<string, (path: string) => boolean> = {
  any: () => true,
  tests: isTestPath,
  docs: (path) =>
    /\.(mdx?|rst|adoc|txt)$/i.test(path)
      ? !isManifest(path) && basename(path) !== "CMakeLists.txt"
      : /^(README|CHANGELOG|CHANGES|NEWS|HISTORY)$/.test(path),
  manifests: isManifest,
};

/** In a glob a dot is a letter like any other, so that `**` reaches hidden files. */
const undotted = (path: string): string => path.replace(/(?<=^|[/{,])\./g, "\uE000");

export const isAllowed = (allowed: string[], path: string): boolean =>
  allowed.some((rule) =>
    Object.hasOwn(CLASSES, rule)
      ? CLASSES[rule]?.(path)
      : path === rule || matchesGlob(undotted(path), undotted(rule)) || path.startsWith(rule.replace(/\/?$/, "/")),
  );

export const allowedTo = (flow: FlowRun, step: StepRun): string[] =>
  (definitionOf(flow, step).changes ?? ["any"]).map((rule) => filled(flow, step, rule));

export const flaw = (headline: string, message: string): Setback => ({ kind: "flaw", headline, message });

async function forbidden({ crew }: Flow, allowed: string[], changes: Change[]): Promise<string[]> {
  const outside = changes.filter(({ path }) => !isAllowed(allowed, path));
  const texts = await crew.repository.blobs(outside.flatMap(({ before, after }) => [before, after]));
  // Rust keeps tests inside its source files.
  const addsOnlyTests = (path: string, [before, after]: (string | undefined)[]): boolean =>
    allowed.includes("tests") &&
    path.endsWith(".rs") &&
    withRustTests(before ?? "", "") === withRustTests(after ?? "", "");
  return outside.map(({ path }) => path).filter((path, at) => !addsOnlyTests(path, texts.slice(2 * at, 2 * at + 2)));
}

/** The step's work as one commit on `base`, which is `base` itself where it changed nothing. */
export async function commitOf(flow: Flow, step: StepRun, worktree: Worktree, base: string): Promise<string | Setback> {
  const { run, state } = flow;
  const definition = definitionOf(state, step);
  const { proof, name } = definition;
  const allowed = allowedTo(state, step);
  const objection = async (tree: string): Promise<Setback | undefined> => {
    const found = await objectionsTo(run.secrets, worktree, base, tree);
    if (found.length > 0) return refused(found.map(({ text }) => text));
    const files = listed(await forbidden(flow, allowed, await worktree.changes(base, tree)), 30);
    return files
      ? flaw(`it may not change ${files}`, say("out-of-bounds", { files, allowed: allowed.join(", ") }))
      : undefined;
  };

  // The session may have removed what hides the run's files from git.
  hide(join(worktree.cwd, RUN_DIR));
  const inner = listed((await changedSubmodules(worktree, base)).map(({ path }) => path));
  if (inner) return refused([`${inner} is a submodule, which a workflow cannot change. Undo your edits in it`]);
  const tree = await worktree.stage(base, base, []).catch((error) => {
    if (error instanceof GitError && error.stop.kind !== "disk" && !run.signal.aborted) return error;
    throw error;
  });
  if (tree instanceof GitError) return refused([tree.message]);
  if (tree === (await worktree.treeOf(base))) return base;
  const report = { summary: step.report?.summary ?? "", learned: [], supersedes: [] };
  const type = run.preferences["git.commit_type"] ?? state.workflow.commit_type;
  const message = taskMessage(run.milestone, newTask({ id: step.id, title: name, do: "", check: "", report }), type);
  const objected = await objection(tree);
  if (objected) return objected;
  // A hook that runs the tests would refuse work that is not whole yet. Hooks see it again at the end.
  const hooked =
    proof === "fails" || isCheckedLast(definition)
      ? { tree, message }
      : await throughHooks(run, worktree, tree, message);
  if ("refusal" in hooked) return refusedByHook(hooked.refusal);
  const again = hooked.tree === tree ? undefined : await objection(hooked.tree);
  return again ?? run.repository.commit(hooked.tree, [base], hooked.message, true);
}
