import type { UnitType } from "./model.ts";

/** Each kind of model work, with the stages whose `models.*` preference it borrows when it has none. */
export const STAGES = {
  planning: [],
  research: ["planning"],
  discuss: ["planning"],
  execution: [],
  validation: ["planning"],
  uat: ["validation", "planning"],
  completion: ["execution"],
  subagent: ["execution"],
} as const;
export type Stage = keyof typeof STAGES;

export const STAGE_OF: Record<UnitType, Stage> = {
  "draft-spec": "research",
  "research-milestone": "research",
  "plan-milestone": "planning",
  "refine-slice": "planning",
  "replan-slice": "planning",
  "reassess-roadmap": "planning",
  "execute-task": "execution",
  "run-uat": "uat",
  "validate-milestone": "validation",
};
