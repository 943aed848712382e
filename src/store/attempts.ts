import type { History, Spend } from "../core/budget.ts";
import { headOf, unitKey } from "../core/ids.ts";
import type { AnyUnit, Failures } from "../core/model.ts";
import { clip, firstLine } from "../core/text.ts";
import { Table } from "./database.ts";
import type { RunOptions } from "./runs.ts";

/** Why work came back to its session. Each reason has a cap of its own. */
export type ReturnKind = "flaw" | "doubt" | "cannot-run" | "conflict" | "silence" | "overtime" | "crowded";

export interface Attempt extends Spend {
  id: number;
  type: string;
  unitId: string;
  model: string;
  startedAt: number;
  endedAt: number | null;
  /** Null while the attempt is open. Only `failed` counts against the unit. */
  outcome: "accepted" | "failed" | "withdrawn" | null;
  reason: string | null;
  /** What the session is told when it next runs. */
  inbox: string;
  returns: Partial<Record<ReturnKind, number>>;
  activity: string;
  turns: number;
  /** Time spent in the session, less waiting for providers. */
  activeMs: number;
}

type Row = Omit<Attempt, "returns"> & { returns: string };
const fromRow = (row: Row): Attempt => ({ ...row, returns: JSON.parse(row.returns) });

const SPEND = ["input", "output", "cacheRead", "cacheWrite", "cost", "charge"] as const;
const SUMS = SPEND.map((column) => `total(${column}) AS ${column}`).join(", ");

export class Attempts extends Table {
  private select(where: string, ...values: (string | number)[]): Attempt[] {
    return this.db.all<Row>(`SELECT * FROM attempts WHERE ${where} ORDER BY id`, ...values).map(fromRow);
  }

  get(id: number): Attempt {
    return this.select("id = ?", id)[0] as Attempt;
  }

  /** Those of a milestone, slice or task and all below it. */
  under(unitId = ""): Attempt[] {
    if (!unitId) return this.select("1");
    return this.select("milestone = ?2 AND (unitId = ?1 OR unitId LIKE ?1 || '/%')", unitId, headOf(unitId));
  }

  latest(count: number): Attempt[] {
    return this.select("id IN (SELECT id FROM attempts ORDER BY id DESC LIMIT ?)", count);
  }

  /** Those that were still open at this time, or began later. */
  since(time: number): Attempt[] {
    return this.select("coalesce(endedAt, ?1) >= ?1", time);
  }

  open(): Attempt[] {
    return this.select("outcome IS NULL");
  }

  unfinished(milestoneId: string): Attempt[] {
    return this.select("milestone = ? AND outcome IS NULL", milestoneId);
  }

  current(unit: AnyUnit): Attempt | undefined {
    return this.select(
      "milestone = ? AND outcome IS NULL AND unitId = ? AND type = ?",
      headOf(unit.id),
      unit.id,
      unit.type,
    )[0];
  }

  /** The unit's open attempt, or a new one. */
  resume(unit: AnyUnit, title: string): Attempt {
    const insert = "INSERT INTO attempts (milestone, type, unitId, startedAt) VALUES (?, ?, ?, ?)";
    const start = (): number => this.db.run(insert, headOf(unit.id), unit.type, unit.id, Date.now());
    return (
      this.current(unit) ?? this.get(this.db.change({ event: "unit-started", unitId: unit.id, text: title }, start))
    );
  }

  record(attempt: Attempt, model: string, spend: Spend, activity: string, turns = 1): void {
    const sums = SPEND.map((column) => `${column} = ${column} + ?`).join(", ");
    const update = `UPDATE attempts SET ${sums}, turns = turns + ?, model = ?, activity = ? WHERE id = ?`;
    const amounts = SPEND.map((column) => spend[column]);
    this.db.change({ event: "turn", unitId: attempt.unitId }, () =>
      this.db.run(update, ...amounts, turns, model, activity, attempt.id),
    );
  }

  addTime({ id, unitId }: Attempt, ms: number): void {
    this.db.change({ event: "clock", unitId }, () =>
      this.db.run("UPDATE attempts SET activeMs = activeMs + ? WHERE id = ?", ms, id),
    );
  }

