import type { Static, TSchema } from "typebox";
import type { ModelChoice } from "../config/settings/kinds.ts";
import type { Price } from "../core/budget.ts";
import type { Stage } from "../core/stages.ts";
import type { Attempt } from "../store/attempts.ts";
import type { Endings, Role, ToolSpec } from "./roles.ts";

/** A tool that does not end the session. What it returns goes to the model. */
export interface ExtraTool<Schema extends TSchema = TSchema> extends ToolSpec<Schema> {
  name: string;
  run(args: Static<Schema>, signal: AbortSignal): Promise<string>;
}

export interface Assignment<Tools extends Record<string, ToolSpec> = Record<string, ToolSpec>> {
  attempt: Attempt;
  role: Role<Tools>;
  /** Which of the `models.*` preferences applies. */
  stage: Stage;
  /** A model that the unit names itself. Only `--model` beats it. */
  model?: ModelChoice;
  cwd: string;
  /** An earlier attempt at this unit has failed. */
  isRetry: boolean;
  /** Asked for only when the attempt has no transcript yet. */
  brief(): Promise<string>;
  endings: Endings<Tools>;
  tools?: ExtraTool[];
  /** Asked before each request. When true, the session is left to be continued later. */
  shouldYield(): boolean;
}

export interface WatchedTool {
  name: string;
  execute(id: string, input: never, ...rest: never[]): Promise<{ content: unknown; isError?: boolean }>;
}

/** What the user's hooks make of a session's assignment and of its tools. */
export interface SessionHooks {
  assign(assignment: Assignment): Assignment;
  watch<Tool extends WatchedTool>(tool: Tool, assignment: Assignment): Tool;
}

export type SessionEnd =
  /** `text` is the reply of a role that has no ending call. */
  | { kind: "accepted" | "yielded"; text?: string }
  /** `ranOut` is a limit of time, turns or cost, which says nothing against the work done so far. */
  | { kind: "failed"; reason: string; ranOut: boolean };

/**
 * Runs an attempt until it ends a unit, fails or yields. Running the same attempt again continues its transcript,
 * with what was posted to its inbox since. Usage is stored turn by turn. Throws `Halt` for what is not the unit's fault.
 */
export interface SessionRunner {
  run<Tools extends Record<string, ToolSpec>>(assignment: Assignment<Tools>): Promise<SessionEnd>;
  /** The first-choice model for a stage. */
  modelFor(stage: Stage, named?: ModelChoice): { name: string; price: Price };
}
