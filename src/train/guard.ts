/** A pre-push hook that holds back branches which travel in a train. */
import { existsSync, mkdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { quote } from "shell-quote";
import { readText } from "../config/paths.ts";
import { UserError } from "../core/stops.ts";
import { isWithin } from "../guard/paths.ts";
import type { Dock } from "../ship/push.ts";
import { guardList } from "./train.ts";

const MARK = "# gsd train guard";

const script = (list: string): string => `#!/bin/sh
${MARK}: \`gsd train hook uninstall\` removes it.
refs=$(cat)
printf '%s\\n' "$refs" | while read -r from commit to old; do
  case $commit in *[!0]*) ;; *) continue ;; esac
  branch=\${to#refs/heads/}
  if [ "$GSD_TRAIN_ALLOW_PUSH" != "$branch" ] && grep -qsxF -- "$to" ${quote([list])}; then
    echo "$branch travels in a train. Fold it with gsd train fold, or push with GSD_TRAIN_ALLOW_PUSH=$branch." >&2
    exit 1
  fi
done || exit 1
[ -x "$0.before-gsd" ] || exit 0
{ [ -z "$refs" ] || printf '%s\\n' "$refs"; } | "$0.before-gsd" "$@"
`;

export async function setGuard({ repository, project }: Dock, isOn: boolean): Promise<string> {
  const folder = await repository.hooksFolder();
  const hook = join(folder, "pre-push");
  const kept = `${hook}.before-gsd`;
  const isOurs = readText(hook)?.includes(MARK);
  if (!isOn) {
    if (!isOurs) return "The guard is not installed.";
    if (existsSync(kept)) renameSync(kept, hook);
    else rmSync(hook);
    return "The guard is removed.";
  }
  const isLocal = isWithin(project.commonDir, folder) || isWithin(project.root, folder);
  if (!isLocal || /[\\/]\.husky\b/.test(folder) || (await repository.maybe(["ls-files", "--", folder]))) {
    throw new UserError(
      `The hooks in ${folder} are shared or committed. Point core.hooksPath at an untracked folder of this repository first.`,
    );
  }
  if (!isOurs && existsSync(hook)) {
    if (existsSync(kept)) throw new UserError(`${kept} is in the way. Move it, and try again.`);
    renameSync(hook, kept);
  }
  mkdirSync(folder, { recursive: true });
  writeFileSync(hook, script(guardList(project.stateDir)), { mode: 0o755 });
  return `The guard is in ${hook}.${existsSync(kept) ? " Your own hook runs after it, if it is executable." : ""}`;
}
