/** What `gsd setup <name>` can install. */
import { globSync } from "node:fs";
import { join } from "node:path";
import { agentDir, PACKAGE_DIR, readText } from "../../config/paths.ts";
import { loadPreferences, preferencesFile } from "../../config/preferences.ts";
import { UserError } from "../../core/stops.ts";
import { withCatalog } from "../detect.ts";
import { claude, codex } from "../other-agents.ts";
import { readManifest } from "./manifest.ts";
import { blockItem, fileItem, type Item } from "./parts.ts";
import { schedule } from "./schedules.ts";

export interface Wishes {
  cwd: string;
  /** With `--project`: the project to install into, in place of the user's home. */
  root?: string;
  /** A routing profile. */
  profile?: string;
  /** For a line that the user should read after the plan, such as a next step. */
  note(text: string): void;
}

export interface Component {
  summary: string;
  /** Installed unless it is turned off. The others wait to be asked for, and are then kept up to date. */
  isDefault?: boolean;
  /** It takes `--project`. */
  hasProjectForm?: boolean;
  /** Only reads. */
  items(wishes: Wishes): Item[] | Promise<Item[]>;
  /** Called after its files have been written, or before they are removed. */
  activate?(isOn: boolean, wishes: Wishes): void;
}

const SOURCE = join(PACKAGE_DIR, "prompts/machine");
const source = (name: string): string => readText(join(SOURCE, name)) ?? "";

const rules: Component = {
  summary: "Working rules for every chat",
  isDefault: true,
  items() {
    // Pi reads only the first of these that exists.
    const files = ["AGENTS.md", "CLAUDE.md"].map((name) => join(agentDir(), name));
    return [blockItem(files.find(readText) ?? join(agentDir(), "AGENTS.md"), "rules", source("rules.md"))];
  },
};

const agents: Component = {
  summary: "Subagents for failed CI runs, issue triage and second opinions",
  isDefault: true,
  items: () =>
    globSync("agents/*.md", { cwd: SOURCE })
      .sort()
      .map((name) => fileItem(join(agentDir(), name), source(name))),
};

const profile: Component = {
  summary: "The best routing profile that your logins allow",
  isDefault: true,
  async items({ profile: name, note }) {
    const { values } = loadPreferences(undefined);
    if (values.profile && !name) return readManifest().entries.filter(({ component }) => component === "profile");
    const chosen = await withCatalog((catalog) => catalog.profile(name ?? "auto"));
    if (chosen?.missing.length)
      throw new UserError(`${name} needs ${chosen.missing.join(" and ")}. Log in with \`gsd setup\`.`);
    if (!chosen)
      note("No routing profile fits your logins, so one model does everything. `gsd profile` shows what each needs.");
    const place = { kind: "preference" as const, key: ["profile"] };
    return chosen ? [{ path: preferencesFile("global"), place, value: chosen.name, isDemanded: true }] : [];
  },
};

export const COMPONENTS: Record<string, Component> = {
  rules,
  agents,
  profile,
  codex,
  claude,
  cleanup: schedule("cleanup", "cleanup --machine --apply"),
  "secret-sweep": schedule("secret-sweep", "secret-sweep"),
  "disk-growth": schedule("disk-growth", "doctor --machine", true),
};
