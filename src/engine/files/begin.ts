/** What a run does before it works on a milestone that came from files, or whose id someone else has taken. */
import { copyFileSync, existsSync } from "node:fs";
import { join } from "node:path";
import { branchOf } from "../../core/ids.ts";
import type { Milestone } from "../../core/model.ts";
import { isUnfinished } from "../../core/queue.ts";
import { UserError } from "../../core/stops.ts";
import { unique } from "../../core/text.ts";
import { readOldProject } from "../../imports/project.ts";
import { transcriptFile } from "../../store/transcripts.ts";
import { FRONT, milestoneIdOf, milestoneView, readDocument, VIEWS_DIR } from "../../views/document.ts";
import { asSaved, holdsCriteria } from "../../views/parse.ts";
import { ViewWriter, writeWhole } from "../../views/writer.ts";
import { startAt } from "../children.ts";
import { freeId, startingPoint } from "../intake.ts";
import { untrackedViews } from "../views.ts";
import type { Workshop } from "../workshop.ts";
import { type Site, workBranchOf } from "./checkout.ts";
import { isSameWork, takeInFiles } from "./sync.ts";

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
}

/** Whether the target holds the plan of other work under this milestone's id. */
export async function hasRival({ repository, store, project }: Site, milestone: Milestone): Promise<boolean> {
  const paths = ["SPEC", "CONTEXT"].map((kind) => milestoneView(milestone.id, kind));
  const texts = await repository.blobs(paths.map((path) => `refs/heads/${milestone.target}:${path}`));
  const at = texts.findIndex((text) => holdsCriteria(text));
  const [path, text] = [paths[at], texts[at]];
  if (!path || !text || new ViewWriter(project.root, store).wasOurs(path, text)) return false;
  return !isSameWork(milestone, readDocument(path, asSaved(text), FRONT.context).front);
}

const RENUMBERING = [
  "milestones SET id = ?2 WHERE id = ?1",
  "tasks SET milestone = ?2 WHERE milestone = ?1",
  "attempts SET milestone = ?2, unitId = replace(unitId, ?1, ?2) WHERE milestone = ?1",
  `questions SET milestone = ?2, data = replace(data, '"' || ?1, '"' || ?2) WHERE milestone = ?1`,
  "runs SET options = replace(options, json_quote(?1), json_quote(?2))",
];

async function renumber(workshop: Workshop, milestone: Milestone): Promise<string> {
  const { store, repository, project } = workshop;
  const [old, id] = [milestone.id, await freeId(workshop, "M", `refs/heads/${milestone.target}`)];
  const renamed = (text: string): string => text.replace(old, id);
  for (const attempt of store.attempts.under(old)) {
    const from = transcriptFile(project.stateDir, attempt);
    const to = transcriptFile(project.stateDir, { ...attempt, unitId: renamed(attempt.unitId) });
    if (existsSync(from)) copyFileSync(from, to);
  }
  new ViewWriter(project.root, store).withdraw(await untrackedViews({ repository, id: old }));
  const text = `${milestone.target} now holds someone else's ${old}, so yours goes on as ${id}. \`mode: team\` avoids this.`;
  const entry = { event: "renumbered" };
  store.db.change({ event: "attention", unitId: id, text }, () => {
    for (const sql of RENUMBERING) store.db.run(`UPDATE ${sql}`, old, id);
    store.forgetFacts(`view ${VIEWS_DIR}/${old}/`);
    const { allowances, guidance, replan } = milestone;
    store.milestones.patch(id, entry, {
      id,
      allowances: Object.fromEntries(Object.entries(allowances).map(([key, count]) => [renamed(key), count])),
      guidance: guidance.map((note) => (note.startsWith(`${old}: `) ? renamed(note) : note)),
      replan: replan && { ...replan, unit: { ...replan.unit, id: renamed(replan.unit.id) } },
    });
    for (const head of store.milestones.heads().filter(({ dependsOn }) => dependsOn?.includes(old))) {
      store.milestones.patch(head.id, entry, { dependsOn: head.dependsOn?.map((need) => (need === old ? id : need)) });
    }
  });
  // The run makes the new branch from the store if this is cut short.
  await repository.attempt(["branch", "-m", branchOf(milestone), branchOf({ id })]);
  return id;
}

/** Reads the checkout's plans at the start of a run. Returns the new ids of the milestones that had to give theirs up. */
export async function takeInForRun(workshop: Workshop): Promise<Map<string, string>> {
  const { milestones } = workshop.store;
  const renamed = new Map<string, string>();
  for (const { id } of milestones.heads().filter(isUnfinished)) {
    const milestone = milestones.get(id);
    if (milestone.kind !== "spec" || !milestone.start || milestone.delivery) continue;
    if (await hasRival(workshop, milestone)) renamed.set(id, await renumber(workshop, milestone));
  }
  await takeInFiles(workshop);
  return renamed;
}
