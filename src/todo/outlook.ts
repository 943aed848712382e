/** Where the checkout stands and what a run would do. Nothing here needs the store or a model, or changes anything. */
import { isUtf8 } from "node:buffer";
import { existsSync, lstatSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { UserError } from "../core/stops.ts";
import { clip, indent, oneLine, printable } from "../core/text.ts";
import { objectionsTo } from "../engine/commit.ts";
import { findRepository } from "../git/project.ts";
import { Repository } from "../git/repository.ts";
import { Secrets } from "../guard/secrets.ts";
import type { Config } from "./config.ts";
import { type Draft, sortEdits } from "./edits.ts";
import { type Entry, historyOf, type Kind, kindOf, nextStep, PREFIX } from "./history.ts";
import { type Item, openItems } from "./items.ts";

const MOST_PLAN_BYTES = 2 ** 20;
const OPERATIONS = ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply"];

export interface Checkout {
  repository: Repository;
  branch: string;
  config: Config;
}

export interface Position {
  /** Undefined before the first commit. */
  head: string | undefined;
  history: Entry[];
  /** The plan file as committed. */
  text: string | undefined;
}

export const subjectOf = (kind: Kind, text: string): string => clip(`${PREFIX[kind]} ${printable(oneLine(text))}`, 72);

export const SUBJECTS = {
  plan: (file: string) => `plan: update ${file}`,
  build: (item: Item) => `build: ${item.title}`,
  cleanup: (file: string) => `cleanup: remove ${file}`,
};

/** Holds a finished commit from before the checkout starts to move to it until the branch has. */
export const arrivalRef = (branch: string): string => `refs/gsd/todo/${encodeURIComponent(branch)}`;

export async function openCheckout(cwd: string, config: Config): Promise<Checkout> {
  const project = findRepository(cwd);
  if (!project) throw new UserError(`${cwd} is not in a git repository. Run \`git init\`, then gtd.`);
  const repository = new Repository(project);
  const { file } = config;
  const [branch, gitDir, unmerged, ignored] = await Promise.all([
    repository.currentBranch(),
    repository.run(["rev-parse", "--absolute-git-dir"]),
    repository.run(["ls-files", "-u"]),
    repository.maybe(["check-ignore", "--", `./${file}`]),
  ]);
  if (unmerged || OPERATIONS.some((name) => existsSync(join(gitDir, name)))) {
    throw new UserError("A merge, rebase or the like is unfinished here. Finish or abort it, then run gtd.");
  }
  if (!branch) throw new UserError("HEAD is on no branch. Make one with `git switch -c <name>`, then run gtd.");
  const path = join(project.root, file);
  const stat = lstatSync(path, { throwIfNoEntry: false });
  if (stat && ignored) throw new UserError(`Git ignores ${file}, which must be committed. Run: git add -f ${file}`);
  if (stat && !stat.isFile()) throw new UserError(`${file} is a link or a folder. Set "file" to the plan itself.`);
  if (stat && stat.size > MOST_PLAN_BYTES) throw new UserError(`${file} is over the limit of 1 MB. Split it.`);
  const bytes = stat && readFileSync(path);
  if (bytes && (!isUtf8(bytes) || bytes.includes(0))) throw new UserError(`${file} is not UTF-8. Save it as UTF-8.`);
  return { repository, branch, config };
}

export async function positionAt({ repository, config }: Checkout, head: string | undefined): Promise<Position> {
  if (!head) return { head, history: [], text: undefined };
  const [text] = await repository.blobs([`${head}:${config.file}`]);
  return { head, text, history: await historyOf(repository, head, config.file, text !== undefined) };
}

/** The user's edits as commits on `head`. It throws if they hold what must not be committed. */
export async function editsOn({ repository, config }: Checkout, secrets: Secrets, head: string | undefined) {
  const base = head ? await repository.treeOf(head) : await repository.run(["mktree"]);
  const { drafts, warnings } = await sortEdits(repository, base, config.file);
  const last = drafts.at(-1);
  const objections = last ? await objectionsTo(secrets, repository, base, last.tree) : [];
  if (objections.length > 0) {
    const found = indent(objections.map(({ text }) => text).join("\n"));
    const advice = "Take it out, or have git ignore the file. If it is harmless, commit it yourself. Then run gtd.";
    throw new UserError(`None of your edits was committed:\n${found}\n${advice}`);
  }
  return { base, drafts, warnings };
}

/** A commit that a killed run had begun to bring into the checkout. */
export async function arrivalOn({ repository, branch }: Checkout) {
  const format = "--format=%(objectname)%00%(parent)%00%(committerdate:unix)%00%(subject)";
  const [id = "", parent = "", at, subject = ""] = await repository.list(["for-each-ref", format, arrivalRef(branch)]);
  return id ? { id, parent, subject, at: Number(at) * 1000 } : undefined;
}

export async function outlook(checkout: Checkout): Promise<{ isIdle: boolean; message: string; data: object }> {
  const { repository, branch, config } = checkout;
  const { file } = config;
  const [tip, arrival] = await Promise.all([repository.branchTip(branch), arrivalOn(checkout)]);
  const due = arrival?.parent === tip ? arrival : undefined;
  const head = due?.id ?? tip;
  // A checkout that is half way to a commit shows edits that are not the user's.
  const edits = due ? undefined : await editsOn(checkout, new Secrets(process.env, repository.cwd), head);
  const { drafts = [], warnings = [] } = edits ?? {};
  const { history } = await positionAt(checkout, head);
  const [text] = await repository.blobs([`${drafts.at(-1)?.tree ?? head}:${file}`]);
  const deletesPlan = text === undefined && drafts[0]?.files?.[0] === file;
  const step = nextStep(deletesPlan ? drafts.slice(1) : [...history, ...drafts], file, text);
  const planned: Omit<Draft, "tree">[] = [...drafts];
  const endsAtPlan = arrival && kindOf(arrival.subject) === "plan";
  if (step.kind === "plan") planned.push({ kind: "plan", subject: SUBJECTS.plan(file) });
  else if (step.kind !== "idle" && !endsAtPlan) {
    for (const item of openItems(text ?? "")) planned.push({ kind: "build", subject: SUBJECTS.build(item) });
    planned.push({ kind: "cleanup", subject: SUBJECTS.cleanup(file) });
  }
  const commits = planned.map(({ kind, subject, files }) => ({ subject: subjectOf(kind, subject), files }));
  if (due) commits.unshift({ subject: due.subject, files: undefined });
  const shown = commits.flatMap(({ subject, files = [] }) => [
    indent(subject),
    ...files.map((path) => `       ${path}`),
  ]);
  const lines = [
    ...warnings.map((warning) => `Warning: ${warning}`),
    ...(commits.length > 0 ? ["A run would make these commits:", ...shown] : []),
    ...(step.kind === "idle" ? [step.why] : []),
  ];
  return { isIdle: commits.length === 0 && !arrival, message: lines.join("\n"), data: { next: step.kind, commits } };
}
