import { type Command, command } from "../command.ts";
import { milestone } from "./arguments.ts";

const project = () => import("../handlers/look/project.ts");
const chat = () => import("../handlers/look/chat.ts");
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
  command({
    name: "visualize",
    group: "Watch",
    summary: "The dashboard: the tree, transcripts, activity, costs and the queue",
    args: { milestone: { ...milestone, positional: true } },
    needsChat: true,
    load: async () => (await project()).visualize,
  }),
  command({
    name: "progress",
    group: "Watch",
    summary: "Recent work, what needs you and what is next",
    args: {
      next: { type: "flag", doc: "Take the next step instead" },
      do: { type: "text", doc: "Pass this to `gsd do` instead" },
    },
    forwards: ({ next, do: text }) => (text ? ["do", "--", text] : next ? ["next"] : undefined),
    load: async () => (await project()).progress,
  }),
  command({
    name: "history",
    group: "Watch",
    summary: "The latest sessions, or their totals",
    args: {
      count: { type: "count", positional: true, doc: "How many (default 20)" },
      cost: { type: "flag", doc: "Totals by slice" },
      phase: { type: "flag", doc: "Totals by kind of unit" },
      model: { type: "flag", doc: "Totals by model" },
    },
    load: async () => (await project()).history,
  }),
  command({
    name: "stats",
    group: "Watch",
    summary: "The project's counts, proof, commits and timeline",
    args: {},
    load: async () => (await project()).stats,
  }),
  command({
    name: "usage",
    group: "Watch",
    summary: "The chat's tokens and how full its window is, and what all runs have cost",
    args: {},
    needsChat: true,
    load: async () => (await chat()).usage,
  }),
  command({
    name: "context",
    group: "Watch",
    summary: "What fills the chat's window",
    args: {},
    needsChat: true,
    load: async () => (await chat()).context,
  }),
  command({
    name: "session-report",
    group: "Watch",
    summary: "The work and cost since this chat, or the last run, began",
    args: { save: { type: "flag", doc: "Also write it to .gsd/reports" } },
    needsChat: true,
    load: async () => (await chat()).sessionReport,
  }),
  command({
    name: "sessions",
    group: "Watch",
    summary: "This folder's saved chats; choose one to continue",
    args: {},
    needsChat: true,
    load: async () => (await chat()).sessions,
  }),
  command({
    name: "notifications",
    group: "Watch",
    summary: "Deliveries, warnings, failures and questions since you last cleared them",
    args: {
      filter: {
        type: "text",
        positional: true,
        choices: ["error", "warning", "success", "info", "clear"],
        doc: "Only these, or clear them all",
      },
      count: { type: "count", doc: "How many (default 30)" },
    },
    load: async () => (await project()).notifications,
  }),
  command({
    name: "changelog",
    group: "Watch",
    summary: "gsd's release notes",
    args: { version: { type: "text", positional: true, doc: "Only this version" } },
    load: async () => (await project()).changelog,
  }),
];
