import { type Command, command } from "../command.ts";

const preferences = () => import("../handlers/settings/preferences.ts");
const providers = () => import("../handlers/settings/providers.ts");
const guide = () => import("../handlers/settings/guide.ts");

const global = { type: "flag", doc: "Write your own file, not the project's" } as const;

export const SETTINGS_COMMANDS: Command[] = [
  command({
    name: "model",
    group: "Settings",
    summary: "Show or switch the default model",
    args: { name: { type: "text", positional: true, doc: "provider/id, or a part of it" } },
    load: async () => (await providers()).model,
  }),
  command({
    name: "keys",
    group: "Settings",
    summary: "Manage the keys of providers and tools",
    args: {
      action: {
        type: "text",
        positional: true,
        choices: ["list", "add", "rotate", "remove", "test", "doctor"],
        doc: "What to do (default: list). add and rotate ask for the key, or read standard input",
      },
      name: { type: "text", positional: true, doc: "Such as anthropic or brave" },
    },
    destroys: true,
    forPeople: true,
    load: async () => (await import("../handlers/settings/keys.ts")).keys,
  }),
  command({
    name: "prefs",
    group: "Settings",
    summary: "Show or change a preference; with no key, choose one",
    args: {
      key: { type: "text", positional: true, doc: "Such as budget_ceiling" },
      value: { type: "texts", positional: true, doc: "Its new value, as YAML" },
      unset: { type: "flag", doc: "Remove it" },
      global,
    },
    forPeople: true,
    load: async () => (await preferences()).prefs,
  }),
  command({
    name: "show-config",
    group: "Settings",
    summary: "The settings in force, and where each came from",
    args: { all: { type: "flag", doc: "Those at their default too" } },
    load: async () => (await preferences()).showConfig,
  }),
  command({
    name: "mode",
    group: "Settings",
    summary: "Show or switch the defaults: solo pushes deliveries, and team pushes milestone branches",
    args: { value: { type: "text", positional: true, choices: ["solo", "team"], doc: "The mode" }, global },
    load: async () => (await preferences()).mode,
  }),
  command({
    name: "language",
    group: "Settings",
    summary: "Show or set the language that models answer in",
    args: { value: { type: "texts", positional: true, doc: "A language, or off" } },
    load: async () => (await preferences()).language,
  }),
  command({
    name: "fast",
    group: "Settings",
    summary: "Toggle OpenAI's priority tier, which costs more",
    args: {
      value: {
        type: "text",
        positional: true,
        choices: ["on", "off", "flex", "status"],
        doc: "flex is slower and cheaper",
      },
    },
    load: async () => (await preferences()).fast,
  }),
  command({
    name: "widget",
    group: "Settings",
    summary: "Set the size of the chat's live widget, or go to the next",
    args: { value: { type: "text", positional: true, choices: ["full", "small", "min", "off"], doc: "The size" } },
    load: async () => (await preferences()).widget,
  }),
  command({
    name: "update",
    aliases: ["upgrade"],
    group: "Settings",
    summary: "Update gsd from where this copy came from",
    args: {
      models: { type: "flag", doc: "Refresh the list of models and their prices instead" },
      from: { type: "text", doc: "Another git URL, for a copy that is not a clone" },
    },
    forPeople: true,
    load: async () => (await import("../handlers/settings/update.ts")).update,
  }),
  command({
    name: "completions",
    group: "Settings",
    summary: "Print the script that completes gsd's commands in your shell",
    args: {
      shell: { type: "text", positional: true, required: true, choices: ["bash", "zsh", "fish"], doc: "The shell" },
      line: { type: "text", doc: "Print the completions of this command line instead; the script calls it" },
    },
    load: async () => (await guide()).completions,
  }),
  command({
    name: "help",
    group: "Settings",
    summary: "The commands by group, or one command's arguments",
    args: { topic: { type: "text", positional: true, doc: "A command, a group, or full" } },
    load: async () => (await guide()).help,
  }),
];
