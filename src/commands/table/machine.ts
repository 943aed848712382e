import { type Command, command } from "../command.ts";

export const MACHINE: Command[] = [
  command({
    name: "setup",
    aliases: ["config", "onboarding"],
    group: "Settings",
    summary: "Choose a provider and a model, or install rules, agents and schedules",
    args: {
      target: { type: "text", positional: true, doc: "install, uninstall, backups, report, or a component" },
      names: { type: "texts", positional: true, doc: "Only these components" },
      step: { type: "text", choices: ["provider", "model", "keys"], doc: "Only this step of the wizard" },
      with: { type: "text", doc: "Also install these components, separated by commas" },
      without: { type: "text", doc: "Remove these, and leave them out from now on" },
      profile: { type: "text", doc: "The routing profile (default: yours, or the best that your logins allow)" },
      project: { type: "flag", doc: "Install into this project, not your home folder" },
      dryRun: { type: "flag", doc: "Show the plan and change nothing" },
      yes: { type: "flag", doc: "Install without asking" },
    },
    forPeople: true,
    destroys: true,
    load: async () => (await import("../handlers/machine/setup.ts")).setup,
  }),
];
