/** Puts what an interview found into documents. It only ever adds to one that is there. */
import { nextId } from "../core/ids.ts";
import { oneLine } from "../core/text.ts";

export interface Requirement {
  title: string;
  description: string;
  when: "now" | "later" | "never";
}

const GROUPS = {
  now: { heading: "Active", status: "active" },
  later: { heading: "Deferred", status: "deferred" },
  never: { heading: "Out of Scope", status: "out-of-scope" },
};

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

export function withRequirements(before: string | undefined, milestoneId: string, requirements: Requirement[]): string {
  let text = before ?? "# Requirements\n";
  for (const { title, description, when } of requirements) {
    if (text.includes(` — ${oneLine(title)}\n`)) continue;
    const lines = [
      `### ${nextId("R", text.match(/\bR\d+\b/g) ?? [], 3)} — ${oneLine(title)}`,
      "",
      `- Status: ${GROUPS[when].status}`,
      `- Description: ${oneLine(description)}`,
      "- Source: interview",
      `- Primary owning slice: ${when === "now" ? milestoneId : "none"}`,
    ];
    text = underHeading(text, GROUPS[when].heading, lines.join("\n"));
  }
  return text;
}

export const withMilestoneListed = (text: string, { id, title }: { id: string; title: string }): string =>
  text.includes(`] ${id}: `) ? text : underHeading(text, "Milestone Sequence", `- [ ] ${id}: ${oneLine(title)}`);
