/** A draft pull request for each finished slice, stacked so that each shows that slice's files alone. */
import { rmSync } from "node:fs";
import { join } from "node:path";
import { finishedSlices, tasksBySlice } from "../../core/graph.ts";
import type { Milestone, Slice, Task } from "../../core/model.ts";
import { literal } from "../../core/pull.ts";
import { UserError } from "../../core/stops.ts";
import { clip, oneLine } from "../../core/text.ts";
import { nulJoined } from "../../git/git.ts";
import type { Repository } from "../../git/repository.ts";
import type { GitHub, Pull } from "../github.ts";
import { openPull } from "../pull-request.ts";
import { baseBranch, type Dock, Remote } from "../remotes.ts";
import { cleanerOf } from "../scan.ts";

const BY_FILE = ["-r", "-z", "--no-renames", "--ignore-submodules=none"];
/** A raw diff's entry: the new mode, the new object and the path. */
const CHANGE = /:\d+ (\d+) \w+ (\w+) \w\0([^\0]+)\0/g;

/** By branch. `from` names the commits of which `commit` was made. */
export type Drafts = Record<string, { number: number; commit: string; from: string }>;

/** The finished slices in the order of their last commits. */
function stackOf(milestone: Milestone, history: string[]): { slice: Slice; tasks: Task[]; commits: string[] }[] {
  const bySlice = tasksBySlice(milestone);
  return finishedSlices(milestone)
    .map((slice) => {
      const tasks = (bySlice.get(slice.id) ?? []).filter(({ status, merges }) => status === "landed" && !merges);
      return { slice, tasks, commits: history.filter((id) => tasks.some(({ commit }) => commit === id)) };
    })
    .filter(({ commits }) => commits.length > 0)
    .sort((a, b) => history.indexOf(a.commits.at(-1) ?? "") - history.indexOf(b.commits.at(-1) ?? ""));
}

/** Tasks of several slices land in between each other. So the files that `commits` changed are put on `parent`. */
async function commitOn(git: Repository, parent: string, commits: string[], title: string): Promise<string> {
  const last = commits.at(-1) ?? parent;
  const own = new Set(
    await git.list(["diff-tree", "--stdin", "--no-commit-id", "--name-only", ...BY_FILE], {
      input: `${commits.join("\n")}\n`,
    }),
  );
  const changes = [...(await git.run(["diff-tree", ...BY_FILE, parent, last])).matchAll(CHANGE)];
  const entries = changes.flatMap(([, mode, id, path = ""]) => (own.has(path) ? `${mode} ${id}\t${path}` : []));
  if (entries.length === changes.length && (await git.isAncestor(parent, last))) return last;
  const env = { GIT_INDEX_FILE: join(git.project.stateDir, `draft-${last}.index`) };
  await git.run(["read-tree", parent], { env });
  await git.run(["update-index", "-z", "--index-info"], { env, input: nulJoined(entries) });
  const tree = await git.run(["write-tree"], { env }).finally(() => rmSync(env.GIT_INDEX_FILE));
  return git.commit(tree, [parent], `${title}\n`);
}

export async function openDrafts(dock: Dock, github: GitHub, milestone: Milestone, drafts: Drafts): Promise<void> {
  const { id, start, tip, target } = milestone;
  const clean = cleanerOf(dock);
  const history = (await dock.repository.run(["rev-list", "--first-parent", "--reverse", `${start}..${tip}`])).split(
    "\n",
  );
  let parent = `${history[0]}^`;
  let below: string | undefined;
  for (const { slice, tasks, commits } of stackOf(milestone, history)) {
    const [branch, from] = [`slice/${id}/${slice.id}`, [parent, ...commits].join(" ")];
    if (drafts[branch]?.from !== from) {
      const title = clip(oneLine(clean(`${id}/${slice.id}: ${slice.title}`)), 200);
      const commit = await commitOn(dock.repository, parent, commits, title);
      const body = [
        literal(clean(slice.demo), 2000),
        tasks.map((task) => `- ${literal(clean(`${task.id}: ${task.title} (${task.proof?.level})`))}`).join("\n"),
        `This draft is for reading. It is closed when ${id} is delivered as a whole.`,
      ].join("\n\n");
      // GitHub takes no branch of a fork as a base.
      const stacked = below && !github.isFork && (await new Remote(dock).tip(below)) ? below : undefined;
      const base = stacked ?? (await baseBranch(dock, target));
      // A slice that gets another task changes its place in the stack, and so do the bases.
      const how = { draft: true, isOwn: true, isForReading: true, movesBase: true };
      const { number } = await openPull(dock, { commit, branch, base, title, body, ...how });
      drafts[branch] = { number, commit, from };
    }
    [parent, below] = [drafts[branch].commit, branch];
  }
}

/** One that somebody has marked ready is theirs now, and needs the branches below it. */
export async function closeDrafts(dock: Dock, github: GitHub, { status }: Milestone, drafts: Drafts): Promise<void> {
  let mayDelete = status === "delivered";
  for (const [branch, { number, commit }] of Object.entries(drafts).reverse()) {
    const { state, draft } = await github.get<Pull>(`pulls/${number}`);
    if (state === "open" && draft) await github.send("PATCH", `pulls/${number}`, { state: "closed" });
    mayDelete &&= state !== "open" || draft;
    const ref = `refs/heads/${branch}`;
    if (mayDelete) {
      await new Remote(dock).run(["push", "-q", `--force-with-lease=${ref}:${commit}`], [`:${ref}`]).catch((error) => {
        // It is gone already, or has somebody's commits on it.
        if (!(error instanceof UserError && error.message.includes("stale info"))) throw error;
      });
    }
    delete drafts[branch];
  }
}
