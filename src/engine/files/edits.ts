/** Finds hand edits to an open milestone's views, and adopts them. */
import { statSync } from "node:fs";
import { basename, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { filesPrompt } from "../../agent/files-prompts.ts";
import { checkProblem } from "../../checks/lint-check.ts";
import { readText } from "../../config/paths.ts";
import { withAllAttempts, withAllowance } from "../../core/caps.ts";
import { isSettled } from "../../core/graph.ts";
import { headOf, taskUnit } from "../../core/ids.ts";
import type { Milestone } from "../../core/model.ts";
import { UserError } from "../../core/stops.ts";
import { listed } from "../../core/text.ts";
import { frontOf, milestoneView, sliceView, specView, taskView, titled } from "../../views/document.ts";
import { Edit } from "../../views/edit.ts";
import { splitFeedback, type Versions } from "../../views/edited-text.ts";
import { renderViews } from "../../views/render.ts";
import { hashOf } from "../../views/writer.ts";
import { withFeedback } from "../controls.ts";
import type { Run } from "../run.ts";
import { checkSpec, SETTLE_MS, withSpec } from "../spec.ts";

export type EditSite = Pick<Run, "project" | "store" | "secrets" | "repository" | "views" | "earlier">;

export interface HandEdit {
  path: string;
  /** The milestone, slice or task that the view shows. */
  scope: string;
  base: string;
  text: string;
}

/** A task comes before its slice's plan, which may drop it. */
const editableViews = (milestone: Milestone): [path: string, scope: string][] => [
  ...milestone.tasks.map(({ id }): [string, string] => [taskView(milestone.id, id, "PLAN"), id]),
  ...milestone.slices.map(({ id }): [string, string] => [sliceView(milestone.id, id, "PLAN"), id]),
  ...[milestoneView(milestone.id, "ROADMAP"), milestoneView(milestone.id, "RESEARCH"), specView(milestone)].map(
    (path): [string, string] => [path, milestone.id],
  ),
];

/** `seen` holds the times of the files that were looked at before, and which need not be read again. */
export async function findEdits(site: EditSite, id: string, seen = new Map<string, number>()): Promise<HandEdit[]> {
  const { project, store, repository, views, secrets } = site;
  const timeOf = (path: string): number => statSync(join(project.root, path), { throwIfNoEntry: false })?.mtimeMs ?? 0;
  const milestone = store.milestones.get(id);
  // Files of GSD 2 that no view has replaced yet are not edits.
  if (milestone.imported && timeOf(specView(milestone)) === 0) return [];
  const edits: HandEdit[] = [];
  let fresh: Map<string, string> | undefined;
  for (const [path, scope] of editableViews(milestone)) {
    const time = timeOf(path);
    if (time === 0 || seen.get(path) === time) continue;
    seen.set(path, time);
    if (views.isOurs(path, readText(join(project.root, path)) ?? "")) continue;
    const age = Date.now() - time;
    if (age > -SETTLE_MS && age < SETTLE_MS) await sleep(SETTLE_MS - age);
    const text = readText(join(project.root, path));
    if (text === undefined) continue;
    fresh ??= renderViews(milestone);
    // In a clone nothing has been rendered, so what the plan would give stands in for the last render.
    const base = views.rendered(path)?.base ?? secrets.mask(fresh.get(path) ?? "");
    // git has put back a render that was committed, which nobody has edited.
    const [committed] = views.wasOurs(path, text) ? await repository.blobs([`HEAD:${path}`]) : [];
    edits.push({ path, scope, base: committed && hashOf(committed) === hashOf(text) ? text : base, text });
  }
  return edits;
}

/** The rendered copy of a spec is only the spec itself where that has no file of its own. */
function editSpec(site: EditSite, edit: Edit, { base, edited }: Versions): void {
  const { milestone } = edit;
  const [was, is] = [base, edited].map((text) => text.slice(frontOf(text).length));
  if (frontOf(base) !== frontOf(edited)) edit.conflicts.push("its front matter is worked out from the spec");
  if (!frontOf(edited) || was === is) return;
  if (!milestone.source.startsWith("text:"))
    return void edit.conflicts.push(`it is a copy, so edit ${milestone.source}`);
  try {
    edit.milestone = withSpec(site, milestone, checkSpec("it", titled(is ?? "").text)).milestone;
    edit.changes.push("the spec");
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    edit.conflicts.push(error.message);
  }
}

/** A task that the user rewrote starts with all its attempts, and a worker who is at it is told. */
function withEditedTasks({ store }: EditSite, before: Milestone, after: Milestone): Milestone {
  const failures = store.attempts.failures(before.id);
  let milestone = after;
  for (const [at, old] of before.tasks.entries()) {
    const task = after.tasks[at];
    if (!task || task === old || isSettled(task)) continue;
    const unit = taskUnit(before, task);
    milestone = withAllAttempts(milestone, [unit], failures);
    if (old.stuck) milestone = withAllowance(milestone, `check ${task.id}`, 1);
    const attempt = store.attempts.current(unit);
    if (attempt) store.attempts.post(attempt, filesPrompt("task-edited", task));
  }
  return store.questions.withdrawDropped(milestone);
}

/** One transaction, after which the file may be rendered over: all of it is in the plan, or it has been kept aside. */
export async function adoptEdit(site: EditSite, id: string, { path, scope, base, text }: HandEdit): Promise<void> {
  const { store, secrets, views } = site;
  if (text === base) return views.adopt(path, text);
  const { text: edited, feedback } = splitFeedback(base, await secrets.redact(text));
  store.milestones.update(id, { event: "view-edited" }, (before) => {
    const edit = new Edit(before, checkProblem);
    const versions = { base, edited, now: secrets.mask(renderViews(before, new Set([headOf(scope)])).get(path) ?? "") };
    if (path === specView(before)) editSpec(site, edit, versions);
    else if (path !== milestoneView(id, "RESEARCH")) edit.apply(scope, versions);
    else if (edited.trim() !== base.trim()) {
      const isClash = base.trim() !== (before.research ?? "").trim();
      if (isClash) edit.conflicts.push("the run has changed the research too");
      else edit.changes.push("the research");
      if (!isClash) edit.milestone = { ...before, research: edited.trim() };
    }

    const { changes, conflicts } = edit;
    const remarks = feedback.map((remark) => filesPrompt("feedback", { file: basename(path), ...remark }));
    if (remarks.length > 0) changes.push("feedback for the planner");
    if (changes.length > 0) {
      store.note({ event: "notice", unitId: id, text: `Adopted from ${basename(path)}: ${listed(changes)}.` });
    }
    if (conflicts.length > 0) views.keepAside(path, text, `Not adopted: ${conflicts.join("; ")}.`);
    views.adopt(path, text);
    return remarks.reduce(withFeedback, withEditedTasks(site, before, edit.milestone));
  });
}
