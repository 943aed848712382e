import { type Dirent, readdirSync, statSync } from "node:fs";
import { join, relative, sep } from "node:path";
import { readText } from "../config/paths.ts";
import { UserError } from "../core/stops.ts";

const MOST_BYTES = 8 * 2 ** 20;

export const byName = new Intl.Collator("en", { numeric: true }).compare;

/** The files below a folder of the project, less its subfolders in `except`. Links inside the folder are not followed. */
export function filesUnder(root: string, folder: string, except = new Set<string>()): string[] {
  if (!statSync(join(root, folder), { throwIfNoEntry: false })?.isDirectory()) return [];
  const inside = (entry: Dirent): Dirent[] =>
    entry.isDirectory()
      ? readdirSync(join(root, folder, entry.name), { recursive: true, withFileTypes: true })
      : [entry];
  return readdirSync(join(root, folder), { withFileTypes: true })
    .filter(({ name }) => !except.has(name))
    .flatMap(inside)
    .filter((entry) => entry.isFile() && !entry.name.startsWith("._"))
    .map(({ parentPath, name }) => relative(root, join(parentPath, name)).split(sep).join("/"))
    .sort(byName);
}

/** The text of a plan file. One that cannot be read must not pass for an empty plan. */
export function readPlanFile(root: string, path: string): string | undefined {
  const stat = statSync(join(root, path), { throwIfNoEntry: false });
  if (!stat) return undefined;
  if (stat.size > MOST_BYTES) {
    throw new UserError(`${path} is larger than the limit of 8 MB for a plan file. Shorten it or move it away.`);
  }
  const text = readText(join(root, path));
  if (text?.slice(0, 200).includes("\0")) throw new UserError(`${path} is not UTF-8 text. Save it in UTF-8.`);
  return text;
}

export const readFiles = (root: string, paths: string[]): Map<string, string> =>
  new Map(paths.map((path) => [path, readPlanFile(root, path) ?? ""]));

/** A file at the top of `.gsd/`. Older projects name them in lower case. */
export const readRootFile = (root: string, name: string): string | undefined =>
  readPlanFile(root, `.gsd/${name}`) ?? readPlanFile(root, `.gsd/${name.toLowerCase()}`);
