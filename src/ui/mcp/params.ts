/** Parameters that several tools take. */
import Type from "typebox";

export const text = Type.String();
export const texts = Type.Array(text);
export const maybe = Type.Optional;
export const maybeText = maybe(text);
export const maybeFlag = maybe(Type.Boolean());
export const maybeCount = maybe(Type.Integer({ minimum: 1 }));
export const oneOf = <const T extends string>(...values: T[]) => Type.Unsafe<T>({ type: "string", enum: values });
export const keyIn = <T extends string>(table: Record<T, unknown>) => oneOf(...(Object.keys(table) as T[]));

export const id = Type.String({ pattern: "^[\\w-]+$" });
export const M = { milestoneId: id };
export const MS = { ...M, sliceId: id };
export const MST = { ...MS, taskId: id };

export type Ids = { milestoneId?: string; sliceId?: string; taskId?: string };
export const idOf = ({ milestoneId, sliceId, taskId }: Ids): string =>
  [milestoneId, sliceId, taskId].filter(Boolean).join("/");

/** GSD 2's categories, as kinds of memory. */
export const KINDS = {
  architecture: "pattern",
  convention: "rule",
  gotcha: "lesson",
  preference: "rule",
  environment: "lesson",
  pattern: "pattern",
} as const;

/** A tag is part of a memory's text, and so travels with its file. */
export const hashtag = (tag: string): string => `#${tag.trim().replace(/^#/, "").replace(/\s+/g, "-").toLowerCase()}`;

/** How the command that runs a script starts. Bash needs none. */
export const RUNTIMES = { bash: "", node: "node -e ", python: "python3 -c " };
