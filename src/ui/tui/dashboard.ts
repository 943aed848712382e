/** The whole-screen view: the tree, any unit's transcript as it grows, the journal, the costs and the queue. */
import { statSync } from "node:fs";
import { type Component, matchesKey, type TUI } from "@earendil-works/pi-tui";
import { readTranscript } from "../../care/transcript.ts";
import { oneLine, table } from "../../core/text.ts";
import { renderStop } from "../../report/account.ts";
import { type Board, boardOf, figuresOf } from "../../report/board.ts";
import { renderSpending, spendingBy } from "../../report/spending.ts";
import type { Store } from "../../store/store.ts";
import { transcriptFile } from "../../store/transcripts.ts";
import { crop, type Paint, rowLine, spread, type Tone, windowOf, wrap } from "./paint.ts";
import { poll } from "./poll.ts";
import { headline, noticeLines } from "./widget.ts";

const TABS = ["Tasks", "Activity", "Cost", "Queue"] as const;
/** From this width, the transcript stands beside the tree. */
const WIDE = 140;
const ACTIVITY_ENTRIES = 500;
const FOLDED_LINES = 6;
const ROLE_TONES: Record<string, Tone> = { user: "dim", assistant: "accent", toolResult: "text" };

export class Dashboard implements Component {
  readonly capturesViewportInput = true;
  readonly dispose: () => void;
  private readonly store: Store;
  private readonly tui: TUI;
  private readonly paint: Paint;
  private readonly close: () => void;
  private board: Board | undefined;
  private tab = 0;
  /** The unit under the cursor. Until the user moves it, it is on the first that is active. */
  private selected: string | undefined;
  private isReading = false;
  private isUnfolded = false;
  /** Lines scrolled past: from the end in what grows, else from the start. */
  private offset = 0;
  private page = { key: "", lines: [] as string[] };

  constructor(store: Store, milestoneId: string | undefined, tui: TUI, paint: Paint, close: () => void) {
    this.store = store;
    this.tui = tui;
    this.paint = paint;
    this.close = close;
    this.dispose = poll(() => {
      this.board = boardOf(store, milestoneId);
      tui.requestRender();
    });
  }

  private get cursor(): number {
    const rows = this.board?.rows ?? [];
    const chosen = rows.findIndex(({ unitId }) => unitId === this.selected);
    return Math.max(0, chosen >= 0 ? chosen : rows.findIndex(({ unitId }) => unitId === this.board?.active[0]?.unitId));
  }

  private get unitId(): string {
    return (this.isReading ? this.selected : this.board?.rows[this.cursor]?.unitId) ?? "";
  }

  private get isTail(): boolean {
    return this.isReading || TABS[this.tab] === "Activity";
  }

  private move(by: number): void {
    const rows = this.board?.rows ?? [];
    if (this.tab === 0 && !this.isReading)
      this.selected = rows[Math.max(0, Math.min(rows.length - 1, this.cursor + by))]?.unitId;
    else this.offset = Math.max(0, this.offset + (this.isTail ? -by : by));
  }

  private turnTo(tab: number, isReading = false): void {
    if (isReading) this.selected = this.unitId;
    this.tab = (tab + TABS.length) % TABS.length;
    this.isReading = isReading;
    this.offset = 0;
  }

  private togglePause(): void {
    const live = this.store.runs.live();
    if (live && live.control !== "stop") this.store.runs.control(live.id, live.control ? null : "pause");
  }

  handleInput(data: string): void {
    const page = this.tui.terminal.rows - 8;
    const keys: [keys: string, act: () => void][] = [
      ["escape", () => (this.isReading ? this.turnTo(0) : this.close())],
      ["q ctrl+c ctrl+alt+g", () => this.close()],
      ["up k", () => this.move(-1)],
      ["down j", () => this.move(1)],
      ["pageUp", () => this.move(-page)],
      ["pageDown space", () => this.move(page)],
      ["home", () => this.move(-1e9)],
      ["end", () => this.move(1e9)],
      ["tab right", () => this.turnTo(this.tab + 1)],
      ["shift+tab left", () => this.turnTo(this.tab - 1)],
      ["enter", () => this.tab === 0 && this.turnTo(0, !this.isReading)],
      ["f", () => (this.isUnfolded = !this.isUnfolded)],
      ["p", () => this.togglePause()],
      ...TABS.map((_, at): [string, () => void] => [String(at + 1), () => this.turnTo(at)]),
    ];
    keys.find(([names]) => names.split(" ").some((name) => matchesKey(data, name as "a")))?.[1]();
    this.tui.requestRender();
  }

  private cached(key: unknown[], make: () => string[]): string[] {
    if (this.page.key !== String(key)) this.page = { key: String(key), lines: make() };
    return this.page.lines;
  }

