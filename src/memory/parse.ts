/** Reads `DECISIONS.md` and `KNOWLEDGE.md` as people keep them: tables, bullets, sections or plain prose. */
import { createHash } from "node:crypto";
import type { Details, MemoryKind, NewMemory } from "../core/memory.ts";

export type Column = keyof Details | "id" | "text";

/** A memory, and the lines from `start` up to `end` that hold it. */
export interface Entry extends NewMemory {
  id: string;
  start: number;
  end: number;
}

export interface Table {
  /** Undefined where no column is a rule, pattern, lesson or decision. */
  kind: MemoryKind | undefined;
  names: string[];
  columns: (Column | undefined)[];
  /** The line after its last row. */
  end: number;
}

/** The columns of each kind's table. */
export const HEADERS: Record<MemoryKind, Record<string, Column>> = {
  decision: {
    "#": "id",
    When: "when",
    Scope: "scope",
    Decision: "text",
    Choice: "choice",
    Rationale: "why",
    "Revisable?": "revisable",
    "Made By": "madeBy",
  },
  rule: { "#": "id", Scope: "scope", Rule: "text", Why: "why", Added: "added" },
  pattern: { "#": "id", Pattern: "text", Where: "where", Notes: "notes" },
  lesson: { "#": "id", "What Happened": "text", "Root Cause": "cause", Fix: "fix", Scope: "scope" },
};

const plain = (name: string): string => name.toLowerCase().replace(/[\s*_`?:]/g, "");
const NAMED = Object.entries(HEADERS).flatMap(([kind, headers]) =>
  Object.entries(headers).map(([name, column]) => ({ name: plain(name), column, kind: kind as MemoryKind })),
);
const ID = /^[*_`]*([DKPL]\d{1,9})\b[*_`]*[\s:.–—-]*/i;
const BULLET = /^ ?(?:[-*+•–]|\d{1,9}[.)])\s+/;
const HEADING = /^ {0,3}(#{1,6})\s+(\S.*)$/;
const SECTION = /^(?:\S+ )?(rule|pattern|lesson|decision)s?(?: learned)?:?$/i;

const cellsOf = (line: string): string[] =>
  line
    .trim()
    .replace(/^\||(?<!\\)\|$/g, "")
    .split(/(?<!\\)\|/)
    .map((cell) => cell.trim().replaceAll("\\|", "|"));

const isRuler = (line = ""): boolean => line.includes("|") && cellsOf(line).every((cell) => /^:?-+:?$/.test(cell));

function tableOf(line: string, kinds: readonly MemoryKind[], end: number): Table {
  const names = cellsOf(line);
  const found = names.map((name) =>
    NAMED.find((known) => known.name === plain(name).replace(/^id$/, "#") && kinds.includes(known.kind)),
  );
  const kind = found.find((known) => known?.column === "text")?.kind;
  const columns = found.map((known) => (kind ? known?.column : undefined));
  return {
    kind,
    names,
    columns: columns.map((column, at) => (columns.indexOf(column) < at ? undefined : column)),
    end,
  };
}

/** Cells that fit no column are kept as notes. */
function rowOf(line: string, { names, columns }: Table): { id?: string; text: string; details: Details } {
  const cells = cellsOf(line)
    .map((cell, at) => ({ cell, name: names[at], column: columns[at] }))
    .filter(({ cell }) => /[^\s–—-]/.test(cell));
  const { id, text, ...details }: Partial<Record<Column, string>> = Object.fromEntries(
    cells.flatMap(({ column, cell }) => (column ? [[column, cell]] : [])),
  );
  const others = cells.flatMap(({ column, name, cell }) => (column ? [] : name ? `${name}: ${cell}` : cell));
  if (!text) return { id, text: [...Object.values(details), ...others].join("; "), details: {} };
  const notes = [details.notes ?? [], others].flat().join("; ");
  return { id, text, details: { ...details, ...(notes && { notes }) } };
}

/** For each line that opens a code block or a comment, the line that closes it. One that is never closed is text. */
function enclosures(lines: string[]): Map<number, number> {
  const closes = new Map<number, number>();
  const unclosed = new Set<string>();
  for (let at = 0; at < lines.length; at++) {
    const opener = /^\s*(```(?!.*[^`]`)|~~~|<!--)/.exec(lines[at] ?? "")?.[1];
    if (!opener || unclosed.has(opener)) continue;
    const isEnd = (line = ""): boolean =>
      opener === "<!--" ? line.includes("-->") && !line.startsWith("|") : line.trimStart().startsWith(opener);
    let end = opener === "<!--" ? at : at + 1;
    while (end < lines.length && !isEnd(lines[end])) end++;
    if (end === lines.length) unclosed.add(opener);
    else {
      closes.set(at, end);
      at = end;
    }
  }
  return closes;
}

