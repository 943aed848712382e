import { type Command, command } from "../command.ts";

const care = () => import("../handlers/care.ts");

export const MAINTAIN: Command[] = [
  command({
    name: "doctor",
    group: "Maintain",
    summary: "Check the machine, the settings and the store",
    args: {
      fix: { type: "flag", doc: "Mend what can be mended without loss" },
      noModel: { type: "flag", doc: "Do not check the model and its login, which is quicker" },
      machine: { type: "flag", doc: "Check disks, load, open chats, orphaned processes and containers instead" },
    },
    load: async () => (await care()).doctor,
  }),
  command({
    name: "forensics",
    group: "Maintain",
    summary: "What went wrong in past runs, and where to read more",
    args: {
      issue: { type: "text", doc: "Report it to gsd's makers under this title, once you have seen the text" },
      repo: { type: "text", doc: "Where to, as owner/name (default: where this copy came from)" },
      anyway: { type: "flag", doc: "File it although forensics_dedup finds others like it" },
    },
    destroys: true,
    variant: ({ issue }) => ({ forPeople: issue !== undefined }),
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
    summary: "List idle and merged worktrees, stale build output, old logs and delivered transcripts",
    args: {
      apply: { type: "flag", doc: "Delete them" },
      machine: {
        type: "flag",
        doc: "Every project's side worktrees, orphaned processes, exited containers and old images instead",
      },
      ifFreeBelow: { type: "text", doc: "Only with fewer gigabytes free than this; config is machine.disk_warn_gb" },
    },
    load: async () => (await import("../handlers/machine/cleanup.ts")).cleanup,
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
    destroys: true,
    load: async () => (await import("../handlers/worktree.ts")).worktree,
  }),
];
