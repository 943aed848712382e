/** Takes the chat to the next of `chat_fallbacks` when its model is out of quota or credit, after Pi's own retries. */
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { isDisabled, nameOf } from "../../agent/routing/catalog.ts";
import { promptsOf } from "../../agent/templates.ts";
import { classify } from "../../core/provider-faults.ts";
import { surroundingsOf, tell } from "./surroundings.ts";

const prompt = promptsOf<{ "fell-back": never }>("machine/guards");

export function fallbackExtension(pi: ExtensionAPI): void {
  /** Since the user last wrote. Each model gets one try, so this ends. */
  const spent = new Set<string>();
  pi.on("before_agent_start", () => spent.clear());
  pi.on("agent_before_settle", async ({ outcome, entries }, context) => {
    const { model, modelRegistry, sessionManager, cwd } = context;
    const preferences = outcome === "error" && surroundingsOf(cwd).preferences();
    if (!preferences || !model) return undefined;
    const last = sessionManager.getBranch().findLast((entry) => entry.type === "message")?.message;
    const message = (last?.role === "assistant" && last.errorMessage) || "";
    const status = Number(/^\d{3}\b/.exec(message)?.[0]) || undefined;
    const { kind } = classify({ status, headers: {}, message, isOverflow: false }, Date.now());
    if (kind !== "limit" && kind !== "billing") return undefined;
    spent.add(nameOf(model));
    const next = preferences.chat_fallbacks
      .flatMap((name) => modelRegistry.getAvailable().filter((other) => nameOf(other) === name))
      .find((other) => !spent.has(nameOf(other)) && !isDisabled(preferences, other.provider));
    if (!next || !(await pi.setModel(next))) return undefined;
    tell(context, `${nameOf(model)} has hit a limit. Going on with ${nameOf(next)}; /model goes back.`, "warning");
    const content = prompt("fell-back");
    const note = { type: "custom_message", customType: "gsd-fallback", content, display: false } as const;
    return { entries: [...entries, note], continue: true };
  });
}
