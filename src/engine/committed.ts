import type { Milestone } from "../core/model.ts";
import type { Repository } from "../git/repository.ts";
import type { Store } from "../store/store.ts";
import { VIEWS_DIR } from "../views/document.ts";
import { milestoneIdOf, parseViews } from "../views/parse.ts";

/** The delivered milestones whose views `commit` holds, less those in `except`. */
export async function committedMilestones(
  repository: Repository,
  commit: string,
  except: string[] = [],
): Promise<Milestone[]> {
  const paths = (await repository.files(commit, VIEWS_DIR)).filter(
    (path) => !except.includes(milestoneIdOf(path) ?? ""),
  );
  const contents = await repository.blobs(paths.map((path) => `${commit}:${path}`));
  return parseViews(new Map(paths.map((path, at) => [path, contents[at] ?? ""]))).filter(
    ({ status }) => status === "delivered",
  );
}

/** Adds the delivered milestones that the store does not know: those of a fresh clone, or a teammate's. */
export async function importCommitted(
  repository: Repository,
  store: Store,
  commit: string,
  target: string,
): Promise<void> {
  for (const milestone of await committedMilestones(
    repository,
    commit,
    store.milestones.heads().map(({ id }) => id),
  )) {
    store.milestones.add({ ...milestone, target }, { event: "milestone-imported", unitId: milestone.id });
  }
}
