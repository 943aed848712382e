/** Where the tools that run in gsd's own process may connect. */
import type { LookupAddress } from "node:dns";
import { lookup } from "node:dns/promises";
import ipaddr from "ipaddr.js";
import type { Preferences } from "../config/settings/table.ts";

export type Refusal = "not-http" | "not-allowed" | "private";

/** An IPv4 address written as IPv6 counts as itself. */
export function reachOf(address: string): "public" | "loopback" | "private" {
  const range = ipaddr.process(address).range();
  if (range === "loopback") return "loopback";
  return range === "unicast" && !/^::[\da-f.:]*$/i.test(ipaddr.process(address).toString()) ? "public" : "private";
}

/** Whether a list of `host`, `host:port` and `*.domain` has the URL's host. */
export function listsHost(patterns: string[], { hostname, port, protocol }: URL): boolean {
  const names = [hostname, `${hostname}:${port || (protocol === "https:" ? 443 : 80)}`];
  return patterns
    .map((pattern) => pattern.trim().toLowerCase())
    .some((pattern) =>
      names.some((name) => (pattern.startsWith("*.") ? name.endsWith(pattern.slice(1)) : name === pattern)),
    );
}

export const isOffList = (url: URL, { "sandbox.allowed_domains": allowed }: Preferences): boolean =>
  allowed !== undefined && !listsHost(allowed, url);

/**
 * Why a URL may not be opened, or the addresses that were judged. There are none if the name does not resolve here,
 * as behind a proxy.
 */
export async function judge(
  url: URL,
  preferences: Preferences,
  allowsLoopback = false,
): Promise<Refusal | LookupAddress[]> {
  if (url.protocol !== "http:" && url.protocol !== "https:") return "not-http";
  const name = url.hostname.replace(/^\[|\]$/g, "");
  const isLocalName = /(^|\.)localhost\.?$/.test(name) || (ipaddr.isValid(name) && reachOf(name) === "loopback");
  if (isOffList(url, preferences) && !(allowsLoopback && isLocalName)) return "not-allowed";
  const addresses = await lookup(isLocalName && !ipaddr.isValid(name) ? "localhost" : name, { all: true }).catch(
    () => [],
  );
  const isOpen = ({ address }: LookupAddress): boolean =>
    reachOf(address) === "public" || (allowsLoopback && reachOf(address) === "loopback");
  return addresses.every(isOpen) || listsHost(preferences["sandbox.allow_private_hosts"], url) ? addresses : "private";
}
