import { type Command, command } from "../command.ts";
import { milestone, reason } from "./arguments.ts";

const reading = () => import("../handlers/reading.ts");
const decisions = () => import("../handlers/decisions.ts");
const care = () => import("../handlers/care.ts");

export const DECIDE: Command[] = [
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
    summary: "Accept this project's sandbox settings and MCP servers",
    args: {},
    forPeople: true,
    load: async () => (await care()).trust,
  }),
];
