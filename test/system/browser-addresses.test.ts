// Needs Chromium. Every server is on loopback, which counts here as any other private address does.
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { createServer } from "node:net";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { findChromium } from "../../src/tools/browser/find.ts";
import { put, temporaryFolder } from "../support/project.ts";
import { openKits, standIn } from "../support/tools.ts";

vi.mock("../../src/guard/addresses.ts", async (original) => {
  const real = await original();
  return { ...real, judge: (url, preferences) => real.judge(url, preferences, false) };
});

/** A page on an allowed host, and `run`, which gives the value of a script in it. */
async function openSite(answer = () => undefined) {
  const site = await standIn((request) => answer(request) ?? "<h1>Open</h1>");
  // Loopback would otherwise pass the proxy by.
  const chromium = join(temporaryFolder(), "chromium");
  put(chromium, `#!/bin/sh\nexec ${findChromium({})} "$@" '--proxy-bypass-list=<-loopback>'\n`);
  const preferences = {
    "browser.path": chromium,
    "sandbox.allow_private_hosts": [site.host, `localhost:${site.port}`],
  };
  const { use } = await openKits(["browser"], { preferences });
  expect(await use("browser_open", { url: site.url })).toContain('heading "Open"');
  return { site, use, run: (value) => use("browser_read", { what: "evaluate", value }) };
}

const socketTo = (host, path) => `new Promise((done) => { new WebSocket("ws://${host}/${path}").onclose = done })`;

test("neither a redirect nor a WebSocket, a worker's included, takes the browser to a private address", async () => {
  const closed = await standIn(() => "Private");
  const moves = { "/away": closed.url, "/moved": "/" };
  const { site, use, run } = await openSite(({ path }) => moves[path] && [302, { location: moves[path] }, ""]);
  expect(await use("browser_open", { url: `localhost:${site.port}/moved` })).toContain('heading "Open"');
  const both = (path) => `Promise.all([${socketTo(site.host, path)}, ${socketTo(closed.host, path)}])`;
  await run(`${both("page")}.then(() => 1)`);
  const worker = JSON.stringify(`${both("worker")}.then(() => postMessage(1))`);
  await run(`new Promise((done) => { new Worker(URL.createObjectURL(new Blob([${worker}]))).onmessage = done })`);
  expect(site.requests.map(({ path }) => path)).toEqual(expect.arrayContaining(["/page", "/worker"]));
  expect(await run(`fetch("/away", { mode: "no-cors" }).catch(() => "failed")`)).toContain('"failed"');
  expect(await use("browser_open", { url: `${site.url}/away` })).toMatch(/^ERROR.*has a private address/s);
  expect(closed.requests).toEqual([]);
});

test("WebRTC reaches no private address, by UDP or by TCP", async () => {
  const reached = [];
  const udp = createSocket("udp4", () => reached.push("udp")).bind(0, "127.0.0.1");
  const tcp = createServer((socket) => reached.push("tcp") && socket.destroy()).listen(0, "127.0.0.1");
  await Promise.all([once(udp, "listening"), once(tcp, "listening")]);
  onTestFinished(() => void [udp.close(), tcp.close()]);
  const urls = [`stun:127.0.0.1:${udp.address().port}`, `turn:127.0.0.1:${tcp.address().port}?transport=tcp`];
  const { run } = await openSite();
  const state = await run(`new Promise((done) => {
    const peer = new RTCPeerConnection({ iceServers: [{ urls: ${JSON.stringify(urls)}, username: "a", credential: "b" }] });
    peer.onicegatheringstatechange = () => peer.iceGatheringState === "complete" && done("gathered");
    peer.createDataChannel("data");
    peer.setLocalDescription();
  })`);
  expect(state).toContain('"gathered"');
  expect(reached).toEqual([]);
});
