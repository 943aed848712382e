/** What a run's requests would cost at a provider that caches prompts by their prefix. */
import { hash } from "node:crypto";
import { calculateCost } from "@earendil-works/pi-ai";
import { getBuiltinModel } from "@earendil-works/pi-ai/providers/all";
import type { ChatMessage } from "../src/demo/chat-server.ts";

const CHARS_PER_TOKEN = 4;
/** Providers cache no shorter prefix. */
const LEAST_CACHED = 1024;

/** Pi's catalogue holds the providers' published prices. */
export const PRICED = {
  Anthropic: getBuiltinModel("anthropic", "claude-sonnet-4-6"),
  OpenAI: getBuiltinModel("openai", "gpt-5.5"),
  Google: getBuiltinModel("google", "gemini-3.1-pro-preview"),
};

const tokensIn = (text: string): number => text.length / CHARS_PER_TOKEN;

export class Bill {
  private readonly turns: { cached: number; fresh: number; output: number }[] = [];
  private readonly prefixes = new Set<string>();

  /** Called when the reply is sent, as only then can a later request read this one from the cache. */
  add({ tools, messages }: { tools?: unknown; messages: ChatMessage[] }, reply: unknown): void {
    let [prefix, cached, total] = ["", 0, 0];
    for (const part of [tools ?? [], ...messages].map((each) => JSON.stringify(each))) {
      prefix = hash("sha1", prefix + part);
      total += tokensIn(part);
      if (this.prefixes.has(prefix) && total >= LEAST_CACHED) cached = total;
      this.prefixes.add(prefix);
    }
    this.turns.push({ cached, fresh: total - cached, output: tokensIn(JSON.stringify(reply)) });
  }

  get tokens(): number {
    return this.turns.reduce((sum, { cached, fresh, output }) => sum + cached + fresh + output, 0);
  }

  dollars(provider: keyof typeof PRICED): number {
    const model = PRICED[provider];
    return this.turns.reduce((sum, { cached, fresh, output }) => {
      const [input, cacheWrite] = model.cost.cacheWrite > 0 ? [0, fresh] : [fresh, 0];
      const cost = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, total: 0 };
      return sum + calculateCost(model, { input, output, cacheRead: cached, cacheWrite, totalTokens: 0, cost }).total;
    }, 0);
  }
}
