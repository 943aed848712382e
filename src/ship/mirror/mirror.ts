/** Keeps GitHub's picture of a milestone up to date. It can be repeated. */
import { withLock } from "../../store/lock.ts";
import type { Store } from "../../store/store.ts";
import { GitHub } from "../github.ts";
import type { Dock } from "../remotes.ts";
import { closeDrafts, type Drafts, openDrafts } from "./drafts.ts";
import { type Issues, mirrorIssues } from "./issues.ts";

type Mapping = { repo: string; items: Issues; drafts: Drafts };

export const mappingOf = (store: Store, id: string): Mapping | undefined => store.fact(`github ${id}`);

export async function mirror(dock: Dock, id: string): Promise<void> {
  const { store, project, preferences } = dock;
  const milestone = store.milestones.get(id);
  const { kind, slices, status, start, tip, pull, children, published } = milestone;
  if (kind !== "spec" || (!mappingOf(store, id) && (slices.length === 0 || status === "discarded"))) return;
  await withLock(`${project.stateDir}/github-${id}.lock`, 0, `Another gsd is mirroring ${id} now.`, async () => {
    const github = await GitHub.open(dock);
    const known = mappingOf(store, id);
    const mapping = known?.repo === github.repo ? known : { repo: github.repo, items: {}, drafts: {} };
    const save = (): void => store.setFact(`github ${id}`, mapping);
    await mirrorIssues(dock, github, milestone, mapping.items, save);
    const isUnderWay = status === "open" && start && tip !== start && !pull && !published && !children;
    if (isUnderWay && preferences["github.slice_prs"]) {
      await openDrafts(dock, github, milestone, mapping.drafts).finally(save);
    } else if (status === "delivered" || status === "discarded") {
      await closeDrafts(dock, github, milestone, mapping.drafts).finally(save);
    }
  });
}
