/** The hosted services that optional tools call, and their keys. */
import { join } from "node:path";
import { UserError } from "../core/stops.ts";
import { messageOf } from "../core/text.ts";
import { agentDir, readText } from "./paths.ts";

export interface ToolKey {
  title: string;
  variable: string;
  purpose: string;
  /** Where a user gets one. */
  signUp: string;
  /** `GSD_<NAME>_URL` replaces it, for a gateway. */
  origin: string;
  headers(key: string): Record<string, string>;
  /** The path of a cheap request that needs a valid key. With `probeBody` it is a POST. */
  probe: string;
  probeBody?: object;
}

const bearer = (key: string): Record<string, string> => ({ authorization: `Bearer ${key}` });

/** By their names in `auth.json`. Gemini's key is that of the model provider `google`. */
export const TOOL_KEYS = {
  brave: {
    title: "Brave Search",
    variable: "BRAVE_API_KEY",
    purpose: "web search",
    signUp: "https://brave.com/search/api",
    origin: "https://api.search.brave.com",
    headers: (key) => ({ "x-subscription-token": key }),
    probe: "/res/v1/web/search?q=test&count=1",
  },
  tavily: {
    title: "Tavily",
    variable: "TAVILY_API_KEY",
    purpose: "web search",
    signUp: "https://app.tavily.com",
    origin: "https://api.tavily.com",
    headers: bearer,
    probe: "/usage",
  },
  google: {
    title: "Gemini",
    variable: "GEMINI_API_KEY",
    purpose: "web search with a written answer",
    signUp: "https://aistudio.google.com/apikey",
    origin: "https://generativelanguage.googleapis.com",
    headers: (key) => ({ "x-goog-api-key": key }),
    probe: "/v1beta/models?pageSize=1",
  },
  firecrawl: {
    title: "Firecrawl",
    variable: "FIRECRAWL_API_KEY",
    purpose: "web search",
    signUp: "https://www.firecrawl.dev",
    origin: "https://api.firecrawl.dev",
    headers: bearer,
    probe: "/v2/team/credit-usage",
  },
  ollama_search: {
    title: "Ollama's web search",
    variable: "OLLAMA_API_KEY",
    purpose: "web search",
    signUp: "https://ollama.com/settings/keys",
    origin: "https://ollama.com",
    headers: bearer,
    probe: "/api/web_search",
    probeBody: { query: "test", max_results: 1 },
  },
  jina: {
    title: "Jina Reader",
    variable: "JINA_API_KEY",
    purpose: "reading PDFs and pages that need JavaScript",
    signUp: "https://jina.ai/reader",
    origin: "https://r.jina.ai",
    headers: bearer,
    probe: "/https://example.com",
  },
  context7: {
    title: "Context7",
    variable: "CONTEXT7_API_KEY",
    purpose: "library documentation, at a higher rate limit",
    signUp: "https://context7.com/dashboard",
    origin: "https://context7.com",
    headers: bearer,
    probe: "/api/v2/libs/search?libraryName=react&query=hooks",
  },
  slack_bot: {
    title: "Slack",
    variable: "SLACK_BOT_TOKEN",
    purpose: "questions in Slack (gsd remote)",
    signUp: "https://api.slack.com/apps",
    origin: "https://slack.com/api",
    headers: bearer,
    probe: "/auth.test",
  },
  discord_bot: {
    title: "Discord",
    variable: "DISCORD_BOT_TOKEN",
    purpose: "questions in Discord (gsd remote)",
    signUp: "https://discord.com/developers/applications",
    origin: "https://discord.com/api/v10",
    headers: (key) => ({ authorization: `Bot ${key}`, "user-agent": "DiscordBot (gsd, 1)" }),
    probe: "/users/@me",
  },
  telegram_bot: {
    title: "Telegram",
    variable: "TELEGRAM_BOT_TOKEN",
    purpose: "questions in Telegram (gsd remote)",
    signUp: "https://t.me/BotFather",
    origin: "https://api.telegram.org",
    headers: () => ({}),
    probe: "/bot{key}/getMe",
  },
} satisfies Record<string, ToolKey>;

export type ToolKeyName = keyof typeof TOOL_KEYS;
export const TOOL_KEY_NAMES = Object.keys(TOOL_KEYS) as ToolKeyName[];

const PROBE_MS = 15_000;

function storedKey(name: ToolKeyName): string | undefined {
  const file = join(agentDir(), "auth.json");
  try {
    const entry = JSON.parse(readText(file)?.trim() || "{}")?.[name];
    return entry?.type === "api_key" && typeof entry.key === "string" ? entry.key : undefined;
  } catch (error) {
    // The parser's message quotes the file, which holds keys.
    if (error instanceof SyntaxError) throw new UserError(`${file} is not valid JSON. Correct it.`);
    throw error;
  }
}

/** From the environment, else from `auth.json`. */
export function toolKey(name: ToolKeyName): { key: string; source: "environment" | "auth.json" } | undefined {
  const given = process.env[TOOL_KEYS[name].variable]?.trim();
  const key = given || storedKey(name)?.trim();
  return key ? { key, source: given ? "environment" : "auth.json" } : undefined;
}

export const serviceUrl = (name: ToolKeyName, path: string): string =>
  (process.env[`GSD_${name.toUpperCase()}_URL`] || TOOL_KEYS[name].origin).replace(/\/$/, "") + path;

/** Asks the service. `unknown` means that it could not be reached, or did not say. */
export async function testToolKey(
  name: ToolKeyName,
  key: string,
): Promise<{ status: "valid" | "invalid" | "unknown"; detail: string }> {
  const { probe, probeBody, headers }: ToolKey = TOOL_KEYS[name];
  try {
    const post = probeBody && { method: "POST", body: JSON.stringify(probeBody) };
    const options = {
      ...post,
      headers: headers(key),
      redirect: "error" as const,
      signal: AbortSignal.timeout(PROBE_MS),
    };
    const response = await fetch(serviceUrl(name, probe.replace("{key}", key)), options);
    const { ok, status } = response;
    // Slack answers a wrong token with 200.
    if (/^{\s*"ok":\s*false/.test(await response.text()) && status < 429)
      return { status: "invalid", detail: "refused" };
    // Gemini answers a wrong key with 400, and Brave with 422.
    const isRefused = [400, 401, 403, 422].includes(status);
    return { status: ok ? "valid" : isRefused ? "invalid" : "unknown", detail: `HTTP ${status}` };
  } catch (error) {
    return { status: "unknown", detail: messageOf((error as Error).cause ?? error).replaceAll(key, "…") };
  }
}
