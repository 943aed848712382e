/** The one record of what set-up has written, and of what was there before. */
import { existsSync, readdirSync, readFileSync, rmdirSync, rmSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { replaceFile } from "../../config/edit.ts";
import { gsdHome, readText } from "../../config/paths.ts";
import { UserError } from "../../core/stops.ts";
import { messageOf, unique } from "../../core/text.ts";
import { backUp, backupsDir } from "./backups.ts";
import { editPart, fileItem, type Item, type Part, readPart } from "./parts.ts";

interface Entry extends Item {
  component: string;
  /** What the user had there, which uninstalling puts back. */
  was?: string;
  /** What was there before a write that may not have happened yet. */
  pending?: string;
}

interface Manifest {
  entries: Entry[];
  /** A file before our first write and after our last. It is forgotten once somebody else changes the file. */
  files: Record<string, { first?: string; last?: string }>;
  /** Those that we made. */
  folders: string[];
  /** Components that the user turned off. */
  declined: string[];
}

export interface Step {
  component: string;
  /** `replace` overwrites what the user had, and `keep` leaves what they have edited since. */
  action: "add" | "update" | "replace" | "remove" | "restore" | "keep";
  path: string;
  part?: string;
}

export interface Plan {
  steps: Step[];
  writes: { path: string; before?: string; after?: string; mode?: number }[];
  old: Manifest;
  next: Manifest;
}

const manifestFile = (): string => join(gsdHome(), "setup/manifest.json");
const idOf = ({ path, place }: Part): string => JSON.stringify([path, place]);

export function readManifest(): Manifest {
  try {
    return { entries: [], files: {}, folders: [], declined: [], ...JSON.parse(readText(manifestFile()) ?? "{}") };
  } catch {
    throw new UserError(`${manifestFile()} is damaged. Move it away, and run \`gsd setup install\` again.`);
  }
}

export const installed = (): string[] => unique(readManifest().entries.map(({ component }) => component));

/** Byte for byte, so that it can be put back. */
export function exactText(path: string): string | undefined {
  try {
    return existsSync(path)
      ? new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(readFileSync(path))
      : undefined;
  } catch {
    throw new UserError(`${path} cannot be read as UTF-8 text. Correct it or move it away. Nothing was changed.`);
  }
}

/** What it takes for each named component to have exactly these items. With none, it is uninstalled. */
export function planChanges(wanted: Record<string, Item[]>): Plan {
  const old = readManifest();
  const entries = old.entries.filter(({ component }) => !(component in wanted));
  const writes = new Map<string, Plan["writes"][number]>();
  const steps: Step[] = [];
  const fileOf = ({ path, mode }: Item): Plan["writes"][number] => {
    const before = writes.has(path) ? undefined : exactText(path);
    const write = writes.get(path) ?? { path, before, after: before, mode };
    writes.set(path, write);
    return write;
  };
  const take = (component: string, action: Step["action"], item: Item, value?: string): void => {
    const { path, place } = item;
    const part = "key" in place ? place.key.join(".") : "name" in place ? `the block "${place.name}"` : undefined;
    steps.push({ component, action, path, part });
    if (action !== "keep") fileOf(item).after = editPart(item, fileOf(item).after, () => value);
  };

  for (const [component, items] of Object.entries(wanted)) {
    const mine = new Map(old.entries.filter((entry) => entry.component === component).map((e) => [idOf(e), e]));
    const queue = [...items];
    for (const item of queue) {
      const entry = mine.get(idOf(item));
      const shared = entries.find((other) => idOf(other) === idOf(item));
      const now = readPart(item, fileOf(item).after);
      const isEdited = entry && now !== undefined && ![item.value, entry.value, entry.pending].includes(now);
      mine.delete(idOf(item));
      if (isEdited && !item.isDemanded) {
        entries.push(entry);
        take(component, "keep", item);
        const isNews = item.value !== entry.value && !item.path.endsWith(".gsd-new");
        if (isNews && item.place.kind === "file") queue.push(fileItem(`${item.path}.gsd-new`, item.value));
        continue;
      }
      const known = isEdited ? undefined : (entry ?? shared);
      entries.push({ ...item, isDemanded: undefined, component, was: known ? known.was : now, pending: now });
      if (now === item.value) continue;
      take(component, now === undefined ? "add" : known ? "update" : "replace", item, item.value);
    }
    for (const entry of mine.values()) {
      const now = readPart(entry, fileOf(entry).after);
      if (now === entry.was || entries.some((other) => idOf(other) === idOf(entry))) continue;
      const isOurs = [undefined, entry.value, entry.pending].includes(now);
      take(component, !isOurs ? "keep" : entry.was === undefined ? "remove" : "restore", entry, entry.was);
      if (isOurs || entry.was === undefined || entry.place.kind === "preference") continue;
      // Both versions are the user's now.
      const aside = fileItem(`${entry.path}.before-gsd`, "", 0o600);
      take(component, "restore", aside, (fileOf(aside).after ?? "") + entry.was);
    }
  }

  const files = { ...old.files };
  for (const write of writes.values()) {
    const { path, before } = write;
    const isNew = !old.entries.some((entry) => entry.path === path);
    const record = isNew ? { first: before } : files[path]?.last === before ? files[path] : undefined;
    delete files[path];
    if (entries.some((entry) => entry.path === path)) {
      if (record) files[path] = { first: record.first, last: write.after };
    } else if (record && !isNew) write.after = record.first;
  }
  const changed = [...writes.values()].filter(({ before, after }) => before !== after);
  return { steps, writes: changed, old, next: { ...old, entries, files } };
}

export const missingAbove = (path: string): string[] =>
  existsSync(dirname(path)) ? [] : [...missingAbove(dirname(path)), dirname(path)];

export function removeEmpty(folders: string[]): void {
  for (const folder of folders.toSorted().reverse()) {
    if (existsSync(folder) && readdirSync(folder).length === 0) rmdirSync(folder);
  }
}

/** Gives the folder with the old contents, if there were any. `onReady` is called before the first write. */
export function writeFiles(writes: Plan["writes"], onReady?: () => void): string | undefined {
  const moved = writes.find(({ path, before }) => exactText(path) !== before);
  if (moved) throw new UserError(`${moved.path} has changed since the plan was made. Run the command again.`);
  onReady?.();
  const backup = backUp(writes);
  for (const { path, after, mode } of writes) {
    try {
      if (after === undefined) rmSync(path);
      else replaceFile(path, after, statSync(path, { throwIfNoEntry: false })?.mode ?? mode);
    } catch (error) {
      throw new UserError(`${path} could not be written (${messageOf(error)}). Mend that and repeat the command.`);
    }
  }
  return backup;
}

/** Gives the backup's folder. A crash half-way is mended by doing it again. */
export function applyPlan({ writes, old, next }: Plan): string | undefined {
  const made = [manifestFile(), ...writes.flatMap(({ path, after }) => (after === undefined ? [] : path))];
  const folders = unique([...old.folders, ...made.flatMap(missingAbove)]);
  const save = (entries: Entry[]): void =>
    replaceFile(manifestFile(), JSON.stringify({ ...next, entries, folders }, null, 1), 0o600);
  const leaving = old.entries.filter((entry) => !next.entries.some((other) => idOf(other) === idOf(entry)));
  const backup = writeFiles(writes, () => save([...next.entries, ...leaving]));
  save(next.entries.map(({ pending: _, ...entry }) => entry));
  const isGone = next.entries.length + next.declined.length === 0;
  if (isGone) rmSync(manifestFile());
  // With nothing to write, nobody was asked.
  if (isGone && writes.length > 0) rmSync(backupsDir(), { recursive: true, force: true });
  removeEmpty(folders);
  return isGone ? undefined : backup;
}