  private transcript(width: number): string[] {
    const { store, unitId, paint } = this;
    const attempt = store.attempts.under(unitId).findLast((candidate) => candidate.unitId === unitId);
    const size = attempt && statSync(transcriptFile(store.db.stateDir, attempt), { throwIfNoEntry: false })?.size;
    if (!attempt || !size) return [paint("dim", `${unitId} has no transcript.`)];
    return this.cached([attempt.id, size, width, this.isUnfolded], () =>
      readTranscript(store.db.stateDir, attempt).flatMap(({ role, text }) => {
        const lines = text.trimEnd().split("\n");
        const hidden = this.isUnfolded ? 0 : Math.max(0, lines.length - (role === "assistant" ? 4 : 1) * FOLDED_LINES);
        const shown = lines
          .slice(0, lines.length - hidden)
          .flatMap((line) =>
            wrap(paint(ROLE_TONES[role] ?? "dim", line), width - 2).slice(0, this.isUnfolded ? undefined : 3),
          );
        const body = [...shown, ...(hidden > 0 ? [paint("dim", `… ${hidden} more lines (f unfolds)`)] : [])];
        return role === "toolResult" ? body.map((line) => `  ${line}`) : ["", ...body];
      }),
    );
  }

  private text(board: Board): string {
    const { store } = this;
    const section = (heading: string, rows: string[][]): string[] =>
      rows.length > 0 ? [`${heading}\n${table(rows.map((row) => ["", ...row]))}`] : [];
    if (TABS[this.tab] === "Activity") {
      const entries = store.journalTail(ACTIVITY_ENTRIES);
      return entries
        .map(({ at, unitId, text }) => [new Date(at).toLocaleTimeString("sv"), unitId, text].filter(Boolean).join(" "))
        .join("\n");
    }
    if (TABS[this.tab] === "Cost") {
      const attempts = store.attempts.under(board.id);
      return (["phase", "slice", "model"] as const)
        .map((by) => renderSpending(`By ${by}`, spendingBy(attempts, by)))
        .join("\n\n");
    }
    const notes = (kind: "capture" | "backlog"): string[][] =>
      store.notes.waiting(kind).map(({ id, text }) => [String(id), oneLine(text)]);
    const heads = store.milestones.heads();
    const milestones = heads.map(({ id, status, tasks, title }) => [id, status, `${tasks.done}/${tasks.total}`, title]);
    const questions = board.questions.map(({ id, unitId, question }) => [String(id), unitId, oneLine(question)]);
    return [
      ...section("Milestones", milestones),
      ...section("Questions", questions),
      ...board.stops.map(renderStop),
      ...section("Captures", notes("capture")),
      ...section("Backlog", notes("backlog")),
    ].join("\n\n");
  }

  private scrolled(lines: string[], height: number): string[] {
    this.offset = Math.min(this.offset, Math.max(0, lines.length - height));
    const from = this.isTail ? Math.max(0, lines.length - height - this.offset) : this.offset;
    return lines.slice(from, from + height);
  }

  private body(board: Board, width: number, height: number): string[] {
    const { paint, cursor } = this;
    if (this.isReading) return this.scrolled(this.transcript(width), height);
    const page = (): string[] => wrap(paint("text", this.text(board)), width);
    if (this.tab !== 0) return this.scrolled(this.cached([this.tab, width, this.store.journalEnd()], page), height);
    const { from, shown } = windowOf(board.rows, cursor, height);
    const left = width < WIDE ? width : Math.floor(width * 0.45);
    const tree = shown.map(
      (row, at) => `${from + at === cursor ? paint("accent", "→") : " "} ${rowLine(paint, row, left - 2)}`,
    );
    if (tree.length === 0) return [paint("dim", "It has no plan yet.")];
    if (width < WIDE) return tree;
    const beside = this.transcript(width - left - 3).slice(-height);
    return Array.from(
      { length: height },
      (_, at) => `${spread(tree[at] ?? "", paint("dim", "│"), left + 2)} ${beside[at] ?? ""}`,
    );
  }

  render(full: number): string[] {
    const { board, paint } = this;
    const [width, rows] = [full - 2, this.tui.terminal.rows];
    const rule = paint("dim", "─".repeat(width));
    const tabs = TABS.map((name, at) =>
      at === this.tab ? paint("accent", `[${name}]`) : paint("dim", ` ${name} `),
    ).join(" ");
    const pause = { running: " · p pause", pausing: " · p go on" }[board?.state as string] ?? "";
    const keys = this.isReading
      ? "↑↓ scroll · f fold · esc back"
      : `↑↓ move · ←→ tab${this.tab === 0 ? " · enter transcript" : ""}${pause} · esc close`;
    const head = board
      ? [
          headline(paint, board, width),
          paint("dim", figuresOf(board).join(" · ")),
          ...noticeLines(paint, board),
          this.isReading ? paint("accent", `Transcript of ${this.unitId}`) : tabs,
          rule,
        ]
      : [paint("text", "No milestone yet. /gsd starts one.")];
    const height = Math.max(1, rows - head.length - 2);
    const body = board ? this.body(board, width, height) : [];
    const lines = [...head, ...body, ...Array(Math.max(0, height - body.length)).fill(""), rule, paint("dim", keys)];
    return lines.map((line) => ` ${crop(line, width)}`);
  }

  invalidate(): void {
    this.page.key = "";
  }
}
