import { type Context, type Handler, handler } from "./command.ts";

export interface Said {
  message: string;
}

/** A command whose whole result is a few words for the user. */
export const said = <Args>(run: (args: Args, context: Context) => string | Promise<string>): Handler<Args, Said> =>
  handler({ run: async (args, context) => ({ message: await run(args, context) }), render: ({ message }) => message });
