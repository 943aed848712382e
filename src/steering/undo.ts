/** Takes finished work back. History is never rewritten: each commit is answered by one that reverts it. */
import { randomUUID } from "node:crypto";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { withAllowance } from "../core/caps.ts";
import { UNIT_TRAILER } from "../core/commit-message.ts";
import { dependencies } from "../core/graph.ts";
import { headOf, tailOf, taskUnit, tidyId, unitKey } from "../core/ids.ts";
import { type Milestone, newTask, type Task } from "../core/model.ts";
import { UserError } from "../core/stops.ts";
import { firstLine, listed } from "../core/text.ts";
import { haltFor } from "../engine/delivery/branch.ts";
import { advance } from "../git/advance.ts";
import type { Repository } from "../git/repository.ts";
import type { Store } from "../store/store.ts";
import { VIEWS_DIR } from "../views/document.ts";
import type { Change } from "./change.ts";
import { milestoneNamed } from "./queue.ts";

const OUTSIDE_GSD = [".", ":!.gsd"];

/** `onto` with one reverting commit for each of `commits`, newest first. Only the paths in `scopes` are reverted. */
async function reverted(repository: Repository, onto: string, commits: string[], scopes: string[][]): Promise<string> {
  const env = { GIT_INDEX_FILE: join(repository.project.stateDir, `undo-${randomUUID()}`) };
  let tip = onto;
  try {
    await repository.run(["read-tree", onto], { env });
    for (const commit of commits) {
      const subject = firstLine(await repository.messageOf(commit));
      for (const scope of scopes) {
        const input = await repository.bytes([
          "diff-tree",
          "-p",
          "--binary",
          "--full-index",
          commit,
          `${commit}^`,
          "--",
          ...scope,
        ]);
        const apply = ["apply", "--cached", "--3way", "--whitespace=nowarn"];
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
function withTasksReopened(store: Store, before: Milestone, ids: Set<string>): Milestone {
  const failures = store.attempts.failures(before.id);
  const slices = new Set([...ids].map(headOf));
  let milestone = before;
  const asPlanned = (task: Task): Task => {
    const { id, title, files, covers, depends, kind, behavior, artifacts, links } = task;
    const unit = taskUnit(before, task);
    const key = unitKey(unit);
    milestone = withAllowance(milestone, key, (failures[key]?.count ?? 0) - (before.allowances[key] ?? 0));
    store.attempts.close(unit, "withdrawn");
    for (const question of store.questions.open(before.id))
      if (question.unitId === unit.id) store.questions.settle(question, "");
    const check = task.plannedCheck ?? task.check;
    return newTask({ id, title, do: task.do, check, files, covers, depends, kind, behavior, artifacts, links });
  };
  const tasks = before.tasks.map((task) => (ids.has(task.id) ? asPlanned(task) : task));
  return {
    ...milestone,
    tasks,
    slices: before.slices.map((slice) => (slices.has(slice.id) ? { ...slice, tried: false } : slice)),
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
  const reached = new Set(seeds.filter(({ status }) => status === "landed").map(({ id }) => id));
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

/** Reopens a task or a whole slice. The target branch keeps what it has until the milestone is delivered again. */
export async function reopen(store: Store, repository: Repository, unitId: string, note?: string): Promise<Change> {
  const milestone = milestoneNamed(store, headOf(unitId));
  const { id, status, target } = milestone;
  const scope = tailOf(tidyId(unitId));
  const seeds = milestone.tasks.filter(
    (task) => !task.merges && task.status !== "pending" && (task.id === scope || headOf(task.id) === scope),
  );
  if (status === "discarded" || milestone.delivery)
    throw new UserError(`${id} is ${status === "discarded" ? status : "being delivered"}.`);
  if (seeds.length === 0) throw new UserError(`Nothing in ${unitId} has begun. \`gsd read roadmap\` lists the tasks.`);
  if (seeds.some(({ proof }) => proof?.level === "imported")) {
    throw new UserError(
      `${unitId} was finished before the import, so its commits are not known. Ask for the change with \`gsd quick\`.`,
    );
  }
  const tasks = withDependants(milestone, seeds);
  const isDelivered = status === "delivered";
  const unknown = tasks.filter((task) => task.status === "landed" && !task.commit && task.proof?.changed.length !== 0);
  const from = isDelivered ? await tipOfTarget(repository, milestone) : milestone.tip;
  const own = tasks.flatMap(({ commit }) => commit ?? []);
  const history =
    own.length > 0
      ? await repository.run([
          "rev-list",
          "--topo-order",
          milestone.tip,
          `^${milestone.origin ?? milestone.start}`,
          ...own,
        ])
      : "";
  const order = history.split("\n");
  const tip = await reverted(
    repository,
    from,
    own.toSorted((a, b) => order.indexOf(a) - order.indexOf(b)),
    [OUTSIDE_GSD],
  );
  const landed = milestone.tasks.filter((task) => task.status === "landed").map((task) => task.id);
  const asOpen: Partial<Milestone> = {
    ...{ status: "open", start: from, origin: milestone.origin ?? milestone.start, commit: undefined },
    published: { tasks: landed, slices: milestone.slices.length },
  };
  return {
    headline: `This reopens work of ${id}, which the next run does again.`,
    effects: [
      ...tasks.map((task) => `${task.id} ${task.title}${seeds.includes(task) ? "" : " (built on it)"}`),
      await describeRevert(repository, `milestone/${id}`, from, tip),
      unknown.length > 0 &&
        `The code of ${listed(unknown.map((task) => task.id))} stays, as this clone has no commit of its own for it.`,
      isDelivered && `${id} is open again. ${target} does not change until it is delivered again.`,
    ],
    async apply() {
      await repository.setRef(`refs/gsd/${id}/undo`, tip);
      const ids = new Set(tasks.map((task) => task.id));
      store.milestones.update(id, { event: "reopened", text: `Reopened ${listed([...ids])}.` }, (current) => ({
        ...withTasksReopened(store, { ...current, ...(isDelivered && asOpen) }, ids),
        tip,
        guidance: note ? [...current.guidance, note] : current.guidance,
      }));
      return `Reopened ${listed([...ids])}.`;
    },
  };
}

async function undoDelivery(store: Store, repository: Repository, milestone: Milestone): Promise<Change> {
  const { id, title, target } = milestone;
  const from = await tipOfTarget(repository, milestone);
  const log = await repository.list([
    "log",
    "-z",
    "--first-parent",
    "--no-show-signature",
    "--format=%H%n%B",
    from,
    `^${milestone.origin ?? milestone.start}^@`,
  ]);
  const undone = new Set(log.flatMap((entry) => /^This reverts commit (\w+)/m.exec(entry)?.[1] ?? []));
  const isOwn = (entry: string): boolean =>
    entry.split("\n").some((line) => `${line}/`.startsWith(`${UNIT_TRAILER}: ${id}/`));
  const commits = log
    .filter(isOwn)
    .map(firstLine)
    .filter((commit) => !undone.has(commit));
  if (commits.length === 0) throw new UserError(`${target} holds no commit of ${id}, so there is nothing to undo.`);
  const to = await reverted(repository, from, commits, [OUTSIDE_GSD, [`${VIEWS_DIR}/${id}`]]);
  return {
    headline: `This undoes the delivery of ${id} ${title}.`,
    effects: [
      `${target} gets a commit that reverts ${listed(
        commits.map((commit) => commit.slice(0, 7)),
        30,
      )}.`,
      await describeRevert(repository, target, from, to),
      `${id} is parked with its plan, and all its tasks unstarted.`,
    ],
    async apply() {
      const hindrance = await advance(repository, { branch: target, from, to });
      if (hindrance) throw haltFor(hindrance, target, "gsd undo");
      const fresh = {
        start: to,
        tip: to,
        origin: undefined,
        baseline: undefined,
        published: undefined,
        commit: undefined,
      };
      store.milestones.update(
        id,
        { event: "undone", text: `The delivery is undone as ${to.slice(0, 7)}.` },
        (current) => {
          const tasks = current.tasks.map(
            (task): Task => (task.merges ? { ...task, status: "dropped", dropReason: "undone" } : task),
          );
          const ids = new Set(tasks.filter(({ status }) => status === "landed").map((task) => task.id));
          return {
            ...withTasksReopened(store, { ...current, tasks }, ids),
            ...fresh,
            status: "parked",
            setAside: "undone",
          };
        },
      );
      return `Undone as ${to.slice(0, 7)}. \`gsd unpark ${id}\` builds it again, and \`gsd discard ${id}\` drops it.`;
    },
  };
}

/** Takes back the newest delivery or landing that still stands. */
export function undoLast(store: Store, repository: Repository): Promise<Change> {
  for (const { event, unitId = "" } of store.journalOf(["delivered", "task-landed"]).reverse()) {
    const milestone = store.milestones.get(headOf(unitId));
    if (event === "delivered" && milestone.status === "delivered") return undoDelivery(store, repository, milestone);
    const task = milestone.tasks.find(({ id }) => id === tailOf(unitId));
    if (milestone.status === "open" && task?.status === "landed" && !task.merges)
      return reopen(store, repository, unitId);
  }
  throw new UserError("Nothing has landed or been delivered from this clone, so there is nothing to undo.");
}
