/** Reads one `PREFERENCES.md`. */
import { closest, distance } from "fastest-levenshtein";
import { Check } from "typebox/schema";
import { isMap, isNode, LineCounter, parseDocument, visit } from "yaml";
import { UserError } from "../core/stops.ts";
import { listed } from "../core/text.ts";
import { INERT, type Preferences, RENAMED, SETTINGS, type SettingKey } from "./settings/table.ts";

export interface Place {
  file: string;
  line: number;
}

export type InertKey = Place & { key: string };

export interface PreferenceFile {
  values: Partial<Preferences>;
  places: Partial<Record<SettingKey, Place>>;
  inert: InertKey[];
  warnings: string[];
}

const KNOWN = [...Object.keys(SETTINGS), ...INERT, ...Object.keys(RENAMED)];
const GROUPS = new Set(KNOWN.flatMap((key) => [...key.matchAll(/\./g)].map(({ index }) => key.slice(0, index))));
const isSetting = (key: string): key is SettingKey => Object.hasOwn(SETTINGS, key);

/** Settings whose silent loss would cost money, or change where work goes or how it is checked. */
const WEIGHTY = /^(models\.|git\.isolation|verification_|budget_|per_unit_)/;
const YAML_LINE = /^(\s|[-*+] |["']?[\w.-]+["']?:(\s|$))/;

function nearMissOf(key: string): string | undefined {
  const plain = key.toLowerCase().replace(/[- ]/g, "_");
  const nearest = closest(plain, [...KNOWN, ...GROUPS]);
  return distance(plain, nearest) <= (plain.length > 8 ? 2 : 1) ? nearest : undefined;
}

/** The setting that a key would be at another level. */
const homeOf = (key: string, value: unknown): SettingKey | undefined =>
  Object.keys(SETTINGS)
    .filter(isSetting)
    .find(
      (known) =>
        !known.endsWith(".enabled") &&
        known.split(".").at(-1) === key.split(".").at(-1) &&
        Check(SETTINGS[known].schema, value),
    );

/** The YAML that a `## Section` holds, line for line. Where it has code blocks, the rest is prose. */
function sectionYaml([heading = "", ...body]: string[]): string {
  const key = heading.slice(3).trim().toLowerCase().replace(/\s+/g, "_");
  const hasBlocks = body.some((line) => line.startsWith("```"));
  const hasStructure = body.some((line) => line.trim() && YAML_LINE.test(line));
  let inBlock = false;
  const lines = body.map((line) => {
    if (line.startsWith("```")) inBlock = !inBlock;
    else if (hasBlocks) return inBlock ? line : "";
    else if (hasStructure ? YAML_LINE.test(line) : !/^([>#]|---|<!--)/.test(line)) {
      return line.replace(/^(\s*)[*+] /, "$1- ").replace(GROUPS.has(key) ? /^(\s*)- (?=[\w.]+:)/ : /^()/, "$1");
    }
    return "";
  });
  const [, ownKey] = /^([\w.-]+):/.exec(lines.find((line) => /^[^\s#]/.test(line)) ?? "") ?? [];
  if (ownKey && (ownKey === key || (!GROUPS.has(key) && (hasBlocks || KNOWN.includes(ownKey))))) {
    return ["", ...lines].join("\n");
  }
  const isKnown = KNOWN.includes(key) || GROUPS.has(key);
  return [`${JSON.stringify(key)}:`, ...(isKnown ? lines : []).map((line) => `  ${line}`)].join("\n");
}

/** The YAML documents of a file, each with its lines where they were, so that errors can name them. */
function documentsOf(file: string, text: string): string[] {
  if (text.includes("\0")) throw new UserError(`${file} is not UTF-8 text. Save it in UTF-8.`);
  // A title or a comment may stand above the front matter.
  const opening = /^\s*---[ \t]*\n|^(?:(?:# .*|<!--.*|[ \t]*)\n)+---[ \t]*\n(?=[\w.]+:)/.exec(text)?.[0];
  if (opening) {
    const end = text.slice(opening.length).search(/^---[ \t]*$/m);
    if (end < 0) throw new UserError(`${file}:1: the front matter is never closed. End it with a line of ---.`);
    return [opening.replace(/[^\n]/g, "") + text.slice(opening.length, opening.length + end)];
  }
  // With no front matter, each "## Section" is a key. A file of bare YAML is read as it is.
  const [head = "", section] = text.split(/^## /m);
  const keys = head.match(/^[\w.]+(?=:)/gm) ?? [];
  if (keys.some((key) => section === undefined || isSetting(key) || GROUPS.has(key))) return [text];
  const lines = text.split("\n");
  const starts = lines.flatMap((line, at) => (line.startsWith("## ") ? [at] : []));
  return starts.map((start, at) => "\n".repeat(start) + sectionYaml(lines.slice(start, starts[at + 1])));
}

function readInto(found: PreferenceFile, file: string, yaml: string): void {
  const lineCounter = new LineCounter();
  const document = parseDocument(yaml, { lineCounter, prettyErrors: false });
  const lineOf = (node: unknown): number => lineCounter.linePos((isNode(node) && node.range?.[0]) || 0).line;
  const [error] = document.errors;
  if (error) {
    throw new UserError(`${file}:${lineCounter.linePos(error.pos[0]).line}: ${error.message}. Correct the YAML there.`);
  }

  const readKey = (given: string, node: unknown, line: number): void => {
    const key = Object.hasOwn(RENAMED, given) ? (RENAMED[given] ?? given) : given;
    const at = `${file}:${line}`;
    if (key !== given) found.warnings.push(`${at}: ${given} is deprecated, and is read as ${key}.`);
    if (INERT.includes(key)) return void found.inert.push({ key, file, line });
    // A chat's ids are digits, and may be more than a number can hold.
    if (/^remote_questions\.(channel_id|allowed_users)$/.test(key) && isNode(node))
      visit(node, {
        Scalar: (_, id) => void (typeof id.value === "number" && Object.assign(id, { value: id.source })),
      });
    const value: unknown = isNode(node) ? node.toJS(document) : null;
    if (isSetting(key)) {
      // GSD 2 writes `{}` for some keys that are not set.
      if (value === null || (isMap(node) && node.items.length === 0)) return;
      if (!Check(SETTINGS[key].schema, value)) {
        throw new UserError(`${at}: ${key} must be ${SETTINGS[key].expects}, not ${JSON.stringify(value)}.`);
      }
      if (key !== given && key in found.values) return;
      Object.assign(found.values, { [key]: value });
      found.places[key] = { file, line };
      return;
    }
    const home = homeOf(key, value);
    const meant = nearMissOf(key) ?? (home && WEIGHTY.test(home) ? home : undefined);
    if (meant) throw new UserError(`${at}: there is no preference "${key}". Did you mean "${meant}"?`);
    found.warnings.push(`${at}: the unknown preference "${key}" is ignored.${home ? ` There is "${home}".` : ""}`);
  };
  const readGroup = (node: unknown, prefix: string): void => {
    if (!isNode(node) || node.toJSON() === null) return;
    if (!isMap(node)) {
      throw new UserError(
        `${file}:${lineOf(node)}: ${prefix.slice(0, -1) || "the file"} must hold "key: value" lines.`,
      );
    }
    for (const pair of node.items) {
      const key = prefix + String(pair.key);
      if (GROUPS.has(key)) readGroup(pair.value, `${key}.`);
      else readKey(key, pair.value, lineOf(pair.key));
    }
  };
  readGroup(document.contents, "");
}

export function parsePreferences(file: string, text: string): PreferenceFile {
  const found: PreferenceFile = { values: {}, places: {}, inert: [], warnings: [] };
  try {
    for (const yaml of documentsOf(file, text.replaceAll("\u00a0", " "))) readInto(found, file, yaml);
  } catch (failure) {
    // The YAML library reports a bad alias only when the value is read.
    throw failure instanceof ReferenceError
      ? new UserError(`${file}: ${failure.message}. Quote values that start with *.`)
      : failure;
  }
  const inert = found.inert.map(({ key }) => key);
  if (inert.length > 0) found.warnings.push(`${file}: no effect in this version: ${listed(inert)}.`);
  return found;
}
