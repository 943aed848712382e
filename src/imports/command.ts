import { oneLine } from "../core/text.ts";

const PROSE =
  /^(a|an|the|and|or|then|that|with|without|should|must|is|are|all|it|no|pass(es|ed)|succeeds|sends\S*|contains|matches|includes|outputs|reports|displays|loads|compiles|builds|exists|completes|exits|returns|shows|prints|works|confirms?|verify|ensure|manual(ly)?|visual(ly)?|successfully|none|n\/a|tbd)[.,:;]?$/i;

/** A check runs by itself in a worktree, where it has no server, and must not look at the user's checkout or plans. */
const ELSEWHERE = /(^|[\s"'=])(~\/|\/(?!dev\/|tmp\b|usr\/|bin\/)\w+\/|[a-z]:\\)|localhost|127\.0\.0\.1|\.gsd\//i;

const SERVER = /\b(npm|pnpm|yarn|bun)( run)? (dev|start|serve|watch)(\s|$)/;

/** Plain words with no flag, path or operator read like "tests green", unless one of these leads them. */
const RUNNER =
  /^(npm|npx|pnpm|yarn|bunx?|deno|node|tsc|vitest|jest|eslint|make|just|cargo|go|python3?|pytest|uv|poetry|tox|ruff|mypy|mvn|gradle|dotnet|mix|rake|bundle|rspec|swift|flutter|dart|composer|phpunit|ctest|zig)( |$)/;

function isCommand(line: string): boolean {
  if (SERVER.test(line) || (/^\w[\w-]*( \w[\w-]*)*$/.test(line) && !RUNNER.test(line))) return false;
  const unquoted = line.replace(/"(?:[^"\\]|\\.)*"|'[^']*'|\\./g, "X");
  const startsRight = /^(?:[a-z_./!([]|[A-Z_]+=)/.test(line) && !/^(gsd|browser)_|^(run|check|open|see) /.test(line);
  const hasRemarks = /["'`#]|[^\p{ASCII}]|\w \(|, |\w\.$|\\$|<\w+>/u.test(unquoted);
  return startsRight && !hasRemarks && !ELSEWHERE.test(line) && !unquoted.split(/\s+/).some((word) => PROSE.test(word));
}

/**
 * The shell command in a "Verify" text, or "" unless all of the text is one. A doubtful text only costs a refining step,
 * while prose that is taken for a command fails correct work.
 */
export function commandIn(verify: string): string {
  const lines = verify
    .replace(/\\\n/g, " ")
    .split("\n")
    .map((line) =>
      line
        .trim()
        .replace(/^(?:[-*+]|\d+[.)]) +/, "")
        .replace(/^\$ /, ""),
    )
    .filter((line) => line && !/^(```|#)/.test(line))
    .flatMap((line) => (/^`[^`]+`(?:(?:,| and| &&|;) `[^`]+`)*\.?$/.test(line) ? (line.match(/`[^`]+`/g) ?? []) : line))
    .map((line) => line.replace(/^`(.*)`$/, "$1"));
  if (!lines.every(isCommand) || lines.some((line) => /(&&|\||\b(do|then)|[{(])$/.test(oneLine(line)))) return "";
  // Each line was meant to start at the project's root, and to count by itself.
  return lines.map((line) => (lines.length > 1 && /\bcd |;|\|\|/.test(line) ? `(${line})` : line)).join(" && ");
}
