import type { Sources } from "../../agent/briefs/material.ts";
import type { Endings, Role, ToolSpec } from "../../agent/roles.ts";
import type { SessionEnd } from "../../agent/runner.ts";
import { versionsCommand } from "../../checks/discover.ts";
import { unitKey } from "../../core/ids.ts";
import type { Unit } from "../../core/model.ts";
import { STAGE_OF } from "../../core/stages.ts";
import type { Worktree } from "../../git/worktree.ts";
import { Notes } from "../../memory/notes.ts";
import type { Run } from "../run.ts";
import { prepare } from "../workspace.ts";

type Tools = Record<string, ToolSpec>;

export interface UnitWork<Own extends Tools> {
  unit: Unit;
  role: Role<Own>;
  /** What the user sees when it starts. */
  title: string;
  /** `failure` is how the last attempt ended, if one failed. */
  brief(sources: Sources, failure: string | undefined): string | Promise<string>;
  endings: Endings<Own>;
  isWanted?(): boolean;
}

const versions = new WeakMap<Run, string>();

/** The installed toolchains, asked once a run. */
export async function toolVersions(run: Run, cwd: string): Promise<string> {
  if (!versions.has(run)) {
    const { output } = await run.commands.once(cwd, versionsCommand(cwd), "work", run.signal);
    versions.set(run, output.trim().split("\n").join("; "));
  }
  return versions.get(run) ?? "";
}

/** A worker is shown only the folders of a project with more files than this, and those hardly change in a run. */
const MANY_FILES = 4000;
const largeListings = new WeakMap<Run, string[]>();

async function trackedFor(run: Run, worktree: Worktree, role: string): Promise<string[]> {
  const tracked = (role === "worker" && largeListings.get(run)) || (await worktree.list(["ls-files", "-z"]));
  if (tracked.length > MANY_FILES) largeListings.set(run, tracked);
  return tracked;
}

/** Starts or continues the unit's attempt in a prepared worktree. */
export function runSession<Own extends Tools>(run: Run, worktree: Worktree, work: UnitWork<Own>): Promise<SessionEnd> {
  const { store, agents, commands, project, preferences, secrets } = run;
  if (!agents) throw new Error(`${unitKey(work.unit)} was started in a run with no model`);
  const failure = store.attempts.failuresOf(work.unit)?.last;
  const brief = async (): Promise<string> => {
    await new Notes(project.root, store, secrets).adopt();
    const tracked = await trackedFor(run, worktree, work.role.name);
    const tools = ["planner", "writer"].includes(work.role.name) ? await toolVersions(run, worktree.cwd) : "";
    const keep = (text: string): string => commands.keep(`${run.id}-spec.md`, text);
    return work.brief(
      { store, preferences, milestone: run.milestone, root: project.root, cwd: worktree.cwd, tracked, tools, keep },
      failure,
    );
  };
  return agents.run({
    attempt: store.attempts.resume(work.unit, work.title),
    role: work.role,
    stage: STAGE_OF[work.unit.type],
    cwd: worktree.cwd,
    isRetry: failure !== undefined,
    brief,
    endings: work.endings,
    shouldYield: () => run.isWindingDown() || work.isWanted?.() === false,
  });
}

/** Runs a unit whose changes to files are thrown away. Its ending stores the result and closes the attempt. */
export function runOnlooker<Own extends Tools>(
  run: Run,
  commit: string,
  work: (worktree: Worktree) => UnitWork<Own>,
): Promise<void> {
  return run.pool.lease({}, async (worktree) => {
    await prepare(run, worktree, commit);
    const assigned = work(worktree);
    const end = await runSession(run, worktree, assigned);
    if (end.kind === "failed") run.store.attempts.close(assigned.unit, "failed", end.reason);
  });
}
