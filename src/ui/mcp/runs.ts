/** The commands that an MCP client has started. Each is a process of its own, as from the chat. */
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { say } from "../../agent/outside/prompts.ts";
import type { Dialog, Dialogs } from "../../core/dialog.ts";
import { EXIT } from "../../core/stops.ts";
import { type Ending, type Job, type JobEvent, startJob } from "../job.ts";
import type { Admitted } from "./reach.ts";

const STATUS: Record<number, string> = {
  [EXIT.done]: "completed",
  [EXIT.blocked]: "blocked",
  [EXIT.cancelled]: "cancelled",
};

export class Run {
  readonly sessionId = randomUUID();
  readonly projectDir: string;
  readonly runsAgents: boolean;
  readonly job: Job;
  readonly blockers = new Map<Dialog, (answer: string | undefined) => void>();
  ending: Ending | undefined;
  /** It has got past its checks of the input. */
  hasBegun = false;
  private readonly startedAt = Date.now();
  private endedAt: number | undefined;
  private readonly progress = { eventCount: 0, toolCalls: 0 };
  private recentEvents: string[] = [];
  private cost = 0;

  constructor(projectDir: string, { named, words, runsAgents }: Admitted, person: Dialogs) {
    this.projectDir = projectDir;
    this.runsAgents = runsAgents;
    let advice = "";
    // A confirmation or a secret never comes from the client's model.
    const dialog: Dialogs = async (asked, signal) => {
      if (asked.question) return this.block(asked, signal);
      const answer = await person(asked, signal);
      if (answer === undefined && asked.isConfirmation) advice = `\n${say("unconfirmed", { command: named.name })}`;
      return answer;
    };
    const job = startJob(named, [...(runsAgents ? ["--timeout=0"] : []), ...words], {
      cwd: projectDir,
      env: process.env,
      isPerson: false,
      dialog,
      say: (message) => this.observe({ type: "said", message }),
      events: "extension_ui_request,tool_execution_start,cost_update",
      onEvent: (event) => this.observe(event),
    });
    const ended = job.ended.then(({ exitCode, text }) => {
      [this.ending, this.endedAt] = [{ exitCode, text: text + advice }, Date.now()];
      return this.ending;
    });
    this.job = { ...job, ended };
  }

  private block(dialog: Dialog, signal?: AbortSignal): Promise<string | undefined> {
    const { promise, resolve } = Promise.withResolvers<string | undefined>();
    signal?.addEventListener("abort", () => resolve(undefined));
    this.blockers.set(dialog, resolve);
    return promise.finally(() => this.blockers.delete(dialog));
  }

  private observe({ type, event, unitId, message, cumulativeCost }: JobEvent): void {
    this.progress.eventCount++;
    this.hasBegun ||= event === "run-opened" || event === "unit-started";
    if (type === "tool_execution_start") this.progress.toolCalls++;
    if (type === "cost_update") this.cost = Number(cumulativeCost);
    if (message) this.recentEvents = [...this.recentEvents.slice(-9), [unitId, message].filter(Boolean).join(" ")];
  }

  /** Waits until it ends or asks something, or `isEnough`. */
  async settle(seconds: number, signal: AbortSignal, isEnough = (): boolean => false): Promise<void> {
    const deadline = Date.now() + seconds * 1000;
    while (!this.ending && this.blockers.size === 0 && !isEnough() && Date.now() < deadline)
      await sleep(50, undefined, { signal });
  }

  report() {
    const { sessionId, projectDir, ending, progress, recentEvents, cost } = this;
    const [asked] = this.blockers.keys();
    const options = asked?.options?.map(({ label }) => label) ?? [];
    const method = asked?.isConfirmation ? "confirm" : options.length > 0 ? "select" : "input";
    const going = asked ? "blocked" : this.hasBegun ? "running" : "starting";
    const status = ending ? (STATUS[ending.exitCode] ?? "error") : going;
    return {
      sessionId,
      projectDir,
      status,
      progress,
      recentEvents,
      cost,
      pendingBlocker: asked
        ? { id: String(asked.question?.id), method, message: asked.title, detail: asked.detail, options }
        : null,
      durationMs: (this.endedAt ?? Date.now()) - this.startedAt,
      ...(ending && { [status === "error" ? "error" : "result"]: ending.text }),
    };
  }
}
