import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import { gsdHome } from "../config/paths.ts";
import { UserError } from "../core/stops.ts";
import { realLocation } from "../guard/paths.ts";
import { gitEnvironment } from "./git.ts";

export interface Project {
  /** The project in the user's checkout. Every path that gsd stores or shows is relative to it. */
  root: string;
  /** Where that is in the repository, for a project in a monorepo. */
  folder?: string;
  commonDir: string;
  /** The commit that was checked out when the project was found. */
  head?: string;
  /** Holds the store, transcripts and logs. */
  stateDir: string;
}

/** The repository that holds `cwd`, or undefined where there is none. */
export function findRepository(cwd: string): Project | undefined {
  const found = spawnSync(
    "git",
    ["-C", cwd, "rev-parse", "--path-format=absolute", "--show-toplevel", "--git-common-dir", "--revs-only", "HEAD"],
    { encoding: "utf8", env: gitEnvironment() },
  );
  if (found.error) throw new UserError("git was not found. Install git 2.32 or newer and put it on the PATH.");
  if (found.stderr.includes("not a git repository (or any")) return undefined;
  if (found.status !== 0) throw new UserError(`git cannot use ${cwd} as a checkout:\n${found.stderr.trim()}`);
  const [root = "", commonDir = "", head] = found.stdout.trimEnd().split("\n");
  if (root.startsWith("--")) throw new UserError("This git is too old. Install git 2.32 or newer.");
  return { root: resolve(root), commonDir: resolve(commonDir), stateDir: join(commonDir, "gsd"), head };
}

const MANIFESTS = ["package.json", "pyproject.toml", "setup.py", "go.mod", "Cargo.toml", "pom.xml", "Gemfile"];

/**
 * The project that holds `cwd`: the nearest folder of the repository in which gsd has been used. Where there is none,
 * the top included, it is the nearest with a manifest of its own.
 */
export function findProject(cwd: string): Project | undefined {
  const top = findRepository(cwd);
  if (!top) return undefined;
  const parts = relative(top.root, realLocation(resolve(cwd)))
    .split("/")
    .filter(Boolean);
  const inner = parts.map((_, up): Project => {
    const folder = parts.slice(0, parts.length - up).join("/");
    const stateDir = join(top.stateDir, "folders", encodeURIComponent(folder));
    return { ...top, root: join(top.root, folder), folder, stateDir };
  });
  const has = ({ root }: Project, name: string): boolean =>
    existsSync(join(root, name)) && join(root, name) !== gsdHome();
  const isUsed = (project: Project): boolean =>
    has(project, ".gsd") || has(project, ".planning") || existsSync(join(project.stateDir, "gsd.sqlite"));
  return [...inner, top].find(isUsed) ?? inner.find((project) => MANIFESTS.some((name) => has(project, name))) ?? top;
}

export function requireProject(cwd: string): Project {
  const project = findProject(cwd);
  if (!project) {
    throw new UserError(`${cwd} is not in a git repository. Start a project here with \`gsd auto <spec>\`.`);
  }
  return project;
}
