import { statSync } from "node:fs";
import { delimiter, resolve } from "node:path";

function isProgram(path: string): boolean {
  try {
    const stat = statSync(path, { throwIfNoEntry: false });
    return stat?.isFile() === true && (stat.mode & 0o111) !== 0;
  } catch {
    // A folder on the PATH that cannot be read holds nothing for us.
    return false;
  }
}

/** Where a program is: among the dependencies of one of `folders`, or on the PATH. */
export function findProgram(name: string, folders: string[] = []): string | undefined {
  const own = folders.flatMap((folder) => [resolve(folder, "node_modules/.bin"), resolve(folder, ".venv/bin")]);
  const places = name.includes("/") ? [...folders, "/"] : [...own, ...(process.env.PATH ?? "").split(delimiter)];
  return places.map((folder) => resolve(folder, name)).find(isProgram);
}
