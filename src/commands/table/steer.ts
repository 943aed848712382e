import { CLASSIFICATIONS } from "../../store/notes.ts";
import { type Command, command } from "../command.ts";
import { MODEL } from "./arguments.ts";

const milestones = () => import("../handlers/steer/milestones.ts");
const notes = () => import("../handlers/steer/notes.ts");
const advice = () => import("../handlers/steer/advice.ts");

const words = (doc: string) => ({ type: "texts", positional: true, doc }) as const;
const milestone = { type: "text", positional: true, required: true, doc: "Such as M002" } as const;
const which = { type: "text", doc: "The milestone (default: the one in hand)" } as const;
const reason = { type: "text", doc: "Why" } as const;
const note = { type: "text", doc: "Advice for the model" } as const;

export const STEER: Command[] = [
  command({
    name: "discuss",
    group: "Steer",
    summary: "Be interviewed about what a milestone or slice leaves open",
    args: {
      unit: { type: "text", positional: true, doc: "Such as M001 or M001/S02 (default: the milestone in hand)" },
      topic: words("What is on your mind"),
      milestone: { type: "text", doc: "The milestone, as a flag" },
      slice: { type: "text", doc: "The slice, as a flag" },
      ...MODEL,
    },
    runsAgents: true,
    load: async () => (await import("../handlers/interviews.ts")).discuss,
  }),
  command({
    name: "steer",
    group: "Steer",
    summary: "Tell the running workers and all later ones, and have the plan revised",
    args: {
      text: { ...words("What to do differently"), required: true },
      soft: { type: "flag", doc: "Only tell them; leave the plan" },
      milestone: which,
    },
    load: async () => (await notes()).steer,
  }),
  command({
    name: "uat-ask",
    group: "Steer",
    summary: "Add a point that a person must judge before a milestone is delivered",
    args: { text: { ...words("What to judge"), required: true }, milestone: which },
    load: async () => (await notes()).uatAsk,
  }),
  command({
    name: "capture",
    group: "Steer",
    summary: "Jot down a thought without disturbing the run; with none, list them",
    args: { text: words("The thought") },
    load: async () => (await notes()).capture,
  }),
  command({
    name: "triage",
    group: "Steer",
    summary: "Have your captures sorted into work, advice and backlog",
    args: {
      capture: { type: "count", positional: true, doc: "One to sort yourself, with no model" },
      as: {
        type: "text",
        positional: true,
        choices: [...CLASSIFICATIONS, "done"],
        doc: "done closes a delivered quick task's",
      },
      why: reason,
      ...MODEL,
    },
    runsAgents: true,
    destroys: true,
    variant: ({ capture }) => ({ runsAgents: capture === undefined }),
    load: async () => (await import("../handlers/steer/triage.ts")).triage,
  }),
  command({
    name: "queue",
    group: "Steer",
    summary: "List, add and order the milestones to come",
    args: {
      action: {
        type: "text",
        positional: true,
        choices: ["list", "add", "move", "order", "after", "research", "no-research"],
        doc: "What to do (default: list)",
      },
      what: words(
        "add: a spec file or an idea. move: a milestone and its place, from 1. order: the milestones to come first. after: a milestone and those that it waits for. research, no-research: a milestone",
      ),
      quick: { type: "flag", doc: "Add it as a quick task" },
    },
    load: async () => (await milestones()).queue,
  }),
  command({
    name: "backlog",
    group: "Steer",
    summary: "Keep ideas for later, and promote them to milestones",
    args: {
      action: {
        type: "text",
        positional: true,
        choices: ["list", "add", "promote", "remove"],
        doc: "What to do (default: list)",
      },
      what: words("add: the idea. promote, remove: its number"),
    },
    load: async () => (await notes()).backlog,
  }),
  command({
    name: "rethink",
    group: "Steer",
    summary: "Talk the queue over, and reorder, park, discard or add milestones",
    args: { text: words("What has changed"), ...MODEL },
    runsAgents: true,
    destroys: true,
    load: async () => (await advice()).rethink,
  }),
  command({
    name: "do",
    group: "Steer",
    summary: "Say what you want, and get the command for it",
    args: { text: { ...words("What you want"), required: true }, ...MODEL },
    runsAgents: true,
    destroys: true,
    load: async () => (await advice()).route,
  }),
  command({
    name: "dispatch",
    group: "Steer",
    summary: "Run one phase now",
    args: {
      phase: {
        type: "text",
        positional: true,
        required: true,
        choices: ["research", "plan", "execute", "complete", "validate", "reassess", "uat", "replan"],
        doc: "The phase",
      },
      milestone: { ...milestone, required: false },
      note,
      ...MODEL,
    },
    runsAgents: true,
    load: async () => (await import("../handlers/steer/interject.ts")).dispatch,
  }),
  command({
    name: "park",
    group: "Steer",
    summary: "Set a milestone aside, with all its work",
    args: { milestone: { ...milestone, required: false }, reason },
    load: async () => (await milestones()).park,
  }),
  command({
    name: "unpark",
    group: "Steer",
    summary: "Put a parked milestone back in the queue",
    args: { milestone: { ...milestone, required: false } },
    load: async () => (await milestones()).unpark,
  }),
  command({
    name: "discard",
    group: "Steer",
    summary: "Give up an unfinished milestone",
    args: { milestone, reason },
    destroys: true,
    load: async () => (await milestones()).discard,
  }),
  command({
    name: "undo",
    group: "Steer",
    summary: "Revert the last task that landed, or the last delivery",
    args: { force: { type: "flag", doc: "The same as --yes" }, note },
    destroys: true,
    load: async () => (await milestones()).undo,
  }),
  command({
    name: "undo-task",
    group: "Steer",
    summary: "Revert and reopen a task, and those built on it",
    args: { unit: { ...milestone, doc: "Such as S01/T02" }, note },
    destroys: true,
    load: async () => (await milestones()).undoTask,
  }),
  command({
    name: "reset-slice",
    group: "Steer",
    summary: "Revert and reopen a whole slice, and what was built on it",
    args: { unit: { ...milestone, doc: "Such as S02" }, note },
    destroys: true,
    load: async () => (await milestones()).resetSlice,
  }),
];
