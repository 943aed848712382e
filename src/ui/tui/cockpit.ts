/** Runs the table's commands from the chat, and lets the keyboard steer them. */

import { Writable } from "node:stream";
import { type ExtensionCommandContext, SettingsManager } from "@earendil-works/pi-coding-agent";
import { isKittyProtocolActive } from "@earendil-works/pi-tui";
import { chatOf } from "../../agent/chats.ts";
import { readArguments } from "../../commands/arguments.ts";
import type { Command, Context } from "../../commands/command.ts";
import { COMMON_FLAGS } from "../../commands/flags.ts";
import { helpOn, noSuchCommand } from "../../commands/help.ts";
import { findCommand } from "../../commands/table/all.ts";
import { agentDir } from "../../config/paths.ts";
import { type Dialogs, dialogOf } from "../../core/dialog.ts";
import { EXIT } from "../../core/stops.ts";
import type { Board } from "../../report/board.ts";
import { type Ending, type Job, startJob } from "../job.ts";
import { Dashboard } from "./dashboard.ts";
import { answerLine } from "./dialog.ts";
import { themed } from "./paint.ts";
import type { Stage } from "./stage.ts";
import { stepMode } from "./step-mode.ts";
import { Watch } from "./watch.ts";
import { widgetLines } from "./widget.ts";

/** In its JSON modes, Pi sends all that is written through `process.stdout.write` to standard error. */
const carry = (event: object): void =>
  void Writable.prototype.write.call(process.stdout, `${JSON.stringify(event)}\n`, "utf8");

export class Cockpit {
  readonly stage: Stage;
  readonly watch: Watch;
  /** Each with the time at which it started. */
  readonly jobs = new Map<Job, number>();
  readonly cwd: string;

  constructor(stage: Stage, cwd: string) {
    this.stage = stage;
    this.cwd = cwd;
    this.watch = new Watch(stage, cwd);
  }

  /** The oldest job of this chat that puts models to work. */
  get driving(): Job | undefined {
    return [...this.jobs.keys()].find(({ command }) => command.runsAgents);
  }

  /** The job that began the live run, if this chat did. Escape and typed text are for it. */
  get runner(): Job | undefined {
    const run = this.watch.store?.runs.last();
    if (run?.endedAt !== null) return undefined;
    return [...this.jobs].findLast(([{ command }, at]) => command.runsAgents && at <= run.startedAt)?.[0];
  }

  private hintFor({ state }: Board, isLive: boolean): string {
    if (!isLive) return state === "paused" ? "/gsd resume goes on" : "/gsd steps · /gsd auto runs";
    if (!this.runner) return "running elsewhere";
    return state === "pausing" ? "esc stops at once" : "esc pauses · typing steers";
  }

  widget(width: number, rows: number): string[] {
    const { board, preferences } = this.watch;
    const { paint, isAsking, isAtEditor } = this.stage;
    const isLive = board?.state === "running" || board?.state === "pausing";
    const size = preferences?.widget_mode ?? "full";
    if (size === "off") return [];
    const busy = !isLive && this.driving;
    if (busy) return isAtEditor ? [paint("dim", `${busy.command.name} is working · esc stops it`)] : [];
    if (!board || (["delivered", "discarded", "parked"].includes(board.state) && board.questions.length === 0))
      return [];
    // Without the kitty protocol, some terminals keep that key to themselves.
    const hint = `${this.hintFor(board, isLive)} · ${isKittyProtocolActive() ? "ctrl+alt+g" : "/dashboard"}`;
    return widgetLines(paint, board, isAsking && rows < 40 ? "min" : size, hint, width, rows);
  }

  /** The first Escape lets the current turns end, and the second does not wait. */
  interrupt(): void {
    const { runner, watch } = this;
    const live = runner && watch.store?.runs.live();
    if (live && live.control === null) watch.store?.runs.control(live.id, "pause");
    else (runner ?? [...this.jobs.keys()].at(-1))?.end();
    watch.look(true);
  }

  async dashboard(milestoneId?: string): Promise<void> {
    const { store } = this.watch;
    if (!store) return this.stage.say("No milestone yet. /gsd starts one.");
    await this.stage.context?.ui.custom<void>(
      (tui, theme, _keys, close) => new Dashboard(store, milestoneId, tui, themed(theme), close),
      { overlay: true, overlayOptions: { width: "100%", maxHeight: "100%", anchor: "top-left" } },
    );
  }

  /** Runs a command to its end, and shows nothing of its result. */
  async run(name: string, words: string[] = []): Promise<Ending> {
    const { stage, cwd } = this;
    const command = findCommand(name) as Command;
    const model = stage.context?.model;
    const env = { ...process.env, ...(model && { GSD_SESSION_MODEL: `${model.provider}/${model.id}` }) };
    const say = (text: string): void => {
      this.watch.look(false);
      stage.say(text);
    };
    const dialog: Dialogs = async (asked, signal) => {
      const answer = await stage.dialog(asked, signal);
      // The journal has the answers to a run's own questions.
      if ((asked.question?.kind ?? "interview") === "interview") stage.show([answerLine(asked, answer)]);
      return answer;
    };
    const job = startJob(command, words, {
      cwd,
      env,
      isPerson: stage.context?.mode === "tui",
      dialog,
      say,
      onEvent: ["rpc", "json"].includes(stage.context?.mode ?? "") ? carry : undefined,
    });
    this.jobs.set(job, Date.now());
    stage.tui?.requestRender();
    const ending = await job.ended;
    this.jobs.delete(job);
    await this.watch.refresh();
    if (name === "mcp" && !ending.exitCode && /^(enable|disable|import|delete)$/.test(words[0] ?? ""))
      ending.text += "\n/reload brings that into this chat.";
    if (command.group === "Settings") await this.takeUpModels(command);
    return ending;
  }

