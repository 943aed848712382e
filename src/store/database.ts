import { existsSync, mkdirSync, renameSync, rmSync, statfsSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync, type SQLInputValue, type StatementSync } from "node:sqlite";
import { debug } from "../config/debug.ts";
import { UserError } from "../core/stops.ts";
import { MIGRATIONS } from "./migrations.ts";

/** One line of the journal. An entry with no text is bookkeeping, and no interface shows it. */
export interface Entry {
  event: string;
  unitId?: string;
  text?: string;
}

export type JournalEntry = Entry & { id: number; at: number };

export const storeFile = (stateDir: string): string => join(stateDir, "gsd.sqlite");
export const backupFile = (stateDir: string, label = "last-good"): string => join(stateDir, `gsd.${label}.sqlite`);

/**
 * File systems on which SQLite's shared memory is unsafe: NFS, SMB, SMB2, CIFS, 9p and WSL's drives, FUSE, VirtualBox.
 */
const SHARED_MOUNTS = new Set([0x6969, 0x517b, 0xfe534d42, 0xff534d42, 0x01021997, 0x53464846, 0x65735546, 0x786f4256]);

export const journalModeFor = (fileSystemType: number): string =>
  SHARED_MOUNTS.has(fileSystemType) ? "DELETE" : "WAL";

export const sqliteCode = (error: unknown): number =>
  ((error as { errcode?: number } | undefined)?.errcode ?? 0) & 0xff;

const [CORRUPT, NOT_A_DATABASE] = [11, 26];
export const isCorruption = (error: unknown): boolean =>
  sqliteCode(error) === CORRUPT || sqliteCode(error) === NOT_A_DATABASE;

export class DamagedStore extends UserError {
  constructor() {
    super("This project's store is damaged. Run `gsd doctor --fix` to restore its last good copy.");
  }
}

/** The connection, and the one write path. */
export class Database {
  /** Every string that is written passes through this. */
  mask: (text: string) => string = (text) => text;
  readonly stateDir: string;
  private readonly sqlite: DatabaseSync;
  private readonly statements = new Map<string, StatementSync>();
  private readonly listeners = new Set<() => void>();
  private rollbacks = 0;

  /** Without `create`, a project that has no store yet reads as empty and gets no file. */
  constructor(stateDir: string, create: boolean, migrations = MIGRATIONS) {
    this.stateDir = stateDir;
    if (create) mkdirSync(stateDir, { recursive: true });
    const file = storeFile(stateDir);
    this.sqlite = new DatabaseSync(create || existsSync(file) ? file : ":memory:", { timeout: 15_000 });
    try {
      if (create) this.sqlite.exec(`PRAGMA journal_mode = ${journalModeFor(statfsSync(stateDir).type)}`);
      if (this.pragma("journal_mode") === "wal") this.sqlite.exec("PRAGMA synchronous = NORMAL");
      this.migrate(migrations);
      if (create && this.pragma("quick_check") !== "ok") throw new DamagedStore();
    } catch (error) {
      this.sqlite.close();
      throw isCorruption(error) ? new DamagedStore() : error;
    }
  }

  pragma(name: string): unknown {
    return Object.values(this.get<object>(`PRAGMA ${name}`) ?? {})[0];
  }

  private migrate(migrations: string[]): void {
    const version = (): number => Number(this.pragma("user_version"));
    if (version() > migrations.length) {
      const versions = `format ${version()}; this one reads up to ${migrations.length}`;
      throw new UserError(
        `A newer gsd wrote ${storeFile(this.stateDir)} (${versions}). Upgrade gsd. Nothing was changed.`,
      );
    }
    if (version() === migrations.length) return;
    if (version() > 0) this.backUp(`v${version()}`);
    this.change({ event: "store-migrated" }, () => {
      for (const step of migrations.slice(version())) this.sqlite.exec(step);
      this.sqlite.exec(`PRAGMA user_version = ${migrations.length}`);
    });
  }

  backUp(label?: string): void {
    const file = backupFile(this.stateDir, label);
    rmSync(`${file}.part`, { force: true });
    this.statement("VACUUM INTO ?").run(`${file}.part`);
    renameSync(`${file}.part`, file);
    // Otherwise, while another connection is open, the store's own file would lack the latest changes.
    this.pragma("wal_checkpoint(PASSIVE)");
  }

  /** Runs `write` and appends `entry` in one transaction. A change inside a change joins it. */
  change<T>(entry: Entry, write: () => T): T {
    debug(`store ${entry.event} ${entry.unitId ?? ""}`);
    const isOutermost = !this.sqlite.isTransaction;
    if (isOutermost) this.sqlite.exec("BEGIN IMMEDIATE");
    let result: T;
    try {
      result = write();
      const values = [Date.now(), entry.event, entry.unitId ?? null, entry.text ?? null];
      this.run("INSERT INTO journal (at, event, unitId, text) VALUES (?, ?, ?, ?)", ...values);
      if (isOutermost) this.sqlite.exec("COMMIT");
    } catch (error) {
      this.rollbacks++;
      if (isOutermost && this.sqlite.isTransaction) this.sqlite.exec("ROLLBACK");
      throw error;
    }
    if (isOutermost) for (const listener of this.listeners) listener();
    return result;
  }

  /** Differs whenever what this connection has read may be out of date. */
  get generation(): number {
    return Number(this.pragma("data_version")) + this.rollbacks;
  }

  /** Calls `listener` after each change that this process makes. */
  subscribe(listener: () => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  /** Only valid inside `change`. Returns the id of an inserted row. */
  run(sql: string, ...values: SQLInputValue[]): number {
    if (!this.sqlite.isTransaction) throw new Error(`A write outside a change: ${sql}`);
    const masked = values.map((value) => (typeof value === "string" ? this.mask(value) : value));
    return Number(this.statement(sql).run(...masked).lastInsertRowid);
  }

  get<Row>(sql: string, ...values: SQLInputValue[]): Row | undefined {
    return this.statement(sql).get(...values) as Row | undefined;
  }

  all<Row>(sql: string, ...values: SQLInputValue[]): Row[] {
    return this.statement(sql).all(...values) as Row[];
  }

  close(): void {
    this.sqlite.close();
  }

  private statement(sql: string): StatementSync {
    const statement = this.statements.get(sql) ?? this.sqlite.prepare(sql);
    this.statements.set(sql, statement);
    return statement;
  }
}

/** The queries of one kind of row. */
export abstract class Table {
  protected readonly db: Database;

  constructor(db: Database) {
    this.db = db;
  }
}
