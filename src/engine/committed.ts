import { UNIT_TRAILER } from "../core/commit-message.ts";
import type { Milestone } from "../core/model.ts";
import { UserError } from "../core/stops.ts";
import { unique } from "../core/text.ts";
import { bearsOnProof } from "../core/verdicts.ts";
import type { Repository } from "../git/repository.ts";
import type { Store } from "../store/store.ts";
import { milestoneIdOf, milestoneView, VIEWS_DIR } from "../views/document.ts";
import { byName } from "../views/folder.ts";
import { parseViews, saysDelivered } from "../views/parse.ts";

/** The delivered milestones whose views `commit` holds, less those in `except` and any in `known` that cannot be read. */
export async function committedMilestones(
  repository: Repository,
  commit: string,
  except: string[] = [],
  known: string[] = [],
): Promise<Milestone[]> {
  const entries = await repository.list(["ls-tree", "-r", "-z", commit, "--", VIEWS_DIR]);
  // By its path, git would read every tree above a blob again for each one.
  const blobIds = new Map(entries.map((entry) => [entry.slice(entry.indexOf("\t") + 1), entry.split(/\s/, 3)[2]]));
  const all = [...blobIds.keys()];
  const ids = unique(all.flatMap((path) => milestoneIdOf(path) ?? [])).filter((id) => !except.includes(id));
  const summaries = await repository.blobs(ids.map((id) => `${commit}:${milestoneView(id, "SUMMARY")}`));
  const delivered = new Set(ids.filter((_, at) => saysDelivered(summaries[at])));
  const paths = all.filter((path) => delivered.has(milestoneIdOf(path) ?? ""));
  const contents = await repository.blobs(paths.map((path) => blobIds.get(path)));
  const files = paths.map((path, at) => [path, contents[at] ?? ""] as const);
  const folders = Map.groupBy(files, ([path]) => milestoneIdOf(path));
  return [...delivered].sort(byName).flatMap((id) => {
    try {
      return parseViews(new Map(folders.get(id)));
    } catch (error) {
      if (error instanceof UserError && known.includes(id)) return [];
      throw error;
    }
  });
}

/** Adds the delivered milestones that the store does not know: those of a fresh clone, or a teammate's. */
export async function importCommitted(
  repository: Repository,
  store: Store,
  commit: string,
  target: string,
): Promise<void> {
  const stored = store.milestones.heads().map(({ id }) => id);
  for (const milestone of await committedMilestones(repository, commit, stored)) {
    store.milestones.add({ ...milestone, target }, { event: "milestone-imported", unitId: milestone.id });
  }
}

/** The oldest commit that names each unit, less those that were reverted. */
export async function commitsByUnit(repository: Repository, ...tips: string[]): Promise<Map<string, string>> {
  const greps = [`--grep=^ *${UNIT_TRAILER}: `, "--grep=^This reverts commit "];
  const log = await repository.list(["log", "-z", "--no-show-signature", ...greps, "--format=%H%n%B", ...tips, "--"]);
  const trailer = new RegExp(`^\\s*${UNIT_TRAILER}: (\\S+)`, "gm");
  const [commits, reverted] = [new Map<string, string>(), new Set<string>()];
  for (const entry of log) {
    const id = entry.slice(0, entry.indexOf("\n"));
    if (reverted.has(id)) continue;
    for (const [, undone = ""] of entry.matchAll(/^This reverts commit (\w+)/gm)) reverted.add(undone);
    for (const [, unitId = ""] of entry.matchAll(trailer)) commits.set(unitId, id);
  }
  return commits;
}

export const isNamedIn = (commits: Map<string, string>, { id, tasks }: Milestone): boolean =>
  [id, ...tasks.map((task) => `${id}/${task.id}`)].some((unitId) => commits.has(unitId));

/**
 * The store's delivered milestones that the commit holds, oldest first. One that was reset away or reverted does not
 * count.
 */
export async function deliveredOn(
  repository: Repository,
  store: Store,
  start: string,
  except: string[] = [],
): Promise<Milestone[]> {
  // A milestone that is only known from files has no start yet.
  const commit = start || "HEAD";
  const delivered = store.milestones
    .heads()
    .filter(({ id, status }) => status === "delivered" && !except.includes(id))
    .map(({ id }) => store.milestones.get(id))
    .filter(bearsOnProof);
  const summaries = await repository.blobs(delivered.map(({ id }) => `${commit}:${milestoneView(id, "SUMMARY")}`));
  const unsure = delivered.filter(
    (milestone, at) => milestone.commit !== milestone.start && !saysDelivered(summaries[at]),
  );
  const commits = unsure.length > 0 ? await commitsByUnit(repository, commit) : new Map();
  // A merge on GitHub may have dropped the trailers.
  for (const { id, pull, commit: merge } of unsure) {
    if (pull && merge && (await repository.isAncestor(merge, commit))) commits.set(id, merge);
  }
  return delivered.filter((milestone) => !unsure.includes(milestone) || isNamedIn(commits, milestone));
}
