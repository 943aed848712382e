/** Takes finished work back. History is never rewritten: each commit is answered by one that reverts it. */
import { randomUUID } from "node:crypto";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { withAllAttempts } from "../core/caps.ts";
import { UNIT_TRAILER } from "../core/commit-message.ts";
import { dependencies } from "../core/graph.ts";
import { branchOf, headOf, tailOf, taskUnit, tidyId } from "../core/ids.ts";
import { type Milestone, newTask, type Task } from "../core/model.ts";
import { UserError } from "../core/stops.ts";
import { firstLine, listed, unique } from "../core/text.ts";
import { wasImportedFinished } from "../core/verdicts.ts";
import { haltFor, syncBranch } from "../engine/delivery/branch.ts";
import { begin, beginAgain } from "../engine/files/begin.ts";
import type { Workshop } from "../engine/workshop.ts";
import { advance } from "../git/advance.ts";
import type { Repository } from "../git/repository.ts";
import type { Store } from "../store/store.ts";
import { VIEWS_DIR } from "../views/document.ts";
import { ViewWriter } from "../views/writer.ts";
import { type Change, describeUnfinished, idsOf } from "./change.ts";
import { milestoneNamed } from "./queue.ts";

/** From the top, as a task in a monorepo may change files above its project. */
const OUTSIDE_GSD = [":/", ":!.gsd"];
const PATCH = ["diff-tree", "-p", "--binary", "--full-index"];

const isImported = ({ proof }: Task): boolean => proof?.level === "imported";

/** `onto` with one reverting commit for each of `commits`, newest first. Only the paths in `scopes` are reverted. */
async function reverted(repository: Repository, onto: string, commits: string[], scopes: string[][]): Promise<string> {
  const env = { GIT_INDEX_FILE: join(repository.project.stateDir, `undo-${randomUUID()}`) };
  const apply = ["-C", repository.fromTop(""), "apply", "--cached", "--3way", "--whitespace=nowarn"];
  let tip = onto;
  try {
    await repository.run(["read-tree", onto], { env });
    for (const commit of commits) {
      const subject = firstLine(await repository.messageOf(commit));
      for (const scope of scopes) {
        const input = await repository.bytes([...PATCH, commit, `${commit}^`, "--", ...scope]);
        if (input.length === 0 || (await repository.attempt(apply, { env, input })).ok) continue;
        throw new UserError(
          `"${subject}" cannot be reverted, as later commits changed the same lines. Undo those first, or ask for the change with \`gsd quick\`.`,
        );
      }
      const tree = await repository.run(["write-tree"], { env });
      tip = await repository.commit(tree, [tip], `revert: ${subject}\n\nThis reverts commit ${commit}.\n`);
    }
    return tip;
  } finally {
    rmSync(env.GIT_INDEX_FILE, { force: true });
  }
}

async function describeRevert(repository: Repository, branch: string, from: string, to: string): Promise<string> {
  const paths = (await repository.changes(from, to))
    .map(({ path }) => path)
    .filter((path) => !path.startsWith(".gsd/"));
  return paths.length > 0 ? `Reverted on ${branch}: ${listed(paths, 30)}.` : "No file of the project changes.";
}

/** The milestone with these tasks as they were planned, and with all their attempts again. */
function withTasksReopened(store: Store, before: Milestone, ids: Set<string>, note?: string): Milestone {
  const failures = store.attempts.failures(before.id);
  const slices = new Set([...ids].map(headOf));
  let milestone = before;
  const asPlanned = (task: Task): Task => {
    const { id, title, files, covers, depends, kind, behavior, artifacts, links } = task;
    const unit = taskUnit(before, task);
    milestone = withAllAttempts(milestone, [unit], failures);
    store.attempts.close(unit, "withdrawn");
    for (const question of store.questions.open(before.id))
      if (question.unitId === unit.id) store.questions.settle(question, "");
    const check = task.plannedCheck ?? task.check;
    return newTask({ id, title, do: task.do, check, files, covers, depends, kind, behavior, artifacts, links });
  };
  const tasks = before.tasks.map((task) => (ids.has(task.id) ? asPlanned(task) : task));
  // Imported work has no check, so a planner gives it one first.
  const rough = new Set(
    before.tasks.filter((task) => ids.has(task.id) && isImported(task)).map(({ id }) => headOf(id)),
  );
  return {
    ...milestone,
    tasks,
    guidance: note ? [...before.guidance, note] : before.guidance,
    slices: before.slices.map((slice) =>
      slices.has(slice.id)
        ? { ...slice, tried: false, sketch: slice.sketch ?? (rough.has(slice.id) ? [] : undefined) }
        : slice,
    ),
    reviews: before.reviews.map((review) => ({ ...review, outdated: true })),
    published: before.published && { ...before.published, tasks: before.published.tasks.filter((id) => !ids.has(id)) },
  };
}

