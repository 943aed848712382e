import { spawnSync } from "node:child_process";
import { join, resolve } from "node:path";
import { UserError } from "../core/stops.ts";
import { gitEnvironment } from "./git.ts";

export interface Project {
  /** The top of the user's checkout. */
  root: string;
  commonDir: string;
  /** Holds the store, transcripts and logs. */
  stateDir: string;
}

/** The repository that holds `cwd`, or undefined where there is none. */
export function findProject(cwd: string): Project | undefined {
  const found = spawnSync(
    "git",
    ["-C", cwd, "rev-parse", "--path-format=absolute", "--show-toplevel", "--git-common-dir"],
    { encoding: "utf8", env: gitEnvironment() },
  );
  if (found.error) throw new UserError("git was not found. Install git 2.31 or newer and put it on the PATH.");
  if (found.stderr.includes("not a git repository (or any")) return undefined;
  if (found.status !== 0) throw new UserError(`git cannot use ${cwd} as a checkout:\n${found.stderr.trim()}`);
  const [root = "", commonDir = ""] = found.stdout.trimEnd().split("\n");
  if (root.startsWith("--")) throw new UserError("This git is too old. Install git 2.31 or newer.");
  return { root: resolve(root), commonDir: resolve(commonDir), stateDir: join(commonDir, "gsd") };
}

export function requireProject(cwd: string): Project {
  const project = findProject(cwd);
  if (!project) {
    throw new UserError(`${cwd} is not in a git repository. Start a project here with \`gsd auto <spec>\`.`);
  }
  return project;
}
