/** Runs the table's commands from the chat, and lets the keyboard steer them. */

import { Writable } from "node:stream";
import { type ExtensionCommandContext, SettingsManager } from "@earendil-works/pi-coding-agent";
import { isKittyProtocolActive } from "@earendil-works/pi-tui";
import { chatOf } from "../../agent/chats.ts";
import { didYouMean, readArguments } from "../../commands/arguments.ts";
import type { Command, Context } from "../../commands/command.ts";
import { COMMON_FLAGS } from "../../commands/flags.ts";
import { helpOn } from "../../commands/help.ts";
import { COMMANDS, findCommand } from "../../commands/table/all.ts";
import { agentDir } from "../../config/paths.ts";
import { type Dialogs, dialogOf } from "../../core/dialog.ts";
import { EXIT, UserError } from "../../core/stops.ts";
import { Dashboard } from "./dashboard.ts";
import { answerLine } from "./dialog.ts";
import { type Ending, type Job, startJob } from "./job.ts";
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
  readonly jobs = new Set<Job>();
  readonly cwd: string;
  private readonly startedAt = performance.timeOrigin;

  constructor(stage: Stage, cwd: string) {
    this.stage = stage;
    this.cwd = cwd;
    this.watch = new Watch(stage, cwd);
  }

  /** The oldest job of this chat that puts models to work. Escape and typed text are for it. */
  get driving(): Job | undefined {
    return [...this.jobs].find(({ command }) => command.runsAgents);
  }

  widget(width: number, rows: number): string[] {
    const { board, preferences } = this.watch;
    const { paint } = this.stage;
    const isLive = board?.state === "running" || board?.state === "pausing";
    const size = preferences?.widget_mode ?? "full";
    const busy =
      !isLive &&
      size !== "off" &&
      [...this.jobs].find(({ command }) => command.runsAgents || command.group === "Build");
    if (busy) return this.stage.isAtEditor ? [paint("dim", `${busy.command.name} is working · esc stops it`)] : [];
    if (!board || (["delivered", "discarded", "parked"].includes(board.state) && board.questions.length === 0))
      return [];
    const own = board.state === "pausing" ? "esc stops at once" : "esc pauses · typing steers";
    const idle = board.state === "paused" ? "/gsd resume goes on" : "/gsd steps · /gsd auto runs";
    const live = this.driving ? own : "running elsewhere";
    // Without the kitty protocol, some terminals keep that key to themselves.
    const hint = `${isLive ? live : idle} · ${isKittyProtocolActive() ? "ctrl+alt+g" : "/dashboard"}`;
    return widgetLines(
      paint,
      board,
      this.stage.isAsking && size !== "off" && rows < 40 ? "min" : size,
      hint,
      width,
      rows,
    );
  }

  /** The first Escape lets the current turns end, and the second does not wait. */
  interrupt(): void {
    const { store } = this.watch;
    const live = this.driving && store?.runs.live();
    if (live && live.control === null) store?.runs.control(live.id, "pause");
    else (this.driving ?? [...this.jobs].at(-1))?.end();
    this.watch.look(true);
  }

  async dashboard(milestoneId?: string): Promise<void> {
    const { store } = this.watch;
    if (!store) return this.stage.say("No milestone yet. /gsd starts one.");
    await this.stage.context?.ui.custom<void>(
      (tui, theme, _keys, close) =>
        new Dashboard(store, milestoneId, {
          paint: themed(theme),
          rows: () => tui.terminal.rows,
          redraw: () => tui.requestRender(),
          close,
        }),
      { overlay: true, overlayOptions: { width: "100%", maxHeight: "100%", anchor: "top-left" } },
    );
  }

  /** Runs a command to its end, and shows nothing of its result. */
  async run(command: Command, words: string[]): Promise<Ending> {
    const { stage, cwd } = this;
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
    this.jobs.add(job);
    stage.tui?.requestRender();
    const ending = await job.ended;
    this.jobs.delete(job);
    await this.watch.refresh();
    if (command.group === "Settings") await this.takeUpModels(command);
    return ending;
  }

  report({ exitCode, text }: Ending): void {
    this.stage.say(text, exitCode === EXIT.error ? "error" : "text");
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
    const { stage, cwd, startedAt } = this;
    const { json, ...args } = readArguments(command, { ...command.args, json: COMMON_FLAGS.json }, words);
    const setting = () => ({
      system: given.getSystemPrompt(),
      tools: stage.pi.getAllTools().filter(({ name }) => stage.pi.getActiveTools().includes(name)),
    });
    let isShown = false;
    const context: Partial<Context> = {
      ...{ cwd, startedAt, dialog: stage.dialog },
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
  private async answerAll(command: Command): Promise<void> {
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
      const uat = findCommand("uat-answer") as Command;
      const id = String(question.id);
      this.report(
        await (isUat
          ? this.run(uat, [reply, `--question=${id}`, `--rationale=${why}`])
          : this.run(command, [id, reply])),
      );
    }
  }

  async perform([name = "next", ...words]: string[], given: ExtensionCommandContext): Promise<void> {
    const isTui = given.mode === "tui";
    const command = findCommand(
      isTui && name === "status" && !words.includes("--json") ? "visualize" : name.replace(/^--help$/, "help"),
    );
    if (!command)
      throw new UserError(
        `There is no command "${name}".${didYouMean(
          name,
          COMMANDS.map((known) => known.name),
        )} \`gsd help\` lists them.`,
      );
    if (words.includes("--help")) return this.stage.say(helpOn(name));
    const forwarded =
      words.length > 0 &&
      command.forwards?.(readArguments(command, { ...COMMON_FLAGS, ...command.args }, words) as never);
    if (forwarded)
      return this.perform(
        forwarded.filter((word) => word !== "--"),
        given,
      );
    if (command.needsChat)
      return this.runHere(
        command,
        words.filter((word) => word !== "--follow"),
        given,
      );
    if (isTui && command.name === "next") return stepMode(this, words);
    if (isTui && command.name === "answer" && words.length === 0) return this.answerAll(command);
    const wasOpen = this.watch.board?.state !== "delivered";
    this.report(await this.run(command, words));
    const isDelivered = wasOpen && this.watch.board?.state === "delivered";
    if (isTui && isDelivered && this.watch.preferences?.auto_visualize) await this.dashboard();
  }

  async close(): Promise<void> {
    this.watch.close();
    for (const job of this.jobs) job.end();
    await Promise.all([...this.jobs].map(({ ended }) => ended));
  }
}
