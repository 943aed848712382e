/** One conversation with an ACP agent. A call of one of our tools stays open until the session has run it. */
import { randomUUID } from "node:crypto";
import type { PromptResponse, SessionUpdate } from "@agentclientprotocol/sdk/unstable";
import type { AgentTool } from "@earendil-works/pi-agent-core";
import { contentText, type Message, type ToolCall } from "@earendil-works/pi-ai";
import type { CallToolResult } from "@modelcontextprotocol/sdk/types.js";
import Type from "typebox";
import { charged, type Spend } from "../../core/budget.ts";
import { clip } from "../../core/text.ts";
import { CHARS_PER_TOKEN, sizeOf } from "../window.ts";
import { UNIT_SERVER } from "./agents.ts";
import { type Conversation, newsIn, replyOf, retell, UNUSED, type Used, type Visit } from "./guest.ts";
import { AgentFault, isOurs, Link } from "./link.ts";
import { say } from "./prompts.ts";
import { serveUnit } from "./unit-server.ts";

export const OWN_TOOL: AgentTool = {
  name: "own_tool",
  label: "own_tool",
  description: "",
  parameters: Type.Object({}),
  execute: async (_id, args) => ({
    content: [{ type: "text", text: (args as { status: string }).status }],
    details: undefined,
  }),
};

const added = (a: Spend, b: Spend, sign = 1): Spend =>
  Object.fromEntries(Object.entries(a).map(([key, value]) => [key, value + sign * b[key as keyof Spend]])) as never;

export class Live {
  readonly toolCount: number;
  isBroken = false;
  /** What it has said since its last reply. */
  text = "";
  private readonly visit: Visit;
  private readonly link: Link;
  private readonly server: ReturnType<typeof serveUnit>;
  private readonly calls: ToolCall[] = [];
  private readonly waiting = new Map<string, (result: CallToolResult) => void>();
  private readonly recorded = new Set<string>();
  private readonly untold: string[] = [];
  private isOpen = false;
  private prompting: Promise<unknown> | undefined;
  private end: { response: PromptResponse } | { error: unknown } | undefined;
  private wake: (delta?: string) => void = () => undefined;
  /** An agent says what it used only when a prompt ends. Until then, the limits go by an estimate. */
  private estimated = charged(UNUSED);
  private reported: Used | undefined;
  private context = { before: 0, now: 0 };
  private dollars = { before: 0, now: 0 };

  constructor(visit: Visit, tools: AgentTool[]) {
    this.visit = visit;
    this.toolCount = tools.length;
    this.server = serveUnit(
      tools,
      (name, args) => new Promise((resolve) => this.waiting.set(this.called(name, args), resolve)),
    );
    this.link = new Link(visit, this.server.config, (update) => this.observe(update));
  }

  private called(name: string, args: object): string {
    const id = `call_${randomUUID().slice(0, 18)}`;
    this.calls.push({ type: "toolCall", id, name, arguments: args as ToolCall["arguments"] });
    this.wake();
    return id;
  }

  private observe(update: SessionUpdate): void {
    const isText = update.sessionUpdate === "agent_message_chunk" && update.content.type === "text";
    const delta = isText ? (update.content as { text: string }).text : "";
    this.text += delta;
    this.wake(delta);
    if (update.sessionUpdate === "usage_update") {
      this.context.now = update.used;
      if (update.cost?.currency === "USD") this.dollars.now = update.cost.amount;
    } else if (update.sessionUpdate === "tool_call" || update.sessionUpdate === "tool_call_update") {
      const { toolCallId, title, status, rawInput } = update;
      if (isOurs(update) || (status !== "completed" && status !== "failed") || this.recorded.has(toolCallId)) return;
      this.recorded.add(toolCallId);
      this.called(OWN_TOOL.name, { command: title, input: clip(JSON.stringify(rawInput ?? ""), 2000), status });
    }
  }

