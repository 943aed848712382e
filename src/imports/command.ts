import { oneLine } from "../core/text.ts";

const PROSE =
  /^(a|an|the|and|or|then|that|with|without|should|must|is|are|all|it|no|passes|succeeds|exits|returns|shows|prints|works|confirms?|verify|ensure|manual(ly)?|visual(ly)?|successfully|none|n\/a|tbd)[.,:;]?$/i;

function isCommand(line: string): boolean {
  const unquoted = line.replace(/"(?:[^"\\]|\\.)*"|'[^']*'|\\./g, "X");
  const startsRight = /^(?:[a-z_./!([]|[A-Z_]+=)/.test(line) && !/^(gsd|browser)_|^(run|check|open|see) /.test(line);
  const hasRemarks = /["'`#]|[^\p{ASCII}]|\w \(|, |\w\.$|\\$|<\w+>/u.test(unquoted);
  return startsRight && !hasRemarks && !unquoted.split(/\s+/).some((word) => PROSE.test(word));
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
