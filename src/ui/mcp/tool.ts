import Type, { type Static, type TObject, type TProperties } from "typebox";
import type { Dialogs } from "../../core/dialog.ts";
import type { Ending } from "../job.ts";
import type { Run } from "./runs.ts";

/** What the server lends to a call. */
export interface Desk {
  cwd: string;
  signal: AbortSignal;
  person: Dialogs;
  /** Those that run agents, oldest first. */
  runs: Run[];
  start(words: string[]): Promise<Run>;
  /** Runs a command to its end. */
  command(words: string[]): Promise<Ending>;
  /** The value that a command prints with `--json`. */
  read<T = object>(...words: string[]): Promise<T>;
}

/** A command line to run, a command's ending, text, or a value to send as JSON. */
export type Outcome = string[] | Ending | string | object;

export interface Tool<Params extends TProperties = TProperties> {
  params: Params;
  description?: string;
  alias?: string;
  effect?: "reads" | "destroys";
  /** Rewrites GSD 2's form of the arguments. */
  tidy?(args: Record<string, unknown>): unknown;
  run(args: Static<TObject<Params>>, desk: Desk): Outcome | Promise<Outcome>;
}

export const tool = <Params extends TProperties>(
  params: Params,
  run: Tool<Params>["run"],
  more: Omit<Tool, "params" | "run"> = {},
): Tool => ({ params, run, ...more }) as Tool;

export const READS = { effect: "reads" } as const;

export const text = Type.String();
export const maybe = Type.Optional;
export const maybeText = maybe(text);
export const maybeCount = maybe(Type.Integer({ minimum: 1 }));
export const oneOf = <const T extends string>(...values: T[]) => Type.Unsafe<T>({ type: "string", enum: values });

/** A command line in which no value can be taken for a flag. */
export const line = (name: string, flags: Record<string, unknown>, ...words: unknown[]): string[] => [
  name,
  ...Object.entries(flags).flatMap(([flag, value]) =>
    value === undefined ? [] : value === true ? `--${flag}` : `--${flag}=${value}`,
  ),
  "--",
  ...words.filter((word) => word !== undefined).map(String),
];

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
export const category = oneOf(...(Object.keys(KINDS) as (keyof typeof KINDS)[]));
