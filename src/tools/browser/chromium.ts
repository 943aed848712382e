/**
 * Chromium runs in the session's shell, so that it shares the sandbox, the network and the end of the session's
 * servers. It is spoken to through two named pipes, as a debugging port would be open to every local program.
 */

import { randomUUID } from "node:crypto";
import { constants, openSync } from "node:fs";
import { Socket } from "node:net";
import { join } from "node:path";
import { type Browser, type ConnectOverCDPTransport, chromium } from "playwright-core";
import type { Host } from "../../agent/toolbox.ts";
import { messageOf } from "../../core/text.ts";
import { shellWord } from "../../guard/shell-words.ts";
import { findChromium } from "./find.ts";
import { prompt } from "./prompts.ts";
import { type Admits, startProxy } from "./proxy.ts";

const START_MS = 60_000;

const FLAGS =
  `--headless --remote-debugging-pipe --no-first-run --no-default-browser-check --no-startup-window --mute-audio
  --hide-scrollbars --disable-gpu --disable-dev-shm-usage --disable-extensions --disable-sync --disable-breakpad
  --disable-background-networking --disable-component-update --disable-back-forward-cache --disable-popup-blocking
  --disable-background-timer-throttling --disable-renderer-backgrounding --disable-backgrounding-occluded-windows
  --password-store=basic --use-mock-keychain --force-color-profile=srgb`.split(/\s+/);

/** Opened for both directions, a named pipe does not wait for its other end. */
const pipeAt = (path: string, readable: boolean): Socket =>
  new Socket({ fd: openSync(path, constants.O_RDWR | constants.O_NONBLOCK), readable, writable: !readable });

export async function startChromium(host: Host, admits: Admits): Promise<Browser> {
  const { shell, commands, preferences, signal, cwd } = host;
  const folder = join(shell.folder, `browser-${randomUUID()}`);
  const inside = (name: string): string => shellWord(join(folder, name));
  const made = await shell.run(`mkdir ${inside("")} && mkfifo ${inside("in")} ${inside("out")}`, START_MS, signal);
  if (made.code !== 0) throw new Error(prompt("no-start", { why: made.output }));
  const [input, output] = [pipeAt(join(folder, "in"), false), pipeAt(join(folder, "out"), true)];
  const stop = new AbortController();
  const ending = AbortSignal.any([signal, stop.signal]);
  // A sandbox with a network of its own confines every connection already, and could not reach the proxy.
  const flags = [
    ...FLAGS,
    ...(preferences["sandbox.allowed_domains"] ? [] : await startProxy(admits, preferences, ending)),
  ];
  // Chromium's own sandbox cannot start inside ours, or as root.
  if (commands.isSandboxed || process.getuid?.() === 0) flags.push("--no-sandbox");
  const program = [findChromium(preferences) ?? "chromium", ...flags].map(shellWord).join(" ");
  const line = `XDG_CONFIG_HOME=${inside("config")} ${program} --user-data-dir=${inside("profile")}`;
  const running = await shell.start(`${line} 3<${inside("in")} 4>${inside("out")}`, ending);
  const transport: ConnectOverCDPTransport = {
    send: (message) => void input.write(`${JSON.stringify(message)}\0`),
    close: () => stop.abort(),
  };
  let pending = "";
  output.setEncoding("utf8").on("data", (chunk: string) => {
    const [first = "", ...rest] = chunk.split("\0");
    const messages = [pending + first, ...rest];
    pending = messages.pop() ?? "";
    // Playwright expects each message in a task of its own.
    for (const message of messages) setImmediate(() => transport.onmessage?.(JSON.parse(message)));
  });
  for (const pipe of [input, output]) pipe.on("error", () => stop.abort());
  void running.ended.then(() => {
    stop.abort();
    input.destroy();
    output.destroy();
    transport.onclose?.();
  });
  try {
    return await chromium.connectOverCDP(transport, { timeout: START_MS, isLocal: true });
  } catch (error) {
    stop.abort();
    throw new Error(
      prompt("no-start", { why: (await commands.tidy(running.read(2000).output, cwd)) || messageOf(error) }),
    );
  }
}
