/** Keeps a conversation small with no model call. The transcript keeps everything. */
import { contentText, type Message } from "@earendil-works/pi-ai";
import type { Preferences } from "../config/settings/table.ts";
import { digest } from "../core/test-output.ts";
import { clip, listed, oneLine, unique } from "../core/text.ts";
import { callsOf } from "./habits.ts";
import { bullets, prompt } from "./prompts.ts";
import { memoryPrompt } from "./recall.ts";

export const CHARS_PER_TOKEN = 3.5;
const IMAGE_CHARS = 5000;
/** Shorter conversations are cheaper left whole and cached. */
const MASK_FROM_CHARS = 120_000;
const SHORTEST_CUT_CHARS = 800;
const HAND_OFF_CHARS = 8000;

type Masking = Pick<
  Preferences,
  `context_management.${"observation_masking" | "observation_mask_turns" | "tool_result_max_chars"}`
>;

function sizeOfOne({ content = "" }: Message): number {
  if (typeof content === "string") return content.length;
  return content.reduce((sum, part) => sum + (part.type === "image" ? IMAGE_CHARS : JSON.stringify(part).length), 0);
}

export const sizeOf = (messages: Message[]): number => messages.reduce((sum, message) => sum + sizeOfOne(message), 0);

/** What a session has loaded is instruction, which does not age as output does. */
const masked = (message: Message, keepChars: number): Message =>
  message.role === "toolResult" && !["load", "skill"].includes(message.toolName) && sizeOfOne(message) > keepChars
    ? { ...message, content: [{ type: "text", text: prompt("masked") }] }
    : message;

function cut(message: Message, chars: number): Message {
  if (message.role === "assistant" || message.role === "system" || sizeOfOne(message) <= chars) return message;
  return { ...message, content: [{ type: "text", text: digest(contentText(message.content), chars) }] };
}

/** What a session needs of the turns that it loses: what it was told, what it did, and how that went. */
function handOff(dropped: Message[], count: number, chars: number): Message {
  const results = new Map(dropped.flatMap((one) => (one.role === "toolResult" ? [[one.toolCallId, one]] : [])));
  const calls = dropped.flatMap(callsOf);
  const given = (field: string, ...tools: string[]): string[] =>
    unique(
      calls
        .filter(({ name, id }) => tools.includes(name) && !results.get(id)?.isError)
        .flatMap(({ arguments: args }) => [args[field]].flat().map(String))
        .reverse(),
    );
  const textsOf = (role: string): string[] =>
    dropped.flatMap((one) => (one.role === role && contentText(one.content).trim()) || []);
  const latest = (texts: string[], most: number, share: number): string =>
    bullets(texts.slice(-most).map((text) => clip(oneLine(text), (chars * share) / Math.min(most, texts.length))));
  const commands = calls
    .filter(({ arguments: args }) => args.command)
    .map(({ id, arguments: args }) => `${results.get(id)?.isError ? "failed" : "passed"}: ${args.command}`);
  const content = memoryPrompt("hand-off", {
    count,
    told: latest(unique(textsOf("user")), 8, 0.4),
    changed: clip(listed(given("path", "write", "edit"), 60), chars * 0.15),
    read: clip(listed(given("path", "read"), 30), chars * 0.05),
    loaded: clip(listed(given("names", "load")), chars * 0.05),
    commands: latest(commands, 8, 0.15),
    remarks: latest(textsOf("assistant"), 3, 0.2),
  });
  return { role: "user", content, timestamp: 0 };
}

/**
 * The first turn to keep. Whenever the turns outgrow `room`, the oldest go until half of it is free, so the answer
 * stays the same for many requests and so does the cached prefix.
 */
function firstKept(sizes: number[], room: number): number {
  let [first, held] = [0, 0];
  for (const [turn, size] of sizes.entries()) {
    held += size;
    if (held <= room) continue;
    while (held > room / 2 && first < turn) held -= sizes[first++] ?? 0;
  }
  return first;
}

const turnsOf = (messages: Message[]): number[] =>
  messages.flatMap(({ role }, index) => (role === "assistant" ? [index] : []));

const maskBefore = (messages: Message[], end: number | undefined, keepChars: number): Message[] =>
  messages.map((message, index) => (index < (end ?? 0) ? masked(message, keepChars) : message));

/** Masks old output several turns at a time, so that the cached prefix changes seldom. */
export function maskOld(messages: Message[], preferences: Masking): Message[] {
  const keep = preferences["context_management.observation_mask_turns"];
  if (!preferences["context_management.observation_masking"] || sizeOf(messages) <= MASK_FROM_CHARS) return messages;
  const turns = turnsOf(messages);
  const end = turns[(Math.floor(turns.length / keep) - 1) * keep];
  return maskBefore(messages, end, preferences["context_management.tool_result_max_chars"]);
}

/**
 * The messages to send, with old output masked.
 * Beyond `limit` characters more goes: all old output, then old turns for a hand-off note, then the middle of the newest output.
 * The brief always stays whole.
 */
export function fitWindow(messages: Message[], preferences: Masking, limit: number): Message[] {
  const turns = turnsOf(messages);
  const light = maskOld(messages, preferences);
  if (sizeOf(light) <= limit || turns.length === 0) return light;

  const lean = maskBefore(messages, turns.at(-1), preferences["context_management.tool_result_max_chars"]);
  if (sizeOf(lean) <= limit) return lean;
  const head = lean.slice(0, turns[0]);
  const room = limit - sizeOf(head);
  const noteChars = Math.max(SHORTEST_CUT_CHARS, Math.min(HAND_OFF_CHARS, room / 5));
  const sizes = turns.map((start, turn) => sizeOf(lean.slice(start, turns[turn + 1])));
  const count = firstKept(sizes, room - noteChars);
  const note = count > 0 ? [handOff(messages.slice(turns[0], turns[count]), count, noteChars)] : [];
  const rest = lean.slice(turns[count]);
  const fitted = [...head, ...note, ...rest];
  if (sizeOf(fitted) <= limit) return fitted;
  const share = (room - sizeOf([...note, ...rest.filter(({ role }) => role === "assistant")])) / rest.length;
  return [...head, ...note, ...rest.map((message) => cut(message, Math.max(SHORTEST_CUT_CHARS, Math.floor(share))))];
}
