import { styleText } from "node:util";
import { truncateToWidth, visibleWidth, wrapTextWithAnsi } from "@earendil-works/pi-tui";
import { printable } from "../../core/text.ts";
import { GLYPHS, type Mark, type Row } from "../../report/board.ts";

export type Tone = "text" | "accent" | "dim" | "success" | "warning" | "error" | "bold";

/** Every text reaches the screen through one of these, which also takes out whatever a terminal would obey. */
export type Paint = (tone: Tone, text: string) => string;

export type Line = [tone: Tone, text: string][];

export const painted = (paint: Paint, line: Line): string => line.map((part) => paint(...part)).join("");

const clean = (text: string): string => printable(text).replaceAll("\t", "  ");

export interface Theme {
  fg(tone: Exclude<Tone, "bold" | "text">, text: string): string;
  bold(text: string): string;
}

export const themed =
  (theme: Theme): Paint =>
  (tone, text) => {
    if (tone === "text") return clean(text);
    return tone === "bold" ? theme.bold(clean(text)) : theme.fg(tone, clean(text));
  };

const COLOURS = { accent: "cyan", dim: "dim", success: "green", warning: "yellow", error: "red" } as const;

/** For screens outside the chat, in the terminal's own palette. */
export const plain = themed({
  fg: (tone, text) => styleText(COLOURS[tone], text),
  bold: (text) => styleText("bold", text),
});

export const crop = (line: string, width: number): string =>
  truncateToWidth(line.replaceAll("\n", " "), Math.max(1, width), "…");

export const wrap = (text: string, width: number): string[] => wrapTextWithAnsi(text, Math.max(1, width));

/** `left`, and `right` against the far edge if there is room for it. */
export function spread(left: string, right: string, width: number): string {
  const room = width - visibleWidth(right) - 2;
  if (room < 20) return crop(left, width);
  const shown = crop(left, room);
  return shown + " ".repeat(width - visibleWidth(shown) - visibleWidth(right)) + right;
}

const TONES: Record<Mark, Tone> = {
  done: "success",
  active: "accent",
  waiting: "text",
  blocked: "warning",
  dropped: "dim",
  pending: "dim",
};

/** A long label gives way to the note, which says what is happening, as far as half the line. */
export function rowLine(paint: Paint, { depth, mark, label, note }: Row, width: number): string {
  const lead = `${"  ".repeat(depth)}${paint(TONES[mark], GLYPHS[mark])} `;
  const kept = mark === "pending" || note === "" ? 0 : Math.min(visibleWidth(note) + 2, Math.floor(width / 2));
  const named = crop(lead + paint(mark === "dropped" ? "dim" : "text", label), width - kept);
  return crop(note ? `${named}  ${paint(mark === "blocked" ? "warning" : "dim", note)}` : named, width);
}

/** The `size` lines around `at`. */
export function windowOf<T>(items: T[], at: number, size: number): { from: number; shown: T[] } {
  const from = Math.max(0, Math.min(at - Math.floor(size / 2), items.length - size));
  return { from, shown: items.slice(from, from + size) };
}
