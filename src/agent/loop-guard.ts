/** Refuses the tool calls with which a model goes round in circles. All that it knows is in the transcript. */
import { isDeepStrictEqual } from "node:util";
import { contentText, type Message, type ToolCall, type ToolResultMessage } from "@earendil-works/pi-ai";
import type { Preferences } from "../config/settings/table.ts";
import { filesPrompt } from "./files-prompts.ts";
import { callsOf, resultsOf } from "./habits.ts";
import { prompt } from "./prompts.ts";

/** Tools that ordinary work calls many times in a row. */
const REPEATABLE = ["read", "write", "edit", "bash", "search"];
const MOST_REFUSALS = 3;

/** Whether the last `count` results are all of this very call, and all say the same. */
function repeats(messages: Message[], call: ToolCall, count: number): boolean {
  const calls = new Map(messages.flatMap(callsOf).map((made) => [made.id, made]));
  const last = resultsOf(messages)
    .filter(({ content }) => contentText(content) !== prompt("repeated"))
    .slice(-count);
  const isSame = ({ toolCallId, content }: ToolResultMessage): boolean => {
    const made = calls.get(toolCallId);
    return made?.name === call.name && isDeepStrictEqual([made.arguments, content], [call.arguments, last[0]?.content]);
  };
  return last.length === count && last.every(isSame);
}

const mostRepeats = (preferences: Preferences): number =>
  preferences["tool_call_loop_guard.enabled"] && preferences["tool_call_loop_guard.identical_args.enabled"]
    ? preferences["tool_call_loop_guard.identical_args.max_consecutive_calls"]
    : Infinity;

/** Whether the model goes on with a call that it was told to leave. */
export function isCircling(preferences: Preferences, messages: Message[]): boolean {
  const last = resultsOf(messages).slice(-MOST_REFUSALS);
  if (last.filter(({ content }) => contentText(content) === prompt("repeated")).length === MOST_REFUSALS) return true;
  // Pi rejects a call to an unknown tool, or with invalid arguments, before `loopRefusal` is asked.
  const call = messages.flatMap(callsOf).at(-1);
  if (!call || !last.every(({ isError }) => isError)) return false;
  return repeats(messages, call, mostRepeats(preferences) + MOST_REFUSALS);
}

/** What to answer in place of running `call`, if it is one too many. */
export function loopRefusal(preferences: Preferences, messages: Message[], call: ToolCall): string | undefined {
  if (!preferences["tool_call_loop_guard.enabled"]) return undefined;
  if (repeats(messages, call, mostRepeats(preferences))) return prompt("repeated");

  const results = resultsOf(messages);
  const usual = preferences["tool_call_loop_guard.repeated_tool.default_cap"];
  const repeatable = preferences["tool_call_loop_guard.repeated_tool.repeatable_cap"];
  const isGuarded =
    (preferences["tool_call_loop_guard.repeated_tool.enabled"] ?? Boolean(usual ?? repeatable)) &&
    !preferences["tool_call_loop_guard.repeated_tool.exempt_tools"].includes(call.name);
  const count = REPEATABLE.includes(call.name) ? (repeatable ?? 15) : (usual ?? 6);
  const streak = results.length - 1 - results.findLastIndex(({ toolName }) => toolName !== call.name);
  return isGuarded && streak >= count ? filesPrompt("same-tool", { tool: call.name, count }) : undefined;
}
