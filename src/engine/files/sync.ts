/**
 * Brings the store in line with the plans that the checkout holds: a clone's, a teammate's, another branch's and those
 * of GSD 2. No file is written. A milestone that no run has begun follows its files, and goes when they go.
 */

import { dirname } from "node:path";
import type { Milestone } from "../../core/model.ts";
import { isUnfinished } from "../../core/queue.ts";
import { unique } from "../../core/text.ts";
import { wasImportedFinished } from "../../core/verdicts.ts";
import type { Found, Jotting } from "../../imports/project.ts";
import { recogniseMerges } from "../../ship/merged.ts";
import type { Store } from "../../store/store.ts";
import { VIEWS_DIR } from "../../views/document.ts";
import { hashOf } from "../../views/writer.ts";
import { commitsByUnit, committedMilestones, deliveredOn, isNamedIn } from "../committed.ts";
import { PLAN_FOLDERS, readCheckout, type Site } from "./checkout.ts";
import { SEEN_FACT, type Seen, seenIn, stampOf } from "./stamp.ts";

const ALWAYS_WATCHED = [...PLAN_FOLDERS, ".gsd/gsd.db", ".gsd/gsd.db-wal", ".gsd/CAPTURES.md"];

/** Two people may give one id to different work. */
export const isSameWork = (a: Pick<Milestone, "criteria">, b: Pick<Milestone, "criteria">): boolean =>
  String(a.criteria.map(({ text }) => text)) === String(b.criteria.map(({ text }) => text));

/** Adds a milestone, or puts it in the place of the one with its id. */
export function putMilestone(store: Store, { milestone, remarks }: Omit<Found, "paths">): void {
  const { id } = milestone;
  const entry = { event: "milestone-imported", unitId: id };
  store.db.change(entry, () => {
    store.db.run("DELETE FROM tasks WHERE milestone = ?", id);
    if (store.db.get("SELECT 1 FROM milestones WHERE id = ?", id)) store.milestones.update(id, entry, () => milestone);
    else store.milestones.add(milestone, entry);
    for (const text of remarks) store.note({ event: "attention", unitId: id, text });
  });
}

/** Adds a capture or a backlog item, unless it was added before. */
export function jot(store: Store, { kind, text }: Jotting): void {
  if (!store.notes.all(kind).some((note) => note.text === store.db.mask(text))) store.notes.add(kind, text);
}

/** The milestones that HEAD holds as delivered, where they are news to the store, and the folders that are settled. */
async function newlyDelivered({ repository, store }: Site, head: string, seen: Seen): Promise<[Milestone[], string[]]> {
  const trees = await repository.list(["ls-tree", "-z", head, `${VIEWS_DIR}/`]);
  const stored = new Set(store.milestones.heads().map(({ id }) => id));
  const skipped = trees.flatMap((tree) => {
    const id = tree.split("/").at(-1) ?? "";
    return stored.has(id) && (seen.trees.includes(tree) || store.milestones.get(id).commit === head) ? id : [];
  });
  const committed = skipped.length < trees.length ? await committedMilestones(repository, head, skipped) : [];
  const mayBeFinished = store.milestones
    .heads()
    .some((open) => isUnfinished(open) && committed.some(({ id }) => id === open.id));
  const commits = mayBeFinished ? await commitsByUnit(repository, head) : new Map();
  const isNews = (milestone: Milestone): boolean => {
    const own = stored.has(milestone.id) ? store.milestones.get(milestone.id) : undefined;
    if (!own?.start) return true;
    if (own.status === "delivered") return !isSameWork(own, milestone);
    // A teammate has finished it. Where it is other work, a run gives the open one a new id.
    return !own.delivery && !own.origin && isSameWork(own, milestone) && isNamedIn(commits, milestone);
  };
  const news = committed.filter(isNews);
  const clashing = committed.filter(
    (other) => !news.includes(other) && store.milestones.get(other.id).status !== "delivered",
  );
  const target = news.length > 0 ? ((await repository.currentBranch()) ?? "HEAD") : "";
  return [
    news.map((milestone) => ({ ...milestone, target: wasImportedFinished(milestone) ? "" : target })),
    trees.filter((tree) => !clashing.some(({ id }) => tree.endsWith(`/${id}`))),
  ];
}

