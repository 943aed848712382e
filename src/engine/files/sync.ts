/**
 * Brings the store in line with the plans that the checkout holds: a clone's, a teammate's, another branch's and those
 * of GSD 2. No file is written. A milestone that no run has begun follows its files, and goes when they go.
 */

import { posix } from "node:path";
import type { Milestone } from "../../core/model.ts";
import { isUnfinished } from "../../core/queue.ts";
import { unique } from "../../core/text.ts";
import { wasImportedFinished } from "../../core/verdicts.ts";
import type { Jotting } from "../../imports/project.ts";
import { recogniseMerges } from "../../ship/merged.ts";
import type { Store } from "../../store/store.ts";
import { VIEWS_DIR } from "../../views/document.ts";
import { hashOf } from "../../views/writer.ts";
import { commitsByUnit, committedMilestones, deliveredOn, isNamedIn } from "../committed.ts";
import { PLAN_FOLDERS, readCheckout, type Site } from "./checkout.ts";
import { follow, putMilestone, unfollow } from "./followed.ts";
import { SEEN_FACT, type Seen, seenIn, stampOf } from "./stamp.ts";

const ALWAYS_WATCHED = [...PLAN_FOLDERS, ".gsd/gsd.db", ".gsd/gsd.db-wal", ".gsd/CAPTURES.md"];

/** Two people may give one id to different work. */
export const isSameWork = (a: Pick<Milestone, "criteria">, b: Pick<Milestone, "criteria">): boolean =>
  String(a.criteria.map(({ text }) => text)) === String(b.criteria.map(({ text }) => text));

/** Adds captures and backlog items, less those that were added before. */
export function jot(store: Store, jottings: Jotting[]): void {
  const known = new Set([...store.notes.all("capture"), ...store.notes.all("backlog")].map(({ text }) => text));
  for (const { kind, text } of jottings) if (!known.has(store.db.mask(text))) store.notes.add(kind, text);
}

/** The milestones that HEAD holds as delivered, where they are news to the store, and the folders that are settled. */
async function newlyDelivered({ repository, store }: Site, head: string, seen: Seen): Promise<[Milestone[], string[]]> {
  const trees = await repository.list(["ls-tree", "-z", head, `${VIEWS_DIR}/`]);
  const stored = new Set(store.milestones.heads().map(({ id }) => id));
  const skipped = trees.flatMap((tree) => {
    const id = posix.basename(tree);
    return stored.has(id) && (seen.trees.includes(tree) || store.milestones.get(id).commit === head) ? id : [];
  });
  const known = store.milestones.heads().flatMap(({ id, status }) => (status === "delivered" ? id : []));
  const committed = skipped.length < trees.length ? await committedMilestones(repository, head, skipped, known) : [];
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

/** The delivered milestones that `head` holds. One whose folder is as it was when it was last held needs no new look. */
async function heldBy({ repository, store }: Site, head: string, trees: string[], seen: Seen): Promise<string[]> {
  const unchanged = new Set(trees.filter((tree) => seen.trees.includes(tree)).map((tree) => posix.basename(tree)));
  const sure = store.milestones
    .heads()
    .filter(({ status }) => status === "delivered")
    .map(({ id }) => id)
    .filter((id) => (unchanged.has(id) && seen.held.includes(id)) || store.milestones.get(id).commit === head);
  return [...sure, ...(await deliveredOn(repository, store, head, sure)).map(({ id }) => id)];
}

/** `knownHead` spares asking git for it. */
export async function takeInFiles(site: Site, knownHead?: string): Promise<void> {
  const { project, store, repository, secrets } = site;
  const { milestones } = store;
  await recogniseMerges(site);
  const seen = seenIn(store);
  const head = knownHead ?? (await repository.resolve("HEAD"));
  const [delivered, trees] = head ? await newlyDelivered(site, head, seen) : [[], []];
  const follows = (id: string): boolean => id in seen.sources && !milestones.get(id).start;
  const settled = new Set([...milestones.heads().filter(({ id }) => !follows(id)), ...delivered].map(({ id }) => id));
  const { found, memories, notes, warnings } = await readCheckout(site, settled, seen.markdownFirst);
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
    for (const entry of changed.filter(({ milestone }) => !isUnfinished(milestone))) follow(store, entry);
    for (const milestone of delivered) putMilestone(store, milestone);
    for (const entry of changed.filter(({ milestone }) => isUnfinished(milestone))) follow(store, entry);
    for (const { id } of milestones.heads()) {
      if (settled.has(id) || id in sources || !follows(id) || store.runs.last()?.options.milestoneId === id) continue;
      unfollow(store, id);
    }
    for (const memory of unheld) store.memories.add(memory);
    jot(store, notes);
    const shown = (found.find(({ milestone }) => isUnfinished(milestone)) ?? found.at(-1))?.milestone.id;
    for (const text of warnings) store.note({ event: "attention", unitId: shown, text });
    store.setFact(SEEN_FACT, { ...seen, stamp: "", sources, trees, held: [] });
  });

  const held = head ? await heldBy(site, head, trees, seen) : [];
  const elsewhere = milestones
    .heads()
    .filter(({ id, kind, status }) => head && kind === "spec" && status === "delivered" && !held.includes(id))
    .map(({ id }) => id);
  const open = found.filter(({ milestone }) => isUnfinished(milestone)).flatMap(({ paths }) => paths);
  const watched = unique([
    ...ALWAYS_WATCHED,
    ...found.flatMap(({ paths }) => paths.filter((path) => /roadmap\.md$/i.test(path))),
    ...open.map(posix.dirname),
    ...open.filter((path) => !/\/T\d+-[^/]*$/.test(path)),
  ]);
  const stamp = stampOf(project.root, head, watched);
  store.setFact(SEEN_FACT, { ...seen, stamp, watched, sources, trees, held, elsewhere });
}
