import type { Position, TextEdit } from "vscode-languageserver-protocol/node";

/** Applies a server's edits to a file's text as it is on disk. Its line ends and byte order mark stay. */
export function applyEdits(text: string, edits: TextEdit[]): string {
  const starts = [
    text.startsWith("\ufeff") ? 1 : 0,
    ...text.matchAll(/\r\n?|\n/g).map((end) => end.index + end[0].length),
  ];
  const offsetOf = ({ line, character }: Position): number => (starts[line] ?? text.length) + character;
  const parts: string[] = [];
  let done = 0;
  for (const { range, newText } of edits.toSorted((a, b) => offsetOf(a.range.start) - offsetOf(b.range.start))) {
    parts.push(text.slice(done, offsetOf(range.start)), newText);
    done = offsetOf(range.end);
  }
  return parts.join("") + text.slice(done);
}

/** Where a name first stands as a whole word: on `line`, counted from 1, or else outside comments if it can. */
export function positionOf(text: string, symbol: string, line?: number): Position | undefined {
  const word = new RegExp(`(?<![\\p{L}\\p{N}_$])${RegExp.escape(symbol)}(?![\\p{L}\\p{N}_$])`, "u");
  const lines = text.split("\n");
  const inCode = lines.findIndex((each) => word.test(each) && !/^\s*(\/\/|\/?\*|#\s)/.test(each));
  const at = line ? line - 1 : inCode;
  const character = symbol ? (lines[at]?.search(word) ?? -1) : -1;
  // In `a.b` it is `b` that is meant.
  return character < 0 ? undefined : { line: at, character: character + symbol.lastIndexOf(".") + 1 };
}
