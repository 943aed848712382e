/** The chat's dialog and dashboard, for a command that runs by itself. */
import {
  type Component,
  matchesKey,
  ProcessTerminal,
  type TUI,
  TuiAltScreen,
  TuiMainScreen,
} from "@earendil-works/pi-tui";
import type { Dialog } from "../../core/dialog.ts";
import type { Store } from "../../store/store.ts";
import { answerLine, DialogView, fitted } from "./dialog.ts";
import { painted, plain, wrap } from "./paint.ts";

async function show<T>(
  tui: TUI,
  signal: AbortSignal | undefined,
  make: (done: (value?: T) => void) => Component,
  leave?: (value?: T) => Component,
): Promise<T | undefined> {
  if (signal?.aborted) return undefined;
  const { promise, resolve } = Promise.withResolvers<T | undefined>();
  const component = make(resolve);
  signal?.addEventListener("abort", () => resolve(undefined));
  tui.addChild(component);
  tui.setFocus(component);
  let isInterrupted = false;
  tui.addInputListener((data) => {
    isInterrupted ||= matchesKey(data, "ctrl+c");
    return undefined;
  });
  tui.start();
  const value = await promise;
  tui.clear();
  if (leave) tui.addChild(leave(value));
  tui.renderNow();
  tui.stop();
  // Only now, as the signal may end the process at once, and the terminal must have its modes back by then.
  if (isInterrupted) process.kill(process.pid, "SIGINT");
  return value;
}

export function showDialog(dialog: Dialog, signal?: AbortSignal): Promise<string | undefined> {
  const tui = new TuiMainScreen(new ProcessTerminal());
  // What was agreed to stays on the screen.
  const [short, before] = dialog.isConfirmation ? [{ ...dialog, detail: undefined }, dialog.detail] : fitted(dialog);
  if (before) process.stdout.write(`${plain("text", before)}\n`);
  tui.setClearOnShrink(false);
  return show<string>(
    tui,
    signal,
    (done) => new DialogView(short, plain, () => tui.terminal.rows, done),
    (answer) => ({
      render: (width) => wrap(painted(plain, answerLine(dialog, answer)), width - 1).map((line) => ` ${line}`),
      invalidate: () => undefined,
    }),
  );
}

export async function showDashboard(store: Store, milestoneId: string | undefined, signal: AbortSignal): Promise<void> {
  const { Dashboard } = await import("./dashboard.ts");
  const tui = new TuiAltScreen(new ProcessTerminal(), false, undefined, { mouse: false });
  let dashboard: InstanceType<typeof Dashboard> | undefined;
  await show(tui, signal, (close) => (dashboard = new Dashboard(store, milestoneId, tui, plain, close)));
  dashboard?.dispose();
}
