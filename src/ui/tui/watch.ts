/** Keeps the widget and the feed in step with the store, whoever is running. */
import { existsSync } from "node:fs";
import { readStore } from "../../commands/open-store.ts";
import { loadPreferences } from "../../config/preferences.ts";
import type { Preferences } from "../../config/settings/table.ts";
import { messageOf } from "../../core/text.ts";
import { findProject, type Project } from "../../git/project.ts";
import { type Board, boardOf } from "../../report/board.ts";
import { amountOf } from "../../report/figures.ts";
import { type JournalEntry, storeFile } from "../../store/database.ts";
import type { Store } from "../../store/store.ts";
import type { Line, Tone } from "./paint.ts";
import { poll } from "./poll.ts";
import type { Stage } from "./stage.ts";

const TONES: Record<string, Tone> = {
  "task-landed": "success",
  delivered: "success",
  warning: "warning",
  attention: "warning",
  "question-asked": "warning",
  "attempt-failed": "error",
  "unit-started": "dim",
  "run-opened": "dim",
};
/** The account at the end of a run says these better, or a dialog has just shown them. */
const UNSHOWN = ["run-halted"];

const lineOf = ({ event, unitId, text = "" }: JournalEntry): Line => [
  ["dim", unitId && /^[MQW]\d/.test(unitId) ? `${unitId} ` : ""],
  [TONES[event] ?? "text", text],
];

export class Watch {
  store: Store | undefined;
  board: Board | undefined;
  preferences: Preferences | undefined;
  private readonly stage: Stage;
  private readonly cwd: string;
  private project: Project | undefined;
  private isOnDisk = false;
  private seen: number | undefined;
  private opening = "";
  private stop: (() => void) | undefined;

  constructor(stage: Stage, cwd: string) {
    this.stage = stage;
    this.cwd = cwd;
  }

  /** Looks again at what a command may have changed: the repository, the store and the preferences. */
  async refresh(): Promise<void> {
    try {
      this.project ??= findProject(this.cwd);
      this.preferences = loadPreferences(this.project?.root ?? this.cwd).values;
      if (this.project) await this.open(this.project);
      // A store that appears later is shown from its first entry.
      this.seen ??= this.isOnDisk ? this.store?.journalEnd() : 0;
      this.look(true);
      this.stop ??= poll(() => this.tick());
    } catch (error) {
      this.stage.say(messageOf(error), "error");
    }
  }

  /** Reading takes in what has changed in the checkout. One connection to the store is kept, as a dashboard may hold it. */
  private async open({ stateDir }: Project): Promise<void> {
    const kept = this.isOnDisk ? this.store : undefined;
    const isOnDisk = existsSync(storeFile(stateDir));
    const { store } = await readStore(this.cwd);
    if (kept) {
      kept.milestones.elsewhere = store.milestones.elsewhere;
      store.db.close();
    } else [this.store, this.isOnDisk] = [store, isOnDisk];
  }

  private tick(): void {
    try {
      if (!this.project && existsSync(`${this.cwd}/.git`)) this.project = findProject(this.cwd);
      if (this.project && !this.isOnDisk && existsSync(storeFile(this.project.stateDir))) void this.refresh();
      else this.look(false);
    } catch (error) {
      this.close();
      this.stage.say(`The live view has stopped: ${messageOf(error)}`, "error");
    }
  }

  /** Shows what is new. */
  look(isForced: boolean): void {
    const { store, stage } = this;
    if (!store) return;
    const end = store.journalEnd();
    const isRunning = this.board?.state === "running" || this.board?.state === "pausing";
    if (!isForced && !isRunning && (!this.isOnDisk || end === this.seen)) return;
    if (this.isOnDisk) {
      const entries = store.journalAfter(this.seen ?? end);
      this.seen = Math.max(end, entries.at(-1)?.id ?? 0);
      stage.show(entries.filter((entry) => this.isNews(entry)).map(lineOf));
    }
    this.board = boardOf(store);
    if (this.preferences?.show_token_cost)
      stage.context?.ui.setStatus("gsd", `Runs: ${amountOf(store.attempts.spend())}`);
    stage.tui?.requestRender();
  }

  private isNews({ event, unitId, text = "" }: JournalEntry): boolean {
    const isRepeat = event === "run-opened" && text === this.opening;
    if (event === "run-opened") this.opening = text;
    return !isRepeat && !UNSHOWN.includes(event) && !(event.startsWith("question") && unitId?.startsWith("talk/"));
  }

  close(): void {
    this.stop?.();
    this.stop = undefined;
  }
}
