/**
 * Holds back the branches that travel in a train. It is one line in the pre-push hook, so that a hook of the user's
 * keeps its name, its folder and its input.
 */
import { lstatSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { replaceFile } from "../config/edit.ts";
import { UserError } from "../core/stops.ts";
import { isWithin } from "../guard/paths.ts";
import { shellWord } from "../guard/shell-words.ts";
import type { Dock } from "../ship/remotes.ts";

const NEW_HOOK = "#!/bin/sh\n# Made by `gsd train hook install`.\n";
/** A script in another language may pose as a shell's, with a second line that is a string to itself. */
const SHEBANG = /^#! ?\S*\/(env +(-S +)?)?(ba|da|k|z)?sh( .*)?\n(?!['"])/;

const guardFile = (stateDir: string): string => join(stateDir, "train-guard.sh");

/** What the hook's line reads in. It needs no gsd, and leaves the pushed refs on standard input. */
export function writeGuard(stateDir: string, branches: string[]): void {
  const script = `gsd_refs=$(cat)
printf '%s\\n' "$gsd_refs" | while read -r gsd_from gsd_commit gsd_to gsd_old; do
  case $gsd_commit in *[!0]*) ;; *) continue ;; esac
  gsd_branch=\${gsd_to#refs/heads/}
  case $gsd_branch in "\${GSD_TRAIN_ALLOW_PUSH-}") ;; ${branches.map(shellWord).join("|")})
    echo "$gsd_branch travels in a train. Fold it with gsd train fold, or push with GSD_TRAIN_ALLOW_PUSH=$gsd_branch." >&2
    exit 1 ;;
  esac
done || exit 1
[ -z "$gsd_refs" ] || exec <<END
$gsd_refs
END
`;
  replaceFile(guardFile(stateDir), branches.length > 0 ? script : "");
}

export async function setGuard({ repository, project }: Dock, isOn: boolean): Promise<string> {
  const folder = await repository.hooksFolder();
  const hook = join(folder, "pre-push");
  const file = `"$(git rev-parse --git-common-dir)"/${shellWord(relative(project.commonDir, guardFile(project.stateDir)))}`;
  const line = `[ ! -f ${file} ] || . ${file} # gsd train guard\n`;
  const stat = lstatSync(hook, { throwIfNoEntry: false });
  // As Latin-1, every byte of the user's comes back as it was.
  const bytesOfLine = Buffer.from(line).toString("latin1");
  const text = stat ? (stat.isFile() ? readFileSync(hook, "latin1") : "") : NEW_HOOK;
  const save = (next: string): void => writeFileSync(hook, next, "latin1");
  if (text.includes(bytesOfLine)) {
    if (isOn) return `The guard is in ${hook}.`;
    const rest = text.replace(bytesOfLine, "");
    if (rest === NEW_HOOK) rmSync(hook);
    else save(rest);
    return "The guard is removed.";
  }
  if (!isOn) return "The guard is not installed.";

  const isLocal = isWithin(project.commonDir, folder) || isWithin(project.root, folder);
  const obstacles: [unknown, string][] = [
    [!isLocal || /[\\/]\.husky\b/.test(folder), "is in a folder that is shared or husky's"],
    [await repository.maybe(["ls-files", "--", folder]), "is in a folder that is committed"],
    [stat && (!stat.isFile() || stat.nlink > 1), "is a link to a file that others may use"],
    [stat && !(stat.mode & 0o100), "is not executable, so git does not run it"],
    [!SHEBANG.test(text), "is not a shell script"],
  ];
  const obstacle = obstacles.find(([applies]) => applies)?.[1];
  if (obstacle) {
    throw new UserError(
      `${hook} ${obstacle}. Nothing was changed. For the guard, make this the first command of a pre-push shell script:\n  ${line.trim()}`,
    );
  }
  if (!stat) replaceFile(hook, "", 0o755);
  save(text.replace(SHEBANG, (first) => first + bytesOfLine));
  return `The guard is in ${hook}.${stat ? " It is one line at the top of your hook, which `gsd train hook uninstall` takes out." : ""}`;
}
