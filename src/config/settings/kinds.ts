/** The types that a preference can have. */
import Type, { type Static, type TSchema } from "typebox";
import { THINKING_LEVELS } from "../../core/model.ts";

interface Kind<Value> {
  schema: TSchema;
  /** How the type reads in the reference and in errors. */
  expects: string;
  /** Carries the type only. */
  value?: Value;
}

export interface Setting<Value> extends Kind<Value> {
  fallback: Value;
  doc: string;
}

export const kind = <S extends TSchema>(schema: S, expects: string): Kind<Static<S>> => ({ schema, expects });
export const oneOf = <const T extends string>(...values: T[]): Kind<T> => ({
  schema: Type.Union(values.map((value) => Type.Literal(value))),
  expects: values.join(", "),
});

export const flag = kind(Type.Boolean(), "true or false");
export const text = kind(Type.String(), "text");
export const list = kind(Type.Array(Type.String()), "a list of texts");
export const amount = kind(Type.Number({ exclusiveMinimum: 0 }), "a number above 0");
export const count = (minimum: number): Kind<number> =>
  kind(Type.Integer({ minimum }), `a whole number from ${minimum}`);
const choice = {
  model: Type.String(),
  provider: Type.Optional(Type.String()),
  thinking: Type.Optional(oneOf(...THINKING_LEVELS).schema),
};
const fallbacks = Type.Optional(Type.Array(Type.Union([Type.String(), Type.Object(choice)])));

export type ModelChoice = string | { model: string; provider?: string; thinking?: string; fallbacks?: ModelChoice[] };
export const model: Kind<ModelChoice> = {
  schema: Type.Union([Type.String(), Type.Object({ ...choice, fallbacks }, { additionalProperties: false })]),
  expects: "provider/id, or {model, provider, thinking, fallbacks}",
};

export const setting = <Value>(type: Kind<Value>, fallback: NoInfer<Value>, doc: string): Setting<Value> => ({
  ...type,
  fallback,
  doc,
});
export const optional = <Value>(type: Kind<Value>, doc: string): Setting<Value | undefined> => ({
  ...type,
  fallback: undefined,
  doc,
});
