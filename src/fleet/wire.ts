/** All that passes between a coordinator and its workers. */

import { CONTEXT_SETTINGS } from "../config/settings/context.ts";
import { ENGINE_SETTINGS } from "../config/settings/engine.ts";
import { MODEL_SETTINGS } from "../config/settings/models.ts";
import type { Preferences } from "../config/settings/table.ts";
import type { Milestone } from "../core/model.ts";
import type { Stop } from "../core/stops.ts";
import type { Trial } from "../engine/runner.ts";
import type { Entry } from "../store/database.ts";
import type { RunOptions } from "../store/runs.ts";
import type { Rows } from "./replica.ts";

const SHARED = Object.keys({ ...ENGINE_SETTINGS, ...MODEL_SETTINGS, ...CONTEXT_SETTINGS })
  .filter((key) => !/^sandbox\.|exec_env_allowlist$|^disabled_model_providers$/.test(key))
  .concat("git.commit_type", "pre_dispatch_hooks");

/** How the work is done is the run's to say. What it may reach on a machine is that machine's. */
export const sharedPreferences = (all: Partial<Preferences>): Partial<Preferences> =>
  Object.fromEntries(SHARED.map((key) => [key, all[key as keyof Preferences]]));

export type TaskStep = { lane: "work" | "check"; taskId: string };

export type TreeStep = { lane: "tree"; commit: string } & ({ trial: Trial } | { baseline: string[] });

/** Each lane is a queue, so that no check waits behind a session. */
export type Step = TaskStep | TreeStep;

export interface Job {
  step: Step;
  coordinator: string;
  milestoneId: string;
  earlier: Milestone[];
  rows: Rows;
  transcript: string;
  preferences: Partial<Preferences>;
  options: RunOptions;
  /** What was left of the budget. */
  allowance?: number;
  wantsEvents: boolean;
}

/** What the coordinator wants of a job that is under way. Each order replaces the last. */
export interface Order {
  /** The attempt's whole inbox, which only grows while the job runs. */
  inbox: string;
  /** `yield` ends a session after its turn, and `stop` at once. */
  end?: "yield" | "stop";
}

/** The columns of an attempt that `added` adds to. */
export const SUMS = ["input", "output", "cacheRead", "cacheWrite", "cost", "charge", "turns", "activeMs"] as const;

/** What has happened in a job since its last news. */
export interface News {
  job: string;
  /** Which try at the job, and which of that try's news. */
  claim: number;
  number: number;
  machine: string;
  progress?: { added: number[]; model: string; activity: string };
  entries: Entry[];
  events: { type: string; unitId: string }[];
}

export interface Result<Value = unknown> {
  machine: string;
  claim: number;
  value?: Value;
  /** What went wrong that was not the work's fault. */
  stop?: Stop;
}
