import { appendFileSync, existsSync, lstatSync, mkdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { readText } from "../config/paths.ts";
import { headOf } from "../core/ids.ts";
import type { Milestone } from "../core/model.ts";
import { awaitsMerge } from "../core/proposed.ts";
import { bearsOnProof } from "../core/verdicts.ts";
import type { Secrets } from "../guard/secrets.ts";
import { milestoneView, VIEWS_DIR } from "../views/document.ts";
import { readFiles } from "../views/folder.ts";
import { renderViews } from "../views/render.ts";
import { adoptEdit, findEdits } from "./files/edits.ts";
import { requireNoRival } from "./files/rivals.ts";
import { isOnOwnLine, type Run } from "./run.ts";

export const masked = (secrets: Secrets, views: Map<string, string>): Map<string, string> =>
  new Map([...views].map(([path, content]) => [path, secrets.mask(content)]));

/** Whether the project keeps this file under `.gsd/` out of git. `flags` are those of `git check-ignore`. */
export async function isOutsideGit(
  { repository, preferences }: Run,
  path: string,
  ...flags: string[]
): Promise<boolean> {
  const isLinked = lstatSync(join(repository.cwd, ".gsd"), { throwIfNoEntry: false })?.isSymbolicLink();
  if (isLinked || !preferences["git.commit_plans"]) return true;
  return (await repository.attempt(["check-ignore", "-q", ...flags, path])).ok;
}

/** Whether a delivery holds the views: not for most quick tasks, or where the project keeps them out of git. */
export const commitsViews = async (run: Run): Promise<boolean> =>
  bearsOnProof(run.milestone) && !(await isOutsideGit(run, milestoneView(run.id, "ROADMAP"), "--no-index"));

export const untrackedViews = ({ repository, id }: Pick<Run, "repository" | "id">): Promise<string[]> =>
  repository.list(["ls-files", "-z", "-o", "--exclude-standard", "--", `${VIEWS_DIR}/${id}`]);

/** The files to commit: the views, the originals that they replaced, and a spec that lies among them. */
export async function committedViews(run: Run): Promise<Map<string, string>> {
  if (!(await commitsViews(run))) return new Map();
  const { id, milestone, project, secrets } = run;
  const views = masked(secrets, renderViews({ ...milestone, status: "delivered" }));
  run.views.claim(views);
  const folder = `${VIEWS_DIR}/${id}`;
  const others = (milestone.imported || milestone.source.startsWith(folder) ? await untrackedViews(run) : []).filter(
    (path) => !views.has(path) && (path === milestone.source || path.startsWith(`${folder}/imported/`)),
  );
  for (const [path, content] of readFiles(project.root, others)) {
    // One that holds a secret stays where it is, uncommitted.
    if ((await secrets.redact(content)) !== content) continue;
    run.views.claim(new Map([[path, content]]));
    views.set(path, content);
  }
  return views;
}

/** Keeps plans that are not committed out of `git status` too, by a file that is itself never committed. */
function excludeViews({ project, preferences, repository }: Run): void {
  if (preferences["git.commit_plans"] || !preferences["git.manage_gitignore"]) return;
  const file = join(project.commonDir, "info/exclude");
  const line = `/${repository.toTop(VIEWS_DIR)}/`;
  if (readText(file)?.split("\n").includes(line)) return;
  mkdirSync(dirname(file), { recursive: true });
  appendFileSync(file, `\n${line}\n`);
}

const isReshaped = (before: Milestone, after: Milestone): boolean =>
  after.slices !== before.slices || after.criteria !== before.criteria || after.reviews !== before.reviews;

/**
 * Adopts hand edits, and renders what has changed since it last did. Views are only read and written in a checkout of
 * the milestone's own line.
 */
export function viewRefresher(run: Run): (whole?: boolean) => Promise<void> {
  let shown: Milestone | undefined;
  let lookedAt = 0;
  const seen = new Map<string, number>();
  const written = new Map<string, string>();
  return async (whole = false) => {
    if (run.milestone.kind === "quick" || run.milestone.slices.length === 0 || run.milestone.delivery) return;
    if (awaitsMerge(run.milestone) && (await commitsViews(run))) return;
    // Looking at every file of a large plan takes a while, so that is done less often as long as nothing is to be shown.
    const isCurrent = !whole && shown && !isReshaped(shown, run.milestone) && shown.tip === run.milestone.tip;
    if (isCurrent && Date.now() - lookedAt < Math.min(run.milestone.tasks.length / 2, 800)) return;
    lookedAt = Date.now();
    const edits = run.milestone.status === "open" ? await findEdits(run, run.id, seen) : [];
    if (edits.length > 0) {
      // Another branch's files, or a teammate's under the same id, are not edits.
      for (const { path } of edits) seen.delete(path);
      if (!(await isOnOwnLine(run))) return;
      await requireNoRival(run);
    }
    for (const edit of edits) await adoptEdit(run, run.id, edit);

    const { milestone } = run;
    const isShown = (at: number): boolean =>
      (milestone.tasks[at]?.status === "landed") === (shown?.tasks[at]?.status === "landed");
    const landedIn = new Set(milestone.tasks.filter((_, at) => !isShown(at)).map(({ id }) => headOf(id)));
    const isAllDue = whole || edits.length > 0 || !shown || isReshaped(shown, milestone);
    if (!shown) excludeViews(run);
    shown = milestone;
    if ((!isAllDue && landedIn.size === 0) || !(await isOnOwnLine(run))) return;
    if (whole || edits.length > 0) written.clear();
    const due = [...renderViews(milestone, isAllDue ? undefined : landedIn)].filter(
      ([path, content]) => written.get(path) !== content || !existsSync(join(run.project.root, path)),
    );
    run.views.write(masked(run.secrets, new Map(due)));
    for (const [path, content] of due) written.set(path, content);
  };
}
