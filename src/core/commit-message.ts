import { taskUnit } from "./ids.ts";
import type { Milestone, Task } from "./model.ts";
import { clip, oneLine, printable } from "./text.ts";

export const COMMIT_TYPES = [
  "feat",
  "fix",
  "refactor",
  "docs",
  "test",
  "chore",
  "perf",
  "ci",
  "build",
  "style",
] as const;
export const UNIT_TRAILER = "GSD-Unit";

const CONVENTIONAL = new RegExp(`^(${COMMIT_TYPES.join("|")})(\\([^)]*\\))?!?: `);
const WIDTH = 72;

const LINE = new RegExp(`\\S.{0,${WIDTH - 1}}(?= |$)|\\S+`, "g");
const wrap = (text: string): string =>
  text.replace(/^.+$/gm, (line) => (line.length <= WIDTH ? line : (line.match(LINE) ?? []).join("\n")));

const firstSentence = (text: string): string =>
  oneLine(text.trim().split(/(?<=[.。])\s|\n/, 1)[0] ?? "").replace(/[.。]$/, "");

const lowerFirst = (text: string): string => text.replace(/^\p{Lu}(?=\p{Ll}|\s)/u, (letter) => letter.toLowerCase());

function typeOf(milestone: Milestone, task: Task): string {
  const stated = CONVENTIONAL.exec(task.report?.summary ?? "")?.[1];
  if (stated) return stated;
  if (task.merges) return "chore";
  if (task.kind !== "code") return task.kind === "config" ? "chore" : task.kind;
  const isRepair = milestone.slices.some(({ id, repair }) => repair && task.id.startsWith(`${id}/`));
  return isRepair || /^(fix|repair|correct)/i.test(task.title) ? "fix" : "feat";
}

const compose = (subject: string, body: string, units: string[]): string => {
  const text = [subject, body].filter(Boolean).join("\n\n").replaceAll(`${UNIT_TRAILER}:`, UNIT_TRAILER);
  const trailers = units.map((id) => `${UNIT_TRAILER}: ${id}`).join("\n");
  return printable(`${text}\n\n${trailers}\n`);
};

/** A summary that already starts like a conventional commit gives the subject as it is. */
export function taskMessage(milestone: Milestone, task: Task, fixedType?: string): string {
  const summary = task.report?.summary.trim() || task.title;
  const sentence = firstSentence(summary);
  const prefix = `${fixedType ?? typeOf(milestone, task)}${milestone.kind === "spec" ? `(${task.id})` : ""}: `;
  const fits = prefix.length + sentence.length <= WIDTH;
  const subject = CONVENTIONAL.test(sentence)
    ? sentence
    : clip(prefix + lowerFirst(fits ? sentence : task.title), WIDTH);
  const saysMore = !fits || oneLine(summary).length > sentence.length + 1;
  return compose(subject, saysMore ? wrap(summary) : "", [taskUnit(milestone, task).id]);
}

/** The message of a commit that takes `tasks` to the target branch. */
export function deliveryMessage(milestone: Milestone, tasks: Task[], fixedType?: string): string {
  const [first] = tasks;
  if (milestone.kind === "quick" && first) return taskMessage(milestone, first, fixedType);
  const types = tasks.map((task) => typeOf(milestone, task));
  const type = first ? (fixedType ?? ["feat", "fix"].find((name) => types.includes(name)) ?? types[0]) : "docs";
  const title = first ? lowerFirst(milestone.title) : "record the plan and its proof";
  const lines = tasks.map((task) => clip(`- ${task.id}: ${firstSentence(task.report?.summary || task.title)}`, 100));
  const units = [milestone.id, ...tasks.map((task) => taskUnit(milestone, task).id)];
  return compose(clip(`${type}(${milestone.id}): ${title}`, WIDTH), lines.join("\n"), units);
}
