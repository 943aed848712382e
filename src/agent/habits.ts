/**
 * Reads a conversation for the ruts that models get into. All of it comes from the transcript, so a restart resets
 * nothing.
 */
import { contentText, type Message, type ToolCall, type ToolResultMessage } from "@earendil-works/pi-ai";
import { onlyReads } from "../guard/shell-words.ts";

export const READING_TURNS = 5;

export const callsOf = (message: Message): ToolCall[] =>
  message.role === "assistant" ? message.content.filter((part) => part.type === "toolCall") : [];

export const resultsOf = (messages: Message[]): ToolResultMessage[] =>
  messages.filter((message) => message.role === "toolResult");

function lastTurn(messages: Message[]): Message[] {
  const start = messages.findLastIndex(({ role }) => role === "assistant");
  return messages.slice(Math.max(0, start));
}

/** Whether the last turn ended the unit, and nothing has been said since. */
export const hasEnded = (messages: Message[], endings: string[]): boolean =>
  messages.at(-1)?.role === "toolResult" &&
  resultsOf(lastTurn(messages)).some(({ toolName, isError }) => endings.includes(toolName) && !isError);

/** The calls that a crash left with no result. */
export function unanswered(messages: Message[]): ToolCall[] {
  const turn = lastTurn(messages);
  const answered = new Set(resultsOf(turn).map(({ toolCallId }) => toolCallId));
  return turn.flatMap(callsOf).filter(({ id }) => !answered.has(id));
}

/** How many of the latest turns only looked at files. */
export function readingStreak(messages: Message[]): number {
  const reads = ({ name, arguments: args }: ToolCall): boolean =>
    name === "read" || (name === "bash" && onlyReads(String(args.command)));
  const turns = messages.filter(({ role }) => role === "assistant").map(callsOf);
  return turns.length - 1 - turns.findLastIndex((calls) => calls.length === 0 || !calls.every(reads));
}

/** Why going on would only waste money, if it would. */
export function deadlock(messages: Message[], endings: string[]): string | undefined {
  const refusals = resultsOf(messages)
    .filter(({ toolName, isError }) => endings.includes(toolName) && isError)
    .map(({ content }) => contentText(content));
  const last = refusals.at(-1);
  const isHopeless = refusals.length >= 12 || refusals.filter((text) => text === last).length >= 3;
  return isHopeless ? `The model's submission was refused ${refusals.length} times. ${last}` : undefined;
}
