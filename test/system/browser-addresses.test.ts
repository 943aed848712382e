// Needs Chromium. Both servers are on loopback, which counts here as any other private address does.
import { expect, test, vi } from "vitest";
import { openKits, standIn } from "../support/tools.ts";

vi.mock("../../src/guard/addresses.ts", async (original) => {
  const real = await original();
  return { ...real, judge: (url, preferences) => real.judge(url, preferences, false) };
});

test("neither a redirect nor a WebSocket takes the browser to a private address", async () => {
  const closed = await standIn(() => "Private");
  const moves = { "/away": closed.url, "/moved": "/" };
  const site = await standIn(({ path }) => (moves[path] ? [302, { location: moves[path] }, ""] : "<h1>Open</h1>"));
  const { use } = await openKits(["browser"], { preferences: { "sandbox.allow_private_hosts": [site.host] } });
  expect(await use("browser_open", { url: `${site.url}/moved` })).toContain('heading "Open"');
  const ended = (host) => `new Promise((done) => { new WebSocket("ws://${host}/socket").onclose = done })`;
  const value = `Promise.allSettled([${ended(site.host)}, ${ended(closed.host)}, fetch("/away", { mode: "no-cors" })])
    .then((all) => all.map(({ status }) => status))`;
  expect(await use("browser_read", { what: "evaluate", value })).toContain('["fulfilled","fulfilled","rejected"]');
  expect(site.requests.map(({ path }) => path)).toContain("/socket");
  expect(await use("browser_open", { url: `${site.url}/away` })).toMatch(/^ERROR.*has a private address/s);
  expect(closed.requests).toEqual([]);
});
