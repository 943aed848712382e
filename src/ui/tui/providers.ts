/** The preferences about providers, and what particular providers need, in the chat. */
import { setTimeout as sleep } from "node:timers/promises";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { isExpiredAwsLogin, isOllama, ollamaWindow, refreshAws, tierFields } from "../../agent/endpoints.ts";
import { memoryPrompt } from "../../agent/recall.ts";
import { isDisabled, nameOf, standIn } from "../../agent/routing/catalog.ts";
import type { Preferences } from "../../config/settings/table.ts";
import { surroundingsOf, tell } from "./surroundings.ts";

/** Pi's prompt and tools leave next to nothing of a smaller window. */
const SMALLEST_USEFUL_TOKENS = 16_000;

const say = (context: ExtensionContext, text: string): void => tell(context, text, "warning");

export function providersExtension(pi: ExtensionAPI): void {
  let preferences: Preferences | undefined;
  let askedAt = Number.NEGATIVE_INFINITY;
  let hasRenewed = false;
  const windows = new Map<string, number>();

  const isBarred = (model: { provider: string } | undefined): boolean =>
    Boolean(model && preferences && isDisabled(preferences, model.provider));

  pi.on("input", async (_, context) => {
    preferences = surroundingsOf(context.cwd).preferences();
    const { model, modelRegistry } = context;
    if (!model || !isBarred(model)) return undefined;
    const other = standIn(modelRegistry.getAvailable().filter((one) => !isBarred(one)));
    const isSwitched = other !== undefined && (await pi.setModel(other));
    const outcome = isSwitched ? `Using ${nameOf(other)} instead.` : "Nothing was sent. Log in to another with /login.";
    say(context, `disabled_model_providers names ${model.provider}. ${outcome}`);
    if (!isSwitched && !context.hasUI) process.exit(1);
    return isSwitched ? undefined : { action: "handled" };
  });
  pi.on("before_agent_start", async (_, context) => {
    const { model, modelRegistry } = context;
    hasRenewed = false;
    if (!model) return;
    if (isOllama(model) && !windows.has(nameOf(model))) {
      const tokens = await ollamaWindow(model, await modelRegistry.getApiKeyForProvider(model.provider));
      if (tokens) windows.set(nameOf(model), tokens);
      if (tokens && tokens < SMALLEST_USEFUL_TOKENS) {
        say(
          context,
          `Ollama gives ${model.id} only ${tokens} tokens. Start it with OLLAMA_CONTEXT_LENGTH=64000 or more.`,
        );
      }
    }
    const hard = windows.get(nameOf(model));
    // Pi's footer and compaction read the window from here.
    model.contextWindow = Math.min(
      preferences?.context_window_override ?? hard ?? model.contextWindow,
      hard ?? Infinity,
    );
  });
  pi.on("before_provider_request", async ({ payload }, { model, signal }) => {
    const waitMs = askedAt + (preferences?.min_request_interval_ms ?? 0) - performance.now();
    if (waitMs > 0) await sleep(waitMs, undefined, { signal });
    askedAt = performance.now();
    return model && { ...(payload as object), ...tierFields(model, preferences?.service_tier) };
  });
  pi.on("agent_before_settle", async ({ outcome, entries }, context) => {
    const { model, sessionManager } = context;
    if (outcome !== "error" || hasRenewed || !model) return undefined;
    const last = sessionManager.getBranch().findLast((entry) => entry.type === "message")?.message;
    if (last?.role !== "assistant" || !isExpiredAwsLogin(model, last.errorMessage ?? "")) return undefined;
    hasRenewed = true;
    if (!(await refreshAws((text) => say(context, text), context.signal))) return undefined;
    const note = {
      type: "custom_message",
      customType: "gsd-login",
      content: memoryPrompt("renewed"),
      display: false,
    } as const;
    return { entries: [...entries, note], continue: true };
  });
}
