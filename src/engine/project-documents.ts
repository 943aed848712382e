/** The documents that an interview writes for the whole project, and how they get into git. */
import { globSync } from "node:fs";
import { join } from "node:path";
import { readText, writeWhole } from "../config/paths.ts";
import { ViewWriter } from "../views/writer.ts";
import type { Run } from "./run.ts";
import { isOutsideGit } from "./views.ts";
import type { Workshop } from "./workshop.ts";

export const PROJECT_FILE = ".gsd/PROJECT.md";
export const REQUIREMENTS_FILE = ".gsd/REQUIREMENTS.md";
export const RESEARCH_DIR = ".gsd/research";

/** Unless the file holds uncommitted words of the user's, the result is ours, and the next delivery commits it. */
export async function editDocument(
  { project, store, repository }: Workshop,
  path: string,
  edit: (text: string | undefined) => string,
): Promise<void> {
  const views = new ViewWriter(project.root, store);
  const before = readText(join(project.root, path));
  const [committed] = await repository.blobs([`HEAD:${path}`]);
  const after = edit(before);
  if (before === undefined || before === committed || views.isOurs(path, before)) views.adopt(path, after);
  writeWhole(join(project.root, path), after);
}

/** Adds them to `views`, which are about to be committed on `onto`, with the milestone ticked off. */
export async function addProjectDocuments(run: Run, onto: string, views: Map<string, string>): Promise<void> {
  const { project, repository, id } = run;
  if (views.size === 0) return;
  for (const path of globSync([PROJECT_FILE, REQUIREMENTS_FILE, `${RESEARCH_DIR}/*.md`], { cwd: project.root })) {
    const own = readText(join(project.root, path)) ?? "";
    const [target, head, staged] = await repository.blobs([`${onto}:${path}`, `HEAD:${path}`, `:${path}`]);
    if (target !== head || staged !== head || (own !== head && !run.views.isOurs(path, own))) continue;
    const content = own.replace(`- [ ] ${id}: `, `- [x] ${id}: `);
    if (content !== target && !(await isOutsideGit(run, path))) views.set(path, content);
  }
}
