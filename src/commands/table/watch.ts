import { type Command, command } from "../command.ts";
import { milestone } from "./arguments.ts";

const reading = () => import("../handlers/reading.ts");
const care = () => import("../handlers/care.ts");

export const WATCH: Command[] = [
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
    load: async () => (await import("../handlers/query.ts")).query,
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
    load: async () => (await import("../handlers/diff.ts")).diff,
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
];
