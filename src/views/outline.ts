/** Reads a roadmap or a slice's plan as gsd, GSD 2 or a person has written it. */
import { tidyId } from "../core/ids.ts";
import { expandIds } from "../core/plan.ts";

/** A slice of a roadmap, or a task of a plan. */
export interface Item {
  id: string;
  title: string;
  isTicked: boolean;
  /** What follows the title on its line, such as `risk:high`. */
  badges: string;
  /** `Files`, `Verify`, `After this` and the like, by lower-case name. */
  fields: Map<string, string>;
  /** Its other lines. */
  text: string[];
}

export interface Outline {
  title: string;
  items: Item[];
  /** The lines that belong to no item. */
  rest: string[];
  /** Open boxes in the list that start like an item and are none, such as `S02a`. */
  unread: string[];
}

type Letter = "S" | "T";

const LIST_HEADING = {
  S: /^#{1,3} +\W*slices?(?: (?:overview|table|summary|status|roadmap))?(?: \(.*\))?\W*$/i,
  T: /^#{1,3} +\W*tasks(?: \(.*\))?\W*$|^<tasks>/i,
};
/** A task's description may have headings of its own, so only these end it. */
const LIST_END = {
  S: /^#{1,2} /,
  T: /^<\/tasks>|^## +(files likely touched|observability \/ diagnostics|notes|horizontal checklist)/i,
};
const NO_WORK =
  /^#+ +(boundary map|horizontal checklist|must-haves|success criteria|requirement coverage|.*definition of done)/i;
const FIELD =
  /^\s*(?:[-*+>] *)?\**(files|verify|done when|after this|demo|depends(?: on)?|why|do|estimate|duration|blocker|risk)\**:\** ?(.*)$/i;
const DONE_MARK = /\[x\]|[✅✓✔☑]/iu;
const BULLET = /^(?:[-*+•◦▪‣–—]|\d+[.)])\s+/;

/** Text as any editor may have saved it, with plain line ends and spaces. */
export const linesOf = (text: string): string[] =>
  text
    .replace(/^\ufeff/, "")
    .replaceAll("\u00a0", " ")
    .split(/\r\n?|\n/)
    .map((line) => line.trimEnd().replace(/^(\s*)[•◦▪▫‣●○■·⁃・–—]\s+/, "$1- "));

/** For each line, whether it lies in a code block. Where one is never closed, none counts. */
export function inCode(lines: string[]): boolean[] {
  let isOpen = false;
  const marks = lines.map((line) => {
    const isFence = /^\s*(```[^`]*|~~~.*)$/.test(line);
    isOpen = isOpen !== isFence;
    return isOpen || isFence;
  });
  return isOpen ? lines.map(() => false) : marks;
}

/** For each line, whether it lies in an HTML comment that has lines of its own. */
function inComment(lines: string[]): boolean[] {
  const last = lines.findLastIndex((line) => line.includes("-->"));
  let isOpen = false;
  return lines.map((line, at) => {
    const isInside = isOpen || (at <= last && /^\s*<!--/.test(line));
    isOpen = isInside && !line.includes("-->");
    return isInside;
  });
}

