/** Merges the defaults, the mode's defaults, the global file and the project's. */
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { unique } from "../core/text.ts";
import { gsdHome, readText } from "./paths.ts";
import { type InertKey, type Place, type PreferenceFile, parsePreferences } from "./preference-file.ts";
import {
  ADDITIVE,
  BLOCKS,
  BY_NAME,
  MODE_DEFAULTS,
  PROJECT_ONLY,
  type Preferences,
  SETTINGS,
  type SettingKey,
} from "./settings/table.ts";

export { parsePreferences };

/** A list that both files add to has the project's place. */
export type Origin = "default" | "mode" | Place;

export interface LoadedPreferences {
  values: Preferences;
  /** What the project's own file sets. */
  ofProject: Partial<Preferences>;
  origins: Record<SettingKey, Origin>;
  /** The accepted keys that were set and have no effect. */
  inert: InertKey[];
  warnings: string[];
}

/** The global file, or that of the project at `root`. */
export type Scope = "global" | { root: string };

/** The file that is read, and so the one to write: a new one under the usual name would hide it. */
export function preferencesFile(scope: Scope): string {
  const folder = scope === "global" ? gsdHome() : join(scope.root, ".gsd");
  const usual = join(folder, "PREFERENCES.md");
  const oldest = scope === "global" ? [join(homedir(), ".pi/agent/gsd-preferences.md")] : [];
  return [usual, join(folder, "preferences.md"), ...oldest].find(existsSync) ?? usual;
}

const isUnder = (key: string, group: string): boolean => `${key}.`.startsWith(`${group}.`);

const read = (file: string): PreferenceFile => parsePreferences(file, readText(file) ?? "");

function merged(key: string, inherited: unknown, own: unknown): unknown {
  if (!Array.isArray(inherited) || !Array.isArray(own)) return own ?? inherited;
  if (BY_NAME.includes(key)) return [...new Map([...inherited, ...own].map((hook) => [hook.name, hook])).values()];
  return ADDITIVE.includes(key) ? unique([...inherited, ...own]) : own;
}

/** Without `root`, the project's file is left out. */
export function loadPreferences(root: string | undefined): LoadedPreferences {
  const global = read(preferencesFile("global"));
  const project = root && join(root, ".gsd") !== gsdHome() ? read(preferencesFile({ root })) : parsePreferences("", "");
  const replaced = BLOCKS.filter((block) => Object.keys(project.values).some((key) => isUnder(key, block)));
  const mode = project.values.mode ?? global.values.mode;
  const warnings = [...global.warnings, ...project.warnings];
  const [values, origins]: [Record<string, unknown>, Record<string, Origin>] = [{}, {}];
  for (const key of Object.keys(SETTINGS) as SettingKey[]) {
    const isProjectOnly = PROJECT_ONLY.some((group) => isUnder(key, group));
    const place = global.places[key];
    if (isProjectOnly && place) warnings.push(`${place.file}:${place.line}: ${key} counts only in a project's file.`);
    const inherits = !isProjectOnly && !replaced.some((block) => isUnder(key, block));
    const ofMode = mode && MODE_DEFAULTS[mode][key];
    const set = merged(key, inherits ? global.values[key] : undefined, project.values[key]);
    values[key] = set ?? ofMode ?? SETTINGS[key].fallback;
    origins[key] = project.places[key] ?? (inherits ? place : undefined) ?? (ofMode === undefined ? "default" : "mode");
  }
  return {
    values: values as Preferences,
    ofProject: project.values,
    origins: origins as Record<SettingKey, Origin>,
    inert: [...global.inert, ...project.inert],
    warnings: unique(warnings),
  };
}
