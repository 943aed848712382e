import type { Database } from "./database.ts";

/** Something that the user jotted down: a capture waits for triage, a backlog item for its turn. */
export interface Note {
  id: number;
  kind: "capture" | "backlog";
  text: string;
  at: number;
  /** What became of it. Null while it waits. */
  resolution: string | null;
}

export const CLASSIFICATIONS = ["quick-task", "inject", "replan", "note", "defer", "stop"] as const;
export type Classification = (typeof CLASSIFICATIONS)[number];

/** It was queued as a quick task, and nobody has closed it since. */
export const isQuickTask = ({ resolution }: Note): boolean => resolution?.startsWith("quick-task") ?? false;

export class Notes {
  private readonly db: Database;

  constructor(db: Database) {
    this.db = db;
  }

  all(kind: Note["kind"]): Note[] {
    return this.db.all("SELECT * FROM notes WHERE kind = ? ORDER BY id", kind);
  }

  waiting(kind: Note["kind"]): Note[] {
    return this.all(kind).filter(({ resolution }) => resolution === null);
  }

  add(kind: Note["kind"], text: string, at = Date.now()): number {
    return this.db.change({ event: `${kind}-added` }, () =>
      this.db.run("INSERT INTO notes (kind, text, at) VALUES (?, ?, ?)", kind, text, at),
    );
  }

  resolve(id: number, resolution: string): void {
    this.db.change({ event: "note-resolved" }, () =>
      this.db.run("UPDATE notes SET resolution = ? WHERE id = ?", resolution, id),
    );
  }
}
