import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, renameSync, rmSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { quote } from "shell-quote";
import { lockOutRuns } from "../../care/cleanup.ts";
import { writeWhole } from "../../config/paths.ts";
import { nextId } from "../../core/ids.ts";
import type { Milestone } from "../../core/model.ts";
import { isUnfinished } from "../../core/queue.ts";
import { UserError } from "../../core/stops.ts";
import { listed, plural, table, unique } from "../../core/text.ts";
import { deliveredOn } from "../../engine/committed.ts";
import { writeDocuments } from "../../engine/files/begin.ts";
import { readCheckout, type Site } from "../../engine/files/checkout.ts";
import { adoptEdit, type EditSite, findEdits } from "../../engine/files/edits.ts";
import { hasRival } from "../../engine/files/rivals.ts";
import { SEEN_FACT, seenIn } from "../../engine/files/stamp.ts";
import { jot, takeInFiles } from "../../engine/files/sync.ts";
import { masked } from "../../engine/views.ts";
import { findProject, requireProject } from "../../git/project.ts";
import { frontValue } from "../../imports/front-matter.ts";
import { readOldProject } from "../../imports/project.ts";
import { convertPlanning } from "../../imports/v1/convert.ts";
import { headOfMilestone, type MilestoneHead } from "../../store/milestones.ts";
import { Store } from "../../store/store.ts";
import { milestoneIdOf, milestoneView, VIEWS_DIR } from "../../views/document.ts";
import { filesUnder, readPlanFile } from "../../views/folder.ts";
import { renderViews } from "../../views/render.ts";
import { ViewWriter } from "../../views/writer.ts";
import { type Context, handler } from "../command.ts";
import { type Opened, readStore, siteOf } from "../open-store.ts";

interface Approval {
  preview?: string;
  yes?: boolean;
}

interface Import {
  command: string;
  sha256: string;
  applied: boolean;
  milestones: MilestoneHead[];
  notes: string[];
}

const digestOf = (data: unknown): string => createHash("sha256").update(JSON.stringify(data)).digest("hex");

function isApproved({ preview, yes }: Approval, sha256: string, command: string): boolean {
  if (preview !== undefined && preview.replace(/^sha256:/, "").toLowerCase() !== sha256) {
    throw new UserError(
      `That is not the hash of the files as they are now. Nothing was imported. Run \`${command}\` for a new preview.`,
    );
  }
  return preview !== undefined || Boolean(yes);
}

/** The project's store as it is on disk, where `readStore` may only have read the plans into memory. */
const writable = ({ project }: Opened): Promise<Site> => siteOf({ project, store: new Store(project.stateDir, true) });

const toldSince = (store: Store, id: number): string[] => store.journalAfter(id).map(({ text = "" }) => text);
const allIn = ({ milestones }: Store): Milestone[] => milestones.heads().map(({ id }) => milestones.get(id));

function renderImport({ command, sha256, applied, milestones, notes }: Import): string {
  const rows = milestones.map(({ id, title, status, slices, tasks }) => [
    `${id} ${title}`,
    status === "delivered" ? "finished" : status,
    `${slices.done}/${slices.total} slices`,
    `${tasks.done}/${tasks.total} tasks`,
  ]);
  const ending = applied
    ? `Imported. Finished work counts as imported, not as proven.\nNext: ${milestones.some(isUnfinished) ? "gsd auto" : "gsd status"}`
    : `Nothing has changed yet. To apply this:\n  ${command} --preview=${sha256}`;
  return [table(rows), notes.join("\n"), sha256 ? ending : "There is nothing to import."].filter(Boolean).join("\n\n");
}

/** Each milestone's folder appears whole or not at all, so that a repeat finishes what a crash cut short. */
function writeFolders(root: string, files: Map<string, string>): void {
  const staging = join(root, ".gsd/.migrating");
  rmSync(staging, { recursive: true, force: true });
  for (const [file, content] of files) writeWhole(join(milestoneIdOf(file) ? staging : root, file), content);
  mkdirSync(join(root, VIEWS_DIR), { recursive: true });
  for (const id of readdirSync(join(staging, VIEWS_DIR)))
    renameSync(join(staging, VIEWS_DIR, id), join(root, VIEWS_DIR, id));
  rmSync(staging, { recursive: true });
}

