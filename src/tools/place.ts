import { createHash } from "node:crypto";
import { join } from "node:path";
import { gsdHome } from "../config/paths.ts";
import { findProject, type Project } from "../git/project.ts";

/** The repository that holds `cwd`. A folder that is in none stands in for one, with its state under `~/.gsd/folders`. */
export function projectAt(cwd: string): Project {
  const stateDir = join(gsdHome(), "folders", createHash("sha256").update(cwd).digest("hex").slice(0, 16));
  return findProject(cwd) ?? { root: cwd, commonDir: stateDir, stateDir };
}
