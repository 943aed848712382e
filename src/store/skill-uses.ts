import { Table } from "./database.ts";

/** `outcome` and `tokens` are those of the attempt that used the skill. The chat has none. */
export interface SkillUse {
  skill: string;
  at: number;
  unitId: string | null;
  outcome: string | null;
  tokens: number | null;
}

export class SkillUses extends Table {
  /** An attempt counts once, however often it is continued. */
  add(skill: string, attemptId: number | undefined): void {
    this.db.change({ event: "skill-used" }, () =>
      this.db.run("INSERT OR IGNORE INTO skill_uses VALUES (?, ?, ?)", skill, attemptId ?? null, Date.now()),
    );
  }

  /** Oldest first. */
  all(): SkillUse[] {
    return this.db.all(
      `SELECT skill, at, unitId, outcome, input + output + cacheRead + cacheWrite AS tokens
       FROM skill_uses LEFT JOIN attempts ON attempts.id = attempt ORDER BY skill_uses.rowid`,
    );
  }

  lastUsed(): Map<string, number> {
    const rows = this.db.all<SkillUse>("SELECT skill, max(at) AS at FROM skill_uses GROUP BY skill");
    return new Map(rows.map(({ skill, at }) => [skill, at]));
  }
}
