/** The `gh` program, started with no shell. Whatever writes to GitHub goes through `github.ts`. */
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { UserError } from "../core/stops.ts";
import { clip, oneLine, printable } from "../core/text.ts";
import { gitEnvironment } from "../git/git.ts";

const LIMIT_MS = 120_000;
const QUIET = { GH_PROMPT_DISABLED: "1", GH_NO_UPDATE_NOTIFIER: "1", NO_COLOR: "1" };
const UNSET = { GH_FORCE_TTY: undefined, CLICOLOR_FORCE: undefined, GH_DEBUG: undefined };

/** The JSON that `gh` prints. Throws a `UserError` where it is missing, not logged in or refused. */
export async function ghJson<Result>(
  args: string[],
  { cwd, signal, input }: { cwd: string; signal?: AbortSignal; input?: string },
): Promise<Result> {
  const env = { ...gitEnvironment(), ...QUIET, ...UNSET };
  const running = promisify(execFile)("gh", args, { cwd, env, signal, timeout: LIMIT_MS, maxBuffer: 2 ** 26 });
  // It may exit without reading its input. The exit code tells what happened.
  running.child.stdin?.on("error", () => undefined).end(input);
  const { stdout } = await running.catch(({ code, killed, stdout: printed, stderr }) => {
    signal?.throwIfAborted();
    if (code === "ENOENT")
      throw new UserError("`gh` is not installed. See https://cli.github.com, then run `gh auth login`.");
    // GitHub's answer repeats the message, and only says more where it lists errors.
    const answer = `${stderr} ${printed?.includes('"errors"') ? printed : ""}`;
    const said = killed ? "It did not answer in time." : clip(oneLine(printable(answer)), 600);
    const command = `gh ${args.slice(0, 2).join(" ").replace(/\?.*/, "")}`;
    throw new UserError(`\`${command}\` failed: ${said}\n\`gh auth status\` shows as whom you are logged in.`);
  });
  return JSON.parse(stdout || "{}");
}
