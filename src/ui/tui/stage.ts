/** The chat's screen, as far as gsd uses it. It outlives `/new` and `/reload`, which hand it a new context. */
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { Text, type TUI } from "@earendil-works/pi-tui";
import type { Dialog, Dialogs } from "../../core/dialog.ts";
import { printable } from "../../core/text.ts";
import { DialogView, fitted } from "./dialog.ts";
import { type Line, type Paint, painted, plain, type Tone, themed } from "./paint.ts";

const ENTRY = "gsd";
const TYPING_POLL_MS = 200;
/** A dialog that the user did not ask for ignores keys for this long, as they were meant for something else. */
const DEAF_MS = 500;

function withPiDialogs({ ui }: ExtensionContext, dialog: Dialog, signal?: AbortSignal): Promise<string | undefined> {
  const text = printable([dialog.detail, dialog.title].filter(Boolean).join("\n"));
  const labels = (dialog.options ?? []).map(({ label }) => label);
  return labels.length > 0 ? ui.select(text, labels, { signal }) : ui.input(text, undefined, { signal });
}

export class Stage {
  pi!: ExtensionAPI;
  /** Absent between one session and the next. */
  context: ExtensionContext | undefined;
  tui: TUI | undefined;
  isAsking = false;
  private turn: Promise<unknown> = Promise.resolve();
  private unshown: Line[] = [];

  register(pi: ExtensionAPI): void {
    this.pi = pi;
    pi.registerEntryRenderer<Line[]>(ENTRY, ({ data = [] }, _options, theme) => {
      const paint = themed(theme);
      return new Text(data.map((line) => painted(paint, line)).join("\n"), 1, 0);
    });
  }

  get paint(): Paint {
    return this.context ? themed(this.context.ui.theme) : plain;
  }

  /** Whether keys go to the chat's own editor, with no menu, dialog or completion in the way. */
  get isAtEditor(): boolean {
    const tui = this.tui as (TUI & { getFocusedComponent(): { isShowingAutocomplete?(): boolean } | null }) | undefined;
    return tui?.hasOverlay() === false && tui.getFocusedComponent()?.isShowingAutocomplete?.() === false;
  }

  /** Adds to the conversation on the screen. The chat's model does not see it. */
  show(lines: Line[]): void {
    const { context } = this;
    this.unshown.push(...lines);
    if (!context || this.unshown.length === 0) return;
    const all = this.unshown.splice(0);
    const text = printable(all.map((line) => line.map(([, part]) => part).join("")).join("\n"));
    if (context.mode === "tui") this.pi.appendEntry(ENTRY, all);
    else if (context.hasUI) context.ui.notify(text);
    else if (context.mode === "json") this.pi.appendEntry(`${ENTRY}-text`, text);
    // Pi has pointed the `write` of this object at standard error.
    else Object.getPrototypeOf(process.stdout).write.call(process.stdout, `${text}\n`);
  }

  /** Commands that a text recommends are shown as they are typed here. */
  say(text: string, tone: Tone = "text"): void {
    if (text) this.show([[[tone, text.replace(/(?<=`|: +|then |or )gsd (?=[a-z]|--help)/g, "/gsd ")]]]);
  }

  private async open(dialog: Dialog, signal: AbortSignal | undefined, isUnasked: boolean): Promise<string | undefined> {
    const isBusy = (): boolean =>
      !this.context ||
      (this.context.mode === "tui" && (!this.isAtEditor || (isUnasked && this.context.ui.getEditorText() !== "")));
    while (isBusy() && !signal?.aborted) await new Promise((resolve) => setTimeout(resolve, TYPING_POLL_MS));
    const { context } = this;
    if (!context || signal?.aborted) return undefined;
    if (!context.hasUI && dialog.isConfirmation && !dialog.question)
      this.say(`${dialog.detail}\nConfirm it with --yes.`);
    if (context.mode !== "tui") return withPiDialogs(context, dialog, signal);
    const [short, before] = fitted(dialog);
    this.say(before);
    const hearsFrom = Date.now() + (isUnasked ? DEAF_MS : 0);
    this.isAsking = true;
    return context.ui
      .custom<string | undefined>((tui, theme, _keys, done) => {
        const view = new DialogView(short, themed(theme), () => tui.terminal.rows, done);
        const withdraw = (): void => done(undefined);
        signal?.addEventListener("abort", withdraw);
        return {
          render: (width: number) => view.render(width),
          invalidate: () => view.invalidate(),
          handleInput: (data: string) => void (Date.now() >= hearsFrom && view.handleInput(data)),
          dispose: () => signal?.removeEventListener("abort", withdraw),
        };
      })
      .finally(() => {
        this.isAsking = false;
      });
  }

  /** One dialog at a time. A run's question waits until the user has stopped typing. */
  readonly dialog: Dialogs = (dialog, signal) => {
    const isUnasked = dialog.question !== undefined && dialog.question.kind !== "interview";
    const answer = this.turn.then(() => this.open(dialog, signal, isUnasked));
    this.turn = answer.catch(() => undefined);
    return answer;
  };
}
