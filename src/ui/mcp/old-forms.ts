/** GSD 2's plans and reports in our form. What has no field of its own here is kept as text. */
import { SUBMISSIONS } from "../../core/submissions.ts";
import type { Fields } from "./tool.ts";

export const SLICES = SUBMISSIONS.submit_plan.properties.slices;
export const TASKS = SLICES.items.properties.tasks;

/** A line for each field that is not `known`. */
export const linesOf = (fields: object, known: object): string[] =>
  Object.entries(fields)
    .filter(([name, value]) => !Object.hasOwn(known, name) && value !== undefined && String(value) !== "")
    .map(([name, value]) => `${name}: ${typeof value === "string" ? value : JSON.stringify(value)}`);

/** Only the `known` fields, with the others added to the text of `into`. */
export function folded(fields: Fields, known: object, into?: string): Fields {
  const kept = Object.fromEntries(Object.entries(fields).filter(([name]) => Object.hasOwn(known, name)));
  const lines = linesOf(fields, known);
  return into && lines.length > 0 ? { ...kept, [into]: [kept[into] ?? [], lines].flat().join("\n") } : kept;
}

const each = (items: unknown, change: (item: Fields) => Fields): unknown =>
  Array.isArray(items) ? items.map((item) => (item instanceof Object ? change(item) : item)) : items;

export const withOurNames = ({ description, verify, ...rest }: Fields): Fields => ({
  do: description,
  check: verify,
  ...rest,
});

export const asTasks = (tasks: unknown): unknown =>
  each(tasks, ({ taskId, ...rest }) => folded(withOurNames({ id: taskId, ...rest }), TASKS.items.properties, "do"));

export const asSlices = (slices: unknown): unknown =>
  each(slices, ({ sliceId, tasks, ...rest }) => ({ id: sliceId, ...rest, tasks: asTasks(tasks) }));

type Option = { id?: string; label: string; tradeoffs?: string };
type Escalation = { question?: string; options?: Option[]; recommendation?: string; recommendationRationale?: string };

/** The engine sees for itself which files changed and what passes, so claims about those are left out. */
export function asReport(given: Fields): Fields {
  const { verification, verificationEvidence, keyFiles, ...told } = given;
  const { oneLiner, narrative, keyDecisions, escalation, blockerDiscovered, ...rest } = told;
  const { question, options, recommendation, recommendationRationale } = (escalation ?? {}) as Escalation;
  const labelOf = ({ id, label, tradeoffs }: Option): string =>
    [label, id && id === recommendation && "(recommended)", tradeoffs && `- ${tradeoffs}`].filter(Boolean).join(" ");
  const summary = [oneLiner, narrative].filter(Boolean).join("\n") || undefined;
  return {
    status: question || blockerDiscovered ? "blocked" : "done",
    summary,
    learned: keyDecisions,
    replan: blockerDiscovered ? summary : undefined,
    question: question && [question, recommendationRationale].filter(Boolean).join("\n"),
    options: options?.map?.(labelOf),
    ...rest,
  };
}