/** These tasks, and the begun ones that were built on them. */
function withDependants(milestone: Milestone, seeds: Task[]): Task[] {
  const edges = dependencies({ ...milestone, tasks: milestone.tasks.map((task) => ({ ...task, status: "pending" })) });
  const dependants = Map.groupBy(
    [...edges].flatMap(([id, needs]) => needs.map((need) => ({ id, need }))),
    ({ need }) => need,
  );
  // The code of imported work stays, so what was built on it still stands.
  const reached = new Set(seeds.filter((task) => task.status === "landed" && !isImported(task)).map(({ id }) => id));
  for (const need of reached) for (const { id } of dependants.get(need) ?? []) reached.add(id);
  const isBuiltOn = ({ id, status }: Task): boolean => reached.has(id) && status !== "pending" && status !== "dropped";
  return milestone.tasks.filter((task) => seeds.includes(task) || isBuiltOn(task));
}

async function tipOfTarget(repository: Repository, { id, target, children }: Milestone): Promise<string> {
  if (children) throw new UserError(`${id} was delivered to several repositories. Use \`git revert\` in each.`);
  const tip = await repository.branchTip(target);
  if (!tip) throw new UserError(`${id} was delivered to ${target}, and that branch no longer exists.`);
  return tip;
}

/** The milestone's tip, with any commits that the user has put on its branch since. */
async function tipOfBranch(repository: Repository, milestone: Milestone): Promise<string> {
  const tip = await repository.branchTip(branchOf(milestone));
  return tip && (await repository.isAncestor(milestone.tip, tip)) ? tip : milestone.tip;
}

/** The commits that hold these tasks and no other, newest first. A clone may know only a commit of several. */
async function commitsOf(repository: Repository, milestone: Milestone, ids: Set<string>): Promise<string[]> {
  const staying = new Set(milestone.tasks.filter(({ id }) => !ids.has(id)).map(({ commit }) => commit));
  const own = unique(milestone.tasks.flatMap(({ commit }) => (commit && !staying.has(commit) ? commit : [])));
  if (own.length < 2) return own;
  const since = `^${milestone.origin ?? milestone.start}`;
  const oldestFirst = await repository.run(["rev-list", "--topo-order", "--reverse", since, ...own]);
  return own.sort((a, b) => oldestFirst.indexOf(b) - oldestFirst.indexOf(a));
}

/** A clone has not written the views that it holds, and would take them for hand edits. */
async function adoptViews(
  { project, store, repository }: Workshop,
  { id, source }: Milestone,
  commit: string,
): Promise<void> {
  const paths = (await repository.files(commit, `${VIEWS_DIR}/${id}`)).filter((path) => path !== source);
  const contents = await repository.blobs(paths.map((path) => `${commit}:${path}`));
  const views = new ViewWriter(project.root, store);
  for (const [at, path] of paths.entries()) views.adopt(path, contents[at] ?? "");
}

function requireReopenable({ id, status, delivery }: Milestone, seeds: Task[], unitId: string): void {
  if (status === "discarded") throw new UserError(`${id} is discarded.`);
  if (delivery) throw new UserError(`${id} is being delivered. \`gsd deliver\` finishes that.`);
  if (seeds.length === 0) throw new UserError(`Nothing in ${unitId} has begun. \`gsd read roadmap\` lists the tasks.`);
}

/** Reopens a task or a whole slice. The target branch keeps what it has until the milestone is delivered again. */
export async function reopen(workshop: Workshop, unitId: string, note?: string): Promise<Change> {
  const { store, repository } = workshop;
  const milestone = milestoneNamed(store, headOf(unitId));
  const { id, status } = milestone;
  const scope = tailOf(tidyId(unitId));
  const isSeed = (task: Task): boolean =>
    !task.merges && task.status !== "pending" && (task.id === scope || headOf(task.id) === scope);
  requireReopenable(milestone, milestone.tasks.filter(isSeed), unitId);
  const isDelivered = status === "delivered";
  const tasks = withDependants(milestone, milestone.tasks.filter(isSeed));
  const headline = `This reopens work of ${id}, which the next run does again.`;
  const listing = tasks.map((task) => `${task.id} ${task.title}${isSeed(task) ? "" : " (built on it)"}`);
  // One that is only known from files is taken up once the user has agreed.
  const takeUp = wasImportedFinished(milestone) ? beginAgain : !isDelivered && !milestone.start && begin;
  if (takeUp) {
    return {
      headline,
      effects: [
        ...listing,
        milestone.imported ? "Its code stays." : `Their commits on ${branchOf(milestone)} are reverted.`,
      ],
      apply: () => takeUp(workshop, id).then(async () => (await reopen(workshop, unitId, note)).apply()),
    };
  }
  const ids = new Set(tasks.map((task) => task.id));
  const commits = await commitsOf(repository, milestone, ids);
  const from = await (isDelivered ? tipOfTarget : tipOfBranch)(repository, milestone);
  const tip = await reverted(repository, from, commits, [OUTSIDE_GSD]);
  const landed = milestone.tasks.filter((task) => task.status === "landed");
  const unknown = landed.filter(
    (task) =>
      ids.has(task.id) &&
      !commits.includes(task.commit ?? "") &&
      (task.commit || !milestone.start || task.proof?.changed.length !== 0),
  );
  const asOpen: Partial<Milestone> = {
    status: "open",
    start: from,
    // It also keeps the views on the target, which say "delivered", from being taken for a teammate's work.
    origin: milestone.origin ?? (milestone.start || from),
    commit: undefined,
    published: { tasks: landed.map((task) => task.id), slices: milestone.slices.length },
  };
  const isOnTarget = isDelivered || milestone.published?.tasks.some((task) => ids.has(task));
  return {
    headline,
    effects: [
      ...listing,
      await describeRevert(repository, branchOf(milestone), from, tip),
      describeUnfinished(tasks),
      unknown.length > 0 && `The code of ${idsOf(unknown)} stays, as this clone has no commit of its own for it.`,
      isOnTarget && `${milestone.target} does not change until ${id} is delivered again.`,
    ],
    async apply() {
      await repository.setRef(`refs/gsd/${id}/undo`, tip);
      if (!milestone.start) await adoptViews(workshop, milestone, from);
      const text = `Reopened ${idsOf(tasks)}.`;
      const reopened = store.milestones.update(id, { event: "reopened", text }, (current) => ({
        ...withTasksReopened(store, { ...current, ...(isDelivered && asOpen) }, ids, note),
        tip,
      }));
      await syncBranch({ repository, store, id, milestone: reopened });
      return text;
    },
  };
}

