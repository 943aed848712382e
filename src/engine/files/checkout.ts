/** Reads the plans in the checkout's files: gsd's own views, and what GSD 2 has left. */
import type { Milestone, Task } from "../../core/model.ts";
import { wasImportedFinished } from "../../core/verdicts.ts";
import type { Repository } from "../../git/repository.ts";
import { type Found, type OldProject, readOldProject } from "../../imports/project.ts";
import { milestoneIdOf, VIEWS_DIR } from "../../views/document.ts";
import { filesUnder, readFiles, readPlanFile } from "../../views/folder.ts";
import { criteriaViewOf, parseViews } from "../../views/parse.ts";
import { commitsByUnit, isNamedIn } from "../committed.ts";
import type { Workshop } from "../workshop.ts";
import { seenIn } from "./stamp.ts";

export type Site = Pick<Workshop, "project" | "store" | "repository" | "secrets">;

export const PLAN_FOLDERS = [VIEWS_DIR, ".gsd/phases"];

/** People keep pictures among their plans, and editors and file managers leave files of their own. */
const isPlanFile = (path: string): boolean => /\/[^./][^/]*\.(md|json)$/i.test(path);

/** The branch, here or on a remote, that holds a milestone's landed work. */
export async function workBranchOf(repository: Repository, id: string): Promise<string | undefined> {
  return (await repository.refs(`refs/heads/milestone/${id}`, `refs/remotes/*/milestone/${id}`))[0];
}

/** A file cannot finish work: what no commit within reach names is still to be done. */
async function withCommittedWork({ repository }: Site, milestone: Milestone): Promise<Milestone> {
  if (wasImportedFinished(milestone)) return { ...milestone, commit: "" };
  const head = await repository.resolve("HEAD");
  const commitsOn = async (...others: string[]): Promise<Map<string, string>> =>
    head ? commitsByUnit(repository, head, ...others) : new Map();
  if (milestone.status === "delivered" && isNamedIn(await commitsOn(), milestone)) {
    return { ...milestone, target: (await repository.currentBranch()) ?? "HEAD" };
  }
  const commits = await commitsOn((await workBranchOf(repository, milestone.id)) ?? "HEAD");
  const check = (task: Task): Task => {
    const commit = commits.get(`${milestone.id}/${task.id}`);
    if (task.status === "dropped" || (milestone.imported && task.proof?.level === "imported")) return task;
    if (!commit) return { ...task, status: "pending", report: undefined, proof: undefined };
    const proof = task.proof ?? { level: "unverified", note: "only its commit was found", weakened: [], changed: [] };
    return { ...task, status: "landed", commit, proof };
  };
  return { ...milestone, status: "open", reviews: [], tasks: milestone.tasks.map(check) };
}

/** Someone else's unfinished milestone waits until it is asked for. In GSD 2, a unique id is the sign of a team. */
async function parkedIfForeign({ repository, store }: Site, found: Found, isOwnFormat: boolean): Promise<Found> {
  const { milestone, paths } = found;
  if (milestone.status !== "open" || !paths[0] || !(isOwnFormat || milestone.id.includes("-"))) return found;
  const folder = paths[0].split("/", 3).join("/");
  const [log, own] = await Promise.all([
    repository.maybe(["log", "--no-show-signature", "--diff-filter=A", "--format=%aE", "--", folder]),
    repository.maybe(["config", "user.email"]),
  ]);
  const author = log?.split("\n").at(-1);
  const wasPulled = isOwnFormat && store.runs.last() && seenIn(store).sources[milestone.id]?.status !== "open";
  if (!author || (author.toLowerCase() === own?.toLowerCase() && !wasPulled)) return found;
  const setAside = `${author} planned it in another checkout`;
  return { ...found, milestone: { ...milestone, status: "parked", setAside } };
}

/** Milestones in `except` are left out. */
export async function readCheckout(site: Site, except: Set<string>, markdownFirst = false): Promise<OldProject> {
  const { root } = site.project;
  const paths = PLAN_FOLDERS.flatMap((folder) => filesUnder(root, folder, except)).filter(isPlanFile);
  const folders = Map.groupBy(paths, (path) => milestoneIdOf(path) ?? "");
  const own = [...folders.keys()].filter((id) => id && criteriaViewOf(id, (path) => readPlanFile(root, path)));
  const others = paths.filter((path) => !own.includes(milestoneIdOf(path) ?? ""));
  const old = readOldProject(root, others, new Set([...except, ...own]), markdownFirst);
  const found: Found[] = [];
  for (const entry of old.found) found.push(await parkedIfForeign(site, entry, false));
  for (const inside of own.map((id) => folders.get(id) ?? [])) {
    for (const parsed of parseViews(readFiles(root, inside))) {
      const milestone = await withCommittedWork(site, parsed);
      found.push(await parkedIfForeign(site, { milestone, paths: inside, remarks: [] }, true));
    }
  }
  return { ...old, found };
}
