import { type Component, Input, matchesKey } from "@earendil-works/pi-tui";
import type { Dialog } from "../../core/dialog.ts";
import { clip, oneLine } from "../../core/text.ts";
import { crop, type Line, type Paint, windowOf, wrap } from "./paint.ts";

/** A longer list is searched by typing, and gives each option one line. */
const SHORT_LIST = 8;
/** The rows that the options must leave for the rules, the field, the keys, the widget and the chat's footer. */
const OTHER_ROWS = 9;
const LONGEST_HEAD = { lines: 6, characters: 400 };

type Option = NonNullable<Dialog["options"]>[number];

/** A line of text, a secret, one choice or several. */
export class DialogView implements Component {
  focused = true;
  private readonly dialog: Dialog;
  private readonly paint: Paint;
  private readonly rows: () => number;
  private readonly done: (answer: string | undefined) => void;
  private readonly input: Input;
  private readonly ticked = new Set<Option>();
  private at = 0;

  constructor(dialog: Dialog, paint: Paint, rows: () => number, done: (answer: string | undefined) => void) {
    this.dialog = dialog;
    this.paint = paint;
    this.rows = rows;
    this.done = done;
    const { options = [], fallback = "" } = dialog;
    const placeholder = this.isSearched ? "Type to search" : options.length > 0 ? "Or type your own answer" : fallback;
    this.input = new Input({ placeholder, placeholderStyle: (text) => paint("dim", text) });
  }

  private get isSearched(): boolean {
    return !this.dialog.isOpen && (this.dialog.options?.length ?? 0) > SHORT_LIST;
  }

  private get takesText(): boolean {
    return this.isSearched || this.dialog.isOpen === true || !this.dialog.options?.length;
  }

  /** The user's own answer, as far as they have typed one. */
  private get typed(): string {
    return this.isSearched ? "" : this.input.getValue().trim();
  }

  private get options(): Option[] {
    const words = this.isSearched ? this.input.getValue().toLowerCase().split(" ") : [];
    return (this.dialog.options ?? []).filter(({ label }) => words.every((word) => label.toLowerCase().includes(word)));
  }

  private submit(): void {
    const { options, typed } = this;
    const { multiple, isOpen, options: all = [] } = this.dialog;
    const ticked = all.filter((option) => this.ticked.has(option)).map(({ label }) => label);
    if (multiple && (ticked.length > 0 || !isOpen)) this.done([...ticked, typed].filter(Boolean).join(", "));
    else if (typed || all.length === 0) this.done(typed);
    else if (options[this.at]) this.done(options[this.at]?.label);
  }

  handleInput(data: string): void {
    const { options } = this;
    const option = options[this.at];
    const move = (by: number): void => {
      this.at = (this.at + by + options.length) % Math.max(1, options.length);
    };
    if (matchesKey(data, "escape") || matchesKey(data, "ctrl+c")) this.done(undefined);
    else if (matchesKey(data, "enter")) this.submit();
    else if (matchesKey(data, "up")) move(-1);
    else if (matchesKey(data, "down") || matchesKey(data, "tab")) move(1);
    else if (matchesKey(data, "space") && this.dialog.multiple && option && !this.typed) {
      if (!this.ticked.delete(option)) this.ticked.add(option);
    } else if (this.takesText) {
      this.input.handleInput(data);
      if (this.isSearched) this.at = 0;
    } else {
      const initial = options.findIndex(({ label }) => matchesKey(data, label.charAt(0).toLowerCase() as "a"));
      if (initial >= 0) this.at = initial;
    }
  }

  private optionLines(option: Option, isAt: boolean, width: number, isBrief: boolean): string[] {
    const { paint } = this;
    const box = this.dialog.multiple ? `[${this.ticked.has(option) ? "x" : " "}] ` : "";
    const label = paint(isAt ? "accent" : "text", `${isAt ? "→" : " "} ${box}${option.label}`);
    const description = paint("dim", option.description ?? "");
    if (isBrief) return [crop(`${label}  ${description}`, width)];
    const inline = wrap(`${label}  ${description}`.trimEnd(), width);
    return inline.length === 1
      ? inline
      : [...wrap(label, width), ...wrap(description, width - 4).map((line) => `    ${line}`)];
  }

  render(full: number): string[] {
    const { paint, dialog, options } = this;
    const width = full - 2;
    const head = [
      ...(dialog.detail ? wrap(paint("text", dialog.detail), width) : []),
      ...wrap(paint("bold", dialog.title), width),
    ];
    const room = Math.max(3, Math.min(14, this.rows() - head.length - OTHER_ROWS));
    const isAt = (position: number): boolean => position === this.at && !this.typed;
    const spelled = (option: Option, position: number): string[] =>
      this.optionLines(option, isAt(position), width, this.isSearched);
    const whole = this.isSearched ? [] : options.flatMap(spelled);
    const isWhole = whole.length > 0 && whole.length <= room;
    // Where not all fits, only the option under the cursor is spelled out.
    const chosen = options[this.at];
    const own = chosen ? spelled(chosen, this.at).slice(0, room - Math.min(2, options.length - 1)) : [];
    const { from, shown } = windowOf(options, this.at, isWhole ? room : room - own.length + 1);
    const list = isWhole
      ? whole
      : shown.flatMap((option, position) =>
          from + position === this.at ? own : this.optionLines(option, false, width, true),
        );
    this.input.focused = this.focused;
    const field =
      dialog.secret === undefined
        ? this.input.render(width)
        : [crop(`> ${"•".repeat(this.input.getValue().length)}`, width)];
    const keys = [
      options.length > 1 && "↑↓ move",
      dialog.multiple && "space tick",
      "enter confirm",
      "esc skip",
      shown.length < options.length && `${this.at + 1} of ${options.length}`,
    ];
    const lines = [
      ...head,
      ...list,
      ...(this.takesText ? field : []),
      crop(paint("dim", keys.filter(Boolean).join(" · ")), width),
    ];
    return [paint("dim", "─".repeat(full)), ...lines.map((line) => ` ${line}`), paint("dim", "─".repeat(full))];
  }

  invalidate(): void {
    this.input.invalidate();
  }
}

/** The dialog as it fits on a small screen, and the text to print before it where it had to be shortened. */
export function fitted(dialog: Dialog): [dialog: Dialog, before: string] {
  const { title, detail } = dialog;
  const isLong = (text: string): boolean =>
    text.split("\n").length > LONGEST_HEAD.lines || text.length > LONGEST_HEAD.characters;
  const whole = [detail, title].filter(Boolean).join("\n");
  if (!isLong(whole)) return [dialog, ""];
  const short = { ...dialog, detail: undefined, title: clip(oneLine(title), LONGEST_HEAD.characters / 2) };
  return [short, short.title === title ? (detail ?? "") : whole];
}

/** What stays on the screen of a dialog. */
export const answerLine = ({ title, secret }: Dialog, answer: string | undefined): Line => [
  ["dim", `${title} `],
  ["accent", answer && secret !== undefined ? "(hidden)" : answer || "(skipped)"],
];
