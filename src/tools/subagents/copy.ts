/** A private copy of a checkout, with a repository of its own, so that the real one gets no objects, refs or worktrees. */

import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, renameSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { cp } from "node:fs/promises";
import { basename, join } from "node:path";
import { oneAtATime } from "../../core/serial.ts";
import { Git } from "../../git/git.ts";
import { REMOVAL } from "../../git/worktree.ts";
import { isEnvFile } from "../../guard/env-files.ts";

const DEPENDENCIES = ["node_modules", ".venv"];
const BASE = "refs/gsd/base";
const SETTINGS = ["user.name=gsd", "user.email=gsd@localhost", "commit.gpgsign=false", "core.compression=0"];
const FILES_AT_ONCE = 64;

const inTurn = oneAtATime();

export class Copy {
  readonly folder: string;
  private readonly original: string;
  private readonly git: Git;

  constructor(original: string, folder: string) {
    this.original = original;
    this.folder = folder;
    this.git = new Git(folder, SETTINGS);
  }

  /** Takes the files as they are now, unless an earlier session left a whole copy. Dependencies are linked. */
  async make(): Promise<void> {
    const { original, folder, git } = this;
    if (existsSync(join(folder, ".git")) && (await git.resolve(BASE))) return;
    this.remove();
    mkdirSync(folder, { recursive: true });
    await git.run(["init", "-q", "--template="]);
    mkdirSync(join(folder, ".git/info"));
    writeFileSync(join(folder, ".git/info/attributes"), "* -text -filter -ident -working-tree-encoding\n");
    writeFileSync(join(folder, ".git/info/exclude"), [...DEPENDENCIES, "__pycache__", ""].join("\n"));
    const wanted = ["-c", "-o", "--deduplicate", "--exclude-standard", ...DEPENDENCIES.flatMap((name) => ["-x", name])];
    const listed = await new Git(original).list(["ls-files", "-z", ...wanted]);
    const paths = listed.filter((path) => existsSync(join(original, path)));
    const filter = (path: string): boolean => basename(path) !== ".git" && !isEnvFile(basename(path));
    const options = { recursive: true, verbatimSymlinks: true, filter };
    for (let at = 0; at < paths.length; at += FILES_AT_ONCE) {
      await Promise.all(
        paths.slice(at, at + FILES_AT_ONCE).map((path) => cp(join(original, path), join(folder, path), options)),
      );
    }
    // Every file counts as big, so that git writes one pack and not an object for each.
    await git.run(["-c", "core.bigFileThreshold=1", "add", "-Af"]);
    await git.run(["commit", "-q", "--allow-empty", "-m", "The files at the start"]);
    for (const name of DEPENDENCIES) {
      if (existsSync(join(original, name)) && !existsSync(join(folder, name)))
        symlinkSync(join(original, name), join(folder, name));
    }
    await git.run(["update-ref", BASE, "HEAD"]);
  }

  /** Brings all of the changes to the original and removes the copy, or brings none and says why. */
  async handBack(): Promise<{ files: string[]; conflict?: string }> {
    const { git } = this;
    await git.run(["add", "-A"]);
    const diff = ["diff-index", "--cached", BASE];
    const files = await git.list([...diff, "-z", "--name-only"]);
    const input = await git.bytes([...diff, "--binary"]);
    const env = { GIT_DIR: join(this.folder, ".git"), GIT_WORK_TREE: this.original };
    const apply = () => new Git(this.original).attempt(["apply", "--whitespace=nowarn"], { input, env });
    const result = files.length > 0 && (await inTurn(apply));
    if (result && !result.ok) return { files, conflict: result.stderr.trim() };
    this.remove();
    return { files };
  }

  /** The changes, as a patch that a model can read. */
  patch(): Promise<string> {
    return this.git.run(["diff-index", "--cached", "-p", BASE]);
  }

  /** Deleting many files takes long, so a process of its own does that. */
  remove(): void {
    if (!existsSync(this.folder)) return;
    const trash = `${this.folder}.trash-${randomUUID()}`;
    renameSync(this.folder, trash);
    spawn("rm", ["-rf", trash], { detached: true, stdio: "ignore" })
      .on("error", () => rmSync(trash, REMOVAL))
      .unref();
  }
}
