/** The parts of a file that set-up can own. Each is read and written as text, and undefined means absent. */
import { withPreference } from "../../config/edit.ts";
import { parsePreferences } from "../../config/preferences.ts";
import { UserError } from "../../core/stops.ts";

export type Place =
  | { kind: "file" }
  /** Lines between two markers, which are comments: HTML's in a `.md` file, and else `#`. */
  | { kind: "block"; name: string }
  | { kind: "key" | "preference"; key: string[] }
  /** A TOML table with those right below it. It needs no markers, between which other programs would write. */
  | { kind: "table"; key: string[] }
  /** The first element of a JSON list whose JSON text holds `mark`. */
  | { kind: "element"; key: string[]; mark: string };

export interface Part {
  /** Absolute. */
  path: string;
  place: Place;
}

/** What a component wants to be there. */
export interface Item extends Part {
  value: string;
  /** For a new file. One that exists keeps its own. */
  mode?: number;
  /** The user has just asked for this value, so it replaces their edit. */
  isDemanded?: boolean;
}

const itemAt = (path: string, place: Place, value: string, mode?: number): Item => ({ path, place, value, mode });

export const fileItem = (path: string, value: string, mode?: number): Item =>
  itemAt(path, { kind: "file" }, value, mode);
export const blockItem = (path: string, name: string, text: string): Item =>
  itemAt(path, { kind: "block", name }, text.trim());
export const keyItem = (path: string, key: string[], value: unknown): Item =>
  itemAt(path, { kind: "key", key }, JSON.stringify(value));
export const elementItem = (path: string, key: string[], mark: string, value: unknown): Item =>
  itemAt(path, { kind: "element", key, mark }, JSON.stringify(value));

const GAP = "((?<=\\n)\\r?\\n)?";

type Json = Record<string, unknown>;
/** Gets a part's value, and gives its next. */
type Change = (value: string | undefined) => string | undefined;

/**
 * Changes the run of lines that `pattern` finds, or appends one. Its groups are the blank line before and the value.
 * The file keeps its kind of line ends.
 */
function editLines(text: string, pattern: RegExp, change: Change, frame = (value: string): string => value): string {
  const found = pattern.exec(text);
  const value = change(found?.[2]?.replaceAll("\r\n", "\n").trim());
  const eol = text.includes("\r\n") ? "\r\n" : "\n";
  const lines = value === undefined ? "" : `${frame(value)}\n`.replaceAll("\n", eol);
  if (found) return text.replace(pattern, (_, gap = "") => lines && gap + lines);
  return text + (lines && text && (text.endsWith("\n") ? eol : eol + eol)) + lines;
}

function editBlock(path: string, name: string, text: string, change: Change): string {
  const [begin = "", end = ""] = ["begin", "end"].map((edge) =>
    path.endsWith(".md") ? `<!-- gsd ${name}: ${edge} -->` : `# gsd ${name}: ${edge}`,
  );
  const pattern = new RegExp(`${GAP}${RegExp.escape(begin)}(.*?)${RegExp.escape(end)}(\\r?\\n)?`, "s");
  if (!pattern.test(text) && text.includes(begin))
    throw new UserError(`${path} has "${begin}" with no "${end}". Correct it.`);
  return editLines(text, pattern, change, (value) => `${begin}\n${value}\n${end}`);
}

function editTable(key: string[], text: string, change: Change): string {
  const header = `[ \\t]*\\[ *${key.map((name) => `["']?${RegExp.escape(name)}["']?`).join(" *\\. *")} *`;
  // A comment belongs to it only where one of its lines follows.
  const line = `(?:[ \\t]*(?:#.*)?\\r?\\n)*(?:${header}\\.|[ \\t]*[^[#\\s]).*(?:\\r?\\n|$)`;
  return editLines(text, new RegExp(`${GAP}(?<![^\\n\\ufeff])(${header}\\].*(?:\\r?\\n|$)(?:${line})*)`), change);
}

function editJson(path: string, place: Place & { key: string[] }, text: string, change: Change): string {
  const refuse = (why: string): never => {
    throw new UserError(`${path} ${why}. Correct it. Nothing was changed.`);
  };
  const edit = (node: unknown, [name, ...rest]: string[]): unknown => {
    const through = (old: unknown): unknown => JSON.parse(change(JSON.stringify(old)) ?? "null") ?? undefined;
    if (name === undefined && place.kind !== "element") return through(node);
    const isList = name === undefined;
    if (node !== undefined && (typeof node !== "object" || !node || Array.isArray(node) !== isList)) {
      refuse(`has something unexpected at ${place.key.join(".")}`);
    }
    if (name !== undefined) {
      const next = { ...(node as Json), [name]: edit((node as Json | undefined)?.[name], rest) };
      return Object.values(next).some((value) => value !== undefined) ? next : undefined;
    }
    const list = (node ?? []) as unknown[];
    const at = list.findIndex((element) => "mark" in place && JSON.stringify(element).includes(place.mark));
    const next = list.toSpliced(at < 0 ? list.length : at, 1, through(list[at])).filter((each) => each !== undefined);
    return next.length > 0 ? next : undefined;
  };
  let data: unknown;
  try {
    data = JSON.parse(text.trim() || "{}");
  } catch {
    // The parser's message would quote the file, which may hold keys.
    refuse("is not plain JSON");
  }
  return `${JSON.stringify(edit(data, place.key) ?? {}, null, /^[ \t]+(?=")/m.exec(text)?.[0] ?? 2)}\n`;
}

/** The file's text after the change. */
export function editPart({ path, place }: Part, text: string | undefined, change: Change): string | undefined {
  if (place.kind === "file") return change(text);
  if (place.kind === "table") return editTable(place.key, text ?? "", change);
  if (place.kind === "preference") {
    const [key, plain] = [place.key.join("."), (text ?? "").replace(/^\uFEFF|\r/g, "")];
    const { values } = parsePreferences(path, plain);
    return withPreference(path, plain, key, change((values as Record<string, string>)[key]));
  }
  return place.kind === "block"
    ? editBlock(path, place.name, text ?? "", change)
    : editJson(path, place, text ?? "", change);
}

export function readPart(part: Part, text: string | undefined): string | undefined {
  let found: string | undefined;
  editPart(part, text, (value) => (found = value));
  return found;
}
