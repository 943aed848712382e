/** Writes the reference pages from the command table and the preferences schema. */
import { writeFileSync } from "node:fs";
import { type Argument, GROUPS } from "../src/commands/command.ts";
import { COMMON_FLAGS, labelOf, RUN_FLAGS } from "../src/commands/flags.ts";
import { synopsis } from "../src/commands/help.ts";
import { COMMANDS } from "../src/commands/table/all.ts";
import { ADDITIVE, INERT, SETTINGS } from "../src/config/settings/table.ts";

const NOTE = "<!-- Written by `npm run docs`. -->";
const code = (text: string): string => `\`${text}\``;
const row = (cells: string[]): string => `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`;
const table = (head: string[], rows: string[][]): string =>
  [row(head), row(head.map(() => "---")), ...rows.map(row)].join("\n");
const argumentTable = (args: Record<string, Argument>): string =>
  table(
    ["Argument", "Meaning"],
    Object.entries(args).map(([name, argument]) => [code(labelOf(name, argument)), argument.doc]),
  );

function commandsPage(): string[] {
  const sections = GROUPS.filter((group) => COMMANDS.some((command) => command.group === group)).flatMap((group) => [
    `## ${group}`,
    ...COMMANDS.filter((command) => command.group === group).flatMap((command, _, all) => {
      const { summary, args, aliases, runsAgents, forPeople } = command;
      const twin = all.find((other) => other.args === args);
      const notes = [
        aliases && `Also ${aliases.map(code).join(", ")}.`,
        runsAgents && "It takes the [run flags](#run-flags).",
        forPeople && "Only a person can run it.",
      ];
      const own =
        twin !== command && twin
          ? `Its arguments are those of ${code(twin.name)}.`
          : Object.keys(args).length > 0 && argumentTable(args);
      return [
        `### ${code(synopsis(command))}`,
        [`${summary}.`, ...notes].filter(Boolean).join(" "),
        ...(own ? [own] : []),
      ];
    }),
  ]);
  const intro =
    "Every command also works as `gsd headless <command>`; see [Headless](headless.md). In the chat, it is `/gsd <command>`.";
  return [
    "# Commands",
    NOTE,
    intro,
    argumentTable(COMMON_FLAGS),
    ...sections,
    "## Run flags",
    argumentTable(RUN_FLAGS),
  ];
}

function preferencesPage(): string[] {
  const rows = Object.entries(SETTINGS).map(([key, { expects, fallback, doc }]) => [
    code(key),
    expects,
    fallback === undefined ? "unset" : code(JSON.stringify(fallback)),
    doc,
  ]);
  return [
    "# Preferences",
    NOTE,
    "Preferences are the YAML front matter of `~/.gsd/PREFERENCES.md` and of the project's `.gsd/PREFERENCES.md`. A dot in a key below is a level of nesting.",
    "```yaml\n---\nbudget_ceiling: 20\nverification_commands: [npm run lint, npm test]\nmodels:\n  execution: { model: provider/small, fallbacks: [other/small] }\n  validation: provider/large\ngit:\n  worktree_include: [.env]\n---\n```",
    `The project's value replaces the global one, key by key. These lists are joined instead: ${ADDITIVE.map(code).join(", ")}. A project's ${code("sandbox")} keys apply only after ${code("gsd trust")}.`,
    "A syntax error, a wrong type or a near-miss of a known key stops the run and names the line. Any other unknown key is a warning.",
    table(["Key", "Type", "Default", "Meaning"], rows),
    "`GSD_HOME` moves `~/.gsd`, and `GSD_CODING_AGENT_DIR` moves `~/.gsd/agent`, which holds `models.json` and logins.",
    "## Keys with no effect",
    `These keys of GSD 2 are accepted with a warning: ${INERT.map(code).join(", ")}.`,
  ];
}

export const referencePages = (): Map<string, string> =>
  new Map(
    Object.entries({ "docs/commands.md": commandsPage(), "docs/preferences.md": preferencesPage() }).map(
      ([path, blocks]) => [path, `${blocks.join("\n\n")}\n`],
    ),
  );

if (import.meta.main) for (const [path, content] of referencePages()) writeFileSync(path, content);
