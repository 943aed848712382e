import type { Stop } from "../core/stops.ts";
import { firstLine } from "../core/text.ts";
import { Table } from "./database.ts";
import { isLocked, runLockFile } from "./lock.ts";

/** The commands that the live run is checking with now. */
export const CHECKS_FACT = "checks running";

/** How a run was asked for. `resume` repeats it. */
export interface RunOptions {
  /** `plan` stops after planning, `step` after one unit, `deliver` uses no model, `errand` is for no milestone. */
  mode: "auto" | "plan" | "step" | "deliver" | "errand";
  /** The command that goes on with an errand. */
  repeat?: { command: string; args: object };
  /** The milestone in hand. */
  milestoneId?: string;
  /** Go on with every open milestone, in order. */
  wholeQueue?: boolean;
  /** The work that the run has turned to for the moment. */
  rushId?: string;
  /** Work on these milestones side by side, or with none named, on all. */
  parallel?: string[];
  /** Those that a parallel run has taken up. */
  workers?: string[];
  /** Deliver this milestone by pull request. */
  ship?: { id: string; base?: string; draft?: boolean };
  /** The only kinds of unit that a step may be. */
  only?: string[];
  model?: string;
  thinking?: string;
  jobs?: number;
  /** The address of the fleet's database, less its password. */
  fleet?: string;
  budget?: number;
  approve?: boolean;
  research?: boolean;
  /** Keep the finished work back from the target branch. */
  hold?: boolean;
  bare?: boolean;
  /** The subject of the delivery commit. */
  message?: string;
}

export interface RunRecord {
  id: number;
  pid: number;
  startedAt: number;
  endedAt: number | null;
  options: RunOptions;
  control: "pause" | "stop" | null;
  /** What ended the run early, if anything did. */
  outcome: Stop | null;
}

type Row = Omit<RunRecord, "options" | "outcome"> & { options: string; outcome: string | null };

export class Runs extends Table {
  /** Newest first. */
  recent(count: number): RunRecord[] {
    return this.select("1", count);
  }

  private select(where: string, count: number): RunRecord[] {
    const rows = this.db.all<Row>(`SELECT * FROM runs WHERE ${where} ORDER BY id DESC LIMIT ?`, count);
    return rows.map((row) => ({
      ...row,
      options: JSON.parse(row.options),
      outcome: JSON.parse(row.outcome ?? "null"),
    }));
  }

  last(): RunRecord | undefined {
    return this.recent(1)[0];
  }

  /** The latest run that was over milestones, and no errand. */
  lastBuild(): RunRecord | undefined {
    return this.select("options ->> 'mode' != 'errand'", 1)[0];
  }

  /** The run that a living process is working on. */
  live(): RunRecord | undefined {
    const last = this.last();
    return last && last.endedAt === null && isLocked(runLockFile(this.db.stateDir)) ? last : undefined;
  }

  begin(options: RunOptions): number {
    const insert = "INSERT INTO runs (pid, startedAt, options) VALUES (?, ?, ?)";
    return this.db.change({ event: "run-started" }, () =>
      this.db.run(insert, process.pid, Date.now(), JSON.stringify(options)),
    );
  }

  aim(id: number, options: RunOptions): void {
    this.db.change({ event: "run-aimed" }, () =>
      this.db.run("UPDATE runs SET options = ? WHERE id = ?", JSON.stringify(options), id),
    );
  }

  control(id: number, control: RunRecord["control"]): void {
    const text = { pause: "Pausing after the current turns.", stop: "Stopping.", resume: "Going on." }[
      control ?? "resume"
    ];
    this.db.change({ event: "run-control", text }, () =>
      this.db.run("UPDATE runs SET control = ? WHERE id = ?", control, id),
    );
  }

  end(id: number, outcome: Stop | undefined): void {
    const update = "UPDATE runs SET endedAt = ?, outcome = ? WHERE id = ?";
    const isNews = outcome && outcome.kind !== "paused" && outcome.kind !== "cancelled";
    this.db.change(isNews ? { event: "run-halted", text: firstLine(outcome.cause) } : { event: "run-ended" }, () =>
      this.db.run(update, Date.now(), JSON.stringify(outcome ?? null), id),
    );
  }
}
