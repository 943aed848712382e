import type { Precedent, Rating, Tier } from "../core/routing.ts";
import { Table } from "./database.ts";

/** Older precedents no longer count, so a tier that was given up is tried again in time. */
const REMEMBERED = 50;

/** The tier that each routed attempt ran on. `pattern` names the kind and size of its work. */
export class Routings extends Table {
  tierOf(attemptId: number): Tier | undefined {
    return this.db.get<{ tier: Tier }>("SELECT tier FROM routings WHERE attempt = ?", attemptId)?.tier;
  }

  add(attempt: { id: number; unitId: string }, pattern: string, tier: Tier, text: string | undefined): void {
    this.db.change({ event: "routed", unitId: attempt.unitId, text }, () =>
      this.db.run("REPLACE INTO routings VALUES (?, ?, ?, NULL)", attempt.id, pattern, tier),
    );
  }

  precedents(pattern: string): Precedent[] {
    return this.db.all(
      `SELECT tier, rating, nullif(outcome, 'withdrawn') AS outcome FROM routings JOIN attempts ON id = attempt
       WHERE pattern = ? ORDER BY attempt DESC LIMIT ${REMEMBERED}`,
      pattern,
    );
  }

  /** Rates the latest routed attempt, and returns it. */
  rate(rating: Rating): { unitId: string; model: string; tier: Tier } | undefined {
    return this.db.change({ event: "rated" }, () => {
      this.db.run("UPDATE routings SET rating = ? WHERE attempt = (SELECT max(attempt) FROM routings)", rating);
      return this.db.get("SELECT unitId, model, tier FROM routings JOIN attempts ON id = attempt ORDER BY id DESC");
    });
  }

  reset(): void {
    this.db.change({ event: "routings-reset" }, () => this.db.run("DELETE FROM routings"));
  }
}
