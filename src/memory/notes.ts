/**
 * `DECISIONS.md` and `KNOWLEDGE.md`. People edit them too, so they are never written afresh: rows are added and taken
 * out, and every other byte stays.
 */
import { createHash } from "node:crypto";
import { lstatSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { readText, writeWhole } from "../config/paths.ts";
import { type Details, keyOf, type Memory, type MemoryKind, type NewMemory } from "../core/memory.ts";
import { UserError } from "../core/stops.ts";
import { oneLine } from "../core/text.ts";
import type { Secrets } from "../guard/secrets.ts";
import type { Store } from "../store/store.ts";
import { hashOf } from "../views/writer.ts";
import { type Column, HEADERS, parseNotes } from "./parse.ts";

export interface NotesFile {
  path: string;
  title: string;
  kinds: MemoryKind[];
}

export const NOTES_FILES: NotesFile[] = [
  { path: ".gsd/DECISIONS.md", title: "# Decisions Register", kinds: ["decision"] },
  { path: ".gsd/KNOWLEDGE.md", title: "# Project Knowledge", kinds: ["rule", "pattern", "lesson"] },
];
const SECTIONS = { decision: "", rule: "## Rules", pattern: "## Patterns", lesson: "## Lessons Learned" };
const LONGEST_MEMORY = 4000;
const KEPT_VERSIONS = 500;

const linesOf = (content: string): string[] => content.split(/\r\n?|\n/);
const joined = (lines: string[], like: string): string => lines.join(like.includes("\r\n") ? "\r\n" : "\n");
const row = (cells: string[]): string => `| ${cells.map((cell) => oneLine(cell).replaceAll("|", "\\|")).join(" | ")} |`;

/** Whether writing this text back gives the bytes that it was read from. */
export const isEditable = (content: string): boolean => !/[\0\uFFFD]/.test(content);

/** `content` with a row for each of `memories` that it lacks. */
export function withRows({ title, kinds }: NotesFile, content: string, memories: Memory[]): string {
  let lines = linesOf(content.trim() ? content : `${title}\n`);
  for (const kind of kinds) {
    const { entries, tables } = parseNotes(lines, kinds);
    const held = new Set(entries.map(keyOf));
    const added = memories.filter((memory) => memory.kind === kind && !held.has(keyOf(memory)));
    if (added.length === 0) continue;
    const rows = (columns: (Column | undefined)[]): string[] =>
      added.map(({ id, text, details }) =>
        row(columns.map((column) => (column && { ...details, id, text }[column]) ?? "")),
      );
    const table = tables.findLast(
      (one) => one.kind === kind && (kind !== "decision" || one.columns.includes("choice")),
    );
    if (table) lines = [...lines.slice(0, table.end), ...rows(table.columns), ...lines.slice(table.end)];
    else {
      const names = Object.keys(HEADERS[kind]);
      const heading = SECTIONS[kind] || (entries.length > 0 ? "## Decisions" : "");
      const head = [...(heading ? [heading, ""] : []), row(names), row(names.map(() => "---"))];
      lines = [...lines, ...(lines.at(-1) ? ["", ...head] : head), ...rows(Object.values(HEADERS[kind])), ""];
    }
  }
  return lines.length === linesOf(content || `${title}\n`).length ? content : joined(lines, content);
}

/** A new memory's reason and scope, in the columns that its kind has for them. */
export function detailsOf(kind: MemoryKind, { scope, why, revisable = "Yes", ...ofDecision }: Details): Details {
  return {
    decision: { ...ofDecision, scope, why, revisable },
    rule: { scope, why },
    pattern: { where: scope, notes: why },
    lesson: { scope, cause: why },
  }[kind];
}

/** A checkout's two files, and the store that indexes them. */
export class Notes {
  readonly root: string;
  readonly store: Store;
  private readonly secrets: Secrets;

  constructor(root: string, store: Store, secrets: Secrets) {
    this.root = root;
    this.store = store;
    this.secrets = secrets;
    store.db.mask = secrets.mask;
  }

  /** A link could lead to any file of the user's, so it reads as absent. */
  read({ path }: NotesFile): string | undefined {
    const file = join(this.root, path);
    return lstatSync(file, { throwIfNoEntry: false })?.isFile() ? readFileSync(file, "utf8") : undefined;
  }

  /** Takes in what has changed in the files: a hand edit, a pull, another branch. It changes no file. */
  async adopt(): Promise<void> {
    const { store } = this;
    for (const file of NOTES_FILES) {
      const content = this.read(file);
      const hash = content === undefined ? "" : createHash("sha256").update(content).digest("base64url");
      if (hash === (store.fact(`notes ${file.path}`) ?? "")) continue;
      if (content) await this.secrets.find(content);
      const entries = content === undefined ? undefined : parseNotes(linesOf(content), file.kinds).entries;
      store.db.change({ event: "notes-adopted" }, () => {
        store.memories.adopt(file.kinds, entries);
        store.setFact(`notes ${file.path}`, hash);
      });
    }
  }

  pending({ kinds }: NotesFile): Memory[] {
    return this.store.memories.all(kinds).filter(({ state }) => state === "pending");
  }

  /** Keeps a memory in the store. It reaches its file with the next `write` or delivery. */
  async add(given: NewMemory): Promise<Memory> {
    const memory = await this.secrets.redactData({ ...given, text: oneLine(given.text) });
    if (!/[\p{L}\p{N}]/u.test(memory.text))
      throw new UserError(`The ${memory.kind} has no text. Say what to remember.`);
    if (JSON.stringify(memory).length > LONGEST_MEMORY) {
      throw new UserError(
        `A ${memory.kind} may have ${LONGEST_MEMORY} characters. Shorten it, or name a file instead.`,
      );
    }
    await this.adopt();
    const added = memory.kind === "rule" && { added: new Date().toLocaleDateString("sv") };
    return this.store.memories.add({ ...memory, details: { ...added, ...memory.details } });
  }

  /** Puts the pending memories into the checkout's files. */
  async write(files = NOTES_FILES): Promise<void> {
    await this.adopt();
    for (const file of files) this.edit(file, (content) => withRows(file, content, this.pending(file)));
    await this.adopt();
  }

  find(id: string): Memory {
    const memory = this.store.memories.get(id);
    if (!memory) throw new UserError(`There is no memory ${id}. \`gsd memory list\` shows their ids.`);
    return memory;
  }

  forget(memories: Memory[]): void {
    for (const file of NOTES_FILES) {
      const ids = memories.filter(({ kind }) => file.kinds.includes(kind)).map(({ id }) => id);
      this.edit(file, (content) => {
        const lines = linesOf(content);
        const gone = parseNotes(lines, file.kinds).entries.filter(({ id }) => ids.includes(id));
        const kept = lines.filter((_, at) => !gone.some(({ start, end }) => start <= at && at < end));
        return gone.length > 0 ? joined(kept, content) : content;
      });
      for (const id of ids) this.store.memories.forget(id);
    }
  }

  /** Whether gsd's own edits, and no others, led from `committed` to `content`. */
  isOwnWork(file: NotesFile, committed: string, content: string): boolean {
    return this.versionsUpTo(file, content).includes(hashOf(committed));
  }

  /** Beside the store, as a project may have notes before it has one. */
  private versionsFile({ path }: NotesFile): string {
    return join(this.store.db.stateDir, `${basename(path)}.versions`);
  }

  /** The hashes of the file's versions since somebody else last changed it. */
  private versionsUpTo(file: NotesFile, content: string): string[] {
    const versions = readText(this.versionsFile(file))?.split("\n") ?? [];
    return versions.at(-1) === hashOf(content) ? versions : [hashOf(content)];
  }

  /** The store's write lock keeps two processes from editing at once. */
  private edit(file: NotesFile, change: (content: string) => string): void {
    this.store.db.change({ event: "notes-edited" }, () => {
      const path = join(this.root, file.path);
      const before = this.read(file);
      const after = change(before ?? "");
      if (after === (before ?? "")) return;
      if (before === undefined ? lstatSync(path, { throwIfNoEntry: false }) : !isEditable(before)) {
        throw new UserError(`${file.path} is not a plain UTF-8 file, so it was left as it is. Save it as one.`);
      }
      const versions = [...this.versionsUpTo(file, before ?? ""), hashOf(after)];
      writeWhole(this.versionsFile(file), versions.slice(-KEPT_VERSIONS).join("\n"));
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(`${path}.${process.pid}.part`, after, { flag: "wx" });
      renameSync(`${path}.${process.pid}.part`, path);
    });
  }
}