/** The target's commits that deliver the milestone, newest first, and those of them that nothing has reverted. */
async function deliveriesOf(
  repository: Repository,
  { id, origin, start }: Milestone,
  tip: string,
): Promise<{ all: string[]; standing: string[] }> {
  const options = ["-z", "--first-parent", "--no-show-signature", "--format=%H%n%B"];
  const log = await repository.list(["log", ...options, tip, `^${origin ?? start}^@`]);
  const undone = new Set<string | undefined>();
  for (const entry of log) {
    if (!undone.has(firstLine(entry))) undone.add(/^This reverts commit (\w+)/m.exec(entry)?.[1]);
  }
  const isOwn = (entry: string): boolean =>
    entry.split("\n").some((line) => `${line}/`.startsWith(`${UNIT_TRAILER}: ${id}/`));
  const all = log.filter(isOwn).map(firstLine);
  return { all, standing: all.filter((commit) => !undone.has(commit)) };
}

async function undoDelivery({ store, repository }: Workshop, milestone: Milestone, note?: string): Promise<Change> {
  const { id, title, target, source } = milestone;
  const from = await tipOfTarget(repository, milestone);
  const { all, standing } = await deliveriesOf(repository, milestone, from);
  if (all.length === 0) throw new UserError(`${target} holds no commit of ${id}, so there is nothing to undo.`);
  // An interview's spec lies among the views, and is the user's.
  const views = [`${VIEWS_DIR}/${id}`, ...(source.startsWith(VIEWS_DIR) ? [`:!${source}`] : [])];
  const to = await reverted(repository, from, standing, [OUTSIDE_GSD, views]);
  const short = standing.map((commit) => commit.slice(0, 7));
  return {
    headline: `This undoes the delivery of ${id} ${title}.`,
    effects: [
      to === from ? `It is reverted on ${target} already.` : `${target} gets a revert of ${listed(short, 30)}.`,
      await describeRevert(repository, target, from, to),
      `${id} is parked with its plan, and all its tasks unstarted.`,
    ],
    async apply() {
      const hindrance = await advance(repository, { branch: target, from, to });
      if (hindrance) throw haltFor(hindrance, target, "gsd undo");
      const entry = { event: "undone", text: `The delivery is undone as ${to.slice(0, 7)}.` };
      store.milestones.update(id, entry, ({ origin, baseline, published, commit, ...current }) => {
        const tasks = current.tasks.map(
          (task): Task => (task.merges ? { ...task, status: "dropped", dropReason: "undone" } : task),
        );
        const ids = new Set(tasks.filter(({ status }) => status === "landed").map((task) => task.id));
        const reopened = withTasksReopened(store, { ...current, tasks }, ids, note);
        return { ...reopened, start: to, tip: to, status: "parked", setAside: "undone" };
      });
      return `Undone as ${to.slice(0, 7)}. \`gsd unpark ${id}\` builds it again, and \`gsd discard ${id}\` drops it.`;
    },
  };
}

/** Takes back the newest delivery or landing that still stands. */
export function undoLast(workshop: Workshop, note?: string): Promise<Change> {
  const { store } = workshop;
  for (const { event, unitId = "" } of store.journalOf(["delivered", "task-landed"]).reverse()) {
    const milestone = store.milestones.get(headOf(unitId));
    // A delivery that changed nothing has no commit, and one that a teammate's took the place of has no start.
    const isOwnDelivery = milestone.status === "delivered" && milestone.start && milestone.commit !== milestone.start;
    if (event === "delivered" && isOwnDelivery) return undoDelivery(workshop, milestone, note);
    const task = milestone.tasks.find(({ id }) => id === tailOf(unitId));
    if (milestone.status === "open" && task?.status === "landed" && !task.merges) return reopen(workshop, unitId, note);
  }
  throw new UserError("Nothing has landed or been delivered from this clone, so there is nothing to undo.");
}
