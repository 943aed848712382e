/** Goes along with a run for a user who is not watching it: notifications, the chat, cmux's sidebar and reports. */
import { basename } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { outlasts } from "../../checks/waiting.ts";
import { loadPreferences } from "../../config/preferences.ts";
import type { Preferences } from "../../config/settings/table.ts";
import { headOf } from "../../core/ids.ts";
import type { Question } from "../../core/model.ts";
import { dollars, firstLine, messageOf } from "../../core/text.ts";
import { SILENCE } from "../../engine/idle.ts";
import type { Asker } from "../../engine/loop.ts";
import { type Project, requireProject } from "../../git/project.ts";
import { Secrets } from "../../guard/secrets.ts";
import { connect } from "../../remote/connection.ts";
import { cmux, followInSplit, notifyHere, usesCmux } from "../../remote/desktop.ts";
import { isForChat, Relay } from "../../remote/relay.ts";
import { renderStop } from "../../report/account.ts";
import { planBehind } from "../../report/roadmap.ts";
import type { JournalEntry } from "../../store/database.ts";
import { Store } from "../../store/store.ts";
import type { Context } from "../command.ts";
import type { RunResult } from "../handlers/runs.ts";
import { findCommand } from "../table/all.ts";
import { budgetOf, ChatCommands } from "./chat-commands.ts";

const BUDGET_SHARE = 0.8;
const WORTH_TELLING_MS = 60_000;
/** All that a slow service may add to a run's start or end. */
const GRACE_MS = 8000;
const PAUSE_MS = 24 * 3_600_000;

type Topic = "milestone" | "complete" | "error" | "budget" | "attention";

class Companion {
  private readonly context: Context;
  private readonly project: Project;
  private readonly preferences: Preferences;
  /** A connection of its own, as it outlasts the run's. */
  private readonly store: Store;
  private readonly commands: ChatCommands;
  private readonly ended = new AbortController();
  private readonly startedAt = Date.now();
  private relay: Relay | undefined;
  private waitMs = 0;
  private jobs: Promise<unknown> = Promise.resolve();
  private seen: number;
  private hasDelivered = false;
  private hasAsked = false;

  constructor(context: Context, run: Store) {
    this.context = context;
    this.project = requireProject(context.cwd);
    this.preferences = loadPreferences(this.project.root).values;
    this.store = new Store(run.db.stateDir);
    this.seen = this.store.journalEnd();
    this.commands = new ChatCommands(this.store, this.preferences.budget_ceiling);
    try {
      this.openChat();
    } catch (error) {
      this.warn(`The chat is off. ${messageOf(error)}`);
    }
    if (usesCmux(this.preferences, "splits")) this.later(() => followInSplit(this.project.root));
  }

  private readonly warn = (text: string): void => void (this.ended.signal.aborted || this.context.say(text));

  private later(job: () => unknown): void {
    this.jobs = this.jobs.then(job).catch((error) => this.warn(messageOf(error)));
  }

  private openChat(): void {
    const { store, project, warn } = this;
    const connection = connect(project.root, store, this.ended.signal);
    if (!connection) return;
    const secrets = new Secrets(process.env, project.root);
    store.db.mask = secrets.mask;
    const detail = (question: Question): string | undefined => planBehind(store, question);
    const name = basename(project.root);
    this.relay = new Relay(connection, { name, store, secrets, detail, warn, command: this.commands.reply });
    this.waitMs = connection.waitMs;
    void this.relay.round("all");
    void this.relay.listen(this.ended.signal);
  }

  private notify(topic: Topic, text: string, toChat = true): void {
    const { preferences } = this;
    if (!preferences["notifications.enabled"] || !preferences[`notifications.on_${topic}`]) return;
    if (toChat) this.relay?.tell(text);
    this.later(() => notifyHere(preferences, basename(this.project.root), text));
  }

  private onEntry({ event, unitId = "", text }: JournalEntry): void {
    const { store, preferences, project } = this;
    if (event === "question-asked") {
      this.hasAsked = true;
      if (store.questions.open().some(isForChat)) this.notify("attention", `${unitId} ${text}`, false);
      void this.relay?.round("none");
    } else if (event === "task-stuck") this.notify("error", `${unitId} is blocked. ${text}`);
    else if (text?.startsWith(SILENCE)) this.notify("attention", text);
    else if (event === "delivered") {
      const head = store.milestones.heads().find(({ id }) => id === unitId);
      this.hasDelivered = true;
      this.notify("milestone", `${unitId} ${head?.title ?? ""}: ${text}`);
      if (preferences.auto_report && head?.kind === "spec")
        this.later(async () => (await import("../handlers/report.ts")).writeReports({ project, store }, [unitId]));
    }
    const head = usesCmux(preferences, "sidebar") && store.milestones.heads().find(({ id }) => id === headOf(unitId));
    if (head && ["planned", "task-landed", "unit-started"].includes(event)) {
      const { done, total } = head.tasks;
      this.later(() => cmux("set-progress", String(done / (total || 1)), "--label", `${head.id} ${done}/${total}`));
    }
  }

