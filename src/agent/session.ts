import type { AgentEvent, AgentTool } from "@earendil-works/pi-agent-core";
import { contentText, type Message, toToolDeclaration } from "@earendil-works/pi-ai";
import { AwakeTimer } from "../checks/awake.ts";
import { charged } from "../core/budget.ts";
import { Halt } from "../core/stops.ts";
import { clip, dollars, oneLine } from "../core/text.ts";
import type { Attempt } from "../store/attempts.ts";
import { callsOf, deadlock, hasEnded, READING_TURNS, readingStreak, unanswered } from "./habits.ts";
import { isCircling, loopRefusal } from "./loop-guard.ts";
import type { Route } from "./models.ts";
import { Seat } from "./outside/seat.ts";
import type { PiRunner } from "./pi-runner.ts";
import { withPreface } from "./preface.ts";
import { prompt } from "./prompts.ts";
import { languageText } from "./recall.ts";
import { routesOf, spikeOf } from "./routing/router.ts";
import type { Assignment, SessionEnd } from "./runner.ts";
import type { Transcript } from "./transcript.ts";
import { isWhole, takeTurn } from "./turn.ts";
import { CHARS_PER_TOKEN, fitWindow, sizeOf } from "./window.ts";

const MINUTE_MS = 60_000;
const SILENT_TURNS = 2;

const failed = (reason: string, ranOut = false): SessionEnd => ({ kind: "failed", reason, ranOut });

const windowKey = ({ name }: Route): string => `window ${name}`;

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
  private readonly seat = new Seat();

  constructor(runner: PiRunner, assignment: Assignment, tools: AgentTool[], transcript: Transcript) {
    this.runner = runner;
    this.assignment = assignment;
    this.tools = tools;
    this.transcript = transcript;
    this.endings = Object.keys(assignment.role.endings);
  }

  run(): Promise<SessionEnd> {
    return this.converse().finally(() => this.seat.close());
  }

  private async converse(): Promise<SessionEnd> {
    const { assignment, transcript } = this;
    const { store, signal, preferences, checkBudget } = this.runner.services;
    const spike = spikeOf(this.runner.services, assignment.attempt);
    if (spike) return failed(spike, true);
    const routes = routesOf(this.runner, assignment);
    if (transcript.messages.length === 0) {
      await transcript.say(await withPreface(this.runner, assignment.attempt, await assignment.brief()));
    }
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
      const supervisor = store.attempts.get(attempt.id).returns.overtime && preferences["auto_supervisor.model"];
      const offered = supervisor ? this.runner.models.routesFor("execution", supervisor) : routes;
      const route = await this.runner.providers.choose(offered, signal, assignment.shouldYield);
      if (!route) return { kind: "yielded" };
      await this.runner.providers.pace(route, preferences.min_request_interval_ms, signal);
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
    if (isCircling(preferences, this.transcript.messages)) return failed("The model kept repeating one call.");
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

  /** As much of the conversation as the model has room for. */
  private async fitted(attempt: Attempt, route: Route, system: string): Promise<Message[] | SessionEnd> {
    const { store, signal, preferences } = this.runner.services;
    const hard = await this.runner.providers.hardWindow(route, signal);
    const tokens = Math.min(preferences.context_window_override ?? hard ?? route.model.contextWindow, hard ?? Infinity);
    const fixed = system.length + JSON.stringify(this.tools.map(toToolDeclaration)).length;
    const threshold = preferences["context_management.compaction_threshold_percent"];
    const refusedAt = store.fact<number>(windowKey(route)) ?? Infinity;
    const limit = Math.min(threshold * tokens * CHARS_PER_TOKEN - fixed, 0.7 * refusedAt);
    const messages = fitWindow(this.transcript.messages, preferences, limit);
    const size = sizeOf(messages);
    const percent = Math.round((100 * (fixed + size)) / CHARS_PER_TOKEN / tokens);
    const isCut = hard !== undefined && fixed + size > hard * CHARS_PER_TOKEN;
    if (size >= refusedAt || isCut) {
      const advice = isCut
        ? ` Ollama gives it ${hard} tokens: start Ollama with OLLAMA_CONTEXT_LENGTH=64000 or more.`
        : "";
      return failed(`The conversation cannot be made to fit the context window of ${route.name}.${advice}`, true);
    }
    if (percent >= (preferences.context_pause_threshold || Infinity) && !attempt.returns.crowded) {
      store.attempts.post(attempt, "", "crowded");
      throw new Halt("paused", `${attempt.unitId} fills ${percent}% of its context window (context_pause_threshold).`);
    }
    return messages;
  }

  private async turn(attempt: Attempt, route: Route): Promise<SessionEnd | undefined> {
    const { runner, tools, transcript } = this;
    const { store, signal, preferences } = runner.services;
    const { role } = this.assignment;
    const system = [runner.systemPrompt(role), languageText(preferences.language)].filter(Boolean).join("\n\n");
    const messages = await this.fitted(attempt, route, system);
    if (!Array.isArray(messages)) return messages;
    const guest = await this.seat.guestFor({ runner, route, assignment: this.assignment });
    if (guest && !(await guest.hear({ system, tools, messages }))) return { kind: "yielded" };

    const askedAt = performance.now();
    const overdue = new AbortController();
    const clock = new AwakeTimer(
      preferences["auto_supervisor.hard_timeout_minutes"] * MINUTE_MS - attempt.activeMs,
      () => overdue.abort(),
    );
    const trouble = await takeTurn({
      runtime: guest ?? runner.models.runtime,
      route,
      system,
      tools: guest ? [...tools, ...guest.ownTools] : tools,
      messages,
      sessionId: `${runner.cacheKey}-${attempt.id}`,
      cacheKey: `${runner.cacheKey}-${role.name}`,
      serviceTier: preferences.service_tier,
      idleMs: preferences["auto_supervisor.idle_timeout_minutes"] * MINUTE_MS,
      signal: AbortSignal.any([signal, overdue.signal]),
      veto: (call) =>
        this.endings.includes(call.name) ? undefined : loopRefusal(preferences, transcript.messages, call),
      onEvent: (event) => this.observe(attempt, route, event),
    }).finally(() => clock.stop());

    if (!trouble) store.attempts.addTime(attempt, clock.elapsed);
    else if (
      trouble.fault.kind === "rejected" &&
      !runner.providers.rejectsAll(route, attempt.unitId, attempt.turns === 0)
    ) {
      return failed(`${route.name} rejected the request: ${clip(trouble.message, 500)}`, true);
    } else if (trouble.fault.kind === "overflow") {
      store.setFact(windowKey(route), Math.min(sizeOf(messages), store.fact<number>(windowKey(route)) ?? Infinity), {
        event: "overflow",
        unitId: attempt.unitId,
        text: `The context window of ${route.name} is full. Sending less.`,
      });
    } else {
      const said = await runner.services.secrets.redact(trouble.message);
      await runner.providers.faulted(route, trouble.fault, said, askedAt, signal);
    }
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
