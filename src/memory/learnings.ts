/** What a milestone taught, gathered from its records with no model call. */
import { type NewMemory, wordingOf } from "../core/memory.ts";
import type { Milestone } from "../core/model.ts";
import { clip, firstLine, oneLine, unique } from "../core/text.ts";
import type { Store } from "../store/store.ts";

export interface Learnings {
  memories: NewMemory[];
  /** Where the work went otherwise than planned. These are history, and no unit is told of them. */
  surprises: string[];
}

export function learningsOf(store: Store, { id, assumptions, tasks, reviews }: Milestone): Learnings {
  const decision = (unitId: string, text: string, madeBy: string, choice?: string): NewMemory => ({
    kind: "decision",
    text,
    unitId,
    details: { when: unitId, choice, revisable: "Yes", madeBy },
  });
  const landed = tasks.filter(({ status }) => status === "landed");
  const memories = [
    ...store.questions
      .answered(id)
      .filter(({ kind }) => kind === "decision")
      .map(({ unitId, question, answer }) => decision(unitId, question, "human", answer)),
    ...assumptions.map((text) => decision(id, text, "agent")),
    ...landed.flatMap((task) =>
      (task.report?.learned ?? []).map((text): NewMemory => {
        const unitId = `${id}/${task.id}`;
        return { kind: "lesson", text, unitId, details: { scope: unitId } };
      }),
    ),
    ...store.memories.all().filter(({ unitId }) => unitId?.split("/")[0] === id),
  ];
  const surprises = [
    ...store.attempts
      .under(id)
      .filter(({ outcome }) => outcome === "failed")
      .map(({ unitId, reason }) => `An attempt at ${unitId} failed: ${firstLine(reason ?? "")}`),
    ...landed.flatMap(({ id: taskId, check, plannedCheck, report }) => [
      ...(plannedCheck ? [`${taskId} corrected its check from \`${plannedCheck}\` to \`${check}\`.`] : []),
      ...(report?.replan ? [`${taskId} asked for a new plan: ${report.replan}`] : []),
      ...(report?.supersedes ?? []).map(({ what, why }) => `${taskId} superseded ${what}: ${why}`),
    ]),
    ...reviews.flatMap(({ findings }) => findings.map((title) => `The review found: ${title}`)),
  ];
  return { memories: memories.filter(({ text }) => text.trim()), surprises };
}

/** What the user has forgotten stays forgotten. */
export function keepLearnings(store: Store, { memories }: Learnings): void {
  for (const memory of memories) if (!store.memories.hasHeld(memory)) store.memories.add(memory);
}

/** The text of `M001-LEARNINGS.md`, or undefined where nothing was learned. */
export function renderLearnings({ id, title }: Milestone, { memories, surprises }: Learnings): string | undefined {
  const of = (...kinds: string[]): string[] => memories.filter(({ kind }) => kinds.includes(kind)).map(wordingOf);
  const sections = Object.entries({
    Decisions: of("decision"),
    Lessons: of("lesson"),
    Patterns: of("pattern"),
    Surprises: surprises.map((text) => clip(oneLine(text), 400)),
  })
    .filter(([, lines]) => lines.length > 0)
    .map(([heading, lines]) => `## ${heading}\n\n- ${unique(lines).join("\n- ")}`);
  return sections.length > 0 ? `# ${id}: ${oneLine(title)}: learnings\n\n${sections.join("\n\n")}\n` : undefined;
}
