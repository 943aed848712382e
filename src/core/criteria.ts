import type { Nodes, RootContent } from "mdast";
import { fromMarkdown } from "mdast-util-from-markdown";
import { gfmTableFromMarkdown } from "mdast-util-gfm-table";
import { gfmTable } from "micromark-extension-gfm-table";
import type { Statement } from "./model.ts";
import { oneLine } from "./text.ts";

const OTHER_BULLETS = /^([ \t]*)(?:[•◦▪▫‣●○■·⁃・][ \t]*|[–—][ \t])/gm;
const FRONT_MATTER = /^---\n[\w-]+:.*\n(?:(?:[\w-]+:|[ \t]).*\n)*---\n/;
const ABBREVIATION = /\b(?:e\.g|i\.e|vs|cf|approx|incl|Mr|Mrs|Ms|Dr|St|No|Fig)\.\s*$/;

const PIECE_CHARS = 8000;

/**
 * The parser's time grows with the square of a text's length, so a long one is read in pieces that end before a
 * heading. A piece that ends inside a block of code or HTML is read again with more.
 */
function parseInPieces(text: string): RootContent[] {
  const pieces: RootContent[][] = [];
  // A link may be defined far from where it is used.
  const shortest = /^ {0,3}\[[^\]\n]+\]:/m.test(text) ? text.length : PIECE_CHARS;
  for (let [start, length] = [0, shortest]; start < text.length; ) {
    const heading = text.slice(start + length).search(/\n#{1,6} /);
    const end = heading < 0 ? text.length : start + length + heading + 1;
    const { children } = fromMarkdown(text.slice(start, end), {
      extensions: [gfmTable()],
      mdastExtensions: [gfmTableFromMarkdown()],
    });
    const mayGoOn = end < text.length && ["code", "html"].includes(children.at(-1)?.type ?? "");
    if (!mayGoOn) pieces.push(children);
    [start, length] = mayGoOn ? [start, 2 * (end - start)] : [end, shortest];
  }
  return pieces.flat();
}

export function parseMarkdown(text: string): RootContent[] {
  const tidy = text
    .replace(/^\ufeff/, "")
    .replace(/\r\n?/g, "\n")
    .replaceAll("\u00a0", " ")
    .normalize("NFC");
  const body = tidy.replace(FRONT_MATTER, "").replace(OTHER_BULLETS, "$1- ");
  return parseInPieces(body);
}

/** A node's words with code spans and link targets kept, and decoration dropped. */
export function wordsOf(node: Nodes): string {
  if (node.type === "inlineCode") return `\`${node.value}\``;
  if (node.type === "break") return " ";
  if (node.type === "image") return `${node.alt ?? ""} (${node.url})`;
  if (node.type === "html") return node.value.replace(/<!--[\s\S]*?(?:-->|$)/g, "");
  if ("value" in node) return node.value;
  const inner = "children" in node ? node.children.map(wordsOf).join("") : "";
  return node.type === "link" && inner !== node.url ? `${inner} (${node.url})` : inner;
}

const segmenter = new Intl.Segmenter("en", { granularity: "sentence" });

function sentencesOf(paragraph: string): string[] {
  // Code and quotations never end a sentence, so the segmenter sees letters in their place.
  const hidden = paragraph.replace(/`[^`]*`|"[^"]{0,200}[^".]"|\w[?!](?=\w)/g, (span) => "X".repeat(span.length));
  const sentences: string[] = [];
  let start = 0;
  for (const { index, segment } of segmenter.segment(hidden)) {
    const end = index + segment.length;
    if (end < hidden.length && ABBREVIATION.test(segment)) continue;
    sentences.push(paragraph.slice(start, end));
    start = end;
  }
  return sentences;
}

class Cutter {
  readonly statements: Statement[] = [];
  title = "";
  private headings: string[] = [];
  /** The statement that a code block found now would belong to. */
  private last: Statement | undefined;

  walk(nodes: RootContent[], parents: string[]): void {
    for (const node of nodes) {
      if (node.type === "heading") this.heading(node.depth, oneLine(wordsOf(node)));
      else if (node.type === "code") this.code(node.value, parents);
      else if (node.type === "blockquote") this.walk(node.children, parents);
      else if (node.type === "list") for (const item of node.children) this.item(item.children, parents);
      else if (node.type === "table") {
        this.table(
          node.children.map((row) => row.children.map(wordsOf)),
          parents,
        );
      } else if (node.type === "paragraph") this.prose(wordsOf(node), parents);
      else if (node.type === "html") {
        this.prose(wordsOf(node).replace(/<\/?(?:details|summary|p|div|br|center)\b[^>]*>/gi, " "), parents);
      }
    }
  }

  private heading(depth: number, text: string): void {
    this.title ||= text;
    this.headings = this.headings.slice(0, depth - 1);
    this.headings[depth - 1] = text;
    this.last = undefined;
  }

  private prose(text: string, parents: string[]): void {
    for (const sentence of sentencesOf(oneLine(text))) this.add(sentence, parents);
  }

  private item(children: RootContent[], parents: string[]): void {
    const own = oneLine(
      children
        .filter(({ type }) => type === "paragraph")
        .map(wordsOf)
        .join(" "),
    );
    const text = own.replace(/^(?:\[[ xX]\]|[☐☑☒])\s*/, "");
    this.add(text, parents);
    this.walk(
      children.filter(({ type }) => type !== "paragraph"),
      [...parents, text],
    );
  }

  private table([header = [], ...rows]: string[][], parents: string[]): void {
    for (const row of rows) {
      const cells = row.map((cell, column) => (cell && header[column] ? `${header[column]}: ${cell}` : cell));
      this.add(cells.filter(Boolean).join("; "), parents);
    }
  }

  private code(value: string, parents: string[]): void {
    if (value.trim() === "") return;
    if (!this.last) this.add("As in this block:", parents);
    if (this.last) this.last.code = this.last.code ? `${this.last.code}\n\n${value}` : value;
  }

  private add(words: string, parents: string[]): void {
    const text = oneLine(words);
    if (!/[\p{L}\p{N}]/u.test(text)) return;
    this.last = { text, section: [...this.headings, ...parents].filter(Boolean).join(" > ") };
    this.statements.push(this.last);
  }
}

const CODE_CONTEXT = /^<code_context>[ \t]*\r?$([\s\S]*?)^<\/code_context>[ \t]*\r?$/gim;

/** What a spec says of the code as it was. It asks for nothing, so it is not cut. */
export const codeContextOf = (spec: string): string =>
  [...spec.matchAll(CODE_CONTEXT)]
    .map(([, text = ""]) => text.replace(/^\s*#+ Code context\s*/i, "").trim())
    .join("\n");

/** Cuts a spec into its list items, table rows and sentences. */
export function cutSpec(spec: string): { title: string; statements: Statement[] } {
  const cutter = new Cutter();
  cutter.walk(parseMarkdown(spec.replace(CODE_CONTEXT, "")), []);
  return { title: cutter.title, statements: cutter.statements };
}
