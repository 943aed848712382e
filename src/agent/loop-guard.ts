/** Refuses the tool calls with which a model goes round in circles. All that it knows is in the transcript. */
import { isDeepStrictEqual } from "node:util";
import { contentText, type Message, type ToolCall } from "@earendil-works/pi-ai";
import type { Preferences } from "../config/settings/table.ts";
import { filesPrompt } from "./files-prompts.ts";
import { callsOf } from "./habits.ts";
import { prompt } from "./prompts.ts";

/** Tools that ordinary work calls many times in a row. */
const REPEATABLE = ["read", "write", "edit", "bash", "search"];

/** What to answer in place of running `call`, if it is one too many. */
export function loopRefusal(preferences: Preferences, messages: Message[], call: ToolCall): string | undefined {
  if (!preferences["tool_call_loop_guard.enabled"]) return undefined;
  const calls = new Map(messages.flatMap(callsOf).map((made) => [made.id, made]));
  const results = messages.filter((message) => message.role === "toolResult");

  const most = preferences["tool_call_loop_guard.identical_args.max_consecutive_calls"];
  const last = results.filter(({ content }) => contentText(content) !== prompt("repeated")).slice(-most);
  const isRepeat = last.every(({ toolCallId, content }) => {
    const made = calls.get(toolCallId);
    return made?.name === call.name && isDeepStrictEqual([made.arguments, content], [call.arguments, last[0]?.content]);
  });
  if (preferences["tool_call_loop_guard.identical_args.enabled"] && last.length === most && isRepeat)
    return prompt("repeated");

  const usual = preferences["tool_call_loop_guard.repeated_tool.default_cap"];
  const repeatable = preferences["tool_call_loop_guard.repeated_tool.repeatable_cap"];
  const isGuarded =
    (preferences["tool_call_loop_guard.repeated_tool.enabled"] ?? Boolean(usual ?? repeatable)) &&
    !preferences["tool_call_loop_guard.repeated_tool.exempt_tools"].includes(call.name);
  const count = REPEATABLE.includes(call.name) ? (repeatable ?? 15) : (usual ?? 6);
  const streak = results.length - 1 - results.findLastIndex(({ toolName }) => toolName !== call.name);
  return isGuarded && streak >= count ? filesPrompt("same-tool", { tool: call.name, count }) : undefined;
}
