/** What set-up installs unless it is told not to. */
import { globSync } from "node:fs";
import { join } from "node:path";
import { preferencesFile } from "../../config/edit.ts";
import { agentDir, PACKAGE_DIR, readText } from "../../config/paths.ts";
import { loadPreferences } from "../../config/preferences.ts";
import { UserError } from "../../core/stops.ts";
import { withCatalog } from "../detect.ts";
import type { Component } from "./components.ts";
import { readManifest } from "./manifest.ts";
import { blockItem, fileItem } from "./parts.ts";

const SOURCE = join(PACKAGE_DIR, "prompts/machine");
const source = (name: string): string => readText(join(SOURCE, name)) ?? "";

export const rules: Component = {
  summary: "Working rules for every chat",
  isDefault: true,
  items() {
    // Pi reads only the first of these that exists.
    const files = ["AGENTS.md", "CLAUDE.md"].map((name) => join(agentDir(), name));
    return [blockItem(files.find(readText) ?? join(agentDir(), "AGENTS.md"), "rules", source("rules.md"))];
  },
};

export const agents: Component = {
  summary: "Subagents for failed CI runs, issue triage and second opinions",
  isDefault: true,
  items: () =>
    globSync("agents/*.md", { cwd: SOURCE })
      .sort()
      .map((name) => fileItem(join(agentDir(), name), source(name))),
};

export const profile: Component = {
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
