/** Every command, once. The command line, headless mode, help and the reference page all come from here. */
import { THINKING_LEVELS } from "../core/model.ts";
import { type Command, command } from "./command.ts";

const MODEL = {
  model: { type: "text", doc: "The model for every role, as provider/id" },
  thinking: { type: "text", choices: THINKING_LEVELS, doc: "The reasoning effort" },
  budget: { type: "number", doc: "Stop when this milestone has cost this many dollars, over all runs" },
  bare: { type: "flag", doc: "Leave out AGENTS.md and the project's preferences" },
} as const;

const RUN = {
  ...MODEL,
  jobs: { type: "count", doc: "Tasks at once (default 4)" },
  noDeliver: { type: "flag", doc: "Hold the finished work for `gsd deliver`" },
} as const;

const SPEC = {
  spec: { type: "text", positional: true, doc: "A markdown or text file that says what to build" },
  context: { type: "text", doc: "The same, as a flag; - reads standard input" },
  contextText: { type: "text", doc: "The spec itself, or one line from which to draft it" },
  resume: { type: "text", doc: "Continue this milestone (a run's sessionId, or a unique start of it)" },
  approve: { type: "flag", doc: "Wait for a yes after planning" },
  research: { type: "flag", doc: "Give research a session of its own" },
  ...RUN,
} as const;

const milestone = { type: "text", doc: "The milestone (default: the one last worked on)" } as const;
const reason = { type: "text", required: true, doc: "Why. It is recorded with the proof" } as const;

const runs = () => import("./handlers/runs.ts");
const reading = () => import("./handlers/reading.ts");
const decisions = () => import("./handlers/decisions.ts");
const care = () => import("./handlers/care.ts");