  private prompt(text: string): void {
    const opening = this.isOpen ? Promise.resolve() : this.link.open(this.server.config);
    this.isOpen = true;
    const ended = (end: Live["end"]): void => {
      this.end = end;
      this.wake();
    };
    this.prompting = opening
      .then(() => this.link.prompt(text))
      .then((response) => ended({ response: this.counted(response) }))
      .catch((error) => ended({ error }));
  }

  private counted(response: PromptResponse): PromptResponse {
    const {
      inputTokens: input = 0,
      outputTokens: output = 0,
      cachedReadTokens,
      cachedWriteTokens,
    } = response.usage ?? {};
    const [cacheRead, cacheWrite] = [cachedReadTokens ?? 0, cachedWriteTokens ?? 0];
    const cost = this.dollars.now - this.dollars.before;
    if (input + output > 0) this.reported = { input, output, cacheRead, cacheWrite, cost };
    this.dollars.before = this.dollars.now;
    return response;
  }

  /** Answers its open calls. What else there is to say goes with the last of them, or else in the next prompt. */
  private tell(news: Message[]): void {
    for (const message of news)
      if (message.role === "user") this.untold.push(say("news", { text: contentText(message.content) }));
    const results = news
      .filter((one) => one.role === "toolResult")
      .filter(({ toolCallId }) => this.waiting.has(toolCallId));
    for (const result of results) {
      const more =
        result === results.at(-1) ? this.untold.splice(0).map((text) => ({ type: "text" as const, text })) : [];
      this.waiting.get(result.toolCallId)?.({
        content: [...result.content, ...more] as CallToolResult["content"],
        isError: result.isError,
      });
      this.waiting.delete(result.toolCallId);
    }
    if (!this.prompting) this.prompt(this.untold.splice(0).join("\n\n"));
  }

  /** Its next calls, or none once its prompt has ended. */
  async next(
    { system, messages }: Conversation,
    onText: (delta: string) => void,
    signal?: AbortSignal,
  ): Promise<{ calls: ToolCall[]; used: Used }> {
    if (this.isOpen) this.tell(newsIn(messages));
    else this.prompt(say("opening", { system, server: UNIT_SERVER, ...retell(messages) }));
    const { promise, resolve } = Promise.withResolvers<unknown>();
    this.wake = (delta) => (delta === undefined ? resolve(undefined) : onText(delta));
    signal?.addEventListener("abort", resolve);
    if (this.calls.length === 0 && !this.end && !signal?.aborted) await promise;
    signal?.removeEventListener("abort", resolve);
    this.wake = () => undefined;
    signal?.throwIfAborted();
    const calls = this.calls.splice(0);
    if (calls.length === 0 && this.end) {
      if ("error" in this.end) throw this.end.error;
      // Codex passes on a provider's error as its own words, and then has no usage to report.
      if (this.end.response.usage === null && this.visit.route.model.provider === "codex")
        throw new AgentFault(this.text);
      [this.prompting, this.end] = [undefined, undefined];
    }
    const size = Math.round(this.context.now || (system.length + sizeOf(messages)) / CHARS_PER_TOKEN);
    const cacheRead = Math.min(size, this.context.before);
    const output = Math.round((this.text.length + JSON.stringify(calls).length) / CHARS_PER_TOKEN);
    const used = { ...UNUSED, input: size - cacheRead, output, cacheRead };
    this.context = { before: size, now: 0 };
    this.estimated = added(this.estimated, charged(used));
    return { calls, used };
  }

  /** Puts what the agent reported in the place of the estimate. */
  async settle(isLast = false): Promise<void> {
    const { runner, assignment, route } = this.visit;
    if (this.prompting && !isLast) return;
    const correction = this.reported && added(charged(this.reported), this.estimated, -1);
    [this.estimated, this.reported] = [charged(UNUSED), undefined];
    if (!correction) return;
    runner.services.store.attempts.record(assignment.attempt, route.name, correction, "", 0);
    await runner.publish(assignment.attempt, { type: "message_end", message: replyOf(route, [], correction) });
  }

  async close(): Promise<void> {
    await this.link.close(this.prompting);
    this.server.close();
    await this.settle(true);
  }
}
