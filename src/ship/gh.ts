/** The `gh` program, started with no shell. Whatever writes to GitHub goes through `publish.ts`. */
import { execFile } from "node:child_process";
import { UserError } from "../core/stops.ts";
import { clip, oneLine, printable } from "../core/text.ts";
import { gitEnvironment } from "../git/git.ts";

const LIMIT_MS = 120_000;
const QUIET = { GH_PROMPT_DISABLED: "1", GH_NO_UPDATE_NOTIFIER: "1", NO_COLOR: "1" };
const UNSET = { GH_FORCE_TTY: undefined, CLICOLOR_FORCE: undefined, GH_DEBUG: undefined };

export interface GhCall {
  cwd: string;
  signal?: AbortSignal;
  input?: string;
}

/** What `gh` prints. Throws a `UserError` where it is missing, not logged in or refused. */
export function gh(args: string[], { cwd, signal, input }: GhCall): Promise<string> {
  const env = { ...gitEnvironment(), ...QUIET, ...UNSET };
  return new Promise((resolve, reject) => {
    const options = { cwd, env, signal, timeout: LIMIT_MS, maxBuffer: 2 ** 26 };
    const child = execFile("gh", args, options, (error, stdout, stderr) => {
      if (!error) return resolve(stdout);
      if (signal?.aborted) return reject(signal.reason);
      if (error.code === "ENOENT") {
        return reject(new UserError("`gh` is not installed. See https://cli.github.com, then run `gh auth login`."));
      }
      const said = error.killed ? "It did not answer in time." : clip(oneLine(printable(`${stderr} ${stdout}`)), 600);
      reject(new UserError(`\`gh\` failed: ${said}\n\`gh auth status\` shows whether you are logged in.`));
    });
    // It may exit without reading its input. The exit code tells what happened.
    child.stdin?.on("error", () => undefined).end(input);
  });
}

export const ghJson = async <Result>(args: string[], call: GhCall): Promise<Result> => JSON.parse(await gh(args, call));
