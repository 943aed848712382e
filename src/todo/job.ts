/** What the steps of a run share. */
import { promptsOf } from "../agent/templates.ts";
import { newMilestone } from "../core/model.ts";
import type { Crew } from "../engine/crew.ts";
import type { Run } from "../engine/run.ts";
import { openPool } from "../engine/workshop.ts";
import { ViewWriter } from "../views/writer.ts";
import type { Checkout } from "./outlook.ts";

export interface Job extends Checkout {
  crew: Crew;
  pool: Run["pool"];
  /** The commits that this run has made. */
  commits: { id: string; subject: string }[];
  /** Shown even under `--quiet`. */
  tell(text: string): void;
}

export const openJob = (crew: Crew, checkout: Checkout, tell: Job["tell"]): Job => ({
  ...checkout,
  crew,
  tell,
  pool: openPool(crew.repository, crew.store),
  commits: [],
});

/** The engine's set-up, hooks and test protection work for a milestone. They get one that is never stored. */
export function asRun({ crew, pool, branch, config }: Job, checks: string[] = []): Run {
  const baseline = { checks, known: {}, bare: false, hasCode: true };
  const milestone = newMilestone({ id: "todo", title: config.file, source: config.file, target: branch, baseline });
  const views = new ViewWriter(crew.project.root, crew.store);
  return {
    ...crew,
    id: milestone.id,
    milestone,
    earlier: [],
    pool,
    views,
    isWindingDown: crew.supervisor.isWindingDown,
  };
}

export const say = promptsOf<{
  "todo/planner": "instructions";
  "todo/builder": "instructions";
  "todo/plan": "file" | "text" | "tree" | "feedback" | "failure";
  "todo/build": "file" | "text" | "tree" | "feedback" | "failure" | "number" | "item" | "tests";
  describer: never;
  finish: never;
  "first-tests": never;
  "hollow-tests": never;
  "no-plan": "file";
  "nothing-changed": never;
  "cannot-run": "result";
  "hook-refused": "output";
  "config-changed": "files";
}>("todo/messages");
