import type { Price } from "../core/budget.ts";
import type { UnitType } from "../core/model.ts";
import type { Ending, Submission } from "../core/submissions.ts";
import type { Attempt } from "../store/attempts.ts";
import type { Role } from "./prompts.ts";

/** Each handler stores what it accepts, or returns why the call is refused. */
export type Endings = { [Name in Ending]?: (submission: Submission<Name>) => Promise<string | undefined> };

export interface Assignment {
  attempt: Attempt;
  role: Role;
  /** A prepared worktree. */
  cwd: string;
  /** An earlier attempt at this unit has failed. */
  isRetry: boolean;
  /** Asked for only when the attempt has no transcript yet. */
  brief(): Promise<string>;
  endings: Endings;
  /** Asked before each request. When true, the session is left to be continued later. */
  shouldYield(): boolean;
}

export type SessionEnd =
  | { kind: "accepted" | "yielded" }
  /** `ranOut` is a limit of time, turns or cost, which says nothing against the work done so far. */
  | { kind: "failed"; reason: string; ranOut: boolean };

/**
 * Runs an attempt until it ends a unit, fails or yields. Running the same attempt again continues its transcript,
 * with what was posted to its inbox since. Usage is stored turn by turn. Throws `Halt` for what is not the unit's fault.
 */
export interface AttemptRunner {
  run(assignment: Assignment): Promise<SessionEnd>;
  /** The first-choice model for a unit. */
  modelFor(type: UnitType): { name: string; price: Price };
}
