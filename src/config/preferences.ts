import { join } from "node:path";
import { closest, distance } from "fastest-levenshtein";
import { Check } from "typebox/schema";
import { isMap, isNode, LineCounter, parseDocument } from "yaml";
import { UserError } from "../core/stops.ts";
import { listed, unique } from "../core/text.ts";
import { gsdHome, readText } from "./paths.ts";
import { ADDITIVE, INERT, type Preferences, SETTINGS, type SettingKey } from "./settings/table.ts";

export interface LoadedPreferences {
  values: Preferences;
  /** What the project's own file sets. */
  ofProject: Partial<Preferences>;
  warnings: string[];
}

const KNOWN = [...Object.keys(SETTINGS), ...INERT];
const GROUPS = new Set(KNOWN.flatMap((key) => [...key.matchAll(/\./g)].map(({ index }) => key.slice(0, index))));
const isSetting = (key: string): key is SettingKey => Object.hasOwn(SETTINGS, key);

/** The YAML of a preferences file, with each line where it was, so that errors can name it. */
function yamlOf(file: string, text: string): string {
  const opening = /^\s*---[ \t]*\n/.exec(text)?.[0];
  if (opening) {
    const end = text.slice(opening.length).search(/^---[ \t]*$/m);
    if (end < 0) throw new UserError(`${file}:1: the front matter is never closed. End it with a line of ---.`);
    return opening.replace(/[^\n]/g, "") + text.slice(opening.length, opening.length + end);
  }
  // With no front matter, each "## Section" is a key. A file of bare YAML is read as it is.
  if (!/^## /m.test(text)) return /^[\w.]+:/m.test(text) ? text : "";
  let inSection = false;
  const convert = (line: string): string => {
    const heading = /^## +(.+?)\s*$/.exec(line)?.[1];
    inSection ||= heading !== undefined;
    if (heading) return `${JSON.stringify(heading.toLowerCase().replace(/\s+/g, "_"))}:`;
    return inSection && !line.startsWith("```") ? `  ${line.replace(/^(\s*)[-*] (?=[\w.]+:)/, "$1")}` : "";
  };
  return text.split("\n").map(convert).join("\n");
}

function suggestionFor(key: string): string | undefined {
  const plain = key.toLowerCase().replace(/[- ]/g, "_");
  const nearest = closest(plain, [...KNOWN, ...GROUPS]);
  if (distance(plain, nearest) <= (plain.length > 8 ? 2 : 1)) return nearest;
  return Object.keys(SETTINGS).find(
    (known) => known.split(".").at(-1) === plain.split(".").at(-1) && !known.startsWith("sandbox."),
  );
}

export function parsePreferences(file: string, text: string): { values: Partial<Preferences>; warnings: string[] } {
  const lineCounter = new LineCounter();
  const document = parseDocument(yamlOf(file, text), { lineCounter, prettyErrors: false });
  const at = (offset = 0): string => `${file}:${lineCounter.linePos(offset).line}`;
  const [error] = document.errors;
  if (error) throw new UserError(`${at(error.pos[0])}: ${error.message}. Correct the YAML there.`);
  const values: Record<string, unknown> = {};
  const warnings: string[] = [];
  const inert: string[] = [];

  const read = (node: unknown, prefix: string): void => {
    if (!isNode(node) || node.toJSON() === null) return;
    if (!isMap(node)) {
      throw new UserError(`${at(node.range?.[0])}: ${prefix.slice(0, -1) || "the file"} must hold "key: value" lines.`);
    }
    for (const pair of node.items) {
      const key = prefix + String(pair.key);
      const place = at(isNode(pair.key) ? pair.key.range?.[0] : 0);
      if (GROUPS.has(key)) read(pair.value, `${key}.`);
      else if (INERT.includes(key)) inert.push(key);
      else if (isSetting(key)) {
        const value: unknown = isNode(pair.value) ? pair.value.toJS(document) : null;
        if (value === null) continue;
        if (!Check(SETTINGS[key].schema, value)) {
          throw new UserError(`${place}: ${key} must be ${SETTINGS[key].expects}, not ${JSON.stringify(value)}.`);
        }
        values[key] = value;
      } else {
        const suggestion = suggestionFor(key);
        if (suggestion) throw new UserError(`${place}: there is no preference "${key}". Did you mean "${suggestion}"?`);
        warnings.push(`${place}: the unknown preference "${key}" is ignored.`);
      }
    }
  };
  try {
    read(document.contents, "");
  } catch (failure) {
    // The YAML library reports a bad alias only when the value is read.
    throw failure instanceof ReferenceError
      ? new UserError(`${file}: ${failure.message}. Quote values that start with *.`)
      : failure;
  }
  if (inert.length > 0) warnings.push(`${file}: no effect in this version: ${listed(inert)}.`);
  return { values, warnings };
}

function readFolder(folder: string): ReturnType<typeof parsePreferences> {
  for (const name of ["PREFERENCES.md", "preferences.md"]) {
    const text = readText(join(folder, name));
    if (text !== undefined) return parsePreferences(join(folder, name), text);
  }
  return { values: {}, warnings: [] };
}

/** Defaults, then the global file, then the project's. Without `root`, the project's is left out. */
export function loadPreferences(root: string | undefined): LoadedPreferences {
  const global = readFolder(gsdHome());
  const project = root ? readFolder(join(root, ".gsd")) : { values: {}, warnings: [] };
  const defaults = Object.fromEntries(Object.entries(SETTINGS).map(([key, { fallback }]) => [key, fallback]));
  const both = ADDITIVE.map((key) => [key, unique([global.values[key] ?? [], project.values[key] ?? []].flat())]);
  const values = { ...defaults, ...global.values, ...project.values, ...Object.fromEntries(both) };
  return { values, ofProject: project.values, warnings: unique([...global.warnings, ...project.warnings]) };
}
