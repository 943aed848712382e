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

/** A question for whoever is at the other end. With no options it asks for a line of text. */
export interface Dialog {
  title: string;
  /** Shown above the title. */
  detail?: string;
  options?: { label: string; description?: string }[];
  multiple?: boolean;
  /** The user may type an answer that is not among the options. */
  isOpen?: boolean;
  /** What an empty line of text stands for. */
  fallback?: string;
  /** The name of the secret that is asked for. It is not shown while it is typed. */
  secret?: string;
}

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
  /** Somebody can answer a dialog. */
  isAttended: boolean;
  /** Undefined when it is dismissed, or nobody is there. */
  dialog(dialog: Dialog): Promise<string | undefined>;
  /** Shows exactly what is about to happen, and throws unless the user agrees or gave `--yes`. */
  confirm(effect: string): Promise<void>;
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
  /** Its handler may ask for a confirmation, which `--yes` gives. */
  destroys?: boolean;
  /** Where only some of its uses run agents, or are for people: how it differs with these arguments. */
  variant?(args: ArgumentsOf<Spec>): Pick<Command, "runsAgents" | "forPeople">;
  /** Loaded on use, so that reading state loads nothing else. */
  load(): Promise<Handler<ArgumentsOf<Spec>, unknown>>;
}

export const command = <const Spec extends Record<string, Argument>>(definition: Command<Spec>): Command =>
  definition as unknown as Command;

export const handler = <Args, Result>(definition: Handler<Args, Result>): Handler<Args, Result> => definition;
