import type { AgentEvent, AgentTool } from "@earendil-works/pi-agent-core";
import { contentText, type Message } from "@earendil-works/pi-ai";
import { AwakeTimer } from "../checks/awake.ts";
import { charged } from "../core/budget.ts";
import { clip, dollars, oneLine } from "../core/text.ts";
import type { Attempt } from "../store/attempts.ts";
import { callsOf, deadlock, hasEnded, isRepeat, READING_TURNS, readingStreak, unanswered } from "./habits.ts";
import type { Route } from "./models.ts";
import type { PiRunner } from "./pi-runner.ts";
import { prompt } from "./prompts.ts";
import type { Assignment, SessionEnd } from "./runner.ts";
import type { Transcript } from "./transcript.ts";
import { isWhole, takeTurn } from "./turn.ts";
import { CHARS_PER_TOKEN, fitWindow, sizeOf } from "./window.ts";

const MINUTE_MS = 60_000;
const SILENT_TURNS = 2;

const failed = (reason: string, ranOut = false): SessionEnd => ({ kind: "failed", reason, ranOut });

function activityOf(reply: Message): string {
  const { name = "", arguments: args = {} } = callsOf(reply).at(-1) ?? {};
  return clip(oneLine(`${name} ${args.command ?? args.path ?? ""}`), 100);
}

/** One stretch of an attempt: turn after turn, with every limit checked before each request. */
export class Session {
  private readonly runner: PiRunner;
  private readonly assignment: Assignment;
  private readonly tools: AgentTool[];
  private readonly transcript: Transcript;
  private readonly endings: string[];

  constructor(runner: PiRunner, assignment: Assignment, tools: AgentTool[], transcript: Transcript) {
    this.runner = runner;
    this.assignment = assignment;
    this.tools = tools;
    this.transcript = transcript;
    this.endings = Object.keys(assignment.role.endings);
  }

  async run(): Promise<SessionEnd> {
    const { assignment, transcript } = this;
    const { store, signal, checkBudget } = this.runner.services;
    const routes = this.runner.models.routesFor(assignment.stage, assignment.isRetry, assignment.model);
    if (transcript.messages.length === 0) await transcript.say(await assignment.brief());
    for (const { id, name } of unanswered(transcript.messages)) {
      const content = [{ type: "text" as const, text: prompt("interrupted") }];
      await transcript.add({
        role: "toolResult",
        toolCallId: id,
        toolName: name,
        content,
        isError: true,
        timestamp: Date.now(),
      });
    }
    for (;;) {
      const attempt = store.attempts.get(assignment.attempt.id);
      if (attempt.inbox) {
        await transcript.say(attempt.inbox.trim());
        store.attempts.markRead(attempt, attempt.inbox);
      }
      if (hasEnded(transcript.messages, this.endings)) return { kind: "accepted" };
      const end = this.limitReached(attempt) ?? (await this.nudge(attempt));
      if (end) return end;
      const route = await this.runner.providers.choose(routes, signal, assignment.shouldYield);
      if (!route) return { kind: "yielded" };
      checkBudget();
      const failure = await this.turn(attempt, route);
      if (failure) return failure;
      // What is posted during the last turn has no session left to read it.
      if (hasEnded(transcript.messages, this.endings)) return { kind: "accepted" };
      signal.throwIfAborted();
    }
  }

  private limitReached({ turns, charge, activeMs }: Attempt): SessionEnd | undefined {
    const { preferences } = this.runner.services;
    const [cost, minutes] = [preferences.per_unit_cost_cap_usd, preferences["auto_supervisor.hard_timeout_minutes"]];
    if (turns >= preferences.per_unit_turn_cap) {
      return failed(`It reached the cap of ${turns} turns (per_unit_turn_cap).`, true);
    }
    if (charge >= cost) return failed(`It reached the cap of ${dollars(cost)} (per_unit_cost_cap_usd).`, true);
    if (activeMs >= minutes * MINUTE_MS) {
      return failed(`It timed out after ${minutes} minutes (auto_supervisor.hard_timeout_minutes).`, true);
    }
    const stuck = deadlock(this.transcript.messages, this.endings);
    return stuck ? failed(stuck) : undefined;
  }

