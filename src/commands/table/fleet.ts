import { type Command, command } from "../command.ts";
import { MODEL } from "./arguments.ts";

export const FLEET: Command[] = [
  command({
    name: "worker",
    group: "Build",
    summary: "Build and check tasks on this machine for runs that have the same --fleet",
    args: {
      jobs: { type: "count", doc: "Sessions at once, and as many checks (default 4)" },
      name: { type: "text", doc: "What the dashboard calls this machine (default: its host name)" },
      model: { type: "text", doc: "The model to use here, whichever the run asks for" },
      thinking: MODEL.thinking,
    },
    runsAgents: true,
    forPeople: true,
    load: async () => (await import("../handlers/worker.ts")).worker,
  }),
];
