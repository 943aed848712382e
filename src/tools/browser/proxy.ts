/**
 * Chromium tells a debugger of its requests, but not of a worker's WebSockets or of WebRTC. So its connections go
 * through this proxy, which also connects to the very addresses that it judged.
 */
import { once } from "node:events";
import type { AddressInfo, LookupFunction } from "node:net";
import { createHttpProxyServer } from "@anthropic-ai/sandbox-runtime/dist/sandbox/http-proxy.js";
import { resolveParentProxy } from "@anthropic-ai/sandbox-runtime/dist/sandbox/parent-proxy.js";
import type { Preferences } from "../../config/settings/table.ts";
import { judge } from "../../guard/addresses.ts";

export type Admits = (address: string) => Promise<boolean>;

/** Gives the flags that make Chromium use it. */
export async function startProxy(admits: Admits, preferences: Preferences, signal: AbortSignal): Promise<string[]> {
  const addressOf = (host: string, port: number): string => `http://${host.includes(":") ? `[${host}]` : host}:${port}`;
  const lookupFor =
    (port: number): LookupFunction =>
    async (host, _options, done) => {
      const url = URL.parse(addressOf(host, port));
      const judged = url ? await judge(url, preferences, true) : [];
      const addresses = typeof judged === "string" ? [] : judged;
      done(addresses.length > 0 ? null : new Error(`${host} was not found`), addresses);
    };
  const filter = (port: number, host: string): Promise<boolean> => admits(addressOf(host, port));
  const server = createHttpProxyServer({ filter, lookupFor, parentProxy: resolveParentProxy() });
  await once(server.listen({ host: "127.0.0.1", port: 0, signal }), "listening", { signal });
  return [
    `--proxy-server=127.0.0.1:${(server.address() as AddressInfo).port}`,
    // Loopback is open anyway. The first rule drops Chromium's own exceptions, which take in link-local addresses.
    "--proxy-bypass-list=<-loopback>;localhost;*.localhost;127.0.0.0/8;[::1]",
    // Chrome and its headless shell each have a name for this.
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
  ];
}
