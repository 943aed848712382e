/** Pushes, past the secret scan and the user's hooks. */
import { UserError } from "../core/stops.ts";
import { clip, indent, printable } from "../core/text.ts";
import { Git } from "../git/git.ts";
import type { Project } from "../git/project.ts";
import { addedLines, type Repository } from "../git/repository.ts";
import type { RunHooks } from "../hooks/run-hooks.ts";
import type { Store } from "../store/store.ts";
import type { Sender } from "./publish.ts";

const STALLS = ["http.lowSpeedLimit=1", "http.lowSpeedTime=120"];

/** The part of a workshop that shipping uses. */
export interface Dock extends Sender {
  project: Project;
  store: Store;
  repository: Repository;
  hooks: RunHooks;
}

/** Runs a git command that talks to `git.remote`. */
export async function atRemote(dock: Dock, command: string[], rest: string[], config: string[] = []): Promise<string> {
  const { repository, preferences, secrets } = dock;
  const remote = preferences["git.remote"];
  // Only a name that the user gave to git counts, as anyone who can commit can write the preferences.
  if (!(await repository.run(["remote"])).split("\n").includes(remote)) {
    throw new UserError(`There is no remote ${remote}. Add it with \`git remote add\`, or set git.remote.`);
  }
  const git = new Git(repository.cwd, [...STALLS, ...config]);
  const { ok, stdout, stderr } = await git.attempt([...command, remote, ...rest]);
  if (ok) return stdout.toString();
  const said = await secrets.redact(printable(stderr.replace(/^hint:.*\n/gm, "").trim()));
  throw new UserError(`\`git ${command[0]} ${remote}\` failed:\n${indent(clip(said, 1500))}`);
}

export async function remoteTip(dock: Dock, branch: string): Promise<string | undefined> {
  const lines = (await atRemote(dock, ["ls-remote"], [`refs/heads/${branch}`])).split("\n");
  return lines.find((line) => line.endsWith(`\trefs/heads/${branch}`))?.split("\t")[0];
}

export const defaultBranch = async (dock: Dock): Promise<string | undefined> =>
  /^ref: refs\/heads\/(\S+)/.exec(await atRemote(dock, ["ls-remote", "--symref"], ["HEAD"]))?.[1];

/** The branch that pull requests are for. */
export async function baseBranch(dock: Dock, preferred?: string): Promise<string> {
  const set = dock.preferences["git.pr_target_branch"] ?? dock.preferences["git.main_branch"];
  if (set) return set;
  if (preferred && (await remoteTip(dock, preferred))) return preferred;
  const base = await defaultBranch(dock);
  if (!base) throw new UserError("The remote has no default branch. Push one, or set git.pr_target_branch.");
  return base;
}

/** The commit's message, and what it adds to each file. A merge adds only the lines that no parent has. */
async function textsOf(git: Repository, commit: string, parents: string[]): Promise<[string | undefined, string][]> {
  const bases = parents.length > 0 ? parents : [await git.run(["mktree"])];
  const [files = [], ...others] = await Promise.all(bases.map((base) => addedLines(git, base, commit)));
  const added = others.map(
    (other) => new Map(other.map(({ path, lines }) => [path, new Set(lines.map(({ number }) => number))])),
  );
  return [
    [undefined, await git.messageOf(commit)],
    ...files.map(({ path, lines }): [string, string] => {
      const own = lines.filter(({ number }) => added.every((other) => other.get(path)?.has(number)));
      return [path, own.map(({ text }) => text).join("\n")];
    }),
  ];
}

/** A secret that a later commit removed would still be sent, so each commit is read. */
export async function requireNoSecret({ repository, secrets, signal }: Dock, revisions: string[]): Promise<void> {
  const unsent = await repository.run(["rev-list", "--parents", "--ignore-missing", ...revisions, "--"]);
  for (const line of unsent.split("\n").filter(Boolean)) {
    signal.throwIfAborted();
    const [id = "", ...parents] = line.split(" ");
    for (const [path, text] of await textsOf(repository, id, parents)) {
      const [found] = text ? await secrets.find(text, path) : [];
      if (!found) continue;
      const cause = `Nothing was pushed: commit ${id.slice(0, 7)} holds ${found.what} in ${path ?? "its message"}.`;
      throw new UserError(`${cause} Take it out of the history, or push by hand if it is no secret.`);
    }
  }
}

/**
 * Puts `commit` on a branch of the remote. `isOwn` lets it replace what gsd itself pushed there, and nobody else's
 * commit. Unless `isExact`, a branch that has gone on from `commit` will do.
 */
export async function push(
  dock: Dock,
  commit: string,
  branch: string,
  { isOwn = false, isExact = false } = {},
): Promise<void> {
  const { repository, store, preferences, hooks } = dock;
  const remote = preferences["git.remote"];
  const theirs = await remoteTip(dock, branch);
  const key = `pushed ${remote} ${branch}`;
  const pushed = store.fact<string[]>(key) ?? [];
  const mayReplace = isOwn && theirs && pushed.includes(theirs);
  const behind = new UserError(
    `${remote}/${branch} has commits that are not here, so nothing was pushed. Fetch them, and merge them into ${branch}.`,
  );
  if (theirs === commit) return;
  if (theirs && !mayReplace && (await repository.isAncestor(commit, theirs))) {
    if (isExact) throw behind;
    return;
  }
  await requireNoSecret(dock, [commit, "--not", `--remotes=${remote}`, ...(theirs ? [theirs] : [])]);
  const { veto } = await hooks.dispatcher.fire("PrePush", { remote, branch }, dock.signal);
  if (veto) throw new UserError(`Nothing was pushed. ${veto}`);
  // Stored first, so that a crash cannot make our own push look like someone else's.
  store.setFact(key, mayReplace ? [theirs, commit] : [commit]);
  const ref = `refs/heads/${branch}`;
  const flags = ["--no-follow-tags", ...(mayReplace ? [`--force-with-lease=${ref}:${theirs}`] : [])];
  const config = [`core.hooksPath=${await repository.hooksFolder()}`];
  await atRemote(dock, ["push", "-q", ...flags], [`${commit}:${ref}`], config).catch((error) => {
    throw /\[rejected\]/.test(error.message) ? behind : error;
  });
  store.note({ event: "pushed", text: `Pushed ${commit.slice(0, 7)} to ${remote}/${branch}.` });
  await hooks.dispatcher.fire("PostPush", { remote, branch }, dock.signal);
}
