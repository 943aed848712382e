import { type Command, command } from "../command.ts";

const imports = () => import("../handlers/imports.ts");

const APPROVAL = {
  preview: { type: "text", doc: "Apply the preview that had this SHA-256" },
  yes: { type: "flag", short: "y", doc: "Apply it without a preview" },
} as const;

export const FILES: Command[] = [
  command({
    name: "migrate",
    group: "Files",
    summary: "Import the .planning/ of GSD v1, after a preview",
    args: {
      path: { type: "text", positional: true, doc: "The project, or its .planning/ (default: this one)" },
      ...APPROVAL,
    },
    load: async () => (await imports()).migrate,
  }),
  command({
    name: "recover",
    group: "Files",
    summary: "Import what the markdown under .gsd/ says, after a preview",
    args: { ...APPROVAL },
    load: async () => (await imports()).recover,
  }),
  command({
    name: "rebuild",
    group: "Files",
    summary: "Write the markdown under .gsd/ again from the store, keeping what was edited",
    args: { what: { type: "text", positional: true, choices: ["markdown"], doc: "What to rebuild" } },
    load: async () => (await imports()).rebuild,
  }),
];
