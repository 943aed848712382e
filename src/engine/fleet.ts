import type { CheckResult } from "../checks/checker.ts";
import type { KnownFailure } from "../core/model.ts";
import type { Action } from "../core/schedule.ts";
import type { Run } from "./run.ts";

/**
 * Other machines that do the engine's heavy steps. The engine's own worktree then only names a commit: a worker sets
 * that commit up and answers the last three calls, as `checkEngineTree`, `settle` and `failuresAt` would.
 */
export interface Fleet {
  /** How many sessions the workers can take now. Undefined where the run has a limit of its own. */
  readonly places: number | undefined;
  /** Undefined for an action that stays on this machine. */
  perform(run: Run, action: Action): Promise<void> | undefined;
  close(): Promise<void>;
  deferSetup(run: Run, fresh: boolean): undefined;
  checkTree(run: Run, taskChecks: string[], again: boolean): Promise<CheckResult[]>;
  settle(run: Run, command: string): Promise<CheckResult>;
  failures(run: Run, checks: string[]): Promise<Record<string, KnownFailure>>;
}
