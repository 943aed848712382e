import { hash } from "node:crypto";
import { join } from "node:path";
import { gsdHome } from "../config/paths.ts";
import { findProject, type Project } from "../git/project.ts";

/** A folder that is in no repository stands in for one, with its state under `~/.gsd/folders`. */
export function folderAsProject(cwd: string): Project {
  const stateDir = join(gsdHome(), "folders", hash("sha256", cwd).slice(0, 16));
  return { root: cwd, commonDir: stateDir, stateDir };
}

export const projectAt = (cwd: string): Project => findProject(cwd) ?? folderAsProject(cwd);
