import type { Static, TSchema } from "typebox";
import { type Ending, SUBMISSIONS } from "../core/submissions.ts";
import { prompt } from "./prompts.ts";

/** A tool as a feature defines it, with nothing of Pi in it. */
export interface ToolSpec<Schema extends TSchema = TSchema> {
  description: string;
  schema: Schema;
}

/** A kind of session. All sessions of one role share a system prompt and a list of tools, so providers cache them. */
export interface Role<Tools extends Record<string, ToolSpec> = Record<string, ToolSpec>> {
  name: string;
  /** `instructions` are the project's and the user's own. */
  system(instructions: string): string;
  /**
   * `write` has the file tools. `run` may run any command, so it belongs in a worktree that is thrown away. `read` has
   * no shell, and is safe in the user's checkout.
   */
  access: "write" | "run" | "read";
  /** Narrows that to these tools and kits. */
  only?: string[];
  /** The calls that end the session. A model that only talks is reminded of the first. */
  endings: Tools;
}

/** Each handler stores what it accepts, or returns why the call is refused. */
export type Endings<Tools extends Record<string, ToolSpec>> = {
  [Name in keyof Tools]: (submission: Static<Tools[Name]["schema"]>) => Promise<string | undefined>;
};

type Builtin<Names extends Ending> = { [Name in Names]: ToolSpec<(typeof SUBMISSIONS)[Name]> };

function builtin<Names extends Ending>(
  name: "planner" | "worker" | "reviewer" | "writer",
  access: Role["access"],
  ...endings: Names[]
): Role<Builtin<Names>> {
  const specOf = (ending: Ending): ToolSpec => ({ description: prompt(`tool-${ending}`), schema: SUBMISSIONS[ending] });
  return {
    name,
    access,
    system: (instructions) => prompt(`roles/${name}`, { instructions }),
    endings: Object.fromEntries(endings.map((ending) => [ending, specOf(ending)])) as Builtin<Names>,
  };
}

export const PLANNER = builtin("planner", "run", "submit_plan", "ask_user");
export const WORKER = builtin("worker", "write", "finish_task");
export const REVIEWER = builtin("reviewer", "run", "submit_review");
export const WRITER = builtin("writer", "run", "submit_document");
