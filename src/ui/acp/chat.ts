/** An editor's conversation is the ordinary chat, in a process of its own, over `--mode rpc`. */
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { Transform } from "node:stream";
import { type McpServer, RequestError } from "@agentclientprotocol/sdk/unstable";
import { PACKAGE_DIR } from "../../config/paths.ts";
import type { JobEvent } from "../job.ts";

const recordOf = (pairs: { name: string; value: string }[]) =>
  Object.fromEntries(pairs.map(({ name, value }) => [name, value]));

const configOf = (server: McpServer): object =>
  "command" in server
    ? { command: server.command, args: server.args, env: recordOf(server.env) }
    : "url" in server
      ? { url: server.url, headers: recordOf(server.headers) }
      : {};

export class Chat {
  isAlive = true;
  private readonly child;
  private readonly died: Promise<never>;
  private readonly waiting = new Map<unknown, (event: JobEvent) => void>();

  constructor(cwd: string, flags: string[], servers: McpServer[], onEvent: (event: JobEvent) => void) {
    const GSD_EDITOR_MCP = JSON.stringify(
      servers.map((server) => [server.name.replace(/[^\w-]/g, "_"), configOf(server)]),
    );
    const args = [join(PACKAGE_DIR, "bin/gsd.js"), "--mode", "rpc", ...flags];
    this.child = spawn(process.execPath, args, { cwd, env: { ...process.env, GSD_EDITOR_MCP } });
    let stderr = "";
    this.child.stderr.on("data", (chunk) => (stderr = (stderr + chunk).slice(-2000)));
    this.child.stdin.on("error", () => undefined);
    this.died = once(this.child, "close").then(() => {
      this.isAlive = false;
      throw new RequestError(-32603, stderr.trim() || "The chat ended.");
    });
    this.died.catch(() => undefined);
    // Pi leaves two characters unescaped that readline takes for line ends.
    const escaped = new Transform({
      decodeStrings: false,
      transform: (text, _, done) => done(null, text.replaceAll("\u2028", "\\u2028").replaceAll("\u2029", "\\u2029")),
    });
    createInterface({ input: this.child.stdout.setEncoding("utf8").pipe(escaped) }).on("line", (line) => {
      const event: JobEvent = line.startsWith("{") ? JSON.parse(line) : { type: "other" };
      this.waiting.get(event.type === "response" ? event.id : event.type)?.(event);
      onEvent(event);
    });
  }

  /** The next event of this type, or the response with this id. */
  next(key: string): Promise<JobEvent> {
    const arrives = new Promise<JobEvent>((resolve) => this.waiting.set(key, resolve));
    return Promise.race([arrives, this.died]).finally(() => this.waiting.delete(key));
  }

  send(line: object): void {
    this.child.stdin.write(`${JSON.stringify(line)}\n`);
  }

  async request<Data>(type: string, fields: object = {}): Promise<Data> {
    const id = randomUUID();
    this.send({ type, id, ...fields });
    const { error, data } = await this.next(id);
    if (error) throw new RequestError(-32603, String(error));
    return data as Data;
  }

  async close(): Promise<void> {
    this.child.kill();
    await this.died.catch(() => undefined);
  }
}
