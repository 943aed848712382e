/** Pushes, past the secret scan and the user's hooks. */
import { UserError } from "../core/stops.ts";
import { addedLines, type Repository } from "../git/repository.ts";
import { type Dock, Remote } from "./remotes.ts";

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
  const { repository, store, hooks } = dock;
  const origin = new Remote(dock);
  const remote = origin.name;
  const theirs = await origin.tip(branch);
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
  const published = [remote, (await Remote.upstream(dock)).name].map((name) => `--remotes=${name}`);
  await requireNoSecret(dock, [commit, "--not", ...published, ...(theirs ? [theirs] : [])]);
  const { veto } = await hooks.dispatcher.fire("PrePush", { remote, branch }, dock.signal);
  if (veto) throw new UserError(`Nothing was pushed. ${veto}`);
  // Stored first, so that a crash cannot make our own push look like someone else's.
  store.setFact(key, mayReplace ? [theirs, commit] : [commit]);
  const ref = `refs/heads/${branch}`;
  const flags = ["--no-follow-tags", ...(mayReplace ? [`--force-with-lease=${ref}:${theirs}`] : [])];
  const config = [`core.hooksPath=${await repository.hooksFolder()}`];
  await origin.run(["push", "-q", ...flags], [`${commit}:${ref}`], config).catch((error) => {
    throw /\[rejected\]/.test(error.message) ? behind : error;
  });
  store.note({ event: "pushed", text: `Pushed ${commit.slice(0, 7)} to ${remote}/${branch}.` });
  await hooks.dispatcher.fire("PostPush", { remote, branch }, dock.signal);
}
