/** What the steps of a run share. */
import { promptsOf } from "../agent/templates.ts";
import type { Crew } from "../engine/crew.ts";
import type { Bench } from "../engine/run.ts";
import { openPool } from "../engine/workshop.ts";
import type { Checkout } from "./outlook.ts";

export interface Job extends Checkout {
  crew: Crew;
  pool: Bench["pool"];
  bench: Bench;
  /** The commits that this run has made. */
  commits: { id: string; subject: string }[];
  /** Shown even under `--quiet`. */
  tell(text: string): void;
}

export function openJob(crew: Crew, checkout: Checkout, tell: Job["tell"]): Job {
  const pool = openPool(crew.repository, crew.store);
  return { ...checkout, crew, tell, pool, bench: { ...crew, pool }, commits: [] };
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
