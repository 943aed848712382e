import type { CheckResult } from "../checks/checker.ts";
import type { KnownFailure } from "../core/model.ts";
import type { Run } from "./run.ts";

/** What is asked of a commit. The project's checks are, unless `only` names a command in their place. */
export interface Trial {
  only?: string;
  taskChecks?: string[];
  /** Its set-up may be broken, which is then a finding. Otherwise that stops the run. */
  isUntried?: boolean;
  /** Set it up from nothing. */
  fresh?: boolean;
  /** Reuse no stored result. */
  again?: boolean;
}

export interface Findings {
  /** A set-up that failed is the only one. */
  results: CheckResult[];
  isSetUp: boolean;
  /** The project's checks at that commit. */
  checks: string[];
}

/**
 * Where attempts and checks run: on this machine, or on a fleet's workers. Each call can be repeated after a crash, and
 * throws `Halt` for what is not the work's fault.
 */
export interface AttemptRunner {
  /** How many attempts it can take now. Undefined leaves that to the run's policy. */
  readonly places?: number;
  /**
   * Starts or continues a task's attempt, from its starting commit and under the run's policy, until it reports or
   * yields. By then its snapshot, report and usage are in the store.
   */
  work(run: Run, taskId: string): Promise<void>;
  /** Passes a snapshot to the merge queue or back to its worker. With `isAlone`, the merge queue stands idle for it. */
  check(run: Run, taskId: string, isAlone: boolean): Promise<void>;
  /** Checks a commit in a worktree in which no model works. */
  checkCommit(run: Run, commit: string, trial?: Trial): Promise<Findings>;
  /** What `checks` find wrong with a commit that no model has touched. */
  failuresAt(run: Run, commit: string, checks: string[]): Promise<Record<string, KnownFailure>>;
  /** Gets ready for this many attempts and checks at once. */
  warm?(run: Run, count: number): Promise<void>;
  close?(): Promise<void>;
}
