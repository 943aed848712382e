import { existsSync, realpathSync } from "node:fs";
import { Document, isMap, parseDocument } from "yaml";
import { UserError } from "../core/stops.ts";
import { readText, writeWhole } from "./paths.ts";
import { parsePreferences, preferencesFile, type Scope } from "./preferences.ts";

/** For the user's own files, which may be links. A link keeps pointing at it. */
export const replaceFile = (path: string, content: string, mode?: number): void =>
  writeWhole(existsSync(path) ? realpathSync(path) : path, content, mode);

function put(document: Document, key: string, value: unknown): void {
  const path = document.has(key) ? [key] : key.split(".");
  const above = path.slice(1).map((_, at) => path.slice(0, at + 1));
  // A group that was left empty is no map yet.
  for (const group of above) if (document.hasIn(group) && !isMap(document.getIn(group))) document.deleteIn(group);
  if (value !== undefined) document.setIn(path, value);
  else if (document.hasIn(path)) document.deleteIn(path);
}

/**
 * Sets one key, or with undefined removes it, and gives the file. Comments and prose stay. A value that the file
 * could not be loaded with is refused.
 */
export function setPreference(scope: Scope, key: string, value: unknown): string {
  const file = preferencesFile(scope);
  replaceFile(file, withPreference(file, readText(file) ?? "", key, value));
  return file;
}

/** The same for the file's text. */
export function withPreference(file: string, text: string, key: string, value: unknown): string {
  const [head = "", yaml] = /^\s*---[ \t]*\n((?:.*\n)*?)---[ \t]*(?:\n|$)/.exec(text) ?? [];
  const document = yaml?.trim() ? parseDocument(yaml, { intAsBigInt: true }) : new Document({});
  if (document.errors.length > 0) parsePreferences(file, text);
  // Settings that stood in sections move into the front matter, which would otherwise hide them.
  if (yaml === undefined)
    for (const entry of Object.entries(parsePreferences(file, text).values)) put(document, ...entry);
  put(document, key, value);
  const isEmpty = isMap(document.contents) && document.contents.items.length === 0;
  const edited = `---\n${isEmpty ? "" : document.toString({ lineWidth: 0 })}---\n${text.slice(head.length)}`;
  try {
    parsePreferences(file, edited);
  } catch (error) {
    throw error instanceof UserError ? new UserError(`${error.message} Nothing was changed.`) : error;
  }
  return edited;
}
