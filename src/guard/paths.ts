import { lstatSync, readlinkSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, relative, resolve } from "node:path";
import { fileURLToPath } from "node:url";

export function isWithin(folder: string, path: string): boolean {
  const way = relative(folder, path);
  return way !== ".." && !way.startsWith("../");
}

/** Where a path leads, through links, whether or not anything is there yet. */
export function realLocation(path: string, links = 0): string {
  const parent = dirname(path);
  if (parent === path) return path;
  const here = join(realLocation(parent, links), basename(path));
  const stat = lstatSync(here, { throwIfNoEntry: false });
  if (!stat?.isSymbolicLink()) return here;
  return links > 40 ? realpathSync(here) : realLocation(resolve(dirname(here), readlinkSync(here)), links + 1);
}

/** The real place of a path as models write it to file tools. */
export function locate(given: string, cwd: string): string {
  const path = given.startsWith("file://") ? fileURLToPath(given) : given.replace(/^~(?=\/|$)/, homedir());
  return realLocation(resolve(cwd, path));
}
