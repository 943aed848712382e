/** Code travels as refs under `refs/gsd/fleet/` on the project's remote: one for a job, and one for its result. */

import { existsSync } from "node:fs";
import { join } from "node:path";
import { topOf } from "../config/paths.ts";
import { UNIT_TRAILER } from "../core/commit-message.ts";
import { Halt, UserError } from "../core/stops.ts";
import { unique } from "../core/text.ts";
import { isWorkspace } from "../engine/children.ts";
import type { Workshop } from "../engine/workshop.ts";
import { requireNoSecret } from "../ship/push.ts";

const folderOf = (coordinator: string): string => `refs/gsd/fleet/${coordinator}/`;

/** With a `claim`, the ref of that try's result. */
export const jobRef = (coordinator: string, job: string, claim?: number): string =>
  `${folderOf(coordinator)}${job}/${claim ?? "start"}`;

/** Refuses a project whose code cannot travel, and gives what all its clones have in common. */
export async function projectIdentity({ repository, project, preferences }: Workshop): Promise<string> {
  const remote = preferences["fleet.remote"];
  const roots = await repository.maybe(["rev-list", "--max-parents=0", "--first-parent", "HEAD"]);
  const reached = await repository.attempt(["push", "--dry-run", "--", remote, `HEAD:${folderOf("probe")}head`]);
  const usesLfs = await repository.maybe(["grep", "-q", "filter=lfs", "HEAD", "--", ":/*.gitattributes"]);
  const isNested = isWorkspace(preferences) || existsSync(join(topOf(project.root, project.folder), ".gitmodules"));
  const isShallow = (await repository.run(["rev-parse", "--is-shallow-repository"])) === "true";
  const obstacle = [
    !roots && "a commit that every clone has. Make one and push it.",
    !reached.ok &&
      `the git remote ${remote}. Add it with the right to push, or name another in fleet.remote. Git said:\n${reached.stderr.trim()}`,
    isShallow && "the whole history. Run `git fetch --unshallow`.",
    (isNested || usesLfs !== undefined) && "one plain repository: no submodules, workspace or LFS. Use --fleet off.",
  ].find(Boolean);
  if (obstacle) throw new UserError(`A fleet needs ${obstacle}`);
  return `${roots}/${project.folder ?? ""}`;
}

/** Makes these commits, and a tree that none of them holds, reachable from `ref`. */
export async function push(site: Workshop, ref: string, commits: (string | undefined)[], tree?: string): Promise<void> {
  const { repository, preferences } = site;
  const parents = unique(commits.flatMap((commit) => commit || []));
  const carrier = await repository.commit(tree ?? `${parents[0]}^{tree}`, parents, "gsd fleet\n", true);
  await repository.run(["push", "-q", "--no-follow-tags", "--", preferences["fleet.remote"], `+${carrier}:${ref}`]);
}

const scanned = new WeakMap<Workshop["repository"], Set<string>>();

/** A job also carries the user's unpushed commits. The engine's own have been scanned, and each history is read once. */
export async function pushJob(
  site: Workshop,
  ref: string,
  commits: (string | undefined)[],
  tree?: string,
): Promise<void> {
  const clean = scanned.get(site.repository) ?? new Set();
  const fresh = unique(commits.flatMap((commit) => (commit && !clean.has(commit) ? commit : [])));
  const known = [`--remotes=${site.preferences["fleet.remote"]}`, ...[...clean].slice(-50)];
  const notOurs = ["--invert-grep", `--grep=^${UNIT_TRAILER}: `];
  if (fresh.length > 0) {
    await requireNoSecret(site, [...notOurs, ...fresh, "--not", ...known]).catch((error) => {
      throw error instanceof UserError ? new Halt("environment", error.message) : error;
    });
  }
  for (const commit of fresh) clean.add(commit);
  scanned.set(site.repository, clean);
  await push(site, ref, commits, tree);
}

export async function fetch({ repository, preferences }: Workshop, ref: string): Promise<void> {
  await repository.run(["fetch", "-q", "--no-tags", "--no-write-fetch-head", "--", preferences["fleet.remote"], ref]);
}

/** Deletes the refs of all this coordinator's jobs that are over. */
export async function sweep(site: Workshop, coordinator: string, isOpen: (job: string) => boolean): Promise<void> {
  const [remote, folder] = [site.preferences["fleet.remote"], folderOf(coordinator)];
  const listing = await site.repository.run(["ls-remote", "--", remote, `${folder}*`]);
  const refs = listing.match(/refs\/\S+/g)?.filter((ref) => !isOpen(ref.split("/").at(-2) ?? "")) ?? [];
  if (refs.length > 0) await site.repository.run(["push", "-q", "--delete", "--", remote, ...refs]);
}
