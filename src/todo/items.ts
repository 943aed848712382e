/** Reads and ticks the items of a TODO.md. An edit changes no byte but the ones that it is about. */
import { oneLine, printable } from "../core/text.ts";

export interface Item {
  /** From 1, counting ticked items too. */
  number: number;
  title: string;
  /** With its details, feedback and nested boxes. */
  text: string;
  /** The lines of its open boxes. It is done when there are none. */
  open: number[];
  /** The lines of all its boxes. */
  boxes: number[];
}

const BOX = /^\s*(?:(?:[-*+•◦▪‣●○·–—]|\d{1,9}[.)])\s*)?\[(\s*|\s*[xX✓✔х×]\s*)\](?![(:[])/u;
const BULLET = /^\s*(?:[-*+•]|\d+[.)])\s/;
const FENCE = /^\s*(?:[-*+] +)?(`{3,}(?![^`]*`)|~{3,})/;
const QUESTIONS = /^\W*(open )?questions[\W\d]*$/i;

interface Line {
  /** As it reads: with no line end, hard spaces or invisible characters. */
  line: string;
  /** It is code or a comment. */
  isInert: boolean;
  heading?: { depth: number; name: string };
}

/** Each with its line end. */
const linesOf = (text: string): string[] => text.split(/(?<=\n|\r(?!\n))/);
const visible = (line: string): string =>
  printable(line)
    .replace(/[\ufeff\u200b\u200e\u200f]/g, "")
    .replaceAll("\u00a0", " ")
    .trimEnd();
const indentOf = (line: string): number => /^\s*/.exec(line)?.[0].replaceAll("\t", "    ").length ?? 0;
const tidy = (text: string): string => oneLine(text).normalize("NFC");

function headingOf(line: string, next = ""): Line["heading"] {
  const [, hashes, name = ""] = /^ {0,3}(#{1,6})(?:\s|(?=\p{Lu}))(.*)/u.exec(line) ?? [];
  if (hashes) return { depth: hashes.length, name: tidy(name) };
  const isUnderlined = /^\p{L}/u.test(line) && /^(={2,}|-{2,})$/.test(next);
  return isUnderlined ? { depth: next.startsWith("=") ? 1 : 2, name: tidy(line) } : undefined;
}

/** A code block or comment that is never closed would hide all later items, so none opens from that line on. */
function scan(text: string, unclosedAt = Infinity): Line[] {
  const lines = linesOf(text).map(visible);
  let block: { at: number; closes(line: string): boolean } | undefined;
  const scanned = lines.map((line, at): Line => {
    const fence = FENCE.exec(line)?.[1];
    const isInert = at < unclosedAt && (block !== undefined || fence !== undefined || /^\s*<!--/.test(line));
    if (!isInert) return { line, isInert, heading: headingOf(line, lines[at + 1]) };
    if (block) block = block.closes(line) ? undefined : block;
    else if (fence) block = { at, closes: (other) => other.trim().startsWith(fence) && /^\s*[`~]+$/.test(other) };
    else if (!line.includes("-->")) block = { at, closes: (other) => other.includes("-->") };
    return { line, isInert };
  });
  return block ? scan(text, block.at) : scanned;
}

/** Every checkbox that is not nested in another, except those in code, in comments and under "Open questions". */
export function itemsOf(text: string): Item[] {
  const items: Item[] = [];
  let current: { item: Item; indent: number } | undefined;
  let questionsDepth = 0;
  for (const [at, { line, isInert, heading }] of scan(text).entries()) {
    const isBeside = !current || indentOf(line) < current.indent + 2;
    if (heading && isBeside) {
      current = undefined;
      if (heading.depth <= questionsDepth || !questionsDepth) {
        questionsDepth = QUESTIONS.test(heading.name) ? heading.depth : 0;
      }
    }
    const box = isInert || questionsDepth ? null : BOX.exec(line);
    const title = box ? tidy(line.slice(box[0].length)) : "";
    if (isBeside && title) {
      const item = { number: items.length + 1, title, text: "", open: [], boxes: [] };
      items.push(item);
      current = { item, indent: indentOf(line) };
    } else if (isBeside && !isInert && BULLET.test(line)) current = undefined;
    if (!current) continue;
    current.item.text += `${line}\n`;
    if (title) current.item.boxes.push(at);
    if (title && !box?.[1]?.trim()) current.item.open.push(at);
  }
  return items;
}

export const openItems = (text: string): Item[] => itemsOf(text).filter(({ open }) => open.length > 0);

/** Whether there is anything but headings and empty bullets. */
export const saysAnything = (text: string): boolean =>
  scan(text).some(({ line, heading }) => /[\p{L}\p{N}]/u.test(heading?.name.replace(/^to.?do$/i, "") ?? line));

function marked(text: string, boxes: number[], mark: string): string {
  const lines = linesOf(text);
  for (const at of boxes) lines[at] = lines[at]?.replace(/\[[^[\]]*\]/, `[${mark}]`) ?? "";
  return lines.join("");
}

export const ticked = (text: string, item: Item): string => marked(text, item.open, "x");

/** `text` with every box opened again that was not ticked in `before`. */
export function withoutNewTicks(text: string, before: string): string {
  const ticksOf = (source: string): { at: number; title: string }[] => {
    const lines = linesOf(source);
    return itemsOf(source)
      .flatMap(({ boxes, open }) => [...new Set(boxes).difference(new Set(open))])
      .map((at) => ({ at, title: tidy(visible(lines[at] ?? "").replace(BOX, "")) }));
  };
  const earned = Map.groupBy(ticksOf(before), ({ title }) => title);
  const unearned = ticksOf(text).flatMap(({ at, title }) => (earned.get(title)?.pop() ? [] : at));
  return marked(text, unearned, " ");
}

/** Adds bullets under "Learnings", which is made at the end if there is none. */
export function withLearnings(text: string, learned: string[]): string {
  // A note that starts with a box would read as an item.
  const notes = learned
    .map((note) =>
      visible(oneLine(note))
        .trim()
        .replace(/^[[`~]|-->/g, (found) => found.replace(/.$/, "\\$&")),
    )
    .filter((note) => !text.includes(note));
  if (notes.length === 0) return text;
  const end = /\r\n?|\n/.exec(text)?.[0] ?? "\n";
  const lines = scan(text);
  const start = lines.findIndex(({ heading }) => /^learnings$/i.test(heading?.name ?? ""));
  const next = start < 0 ? -1 : lines.findIndex(({ heading }, at) => heading && at > start);
  const before = linesOf(text).slice(0, next < 0 ? undefined : next);
  const head = before.join("").trimEnd();
  const added = [...(start < 0 ? ["", "## Learnings", ""] : []), ...notes.map((note) => `- ${note}`)];
  return [head, ...added].join(end) + (text.slice(head.length) || end);
}
