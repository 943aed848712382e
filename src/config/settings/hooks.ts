import Type, { type Static } from "typebox";
import { kind, type ModelChoice, model, setting } from "./kinds.ts";

const maybe = Type.Optional;
const text = Type.String({ pattern: "\\S" });
const fileName = Type.String({ pattern: "^[^/\\\\]*[^/\\\\.]$" });
const oneOf = <const T extends string>(...values: T[]) => Type.Unsafe<T>({ type: "string", enum: values });
const common = { name: text, enabled: maybe(Type.Boolean()), model: maybe(Type.Unsafe<ModelChoice>(model.schema)) };

const postUnit = Type.Object({
  ...common,
  after: Type.Array(text, { minItems: 1 }),
  prompt: text,
  max_cycles: maybe(Type.Integer({ minimum: 1 })),
  artifact: maybe(fileName),
  retry_on: maybe(fileName),
  agent: maybe(text),
  criticality: maybe(oneOf("advisory", "blocking")),
  on_block: maybe(
    Type.Object({
      action: oneOf("retry-unit", "retry-task", "queue-task", "queue-slice", "pause"),
      artifact: maybe(fileName),
    }),
  ),
});

const before = { ...common, before: Type.Array(text, { minItems: 1 }) };
const preDispatch = Type.Union([
  Type.Object({ ...before, action: Type.Literal("modify"), prepend: maybe(text), append: maybe(text) }),
  Type.Object({ ...before, action: Type.Literal("skip"), skip_if: maybe(fileName) }),
  Type.Object({ ...before, action: Type.Literal("replace"), prompt: text, unit_type: maybe(text) }),
]);

export type PostUnitHook = Static<typeof postUnit>;
export type PreDispatchHook = Static<typeof preDispatch>;

export const HOOK_SETTINGS = {
  pre_dispatch_hooks: setting(
    kind(
      Type.Array(preDispatch),
      "a list of {name, before, action: modify (prepend, append), skip (skip_if) or replace (prompt, unit_type)}",
    ),
    [],
    "Change or skip a unit's brief. See [Hooks](hooks.md).",
  ),
  post_unit_hooks: setting(
    kind(
      Type.Array(postUnit),
      "a list of {name, after, prompt, criticality, on_block, max_cycles, artifact, retry_on}",
    ),
    [],
    "Sessions that follow a unit, and may hold it back.",
  ),
};
