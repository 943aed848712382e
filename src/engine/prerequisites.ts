import { spawnSync } from "node:child_process";
import { UserError } from "../core/stops.ts";

export function requireTools(cwd: string): void {
  if (spawnSync("bash", ["--version"]).error) {
    throw new UserError(
      "bash was not found. Checks and the model's commands need it: install it, and put it on the PATH.",
    );
  }
  if (spawnSync("git", ["var", "GIT_COMMITTER_IDENT"], { cwd }).status !== 0) {
    throw new UserError(
      'git does not know who you are, so nothing could be committed. Run:\n  git config --global user.name "Your Name"\n  git config --global user.email you@example.com',
    );
  }
}
