/** Requests with a limit of time and size, to pages and to hosted services. */
import type { LookupAddress } from "node:dns";
import type { LookupFunction } from "node:net";
import { Agent, type Dispatcher, EnvHttpProxyAgent, fetch, type RequestInit } from "undici";
import type { Preferences } from "../../config/settings/table.ts";
import { serviceUrl, TOOL_KEYS, type ToolKeyName, toolKey } from "../../config/tool-keys.ts";
import { clip, messageOf, oneLine } from "../../core/text.ts";
import { isOffList, judge, reachOf } from "../../guard/addresses.ts";
import { refused, urlOf } from "../untrusted.ts";
import { prompt } from "./prompts.ts";

const MOST_MEGABYTES = 5;
const MOST_REDIRECTS = 8;
const REQUEST_MS = 60_000;
const PAGE_HEADERS = {
  "user-agent": "Mozilla/5.0 (compatible; gsd)",
  accept: "text/markdown, text/html;q=0.9, text/plain;q=0.8, */*;q=0.5",
};

export interface Caller {
  preferences: Preferences;
  signal: AbortSignal;
}

interface Answer {
  status: number;
  type: string;
  location: string | null;
  text: string;
}

type Admitted = { addresses: LookupAddress[]; isPublic: boolean };

const hasProxy = (): boolean =>
  Object.entries(process.env).some(([name, value]) => value && /^https?_proxy$/i.test(name));

/** Connects to the addresses that were judged, whatever a second look-up would say. */
function pinnedTo(addresses: LookupAddress[]): Dispatcher {
  const lookup: LookupFunction = (name, _options, done) =>
    done(addresses.length > 0 ? null : new Error(`${name} was not found`), addresses);
  return new Agent({ connect: { lookup, autoSelectFamily: true } });
}

/** Follows no redirect. With no dispatcher given, it goes through the user's proxy. */
export async function request(url: URL, init: RequestInit, signal: AbortSignal): Promise<Answer> {
  const { dispatcher = new EnvHttpProxyAgent() } = init;
  try {
    const limited = AbortSignal.any([signal, AbortSignal.timeout(REQUEST_MS)]);
    const { status, headers, body } = await fetch(url, { ...init, dispatcher, redirect: "manual", signal: limited });
    const chunks: Uint8Array[] = [];
    let size = 0;
    for await (const chunk of body ?? []) {
      size += chunk.length;
      if (size > MOST_MEGABYTES * 2 ** 20) throw new Error(prompt("too-large", { megabytes: MOST_MEGABYTES }));
      chunks.push(chunk);
    }
    const type = headers.get("content-type")?.toLowerCase() ?? "";
    const text = new TextDecoder(/charset="?([\w-]+)/.exec(type)?.[1]).decode(Buffer.concat(chunks));
    return { status, type, location: headers.get("location"), text };
  } catch (error) {
    throw new Error(prompt("failed", { who: url.host, why: messageOf((error as Error).cause ?? error) }));
  } finally {
    await dispatcher.destroy();
  }
}

/** The addresses of a URL that may be opened. */
export async function admit(url: URL, { preferences }: Caller): Promise<Admitted> {
  const addresses = await judge(url, preferences);
  if (typeof addresses === "string") throw refused(addresses, url);
  return { addresses, isPublic: addresses.every(({ address }) => reachOf(address) === "public") };
}

/** Every step of a redirect is judged like the first. */
export async function getPage(first: URL, caller: Caller): Promise<Answer & { url: URL; isPublic: boolean }> {
  let url = first;
  for (let step = 0; step <= MOST_REDIRECTS; step++) {
    const { addresses, isPublic } = await admit(url, caller);
    const dispatcher = hasProxy() && isPublic ? undefined : pinnedTo(addresses);
    const answer = await request(url, { headers: PAGE_HEADERS, dispatcher }, caller.signal);
    if (answer.status >= 400) throw new Error(prompt("failed", { who: url.host, why: `HTTP ${answer.status}` }));
    if (answer.status < 300 || !answer.location) return { ...answer, url, isPublic };
    url = urlOf(answer.location, url.href);
  }
  throw new Error(prompt("redirects", { most: MOST_REDIRECTS }));
}

/** The body of a hosted service's reply. With `json` the request is a POST. */
export async function callService(name: ToolKeyName, path: string, caller: Caller, json?: object): Promise<string> {
  const { title, headers: signed } = TOOL_KEYS[name];
  const url = new URL(serviceUrl(name, path));
  if (isOffList(url, caller.preferences)) throw refused("not-allowed", url);
  const key = toolKey(name)?.key;
  const headers = { ...(key && signed(key)), ...(json && { "content-type": "application/json" }) };
  const init = { method: json ? "POST" : "GET", headers, body: JSON.stringify(json) };
  const { status, text } = await request(url, init, caller.signal);
  if (status === 200) return text;
  const said = clip(oneLine(key ? text.replaceAll(key, "…") : text), 300);
  throw new Error(prompt("failed", { who: title, why: `HTTP ${status} ${said}` }));
}
