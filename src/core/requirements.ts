import type { List, RootContent } from "mdast";
import { parseMarkdown, wordsOf } from "./criteria.ts";
import { tidyId } from "./ids.ts";
import type { Wanted } from "./spec-change.ts";
import { oneLine } from "./text.ts";

interface Requirement {
  id: string;
  title: string;
  /** Its `Name: value` bullets, by lower-case name. */
  fields: Map<string, string>;
  group: string;
}

const ENTRY = /^(?:\[[ xX]\]\s*)?(R\d+)\b\s*[—–:.-]*\s*(.*)$/i;
const INACTIVE = /validated|deferred|out.of.scope/i;

const itemsOf = (list: List): string[] => list.children.map((item) => oneLine(wordsOf(item)));

/** Entries are `### R001 — Title` with bullets below, or single bullets that start with an id. */
function requirementsIn(nodes: RootContent[]): Requirement[] {
  const found: Requirement[] = [];
  let group = "";
  let open: Requirement | undefined;
  const entry = (line: string): Requirement | undefined => {
    const [, id, title = ""] = ENTRY.exec(line) ?? [];
    if (!id) return undefined;
    found.push({ id: tidyId(id), title, fields: new Map(), group });
    return found.at(-1);
  };
  for (const node of nodes) {
    if (node.type === "heading") {
      open = entry(oneLine(wordsOf(node)));
      if (!open && (node.depth <= 2 || !INACTIVE.test(group) || /active/i.test(wordsOf(node)))) group = wordsOf(node);
    } else if (node.type === "list") {
      for (const line of itemsOf(node)) {
        const [, name = "", value = ""] = /^([^:]+):\s*(.*)$/.exec(line) ?? [];
        if (open) open.fields.set(name.toLowerCase(), value);
        else entry(line);
      }
    }
  }
  return found;
}

/**
 * The active requirements that a milestone owns: those that name it as their owner, and those that its own line
 * in `PROJECT.md` names.
 */
export function ownedRequirements(milestoneId: string, project: string, requirements: string): Wanted[] {
  const projectNodes = parseMarkdown(project);
  const namesMilestone = (text: string): boolean =>
    text
      .toUpperCase()
      .split(/[^\w]+/)
      .includes(milestoneId);
  const ownLines = projectNodes
    .flatMap((node) => (node.type === "list" ? itemsOf(node) : []))
    .filter((line) =>
      line
        .replace(/^\[[ xX]\]\s*/, "")
        .toUpperCase()
        .startsWith(milestoneId),
    );
  const named = new Set(ownLines.flatMap((line) => line.match(/\bR\d+\b/gi) ?? []).map(tidyId));
  const all = [...requirementsIn(projectNodes), ...requirementsIn(parseMarkdown(requirements))];
  return [...Map.groupBy(all, ({ id }) => id)].flatMap(([id, entries]) => {
    const { title, fields, group } = entries.findLast((entry) => entry.fields.size > 0) ?? (entries[0] as Requirement);
    const owners = entries.map(
      (entry) => entry.fields.get("primary owning slice") ?? entry.fields.get("owner") ?? entry.title,
    );
    if (INACTIVE.test(fields.get("status") ?? group) || !(named.has(id) || owners.some(namesMilestone))) return [];
    return [{ id, text: [title, fields.get("description")].filter(Boolean).join(": "), section: "Requirements" }];
  });
}
