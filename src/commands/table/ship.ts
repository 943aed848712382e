/** Pull requests, trains and parallel milestones. */
import { FIELDS, KIND_NAMES, LABELS } from "../../core/publishing.ts";
import { type Command, command } from "../command.ts";
import { RUN } from "./arguments.ts";

const shipping = () => import("../handlers/ship/shipping.ts");

const base = { type: "text", doc: "The branch that it is for" } as const;
const dryRun = { type: "flag", doc: "Only show what would happen" } as const;

export const TRAIN_ACTIONS = [
  "status",
  "init",
  "fold",
  "planned",
  "eta",
  "concurrency",
  "gate",
  "ship",
  "close",
  "hook",
] as const;

export const SHIP: Command[] = [
  command({
    name: "ship",
    group: "Ship",
    summary: "Open a pull request for a milestone, with its proof table as the body",
    args: {
      milestone: { type: "text", positional: true, doc: "The milestone (default: the one last worked on)" },
      base,
      draft: FIELDS.draft,
      dryRun,
      force: { type: "flag", doc: "Send an unfinished milestone, as a draft" },
    },
    runsAgents: true,
    variant: ({ dryRun: isDry }) => ({ forPeople: !isDry }),
    load: async () => (await shipping()).ship,
  }),
  command({
    name: "pr-branch",
    group: "Ship",
    summary: "Copy this branch without its changes to plan files",
    args: { name: { type: "text", doc: "The copy's name (default: pr/<branch>)" }, base, dryRun },
    load: async () => (await shipping()).prBranch,
  }),
  command({
    name: "publish",
    group: "Ship",
    summary: "Write to GitHub, after a scan for secrets and local paths; or check a text",
    args: {
      kind: { type: "text", positional: true, required: true, choices: [...KIND_NAMES, "check"], doc: "What to do" },
      ...FIELDS,
      bodyFile: { type: "text", doc: "The text, from a file; - reads standard input" },
      file: { type: "text", doc: "The same as --body-file" },
      repo: { type: "text", doc: "Another repository, as owner/name" },
    },
    variant: ({ kind }) => ({ forPeople: kind !== "check" }),
    load: async () => (await shipping()).publish,
  }),
  command({
    name: "github-sync",
    group: "Ship",
    summary: "Mirror milestones, slices and tasks to GitHub, or count what is mirrored",
    args: {
      action: { type: "text", positional: true, choices: ["status", "bootstrap"], doc: "What to do (default: status)" },
    },
    variant: ({ action }) => ({ forPeople: action === "bootstrap" }),
    load: async () => (await shipping()).githubSync,
  }),
  command({
    name: "train",
    group: "Ship",
    summary: "Make several branches or pull requests one candidate, with one gate and one pull request",
    args: {
      action: { type: "text", positional: true, choices: TRAIN_ACTIONS, doc: "What to do (default: status)" },
      words: {
        type: "texts",
        positional: true,
        doc: "A branch or a pull request's number; for eta also a time, or clear; for hook, install or uninstall",
      },
      train: { type: "text", doc: "The train's branch, where several are open" },
      adopt: { type: "flag", doc: "init: use a branch that exists" },
      base,
      eta: { type: "text", doc: "fold, planned: when it will be ready, as +90m or an ISO time" },
      gate: { type: "text", doc: "status: how long a gate takes, as 90m" },
      all: { type: "flag", doc: "status: closed trains too" },
      label: { type: "text", choices: LABELS, doc: "ship: the release label (default: derived)" },
      title: { type: "text", doc: "ship: the title" },
      summaryFile: { type: "text", doc: "ship: a text to open the body with" },
      allowBehind: { type: "flag", doc: "ship: although the base has moved on" },
      dryRun,
      shipped: { type: "count", doc: "close: the pull request by which it shipped" },
      abandoned: { type: "flag", doc: "close: it will not ship" },
    },
    variant({ action, words, dryRun: isDry }) {
      const cancelsRuns = action === "fold" && words?.some((word) => /^#?\d+$/.test(word));
      return { forPeople: cancelsRuns || (action === "ship" && !isDry) || action === "hook" };
    },
    load: async () => (await import("../handlers/ship/train.ts")).train,
  }),
  command({
    name: "parallel",
    group: "Build",
    summary: "Build independent milestones side by side",
    args: {
      action: {
        type: "text",
        positional: true,
        choices: ["status", "start", "stop", "pause", "resume", "merge"],
        doc: "What to do (default: status)",
      },
      milestones: { type: "texts", positional: true, doc: "Which (default: all)" },
      ...RUN,
    },
    runsAgents: true,
    destroys: true,
    variant: ({ action }) => ({ runsAgents: action === "start" || action === "resume" || action === "merge" }),
    load: async () => (await import("../handlers/ship/parallel.ts")).parallel,
  }),
];
