/** Sorts the user's uncommitted edits into commits, hunk by hunk. Their files and index are only read. */
import { cpSync, existsSync, lstatSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join, resolve } from "node:path";
import { listed } from "../core/text.ts";
import { type Git, nulJoined } from "../git/git.ts";
import { isEnvFile } from "../guard/env-files.ts";
import type { Kind } from "./history.ts";

const MARKER = "(TODO|FIX|FIXME|HACK|XXX):";
const ADDED_MARKER = new RegExp(`\\n\\+[^\\n]*\\b${MARKER}`, "i");
const MOST_NEW_FILE_BYTES = 25 * 2 ** 20;

/** What tools leave behind where no `.gitignore` covers it yet. */
const LITTER = "node_modules .venv __pycache__ .DS_Store .*.sw[a-p] *~ .#* \\#*# /.gsd/milestones".split(" ");

/** A commit that is yet to be made. */
export interface Draft {
  kind: Kind;
  tree: string;
  subject: string;
  body?: string;
  files?: string[];
}

interface Difference {
  /** Differs from `path` for a rename. */
  from: string;
  path: string;
  mode: string;
  before: string;
  after: string;
}

type OwnIndex = { GIT_INDEX_FILE: string };

const isAbsent = (id: string): boolean => /^0+$/.test(id);

export async function differences(git: Git, from: string, to: string, ...flags: string[]): Promise<Difference[]> {
  const fields = (await git.list(["diff-tree", "-r", "-z", "--ignore-submodules=none", ...flags, from, to])).reverse();
  const found: Difference[] = [];
  while (fields.length > 0) {
    const [, mode = "", before = "", after = "", status = ""] = fields.pop()?.split(" ") ?? [];
    const old = fields.pop() ?? "";
    found.push({ from: old, path: status.startsWith("R") ? (fields.pop() ?? "") : old, mode, before, after });
  }
  return found;
}

export async function stage(git: Git, changes: Difference[], env?: NodeJS.ProcessEnv): Promise<void> {
  const entries = changes.flatMap(({ from, path, mode, after }) => [
    ...(from === path ? [] : [`0 ${after}\t${from}`]),
    `${mode} ${after}\t${path}`,
  ]);
  await git.run(["update-index", "-z", "--index-info"], { env, input: nulJoined(entries) });
}

/** The change with only those of its hunks that add a marker. Latin-1 keeps every byte as it is. */
async function markedHunks(git: Git, change: Difference): Promise<Difference[]> {
  if (isAbsent(change.after) || change.mode === "160000") return [];
  if (isAbsent(change.before)) return [change];
  const read = async (...args: string[]): Promise<string> => (await git.bytes(args)).toString("latin1");
  const plain = ["-U3", "--inter-hunk-context=0", "--no-color", "--no-ext-diff", "--no-textconv"];
  const patch = await read("diff", ...plain, change.before, change.after);
  const hunks = patch.split("\n@@ ").slice(1);
  const marked = hunks.filter((hunk) => ADDED_MARKER.test(hunk));
  if (marked.length === 0) return [];
  if (marked.length === hunks.length) return [change];
  const linesOf = async (blob: string): Promise<string[]> => (await read("cat-file", "blob", blob)).split(/(?<=\n)/);
  const [before, after] = await Promise.all([linesOf(change.before), linesOf(change.after)]);
  let [text, taken] = ["", 0];
  for (const hunk of marked) {
    const [, oldStart, oldCount = 1, newStart, newCount = 1] = /^-(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))?/.exec(hunk) ?? [];
    const [from, to] = [Number(oldStart) - 1, Number(newStart) - 1];
    text += before.slice(taken, from).join("") + after.slice(to, to + Number(newCount)).join("");
    taken = from + Number(oldCount);
  }
  const input = Buffer.from(text + before.slice(taken).join(""), "latin1");
  return [{ ...change, after: await git.run(["hash-object", "-w", "--stdin"], { input }) }];
}

function whyLeftOut(root: string, path: string): string | undefined {
  if (path.endsWith("/")) return "is a repository of its own";
  if (isEnvFile(basename(path))) return "may hold secrets";
  const size = lstatSync(join(root, path), { throwIfNoEntry: false })?.size ?? 0;
  return size > MOST_NEW_FILE_BYTES ? "is larger than 25 MB" : undefined;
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
  await run(["update-index", "-z", "--add", "--remove", "--replace", "--stdin"], wanted);
  return run(["write-tree"]);
}

async function withOwnIndex<T>(job: (env: OwnIndex) => Promise<T>): Promise<T> {
  const folder = mkdtempSync(join(tmpdir(), "gsd-index-"));
  return job({ GIT_INDEX_FILE: join(folder, "index") }).finally(() => rmSync(folder, { recursive: true }));
}

export const treeWithout = (git: Git, commit: string, path: string): Promise<string> =>
  withOwnIndex(async (env) => {
    await git.run(["read-tree", commit], { env });
    await git.run(["update-index", "--force-remove", "--", path], { env });
    return git.run(["write-tree"], { env });
  });

/** The commits that lead from the tree `base` to what is in the checkout. */
export const sortEdits = (git: Git, base: string, file: string): Promise<{ drafts: Draft[]; warnings: string[] }> =>
  withOwnIndex(async (env) => {
    const [drafts, warnings]: [Draft[], string[]] = [[], []];
    const tip = (): string => drafts.at(-1)?.tree ?? base;
    const add = async (kind: Kind, label: string, changes: Difference[]): Promise<void> => {
      if (changes.length === 0) return;
      await stage(git, changes, env);
      const files = changes.map(({ from, path }) => (from === path ? path : `${from} -> ${path}`));
      const tree = kind === "fix" ? whole : await git.run(["write-tree"], { env });
      drafts.push({ kind, tree, files, subject: `${label} ${listed(files, 3)}` });
    };
    const whole = await snapshot(git, base, env, warnings);
    if (whole === base) return { drafts, warnings };
    await git.run(["read-tree", base], { env });
    const plan = (await differences(git, base, whole)).filter(({ path }) => path === file);
    if (plan.some(({ before }) => isAbsent(before))) await add("seed", "seed: add", plan);
    else await add("human", "feedback: edit", plan);
    const notes: Difference[] = [];
    for (const change of await differences(git, tip(), whole, "-M", "-i", `-G(^|[^[:alnum:]_])${MARKER}`)) {
      notes.push(...(await markedHunks(git, change)));
    }
    await add("human", "feedback: notes in", notes);
    await add("fix", "fix: change", await differences(git, tip(), whole, "-M"));
    return { drafts, warnings };
  });
