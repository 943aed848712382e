/** Tells quickly, and with little loaded, whether the store has seen the checkout as it is. */
import { statSync } from "node:fs";
import { join } from "node:path";
import type { Project } from "../../git/project.ts";
import type { Store } from "../../store/store.ts";

export const SEEN_FACT = "files seen";

export interface Seen {
  stamp: string;
  /** The paths whose times make the stamp. */
  watched: string[];
  /** For each milestone that came from files: what they held, and the status that they gave it. */
  sources: Record<string, { digest: string; status: string }>;
  /** The committed folders that have been read, as git's listing gives them. */
  trees: string[];
  /** Milestones that were delivered to this branch, and to others only. */
  held: string[];
  elsewhere: string[];
  /** `gsd recover` has put the markdown before `gsd.db`. */
  markdownFirst?: boolean;
}

export const seenIn = (store: Store): Seen =>
  store.fact<Seen>(SEEN_FACT) ?? { stamp: "", watched: [], sources: {}, trees: [], held: [], elsewhere: [] };

export const stampOf = (root: string, head: string | undefined, watched: string[]): string =>
  `${head} ${watched.map((path) => statSync(join(root, path), { throwIfNoEntry: false })?.mtimeMs)}`;

export function hasChanged({ root, head }: Project, store: Store): boolean {
  const { stamp, watched } = seenIn(store);
  return stamp !== stampOf(root, head, watched);
}
