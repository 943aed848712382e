/** What GSD 2's mirror made on GitHub, from the record that it kept. */
import { join } from "node:path";
import { readText } from "../../config/paths.ts";
import { UserError } from "../../core/stops.ts";

const FILE = ".gsd/github-sync.json";

interface Entry {
  issueNumber?: unknown;
  ghMilestoneNumber?: unknown;
  state?: unknown;
}

type Sync = { repo?: unknown } & { [Part in "milestones" | "slices" | "tasks"]?: Record<string, Entry | null> };

export interface Adopted {
  /** Absent for a slice, to which GSD 2 gave a pull request and no issue. */
  number: number | undefined;
  isClosed: boolean;
}

/** The unit of the issue that GSD 2 opened for a milestone as a whole. */
export const trackerOf = (id: string): string => `${id} tracker`;

function readSync(root: string): Sync {
  try {
    return JSON.parse(readText(join(root, FILE)) ?? "{}") ?? {};
  } catch {
    throw new UserError(`${FILE} cannot be read as JSON, so its issues might be made twice. Mend it, or delete it.`);
  }
}

/** By unit. Empty where the record is of another repository. */
export function adoptedItems(root: string, repo: string): Map<string, Adopted> {
  const sync = readSync(root);
  const items = new Map<string, Adopted>();
  if (String(sync.repo).toLowerCase() !== repo.toLowerCase()) return items;
  const add = (unit: string, given: unknown, entry: Entry | null): void => {
    const number = Number.isInteger(given) && Number(given) > 0 ? Number(given) : undefined;
    if (number || sync.slices?.[unit]) items.set(unit, { number, isClosed: entry?.state === "closed" });
  };
  for (const [unit, entry] of Object.entries({ ...sync.slices, ...sync.tasks })) add(unit, entry?.issueNumber, entry);
  for (const [id, entry] of Object.entries(sync.milestones ?? {})) {
    add(id, entry?.ghMilestoneNumber, entry);
    add(trackerOf(id), entry?.issueNumber, entry);
  }
  return items;
}
