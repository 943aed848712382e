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
const INACTIVE = /^\W*(validated|deferred|out.of.scope)/i;

const itemsOf = (list: List): string[] => list.children.map((item) => oneLine(wordsOf(item)));

/** Entries are `### R001 — Title` with bullets below, or single bullets or table rows that start with an id. */
export function requirementsIn(nodes: RootContent[]): Requirement[] {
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
    } else if (node.type === "blockquote") {
      // A remark below an entry becomes part of what it asks, and so reaches the planner.
      const fields = open?.fields;
      fields?.set(`>${fields.size}`, oneLine(node.children.map(wordsOf).join(" ")));
    } else if (node.type === "table") {
      const [header = [], ...rows] = node.children.map((row) => row.children.map((cell) => oneLine(wordsOf(cell))));
      for (const [id = "", ...cells] of rows) {
        const fields = entry(id)?.fields;
        for (const [at, cell] of cells.entries()) fields?.set(header[at + 1]?.toLowerCase() ?? "", cell);
      }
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
function ownedBy(fullId: string, projectNodes: RootContent[], all: Requirement[]): Wanted[] {
  // A requirement is often written before its milestone has an id, and so names it without a suffix.
  const [milestoneId = "", suffix] = fullId.toUpperCase().split("-");
  const namesMilestone = (text: string): boolean =>
    new RegExp(`\\b${milestoneId}\\b${suffix ? `(?!-(?!${suffix})\\w{6}\\b)` : ""}`, "i").test(text);
  const ownLines = projectNodes
    .flatMap((node) => (node.type === "list" ? itemsOf(node) : []))
    .filter((line) => namesMilestone(line.replace(/^\[[ xX]\]\s*/, "").split(" ", 1)[0] ?? ""));
  const named = new Set(ownLines.flatMap((line) => line.match(/\bR\d+\b/gi) ?? []).map(tidyId));
  return [...Map.groupBy(all, ({ id }) => id)].flatMap(([id, entries]) => {
    // An id may have a full entry and also a row in a table of owners. The first to give a field holds.
    const field = (name: RegExp): string[] =>
      entries.flatMap(({ fields }) => [...fields].filter(([key]) => name.test(key)).map(([, value]) => value));
    const titles = entries.map(({ title }) => title).filter(Boolean);
    const owners = [...field(/own(er|ing)|^milestone|^primary/), ...titles];
    const isActive = !INACTIVE.test(field(/^status/)[0] ?? entries[0]?.group ?? "");
    if (!isActive || !(named.has(id) || owners.some(namesMilestone))) return [];
    const text = [titles[0] ?? field(/^(title|requirement|name)$/)[0], field(/^description/)[0], ...field(/^>/)]
      .filter(Boolean)
      .join(": ");
    return [{ id, text: text || id, section: "Requirements" }];
  });
}

/** Reads `PROJECT.md` and `REQUIREMENTS.md` once, for any number of milestones. */
export function requirementOwners(project: string, requirements: string): (milestoneId: string) => Wanted[] {
  const projectNodes = parseMarkdown(project);
  const all = [...requirementsIn(parseMarkdown(requirements)), ...requirementsIn(projectNodes)];
  return (milestoneId) => ownedBy(milestoneId, projectNodes, all);
}

export const ownedRequirements = (milestoneId: string, project: string, requirements: string): Wanted[] =>
  requirementOwners(project, requirements)(milestoneId);
