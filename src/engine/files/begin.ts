/** What a run does before it works on a milestone that came from files. */
import { existsSync, lstatSync, readlinkSync } from "node:fs";
import { join } from "node:path";
import { writeWhole } from "../../config/paths.ts";
import { branchOf } from "../../core/ids.ts";
import type { Milestone } from "../../core/model.ts";
import { isUnfinished } from "../../core/queue.ts";
import { UserError } from "../../core/stops.ts";
import { unique } from "../../core/text.ts";
import { readOldProject } from "../../imports/project.ts";
import { milestoneIdOf } from "../../views/document.ts";
import { startAt } from "../children.ts";
import { startingPoint } from "../intake.ts";
import { withSpec } from "../spec.ts";
import type { Workshop } from "../workshop.ts";
import { type Site, workBranchOf } from "./checkout.ts";
import { filedFact } from "./followed.ts";
import { hasRival, renumber } from "./rivals.ts";
import { takeInFiles } from "./sync.ts";

/** Writes the documents that only `gsd.db` holds: the project's own, and those of these milestones. */
export async function writeDocuments({ project: { root }, secrets }: Site, ids: string[]): Promise<void> {
  if (!existsSync(join(root, ".gsd/gsd.db"))) return;
  for (const [path, content] of readOldProject(root, [], new Set(ids)).documents) {
    const isWanted = ids.includes(milestoneIdOf(path) ?? "") || !/^\.gsd\/(milestones|phases)\//.test(path);
    if (isWanted && !existsSync(join(root, path))) writeWhole(join(root, path), await secrets.redact(content));
  }
}

async function targetOf(workshop: Workshop, milestone: Milestone): Promise<{ target: string; tip: string }> {
  const { repository, preferences } = workshop;
  const usual = await startingPoint(workshop, { kind: "text", text: "" });
  // GSD 2 may have left the checkout on the milestone's own branch.
  const others = usual.target === branchOf(milestone) ? ["main", "master"] : [usual.target];
  for (const target of [preferences["git.main_branch"], milestone.target, ...others]) {
    const tip = target && (await repository.branchTip(target));
    if (target && tip) return { target, tip };
  }
  throw new UserError(`Switch to the branch that ${milestone.id} is to be delivered to, or set git.main_branch.`);
}

/** Gives a milestone that was only known from files its target, and the branch with its finished work if there is one. */
export async function begin(workshop: Workshop, id: string): Promise<void> {
  const { store, repository } = workshop;
  const milestone = store.milestones.get(id);
  if (milestone.start) return;
  const { target, tip: newest } = await targetOf(workshop, milestone);
  const fresh = await startAt(workshop, newest);
  const branch = fresh.children ? undefined : await workBranchOf(repository, id);
  const work = branch && !(await repository.isAncestor(branch, newest)) ? await repository.resolve(branch) : undefined;
  const start = (work && (await repository.maybe(["merge-base", work, newest]))) || newest;
  const place = work ? { start, tip: work } : fresh;
  if (milestone.imported) await writeDocuments(workshop, [id]);
  const text = `Taking up ${id} from its files${work ? `, with the work on ${branch?.replace(/^refs\/\w+\//, "")}` : ""}.`;
  store.milestones.patch(
    id,
    { event: "milestone-begun", text },
    { target, ...place, guidance: unique([...milestone.guidance, ...fresh.guidance]) },
  );
  store.forgetFacts(filedFact(id));
}

/** Opens a milestone that was finished before its import. Its work is on the target, whatever branch it has left. */
export async function beginAgain(workshop: Workshop, id: string): Promise<void> {
  const { milestones } = workshop.store;
  const { target, tip } = await targetOf(workshop, milestones.get(id));
  const place = await startAt(workshop, tip);
  await writeDocuments(workshop, [id]);
  milestones.update(id, { event: "milestone-begun" }, (finished) => {
    // Requirements that it owns and that are still called active are for the reviewer, and are not planned afresh.
    const { milestone } = withSpec({ ...workshop, earlier: [] }, finished, finished.spec);
    const criteria = milestone.criteria.map((one) =>
      one.state === "new" ? { ...one, state: "context" as const } : one,
    );
    return { ...milestone, criteria, status: "open", commit: undefined, target, ...place };
  });
}

/** Reads the checkout's plans at the start of a run. Returns the new ids of the milestones that had to give theirs up. */
export async function takeInForRun(workshop: Workshop): Promise<Map<string, string>> {
  const { milestones } = workshop.store;
  const folder = join(workshop.project.root, ".gsd");
  if (lstatSync(folder, { throwIfNoEntry: false }) && !existsSync(folder)) {
    throw new UserError(
      `.gsd links to ${readlinkSync(folder)}, which is not there. Bring that folder back, or remove the link.`,
    );
  }
  const renamed = new Map<string, string>();
  for (const { id } of milestones.heads().filter(isUnfinished)) {
    const milestone = milestones.get(id);
    if (milestone.kind !== "spec" || !milestone.start || milestone.delivery) continue;
    if (await hasRival(workshop, milestone)) renamed.set(id, await renumber(workshop, milestone));
  }
  await takeInFiles(workshop, workshop.project.head);
  return renamed;
}
