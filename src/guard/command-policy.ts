/** Catches the destructive commands that a model types by mistake. The sandbox, not this, stops a determined one. */
import { homedir, tmpdir } from "node:os";
import { basename, resolve } from "node:path";
import { ghWriteOf } from "./gh-commands.ts";
import { isWithin } from "./paths.ts";
import { simpleCommands } from "./shell-words.ts";

export type Violation = "publishes" | "changes-repository" | "destroys" | "speaks-for-user";

const PUBLISHES = /^((npm|pnpm|yarn|bun|cargo|poetry|uv) (un)?publish|twine upload|(docker|gem) push)/;
const DESTROYS =
  /^(sudo|doas|su|shutdown|reboot|halt|poweroff|mkfs\S*|killall|pkill)( |$)|^dd .*of=\/dev\/(?!null)|^kill .* -1$/;
const SPEAKS_FOR_USER = /^(node )?(\S*\/)?gsd(\.js)? (headless )?(waive|verdict|uat-answer|answer|skip|retry|trust)\b/;

/** Branches, tags, the stash and the settings are shared with the user's checkout. */
const SHARED_STATE =
  /^(stash(?! list| show)|update-ref|symbolic-ref \S+ \S|worktree (?!list)|gc|prune|reflog (expire|delete)|filter-branch|remote (add|remove|rm|set-url|rename)|(branch|tag) \S|checkout -[bB]|switch|config (--\S+ )*[^-]\S* \S)/;

/** Options with which those subcommands only show something. */
const ONLY_SHOWS =
  /^(-l|-r|-v+|--(list|get\S*|merged|no-merged|contains|points-at|sort\S*|format\S*|show\S*|short|all))$/;

function gitViolation(words: string[], inOwnRepository: boolean): Violation | undefined {
  const rest = [...words];
  while (rest[0]?.startsWith("-")) rest.splice(0, /^-[cC]$/.test(rest[0]) ? 2 : 1);
  if (rest[0] === "push") return "publishes";
  const onlyShows =
    /^(branch|tag|config|symbolic-ref)$/.test(rest[0] ?? "") &&
    rest.some((word) => ONLY_SHOWS.test(word) || (word === "-a" && rest[0] === "branch"));
  return inOwnRepository && !onlyShows && SHARED_STATE.test(rest.join(" ")) ? "changes-repository" : undefined;
}

/** The words up to the first redirection, less the number of the stream that it redirects. */
function withoutRedirections(words: string[]): string[] {
  const at = words.findIndex((word) => /^[<>]+&?$/.test(word));
  return at < 0 ? words : words.slice(0, /^\d$/.test(words[at - 1] ?? "") ? at - 1 : at);
}

/** `guarded` are folders that stay out of reach even where they lie in a temporary one. */
export function* violationsOf(line: string, worktree: string, guarded: string[]): Generator<Violation> {
  let cwd = worktree;
  const locate = (path: string): string => resolve(cwd, path.replace(/^(~|\$HOME)(?=\/|$)/, homedir()));
  const isOutOfReach = (path: string): boolean => {
    if (isWithin(worktree, path)) return path === resolve(worktree, ".git");
    const isTemporary = [tmpdir(), "/tmp"].some(
      (folder) => path !== folder && isWithin(folder, path) && path !== resolve(folder, "*"),
    );
    return !isTemporary || [...guarded, homedir()].some((folder) => isWithin(folder, path) || isWithin(path, folder));
  };
  let inOwnRepository = true;
  const outerFolders: string[] = [];
  for (const [path = "", ...rest] of simpleCommands(line).map(withoutRedirections)) {
    if (path === "(") outerFolders.push(cwd);
    if (path === ")") cwd = outerFolders.pop() ?? cwd;
    const program = basename(path);
    const whole = [program, ...rest].join(" ");
    if (program === "cd") cwd = locate(rest[0] ?? "~");
    if (whole.startsWith("git init")) inOwnRepository = false;
    if (PUBLISHES.test(whole) && !rest.includes("--dry-run")) yield "publishes";
    if (program === "gh" && ghWriteOf(rest)) yield "publishes";
    if (DESTROYS.test(whole)) yield "destroys";
    if (SPEAKS_FOR_USER.test(whole)) yield "speaks-for-user";
    const operands = rest.filter((word) => !word.startsWith("-"));
    const deletes = /^(rm|rmdir|shred)$/.test(program) || (program === "find" && rest.includes("-delete"));
    if (deletes && operands.map(locate).some(isOutOfReach)) yield "destroys";
    if (program === "git") {
      const where = rest[0] === "-C" ? locate(rest[1] ?? ".") : cwd;
      if (/\b(reset|clean|checkout|restore|commit|add)\b/.test(whole) && isOutOfReach(where)) yield "destroys";
      const violation = gitViolation(rest, inOwnRepository && (isWithin(worktree, where) || isOutOfReach(where)));
      if (violation) yield violation;
    }
  }
}

export const violationOf = (line: string, worktree: string, guarded: string[]): Violation | undefined =>
  violationsOf(line, worktree, guarded).find(Boolean);
