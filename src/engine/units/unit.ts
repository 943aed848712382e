import type { Sources } from "../../agent/briefs/material.ts";
import type { Role } from "../../agent/prompts.ts";
import type { Endings, SessionEnd } from "../../agent/runner.ts";
import { versionsCommand } from "../../checks/discover.ts";
import { unitKey } from "../../core/ids.ts";
import type { Unit } from "../../core/model.ts";
import type { Worktree } from "../../git/worktree.ts";
import type { Run } from "../run.ts";
import { prepare } from "../workspace.ts";

export interface UnitWork {
  unit: Unit;
  role: Role;
  /** What the user sees when it starts. */
  title: string;
  /** `failure` is how the last attempt ended, if one failed. */
  brief(sources: Sources, failure: string | undefined): string | Promise<string>;
  endings: Endings;
  isWanted?(): boolean;
}

async function toolVersions({ commands, signal }: Run, cwd: string): Promise<string> {
  const { output } = await commands.once(cwd, versionsCommand(cwd), "work", signal);
  return output.trim().split("\n").join("; ");
}

/** Starts or continues the unit's attempt in a prepared worktree. */
export function runSession(run: Run, worktree: Worktree, work: UnitWork): Promise<SessionEnd> {
  const { store, agents, commands, project } = run;
  if (!agents) throw new Error(`${unitKey(work.unit)} was started in a run with no model`);
  const failure = store.attempts.failures(run.id)[unitKey(work.unit)]?.last;
  const brief = async (): Promise<string> => {
    const tracked = await worktree.list(["ls-files", "-z"]);
    const tools = work.role === "planner" || work.role === "writer" ? await toolVersions(run, worktree.cwd) : "";
    const keep = (text: string): string => commands.keep(`${run.id}-spec.md`, text);
    return work.brief(
      { store, milestone: run.milestone, root: project.root, cwd: worktree.cwd, tracked, tools, keep },
      failure,
    );
  };
  return agents.run({
    attempt: store.attempts.resume(work.unit, work.title),
    role: work.role,
    cwd: worktree.cwd,
    isRetry: failure !== undefined,
    brief,
    endings: work.endings,
    shouldYield: () => run.isWindingDown() || work.isWanted?.() === false,
  });
}

/** Runs a unit whose changes to files are thrown away. Its ending stores the result and closes the attempt. */
export function runOnlooker(run: Run, commit: string, work: (worktree: Worktree) => UnitWork): Promise<void> {
  return run.pool.lease({}, async (worktree) => {
    await prepare(run, worktree, commit);
    const assigned = work(worktree);
    const end = await runSession(run, worktree, assigned);
    if (end.kind === "failed") run.store.attempts.close(assigned.unit, "failed", end.reason);
  });
}
