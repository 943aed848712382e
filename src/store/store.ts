import type { State } from "../core/model.ts";
import { Attempts } from "./attempts.ts";
import { Database, type Entry, type JournalEntry } from "./database.ts";
import { Memories } from "./memories.ts";
import { Milestones } from "./milestones.ts";
import { Notes } from "./notes.ts";
import { Questions } from "./questions.ts";
import { Routings } from "./routings.ts";
import { Runs } from "./runs.ts";
import { SkillUses } from "./skill-uses.ts";

export class Store {
  readonly db: Database;
  readonly milestones: Milestones;
  readonly attempts: Attempts;
  readonly questions: Questions;
  readonly runs: Runs;
  readonly memories: Memories;
  readonly routings: Routings;
  readonly skillUses: SkillUses;
  readonly notes: Notes;

  constructor(stateDir: string, create = false) {
    this.db = new Database(stateDir, create);
    this.milestones = new Milestones(this.db);
    this.attempts = new Attempts(this.db);
    this.questions = new Questions(this.db);
    this.runs = new Runs(this.db);
    this.memories = new Memories(this.db);
    this.routings = new Routings(this.db);
    this.skillUses = new SkillUses(this.db);
    this.notes = new Notes(this.db);
  }

  state(id: string): State {
    return {
      milestone: this.milestones.get(id),
      questions: this.questions.open(id),
      failures: this.attempts.failures(id),
    };
  }

  note(entry: Entry): void {
    this.db.change(entry, () => undefined);
  }

  /** The entries after `id` that have something to say. */
  journalAfter(id: number): JournalEntry[] {
    return this.db.all("SELECT * FROM journal WHERE id > ? AND text IS NOT NULL ORDER BY id", id);
  }

  journalTail(count: number): JournalEntry[] {
    return this.db
      .all<JournalEntry>("SELECT * FROM journal WHERE text IS NOT NULL ORDER BY id DESC LIMIT ?", count)
      .reverse();
  }

  journalOf(events: string[]): JournalEntry[] {
    const query =
      "SELECT * FROM journal WHERE text IS NOT NULL AND event IN (SELECT value FROM json_each(?)) ORDER BY id";
    return this.db.all(query, JSON.stringify(events));
  }

  /** These events of a milestone's slices and tasks, bookkeeping included. "0" is the character after "/". */
  journalUnder(milestoneId: string, events: string[]): JournalEntry[] {
    const query = `SELECT * FROM journal WHERE event IN (SELECT value FROM json_each(?2))
                   AND unitId > ?1 || '/' AND unitId < ?1 || '0' ORDER BY id`;
    return this.db.all(query, milestoneId, JSON.stringify(events));
  }

  notices(unitId: string, event: string): string[] {
    return this.db
      .all<{ text: string }>(
        "SELECT DISTINCT text FROM journal WHERE unitId = ? AND event = ? AND text IS NOT NULL",
        unitId,
        event,
      )
      .map(({ text }) => text);
  }

  /** When the journal was last written, which is about when a killed run died. */
  lastActivity(before = Number.MAX_SAFE_INTEGER): number | undefined {
    return this.db.get<{ at: number }>("SELECT at FROM journal WHERE at < ? ORDER BY id DESC LIMIT 1", before)?.at;
  }

  journalEnd(): number {
    return this.db.get<{ id: number | null }>("SELECT max(id) AS id FROM journal")?.id ?? 0;
  }

  /** A small value with no table of its own: a cooldown, a model's real window, a view's last render. */
  fact<T>(key: string): T | undefined {
    const row = this.db.get<{ value: string }>("SELECT value FROM facts WHERE key = ?", key);
    return row && JSON.parse(row.value);
  }

  setFact(key: string, value: unknown, entry: Entry = { event: "fact-set" }): void {
    this.db.change(entry, () => this.db.run("REPLACE INTO facts VALUES (?, ?)", key, JSON.stringify(value)));
  }

  forgetFacts(prefix: string): void {
    this.db.change({ event: "facts-forgotten" }, () =>
      this.db.run("DELETE FROM facts WHERE key LIKE ? || '%'", prefix),
    );
  }

  evidence<Result>(tree: string, command: string): Result | undefined {
    const row = this.db.get<{ result: string }>(
      "SELECT result FROM evidence WHERE tree = ? AND command = ?",
      tree,
      command,
    );
    return row && JSON.parse(row.result);
  }

  addEvidence(tree: string, command: string, result: unknown): void {
    this.db.change({ event: "evidence" }, () =>
      this.db.run("REPLACE INTO evidence VALUES (?, ?, ?)", tree, command, JSON.stringify(result)),
    );
  }

  /** Keeps what a unit has learned. */
  remember(unitId: string, text: string): void {
    if (text.trim()) this.memories.add({ kind: "lesson", text, unitId, details: { scope: unitId } });
  }
}
