import { type Command, command } from "../command.ts";
import { MODEL, milestone, RUN, SPEC } from "./arguments.ts";

const { spec: _, ...SPEC_FLAGS } = SPEC;

const INTERVIEW = {
  idea: { type: "texts", positional: true, doc: "What you want built (default: you are asked)" },
  deep: { type: "flag", doc: "Add four research notes" },
  auto: { type: "flag", doc: "Go on to build it" },
} as const;

const interviews = () => import("../handlers/interviews.ts");
const runs = () => import("../handlers/runs.ts");

export const BUILD: Command[] = [
  command({
    name: "auto",
    group: "Build",
    summary: "Plan, build, review and deliver a spec; with none, continue the open work",
    args: SPEC,
    runsAgents: true,
    load: async () => (await runs()).auto,
  }),
  command({
    name: "plan",
    group: "Build",
    summary: "Plan a spec, and show its tasks, assumptions and likely cost",
    args: SPEC,
    runsAgents: true,
    load: async () => (await runs()).plan,
  }),
  command({
    name: "new-project",
    group: "Build",
    summary: "Be interviewed about an idea, and get the project's description, requirements and first spec",
    args: { ...INTERVIEW, ...RUN },
    runsAgents: true,
    load: async () => (await interviews()).newProject,
  }),
  command({
    name: "new-milestone",
    group: "Build",
    summary: "Be interviewed about the next milestone; given a spec, plan it",
    args: { ...INTERVIEW, ...SPEC_FLAGS },
    runsAgents: true,
    load: async () => (await interviews()).newMilestone,
  }),
  command({
    name: "init",
    group: "Build",
    summary: "Find the project's checks, write its preferences, and go on to new-project",
    args: { ...INTERVIEW, ...RUN },
    runsAgents: true,
    load: async () => (await interviews()).init,
  }),
  command({
    name: "next",
    group: "Build",
    summary: "Run one unit of work, with its checks",
    args: SPEC,
    runsAgents: true,
    load: async () => (await runs()).next,
  }),
  command({
    name: "quick",
    group: "Build",
    summary: "Make a small change in one session, check it and commit it",
    args: {
      task: { type: "texts", positional: true, required: true, doc: "What to change" },
      ...MODEL,
      noDeliver: RUN.noDeliver,
      discuss: { type: "flag", doc: "Ask you about its choices first" },
      research: SPEC.research,
      validate: { type: "flag", doc: "Give it a checked plan and a review, as a small milestone" },
      full: { type: "flag", doc: "All three" },
    },
    runsAgents: true,
    load: async () => (await import("../handlers/steer/interject.ts")).quick,
  }),
  command({
    name: "resume",
    group: "Build",
    summary: "Continue the last run with its options, or take back a pause",
    args: RUN,
    runsAgents: true,
    load: async () => (await runs()).resume,
  }),
  command({
    name: "deliver",
    group: "Build",
    summary: "Take finished, reviewed work to the target branch",
    args: { milestone: { ...milestone, positional: true }, message: { type: "text", doc: "The commit's subject" } },
    load: async () => (await runs()).deliver,
  }),
  command({
    name: "verify",
    group: "Build",
    summary: "Rerun the proof of all delivered work on this checkout, with no model",
    args: {},
    load: async () => (await import("../handlers/verify.ts")).verify,
  }),
  command({
    name: "demo",
    group: "Build",
    summary: "Build a small example with a scripted model; needs no key",
    args: { folder: { type: "text", positional: true, doc: "A new folder for it (default: a temporary one)" } },
    load: async () => (await import("../handlers/demo.ts")).demo,
  }),
];
