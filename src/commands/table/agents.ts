import { type Command, command } from "../command.ts";

export const AGENTS: Command[] = [
  command({
    name: "unit",
    group: "Build",
    summary: "In a run with --model caller: take a waiting unit, or make one of its tool calls",
    args: {
      id: { type: "text", positional: true, doc: "Such as M001/S01/T01 (default: the first that nobody has taken)" },
      tool: { type: "text", positional: true, doc: "Such as bash or finish_task" },
      input: { type: "text", positional: true, doc: "The call's arguments as JSON; - reads standard input" },
      list: { type: "flag", doc: "Only list those that wait" },
      wait: { type: "number", doc: "Seconds to wait for a unit or a result (default 45)" },
    },
    load: async () => (await import("../handlers/outside/unit.ts")).unit,
  }),
  command({
    name: "settle",
    group: "Steer",
    summary: "Take a task from a caller that has left, or end the session that a dead run left open",
    args: {
      task: { type: "text", positional: true, required: true, doc: "Such as S01/T02" },
      reason: { type: "text", required: true, doc: "Why" },
      apply: { type: "flag", doc: "Do it. Without this, it only says what would happen" },
    },
    load: async () => (await import("../handlers/outside/settle.ts")).settle,
  }),
  command({
    name: "requirement",
    group: "Knowledge",
    summary: "Show .gsd/REQUIREMENTS.md, add a requirement, or change one",
    args: {
      id: { type: "text", positional: true, doc: "Such as R003 (default: a new one, or all)" },
      description: { type: "text", doc: "What must hold" },
      status: { type: "text", choices: ["active", "deferred", "out-of-scope"], doc: "Only the active are built" },
      owner: { type: "text", doc: "The milestone that must meet it" },
      supporting: { type: "text", doc: "The slices that help" },
      class: { type: "text", doc: "Its kind" },
      why: { type: "text", doc: "Why it matters" },
      source: { type: "text", doc: "Who asked for it" },
      validation: { type: "text", doc: "How to tell that it holds" },
      notes: { type: "text", doc: "Anything else" },
    },
    destroys: true,
    load: async () => (await import("../handlers/outside/requirement.ts")).requirement,
  }),
];
