/** Without unique ids, a teammate may deliver other work under the id of an open milestone. */
import { copyFileSync, existsSync } from "node:fs";
import { branchOf } from "../../core/ids.ts";
import type { Milestone } from "../../core/model.ts";
import { Halt } from "../../core/stops.ts";
import { transcriptFile } from "../../store/transcripts.ts";
import { FRONT, milestoneView, readDocument, VIEWS_DIR } from "../../views/document.ts";
import { asSaved, holdsCriteria } from "../../views/parse.ts";
import { ViewWriter } from "../../views/writer.ts";
import { freeId } from "../intake.ts";
import type { Run } from "../run.ts";
import { untrackedViews } from "../views.ts";
import type { Workshop } from "../workshop.ts";
import type { Site } from "./checkout.ts";
import { isSameWork } from "./sync.ts";

/** Whether the target holds the plan of other work under this milestone's id. */
export async function hasRival({ repository, store, project }: Site, milestone: Milestone): Promise<boolean> {
  const paths = ["SPEC", "CONTEXT"].map((kind) => milestoneView(milestone.id, kind));
  const texts = await repository.blobs(paths.map((path) => `refs/heads/${milestone.target}:${path}`));
  const at = texts.findIndex((text) => holdsCriteria(text));
  const [path, text] = [paths[at], texts[at]];
  if (!path || !text || new ViewWriter(project.root, store).wasOurs(path, text)) return false;
  return !isSameWork(milestone, readDocument(path, asSaved(text), FRONT.context).front);
}

export async function requireNoRival(run: Run): Promise<void> {
  if (!(await hasRival(run, run.milestone))) return;
  throw new Halt(
    "delivery",
    `${run.milestone.target} now holds another ${run.id}. The next run gives this one a new id.`,
  );
}

const RENUMBERING = [
  "milestones SET id = ?2 WHERE id = ?1",
  "tasks SET milestone = ?2 WHERE milestone = ?1",
  "attempts SET milestone = ?2, unitId = replace(unitId, ?1, ?2) WHERE milestone = ?1",
  `questions SET milestone = ?2, data = replace(data, '"' || ?1, '"' || ?2) WHERE milestone = ?1`,
  "runs SET options = replace(options, json_quote(?1), json_quote(?2))",
];

export async function renumber(workshop: Workshop, milestone: Milestone): Promise<string> {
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
