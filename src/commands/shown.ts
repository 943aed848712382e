import { EXIT } from "../core/stops.ts";
import { printable } from "../core/text.ts";
import type { Context, Handler } from "./command.ts";

/** The result of a command whose actions give different things: a value for `--json`, with its text. */
export interface Shown {
  text: string;
  exitCode: number;
  toJSON(): unknown;
}

export const shown = (value: unknown, text: string, exitCode: number = EXIT.done): Shown => ({
  text: printable(text),
  exitCode,
  toJSON: () => value,
});

export const said = (message: string): Shown => shown({ message }, message);

export const showing = <Args>(run: (args: Args, context: Context) => Shown | Promise<Shown>): Handler<Args, Shown> => ({
  run,
  render: ({ text }) => text,
  exitCode: ({ exitCode }) => exitCode,
});

/** A command whose whole result is a few words for the user. */
export const saying = <Args>(run: (args: Args, context: Context) => string | Promise<string>): Handler<Args, Shown> =>
  showing(async (args, context) => said(await run(args, context)));
