import { type Command, command } from "../command.ts";
import { MODEL } from "./arguments.ts";

export const TODO: Command[] = [
  command({
    name: "todo",
    group: "Build",
    summary: "Commit your edits, then plan or build TODO.md (also the command gtd)",
    args: {
      action: { type: "text", positional: true, choices: ["init"], doc: "Write a .gtdrc.json and its schema" },
      global: { type: "flag", doc: "With init: write it to ~/.config/gtd/" },
      dryRun: { type: "flag", doc: "Show the commits that a run would make, and change nothing" },
      quiet: { type: "flag", short: "q", doc: "Show only commits and warnings" },
      verbose: { type: "flag", short: "v", doc: "Show thinking and each tool call too" },
      ...MODEL,
      budget: { type: "number", doc: "Stop when this TODO.md has cost this many dollars, over all runs" },
    },
    runsAgents: true,
    load: async () => (await import("../handlers/todo.ts")).todo,
  }),
];