/** `kinds` are those that the file holds. Text under no heading that names a kind is of the last. */
export function parseNotes(lines: string[], kinds: readonly MemoryKind[]): { entries: Entry[]; tables: Table[] } {
  const entries: Entry[] = [];
  const tables: Table[] = [];
  const ids = new Set<string>();
  const closes = enclosures(lines);
  let headings: { level: number; title: string; kind?: MemoryKind }[] = [];
  let table: Table | undefined;

  const add = (
    start: number,
    end: number,
    { id: given = "", ...memory }: Omit<NewMemory, "kind">,
    own?: MemoryKind,
  ) => {
    const { text, details } = memory;
    if (!/[\p{L}\p{N}]/u.test(text) && !own) return;
    const kind = own ?? headings.findLast((heading) => heading.kind)?.kind ?? (kinds.at(-1) as MemoryKind);
    const hashed = (salt: unknown): string =>
      `N${createHash("sha256").update(`${text}${salt}`).digest("hex").slice(0, 6).toUpperCase()}`;
    const id = [ID.exec(given)?.[1]?.toUpperCase(), hashed("")].find((one) => one && !ids.has(one)) ?? hashed(start);
    const date = /\d{4}-\d\d-\d\d/.exec(`${details?.added} ${details?.when} ${text.slice(0, 200)}`)?.[0];
    ids.add(id);
    entries.push({ ...memory, kind, id, at: Date.parse(date ?? "") || undefined, start, end });
  };
  /** The line after the last that belongs with `start`. Code blocks stay whole. */
  const extent = (start: number, isOver: (line: string, at: number) => boolean): number => {
    let end = (closes.get(start) ?? start) + 1;
    while (end < lines.length && !isOver(lines[end] ?? "", end)) end = (closes.get(end) ?? end) + 1;
    while (!lines[end - 1]?.trim()) end--;
    return end;
  };
  const startsTable = (at: number): boolean => Boolean(lines[at]?.includes("|")) && isRuler(lines[at + 1]);
  const endsBlock = (line: string, at: number): boolean =>
    HEADING.test(line) ||
    BULLET.test(line) ||
    startsTable(at) ||
    /^(\||<!--|---)/.test(line) ||
    (/^\S/.test(line) && !lines[at - 1]?.trim() && !closes.has(at));

  for (let at = 0, end = 1; at < lines.length; at = end, end = at + 1) {
    const line = (lines[at] ?? "").replace(/^\uFEFF/, "");
    const [, marks = "", title = ""] = HEADING.exec(line.trimEnd()) ?? [];
    if (line.trimStart().startsWith("<!--")) end = (closes.get(at) ?? at) + 1;
    else if (marks) {
      table = undefined;
      const kind = kinds.find((one) => one === SECTION.exec(title)?.[1]?.toLowerCase());
      headings = headings.filter(({ level }) => level < marks.length);
      if (ID.test(title)) {
        end = extent(at, (next) => (HEADING.exec(next)?.[1]?.length ?? 9) <= marks.length);
        add(at, end, { id: title, text: [title.replace(ID, ""), ...lines.slice(at + 1, end)].join("\n") });
      } else headings.push({ level: marks.length, title, kind });
    } else if (startsTable(at)) {
      end = at + 2;
      table = tableOf(line, kinds, end);
      tables.push(table);
    } else if (table && (line.trimStart().startsWith("|") || (table.end === at && line.includes("|")))) {
      table.end = end;
      const row = rowOf(line, table);
      if (row.text) add(at, end, row, table.kind);
    } else if (line.trim() && !/^(-{3,}|={3,})\s*$/.test(line)) {
      end = extent(at, endsBlock);
      const text = [line.replace(BULLET, ""), ...lines.slice(at + 1, end)].join("\n").trim();
      const { level = 1, title: scope, kind } = headings.at(-1) ?? {};
      const isPreamble = level === 1 && !BULLET.test(line) && /append-only|^Agents read this/im.test(text);
      const details = level > 1 && !kind ? { scope } : {};
      if (!isPreamble) add(at, end, { id: text, text: text.replace(ID, ""), details });
    }
  }
  return { entries, tables };
}