  /** Takes in what the journal has gained. */
  readonly follow = (): void => {
    const entries = this.store.journalAfter(this.seen);
    this.seen = entries.at(-1)?.id ?? this.seen;
    for (const entry of entries) this.onEntry(entry);
    const { limit = 0, spent = 0, scope } = budgetOf(this.store, this.preferences.budget_ceiling) ?? {};
    const fact = `budget told ${scope ?? "project"}`;
    if (spent <= BUDGET_SHARE * limit || this.store.fact(fact) === limit) return;
    this.store.setFact(fact, limit);
    this.notify("budget", `${dollars(spent)} of the budget of ${dollars(limit)} is spent.`);
  };

  /** Keeps the run alive while the chat may still answer. The relay records the answer; silence records nothing. */
  async awaitChat(question: Question, signal: AbortSignal): Promise<undefined> {
    const { relay, store, context } = this;
    if (!relay || (context.isAttended && question.kind !== "decision")) return;
    const isOpen = (): boolean => store.questions.open().some(({ id }) => id === question.id);
    if (isOpen() && !signal.aborted)
      context.say(
        `Question ${question.id} goes to the chat. The run waits up to ${this.waitMs / 60_000} min for an answer.`,
      );
    const over = AbortSignal.any([signal, context.signal, AbortSignal.timeout(this.waitMs)]);
    while (!over.aborted && !relay.isRefused && isOpen()) await sleep(200);
  }

  private tellEnd({ stop, message, account }: RunResult): void {
    if (!stop) {
      if (!this.hasDelivered && Date.now() - this.startedAt >= WORTH_TELLING_MS)
        this.notify("complete", `Finished. ${account ? `Next: ${account.next}` : firstLine(message ?? "")}`);
    } else if (stop.kind === "question") {
      if (this.hasAsked) this.relay?.tell("The run has ended for want of an answer. `gsd resume` reads a later reply.");
    } else if (stop.kind !== "paused" && stop.kind !== "cancelled")
      this.notify(stop.kind === "budget" ? "budget" : "error", renderStop(stop));
  }

  /** A run that the chat has paused stays to hear `/resume`, unless another run starts. */
  private async awaitResume(): Promise<boolean> {
    const { store, commands, context } = this;
    const id = store.runs.last()?.id;
    const isWaiting = (): boolean => !context.signal.aborted && store.runs.last()?.id === id;
    context.say("Paused from the chat. /resume there goes on, and so does `gsd resume`. Ctrl-C stops waiting.");
    for (const end = Date.now() + PAUSE_MS; commands.isPaused && isWaiting() && Date.now() < end; ) await sleep(200);
    return !commands.isPaused && isWaiting();
  }

  /** True where the work is to be taken up again. */
  async finish(result: RunResult | Error): Promise<boolean> {
    const { store, relay } = this;
    const before = store.questions.open().length;
    const { mode, repeat } = store.runs.last()?.options ?? {};
    this.later(this.follow);
    this.later(() =>
      result instanceof Error ? this.notify("error", firstLine(result.message)) : this.tellEnd(result),
    );
    if (usesCmux(this.preferences, "sidebar")) this.later(() => cmux("clear-progress"));
    const kind = result instanceof Error ? undefined : result.stop?.kind;
    const isResumed =
      kind === "paused" && this.commands.hasPaused && (mode !== "errand" || repeat) && (await this.awaitResume());
    for (let last: unknown; last !== this.jobs; await last) last = this.jobs;
    await outlasts(relay?.round("none"), this.context.signal.aborted ? 1000 : GRACE_MS);
    this.ended.abort();
    // An answer that came as the run was ending must not be left lying.
    const wasAnswered = relay?.hasAnswered === true && store.questions.open().length < Math.max(1, before);
    return isResumed || (kind === "question" && wasAnswered && (mode === "auto" || repeat !== undefined));
  }
}

/** Does `job`, which runs agents, with a companion from when its store is open. */
export async function accompanied(context: Context, job: (context: Context) => Promise<RunResult>): Promise<RunResult> {
  const { hooks } = context;
  let companion: Companion | undefined;
  const ask: Asker = async (question, signal) =>
    (await hooks.ask?.(question, signal)) ?? companion?.awaitChat(question, signal);
  const onOpen = (store: Store): (() => void) => {
    const detach = hooks.onOpen?.(store);
    try {
      companion ??= new Companion(context, store);
    } catch (error) {
      // Such as broken preferences, which a run with `--bare` does not read.
      context.say(`Notifications are off. ${messageOf(error)}`);
    }
    const timer = setInterval(() => Promise.try(() => companion?.follow()).catch(() => undefined), 500);
    return () => {
      clearInterval(timer);
      detach?.();
    };
  };
  const result = await job({ ...context, hooks: { ...hooks, ask, onOpen } }).catch(async (error) => {
    await companion?.finish(new Error(messageOf(error)));
    throw error;
  });
  if (!(await companion?.finish(result))) return result;
  return (await (await findCommand("resume")?.load())?.run({}, { ...context, isRestart: false })) as RunResult;
}
