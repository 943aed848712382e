/** Reads GSD 2's `gsd.db`, or the export of it in `state-manifest.json`. */
import { copyFileSync, existsSync, mkdtempDisposableSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { readText } from "../config/paths.ts";
import type { NewMemory } from "../core/memory.ts";
import { expandIds } from "../core/plan.ts";
import { messageOf, oneLine } from "../core/text.ts";
import { blocks, milestoneView, sliceView, taskView } from "../views/document.ts";
import { byName } from "../views/folder.ts";
import { linesOf, pointsOf, sectionOf } from "../views/outline.ts";
import { bodyOf, textsOf } from "./front-matter.ts";
import type { OldMilestone, OldSlice, OldTask, Progress } from "./plan.ts";

const TABLES = [
  "milestones",
  "slices",
  "tasks",
  "requirements",
  "decisions",
  "memories",
  "artifacts",
  "assessments",
] as const;

/** Columns came and went between versions, so any may be missing. */
type Row = Record<string, unknown>;
export type Tables = Partial<Record<(typeof TABLES)[number], Row[]>>;

export interface Exported {
  milestones: OldMilestone[];
  /** The markdown that it holds, by the path that GSD 2 gives it. */
  documents: Map<string, string>;
  memories: NewMemory[];
}

const text = (value: unknown): string => (typeof value === "string" ? value.replace(/\r\n?/g, "\n").trim() : "");

function decoded(value: unknown): unknown {
  try {
    return typeof value === "string" ? JSON.parse(value) : value;
  } catch {
    // Plain text where JSON belongs is the value itself.
    return value;
  }
}

const list = (value: unknown): string[] => textsOf(decoded(value));

/** SQLite writes beside a database in WAL mode even to read it, so a copy is opened. A failure comes back as text. */
export function readDatabase(file: string): Tables | string {
  using folder = mkdtempDisposableSync(join(tmpdir(), "gsd-import-"));
  const copy = join(folder.path, "copy");
  try {
    for (const end of ["", "-wal"]) if (existsSync(file + end)) copyFileSync(file + end, copy + end);
    using sqlite = new DatabaseSync(copy, { readOnly: true });
    const names = sqlite.prepare("SELECT name FROM sqlite_master WHERE type = 'table'").all();
    const present = TABLES.filter((table) => names.some(({ name }) => name === table));
    return Object.fromEntries(present.map((table) => [table, sqlite.prepare(`SELECT * FROM ${table}`).all()]));
  } catch (error) {
    return messageOf(error);
  }
}

export function readManifest(file: string): Tables {
  const manifest = Object(decoded(readText(file)));
  return Object.fromEntries(TABLES.map((table) => [table, [manifest[table] ?? []].flat().map(Object)]));
}

function progressOf({ status }: Row): Progress {
  if (/^(completed?|done|closed)$/i.test(text(status))) return "done";
  return /^(skipped|cancell?ed|blocker-accepted|deferred|parked)$/i.test(text(status)) ? "skipped" : "open";
}

const ordered = (rows: Row[] = [], id: RegExp): Row[] =>
  rows
    .filter((row) => id.test(text(row.id)))
    .sort((a, b) => Number(a.sequence ?? 0) - Number(b.sequence ?? 0) || byName(text(a.id), text(b.id)));

function taskOf(row: Row): OldTask {
  const words = bodyOf(text(row.full_plan_md)) || text(row.description);
  const elsewhere = list(row.target_repositories).filter((name) => name !== "project");
  const doneWhen = /\bDone when:?\** *(.+)/i.exec(words)?.[1] ?? sectionOf(linesOf(words), "Must-Haves");
  return {
    id: text(row.id),
    title: text(row.title),
    progress: progressOf(row),
    text: words,
    files: [row.files, row.expected_output, row.key_files].map(list).find(({ length }) => length > 0) ?? [],
    // A command that was meant for another repository's folder is left for the planner to place.
    verify: [...elsewhere.map((name) => `In the repository ${name}:`), text(row.verify)].join("\n"),
    doneWhen: pointsOf(doneWhen),
    summary: text(row.one_liner),
  };
}

/** The columns that hold text, under the names given for them. */
const filled = (row: Row, columns: Record<string, string>): [name: string, value: string][] =>
  Object.entries(columns).flatMap(([name, column]) => (text(row[column]) ? [[name, text(row[column])]] : []));

const REQUIREMENT_COLUMNS = {
  Class: "class",
  Status: "status",
  Description: "description",
  "Why it matters": "why",
  Source: "source",
  "Primary owning slice": "primary_owner",
  "Supporting slices": "supporting_slices",
  Validation: "validation",
  Notes: "notes",
};

function requirementsOf(rows: Row[]): string {
  const entries = rows.map((row) => {
    const fields = filled(row, REQUIREMENT_COLUMNS).map(([name, value]) => `- ${name}: ${oneLine(value)}`);
    return [`### ${text(row.id)}`, ...fields].join("\n");
  });
  return blocks("# Requirements", ...entries);
}

function documentsOf(tables: Tables): Map<string, string> {
  const { artifacts = [], assessments = [], slices = [], tasks = [], requirements = [] } = tables;
  const placeOf = (path: string): string => `.gsd/${path.replaceAll("\\", "/").replace(/^(.*\/)?\.gsd\//, "")}`;
  const live = requirements.filter((row) => !row.superseded_by);
  const entries: [string, unknown][] = [
    [".gsd/REQUIREMENTS.md", live.length > 0 && requirementsOf(live)],
    ...slices.flatMap((row): [string, unknown][] => [
      [sliceView(text(row.milestone_id), text(row.id), "SUMMARY"), row.full_summary_md],
      [sliceView(text(row.milestone_id), text(row.id), "UAT"), row.full_uat_md],
    ]),
    ...tasks.map((row): [string, unknown] => [
      taskView(text(row.milestone_id), `${text(row.slice_id)}/${text(row.id)}`, "SUMMARY"),
      row.full_summary_md || row.narrative,
    ]),
    ...[...artifacts, ...assessments].map((row): [string, unknown] => [placeOf(text(row.path)), row.full_content]),
  ];
  // A path comes from outside, and may only name a plan file.
  const isPlanFile = (path: string): boolean =>
    /^\.gsd\/(PROJECT|REQUIREMENTS|(milestones|phases|research)(\/\w[^/]*)+)\.md$/.test(path);
  return new Map(
    entries.flatMap(([path, content]) => (isPlanFile(path) && text(content) ? [[path, `${text(content)}\n`]] : [])),
  );
}

/** By the letter of an id, or else by category. */
const MEMORY_KINDS: Record<string, NewMemory["kind"]> = {
  D: "decision",
  K: "rule",
  L: "lesson",
  architecture: "decision",
  gotcha: "lesson",
  environment: "lesson",
};
const DECISION_COLUMNS = {
  scope: "scope",
  when: "when_context",
  choice: "choice",
  why: "rationale",
  revisable: "revisable",
  madeBy: "made_by",
};

/** Newer versions keep a decision as a memory that has the decision's columns. */
function memoriesOf({ decisions = [], memories = [] }: Tables): NewMemory[] {
  const rows = [
    ...decisions.map((row) => ({ ...row, sourceDecisionId: row.id })),
    ...memories.map((row) => ({ ...row, ...Object(decoded(row.structured_fields)) })),
  ] as Row[];
  const byId = new Map(rows.map((row) => [row.sourceDecisionId ?? row.sourceKnowledgeId ?? row.id, row]));
  return [...byId].flatMap(([key, row]): NewMemory[] => {
    const id = /^[DKPL]\d+$/.test(text(key)) ? text(key) : undefined;
    const kind = MEMORY_KINDS[id?.[0] ?? text(row.category)] ?? "pattern";
    const details = Object.fromEntries(filled(row, DECISION_COLUMNS));
    const words = text(row.decision) || text(row.content);
    return words && !row.superseded_by
      ? [{ id, kind, text: words, details, at: Date.parse(text(row.created_at)) || undefined }]
      : [];
  });
}

export function exportedFrom(tables: Tables): Exported {
  const documents = documentsOf(tables);
  const slices = Map.groupBy(ordered(tables.slices, /^S\d+$/), (row) => row.milestone_id);
  const tasks = Map.groupBy(ordered(tables.tasks, /^T\d+$/), (row) => `${row.milestone_id}/${row.slice_id}`);
  const sliceOf = (row: Row): OldSlice => ({
    id: text(row.id),
    title: text(row.title),
    progress: progressOf(row),
    demo: text(row.demo),
    goal: text(row.goal) || text(row.sketch_scope),
    depends: expandIds(list(row.depends)),
    mustHaves: pointsOf(text(row.success_criteria)),
    background: bodyOf(documents.get(sliceView(text(row.milestone_id), text(row.id), "CONTEXT")) ?? ""),
    tasks: (tasks.get(`${row.milestone_id}/${row.id}`) ?? []).map(taskOf),
  });
  const milestones = ordered(tables.milestones, /^M\d+(-[a-z0-9]{6})?$/).map((row): OldMilestone => {
    const id = text(row.id);
    const context = documents.get(milestoneView(id, "CONTEXT"));
    return {
      id,
      title: text(row.title).replace(new RegExp(`^(${id}: *)+`), ""),
      progress: /^(parked|deferred)$/i.test(text(row.status)) ? "parked" : progressOf(row),
      vision: text(row.vision),
      criteria: list(row.success_criteria).map(oneLine),
      dependsOn: list(row.depends_on),
      context: context ? { text: context } : undefined,
      research: documents.get(milestoneView(id, "RESEARCH"))?.trim(),
      slices: (slices.get(id) ?? []).map(sliceOf),
      paths: [],
      remarks: [],
    };
  });
  return { milestones, documents, memories: memoriesOf(tables) };
}
