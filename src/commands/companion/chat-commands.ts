/** What Telegram's commands say and do. */
import { describeSpend } from "../../core/budget.ts";
import { dollars } from "../../core/text.ts";
import { accountOf, renderAccount } from "../../report/account.ts";
import { boardOf, figuresOf, renderBoard } from "../../report/board.ts";
import { renderEntries } from "../../report/journal.ts";
import type { Store } from "../../store/store.ts";

const HELP = `To answer a question, press a button or reply to its message.
/status: what is running and what needs you
/progress: every slice and task
/budget: what has been spent
/pause: stop after the current turns
/resume: go on
/log [n]: the journal's last lines`;

/** The limit in force, with what counts against it. */
export function budgetOf(store: Store, ceiling?: number): { limit: number; spent: number; scope?: string } | undefined {
  const { budget, milestoneId } = store.runs.last()?.options ?? {};
  const [limit, scope] = budget === undefined ? [ceiling] : [budget, milestoneId];
  return limit ? { limit, scope, spent: store.attempts.spend(scope).charge } : undefined;
}

export class ChatCommands {
  /** The chat has paused the run, and not yet resumed it. */
  isPaused = false;
  hasPaused = false;
  private readonly store: Store;
  private readonly ceiling: number | undefined;

  constructor(store: Store, ceiling: number | undefined) {
    this.store = store;
    this.ceiling = ceiling;
  }

  private control(isPause: boolean): string {
    const live = this.store.runs.live();
    if (live?.control === "stop" || !(live || this.isPaused)) return "Nothing is running.";
    if (live) this.store.runs.control(live.id, isPause ? "pause" : null);
    this.isPaused = isPause;
    this.hasPaused ||= isPause;
    return isPause ? "Pausing after the current turns. /resume goes on." : "Going on.";
  }

  readonly reply = (name: string, argument: string): string => {
    const { store } = this;
    if (name === "pause" || name === "resume") return this.control(name === "pause");
    if (name === "log") return renderEntries(store.journalTail(Math.min(Number(argument) || 5, 50))) || "Nothing yet.";
    if (!["status", "progress", "budget"].includes(name)) return HELP;
    const board = boardOf(store);
    if (!board) return "No work has begun.";
    if (name !== "budget")
      return name === "status" && board.id ? renderAccount(accountOf(store, board.id)) : renderBoard(board);
    const budget = budgetOf(store, this.ceiling);
    return [
      `${board.id || board.title}: ${figuresOf(board).join("; ")}`,
      `The project: ${describeSpend(store.attempts.spend())}`,
      budget ? `Budget: ${dollars(budget.spent)} of ${dollars(budget.limit)}` : "No budget is set.",
    ].join("\n");
  };
}
