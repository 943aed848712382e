/** Makes commits, past the user's hooks, and brings them to the branch in a way that a kill cannot spoil. */
import { join } from "node:path";
import type { Role } from "../agent/roles.ts";
import { Halt } from "../core/stops.ts";
import { clip, firstLine, listed, printable } from "../core/text.ts";
import { hasHooks, throughHooks } from "../engine/commit.ts";
import { runErrand } from "../engine/errand.ts";
import { tryPrepare } from "../engine/workspace.ts";
import { advance, outwaitLock } from "../git/advance.ts";
import { type Draft, stage } from "./edits.ts";
import { kindOf, PREFIX } from "./history.ts";
import { type Job, say } from "./job.ts";
import { arrivalRef, editsOn, subjectOf } from "./outlook.ts";

const DIFF_CHARS = 30_000;

const DESCRIBER: Role = { name: "describer", access: "read", system: () => say("describer"), endings: {} };

export const blocked = (cause: string): Halt => new Halt("attempts", cause);

/** What a model makes of `commitPrompt`, where that is set. */
async function described({ crew, repository, config }: Job, parent: string, tree: string): Promise<string | undefined> {
  const { commitPrompt: template } = config;
  if (!template) return undefined;
  const unit = { type: "commit-todo", id: `${crew.options.milestoneId}/commit-${tree.slice(0, 7)}` };
  const brief = async (): Promise<string> => {
    const whole = await repository.run(["diff-tree", "-r", "-p", "-M", "--stat", parent, tree]);
    const diff = clip(await crew.secrets.redact(whole), DIFF_CHARS);
    const parts = template.split(/\{\{\s*diff\s*\}\}/);
    return parts.length > 1 ? parts.join(diff) : `${template}\n\n${diff}`;
  };
  const errand = { unit, brief, title: "Writing the commit message", cwd: repository.cwd, endings: {} };
  const end = await runErrand(crew, { ...errand, role: DESCRIBER, stage: "completion" });
  if (end.kind === "yielded") throw blocked("Stopped before the commit.");
  crew.store.attempts.close(unit, "accepted");
  return end.kind === "accepted" ? end.text?.replace(/^```.*$/gm, "").trim() : undefined;
}

/** Hooks may change the files and the message, but the prefix stays in front: the next step depends on it. */
export async function makeCommit(job: Job, draft: Draft, parent?: string): Promise<string | { refusal: string }> {
  const { crew, repository, pool } = job;
  const base = parent ?? (await repository.commit(await repository.run(["mktree"]), [], "empty", true));
  const prefix = PREFIX[draft.kind];
  const prefixed = (text: string): string =>
    kindOf(text) === draft.kind ? text : `${prefix} ${text.replace(`${prefix} `, "")}`;
  const words = (await described(job, base, draft.tree)) || subjectOf(draft.kind, draft.subject);
  const whole = [prefixed(words), draft.body].filter(Boolean).join("\n\n");
  let made = { tree: draft.tree, message: printable(await crew.secrets.redact(`${whole}\n`)) };
  if (await hasHooks(crew)) {
    // A hook that needs what a failed set-up left out says so itself.
    await tryPrepare(job.bench, pool.engine, await repository.commit(made.tree, [base], "hooks", true));
    await pool.engine.run(["reset", "-q", "--soft", base]);
    const hooked = await throughHooks(job.bench, pool.engine, made.tree, made.message);
    if ("refusal" in hooked) return hooked;
    made = hooked;
  }
  return repository.commit(made.tree, parent ? [parent] : [], prefixed(made.message));
}

/** For the commits that no model could mend. */
export async function requireCommit(job: Job, draft: Draft, parent?: string): Promise<string> {
  const made = await makeCommit(job, draft, parent);
  if (typeof made === "string") return made;
  throw blocked(`A commit hook refused "${subjectOf(draft.kind, draft.subject)}":\n${made.refusal}`);
}

async function announce(job: Job, id: string): Promise<void> {
  const subject = firstLine(await job.repository.messageOf(id));
  job.commits.push({ id, subject });
  job.tell(`${id.slice(0, 7)} ${subject}`);
}

/** The edits are staged first and the branch moves last, once. A kill in between leaves them uncommitted. */
export async function commitEdits(job: Job, head: string | undefined): Promise<void> {
  const { repository, branch, crew } = job;
  const { base, drafts, warnings } = await editsOn(job, crew.secrets, head);
  for (const warning of warnings) job.tell(`Warning: ${warning}`);
  const made: string[] = [];
  for (const draft of drafts) made.push(await requireCommit(job, draft, made.at(-1) ?? head));
  const [tip, edited] = [made.at(-1), drafts.at(-1)?.tree];
  if (!tip || !edited) return;
  if ((await repository.currentBranch()) !== branch || (await repository.branchTip(branch)) !== head) {
    throw blocked(`The checkout moved while your edits were being committed to ${branch}. Nothing was changed.`);
  }
  await outwaitLock(join(await repository.run(["rev-parse", "--absolute-git-dir"]), "index.lock"), () => false);
  await stage(repository, base, edited);
  await repository.attempt(["update-index", "-q", "--refresh"]);
  // What the hooks reformatted. Git refuses this if the file has been edited again since.
  if ((await repository.treeOf(tip)) !== edited) await repository.run(["read-tree", "-m", "-u", edited, tip]);
  await repository.run(["update-ref", "-m", "gtd: your edits", `refs/heads/${branch}`, tip, head ?? ""]);
  for (const id of made) await announce(job, id);
}

/**
 * Moves the branch and the checkout to `to`, then calls `settle`. False where the branch has left `from`, or where the
 * edits that stand in the way of an interrupted move are about to be committed.
 */
export async function land(job: Job, from: string, to: string, settle: () => void, interruptedAt?: number) {
  const { repository, branch } = job;
  await repository.setRef(arrivalRef(branch), to);
  const hindrance = await advance(repository, { branch, from, to, interruptedAt });
  if (hindrance?.kind === "busy") throw blocked(`The next commit is ready, but must wait for ${hindrance.operation}.`);
  if (!hindrance) settle();
  await repository.deleteRefs([arrivalRef(branch)]);
  if (hindrance?.kind === "overlap" && !interruptedAt) {
    const files = listed(hindrance.files);
    throw blocked(`The next commit would overwrite your uncommitted ${files}. The next run takes your edits first.`);
  }
  if (!hindrance) await announce(job, to);
  return !hindrance;
}
