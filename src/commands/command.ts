import type { Invocation } from "../engine/crew.ts";
import type { Store } from "../store/store.ts";

export interface Argument {
  type: "text" | "texts" | "number" | "count" | "flag";
  doc: string;
  /** Given by position, in the order of definition. Otherwise it is `--kebab-case`. */
  positional?: boolean;
  required?: boolean;
  /** A letter that stands for the flag. */
  short?: string;
  choices?: readonly string[];
}

type ValueOf<A extends Argument> = A extends { choices: readonly (infer Choice)[] }
  ? Choice
  : { text: string; texts: string[]; number: number; count: number; flag: boolean }[A["type"]];

export type ArgumentsOf<Spec extends Record<string, Argument>> = {
  [Name in keyof Spec]: Spec[Name] extends { required: true } ? ValueOf<Spec[Name]> : ValueOf<Spec[Name]> | undefined;
};

/** What an interface lends to a handler. */
export interface Context {
  cwd: string;
  signal: AbortSignal;
  /** Started through `gsd headless`, so by a program. */
  isHeadless: boolean;
  /** The run crashed and was started again. What it was asked for is in the store. */
  isRestart: boolean;
  /** How a run talks to whoever started it. */
  hooks: Pick<Invocation, "ask" | "onEvent" | "onOpen" | "onAimed" | "secrets">;
  /** Shows a store's progress until the returned function is called. */
  follow(store: Store): () => void;
  /** A line for the user that is not part of the result. */
  say(text: string): void;
  readInput(): Promise<string>;
}

export interface Handler<Args, Result> {
  run(args: Args, context: Context): Result | Promise<Result>;
  render(result: Result): string;
  exitCode?(result: Result): number;
}

export const GROUPS = [
  "Build",
  "Watch",
  "Steer",
  "Decide",
  "Workflows",
  "Knowledge",
  "Files",
  "Settings",
  "Maintain",
] as const;

export interface Command<Spec extends Record<string, Argument> = Record<string, Argument>> {
  name: string;
  aliases?: string[];
  group: (typeof GROUPS)[number];
  summary: string;
  args: Spec;
  /** With `--json` it streams events, and it takes the flags of a run. */
  runsAgents?: boolean;
  /** Never offered to a unit or to another agent. */
  forPeople?: boolean;
  /** What these arguments would destroy, if anything. That needs `--yes` or a confirmation. */
  destroys?(args: ArgumentsOf<Spec>): string | undefined;
  /** Loaded on use, so that reading state loads nothing else. */
  load(): Promise<Handler<ArgumentsOf<Spec>, unknown>>;
}

export const command = <const Spec extends Record<string, Argument>>(definition: Command<Spec>): Command =>
  definition as unknown as Command;

export const handler = <Args, Result>(definition: Handler<Args, Result>): Handler<Args, Result> => definition;
