import { parseDocument } from "yaml";

const FRONT = /^\s*---[ \t]*\n([\s\S]*?\n)---[ \t]*(?:\n|$)/;

export const bodyOf = (text: string): string => text.replace(FRONT, "").trim();

/**
 * One top-level key of the front matter. Models wrote these files, and a slip in one key must not hide the others, so
 * each is parsed by itself.
 */
export function frontValue(text: string, key: string): unknown {
  const yaml = new RegExp(`^${key}:.*\\n(?:(?:[ \\t-].*)?\\n)*`, "m").exec(FRONT.exec(text)?.[1] ?? "")?.[0];
  const document =
    yaml && !/[\s[]\*\S/.test(yaml.replace(/"[^"\n]*"/g, "")) ? parseDocument(yaml, { schema: "failsafe" }) : undefined;
  return document?.errors.length === 0 ? document.toJS()[key] : undefined;
}

/** A list of texts, from a list or from a single value. */
export const textsOf = (value: unknown): string[] =>
  [value].flat().filter((item): item is string => typeof item === "string" && item.trim() !== "");
