import type { Chat } from "../agent/chats.ts";
import type { Dialogs } from "../core/dialog.ts";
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
  /** What `--fleet` or `GSD_FLEET_URL` gives. */
  fleet?: string;
  /** How a run talks to whoever started it. */
  hooks: Pick<Invocation, "ask" | "onEvent" | "onOpen" | "onAimed" | "secrets">;
  /** Shows a store's progress until the returned function is called. */
  follow(store: Store): () => void;
  /** A line for the user that is not part of the result. */
  say(text: string): void;
  readInput(): Promise<string>;
  /** Somebody can answer a dialog. */
  isAttended: boolean;
  dialog: Dialogs;
  /** Shows exactly what is about to happen, and throws unless the user agrees or gave `--yes`. */
  confirm(effect: string): Promise<void>;
  /** Where there is a screen: shows the dashboard until the user closes it, or goes into a saved chat. */
  dashboard?(store: Store, milestoneId: string | undefined): Promise<void>;
  resumeChat?(path: string): Promise<void>;
  /** Serves the web interface until `signal` aborts. */
  serveWeb?(options: { cwd: string; port?: number; origin?: string; noOpen?: boolean }): Promise<void>;
  /** Inside the chat: what it holds, and when it began. */
  chat?(): Chat;
  startedAt?: number;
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
  "Ship",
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
  /** It only reads, and the chat runs it in its own process. */
  needsChat?: boolean;
  /** Never offered to a unit or to another agent. */
  forPeople?: boolean;
  /** Its handler may ask for a confirmation, which `--yes` gives. */
  destroys?: boolean;
  /** Where only some of its uses run agents, or are for people: how it differs with these arguments. */
  variant?(args: ArgumentsOf<Spec>): Pick<Command, "runsAgents" | "forPeople">;
  /** The command line that these arguments stand for, if they are another command's. */
  forwards?(args: ArgumentsOf<Spec>): string[] | undefined;
  /** Loaded on use, so that reading state loads nothing else. */
  load(): Promise<Handler<ArgumentsOf<Spec>, unknown>>;
}

export const command = <const Spec extends Record<string, Argument>>(definition: Command<Spec>): Command =>
  definition as unknown as Command;

export const handler = <Args, Result>(definition: Handler<Args, Result>): Handler<Args, Result> => definition;
