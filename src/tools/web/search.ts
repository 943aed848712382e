import { calculateCost, contentText, type Usage } from "@earendil-works/pi-ai";
import type { Host } from "../../agent/toolbox.ts";
import { TOOL_KEYS, toolKey } from "../../config/tool-keys.ts";
import { charged } from "../../core/budget.ts";
import { headOf } from "../../core/ids.ts";
import { clip, messageOf, oneLine } from "../../core/text.ts";
import { untrusted } from "../untrusted.ts";
import { type Caller, callService } from "./http.ts";
import { prompt } from "./prompts.ts";

const GEMINI_MODEL = "gemini-flash-latest";

export interface Query {
  query: string;
  count?: number;
  since?: "day" | "week" | "month" | "year";
}

interface Found {
  answer?: string;
  hits: { title?: string; url?: string; text?: string }[];
  usage?: Usage;
}

type Engine = (query: Query & { count: number }, caller: Caller, host: Host) => Promise<Found>;

type Listed = { title: string; url: string; description?: string; content?: string }[];

/** Each of these services lists its results under one of three keys. */
async function listing(...call: Parameters<typeof callService>): Promise<Found> {
  const reply: { results?: Listed; web?: { results?: Listed }; data?: { web?: Listed } } = JSON.parse(
    await callService(...call),
  );
  const results = reply.results ?? reply.web?.results ?? reply.data?.web ?? [];
  return {
    hits: results.map(({ title, url, description, content }) => ({ title, url, text: content ?? description })),
  };
}

const brave: Engine = ({ query, count, since }, caller) => {
  const search = new URLSearchParams({ q: query, count: String(count), text_decorations: "false" });
  if (since) search.set("freshness", `p${since[0]}`);
  return listing("brave", `/res/v1/web/search?${search}`, caller);
};

const tavily: Engine = ({ query, count, since }, caller) =>
  listing("tavily", "/search", caller, { query, max_results: count, time_range: since });

const firecrawl: Engine = ({ query, count, since }, caller) =>
  listing("firecrawl", "/v2/search", caller, { query, limit: count, tbs: since && `qdr:${since[0]}` });

const ollama_search: Engine = ({ query, count }, caller) =>
  listing("ollama_search", "/api/web_search", caller, { query, max_results: Math.min(count, 10) });

function record({ store: { attempts }, unit: { id } }: Host, model: string, { cost, ...tokens }: Usage): void {
  const unit = { type: "web-search", id: `${headOf(id)}/search` };
  attempts.record(attempts.resume(unit, "Search the web"), model, charged({ ...tokens, cost: cost.total }), "");
  attempts.close(unit, "accepted");
}

/** Anthropic's own search, by the session's model and with its login. Undefined for any other provider's model. */
async function native({ query, since }: Query, { signal }: Caller, host: Host): Promise<Found | undefined> {
  const [name = "", id] = /^anthropic\/(.+)/.exec(host.model() ?? "") ?? [];
  const { models, services } = await host.runner();
  const model = id && models.runtime.getModel("anthropic", id);
  if (!model) return undefined;
  services.checkBudget();
  const messages = [{ role: "user" as const, content: prompt("ask", { query, since }), timestamp: Date.now() }];
  const tools = [{ type: "web_search_20250305", name: "web_search", max_uses: 3 }];
  const onPayload = (payload: unknown): object => ({ ...(payload as object), tools });
  const options = { signal, onPayload };
  const { content, usage, errorMessage } = await models.runtime.completeSimple(model, { messages }, options);
  record(host, name, usage);
  if (errorMessage) throw new Error(prompt("failed", { who: "Anthropic", why: errorMessage }));
  return { answer: contentText(content), hits: [], usage };
}

interface GeminiReply {
  candidates?: {
    content?: { parts?: { text?: string }[] };
    groundingMetadata?: { groundingChunks?: { web?: { uri: string; title: string } }[] };
  }[];
  usageMetadata?: { promptTokenCount?: number; toolUsePromptTokenCount?: number; totalTokenCount?: number };
}

/** This one is a model, so its tokens count against the budget. */
const google: Engine = async ({ query, count, since }, caller, host) => {
  const { models, services } = await host.runner();
  services.checkBudget();
  const body = { contents: [{ parts: [{ text: prompt("ask", { query, since }) }] }], tools: [{ google_search: {} }] };
  const { candidates: [{ content, groundingMetadata } = {}] = [], usageMetadata }: GeminiReply = JSON.parse(
    await callService("google", `/v1beta/models/${GEMINI_MODEL}:generateContent`, caller, body),
  );
  const input = (usageMetadata?.promptTokenCount ?? 0) + (usageMetadata?.toolUsePromptTokenCount ?? 0);
  const totalTokens = usageMetadata?.totalTokenCount ?? input;
  const tokens = { input, output: totalTokens - input, cacheRead: 0, cacheWrite: 0 };
  const usage = { ...tokens, totalTokens, cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, total: 0 } };
  const model = models.runtime.getModel("google", GEMINI_MODEL);
  if (model) calculateCost(model, usage);
  record(host, `google/${GEMINI_MODEL}`, usage);
  const sources = (groundingMetadata?.groundingChunks ?? []).slice(0, count);
  return {
    answer: content?.parts?.map(({ text = "" }) => text).join(""),
    hits: sources.map(({ web }) => ({ title: web?.title, url: web?.uri })),
    usage,
  };
};

const ENGINES = { tavily, brave, google, firecrawl, ollama_search };
type Name = keyof typeof ENGINES;

/** Asks the chosen provider. With none chosen, each that has a key is tried until one answers. */
export async function search(query: Query, caller: Caller, host: Host): Promise<{ text: string; usage?: Usage }> {
  const chosen = caller.preferences.search_provider.replace("gemini", "google").replace("ollama", "ollama_search");
  const own = chosen === "native" && (await native(query, caller, host));
  if (own) return { text: untrusted("anthropic", own.answer ?? ""), usage: own.usage };
  const wanted = (chosen in ENGINES ? [chosen] : Object.keys(ENGINES)) as Name[];
  const failures: string[] = [];
  for (const name of wanted.filter((each) => toolKey(each))) {
    try {
      const { answer, hits, usage } = await ENGINES[name]({ ...query, count: query.count ?? 5 }, caller, host);
      const entries = hits.map(({ title, url, text = "" }) => `${title}\n${url}\n${clip(oneLine(text), 600)}`.trim());
      const text = [answer, ...entries].filter(Boolean).join("\n\n");
      return { text: text ? untrusted(name, text) : prompt("nothing"), usage };
    } catch (error) {
      caller.signal.throwIfAborted();
      failures.push(messageOf(error));
    }
  }
  const variables = wanted.map((name) => TOOL_KEYS[name].variable).join(" or ");
  throw new Error(failures.join("\n") || prompt("no-key", { variables }));
}
