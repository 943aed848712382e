import { type AgentEvent, type AgentTool, runAgentLoopContinue } from "@earendil-works/pi-agent-core";
import {
  type AssistantMessage,
  clampThinkingLevel,
  isContextOverflow,
  type Message,
  type ToolCall,
  toToolDeclaration,
} from "@earendil-works/pi-ai";
import type { ModelRuntime } from "@earendil-works/pi-coding-agent";
import { AwakeTimer } from "../checks/awake.ts";
import { classify, type Fault } from "../core/provider-faults.ts";
import { duration } from "../core/text.ts";
import { isExpiredAwsLogin, tierFields } from "./endpoints.ts";
import type { Route } from "./models.ts";
import { declareInPlace } from "./toolbox.ts";

export interface TurnRequest {
  runtime: Pick<ModelRuntime, "streamSimple">;
  route: Route;
  system: string;
  tools: AgentTool[];
  messages: Message[];
  sessionId: string;
  /** The same for all sessions that share a prefix. */
  cacheKey: string;
  serviceTier: string | undefined;
  idleMs: number;
  signal: AbortSignal;
  /** Why a call must not run. */
  veto(call: ToolCall): string | undefined;
  onEvent(event: AgentEvent): Promise<void>;
}

export const isWhole = ({ stopReason }: AssistantMessage): boolean =>
  stopReason !== "error" && stopReason !== "aborted";

/** One request and the tool calls that it asks for. Nothing of a reply that broke off is run. */
export async function takeTurn(request: TurnRequest): Promise<{ fault: Fault; message: string } | undefined> {
  const { runtime, route, tools, idleMs, cacheKey } = request;
  const silence = new AbortController();
  const idle = new AwakeTimer(idleMs, () => silence.abort());
  const thinking = clampThinkingLevel(route.model, route.thinking);
  const { first, messages } = declareInPlace(tools, request.messages);
  const system: Message = {
    role: "system",
    content: request.system,
    toolsAdded: first.map(toToolDeclaration),
    timestamp: 0,
  };
  let response: { status?: number; headers: Record<string, string> } = { headers: {} };
  let reply: AssistantMessage | undefined;
  try {
    await runAgentLoopContinue(
      { messages: [system, ...messages], tools },
      {
        model: route.model,
        reasoning: thinking === "off" ? undefined : thinking,
        sessionId: request.sessionId,
        maxRetries: 0,
        timeoutMs: 2 ** 31 - 1,
        toolExecution: "sequential",
        convertToLlm: (messages) => messages as Message[],
        onPayload: (payload) => ({
          ...(payload as object),
          ...((payload as { prompt_cache_key?: string }).prompt_cache_key && { prompt_cache_key: cacheKey }),
          ...tierFields(route.model, request.serviceTier),
        }),
        onResponse: (received) => {
          response = received;
        },
        beforeToolCall: async ({ toolCall }) => {
          const reason = request.veto(toolCall);
          return reason ? { block: true, reason } : undefined;
        },
        finishTurn: () => ({ action: "end" }),
      },
      (event) => {
        idle.restart();
        if (event.type === "message_end" && event.message.role === "assistant") {
          idle.stop();
          reply = event.message;
        }
        return request.onEvent(event);
      },
      AbortSignal.any([request.signal, silence.signal]),
      (model, context, options) => runtime.streamSimple(model, context, options),
    );
  } finally {
    idle.stop();
  }
  if (!reply || isWhole(reply) || request.signal.aborted) return undefined;
  if (silence.signal.aborted) return { fault: { kind: "transient" }, message: `No reply for ${duration(idleMs)}.` };
  const message = reply.errorMessage ?? "The request failed.";
  if (isExpiredAwsLogin(route.model, message)) return { fault: { kind: "login" }, message };
  return { fault: classify({ ...response, message, isOverflow: isContextOverflow(reply) }, Date.now()), message };
}
