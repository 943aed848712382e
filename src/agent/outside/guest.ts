/**
 * An outside agent takes the model's place in a session. To the session, each of its tool calls is a model's reply, so
 * the limits, guards, hooks and transcript are those of any unit.
 */
import type { AgentTool } from "@earendil-works/pi-agent-core";
import {
  type AssistantMessage,
  type AssistantMessageEventStream,
  contentText,
  type Message,
} from "@earendil-works/pi-ai";
import { serializeConversation } from "@earendil-works/pi-coding-agent";
import type { Spend } from "../../core/budget.ts";
import type { Route } from "../models.ts";
import type { PiRunner } from "../pi-runner.ts";
import type { Assignment } from "../runner.ts";
import type { TurnRequest } from "../turn.ts";

export interface Visit {
  runner: PiRunner;
  assignment: Assignment;
  route: Route;
}

export type Conversation = Pick<TurnRequest, "system" | "tools" | "messages">;

export interface Guest {
  readonly visit: Visit;
  /** Tools that only record what it did by itself. */
  readonly ownTools: AgentTool[];
  /** Called before each turn, with the unit's clocks stopped. False if the session should yield instead. */
  hear(conversation: Conversation): Promise<boolean>;
  streamSimple(...request: Parameters<TurnRequest["runtime"]["streamSimple"]>): AssistantMessageEventStream;
  close(): Promise<void>;
}

export type Used = Omit<Spend, "charge">;
export const UNUSED: Used = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, cost: 0 };

export function replyOf({ model }: Route, content: AssistantMessage["content"], used = UNUSED): AssistantMessage {
  const { cost: total, input, output, cacheRead, cacheWrite } = used;
  const totalTokens = input + output + cacheRead + cacheWrite;
  const cost = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, total };
  return {
    role: "assistant",
    content,
    api: model.api,
    provider: model.provider,
    model: model.id,
    timestamp: Date.now(),
    usage: { input, output, cacheRead, cacheWrite, totalTokens, cost },
    stopReason: content.some(({ type }) => type === "toolCall") ? "toolUse" : "stop",
  };
}

/** What has been said since the last reply. */
export const newsIn = (messages: Message[]): Message[] =>
  messages.slice(messages.findLastIndex(({ role }) => role === "assistant") + 1);

/** The conversation for somebody who has seen none of it. */
export function retell([first, ...rest]: Message[]): { brief: string; history: string } {
  return { brief: contentText(first?.content ?? ""), history: serializeConversation(rest) };
}
