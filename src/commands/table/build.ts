import { type Command, command } from "../command.ts";
import { MODEL, milestone, RUN, SPEC } from "./arguments.ts";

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
    name: "new-milestone",
    group: "Build",
    summary: "The same as plan, or with --auto as auto",
    args: { ...SPEC, auto: { type: "flag", doc: "Go on to build it" } },
    runsAgents: true,
    load: async () => (await runs()).newMilestone,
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
    },
    runsAgents: true,
    load: async () => (await runs()).quick,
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
