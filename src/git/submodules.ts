import { existsSync } from "node:fs";
import { join } from "node:path";
import { Git } from "./git.ts";

export interface Submodule {
  name: string;
  path: string;
}

async function submodulesOf(git: Git): Promise<Submodule[]> {
  if (!existsSync(join(git.cwd, ".gitmodules"))) return [];
  const entries =
    (await git.maybe(["config", "-z", "-f", ".gitmodules", "--get-regexp", "^submodule\\..*\\.path$"])) ?? "";
  return [...entries.matchAll(/submodule\.(.*)\.path\n([^\0]*)/g)].map(([, name = "", path = ""]) => ({ name, path }));
}

const isPopulated = (root: string, { path }: Submodule): boolean => existsSync(join(root, path, ".git"));

/** Checks out the submodules that the user's checkout at `source` has, from there, so that no network is needed. */
export async function populateSubmodules(git: Git, source: string): Promise<void> {
  for (const submodule of await submodulesOf(git)) {
    const { name, path } = submodule;
    if (!isPopulated(source, submodule) || !(await git.resolve(`:${path}`))) continue;
    const local = [
      `submodule.${name}.url=${join(source, path)}`,
      `submodule.${name}.active=true`,
      "protocol.file.allow=always",
    ];
    await new Git(git.cwd, local).run(["submodule", "update", "-q", "--force", "--checkout", "--", path]);
    const inner = new Git(join(git.cwd, path));
    await inner.run(["clean", "-qffd"]);
    await populateSubmodules(inner, join(source, path));
  }
}

export interface SubmoduleWork {
  git: Git;
  path: string;
  /** The commit that the parent records, and the tree of the files as they are now. */
  base: string;
  tree: string;
}

/** The submodules whose files differ from what `parentCommit` records, committed there or not. */
export async function changedSubmodules(git: Git, parentCommit: string): Promise<SubmoduleWork[]> {
  const changed: SubmoduleWork[] = [];
  for (const submodule of await submodulesOf(git)) {
    const base = await git.resolve(`${parentCommit}:${submodule.path}`);
    if (!base || !isPopulated(git.cwd, submodule)) continue;
    const inner = new Git(join(git.cwd, submodule.path));
    await inner.run(["add", "-A"]);
    const tree = await inner.run(["write-tree"]);
    if (tree !== (await inner.treeOf(base))) changed.push({ git: inner, path: submodule.path, base, tree });
  }
  return changed;
}

/** Commits a submodule's work, and keeps it under `refs/gsd/` in the user's own copy of that submodule. */
export async function keepSubmoduleWork(
  { git, path, base, tree }: SubmoduleWork,
  source: string,
  message: string,
): Promise<void> {
  const own = new Git(join(source, path));
  const [, name, email] = /^(.*) <(.*)>/.exec(await new Git(source).run(["var", "GIT_COMMITTER_IDENT"])) ?? [];
  const env = { GIT_AUTHOR_NAME: name, GIT_AUTHOR_EMAIL: email, GIT_COMMITTER_NAME: name, GIT_COMMITTER_EMAIL: email };
  const commit = await git.run(["commit-tree", "-p", base, tree], { input: message, env });
  await git.run(["update-ref", "--no-deref", "HEAD", commit]);
  await own.run(["fetch", "-q", "--no-write-fetch-head", git.cwd, `HEAD:refs/gsd/${commit}`]);
}
