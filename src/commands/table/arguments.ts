/** Arguments that several commands take. */
import { THINKING_LEVELS } from "../../core/model.ts";

export const MODEL = {
  model: { type: "text", doc: "The model for every role, as provider/id" },
  thinking: { type: "text", choices: THINKING_LEVELS, doc: "The reasoning effort" },
  budget: { type: "number", doc: "Stop when this milestone has cost this many dollars, over all runs" },
  bare: { type: "flag", doc: "Leave out AGENTS.md and the project's preferences" },
} as const;

export const RUN = {
  ...MODEL,
  jobs: { type: "count", doc: "Tasks at once (default 4)" },
  noDeliver: { type: "flag", doc: "Hold the finished work for `gsd deliver`" },
} as const;

export const SPEC = {
  spec: { type: "text", positional: true, doc: "A markdown or text file that says what to build" },
  context: { type: "text", doc: "The same, as a flag; - reads standard input" },
  contextText: { type: "text", doc: "The spec itself, or one line from which to draft it" },
  resume: { type: "text", doc: "Continue this milestone (a run's sessionId, or a unique start of it)" },
  approve: { type: "flag", doc: "Wait for a yes after planning" },
  research: { type: "flag", doc: "Give research a session of its own" },
  ...RUN,
} as const;

export const milestone = { type: "text", doc: "The milestone (default: the one last worked on)" } as const;
export const reason = { type: "text", required: true, doc: "Why. It is recorded with the proof" } as const;
