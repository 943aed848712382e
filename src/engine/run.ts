import type { SessionRunner } from "../agent/runner.ts";
import type { Preferences } from "../config/settings/table.ts";
import { branchOf } from "../core/ids.ts";
import type { Milestone, Task } from "../core/model.ts";
import type { Policy } from "../core/schedule.ts";
import type { Pool } from "../git/pool.ts";
import type { Entry } from "../store/database.ts";
import type { RunOptions } from "../store/runs.ts";
import type { ViewWriter } from "../views/writer.ts";
import { isWorkspace } from "./children.ts";
import type { AttemptRunner } from "./runner.ts";
import type { Workshop } from "./workshop.ts";

/** What it takes to set worktrees up and check commits in them. Work outside any milestone has this much too. */
export interface Bench extends Workshop, Partial<Pick<Run, "milestone" | "earlier">> {
  pool: Pool;
  /** The project's checks, where no milestone's baseline names them. */
  checks?: string[];
}

/** What every action gets: the workshop, aimed at one milestone. */
export interface Run extends Workshop {
  readonly id: string;
  /** Always as stored now. Read it again after every await. */
  readonly milestone: Milestone;
  /** The milestones that its target already holds, oldest first. */
  earlier: Milestone[];
  options: RunOptions;
  pool: Pool;
  views: ViewWriter;
  /** Absent in a run that may not use a model. */
  agents: SessionRunner | undefined;
  runner: AttemptRunner;
  /** True once no further request should be made. */
  isWindingDown(): boolean;
}

export const taskOf = (run: Run, taskId: string): Task => run.store.milestones.task(run.id, taskId);

export const patchTask = (run: Run, taskId: string, entry: Entry, fields: Partial<Task>): void =>
  run.store.milestones.patchTask(run.id, taskId, entry, fields);

export const notice = (run: Run, text: string, unitId = run.id): void =>
  run.store.note({ event: "notice", unitId, text });

/** A notice that the final account repeats. */
export const flag = ({ store, milestone }: Bench, text: string): void =>
  store.note({ event: "attention", unitId: milestone?.id, text });

/** Whether the user's checkout is on the milestone's target or its branch. */
export const isOnOwnLine = async ({ repository, milestone }: Run): Promise<boolean> =>
  [milestone.target, branchOf(milestone)].includes((await repository.currentBranch()) ?? "");

export function policyOf(preferences: Preferences, options: RunOptions): Policy {
  const isSliceParallel = preferences["slice_parallel.enabled"];
  const cadence = preferences["git.isolation"] === "none" ? "task" : preferences["git.collapse_cadence"];
  const isThorough = preferences.token_profile === "quality" || preferences.token_profile === "burn-max";
  return {
    jobs:
      options.jobs ?? (preferences["reactive_execution.enabled"] ? preferences["reactive_execution.max_parallel"] : 1),
    slices: isSliceParallel === false ? 1 : (preferences["slice_parallel.max_workers"] ?? (isSliceParallel && 2)),
    research: options.research ?? (isThorough && !preferences["phases.skip_research"]),
    approve: options.approve ?? false,
    discussSlices: preferences["phases.require_slice_discussion"],
    reassess: preferences["phases.reassess_after_slice"] && !preferences["phases.skip_reassess"],
    uat: preferences.uat_dispatch,
    cadence: isWorkspace(preferences) || preferences["git.auto_pr"] ? "milestone" : cadence,
    deliver: !options.hold,
  };
}
