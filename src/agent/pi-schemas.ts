/**
 * Stands in for `typebox/compile` where Pi validates its own small files. Pi compiles those schemas at every start,
 * which takes longer than checking a file without that.
 */
import type { TSchema } from "typebox";
import { Check, Errors } from "typebox/value";

export const Compile = (schema: TSchema): { Check(value: unknown): boolean; Errors(value: unknown): unknown[] } => ({
  Check: (value) => Check(schema, value),
  Errors: (value) => Errors(schema, value),
});
