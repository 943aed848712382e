/** Turns our own flags and conventions into what Pi's `main` takes. */

import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { PACKAGE_DIR } from "../../config/paths.ts";
import { UserError } from "../../core/stops.ts";
import { printable } from "../../core/text.ts";
import { requireProject } from "../../git/project.ts";
import { isFirstRun, markWizardSeen } from "../../setup/agent-files.ts";

/** Moves into the worktree that `--worktree [name]` asks for, which is made if it is new. */
async function enterWorktree(argv: string[]): Promise<string[]> {
  const at = argv.findIndex((word) => /^(-w|--worktree(=.*)?)$/.test(word));
  if (at < 0) return argv;
  const inline = argv[at]?.split("=")[1];
  const following = inline === undefined && /^[^-@\s]\S*$/.test(argv[at + 1] ?? "") ? argv[at + 1] : undefined;
  const name = inline ?? following ?? `chat-${randomBytes(2).toString("hex")}`;
  const { SideWorktrees } = await import("../../care/side-worktrees.ts");
  const worktrees = await SideWorktrees.open(requireProject(process.cwd()));
  const known = (await worktrees.list()).find((worktree) => worktree.name === name);
  process.chdir(known?.path ?? (await worktrees.create(name)));
  return argv.toSpliced(at, following ? 2 : 1);
}

/** Somebody who can call a model already goes straight to the prompt. */
async function welcome(): Promise<void> {
  if ((await (await import("../../agent/accounts.ts")).Accounts.open()).models().length > 0) return markWizardSeen();
  const [{ runWizard }, { showDialog }] = await Promise.all([
    import("../../setup/wizard.ts"),
    import("./standalone.ts"),
  ]);
  const say = (text: string): void => console.log(` ${printable(text)}`);
  say("Welcome to gsd. It needs a model. Escape skips any step, and `gsd setup` asks again.\n");
  await runWizard({ dialog: showDialog, say });
}

export async function prepareLaunch(given: string[]): Promise<string[]> {
  if (given[0] === "--debug")
    throw new UserError("--debug goes after a command: `gsd auto --debug`. `gsd logs` shows past runs.");
  const argv = await enterWorktree(given);
  if (argv.length === 0 && process.stdin.isTTY && process.stdout.isTTY && isFirstRun()) await welcome();
  const isChat = process.stdout.isTTY && !/^[a-z]+$/.test(argv[0] ?? "");
  const colourless = ["--theme", join(PACKAGE_DIR, "build/gsd/no-color.json"), "--use-theme", "no-color"];
  return process.env.NO_COLOR && isChat ? [...colourless, ...argv] : argv;
}
