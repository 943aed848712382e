import { mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";

/** Two folders up, from `src/config` and from the bundle in `build/gsd` alike. */
export const PACKAGE_DIR = resolve(import.meta.dirname, "../..");

export const gsdHome = (): string => resolve(process.env.GSD_HOME || join(homedir(), ".gsd"));

export const agentDir = (): string => resolve(process.env.GSD_CODING_AGENT_DIR || join(gsdHome(), "agent"));

/** A text file with its line ends as LF and no byte order mark, or undefined where there is none. */
export function readText(path: string): string | undefined {
  try {
    return new TextDecoder().decode(readFileSync(path)).replace(/\r\n?/g, "\n");
  } catch (error) {
    if (["ENOENT", "ENOTDIR", "EISDIR"].includes((error as NodeJS.ErrnoException).code ?? "")) return undefined;
    throw error;
  }
}

/** Replaces a file in one step, so that a crash leaves the old one or the new. */
export function writeWhole(file: string, content: string, mode?: number): void {
  mkdirSync(dirname(file), { recursive: true });
  // What a crash or a checkout has left under this name may have another mode, or be a link.
  rmSync(`${file}.part`, { force: true });
  writeFileSync(`${file}.part`, content, { mode });
  renameSync(`${file}.part`, file);
}

/** The top of the checkout, given a project's place in it. `folder` is where the project lies in its repository. */
export const topOf = (place: string, folder = ""): string =>
  folder && place.endsWith(join("/", folder)) ? place.slice(0, -folder.length - 1) : place;
