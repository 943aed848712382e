import {
  freshness,
  ID_LETTERS,
  keyOf,
  MEMORY_KINDS,
  type Memory,
  type MemoryKind,
  type NewMemory,
  wordingOf,
  wordsOf,
} from "../core/memory.ts";
import { unique } from "../core/text.ts";
import type { Database } from "./database.ts";

const QUERY_WORDS = 120;
/** Age reorders only the best matches. */
const CANDIDATES = 200;
const OF_KINDS = "kind IN (SELECT value FROM json_each(?))";

type Row = Pick<Memory, "id" | "kind" | "state"> & { seq: number; key: string; data: string };
const fromRow = ({ id, kind, state, data }: Row): Memory => ({ id, kind, ...JSON.parse(data), state });

export class Memories {
  private readonly db: Database;

  constructor(db: Database) {
    this.db = db;
  }

  private rows(where: string, ...values: string[]): Row[] {
    return this.db.all<Row>(`SELECT * FROM memories WHERE ${where} ORDER BY seq`, ...values);
  }

  /** Oldest first. */
  all(kinds: readonly MemoryKind[] = MEMORY_KINDS): Memory[] {
    return this.rows(`state != 'gone' AND ${OF_KINDS}`, JSON.stringify(kinds)).map(fromRow);
  }

  count(kinds: readonly MemoryKind[]): number {
    const query = `SELECT count(*) AS count FROM memories WHERE state != 'gone' AND ${OF_KINDS}`;
    return this.db.get<{ count: number }>(query, JSON.stringify(kinds))?.count ?? 0;
  }

  get(id: string): Memory | undefined {
    return this.rows("id = ? AND state != 'gone'", id.toUpperCase()).map(fromRow)[0];
  }

  /** Whether this was ever remembered, even if it has been forgotten since. */
  hasHeld(memory: NewMemory): boolean {
    return this.rows("key = ?", keyOf(this.masked(memory))).length > 0;
  }

  /** Returns the memory that says the same, where there is one already. */
  add(given: NewMemory): Memory {
    return this.db.change({ event: "memory-added", unitId: given.unitId }, () => {
      const masked = this.masked(given);
      const [same] = this.rows("key = ? AND state != 'gone'", keyOf(masked));
      if (same) return fromRow(same);
      const namesake = given.id ? this.get(given.id) : undefined;
      if (namesake?.state === "filed") return namesake;
      const own = namesake ? undefined : given.id?.toUpperCase();
      const identity = own ? { id: own, isImported: true } : { id: this.nextId(given.kind) };
      return this.put({ details: {}, ...masked, at: given.at ?? Date.now(), ...identity, state: "pending" });
    });
  }

  forget(id: string): Memory | undefined {
    return this.db.change({ event: "memory-forgotten" }, () => {
      const [row] = this.rows("id = ? AND state != 'gone'", id.toUpperCase());
      if (row) this.drop(row.seq);
      return row && fromRow(row);
    });
  }

  /** Makes these count as learned today. */
  refresh(memories: Memory[]): void {
    const update = "UPDATE memories SET data = json_set(data, '$.at', ?) WHERE id = ?";
    this.db.change({ event: "memories-refreshed" }, () => {
      for (const { id } of memories) this.db.run(update, Date.now(), id);
    });
  }

  /** The memories that best match the words of `about`. Of two that match alike, the newer comes first. */
  recall(about: string, count: number, kinds: readonly MemoryKind[] = MEMORY_KINDS): Memory[] {
    const words = unique(wordsOf(about)).slice(0, QUERY_WORDS);
    if (words.length === 0) return [];
    const now = Date.now();
    return this.db
      .all<Row & { rank: number }>(
        `SELECT memories.*, rank FROM memory_words JOIN memories ON seq = memory_words.rowid
         WHERE memory_words MATCH ? AND ${OF_KINDS} ORDER BY rank, seq DESC LIMIT ?`,
        words.map((word) => `"${word}"`).join(" OR "),
        JSON.stringify(kinds),
        Math.max(count, CANDIDATES),
      )
      .map((row) => ({ memory: fromRow(row), rank: row.rank }))
      .sort((a, b) => a.rank * freshness(a.memory, now) - b.rank * freshness(b.memory, now))
      .slice(0, count)
      .map(({ memory }) => memory);
  }

  /**
   * Makes the store agree with a file that holds these `kinds`. What has left the file is gone, and what was never in it
   * stays pending. With no file at all, everything is pending again.
   */
  adopt(kinds: readonly MemoryKind[], entries: (NewMemory & { id: string })[] | undefined): void {
    this.db.change({ event: "memories-adopted" }, () => {
      const ofKinds = JSON.stringify(kinds);
      if (!entries) this.db.run(`UPDATE memories SET state = 'pending' WHERE state = 'filed' AND ${OF_KINDS}`, ofKinds);
      const known = Map.groupBy(this.rows(OF_KINDS, ofKinds), ({ key }) => key);
      for (const entry of this.masked(entries ?? [])) {
        const row = known.get(keyOf(entry))?.shift();
        const before = row && fromRow(row);
        const at = before?.at ?? entry.at ?? Date.now();
        this.put({ details: {}, ...entry, unitId: before?.unitId, at, state: "filed" }, row);
      }
      const taken = new Set(entries?.map(({ id }) => id));
      for (const row of [...known.values()].flat()) {
        const clashes = row.state === "pending" && taken.has(row.id);
        if (row.state === "filed" || (clashes && fromRow(row).isImported)) this.drop(row.seq);
        else if (clashes) this.put({ ...fromRow(row), id: this.nextId(row.kind) }, row);
      }
    });
  }

  /** Keys and indexed words are in lower case, where the database's own masking would miss a secret. */
  private masked<Data>(data: Data): Data {
    return JSON.parse(this.db.mask(JSON.stringify(data)));
  }

  /** An id is never given twice, so that a mention of a forgotten memory cannot come to mean another. */
  private nextId(kind: MemoryKind): string {
    const last = this.db.get<{ last: number }>("SELECT max(number) AS last FROM memories WHERE kind = ?", kind)?.last;
    return ID_LETTERS[kind] + String((last ?? 0) + 1).padStart(3, "0");
  }

  private put(memory: Memory, row?: Row): Memory {
    const { id, kind, state, text, details, unitId, at, isImported } = memory;
    const data = JSON.stringify({ text, details, unitId, at, isImported });
    if (row?.id === id && row.state === state && row.data === data) return memory;
    const number = Number(/^[DKPL](\d{1,9})$/.exec(id)?.[1] ?? 0);
    const values = [row?.seq ?? null, id, kind, number, keyOf(memory), state, data];
    const seq = this.db.run("REPLACE INTO memories VALUES (?, ?, ?, ?, ?, ?, ?)", ...values);
    const words = wordsOf(`${id} ${wordingOf(memory)}`).join(" ");
    this.db.run("REPLACE INTO memory_words (rowid, words) VALUES (?, ?)", seq, words);
    return memory;
  }

  private drop(seq: number): void {
    this.db.run("UPDATE memories SET state = 'gone' WHERE seq = ?", seq);
    this.db.run("DELETE FROM memory_words WHERE rowid = ?", seq);
  }
}
