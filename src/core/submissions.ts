/** The arguments of the calls that end a unit. What each field means is said once, in the role's prompt. */
import Type, { type Static, type TSchema } from "typebox";
import { TASK_KINDS } from "./model.ts";

const text = Type.String();
const texts = Type.Array(text);
const maybe = Type.Optional;
const oneOf = <T extends string>(values: readonly T[]) => Type.Unsafe<T>({ type: "string", enum: values });

const task = Type.Object({
  id: maybe(text),
  title: text,
  do: maybe(text),
  files: maybe(texts),
  covers: maybe(texts),
  check: text,
  depends: maybe(texts),
  kind: maybe(oneOf(TASK_KINDS)),
  behavior: maybe(texts),
  artifacts: maybe(texts),
  links: maybe(Type.Array(Type.Object({ from: text, uses: text }))),
});

const slice = Type.Object({
  id: text,
  title: maybe(text),
  demo: maybe(text),
  depends: maybe(texts),
  tasks: maybe(Type.Array(task)),
  covers: maybe(texts),
});

export const SUBMISSIONS = {
  submit_plan: Type.Object({
    title: maybe(text),
    slices: Type.Array(slice),
    context: maybe(texts),
    drop: maybe(texts),
    assumptions: maybe(texts),
    research: maybe(text),
    setup: maybe(text),
    checks: maybe(texts),
  }),
  ask_user: Type.Object({ question: text, options: maybe(texts) }),
  finish_task: Type.Object({
    status: oneOf(["done", "blocked"] as const),
    summary: text,
    question: maybe(text),
    options: maybe(texts),
    learned: maybe(texts),
    replan: maybe(text),
    check: maybe(text),
    supersedes: maybe(Type.Array(Type.Object({ what: text, why: text }))),
  }),
  submit_review: Type.Object({
    criteria: Type.Array(Type.Object({ id: text, met: Type.Boolean(), evidence: text })),
    findings: maybe(Type.Array(task)),
    subjective: maybe(texts),
  }),
  submit_document: Type.Object({ markdown: text }),
};

export type Ending = keyof typeof SUBMISSIONS;
export type Submission<Name extends Ending> = Static<(typeof SUBMISSIONS)[Name]>;
export type SubmittedTask = Static<typeof task>;

interface Shape {
  type?: string;
  items?: Shape;
  properties?: Record<string, Shape>;
  enum?: string[];
}

function decoded(value: unknown): unknown {
  if (typeof value !== "string" || !/^\s*[[{]/.test(value)) return value;
  try {
    return JSON.parse(value);
  } catch {
    return value;
  }
}

function reshape(shape: Shape, value: unknown): unknown {
  if (shape.enum && typeof value === "string") return value.trim().toLowerCase();
  if (shape.type !== "array" && shape.type !== "object") return value;
  const parsed = decoded(value);
  if (shape.type === "array") {
    const items = Array.isArray(parsed) ? parsed : [parsed].filter((item) => item !== "");
    return items.map((item) => reshape(shape.items ?? {}, item));
  }
  if (typeof parsed !== "object" || parsed === null || Array.isArray(parsed)) return parsed;
  const given = Object.entries(parsed).filter(([, field]) => field !== null && field !== undefined);
  return Object.fromEntries(given.map(([name, field]) => [name, reshape(shape.properties?.[name] ?? {}, field)]));
}

/** Accepts the untidy forms that have one reading: JSON in a string, a lone value for a list, null for absent. */
export const tidyArguments = (schema: TSchema, value: unknown): unknown => reshape(schema as Shape, value);
