/**
 * A worker runs the engine's own steps against a throwaway copy of the rows that they read. Only what is listed here
 * comes back, and it counts for nothing until the coordinator has stored it.
 */
import type { SQLInputValue } from "node:sqlite";
import { taskUnit } from "../core/ids.ts";
import type { Memory } from "../core/memory.ts";
import type { Question, Task } from "../core/model.ts";
import type { Tier } from "../core/routing.ts";
import { patchTask, type Run, taskOf } from "../engine/run.ts";
import { askReplan } from "../engine/units/work.ts";
import type { Attempt } from "../store/attempts.ts";
import type { Store } from "../store/store.ts";
import type { Step, TaskStep } from "./wire.ts";

/** For each table: the lanes that read it, and which rows, given the milestone or the key of a tree's evidence. */
const TABLES = {
  milestones: [/./, "* FROM milestones WHERE id = $id"],
  tasks: [/./, "* FROM tasks WHERE milestone = $id"],
  attempts: [/work|check/, "* FROM attempts WHERE milestone = $id"],
  routings: [/work/, "routings.* FROM routings JOIN attempts ON id = attempt WHERE milestone = $id"],
  questions: [/work/, "* FROM questions WHERE milestone = $id"],
  runs: [/work/, "* FROM runs ORDER BY id DESC LIMIT 1"],
  memories: [/work/, "* FROM memories WHERE state != 'gone'"],
  memory_words: [/work/, "rowid, words FROM memory_words"],
  evidence: [/tree/, "* FROM evidence WHERE tree = $tree"],
} as const;

export type Rows = Record<string, Record<string, SQLInputValue>[]>;

export function rowsFor({ store, id }: Run, lane: Step["lane"], tree = ""): Rows {
  const select = (query: string): Rows[string] =>
    store.db.all(
      `SELECT ${query.replace(/\$\w+/, "?")}`,
      ...(query.includes("$") ? [query.includes("$id") ? id : tree] : []),
    );
  return Object.fromEntries(
    Object.entries(TABLES).map(([table, [lanes, query]]) => [table, lanes.test(lane) ? select(query) : []]),
  );
}

export function seed({ db }: Store, rows: Rows): void {
  db.change({ event: "seeded" }, () => {
    for (const table of Object.keys(TABLES)) {
      db.run(`DELETE FROM ${table}`);
      for (const row of rows[table] ?? []) {
        const columns = Object.keys(row).map((column) => column.replace(/\W/g, ""));
        db.run(`INSERT INTO ${table} (${columns}) VALUES (${columns.map(() => "?")})`, ...Object.values(row));
      }
    }
  });
}

export interface Outcome {
  task: Task;
  attempt: Attempt;
  /** How much of the coordinator's inbox the session was given. */
  heard: string;
  /** The commit that holds the session's work, even if the attempt failed. */
  kept?: string;
  transcript: string;
  questions: Question[];
  memories: Memory[];
  routings: { pattern: string; tier: Tier }[];
  skills: string[];
  replan?: string;
}

/** What a step has added to a store that was seeded with `rows`. */
export function additions({ store, id, milestone }: Run, rows: Rows, attemptId: number) {
  const isNew = (table: string) => (item: { id: unknown }) => !rows[table]?.some((row) => row.id === item.id);
  return {
    attempt: store.attempts.get(attemptId),
    questions: store.questions.open(id).filter(isNew("questions")),
    memories: store.memories.all().filter(isNew("memories")),
    routings: store.db.all<Outcome["routings"][0]>("SELECT pattern, tier FROM routings WHERE attempt = ?", attemptId),
    skills: store.skillUses.all().map(({ skill }) => skill),
    replan: milestone.replan?.reason.replace(/^\S+: /, ""),
  } satisfies Partial<Outcome>;
}

/** A session cannot hand in a proof, and no worker can land a task. */
const WORK = ["status", "base", "snapshot", "merged", "report", "check", "plannedCheck"] as const;
const GRANTED = {
  work: { fields: WORK, statuses: ["pending", "working", "checking"] },
  check: { fields: [...WORK, "proof", "replaces", "stuck"], statuses: ["pending", "working", "checking", "ready"] },
} as const;

/** Stores a step's outcome, inside the caller's transaction. `before` is the task as the worker got it. */
export function accept(run: Run, { lane, taskId }: TaskStep, before: Task, outcome: Outcome): void {
  const { store } = run;
  const { task, attempt, heard, replan } = outcome;
  const unit = taskUnit(run.milestone, before);
  const open = store.attempts.current(unit);
  if (open?.id !== attempt.id || taskOf(run, taskId).status !== before.status) return;
  if (!GRANTED[lane].statuses.some((status) => status === task.status)) {
    throw new Error(`A worker reported ${unit.id} as ${task.status} after its ${lane} step`);
  }
  const changed = GRANTED[lane].fields.filter((key) => JSON.stringify(task[key]) !== JSON.stringify(before[key]));
  const fields: Partial<Task> = Object.fromEntries(changed.map((key) => [key, task[key]]));
  // What the user said after the session's last turn is still to be read.
  if (fields.status === "checking" && open.inbox !== heard) fields.status = "working";
  patchTask(run, taskId, { event: lane === "work" ? "snapshot" : "task-checked" }, fields);
  store.attempts.markRead(open, heard);
  store.attempts.post(open, attempt.inbox);
  store.db.run("UPDATE attempts SET returns = ? WHERE id = ?", JSON.stringify(attempt.returns), open.id);
  for (const { id: _, ...question } of outcome.questions) store.questions.ask({ ...question, unitId: unit.id });
  for (const { kind, text, details } of outcome.memories) store.memories.add({ kind, text, details, unitId: unit.id });
  for (const { pattern, tier } of outcome.routings) {
    if (!store.routings.tierOf(open.id)) store.routings.add(open, pattern, tier, undefined);
  }
  for (const skill of outcome.skills) store.skillUses.add(skill, open.id);
  if (attempt.outcome === "failed") {
    store.attempts.close(unit, "failed", attempt.reason ?? "");
    patchTask(run, taskId, { event: "task-reset" }, { proof: undefined });
  }
  if (replan) askReplan(run, taskId, replan);
}
