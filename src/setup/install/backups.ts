/** Copies of the files that each set-up changed. Uninstalling needs none of them: the manifest has the originals. */
import { globSync, readdirSync, rmSync } from "node:fs";
import { join, relative } from "node:path";
import { replaceFile } from "../../config/edit.ts";
import { gsdHome } from "../../config/paths.ts";

const KEPT = 10;

export const backupsDir = (): string => join(gsdHome(), "setup/backups");

/** Oldest first. The copy of `/a/b` is `<folder>/a/b`. */
export const listBackups = (): { id: string; folder: string; files: string[] }[] =>
  globSync("*", { cwd: backupsDir() })
    .sort()
    .map((id) => {
      const folder = join(backupsDir(), id);
      const found = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
      return { id, folder, files: found.map(({ parentPath, name }) => join("/", relative(folder, parentPath), name)) };
    });

export function pruneBackups(keep = KEPT): void {
  for (const { folder } of listBackups().reverse().slice(keep)) rmSync(folder, { recursive: true });
}

export function backUp(files: { path: string; before?: string }[]): string | undefined {
  const folder = join(backupsDir(), new Date().toISOString().replace(/[:.]/g, "-"));
  for (const { path, before } of files) if (before !== undefined) replaceFile(join(folder, path), before, 0o600);
  pruneBackups();
  return files.some(({ before }) => before !== undefined) ? folder : undefined;
}