/** What the user has done with a milestone in the queue outlasts an edit to its files. */
function putKeepingPlace(store: Store, found: Found, seen: Seen): void {
  const { milestone } = found;
  const isKnown = store.milestones.heads().some(({ id }) => id === milestone.id);
  const old = isKnown ? store.milestones.get(milestone.id) : undefined;
  // A run in another process may have begun it while the files were read.
  if (old?.start) return;
  const kept = old &&
    seen.sources[old.id]?.status === milestone.status && { status: old.status, setAside: old.setAside };
  putMilestone(store, { ...found, milestone: { ...milestone, ...kept } });
}

export async function takeInFiles(site: Site): Promise<void> {
  const { project, store, repository, secrets } = site;
  const { milestones } = store;
  await recogniseMerges(site);
  const seen = seenIn(store);
  const head = await repository.resolve("HEAD");
  const [delivered, trees] = head ? await newlyDelivered(site, head, seen) : [[], []];
  const follows = (id: string): boolean => id in seen.sources && !milestones.get(id).start;
  const settled = new Set([...milestones.heads().filter(({ id }) => !follows(id)), ...delivered].map(({ id }) => id));
  const { found, memories, notes, warnings } = await readCheckout(site, settled);
  const sources = Object.fromEntries(
    found.map(({ milestone }) => [
      milestone.id,
      { digest: hashOf(JSON.stringify(milestone)), status: milestone.status },
    ]),
  );
  const changed = found.filter(({ milestone: { id } }) => seen.sources[id]?.digest !== sources[id]?.digest);
  const unheld = memories.filter((memory) => !store.memories.hasHeld(memory));
  // What this finds, the store then masks.
  if (changed.length + unheld.length + notes.length > 0) await secrets.redactData([changed, unheld, notes]);

  store.db.change({ event: "files-read" }, () => {
    for (const entry of changed.filter(({ milestone }) => !isUnfinished(milestone)))
      putKeepingPlace(store, entry, seen);
    for (const milestone of delivered) putMilestone(store, { milestone, remarks: [] });
    for (const entry of changed.filter(({ milestone }) => isUnfinished(milestone))) putKeepingPlace(store, entry, seen);
    for (const { id } of milestones.heads()) {
      if (settled.has(id) || id in sources || !follows(id) || store.runs.last()?.options.milestoneId === id) continue;
      for (const rows of ["tasks WHERE milestone", "milestones WHERE id"]) store.db.run(`DELETE FROM ${rows} = ?`, id);
    }
    for (const memory of unheld) store.memories.add(memory);
    for (const note of notes) jot(store, note);
    const shown = (found.find(({ milestone }) => isUnfinished(milestone)) ?? found.at(-1))?.milestone.id;
    for (const text of warnings) store.note({ event: "attention", unitId: shown, text });
    store.setFact(SEEN_FACT, { ...seen, stamp: "", sources, trees });
  });

  const here = new Set((head ? await deliveredOn(repository, store, head) : []).map(({ id }) => id));
  const elsewhere = milestones
    .heads()
    .filter(({ id, kind, status }) => head && kind === "spec" && status === "delivered" && !here.has(id))
    .map(({ id }) => id);
  const open = found.filter(({ milestone }) => isUnfinished(milestone)).flatMap(({ paths }) => paths);
  const watched = unique([
    ...ALWAYS_WATCHED,
    ...open.map(dirname),
    ...open.filter((path) => !/\/T\d+-[^/]*$/.test(path)),
  ]);
  store.setFact(SEEN_FACT, { stamp: stampOf(project.root, head, watched), watched, sources, trees, elsewhere });
}
