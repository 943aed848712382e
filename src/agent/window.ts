/** Keeps a conversation small with no model call. The transcript keeps everything. */
import type { Message } from "@earendil-works/pi-ai";
import { digest } from "../core/test-output.ts";
import { prompt } from "./prompts.ts";

export const CHARS_PER_TOKEN = 3.5;
const IMAGE_CHARS = 5000;
/** Shorter conversations are cheaper left whole and cached. */
const MASK_FROM_CHARS = 120_000;
const WORTH_MASKING_CHARS = 800;

function sizeOfOne({ content }: Message): number {
  if (typeof content === "string") return content.length;
  return content.reduce((sum, part) => sum + (part.type === "image" ? IMAGE_CHARS : JSON.stringify(part).length), 0);
}

export const sizeOf = (messages: Message[]): number => messages.reduce((sum, message) => sum + sizeOfOne(message), 0);

const masked = (message: Message): Message =>
  message.role === "toolResult" && sizeOfOne(message) > WORTH_MASKING_CHARS
    ? { ...message, content: [{ type: "text", text: prompt("masked") }] }
    : message;

function cut(message: Message, chars: number): Message {
  if (message.role === "assistant" || message.role === "system" || sizeOfOne(message) <= chars) return message;
  const text =
    typeof message.content === "string"
      ? message.content
      : message.content.map((part) => (part.type === "text" ? part.text : "")).join("\n");
  return { ...message, content: [{ type: "text", text: digest(text, chars) }] };
}

/**
 * The messages to send. Old output is masked `keepTurns` turns at a time, so that the cached prefix changes seldom.
 * Beyond `limit` characters more goes: all old output, then old turns, then the middle of the newest output.
 * The brief always stays whole.
 */
export function fitWindow(messages: Message[], keepTurns: number | undefined, limit: number): Message[] {
  const turns = messages.flatMap(({ role }, index) => (role === "assistant" ? [index] : []));
  const maskBefore = (turn: number): Message[] =>
    messages.map((message, index) => (index < (turns[turn] ?? 0) ? masked(message) : message));
  const batches = keepTurns && sizeOf(messages) > MASK_FROM_CHARS ? Math.floor(turns.length / keepTurns) - 1 : 0;
  let fitted = batches > 0 ? maskBefore(batches * (keepTurns ?? 0)) : messages;
  if (sizeOf(fitted) <= limit || turns.length === 0) return fitted;

  const lean = maskBefore(turns.length - 1);
  const head = lean.slice(0, turns[0]);
  fitted = lean;
  for (let count = 1; count < turns.length && sizeOf(fitted) > limit; count++) {
    fitted = [
      ...head,
      { role: "user", content: prompt("turns-dropped", { count }), timestamp: 0 },
      ...lean.slice(turns[count]),
    ];
  }
  if (sizeOf(fitted) <= limit) return fitted;
  const rest = fitted.slice(head.length);
  const share = (limit - sizeOf([...head, ...rest.filter(({ role }) => role === "assistant")])) / rest.length;
  return [...head, ...rest.map((message) => cut(message, Math.max(WORTH_MASKING_CHARS, Math.floor(share))))];
}