  /** Leaves a message for the session, and counts it against a cap if it has a kind. */
  post({ id, unitId }: Attempt, message: string, kind?: ReturnKind): void {
    this.db.change({ event: "message-posted", unitId }, () => {
      const { inbox, returns } = this.get(id);
      const counted = kind ? { ...returns, [kind]: (returns[kind] ?? 0) + 1 } : returns;
      const messages = [inbox, message].filter(Boolean).join("\n\n");
      this.db.run("UPDATE attempts SET inbox = ?, returns = ? WHERE id = ?", messages, JSON.stringify(counted), id);
    });
  }

  /** Forgets the start of the inbox, which the transcript now holds. */
  markRead({ id, unitId }: Attempt, read: string): void {
    const update = "UPDATE attempts SET inbox = substr(inbox, length(?) + 1) WHERE id = ?";
    this.db.change({ event: "message-read", unitId }, () => this.db.run(update, read, id));
  }

  close(unit: AnyUnit, outcome: NonNullable<Attempt["outcome"]>, reason = ""): void {
    const attempt = this.current(unit);
    if (!attempt) return;
    const text = outcome === "failed" ? `The attempt failed: ${clip(firstLine(reason), 300)}` : undefined;
    const update = "UPDATE attempts SET outcome = ?, reason = ?, endedAt = ? WHERE id = ?";
    this.db.change({ event: `attempt-${outcome}`, unitId: unit.id, text }, () =>
      this.db.run(update, outcome, reason, Date.now(), attempt.id),
    );
  }

  failures(milestoneId: string): Record<string, Failures> {
    const rows = this.db.all<AnyUnit & Failures>(
      `SELECT type, unitId AS id, count(*) AS count, max(attempts.id), reason AS last FROM attempts
       WHERE milestone = ? AND outcome = 'failed' GROUP BY type, unitId`,
      milestoneId,
    );
    return Object.fromEntries(rows.map((row) => [unitKey(row), { count: row.count, last: row.last }]));
  }

  failuresOf(unit: AnyUnit): Failures | undefined {
    return this.failures(headOf(unit.id))[unitKey(unit)];
  }

  /** `--budget` limits one milestone, and without it `ceiling` limits the project. Both count every run. */
  budget(
    ceiling: number | undefined,
    { budget, milestoneId }: Pick<RunOptions, "budget" | "milestoneId"> = {},
  ): (Spend & { limit: number; scope?: string }) | undefined {
    const [limit, scope] = budget === undefined ? [ceiling] : [budget, milestoneId];
    return limit === undefined ? undefined : { ...this.spend(scope), limit, scope };
  }

  /** Of one milestone, or of the whole project. */
  spend(milestoneId?: string): Spend {
    const query = `SELECT ${SUMS} FROM attempts`;
    return {
      ...(milestoneId ? this.db.get(`${query} WHERE milestone = ?`, milestoneId) : this.db.get<Spend>(query)),
    } as Spend;
  }

  spendAfter(time: number): Spend {
    return this.db.get(`SELECT ${SUMS} FROM attempts WHERE coalesce(endedAt, ?1) >= ?1`, time) as Spend;
  }

  spendByStep(milestoneId: string): (Spend & { type: string; sessions: number })[] {
    return this.db.all(
      `SELECT type, count(*) AS sessions, ${SUMS} FROM attempts WHERE milestone = ? GROUP BY type ORDER BY min(id)`,
      milestoneId,
    );
  }

  /** The mean over the accepted attempts of one type of unit. */
  usualCharge(type: string): { count: number; charge: number } {
    const query =
      "SELECT count(*) AS count, avg(charge) AS charge FROM attempts WHERE type = ? AND outcome = 'accepted'";
    return this.db.get(query, type) as { count: number; charge: number };
  }

  history(): History {
    return this.db.get(
      `SELECT count(*) AS count, avg(input + output + cacheRead + cacheWrite) AS tokens, avg(cost) AS cost, avg(activeMs) AS ms
       FROM attempts WHERE type = 'execute-task' AND outcome = 'accepted'`,
    ) as History;
  }
}
