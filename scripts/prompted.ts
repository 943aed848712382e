/** Writes the command table's entries for the prompt-driven commands, so that start-up reads no workflow file. */
import { execFileSync } from "node:child_process";
import { globSync, writeFileSync } from "node:fs";
import type { Argument } from "../src/commands/command.ts";
import type { Param } from "../src/workflow/definition/model.ts";
import { loadWorkflow } from "../src/workflow/library.ts";

const FILE = "src/commands/table/prompted.json";

const camel = (name: string): string => name.replace(/_(.)/g, (_, letter) => letter.toUpperCase());

function argumentOf({ doc, choices, default: fallback }: Param): Argument {
  if (typeof fallback === "boolean") return { type: "flag", doc };
  return { type: "text", doc: fallback ? `${doc} (default ${fallback})` : doc, ...(choices && { choices }) };
}

export const promptedCommands = (): object[] =>
  [...globSync("workflows/commands/*").sort(), "workflows/spike.md"].map((path) => {
    const { name, description, params } = loadWorkflow({ path });
    const words = params.find(({ positional }) => positional)?.doc ?? "list, status or continue, for its runs";
    const flags = params.filter(({ positional }) => !positional);
    const entries = flags.map((param) => [camel(param.name), argumentOf(param)]);
    return { name, summary: description, words, flags: Object.fromEntries(entries) };
  });

if (import.meta.main) {
  writeFileSync(FILE, JSON.stringify(promptedCommands()));
  execFileSync("biome", ["format", "--write", FILE]);
}
