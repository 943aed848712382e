/** The commands that the page has started in one project, with what they ask and say. */

import { setTimeout as sleep } from "node:timers/promises";
import type { Command } from "../../commands/command.ts";
import { noSuchCommand } from "../../commands/help.ts";
import { findCommand } from "../../commands/table/all.ts";
import { wordsOf } from "../../commands/words.ts";
import type { Dialog, Dialogs } from "../../core/dialog.ts";
import { EXIT, UserError } from "../../core/stops.ts";
import { firstLine } from "../../core/text.ts";
import { findProject, type Project } from "../../git/project.ts";
import { Store } from "../../store/store.ts";
import { type Ending, type Job, startJob } from "../job.ts";

const POLL_MS = 250;
const HOLD_MS = 20_000;
const SLOW_MS = 3000;
const KEPT_LINES = 3;
/** They never end, or replace the files that the page is served from. */
const FOR_A_TERMINAL = ["web", "worker", "update"];

export interface Pulse {
  /** Differs whenever a view may. */
  stamp: string;
  /** Commands that have not ended, and that run agents or are taking a while. */
  jobs: { id: number; name: string; runsAgents?: boolean; said: string }[];
  dialogs: (Dialog & { id: number })[];
  /** The last thing that one of them has said. */
  news?: Ending & { id: number };
}

function commandFor(name: string, words: string[]): Command {
  const command = findCommand(name);
  if (!command) throw noSuchCommand(name);
  const streams =
    (name === "slot" && words.includes("run")) || ("follow" in command.args && words.includes("--follow"));
  if (command.needsChat || streams || FOR_A_TERMINAL.includes(command.name))
    throw new UserError(`Run this in a terminal: gsd ${[name, ...words].join(" ")}`);
  return command;
}

export class Desk {
  private readonly cwd: string;
  private readonly dialogs = new Map<number, { dialog: Dialog; settle(value?: string): void }>();
  private readonly jobs = new Map<number, Job & { isShown: boolean; said: string[] }>();
  private project: Project | undefined;
  private news: Pulse["news"];
  private changes = 0;

  constructor(cwd: string) {
    this.cwd = cwd;
    this.project = findProject(cwd);
  }

  private tell(ending: Ending): void {
    if (ending.text) this.news = { ...ending, id: ++this.changes };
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

  end(id: number): void {
    this.jobs.get(id)?.end();
  }

  /** A command that runs agents returns at once, and its ending comes as news. */
  async run(line: string, more: string[]): Promise<Ending> {
    const [name = "", ...words] = [...wordsOf(line.replace(/^\/?gsd\s+/, "")), ...more];
    const said: string[] = [];
    const say = (text: string): void => {
      if (said.push(text) > KEPT_LINES) said.shift();
      this.tell({ exitCode: EXIT.done, text });
    };
    // A dialog covers the page, so it repeats what led up to it, such as the address of a login.
    const dialog: Dialogs = (asked, signal) =>
      this.dialog({ ...asked, detail: [...said.splice(0), asked.detail ?? ""].join("\n").trim() }, signal);
    const job = startJob(commandFor(name, words), words, {
      cwd: this.cwd,
      env: process.env,
      isPerson: true,
      dialog,
      say,
    });
    const { runsAgents = false } = job.command;
    const id = ++this.changes;
    this.jobs.set(id, { ...job, said, isShown: runsAgents });
    const slow = setTimeout(() => {
      this.jobs.set(id, { ...job, said, isShown: true });
      this.changes++;
    }, SLOW_MS);
    const ended = job.ended.finally(() => {
      clearTimeout(slow);
      this.jobs.delete(id);
      this.changes++;
    });
    if (!runsAgents) return ended;
    void ended.then((ending) => {
      // The page shows the rest of a run's account anyway.
      const isAccount = ["auto", "resume"].includes(job.command.name) && ending.exitCode !== EXIT.error;
      this.tell(isAccount ? { exitCode: EXIT.done, text: firstLine(ending.text) } : ending);
    });
    return { exitCode: EXIT.done, text: "" };
  }

  private stamp(): string {
    // A run may have made the folder a repository.
    this.project ??= findProject(this.cwd);
    const store = this.project && new Store(this.project.stateDir);
    try {
      return [store?.journalEnd(), store?.runs.live()?.id, this.changes].join(" ");
    } finally {
      store?.db.close();
    }
  }

  /** Waits for a change from `known`. It gives the whole state, so a page that was cut off has nothing to replay. */
  async pulse(known: string | undefined, signal: AbortSignal): Promise<Pulse> {
    const end = Date.now() + HOLD_MS;
    while (this.stamp() === known && Date.now() < end && !signal.aborted) await sleep(POLL_MS);
    const dialogs = [...this.dialogs].map(([id, { dialog }]) => ({ ...dialog, id }));
    const jobs = [...this.jobs]
      .filter(([, { isShown }]) => isShown)
      .map(([id, { command, said }]) => ({
        id,
        name: command.name,
        runsAgents: command.runsAgents,
        said: said.join("\n"),
      }));
    return { stamp: this.stamp(), jobs, dialogs, news: this.news };
  }
}