  private async nudge(attempt: Attempt): Promise<SessionEnd | undefined> {
    const { store, preferences } = this.runner.services;
    const { transcript } = this;
    const last = transcript.messages.at(-1);
    const [ending] = this.endings;
    const streak =
      this.assignment.role.name === "worker" && last?.role === "toolResult" ? readingStreak(transcript.messages) : 0;
    if (last?.role === "assistant") {
      if (!ending) return { kind: "accepted", text: contentText(last.content) };
      if ((attempt.returns.silence ?? 0) >= SILENT_TURNS) {
        return failed(`The model kept replying without calling ${ending}.`);
      }
      store.attempts.post(attempt, "", "silence");
      await transcript.say(prompt("silence", { ending }));
    } else if (streak > 0 && streak % READING_TURNS === 0) {
      await transcript.say(prompt("only-reading", { turns: streak }));
    }
    if (
      !attempt.returns.overtime &&
      attempt.activeMs >= preferences["auto_supervisor.soft_timeout_minutes"] * MINUTE_MS
    ) {
      store.attempts.post(attempt, "", "overtime");
      await transcript.say(prompt("overtime", { ending }));
    }
    return undefined;
  }

  private async turn(attempt: Attempt, route: Route): Promise<SessionEnd | undefined> {
    const { runner, tools, transcript } = this;
    const { store, signal, preferences } = runner.services;
    const { role } = this.assignment;
    const system = runner.systemPrompt(role);
    const windowKey = `window ${route.name}`;
    const advertised = 0.8 * route.model.contextWindow * CHARS_PER_TOKEN - system.length;
    const keepTurns = preferences["context_management.observation_masking"]
      ? preferences["context_management.observation_mask_turns"]
      : undefined;
    const refusedAt = store.fact<number>(windowKey) ?? Number.POSITIVE_INFINITY;
    const messages = fitWindow(transcript.messages, keepTurns, Math.min(advertised, 0.7 * refusedAt));
    const size = sizeOf(messages);
    if (size >= refusedAt) {
      return failed(`The conversation cannot be made to fit the context window of ${route.name}.`, true);
    }

    const overdue = new AbortController();
    const clock = new AwakeTimer(
      preferences["auto_supervisor.hard_timeout_minutes"] * MINUTE_MS - attempt.activeMs,
      () => overdue.abort(),
    );
    const trouble = await takeTurn({
      runtime: runner.models.runtime,
      route,
      system,
      tools,
      messages,
      sessionId: `${runner.cacheKey}-${attempt.id}`,
      cacheKey: `${runner.cacheKey}-${role.name}`,
      idleMs: preferences["auto_supervisor.idle_timeout_minutes"] * MINUTE_MS,
      signal: AbortSignal.any([signal, overdue.signal]),
      veto: (call) =>
        !this.endings.includes(call.name) && isRepeat(transcript.messages, call) ? prompt("repeated") : undefined,
      onEvent: (event) => this.observe(attempt, route, event),
    }).finally(() => clock.stop());

    if (!trouble) store.attempts.addTime(attempt, clock.elapsed);
    else if (
      trouble.fault.kind === "rejected" &&
      !runner.providers.rejectsAll(route, attempt.unitId, attempt.turns === 0)
    ) {
      return failed(`${route.name} rejected the request: ${clip(trouble.message, 500)}`, true);
    } else if (trouble.fault.kind === "overflow") {
      store.setFact(windowKey, Math.min(size, store.fact<number>(windowKey) ?? size), {
        event: "overflow",
        unitId: attempt.unitId,
        text: `The context window of ${route.name} is full. Sending less.`,
      });
    } else await runner.providers.faulted(route, trouble.fault, await runner.services.secrets.redact(trouble.message));
    return undefined;
  }

  private async observe(attempt: Attempt, route: Route, event: AgentEvent): Promise<void> {
    const { store } = this.runner.services;
    if (event.type === "message_end" && event.message.role === "toolResult") {
      await this.transcript.add(event.message as Message);
    }
    if (event.type === "message_end" && event.message.role === "assistant") {
      const reply = event.message;
      const { input, output, cacheRead, cacheWrite, cost } = reply.usage;
      const spend = charged({ input, output, cacheRead, cacheWrite, cost: cost.total });
      if (isWhole(reply)) {
        this.runner.providers.answered(route);
        await this.transcript.add(reply);
      }
      const activity = isWhole(reply) ? activityOf(this.transcript.messages.at(-1) as Message) : "";
      if (isWhole(reply) || spend.charge > 0) store.attempts.record(attempt, route.name, spend, activity);
    }
    await this.runner.publish(attempt, event);
  }
}