  report({ exitCode, text }: Ending): void {
    this.stage.say(text, exitCode === EXIT.error ? "error" : "text");
    if (this.stage.context?.hasUI === false) process.exitCode = exitCode;
  }

  private async takeUpModels({ name }: Command): Promise<void> {
    const { context, pi } = this.stage;
    await context?.modelRegistry.refresh();
    if (name !== "model" && name !== "setup") return;
    const settings = SettingsManager.create(agentDir(), agentDir(), { projectTrusted: false });
    const chosen = context?.modelRegistry.find(settings.getDefaultProvider() ?? "", settings.getDefaultModel() ?? "");
    const usable = context?.modelRegistry.getAvailable() ?? [];
    const model = chosen ?? (usable.some(({ id }) => id === context?.model?.id) ? undefined : usable[0]);
    if (model) await pi.setModel(model);
  }

  /** A command about the chat itself runs here, where the chat is. */
  private async runHere(command: Command, words: string[], given: ExtensionCommandContext): Promise<void> {
    const { stage, cwd } = this;
    const { json, ...args } = readArguments(command, { ...command.args, json: COMMON_FLAGS.json }, words);
    const setting = () => ({
      system: given.getSystemPrompt(),
      tools: stage.pi.getAllTools().filter(({ name }) => stage.pi.getActiveTools().includes(name)),
    });
    let isShown = false;
    const context: Partial<Context> = {
      cwd,
      startedAt: performance.timeOrigin,
      dialog: stage.dialog,
      chat: () => chatOf(given.sessionManager, () => given.model?.contextWindow, setting()),
      async resumeChat(path) {
        isShown = true;
        await given.switchSession(path);
      },
      dashboard: async (_store, id) => {
        isShown = given.mode === "tui" && !json;
        if (isShown) await this.dashboard(id);
      },
    };
    const handler = await command.load();
    const result = await handler.run(args as never, context as Context);
    if (!isShown) stage.say(json ? JSON.stringify(result, null, 2) : handler.render(result));
  }

  /** With no words after it, `answer` puts the open questions one by one. */
  private async answerAll(): Promise<void> {
    const open = this.watch.store?.questions.open() ?? [];
    if (open.length === 0) this.stage.say("No question is open.");
    for (const question of open) {
      const isUat = question.kind === "uat";
      const options = [{ label: "accept" }, { label: "reject" }];
      const reply = await this.stage.dialog({
        ...dialogOf(question),
        ...(isUat && { options, isOpen: false }),
        detail: question.unitId,
      });
      const why = reply === "reject" && isUat ? await this.stage.dialog({ title: "What is wrong?" }) : "Tried it.";
      if (!reply || !why) return;
      const id = String(question.id);
      this.report(
        await (isUat
          ? this.run("uat-answer", [reply, `--question=${id}`, `--rationale=${why}`])
          : this.run("answer", [id, reply])),
      );
    }
  }

  async perform([name = "next", ...words]: string[], given: ExtensionCommandContext): Promise<void> {
    const isTui = given.mode === "tui";
    // With nothing for the dashboard to show, `status` says what to do, such as to migrate.
    const isDashboard = isTui && name === "status" && this.watch.board && !words.includes("--json");
    const command = findCommand(isDashboard ? "visualize" : name.replace(/^--help$/, "help"));
    if (!command) throw noSuchCommand(name);
    if (words[0] === "--help") return this.stage.say(helpOn(name));
    const forwarded =
      words.length > 0 &&
      command.forwards?.(readArguments(command, { ...COMMON_FLAGS, ...command.args }, words) as never);
    const without = (all: string[], unwanted: string): string[] => all.filter((word) => word !== unwanted);
    if (forwarded) return this.perform(without(forwarded, "--"), given);
    if (command.needsChat) return this.runHere(command, without(words, "--follow"), given);
    if (isTui && command.name === "answer" && words.length === 0) return this.answerAll();
    const wasOpen = this.watch.board?.state !== "delivered";
    if (isTui && command.name === "next") await stepMode(this, words);
    else this.report(await this.run(command.name, words));
    const isDelivered = wasOpen && this.watch.board?.state === "delivered";
    if (isTui && isDelivered && this.watch.preferences?.auto_visualize) await this.dashboard();
  }

  async close(): Promise<void> {
    this.watch.close();
    const jobs = [...this.jobs.keys()];
    for (const job of jobs) job.end();
    await Promise.all(jobs.map(({ ended }) => ended));
  }
}
