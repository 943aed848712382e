/** Pushes, past the secret scan and the user's hooks. */
import { join, resolve } from "node:path";
import { topOf } from "../config/paths.ts";
import { UserError } from "../core/stops.ts";
import { clip, indent, printable } from "../core/text.ts";
import { Git } from "../git/git.ts";
import type { Project } from "../git/project.ts";
import type { Repository } from "../git/repository.ts";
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

/** Where the user's own checkout finds its git hooks. The last value is the one that turns them off for gsd's moves. */
export async function hooksFolder(repository: Repository): Promise<string> {
  const { root, folder, commonDir } = repository.project;
  const configured = await repository.maybe(["config", "--type=path", "--get-all", "core.hooksPath"]);
  return resolve(topOf(root, folder), configured?.split("\n").at(-2) ?? join(commonDir, "hooks"));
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

/** The branch that pull requests are for. */
export async function baseBranch(dock: Dock, preferred?: string): Promise<string> {
  const set = dock.preferences["git.pr_target_branch"] ?? dock.preferences["git.main_branch"];
  if (set) return set;
  if (preferred && (await remoteTip(dock, preferred))) return preferred;
  const base = /^ref: refs\/heads\/(\S+)/.exec(await atRemote(dock, ["ls-remote", "--symref"], ["HEAD"]))?.[1];
  if (!base) throw new UserError("The remote has no default branch. Push one, or set git.pr_target_branch.");
  return base;
}

/** A secret that a later commit removed would still be sent, so each commit is read. */
async function requireNoSecret({ repository, secrets, preferences }: Dock, commit: string): Promise<void> {
  const patches = ["-p", "-U0", "--cc", "--no-color", "--no-ext-diff", "--no-textconv", "--no-show-signature"];
  const unsent = [commit, "--not", `--remotes=${preferences["git.remote"]}`, "--"];
  const log = await repository.run(["log", ...patches, "--format=%x00%x00%h%n%B%x00%x01", ...unsent]);
  for (const entry of log.split("\0\0").slice(1)) {
    const [message = "", patch = ""] = entry.split("\0\x01");
    const added = patch.match(/(?<=^ ?\+).*/gm) ?? [];
    const [found] = await secrets.find([message, ...added].join("\n"));
    if (found) {
      const cause = `Nothing was pushed: commit ${message.split("\n")[0]} holds ${found.what}.`;
      throw new UserError(`${cause} Take it out of the history, or push by hand if it is no secret.`);
    }
  }
}

/**
 * Puts `commit` on a branch of the remote, and is false where it was there already. `isOwn` lets it replace what gsd
 * itself pushed there, and nobody else's commit.
 */
export async function push(dock: Dock, commit: string, branch: string, isOwn = false): Promise<boolean> {
  const { repository, store, preferences, hooks } = dock;
  const remote = preferences["git.remote"];
  const theirs = await remoteTip(dock, branch);
  const key = `pushed ${remote} ${branch}`;
  const pushed = store.fact<string[]>(key) ?? [];
  const mayReplace = isOwn && theirs && pushed.includes(theirs);
  if (theirs === commit || (theirs && !mayReplace && (await repository.isAncestor(commit, theirs)))) return false;
  await requireNoSecret(dock, commit);
  const { veto } = await hooks.dispatcher.fire("PrePush", { remote, branch }, dock.signal);
  if (veto) throw new UserError(`Nothing was pushed. ${veto}`);
  // Stored first, so that a crash cannot make our own push look like someone else's.
  store.setFact(key, mayReplace ? [theirs, commit] : [commit]);
  const ref = `refs/heads/${branch}`;
  const flags = ["--no-follow-tags", ...(mayReplace ? [`--force-with-lease=${ref}:${theirs}`] : [])];
  await atRemote(
    dock,
    ["push", "-q", ...flags],
    [`${commit}:${ref}`],
    [`core.hooksPath=${await hooksFolder(repository)}`],
  ).catch((error) => {
    if (!/\[rejected\]/.test(error.message)) throw error;
    throw new UserError(
      `${remote}/${branch} has commits that are not here, so nothing was pushed. Fetch them, and merge them into ${branch}.`,
    );
  });
  store.note({ event: "pushed", text: `Pushed ${commit.slice(0, 7)} to ${remote}/${branch}.` });
  await hooks.dispatcher.fire("PostPush", { remote, branch }, dock.signal);
  return true;
}