export const migrate = handler({
  async run({ path, ...approval }: Approval & { path?: string }, { cwd }: Context): Promise<Import> {
    const given = path === undefined ? requireProject(cwd).root : resolve(cwd, path);
    const folder = basename(given) === ".planning" ? given : join(given, ".planning");
    const paths = filesUnder(folder, ".");
    if (paths.length === 0) throw new UserError(`There is no ${folder}. Give the path of a GSD v1 project.`);
    const opened = await readStore(findProject(dirname(folder))?.root ?? cwd);
    const { root } = opened.project;
    opened.store.milestones.elsewhere = [];
    const taken = opened.store.milestones.heads().map(({ id }) => id);
    taken.push(...filesUnder(root, VIEWS_DIR, new Set(taken)).flatMap((file) => milestoneIdOf(file) ?? []));
    const contexts = taken.map((id) => readPlanFile(root, milestoneView(id, "CONTEXT")) ?? "");
    const before = contexts.map((text) => frontValue(text, "migrated_from"));
    const idFor = (version: string): string | undefined =>
      before.includes(version) ? undefined : taken[taken.push(nextId("M", taken, 3)) - 1];
    const converted = convertPlanning({ paths, read: (file) => readPlanFile(folder, file) ?? "" }, idFor);
    const kept = [...converted.files.keys()].filter((file) => existsSync(join(root, file)));
    const files = new Map([...converted.files].filter(([file]) => !kept.includes(file)));
    const command = `gsd migrate${path === undefined ? "" : ` ${quote([path])}`}`;
    const planned = [...files.keys()].filter(milestoneIdOf);
    if (planned.length === 0 && !before.some(Boolean))
      throw new UserError(`${folder} has no roadmap and no phases, so there is nothing to migrate.`);
    if (planned.length === 0)
      return { command, sha256: "", applied: false, milestones: [], notes: ["It was migrated before."] };

    const sha256 = digestOf([[...files], converted.decisions, converted.backlog]);
    const { found } = readOldProject(root, planned, new Set(taken.slice(0, contexts.length)), true, files);
    const left = unique(converted.left.map((file) => file.replace(/\/.*/, "/")));
    const notes = [
      `${plural(files.size, "file")} under ${join(root, ".gsd")}, ${plural(converted.decisions.length, "decision")} and ${plural(converted.backlog.length, "backlog item")}. .planning/ stays as it is.`,
      left.length > 0 &&
        `No part of a roadmap, and so not copied: ${plural(converted.left.length, "file")} (${listed(left)}).`,
      kept.length > 0 && `Already there, and not replaced: ${listed(kept)}.`,
    ].filter((note) => note !== false);
    const applied = isApproved(approval, sha256, command);
    if (applied) {
      using _lock = lockOutRuns(opened.project);
      const site = await writable(opened);
      for (const decision of await site.secrets.redactData(converted.decisions)) site.store.memories.add(decision);
      const backlog = converted.backlog.map((text) => ({ kind: "backlog" as const, text }));
      jot(site.store, await site.secrets.redactData(backlog));
      writeFolders(root, files);
      await takeInFiles(site);
    }
    return { command, sha256, applied, milestones: found.map(({ milestone }) => headOfMilestone(milestone)), notes };
  },
  render: renderImport,
});

const editSiteOf = (site: Site): EditSite => ({
  ...site,
  views: new ViewWriter(site.project.root, site.store),
  earlier: [],
});

/** The milestones that no run has begun, as their markdown has them, and the hand edits to the others. */
async function recoverable(site: Site) {
  const begun = allIn(site.store).filter(
    ({ start, status, imported }) => start || (status === "delivered" && !imported),
  );
  const { found } = await readCheckout(site, new Set(begun.map(({ id }) => id)), true);
  const edited = await Promise.all(
    begun.filter(isUnfinished).map(async (milestone) => {
      const { id, start } = milestone;
      return { id, start, edits: (await hasRival(site, milestone)) ? [] : await findEdits(editSiteOf(site), id) };
    }),
  );
  return { found, edited };
}

export const recover = handler({
  async run(approval: Approval, { cwd }: Context): Promise<Import> {
    const opened = await readStore(cwd);
    opened.store.milestones.elsewhere = [];
    const { found, edited } = await recoverable(await siteOf(opened));
    const notes = [
      ...found.flatMap(({ milestone, remarks }) => remarks.map((remark) => `${milestone.id}: ${remark}`)),
      ...edited.flatMap(({ edits }) => edits.map(({ path }) => `Edited by hand: ${path}`)),
    ];
    const milestones = found.map(({ milestone }) => headOfMilestone(milestone));
    const sha256 = found.length + notes.length > 0 ? digestOf([found, edited]) : "";
    const preview = { command: "gsd recover", sha256, applied: false, milestones, notes };
    if (!sha256 || !isApproved(approval, sha256, preview.command)) return preview;

    using _lock = lockOutRuns(opened.project);
    const site = await writable(opened);
    const { store, repository } = site;
    const from = store.journalEnd();
    store.setFact(SEEN_FACT, { ...seenIn(store), markdownFirst: true });
    await takeInFiles(site);
    for (const { id, start, edits } of edited) {
      const earlier = await deliveredOn(repository, store, start);
      for (const edit of edits) await adoptEdit({ ...editSiteOf(site), earlier }, id, edit);
    }
    return { ...preview, applied: true, notes: toldSince(store, from) };
  },
  render: renderImport,
});

export const rebuild = handler({
  async run(_: unknown, { cwd }: Context) {
    const opened = await readStore(cwd);
    using _lock = lockOutRuns(opened.project);
    const site = await writable(opened);
    const { project, store, secrets } = site;
    await takeInFiles(site);
    const from = store.journalEnd();
    // What GSD 2 finished and wrote down itself is a record, which a render would only make poorer.
    const own = allIn(store).flatMap(({ id, imported, baseline }) => (imported && !baseline ? [] : id));
    const recorded = (await readCheckout(site, new Set(own))).found
      .filter(({ milestone, paths }) => milestone.status === "delivered" && paths.length > 0 && !milestone.baseline)
      .map(({ milestone }) => milestone.id);
    const left = [...opened.store.milestones.elsewhere, ...recorded];
    const milestones = allIn(store).filter(
      ({ id, kind, status, slices }) =>
        kind === "spec" && status !== "discarded" && slices.length > 0 && !left.includes(id),
    );
    const imported = milestones.flatMap((milestone) => (milestone.imported ? milestone.id : []));
    await writeDocuments(site, imported);
    const views = new ViewWriter(project.root, store);
    const written = milestones.flatMap((milestone) => views.write(masked(secrets, renderViews(milestone))));
    return { written, notes: toldSince(store, from) };
  },
  render({ written, notes }) {
    const wrote = `Wrote ${plural(written.length, "file")} under .gsd/milestones/.`;
    return [...notes, written.length > 0 ? wrote : "The markdown is up to date."].join("\n");
  },
});
