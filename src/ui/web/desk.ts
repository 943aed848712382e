/** The commands that the page has started in one project, with what they ask and say. */
import { setTimeout as sleep } from "node:timers/promises";
import { findCommand } from "../../commands/table/all.ts";
import type { Dialog, Dialogs } from "../../core/dialog.ts";
import { EXIT, UserError } from "../../core/stops.ts";
import { firstLine } from "../../core/text.ts";
import { findProject, type Project } from "../../git/project.ts";
import { Store } from "../../store/store.ts";
import { type Ending, startJob, wordsOf } from "../tui/job.ts";

const POLL_MS = 250;
const HOLD_MS = 20_000;
const KEPT_NEWS = 20;

export interface Pulse {
  /** Differs whenever a view may. */
  stamp: string;
  /** Commands that run agents and have not ended. */
  busy: number;
  dialogs: (Dialog & { id: number })[];
  news: (Ending & { id: number })[];
}

export class Desk {
  private readonly cwd: string;
  private readonly dialogs = new Map<number, { dialog: Dialog; settle(value?: string): void }>();
  private project: Project | undefined;
  private news: Pulse["news"] = [];
  private busy = 0;
  private changes = 0;

  constructor(cwd: string) {
    this.cwd = cwd;
    this.project = findProject(cwd);
  }

  private tell(ending: Ending): void {
    this.news = [...this.news, { ...ending, id: ++this.changes }].slice(-KEPT_NEWS);
  }

  /** A stored question is shown from the store, and its dialog only keeps the run waiting until it is answered. */
  private readonly dialog: Dialogs = (dialog, signal) =>
    new Promise((resolve) => {
      const id = ++this.changes;
      const settle = (value?: string): void => {
        this.dialogs.delete(id);
        this.changes++;
        resolve(value);
      };
      signal?.addEventListener("abort", () => settle());
      if (!dialog.question) this.dialogs.set(id, { dialog, settle });
    });

  reply(id: number, value: string | undefined): void {
    this.dialogs.get(id)?.settle(value);
  }

  /** A command that runs agents returns at once, and its ending comes as news. */
  async run(line: string, more: string[]): Promise<Ending> {
    const [name = "", ...words] = [...wordsOf(line.replace(/^\/?gsd\s+/, "")), ...more];
    const command = findCommand(name);
    if (!command || command.needsChat || command.name === "web")
      throw new UserError(`There is no command "${name}" here. \`gsd help\` lists them.`);
    const say = (text: string): void => this.tell({ exitCode: 0, text });
    const job = startJob(command, words, { cwd: this.cwd, env: process.env, isPerson: true, dialog: this.dialog, say });
    if (!job.command.runsAgents) return job.ended.finally(() => this.changes++);
    this.busy++;
    void job.ended.then((ending) => {
      this.busy--;
      // The page shows the rest of a run's account anyway.
      const isAccount = ["auto", "resume"].includes(command.name) && ending.exitCode !== EXIT.error;
      this.tell(isAccount ? { exitCode: EXIT.done, text: firstLine(ending.text) } : ending);
    });
    return { exitCode: 0, text: "" };
  }

  private stamp(): string {
    // A run may have made the folder a repository.
    this.project ??= findProject(this.cwd);
    const store = this.project && new Store(this.project.stateDir);
    try {
      return [store?.journalEnd(), store?.runs.live()?.id, this.changes, this.busy].join(" ");
    } finally {
      store?.db.close();
    }
  }

  /** Waits for a change from `known`. It gives the whole state, so a page that was cut off has nothing to replay. */
  async pulse(known: string | undefined, signal: AbortSignal): Promise<Pulse> {
    const end = Date.now() + HOLD_MS;
    while (this.stamp() === known && Date.now() < end && !signal.aborted) await sleep(POLL_MS);
    const dialogs = [...this.dialogs].map(([id, { dialog }]) => ({ ...dialog, id }));
    return { stamp: this.stamp(), busy: this.busy, dialogs, news: this.news };
  }
}
