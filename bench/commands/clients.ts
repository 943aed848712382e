/** The three ways in which a program reaches gsd. Each call throws unless it succeeds. */
import { spawn } from "node:child_process";
import { on, once } from "node:events";
import { text } from "node:stream/consumers";
import { Client as McpClient } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { findCommand } from "../../src/commands/table/all.ts";
import { GSD, type Site } from "../harness.ts";

export interface Client {
  /** False where this interface does not offer the command. */
  run(line: string): Promise<boolean>;
  /** What it can read besides commands, by name. */
  reads: Record<string, () => Promise<unknown>>;
  close?(): Promise<unknown>;
}

const VIEWS = ["home", "unit", "settings", "graph", "proof", "cost", "timeline", "journal", "knowledge"];

export async function runNode({ dir, env }: Site, args: string[], node = process.execPath): Promise<void> {
  const child = spawn(node, args, { cwd: dir, env, stdio: ["ignore", "pipe", "pipe"] });
  const [out, errors, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "exit")]);
  if (code !== 0) throw new Error(`${args.join(" ")} exited with ${code}: ${errors || out}`);
}

const confirmed = (line: string): string => (findCommand(line.split(" ")[0] ?? "")?.destroys ? `${line} --yes` : line);

const cli = async (site: Site, _id: string): Promise<Client> => ({
  run: (line) => runNode(site, [GSD, ...confirmed(line).split(" ")]).then(() => true),
  reads: {},
});

async function mcp({ dir, env }: Site, id: string): Promise<Client> {
  const client = new McpClient({ name: "bench", version: "1" }, { capabilities: { elicitation: {} } });
  client.setRequestHandler(ElicitRequestSchema, () => ({ action: "accept", content: { yes: true } }));
  const server = { command: process.execPath, args: [GSD, "--mode", "mcp"], cwd: dir };
  await client.connect(new StdioClientTransport({ ...server, env: env as Record<string, string> }));
  const call = async (name: string, args: Record<string, unknown>): Promise<string> => {
    const { content, isError } = await client.callTool({ name, arguments: args });
    const said = (content as { text: string }[])[0]?.text ?? "";
    if (isError && !said.startsWith("Only a person")) throw new Error(`${name} ${JSON.stringify(args)}: ${said}`);
    return said;
  };
  const samples: Record<string, unknown> = { milestoneId: id, query: "rounds" };
  const reading = (await client.listTools()).tools.filter(
    ({ annotations, inputSchema: { required = [] } }) =>
      annotations?.readOnlyHint && required.every((name) => name in samples),
  );
  const reads = reading.map(({ name, inputSchema: { required = [] } }) => [
    name,
    () => call(name, Object.fromEntries(required.map((key) => [key, samples[key]]))),
  ]);
  return {
    async run(command) {
      const said = await call("gsd_execute", { command });
      const sessionId = /^\{"sessionId":"(.*?)"/.exec(said)?.[1];
      if (sessionId) await call("gsd_status", { sessionId, wait: 50 });
      return !said.startsWith("Only a person");
    },
    reads: Object.fromEntries(reads),
    close: () => client.close(),
  };
}

async function web({ dir, env }: Site, id: string): Promise<Client> {
  const server = spawn(process.execPath, [GSD, "web", "--no-open"], { cwd: dir, env });
  let link: RegExpExecArray | null = null;
  for await (const [chunk] of on(server.stderr, "data", { close: ["end"] })) {
    link = /(http:\S+)\/#token=(\S+)/.exec(chunk);
    if (link) break;
  }
  let [, origin, token] = link ?? [];
  const request = async (path: string, body?: object) => {
    const response = await fetch(`${origin}/api/${path}`, {
      headers: { authorization: `Bearer ${token}` },
      ...(body && { method: "POST", body: JSON.stringify(body) }),
    });
    const reply = await response.json();
    const problem = reply?.error ?? (reply?.exitCode > 0 && reply.text);
    if (problem && !problem.startsWith("Run this in a terminal"))
      throw new Error(`${JSON.stringify(body)}: ${problem}`);
    return reply;
  };
  token = (await request("session", {})).session;
  const views = VIEWS.map((name) => [`view ${name}`, () => request(`view/${name}?unit=${id}/S01/T01`)]);
  return {
    async run(line) {
      const { error } = await request("run", { command: confirmed(line), words: [] });
      // One that could run agents is answered at once, and goes on as a job.
      let pulse = await request("pulse");
      while (pulse.jobs.length > 0) pulse = await request(`pulse?known=${pulse.stamp}`);
      return !error;
    },
    reads: Object.fromEntries(views),
    close: () => Promise.all([once(server, "exit"), server.kill()]),
  };
}

/** Each takes a project, and the milestone that its reads ask about. */
export const CLIENTS = { CLI: cli, MCP: mcp, Web: web };
