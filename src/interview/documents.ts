/** Edits the spec, `PROJECT.md` and `REQUIREMENTS.md`, and leaves the rest of their text as it is. */
import { existsSync, readFileSync } from "node:fs";
import { replaceFile } from "../config/edit.ts";
import { nextId } from "../core/ids.ts";
import { oneLine } from "../core/text.ts";

const GROUPS: Record<string, string> = { active: "Active", deferred: "Deferred", "out-of-scope": "Out of Scope" };
const LABELS = {
  class: "Class",
  status: "Status",
  description: "Description",
  why: "Why it matters",
  source: "Source",
  owner: "Primary owning slice",
  supporting: "Supporting slices",
  validation: "Validation",
  notes: "Notes",
};
export type RequirementFields = Partial<Record<keyof typeof LABELS, string>>;

/** Replaces a document of the user's, with the line ends that it has. */
export function rewrite(file: string, text: string): void {
  const isCrlf = existsSync(file) && readFileSync(file, "utf8").includes("\r\n");
  replaceFile(file, isCrlf ? text.replaceAll("\n", "\r\n") : text);
}

/** The text with `block` at the end of its `## heading` section, which is added where there is none. */
export function underHeading(text: string, heading: string, block: string): string {
  const found = new RegExp(`^## +${heading} *$`, "im").exec(text);
  if (!found) return `${text.trimEnd()}\n\n## ${heading}\n\n${block}\n`;
  const from = found.index + found[0].length;
  const next = text.slice(from).search(/^(##? |<code_context>)/m);
  const [before, after] = next < 0 ? [text, ""] : [text.slice(0, from + next), `\n${text.slice(from + next)}`];
  const continuesList = block.startsWith("- ") && /^- .*$(?![\s\S])/m.test(before.trimEnd());
  return `${before.trimEnd()}${continuesList ? "\n" : "\n\n"}${block}\n${after}`;
}

export const withCodeContext = (spec: string, codeContext = ""): string =>
  codeContext.trim()
    ? `${spec.trimEnd()}\n\n<code_context>\n\n## Code context\n\n${codeContext.trim()}\n\n</code_context>\n`
    : spec;

export const withFields = (entry: string, fields: RequirementFields): string =>
  Object.entries(fields).reduce((text, [name, value]) => {
    const label = LABELS[name as keyof RequirementFields];
    const [old, line] = [new RegExp(`^[-*+] +\\**${label}\\**:.*`, "im"), `- ${label}: ${oneLine(value)}`];
    return old.test(text) ? text.replace(old, () => line) : `${text}\n${line}`;
  }, entry);

export const NO_REQUIREMENTS = "# Requirements\n";
export const nextRequirement = (text: string): string => nextId("R", text.match(/\bR\d+\b/g) ?? [], 3);

export function withRequirement(
  text: string,
  title: string,
  { status = "active", ...fields }: RequirementFields,
): string {
  const entry = withFields(`### ${nextRequirement(text)} — ${oneLine(title)}\n`, { status, ...fields });
  return underHeading(text, GROUPS[status] ?? status, entry);
}

export const withMilestoneListed = (text: string, { id, title }: { id: string; title: string }): string =>
  text.includes(`] ${id}: `) ? text : underHeading(text, "Milestone Sequence", `- [ ] ${id}: ${oneLine(title)}`);
