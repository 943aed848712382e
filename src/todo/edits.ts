/** Sorts the user's uncommitted edits into commits, hunk by hunk. Their files and index are only read. */
import { cpSync, existsSync, lstatSync, mkdtempDisposableSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join, resolve } from "node:path";
import { UserError } from "../core/stops.ts";
import { listed } from "../core/text.ts";
import { type Git, nulJoined } from "../git/git.ts";
import { isEnvFile } from "../guard/env-files.ts";
import type { Kind } from "./history.ts";

const MARKER = "(TODO|FIX|FIXME|HACK|XXX):";
const ADDED_MARKER = new RegExp(`\\n\\+[^\\n]*\\b${MARKER}`, "i");
const [MOST_FILE_BYTES, MOST_NEW_BYTES] = [25 * 2 ** 20, 200 * 2 ** 20];

/** What tools leave behind where no `.gitignore` covers it yet. */
const LITTER = "node_modules .venv __pycache__ .DS_Store .*.sw[a-p] *~ .#* \\#*# **/.gsd/milestones".split(" ");

/** A commit that is yet to be made. */
export interface Draft {
  kind: Kind;
  tree: string;
  subject: string;
  body?: string;
  files?: string[];
}

type OwnIndex = { GIT_INDEX_FILE: string };

/** Gives the index what `to` has at each path that differs from `from`, or only at the paths in `only`. */
export async function stage(git: Git, from: string, to: string, only: string[] = [], env?: OwnIndex): Promise<void> {
  const diff = ["--literal-pathspecs", "diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none"];
  const raw = (await git.bytes([...diff, from, to, "--", ...only])).toString("latin1");
  const entries = raw.replace(/:\d+ (\d+) \w+ (\w+) \w\0([^\0]+\0)/g, "$1 $2\t$3");
  await git.run(["update-index", "-z", "--index-info"], { env, input: Buffer.from(entries, "latin1") });
}

/** One file's patch with only those hunks that add a marker, each at the line where it then falls. */
function markedHunks(patch: string): string {
  const [header, ...hunks] = patch.split(/(?<=\n)(?=@@ )/);
  let shift = 0;
  const renumber = (_: string, from: string, removed = "1", added = "1"): string => {
    const to = Math.max(1, Number(from)) + shift;
    shift += Number(added) - Number(removed);
    return `@@ -${from},${removed} +${to},${added}`;
  };
  const marked = hunks
    .filter((hunk) => ADDED_MARKER.test(hunk))
    .map((hunk) => hunk.replace(/^@@ -(\d+)(?:,(\d+))? \+\d+(?:,(\d+))?/, renumber));
  return marked.length > 0 ? header + marked.join("") : "";
}

/** False where a marked file takes the place of a folder, or the reverse. Latin-1 keeps every byte as it is. */
async function stageMarked(git: Git, from: string, to: string, env: OwnIndex): Promise<boolean> {
  const patch = await git.bytes(["diff-tree", "-p", "-M", "--diff-filter=AMR", "-i", `-G${MARKER}`, from, to]);
  const files = patch.toString("latin1").split(/(?<=\n)(?=diff --git )/);
  const input = Buffer.from(files.map(markedHunks).join(""), "latin1");
  return input.length === 0 || (await git.attempt(["apply", "--cached", "--whitespace=nowarn"], { env, input })).ok;
}

const sizeOf = (root: string, path: string): number =>
  lstatSync(join(root, path), { throwIfNoEntry: false })?.size ?? 0;

function whyLeftOut(root: string, path: string): string | undefined {
  if (path.endsWith("/")) return "is a repository of its own";
  if (isEnvFile(basename(path))) return "may hold secrets";
  return sizeOf(root, path) > MOST_FILE_BYTES ? "is larger than 25 MB" : undefined;
}

/** The tree of all that is in the checkout, less the new files that must stay out. */
async function snapshot(git: Git, base: string, env: OwnIndex, warnings: string[]): Promise<string> {
  const run = (args: string[], paths?: string[]) => git.run(args, { env, input: paths && nulJoined(paths) });
  const index = resolve(git.cwd, await git.run(["rev-parse", "--git-path", "index"]));
  // Git tells by the index's own time which of its entries it cannot trust.
  if (existsSync(index)) cpSync(index, env.GIT_INDEX_FILE, { preserveTimestamps: true });
  await run(["add", "-u"]);
  const [untracked, staged] = await Promise.all([
    git.list(["ls-files", "-z", "-o", "--exclude-standard", ...LITTER.flatMap((name) => ["-x", name])], { env }),
    git.list(["diff-index", "-z", "--cached", "--name-only", "--diff-filter=A", base], { env }),
  ]);
  const unwanted = new Set(
    [...untracked, ...staged.filter((path) => isEnvFile(basename(path)))].filter((path) => {
      const why = whyLeftOut(git.cwd, path);
      return why && warnings.push(`${path} ${why}, and is left out. Ignore it, or commit it yourself.`);
    }),
  );
  const stagedUnwanted = staged.filter((path) => unwanted.has(path));
  await run(["update-index", "-z", "--force-remove", "--stdin"], stagedUnwanted);
  const wanted = untracked.filter((path) => !unwanted.has(path));
  if (wanted.reduce((sum, path) => sum + sizeOf(git.cwd, path), 0) > MOST_NEW_BYTES) {
    throw new UserError(
      "The untracked files are over the limit of 200 MB. Have git ignore them, or commit them yourself.",
    );
  }
  await run(["update-index", "-z", "--add", "--remove", "--replace", "--stdin"], wanted);
  return run(["write-tree"]);
}

/** The files that differ between two trees, as a commit's subject names them. */
async function changedFiles(git: Git, from: string, to: string): Promise<string[]> {
  const changes = await git.run(["diff-tree", "-r", "-z", "-M", "--name-status", "--ignore-submodules=none", from, to]);
  const entries = [...changes.matchAll(/R\d+\0([^\0]+)\0([^\0]+)|\w\0([^\0]+)/g)];
  return entries.map(([, old, renamed, path]) => path ?? `${old} -> ${renamed}`);
}

/** The commits that lead from the tree `base` to what is in the checkout. */
export async function sortEdits(
  git: Git,
  base: string,
  file: string,
): Promise<{ drafts: Draft[]; warnings: string[] }> {
  using folder = mkdtempDisposableSync(join(tmpdir(), "gsd-index-"));
  const env = { GIT_INDEX_FILE: join(folder.path, "index") };
  const [drafts, warnings]: [Draft[], string[]] = [[], []];
  const tip = (): string => drafts.at(-1)?.tree ?? base;
  const add = async (kind: Kind, label: string, given?: string): Promise<void> => {
    const tree = given ?? (await git.run(["write-tree"], { env }));
    const files = await changedFiles(git, tip(), tree);
    if (files.length > 0) drafts.push({ kind, tree, files, subject: `${label} ${listed(files, 3)}` });
  };
  const whole = await snapshot(git, base, env, warnings);
  if (whole === base) return { drafts, warnings };
  await git.run(["read-tree", base], { env });
  await stage(git, base, whole, [file], env);
  await ((await git.resolve(`${base}:${file}`)) ? add("human", "feedback: edit") : add("seed", "seed: add"));
  const isApart = await stageMarked(git, tip(), whole, env);
  await add("human", "feedback: notes in", isApart ? undefined : whole);
  await add("fix", "fix: change", whole);
  return { drafts, warnings };
}