export const COMMANDS: Command[] = [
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
    load: async () => (await import("./handlers/verify.ts")).verify,
  }),
  command({
    name: "demo",
    group: "Build",
    summary: "Build a small example with a scripted model; needs no key",
    args: { folder: { type: "text", positional: true, doc: "A new folder for it (default: a temporary one)" } },
    load: async () => (await import("./handlers/demo.ts")).demo,
  }),

  command({
    name: "status",
    group: "Watch",
    summary: "What is running or was delivered, what it cost and what needs you",
    args: {
      milestone: { ...milestone, positional: true },
      follow: { type: "flag", doc: "Watch a live run until it ends" },
    },
    load: async () => (await reading()).status,
  }),
  command({
    name: "query",
    group: "Watch",
    summary: "The state, the next unit and the cost, as one line of JSON",
    args: {},
    load: async () => (await import("./handlers/query.ts")).query,
  }),
  command({
    name: "read",
    group: "Watch",
    summary: "Counts for the whole project, or the plan of each milestone",
    args: {
      what: { type: "text", positional: true, required: true, choices: ["progress", "roadmap"], doc: "What to read" },
      project: { type: "text", doc: "The project's folder (default: this one)" },
    },
    load: async () => (await reading()).read,
  }),
  command({
    name: "diff",
    group: "Watch",
    summary: "Work that has landed and is not delivered, or one task's latest work",
    args: {
      unit: { type: "text", positional: true, doc: "A milestone or task" },
      stat: { type: "flag", doc: "Only the files" },
    },
    load: async () => (await import("./handlers/diff.ts")).diff,
  }),
  command({
    name: "logs",
    group: "Watch",
    summary: "The journal, or a unit's latest transcript",
    args: {
      unit: { type: "text", positional: true, doc: "Such as M001/S01/T02" },
      lines: { type: "count", doc: "Journal lines (default 50)" },
    },
    load: async () => (await care()).logs,
  }),

  command({
    name: "pause",
    group: "Decide",
    summary: "End the live run once its current turns and checks are over",
    args: {},
    load: async () => (await decisions()).pause,
  }),
  command({
    name: "stop",
    group: "Decide",
    summary: "End the live run now; its work is kept",
    args: {},
    load: async () => (await decisions()).stop,
  }),
  command({
    name: "questions",
    group: "Decide",
    summary: "The open questions",
    args: {},
    load: async () => (await reading()).questions,
  }),
  command({
    name: "answer",
    group: "Decide",
    summary: "Answer a question, which wakes what waits for it",
    args: {
      id: { type: "count", positional: true, required: true, doc: "The question's number" },
      text: { type: "texts", positional: true, required: true, doc: "Your answer" },
    },
    load: async () => (await decisions()).answer,
  }),
  command({
    name: "retry",
    group: "Decide",
    summary: "Give blocked work new attempts",
    args: {
      unit: { type: "text", positional: true, doc: "A task, slice or milestone (default: all that is blocked)" },
      note: { type: "text", doc: "Advice for the model" },
      check: { type: "text", doc: "A new check for the task" },
    },
    load: async () => (await decisions()).retry,
  }),
  command({
    name: "skip",
    group: "Decide",
    summary: "Drop a task or slice; its criteria must still be met or waived",
    args: { unit: { type: "text", positional: true, required: true, doc: "Such as S01/T02" }, reason },
    load: async () => (await decisions()).skip,
  }),
  command({
    name: "waive",
    group: "Decide",
    summary: "Drop criteria or requirements",
    args: { ids: { type: "texts", positional: true, required: true, doc: "Such as C3 or M002/R001" }, reason },
    forPeople: true,
    load: async () => (await decisions()).waive,
  }),
  command({
    name: "verdict",
    group: "Decide",
    summary: "Overrule the review: waive all that is unmet, hold the work, or ask for more",
    args: {
      verdict: {
        type: "text",
        positional: true,
        required: true,
        choices: ["pass", "needs-attention", "needs-remediation"],
        doc: "Your verdict",
      },
      rationale: reason,
      milestone,
    },
    forPeople: true,
    load: async () => (await decisions()).verdict,
  }),
  command({
    name: "uat-answer",
    group: "Decide",
    summary: "Judge a point that only a person can; with no verdict, list them",
    args: {
      verdict: { type: "text", positional: true, choices: ["accept", "reject"], doc: "Your verdict" },
      rationale: { type: "text", doc: "Why" },
      question: { type: "count", doc: "Which question, if several are open" },
    },
    forPeople: true,
    load: async () => (await decisions()).uatAnswer,
  }),
  command({
    name: "trust",
    group: "Decide",
    summary: "Accept the sandbox settings in this project's preferences",
    args: {},
    forPeople: true,
    load: async () => (await care()).trust,
  }),

  command({
    name: "doctor",
    group: "Maintain",
    summary: "Check the machine, the settings and the store",
    args: { fix: { type: "flag", doc: "Mend what can be mended without loss" } },
    load: async () => (await care()).doctor,
  }),
  command({
    name: "forensics",
    group: "Maintain",
    summary: "What went wrong in past runs, and where to read more",
    args: {},
    load: async () => (await care()).forensics,
  }),
  command({
    name: "inspect",
    group: "Maintain",
    summary: "The store's place, format and size",
    args: {},
    load: async () => (await care()).inspect,
  }),
  command({
    name: "cleanup",
    group: "Maintain",
    summary: "List idle worktrees, old logs and the transcripts of delivered work",
    args: { apply: { type: "flag", doc: "Delete them" } },
    load: async () => (await care()).cleanup,
  }),
  command({
    name: "worktree",
    aliases: ["wt"],
    group: "Maintain",
    summary: "Named worktrees for your own side work",
    args: {
      action: {
        type: "text",
        positional: true,
        choices: ["list", "ls", "create", "switch", "merge", "clean", "remove", "rm"],
        doc: "What to do (default: list)",
      },
      name: { type: "text", positional: true, doc: "The worktree" },
      force: { type: "flag", doc: "Remove it although it holds unmerged work" },
    },
    destroys: ({ force, name }) => (force ? `all unmerged and uncommitted work in the worktree ${name}` : undefined),
    load: async () => (await import("./handlers/worktree.ts")).worktree,
  }),
];

export const findCommand = (name: string): Command | undefined =>
  COMMANDS.find((candidate) => candidate.name === name || candidate.aliases?.includes(name));
