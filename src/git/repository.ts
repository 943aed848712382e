import { randomUUID } from "node:crypto";
import { lstatSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { readText, topOf } from "../config/paths.ts";
import type { AddedLines } from "../core/measure.ts";
import { Git, nulJoined } from "./git.ts";
import type { Project } from "./project.ts";

export interface Checkout {
  path: string;
  head: string;
  branch: string | undefined;
}

/** What takes a path's place in a tree: a folder, a submodule's commit, or with neither, nothing. */
export interface Graft {
  tree?: string;
  commit?: string;
}

const unquote = (path: string): string => (path.startsWith('"') ? path.slice(1, -1).replace(/\\(["\\])/g, "$1") : path);

/** The lines that `to` adds, file by file. A file that only moved adds none. */
export async function addedLines(git: Git, from: string, to: string): Promise<AddedLines[]> {
  const patch = await git.run(["diff-tree", "-r", "-p", "-U0", "-M", "--text", "--no-prefix", from, to]);
  const files: AddedLines[] = [];
  let [number, left] = [0, 0];
  for (const line of patch.split("\n")) {
    if (left > 0 && line.startsWith("+")) {
      files.at(-1)?.lines.push({ number: number++, text: line.slice(1) });
      left--;
    } else if (left === 0 && line.startsWith("+++ ")) {
      files.push({ path: git.fromTop(unquote(line.slice(4).replace(/\t$/, ""))), lines: [] });
    } else if (line.startsWith("@@ ")) {
      const [, start, length = "1"] = /\+(\d+)(?:,(\d+))?/.exec(line) ?? [];
      [number, left] = [Number(start), Number(length)];
    }
  }
  return files.filter(({ lines }) => lines.length > 0);
}

/** The user's repository. Nothing here touches their checkout or index. */
export class Repository extends Git {
  readonly project: Project;
  private signs: Promise<boolean> | undefined;

  constructor(project: Project) {
    super(project.root, [], project.folder);
    this.project = project;
  }

  /** Undefined on a detached HEAD. */
  async currentBranch(): Promise<string | undefined> {
    // A run asks this at every step. Git is only started for a linked worktree, a reftable or a detached HEAD.
    const head = readText(join(topOf(this.cwd, this.folder), ".git/HEAD")) ?? "";
    const named = /^ref: refs\/heads\/([^.].*)/.exec(head)?.[1];
    return named ?? (await this.maybe(["symbolic-ref", "-q", "HEAD"]))?.replace("refs/heads/", "");
  }

  branchTip(branch: string): Promise<string | undefined> {
    return this.resolve(`refs/heads/${branch}`);
  }

  /** Where the user's own checkout finds its git hooks. */
  async hooksFolder(): Promise<string> {
    const { root, folder, commonDir } = this.project;
    const configured = await this.maybe(["config", "--type=path", "--get-all", "core.hooksPath"]);
    // The last value is the one with which gsd turns hooks off for its own moves.
    return resolve(topOf(root, folder), configured?.split("\n").at(-2) ?? join(commonDir, "hooks"));
  }

  async refs(...patterns: string[]): Promise<string[]> {
    return (await this.run(["for-each-ref", "--format=%(refname)", ...patterns])).split("\n").filter(Boolean);
  }

  async setRef(ref: string, commit: string): Promise<void> {
    await this.run(["update-ref", ref, commit]);
  }

  async deleteRefs(refs: string[]): Promise<void> {
    if (refs.length > 0) {
      await this.run(["update-ref", "--stdin"], { input: refs.map((ref) => `delete ${ref}\n`).join("") });
    }
  }

  /** A commit that can reach a branch is signed if the user's are. A `scratch` commit never is. */
  async commit(tree: string, parents: string[], message: string, scratch = false): Promise<string> {
    this.signs ??= this.maybe(["config", "--bool", "commit.gpgsign"]).then((value) => value === "true");
    const signing = !scratch && (await this.signs) ? "-S" : "--no-gpg-sign";
    return this.run(["commit-tree", signing, ...parents.flatMap((parent) => ["-p", parent]), tree], { input: message });
  }

  /** The tree of `commit` with these files written over it, and these paths replaced whole. */
  async treeWith(commit: string, files: Map<string, string>, grafts = new Map<string, Graft>()): Promise<string> {
    const folder = join(this.project.stateDir, "tmp", randomUUID());
    const env = { GIT_INDEX_FILE: join(folder, "index") };
    mkdirSync(folder, { recursive: true });
    try {
      const copies = [...files.values()].map((content, position) => {
        writeFileSync(join(folder, String(position)), content);
        return `${join(folder, String(position))}\n`;
      });
      const [hashed] = await Promise.all([
        this.run(["hash-object", "-w", "--no-filters", "--stdin-paths"], { input: copies.join("") }),
        this.run(["read-tree", commit], { env }),
      ]);
      const ids = hashed.split("\n");
      const entries = [...files.keys()].map((path, position) => `100644 ${ids[position]}\t${this.toTop(path)}`);
      for (const [path, graft] of grafts) {
        const input = await this.bytes(["--literal-pathspecs", "ls-files", "-z", "--", path], { env });
        await this.run(["update-index", "-z", "--force-remove", "--stdin"], { env, input });
        if (graft.tree) await this.run(["read-tree", "-i", `--prefix=${this.toTop(path)}/`, graft.tree], { env });
        if (graft.commit) entries.push(`160000 ${graft.commit}\t${this.toTop(path)}`);
      }
      await this.run(["update-index", "-z", "--index-info"], { env, input: nulJoined(entries) });
      return await this.run(["write-tree"], { env });
    } finally {
      rmSync(folder, { recursive: true, force: true });
    }
  }

  /** Each file that differs from HEAD in the user's checkout, with a stamp that changes when the file does. */
  async uncommitted(): Promise<Map<string, string>> {
    const stampOf = (path: string): string =>
      String(lstatSync(join(this.cwd, path), { throwIfNoEntry: false })?.mtimeMs);
    return new Map((await this.status("-uall")).map(({ path }) => [path, stampOf(path)]));
  }

  /** The main checkout first. */
  async checkouts(): Promise<Checkout[]> {
    const blocks = (await this.run(["worktree", "list", "--porcelain"])).split("\n\n");
    const field = (block: string, name: string): string | undefined =>
      new RegExp(`^${name}(.*)$`, "m").exec(block)?.[1];
    return blocks.map((block) => ({
      path: field(block, "worktree ") ?? "",
      head: field(block, "HEAD ") ?? "",
      branch: field(block, "branch refs/heads/"),
    }));
  }
}
