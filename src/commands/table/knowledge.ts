import { MEMORY_KINDS } from "../../core/memory.ts";
import { RATINGS } from "../../core/routing.ts";
import { RELATIONS } from "../../memory/graph.ts";
import { type Command, command } from "../command.ts";

const memory = () => import("../handlers/knowledge/memory.ts");
const maps = () => import("../handlers/knowledge/maps.ts");
const routing = () => import("../handlers/knowledge/routing.ts");
const skills = () => import("../handlers/knowledge/skills.ts");

const action = <const Choices extends readonly string[]>(choices: Choices) =>
  ({ type: "text", positional: true, choices, doc: `What to do (default: ${choices[0]})` }) as const;

export const KNOWLEDGE: Command[] = [
  command({
    name: "knowledge",
    group: "Knowledge",
    summary: "Add a rule, pattern, lesson or decision, or list them",
    args: {
      kind: { type: "text", positional: true, choices: MEMORY_KINDS, doc: "What it is" },
      text: { type: "texts", positional: true, doc: "What to remember. Without it, those of that kind are listed" },
      why: { type: "text", doc: "The reason or cause" },
      scope: { type: "text", doc: "Where it applies" },
      choice: { type: "text", doc: "For a decision, what was chosen" },
      when: { type: "text", doc: "For a decision, its occasion, such as M002 (default: today)" },
      revisable: { type: "text", doc: "For a decision, whether it may be revisited (default: Yes)" },
      madeBy: { type: "text", choices: ["human", "agent", "collaborative"], doc: "For a decision, whose it is" },
    },
    load: async () => (await memory()).knowledge,
  }),
  command({
    name: "memory",
    group: "Knowledge",
    summary: "Search, show and forget what the project remembers",
    args: {
      action: action(["list", "query", "search", "show", "forget", "stats"]),
      words: { type: "texts", positional: true, doc: "The words to search for, or the ids to show or forget" },
      limit: { type: "count", doc: "The most to list (default 20)" },
    },
    load: async () => (await memory()).memory,
  }),
  command({
    name: "extract-learnings",
    group: "Knowledge",
    summary: "Gather a milestone's decisions, lessons, patterns and surprises",
    args: { milestone: { type: "text", positional: true, doc: "The milestone (default: the last)" } },
    load: async () => (await memory()).extractLearnings,
  }),
  command({
    name: "graph",
    aliases: ["graphify"],
    group: "Knowledge",
    summary: "How plans, files and memories are linked",
    args: {
      action: action(["status", "build", "query", "diff"]),
      term: { type: "texts", positional: true, doc: "For query: words, an id or a path" },
      budget: { type: "count", doc: "The size of a query's answer, in tokens (default 4000)" },
      depth: { type: "count", doc: "How many links a query follows (default 1)" },
      relation: { type: "text", choices: RELATIONS, doc: "The only kind of link that a query follows" },
      snapshot: { type: "flag", doc: "For build: have diff compare with the build before this one" },
    },
    load: async () => (await maps()).graph,
  }),
  command({
    name: "codebase",
    group: "Knowledge",
    summary: "Write .gsd/CODEBASE.md, a map of the files that keeps your descriptions",
    args: { action: action(["stats", "generate", "update"]) },
    load: async () => (await maps()).codebase,
  }),
  command({
    name: "skills",
    group: "Knowledge",
    summary: "List skills, suggest some for this project, or install one",
    args: {
      action: action(["list", "suggest", "install"]),
      names: { type: "texts", positional: true, doc: "Bundled skills or folders (default: all that are suggested)" },
      global: { type: "flag", doc: "Install for all projects" },
    },
    load: async () => (await skills()).skills,
  }),
  command({
    name: "skill-health",
    group: "Knowledge",
    summary: "How often each skill is used, and how those sessions went",
    args: {
      name: { type: "text", positional: true, doc: "One skill, with its latest uses" },
      declining: { type: "flag", doc: "Only those whose sessions fail or grow" },
      stale: { type: "count", doc: "Only those not used for this many days" },
    },
    load: async () => (await skills()).skillHealth,
  }),
  command({
    name: "surface",
    group: "Knowledge",
    summary: "Show or hide the skills, optional tools and extensions that models are offered",
    args: {
      action: action(["list", "hide", "show", "reset"]),
      names: { type: "texts", positional: true, doc: "Skills, tools or extensions" },
      global: { type: "flag", doc: "For all projects" },
    },
    load: async () => (await skills()).surface,
  }),
  command({
    name: "profile",
    group: "Settings",
    summary: "List the routing profiles and each stage's model, or switch profile",
    args: {
      name: { type: "text", positional: true, doc: "A profile, `auto` for the best that your logins allow, or `off`" },
      project: { type: "flag", doc: "For this project only" },
    },
    load: async () => (await routing()).profile,
  }),
  command({
    name: "rate",
    group: "Settings",
    summary: "Say whether the last task's model was more than it needed, right, or too weak",
    args: {
      rating: {
        type: "text",
        positional: true,
        required: true,
        choices: [...RATINGS, "reset"],
        doc: "`reset` forgets all outcomes and ratings",
      },
    },
    load: async () => (await routing()).rate,
  }),
];