/** The text under the first heading whose name matches, or after a bold label of that name. */
export function sectionOf(lines: string[], name: string): string {
  const opening = new RegExp(`^(?:(#{2,4}) +(?:${name}):?$|\\*\\*(?:${name}):?\\*\\*(?: \\(.*?\\))?:? *(.*))`, "i");
  const start = lines.findIndex((line) => opening.test(line));
  if (start < 0) return "";
  const [, hashes, inline = ""] = opening.exec(lines[start] ?? "") ?? [];
  if (inline) return inline;
  const closing = hashes ? new RegExp(`^#{1,${hashes.length}} |^<tasks>`) : /^(#|\*\*|plans:)/i;
  const end = lines.findIndex((line, at) => at > start && closing.test(line));
  return lines
    .slice(start + 1, end < 0 ? undefined : end)
    .join("\n")
    .trim();
}

/** The items of a list, each on one line. Text with no bullets is one item for each paragraph. */
export const pointsOf = (text: string): string[] =>
  text
    .split(/\n\s*\n|\n(?=\s*(?:[-*+]|\d+[.)])\s)/)
    .map((part) =>
      part
        .trim()
        .replace(BULLET, "")
        .replace(BULLET, "")
        .replace(/^\[.\]\s*/, "")
        .replace(/\s+/g, " "),
    )
    .filter((point) => /[\p{L}\p{N}]/u.test(point) && !/^(#|<!--|\(?(none|n\/a|not provided|tbd)\W*$)/i.test(point));

export const cellsOf = (row: string): string[] =>
  row
    .trim()
    .replace(/^\||(?<!\\)\|$/g, "")
    .split(/(?<!\\)\|/)
    .map((cell) => cell.trim().replaceAll("\\|", "|"));

/** The paths in a `Files:` field. */
export const pathsOf = (text = ""): string[] =>
  (text.match(/`[^`]+`/g) ?? text.split(/[,\n]/))
    .map((path) => path.replaceAll("`", "").trim().replace(BULLET, "").replace(/^\.\//, ""))
    .filter((path) => /[\p{L}\p{N}]/u.test(path) && !/^\(?none\)?$/i.test(path));

export function dependsOf({ badges, fields }: Item): string[] {
  const stated = /depends:\s*\[([^\]]*)\]/i.exec(badges)?.[1] ?? fields.get("depends") ?? "";
  return expandIds(stated.match(/(?:\bS\d+\/)?\b[ST]\d+(?:\s*(?:-|–|\.\.)\s*[ST]?\d+)?/gi) ?? []);
}

const newItem = (id: string, title: string, isTicked: boolean, badges = ""): Item => ({
  id: tidyId(id),
  title: title.trim(),
  isTicked,
  badges,
  fields: new Map(),
  text: [],
});

/** `**S01: Title** badges`, `**T01**: Title _(45m)_`, `T01: Title — description` and the like. */
function itemOf(line: string, letter: Letter, isTicked: boolean): Item | undefined {
  const plain = line.replace(/^__(.*?)__/, "**$1**").replace(/^(\**\w+\**)：/, "$1: ");
  const [, bold, id, closed, after = ""] =
    new RegExp(
      `^(\\*\\*)?(?:slice |task )?(${letter}\\d+)(:?\\*\\*)?(?::|\\.(?!\\d)| +(?:--?|[–—])|(?<=\\*)|(?<=^\\*\\*\\w+) ) ?(.*)$`,
      "is",
    ).exec(plain) ?? [];
  if (!id) return undefined;
  const forms =
    bold && !closed
      ? [/^(.*)\*\*((?: +`[^`]*`)+)$/s, /^(.*?)\*\*( +(?:--?|[–—]) .*)$/s, /^(.*)\*\*(.*)$/s]
      : [/^(.*?)( (?:`(?:\[sketch\]|risk:|depends:|est:)|_\().*)$/is];
  const [, title = after, badges = ""] = forms.map((form) => form.exec(after)).find(Boolean) ?? [];
  const item = newItem(id, title, isTicked, badges);
  const description = /(?:^|`) +(?:--?|[–—]) (.*)$/.exec(badges)?.[1];
  if (description) item.text.push(`  ${description}`);
  return item;
}

function headingItem(line: string, letter: Letter): Item | undefined {
  const marks = / ?(?:[✅✓✔☑⬜🔄]\ufe0f?|\[[ x]\]|\((?:completed?|done)\))/giu;
  const words = /^#{2,4} +(.*)$/.exec(line)?.[1] ?? "";
  const isTicked = DONE_MARK.test(words) || /\((completed?|done)\)/i.test(words);
  return itemOf(words.replace(marks, "").trim(), letter, isTicked);
}

function rowItem(line: string, letter: Letter, header: string[]): Item | undefined {
  const cells = cellsOf(line);
  const cell = (name: RegExp): string | undefined => cells[header.findIndex((column) => name.test(column))];
  const named = new RegExp(`^\\**(${letter}\\d+)\\**(?:[: –—-]+(.*?)\\**)?$`, "i");
  const at = cells.slice(0, 2).findIndex((text) => named.test(text));
  const [, id, title] = named.exec(cells[at] ?? "") ?? [];
  if (!id) return undefined;
  const state = cell(/done|status|complete/i);
  const isDone = (text: string): boolean => DONE_MARK.test(text) || /^\W*(done|completed?)[\W\d]*$/i.test(text);
  const isTicked = state === undefined ? cells.some((text) => text.length < 12 && isDone(text)) : isDone(state);
  const item = newItem(id, title || (cells[at + 1] ?? ""), isTicked);
  item.fields.set("depends", cell(/dep/i) ?? "").set("after this", cell(/after|demo/i) ?? "");
  return item;
}

function addLine(item: Item, line: string, isCode: boolean, continued: string | undefined): string | undefined {
  const [, label, value = ""] = (!isCode && FIELD.exec(line)) || [];
  const name = label?.toLowerCase().replace("depends on", "depends").replace("demo", "after this");
  if (name && !item.fields.has(name) && !["why", "do"].includes(name)) {
    item.fields.set(name, value);
    return name;
  }
  // A command, or a list of them, may go on below its label.
  const before = continued && item.fields.get(continued);
  const goesOn = isCode || before === "" || (before?.startsWith("- ") && /^\s*- /.test(line));
  if (continued && !name && goesOn && (line || isCode)) {
    item.fields.set(continued, `${before}\n${line.trim()}`.trim());
    return continued;
  }
  item.text.push(line);
  return undefined;
}

export function readOutline(text: string, letter: Letter): Outline {
  const lines = linesOf(text);
  const [code, commented] = [inCode(lines), inComment(lines)];
  const listAt = lines.findIndex((line, at) => !code[at] && LIST_HEADING[letter].test(line));
  const items = new Map<string, Item>();
  const [rest, unread]: [string[], string[]] = [[], []];
  let [isListed, isBarred, header] = [listAt < 0, false, [] as string[]];
  let open: Item | undefined;
  let field: string | undefined;
  /** The line of the first item, which shows how the others are written. */
  let first: string | undefined;

  const itemAt = (line: string, at: number): Item | undefined => {
    if (code[at] || commented[at] || at < listAt) return undefined;
    const [, indent = "", box, words] = /^(\s*)(?:[-*+]|\d+[.)])\s+(?:\[(.?)\]\s*)?(.*)$/s.exec(line) ?? [];
    if (words !== undefined) {
      if (!/^ {0,3}$/.test(indent) && !(first?.startsWith(indent) ?? (isListed && box !== undefined))) return undefined;
      const isNext = !open?.text.length || [first ?? "", line].every((one) => /^\d+[.)] +[^[]/.test(one));
      // A ticked line that only mentions an id is not work, so outside the list the id must be bold.
      const isPlain = isListed && !isBarred && (box !== undefined || (listAt >= 0 && isNext));
      const isBold = box !== undefined && words.startsWith("**") && (!isBarred || (letter === "T" && listAt >= 0));
      const item = isPlain || isBold ? itemOf(words, letter, /[x✓✔]/i.test(box ?? "")) : undefined;
      if (!item && isPlain && box === " " && new RegExp(`^[*_]*${letter}\\d`).test(words)) unread.push(words);
      return item;
    }
    if (isBarred) return undefined;
    if (line.trimStart().startsWith("|")) return isListed && !open ? rowItem(line, letter, header) : undefined;
    return isListed || items.size === 0 || /^## /.test(line) ? headingItem(line, letter) : undefined;
  };

  for (const [at, line] of lines.entries()) {
    if (/^(?=.*-)[\s|:-]+$/.test(lines[at + 1] ?? "") && line.includes("|")) header = cellsOf(line);
    if (!code[at] && /^#{1,2} /.test(line)) isBarred = NO_WORK.test(line);
    const item = itemAt(line, at);
    if (item && !items.has(item.id)) {
      items.set(item.id, item);
      first ??= line;
      [open, field, isListed] = [line.trimStart().startsWith("|") ? undefined : item, undefined, true];
      continue;
    }
    if (at === listAt) isListed = true;
    else if (!code[at] && LIST_END[letter].test(line)) [open, isListed] = [undefined, listAt < 0];
    if (open) field = addLine(open, line, code[at] ?? false, field);
    else rest.push(line);
  }
  return { title: titleOf(rest), items: [...items.values()], rest, unread };
}

/** The first heading, less the id that leads it, once or twice. */
export const titleOf = (lines: string[]): string =>
  (lines.find((line) => line.startsWith("# ")) ?? "")
    .slice(2)
    .replace(/^(?:[MQST]\d+(?:-[a-z0-9]{6})?(?::| +[–—-]|$) *)+/i, "")
    .trim();
