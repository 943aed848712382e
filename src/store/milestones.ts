import { finishedSlices } from "../core/graph.ts";
import { taskUnit } from "../core/ids.ts";
import type { Milestone, Task } from "../core/model.ts";
import { type Entry, Table } from "./database.ts";

export interface Count {
  total: number;
  done: number;
}

/** What a list of milestones shows. It is written with the milestone, so that listing never loads tasks. */
export type MilestoneHead = Pick<Milestone, "id" | "title" | "kind" | "source" | "status" | "dependsOn" | "isRush"> & {
  slices: Count;
  tasks: Count;
};

export function headOfMilestone(milestone: Milestone): MilestoneHead {
  const { id, title, kind, source, status, dependsOn, isRush } = milestone;
  const live = milestone.tasks.filter((task) => task.status !== "dropped");
  const tasks = { total: live.length, done: live.filter((task) => task.status === "landed").length };
  const slices = { total: milestone.slices.length, done: finishedSlices(milestone).length };
  return { id, title, kind, source, status, dependsOn, isRush, slices, tasks };
}

export class Milestones extends Table {
  private readonly cache = new Map<string, Milestone>();
  private generation = -1;
  /** Milestones that were delivered to another branch than the one being looked at. `heads` leaves them out. */
  elsewhere: string[] = [];

  /** In the order of the queue, which is oldest first unless the user has changed it. */
  heads(): MilestoneHead[] {
    return this.db
      .all<{ head: string }>("SELECT head FROM milestones ORDER BY seq")
      .map(({ head }) => JSON.parse(head))
      .filter(({ id, status }) => status !== "delivered" || !this.elsewhere.includes(id));
  }

  /** The result is shared: treat it as frozen, and change it with `update`. */
  get(id: string): Milestone {
    const { generation } = this.db;
    if (generation !== this.generation) this.cache.clear();
    this.generation = generation;
    const milestone = this.cache.get(id) ?? this.load(id);
    this.cache.set(id, milestone);
    return milestone;
  }

  private load(id: string): Milestone {
    // One statement, so that a writer in another process cannot come between the two tables.
    const row = this.db.get<{ data: string; tasks: string }>(
      `SELECT data, (SELECT '[' || coalesce(group_concat(data, ',' ORDER BY seq), '') || ']' FROM tasks WHERE milestone = ?1) AS tasks
       FROM milestones WHERE id = ?1`,
      id,
    );
    if (!row) throw new Error(`No milestone ${id} in the store`);
    return { ...JSON.parse(row.data), tasks: JSON.parse(row.tasks) };
  }

  task(id: string, taskId: string): Task {
    const task = this.get(id).tasks.find((candidate) => candidate.id === taskId);
    if (!task) throw new Error(`No task ${id}/${taskId} in the store`);
    return task;
  }

  add(milestone: Milestone, entry: Entry): void {
    this.db.change(entry, () => {
      this.db.run("INSERT INTO milestones (id, head, data) VALUES (?, '', '')", milestone.id);
      this.write(undefined, milestone);
    });
  }

  /** Puts these milestones in this order, in the places that they hold between them. */
  reorder(ids: string[], entry: Entry): void {
    this.db.change(entry, () => {
      const rows = this.db.all<{ seq: number; id: string }>("SELECT seq, id FROM milestones ORDER BY seq");
      const places = rows.filter(({ id }) => ids.includes(id)).map(({ seq }) => seq);
      for (const [at, id] of ids.entries())
        this.db.run("UPDATE milestones SET seq = ? WHERE id = ?", -(places[at] ?? 0), id);
      this.db.run("UPDATE milestones SET seq = -seq WHERE seq < 0");
    });
  }

  /** `edit` sees the latest state, inside the transaction. Tasks are never removed, only dropped. */
  update(id: string, entry: Entry, edit: (milestone: Milestone) => Milestone): Milestone {
    return this.db.change({ unitId: id, ...entry }, () => {
      const before = this.get(id);
      return this.write(before, edit(before));
    });
  }

  patch(id: string, entry: Entry, fields: Partial<Milestone>): Milestone {
    return this.update(id, entry, (milestone) => ({ ...milestone, ...fields }));
  }

  /** A task that was dropped while it ran stays dropped. */
  patchTask(id: string, taskId: string, entry: Entry, fields: Partial<Task>): void {
    const patch = (task: Task): Task => ({
      ...task,
      ...fields,
      ...(task.status === "dropped" && { status: task.status }),
    });
    this.update(id, { unitId: taskUnit({ id }, { id: taskId }).id, ...entry }, (milestone) => ({
      ...milestone,
      tasks: milestone.tasks.map((task) => (task.id === taskId ? patch(task) : task)),
    }));
  }

  private write(before: Milestone | undefined, after: Milestone): Milestone {
    const { tasks, ...data } = after;
    this.db.run("UPDATE milestones SET head = ? WHERE id = ?", JSON.stringify(headOfMilestone(after)), after.id);
    const isChanged = Object.entries(data).some(([key, value]) => before?.[key as keyof Milestone] !== value);
    if (isChanged) this.db.run("UPDATE milestones SET data = ? WHERE id = ?", JSON.stringify(data), after.id);
    for (const [position, task] of tasks.entries()) {
      if (task === before?.tasks[position]) continue;
      const upsert =
        "INSERT INTO tasks (milestone, id, data) VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET data = excluded.data";
      this.db.run(upsert, after.id, task.id, JSON.stringify(task));
    }
    this.cache.set(after.id, after);
    return after;
  }
}
