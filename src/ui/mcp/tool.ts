import type { Static, TObject, TProperties } from "typebox";
import { type Opened, readStore } from "../../commands/open-store.ts";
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
  /** Runs a command to its end, and gives its text. Throws if it fails. */
  command(words: string[]): Promise<string>;
}

/** A command line to run, a command's ending, text, or a value to send as JSON. */
export type Outcome = string[] | Ending | string | object;

export type Fields = Record<string, unknown>;

export interface Tool<Params extends TProperties = TProperties> {
  params: Params;
  description?: string;
  /** Rewrites GSD 2's form of the arguments. */
  tidy?(args: Fields): Fields;
  /** The text parameter that takes in all arguments which are not among `params`. */
  rest?: keyof Params & string;
  run(args: Static<TObject<Params>>, desk: Desk): Outcome | Promise<Outcome>;
}

export const tool = <Params extends TProperties>(
  params: Params,
  run: Tool<Params>["run"],
  more: Omit<Tool<NoInfer<Params>>, "params" | "run"> = {},
): Tool => ({ params, run, ...more }) as Tool;

/** A command line in which no value can be taken for a flag. */
export const line = (name: string, flags: Fields, ...words: unknown[]): string[] => [
  name,
  ...Object.entries(flags).flatMap(([flag, value]) =>
    value === undefined || value === false ? [] : value === true ? `--${flag}` : `--${flag}=${value}`,
  ),
  "--",
  ...words.filter((word) => word !== undefined).map(String),
];

/** The server outlives many calls, so each closes its store. */
export async function using<Open extends Pick<Opened, "store">, T>(
  opening: Promise<Open>,
  use: (opened: Open) => T | Promise<T>,
): Promise<T> {
  const opened = await opening;
  return Promise.try(use, opened).finally(() => opened.store.db.close());
}

export const looking = <T>({ cwd }: Desk, look: (opened: Opened) => T | Promise<T>): Promise<T> =>
  using(readStore(cwd), look);
