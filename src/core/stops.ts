import type { Criterion, Failures, Question, Review, Unit } from "./model.ts";
import { clip, indent, plural } from "./text.ts";

export const EXIT = { done: 0, error: 1, blocked: 10, cancelled: 11 } as const;

/** Every way in which a run can end short of its goal, with the exit code that it gives. */
export const STOP_EXITS = {
  attempts: EXIT.blocked,
  "check-cannot-run": EXIT.blocked,
  question: EXIT.blocked,
  unmet: EXIT.blocked,
  merges: EXIT.blocked,
  environment: EXIT.blocked,
  delivery: EXIT.blocked,
  budget: EXIT.blocked,
  paused: EXIT.blocked,
  provider: EXIT.error,
  disk: EXIT.error,
  timeout: EXIT.error,
  cancelled: EXIT.cancelled,
} as const;
export type StopKind = keyof typeof STOP_EXITS;

export interface Stop {
  kind: StopKind;
  cause: string;
  /** The command that gets past it. */
  command: string;
  alternatives?: string[];
}

/** Ends the run for a reason outside the work. Nothing is counted against a unit, and the next run tries again. */
export class Halt extends Error {
  readonly stop: Stop;

  constructor(kind: StopKind, cause: string, command = "gsd resume", alternatives?: string[]) {
    super(cause);
    this.stop = { kind, cause, command, alternatives };
  }
}

/** Bad input. The message names the cause and the next step, and is shown with no stack. */
export class UserError extends Error {}

const skip = (unit: Unit): string[] => (unit.type === "execute-task" ? [`gsd skip ${unit.id} --reason "<why>"`] : []);

export const outOfAttempts = (unit: Unit, failures: Failures): Stop => ({
  kind: "attempts",
  cause: `${unit.type} ${unit.id} is blocked after ${plural(failures.count, "attempt")}. The last one:\n${indent(clip(failures.last, 1500))}`,
  command: `gsd retry ${unit.id}`,
  alternatives: unit.type === "validate-milestone" ? ['gsd verdict pass --rationale "<why>"'] : skip(unit),
});

export const checkCannotRun = (unit: Unit, why: string): Stop => ({
  kind: "check-cannot-run",
  cause: `${unit.id} cannot be checked, which says nothing about its code:\n${indent(clip(why, 1500))}`,
  command: `gsd retry ${unit.id}`,
  alternatives: [`gsd retry ${unit.id} --check "<command>"`, ...skip(unit)],
});

export function awaitsAnswer({ id, kind, unitId, question, options }: Question): Stop {
  const cause = `${unitId} asks: ${question}${options.length > 0 ? `\n  Options: ${options.join(" | ")}` : ""}`;
  if (kind === "uat") {
    const reply = (word: string): string => `gsd uat-answer ${word} --question ${id} --rationale "<why>"`;
    return { kind: "question", cause, command: reply("accept"), alternatives: [reply("reject")] };
  }
  return { kind: "question", cause, command: `gsd answer ${id} ${kind === "approval" ? "yes" : '"<answer>"'}` };
}

export function unmetCriteria(milestoneId: string, unmet: Criterion[], review: Review): Stop {
  const evidence = new Map(review.verdicts.map((verdict) => [verdict.id, verdict.evidence]));
  const lines = [
    ...unmet.map(({ id, text }) => `${id} is unmet: ${clip(text, 200)}\n  ${clip(evidence.get(id) ?? "", 400)}`),
    ...review.broken.map((command) => `This check fails: ${command}`),
    ...review.findings.map((title) => `Finding: ${title}`),
  ];
  return {
    kind: "unmet",
    cause: `${milestoneId} did not pass its review.\n${indent(lines.join("\n"))}`,
    command: `gsd retry ${milestoneId}`,
    alternatives: [
      ...unmet.slice(0, 1).map(({ id }) => `gsd waive ${id} --reason "<why>"`),
      'gsd verdict pass --rationale "<why>"',
    ],
  };
}
