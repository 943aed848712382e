/** The chat's guards. Their switches lie outside the preferences, so that no project can turn one off. */
import { basename, join } from "node:path";
import { agentDir, readText } from "../config/paths.ts";
import { UNIT_MARKER } from "./environment.ts";
import { ghWriteOf } from "./gh-commands.ts";
import { simpleCommands } from "./shell-words.ts";

export const GUARDS = {
  wait: "A long wait in the foreground becomes a background job",
  commands: "No sudo, killall, or deleting outside the project",
  publish: "Nothing is written to GitHub with gh, past the scan of gsd publish",
  lanes: "A lane edits files only in its own worktree",
  trains: "gsd opens no other pull request for a branch that has an open train",
};
export type Guard = keyof typeof GUARDS;

/** It names the guards that are off, one a line. */
export const switchFile = (): string => join(agentDir(), "guards-off");

export const isOn = (guard: Guard): boolean => !readText(switchFile())?.split(/\s+/).includes(guard);

/** Pi sets the second for the commands of the chat's model, and not for those that the user types. */
export const AGENT_MARKERS = [UNIT_MARKER, "PI_SESSION_ID"];

export const isAgent = (): boolean => AGENT_MARKERS.some((name) => process.env[name]);

const LONG_SECONDS = 60;
const UNITS: Record<string, number> = { m: 60, h: 3600, d: 86_400 };
const WATCHES = /^(gh run watch|gh pr checks .*--watch|watch |tail (.* )?(-[a-z]*[fF]|--follow)|kubectl wait )/;

const plainCommands = (line: string): string[] =>
  simpleCommands(line).map(([program = "", ...rest]) => [basename(program), ...rest].join(" "));

/** Whether a command line would mostly wait, for a minute or more or with no end in sight. */
export function isLongWait(line: string, timeoutSeconds = Number.POSITIVE_INFINITY): boolean {
  const limit = Number(/^\s*timeout (\d+)s? /.exec(line)?.[1] ?? timeoutSeconds);
  if (Math.min(limit, timeoutSeconds) < LONG_SECONDS || /(?<![&>])&\s*$/.test(line)) return false;
  const commands = plainCommands(line);
  const sleeps = commands.flatMap((command) => [...command.matchAll(/^sleep ([\d.]+|inf)([mhd])?/g)]);
  const seconds = sleeps.reduce(
    (sum, [, count, unit = ""]) => sum + (count === "inf" ? LONG_SECONDS : Number(count)) * (UNITS[unit] ?? 1),
    0,
  );
  const polls = seconds >= 5 && /(^|[;&|\n(])\s*(while|until|for) /.test(line);
  return seconds >= LONG_SECONDS || polls || commands.some((command) => WATCHES.test(command));
}

/** What `gsd publish` can do instead. */
const SENDS_TEXT = /^api$|^(pr|issue|release|gist) (create|new|edit|comment|review|close|reopen|merge)$/;

export const writesToGitHub = (line: string): boolean =>
  simpleCommands(line).some(
    ([program = "", ...rest]) => basename(program) === "gh" && SENDS_TEXT.test(ghWriteOf(rest) ?? ""),
  );

/** Whether it tries to do what only the user may. */
export const usurps = (line: string): boolean =>
  plainCommands(line).some((command) =>
    /^(\w+ )?(\S*\/)?gsd(\.js)? (headless )?(guards (on|off)|slot grant)\b|agent\/guards-off/.test(command),
  );
