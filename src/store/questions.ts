import { headOf, taskUnit } from "../core/ids.ts";
import type { Milestone, Question } from "../core/model.ts";
import { Table } from "./database.ts";

export class Questions extends Table {
  private select(where: string, milestoneId: string): Question[] {
    const query = `SELECT * FROM questions WHERE (?1 = '' OR milestone = ?1) AND ${where} ORDER BY id`;
    const rows = this.db.all<{ id: number; data: string; answer: string | null }>(query, milestoneId);
    return rows.map(({ id, data, answer }) => ({ id, ...JSON.parse(data), ...(answer !== null && { answer }) }));
  }

  open(milestoneId = ""): Question[] {
    return this.select("answer IS NULL", milestoneId);
  }

  answered(milestoneId: string): Question[] {
    return this.select("answer != ''", milestoneId);
  }

  ask(question: Omit<Question, "id" | "answer">): void {
    const { unitId } = question;
    this.db.change({ event: "question-asked", unitId, text: `Asks: ${question.question}` }, () =>
      this.db.run("INSERT INTO questions (milestone, data) VALUES (?, ?)", headOf(unitId), JSON.stringify(question)),
    );
  }

  /** Withdraws the questions of a milestone's dropped tasks, and hands the milestone on. */
  withdrawDropped(milestone: Milestone): Milestone {
    const dropped = new Set(
      milestone.tasks.filter(({ status }) => status === "dropped").map((task) => taskUnit(milestone, task).id),
    );
    for (const question of this.open(milestone.id)) if (dropped.has(question.unitId)) this.settle(question, "");
    return milestone;
  }

  /** An empty answer withdraws the question. */
  settle({ id, unitId }: Question, answer: string): void {
    const entry = { event: "question-settled", unitId, text: answer ? `Answered: ${answer}` : undefined };
    this.db.change(entry, () => this.db.run("UPDATE questions SET answer = ? WHERE id = ?", answer, id));
  }
}
