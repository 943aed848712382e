/** The order of milestones, and setting them aside. */
import { join } from "node:path";
import { readText } from "../config/paths.ts";
import { branchOf, headOf, tailOf, tidyId, withId } from "../core/ids.ts";
import type { Milestone, Task } from "../core/model.ts";
import { isUnfinished } from "../core/queue.ts";
import { UserError } from "../core/stops.ts";
import { listed, plural, unique } from "../core/text.ts";
import type { Repository } from "../git/repository.ts";
import type { Store } from "../store/store.ts";
import { VIEWS_DIR } from "../views/document.ts";
import { ViewWriter } from "../views/writer.ts";
import { type Change, describeUnfinished, idsOf } from "./change.ts";

export function milestoneNamed(store: Store, reference: string): Milestone {
  const head = withId(store.milestones.heads(), reference);
  if (!head) throw new UserError(`There is no milestone ${reference}. \`gsd queue\` lists them.`);
  return store.milestones.get(head.id);
}

/** `reference` is such as `M001/S01/T02`. */
export function taskNamed(store: Store, reference: string): Task {
  const task = milestoneNamed(store, headOf(reference)).tasks.find(({ id }) => id === tailOf(tidyId(reference)));
  if (!task) throw new UserError(`There is no task ${reference}. \`gsd read roadmap\` lists them.`);
  return task;
}

export function unfinished(store: Store, reference: string): Milestone {
  const milestone = milestoneNamed(store, reference);
  if (!isUnfinished(milestone)) throw new UserError(`${milestone.id} is ${milestone.status}, and so not in the queue.`);
  if (milestone.delivery) throw new UserError(`${milestone.id} is being delivered. \`gsd deliver\` finishes that.`);
  return milestone;
}

/** Puts these at `place`, which counts from 1 among the unfinished milestones. */
export function move(store: Store, references: string[], place: number): void {
  const ids = unique(references.map((reference) => unfinished(store, reference).id));
  const others = store.milestones.heads().filter((head) => isUnfinished(head) && !ids.includes(head.id));
  const order = others.map((head) => head.id).toSpliced(place - 1, 0, ...ids);
  store.milestones.reorder(order, { event: "queue-reordered", text: `The queue is now ${listed(order, 20)}.` });
}

export function setDependencies(store: Store, reference: string, references: string[]): void {
  const { id } = unfinished(store, reference);
  const dependsOn = references.map((other) => milestoneNamed(store, other).id);
  const reached = new Set(dependsOn);
  for (const other of reached)
    for (const next of store.milestones.heads().find((head) => head.id === other)?.dependsOn ?? []) reached.add(next);
  if (reached.has(id))
    throw new UserError(`${id} would then wait for itself. \`gsd queue\` shows what waits for what.`);
  store.milestones.patch(id, { event: "dependencies-set" }, { dependsOn });
}

export function park(store: Store, reference: string, reason = ""): string {
  const { id, status } = unfinished(store, reference);
  if (status === "parked") return `${id} is parked already.`;
  const entry = { event: "parked", text: `Parked. ${reason}`.trim() };
  store.milestones.patch(id, entry, { status: "parked", setAside: reason });
  return `${id} is parked, with all its work. \`gsd unpark ${id}\` takes it up again.`;
}

export function unpark(store: Store, reference: string): string {
  const { id, status } = unfinished(store, reference);
  if (status !== "parked") throw new UserError(`${id} is not parked.`);
  const entry = { event: "unparked", text: "Back in the queue." };
  store.milestones.patch(id, entry, { status: "open", setAside: undefined });
  return `${id} is back in the queue.`;
}

/** The committed text of the views that a run has rewritten since, as it does for reopened work. */
async function rewrittenViews(repository: Repository, views: ViewWriter, id: string): Promise<Map<string, string>> {
  const modified = await repository.list(["ls-files", "-z", "-m", "--", `${VIEWS_DIR}/${id}`]);
  const paths = modified.filter((path) => views.isOurs(path, readText(join(repository.cwd, path)) ?? ""));
  const contents = await repository.blobs(paths.map((path) => `:${path}`));
  return new Map(paths.map((path, at) => [path, contents[at] ?? ""]));
}

/** Its id stays taken, and its commits stay reachable. */
export async function discard(store: Store, repository: Repository, reference: string, reason = ""): Promise<Change> {
  const milestone = unfinished(store, reference);
  const { id, title, tasks, published } = milestone;
  const branch = branchOf(milestone);
  const keptAs = `refs/gsd/${id}/discarded`;
  const checkout = (await repository.checkouts()).find((candidate) => candidate.branch === branch);
  if (checkout)
    throw new UserError(`${branch} is checked out in ${checkout.path}. Switch to another branch there first.`);
  const branchTip = await repository.branchTip(branch);
  const views = new ViewWriter(repository.project.root, store);
  const files = await repository.list(["ls-files", "-z", "-o", "--", `${VIEWS_DIR}/${id}`]);
  const rewritten = await rewrittenViews(repository, views, id);
  const landed = tasks.filter((task) => task.status === "landed" && !published?.tasks.includes(task.id));
  const waiting = store.milestones.heads().filter((head) => isUnfinished(head) && head.dependsOn?.includes(id));
  return {
    headline: `This discards ${id} ${title}, which cannot be taken up again.`,
    effects: [
      landed.length > 0 && `Never delivered: ${idsOf(landed)}.`,
      describeUnfinished(tasks),
      branchTip && `The branch ${branch} is deleted. Its commits stay under ${keptAs}.`,
      files.length > 0 &&
        `Of the ${plural(files.length, "file")} in ${VIEWS_DIR}/${id}, those that you have not edited or committed are deleted.`,
      rewritten.size > 0 && "The plan's committed files are put back as git has them.",
      published && `What was delivered already stays on ${milestone.target}.`,
      waiting.length > 0 && `${idsOf(waiting)} will no longer wait for it.`,
    ],
    async apply() {
      if (branchTip) await repository.setRef(keptAs, branchTip);
      if (branchTip) await repository.deleteRefs([`refs/heads/${branch}`]);
      views.withdraw(files);
      views.write(rewritten);
      // This comes last: until then a run can make the branch and the views again, and the command can be repeated.
      store.db.change({ event: "discard" }, () => {
        for (const question of store.questions.open(id)) store.questions.settle(question, "");
        for (const { type, unitId } of store.attempts.unfinished(id))
          store.attempts.close({ type, id: unitId }, "withdrawn");
        const entry = { event: "discarded", text: `Discarded. ${reason}`.trim() };
        store.milestones.patch(id, entry, { status: "discarded", setAside: reason });
      });
      return `${id} is discarded.`;
    },
  };
}
