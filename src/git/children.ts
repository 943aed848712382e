/**
 * A workspace's repositories, seen as folders of one tree. Work is planned, checked and landed on that tree in the
 * parent repository, and is only taken apart again to be delivered.
 */
import { join } from "node:path";
import type { ChildRepository, DeliveryIntent } from "../core/model.ts";
import { Halt } from "../core/stops.ts";
import type { Git } from "./git.ts";
import { findRepository } from "./project.ts";
import { type Graft, Repository } from "./repository.ts";

/** The same tips must give the same commit, whoever joins them and whenever. */
const TIMELESS = Object.fromEntries(
  ["AUTHOR", "COMMITTER"].flatMap((who) => [
    [`GIT_${who}_NAME`, "gsd"],
    [`GIT_${who}_EMAIL`, "gsd@localhost"],
    [`GIT_${who}_DATE`, "@0 +0000"],
  ]),
);

/** The repository whose top is this folder of the project, if it is one. */
export function childAt({ cwd }: Repository, path: string): Repository | undefined {
  const project = findRepository(join(cwd, path));
  return project?.root === join(cwd, path) ? new Repository(project) : undefined;
}

export function requireChild(parent: Repository, { path }: ChildRepository): Repository {
  const child = childAt(parent, path);
  if (child) return child;
  throw new Halt("environment", `${path} is no longer a git repository. Clone it there again.`);
}

/** The parent usually ignores its children, or a folder above them, which would hide a task's new files in them. */
function unignored(children: ChildRepository[]): string {
  const rules = children.flatMap(({ path }) => {
    const parts = path.replace(/[\\*?[\] ]/g, "\\$&").split("/");
    return [...parts.map((_, at) => `${parts.slice(0, at + 1).join("/")}/`), `${parts.join("/")}/**`];
  });
  return `\n# Repositories of the workspace\n${rules.map((rule) => `!/${rule}\n`).join("")}`;
}

async function copyTree(from: Git, to: Git, tree: string, known?: string): Promise<void> {
  if (await to.resolve(`${tree}^{tree}`)) return;
  const input = known ? `${tree}\n^${known}\n` : `${tree}\n`;
  await to.run(["index-pack", "--stdin"], {
    input: await from.bytes(["pack-objects", "-q", "--revs", "--stdout"], { input }),
  });
}

/** A commit on `tip` that holds each child's branch as a folder. Its message lists the children's commits. */
export async function joinChildren(parent: Repository, tip: string, children: ChildRepository[]): Promise<string> {
  const folders = new Map<string, Graft>();
  const tips: string[] = [];
  for (const { path, branch } of children) {
    const child = requireChild(parent, { path, branch });
    const commit = await child.branchTip(branch);
    if (!commit)
      throw new Halt("environment", `${path} has no commit on ${branch}. Commit there, or make the branch again.`);
    const tree = await child.treeOf(commit);
    await copyTree(child, parent, tree);
    folders.set(path, { tree });
    tips.push(`${commit} ${path}`);
  }
  const [ignored = ""] = await parent.blobs([`${tip}:.gitignore`]);
  const tree = await parent.treeWith(tip, new Map([[".gitignore", ignored + unignored(children)]]), folders);
  const input = `chore: join the workspace\n\n${tips.join("\n")}\n`;
  return parent.run(["commit-tree", "--no-gpg-sign", "-p", tip, tree], { input, env: TIMELESS });
}

/** Takes `tree` apart into one commit for each repository that it changes. `joined` is what the work was merged with. */
export async function splitChildren(
  parent: Repository,
  { joined, tree, message }: { joined: string; tree: string; message: string },
  children: ChildRepository[],
): Promise<Pick<DeliveryIntent, "from" | "to" | "children">> {
  const from = await parent.run(["rev-parse", `${joined}^`]);
  const tips = (await parent.messageOf(joined)).split("\n").slice(2);
  const moves: DeliveryIntent["children"] = [];
  const folders = new Map<string, Graft>();
  for (const [at, entry] of children.entries()) {
    const child = requireChild(parent, entry);
    const old = tips[at]?.split(" ")[0] ?? "";
    const [before, after] = await Promise.all([child.treeOf(old), parent.resolve(`${tree}:./${entry.path}`)]);
    if (after && after !== before) {
      await copyTree(parent, child, after, before);
      moves.push({ ...entry, from: old, to: await child.commit(after, [old], message) });
    }
    // Where the child is a submodule, the parent goes on recording its commit.
    const [, link] = /^160000 commit (\w+)/.exec(await parent.run(["ls-tree", from, "--", entry.path])) ?? [];
    const moved = entry.isUncommitted ? undefined : moves.find(({ path }) => path === entry.path);
    folders.set(entry.path, { commit: link && (moved?.to ?? link) });
  }
  const [ignored = "", original] = await parent.blobs([`${tree}:.gitignore`, `${from}:.gitignore`]);
  const restored = ignored.replace(unignored(children), "");
  const isAbsent = restored === "" && original === undefined;
  if (isAbsent) folders.set(".gitignore", {});
  const own = await parent.treeWith(tree, new Map(isAbsent ? [] : [[".gitignore", restored]]), folders);
  // The parent's commit is what records the delivery, so it is made even where only children change.
  const isSame = moves.length === 0 && own === (await parent.treeOf(from));
  return { from, to: isSame ? from : await parent.commit(own, [from], message), children: moves };
}
