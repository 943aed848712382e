import type { Argument, ArgumentsOf } from "./command.ts";

/** Flags of the command line itself, beside each command's own. */
export const COMMON_FLAGS = {
  json: { type: "flag", doc: "Print JSON: one value, or for a run a stream of events" },
  yes: { type: "flag", doc: "Confirm something destructive" },
  supervised: { type: "flag", doc: "Take answers and steering as JSON lines on standard input" },
  responseTimeout: { type: "number", doc: "Milliseconds to wait for such an answer (default 30000; 0 for ever)" },
  debug: { type: "flag", doc: "Trace every git call, check and store write on stderr" },
} as const satisfies Record<string, Argument>;

/** For commands that run agents, and for any command under `gsd headless`. */
export const RUN_FLAGS = {
  detach: { type: "flag", doc: "Run in the background, beyond the life of the terminal" },
  timeout: { type: "number", doc: "End the run after this many milliseconds; 0 for never" },
  outputFormat: { type: "text", choices: ["text", "json", "stream-json"], doc: "json prints only the result" },
  events: { type: "text", doc: "Stream only these event types, separated by commas" },
  answers: { type: "text", doc: "A JSON file that answers questions" },
  maxRestarts: { type: "number", doc: "Restarts after a crash (default 3)" },
  fleet: { type: "text", doc: "The PostgreSQL URL of a fleet of workers, or off (default: GSD_FLEET_URL)" },
  verbose: { type: "flag", doc: "Show each tool call" },
} as const satisfies Record<string, Argument>;

export type Flags = Partial<ArgumentsOf<typeof COMMON_FLAGS & typeof RUN_FLAGS>>;

const kebab = (name: string): string => name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);

export const flagName = (name: string): string => `--${kebab(name)}`;

/** The values of the `known` flags, as words that read back the same. */
export const flagsOf = (values: object, known: object): string[] =>
  Object.entries(values).flatMap(([name, value]) =>
    name in known ? flagName(name) + (value === true ? "" : `=${value}`) : [],
  );

/** How an argument is written in help and in the reference. */
export function usageOf(name: string, { type, positional, required, choices }: Argument): string {
  const value =
    choices?.join("|") ?? (positional ? name : ({ number: "number", count: "n" }[type as string] ?? "text"));
  if (!positional) return type === "flag" ? flagName(name) : `${flagName(name)} <${value}>`;
  const many = type === "texts" ? "..." : "";
  return required ? `<${value}${many}>` : `[${value}${many}]`;
}

/** The same with its short form, for a list of arguments. */
export const labelOf = (name: string, argument: Argument): string =>
  usageOf(name, argument) + (argument.short ? `, -${argument.short}` : "");
