/** What a delivery does for the project's memory. */
import { lstatSync } from "node:fs";
import { join } from "node:path";
import { UserError } from "../core/stops.ts";
import { keepLearnings, learningsOf, renderLearnings } from "../memory/learnings.ts";
import { isEditable, NOTES_FILES, Notes, type NotesFile, withRows } from "../memory/notes.ts";
import { milestoneView } from "../views/document.ts";
import { isOnOwnLine, notice, type Run } from "./run.ts";
import { isOutsideGit } from "./views.ts";

const ATTRIBUTES = ".gsd/.gitattributes";
/** Two branches that each add rows merge with no conflict. */
const UNION = "/DECISIONS.md merge=union\n/KNOWLEDGE.md merge=union\n";

const withLf = (content: string): string => content.replaceAll("\r\n", "\n");

/**
 * The file as the delivery commits it: with the pending rows, and those that gsd has written to the checkout. The user's
 * own edits are theirs to commit, so where there are any the file is left alone and the rows wait for a later delivery.
 */
async function delivered(run: Run, notes: Notes, file: NotesFile, onto: string): Promise<string | undefined> {
  const { path } = file;
  const [target, head, staged] = await run.repository.blobs([`${onto}:${path}`, `HEAD:${path}`, `:${path}`]);
  const own = notes.read(file);
  const isEdited = withLf(own ?? "") !== withLf(head ?? "");
  if (
    staged !== head ||
    (own === undefined && (isEdited || lstatSync(join(notes.root, path), { throwIfNoEntry: false })))
  )
    return undefined;
  if (!notes.isOwnWork(file, head ?? "", own ?? "")) {
    if (notes.pending(file).length > 0)
      notice(run, `${path} has uncommitted edits, so its new rows wait for a delivery after you commit it.`);
    return undefined;
  }
  if (isEdited && (target !== head || !(await isOnOwnLine(run)))) return undefined;
  const base = (isEdited ? own : target) ?? "";
  const content = withRows(file, target?.includes("\r") ? base : withLf(base), notes.pending(file));
  if (!isEditable(base) || content === (target ?? "")) return undefined;
  if (isEdited) run.views.adopt(path, base);
  return content;
}

/** Keeps what the milestone taught, and adds its files to `views`, which are about to be committed on `onto`. */
export async function addLearnings(run: Run, onto: string, views: Map<string, string>): Promise<void> {
  const { store, milestone, project, repository, secrets } = run;
  const notes = new Notes(project.root, store, secrets);
  await notes.adopt();
  const learnings = learningsOf(store, milestone);
  keepLearnings(store, learnings);
  if (milestone.kind === "quick") return;
  const report = renderLearnings(milestone, learnings);
  const own = new Map(report ? [[milestoneView(milestone.id, "LEARNINGS"), secrets.mask(report)]] : []);
  if (views.size === 0) run.views.write(own);
  for (const file of NOTES_FILES.filter((one) => store.memories.all(one.kinds).length > 0)) {
    if (await isOutsideGit(run, file.path)) {
      await notes.write([file]).catch((error) => {
        if (!(error instanceof UserError)) throw error;
        notice(run, error.message);
      });
    } else if (views.size > 0) {
      const content = await delivered(run, notes, file, onto);
      if (content !== undefined) views.set(file.path, content);
    }
  }
  if (views.size === 0) return;
  const mayAddAttributes =
    NOTES_FILES.some(({ path }) => views.has(path)) &&
    !lstatSync(join(project.root, ATTRIBUTES), { throwIfNoEntry: false }) &&
    (await repository.blobs([`${onto}:${ATTRIBUTES}`]))[0] === undefined;
  if (mayAddAttributes) own.set(ATTRIBUTES, UNION);
  run.views.claim(own);
  for (const [path, content] of own) views.set(path, content);
}
