/** One process of an ACP agent, with one session in it. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { Readable, Writable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import * as acp from "@agentclientprotocol/sdk/unstable";
import { listed, messageOf } from "../../core/text.ts";
import { refusalOf } from "../tools.ts";
import { type AcpAgent, acpAgent, environmentOf, UNIT_SERVER } from "./agents.ts";
import type { Visit } from "./guest.ts";

const CANCEL_WAIT_MS = 5000;
const EXIT_WAIT_MS = 1000;
const AUTH_REQUIRED = -32000;
const OUR_TOOL = new RegExp(`^(mcp[_.]+)?${UNIT_SERVER}([_.]+|: )\\w+$|^\\w+ \\(${UNIT_SERVER} MCP Server\\)$`);

/** An agent's failure, with the HTTP status that a provider would have given for it. */
export class AgentFault extends Error {
  readonly status: number | undefined;

  constructor(message: string, status = Number(/(?:error|status):? ([45]\d\d)\b/i.exec(message)?.[1]) || undefined) {
    super(message);
    this.status = status;
  }
}

export const isOurs = ({ name, title }: acp.ToolCallUpdate): boolean =>
  OUR_TOOL.test(name ?? "") || OUR_TOOL.test(title ?? "");

/** Its own file tools are held to the rules of ours. Its own commands would run outside the sandbox. */
function isAllowed({ runner, assignment: { cwd, role } }: Visit, call: acp.ToolCallUpdate): boolean {
  if (isOurs(call) || call.kind === "think") return true;
  const writes = ["edit", "delete", "move"].includes(call.kind ?? "");
  const mayTry = writes ? role.access === "write" : call.kind === "read" || call.kind === "search";
  const paths = call.locations?.map(({ path }) => path) ?? [];
  return mayTry && paths.length > 0 && paths.every((path) => !refusalOf({ ...runner.services, cwd }, path, writes));
}

const valuesOf = (option: acp.SessionConfigOption | undefined): string[] =>
  option?.type === "select"
    ? option.options.flatMap((one) => ("group" in one ? one.options : [one])).map(({ value }) => value)
    : [];

export class Link {
  private readonly visit: Visit;
  private readonly agent: AcpAgent;
  private readonly child;
  private readonly exited: Promise<unknown>;
  private readonly connection: acp.ClientConnection;
  private sessionId = "";
  private stderr = "";

  /** `onUpdate` gets each tool call with all that is known of it so far. */
  constructor(visit: Visit, server: acp.McpServerStdio, onUpdate: (update: acp.SessionUpdate) => void) {
    this.visit = visit;
    this.agent = acpAgent(visit.route.model.provider, visit.runner.services.preferences) as AcpAgent;
    const [program = "", ...args] = this.agent.command;
    const env = environmentOf(this.agent, server);
    this.child = spawn(program, args, { cwd: visit.assignment.cwd, env, detached: true });
    const complain = (text: unknown): void => {
      this.stderr = (this.stderr + String(text)).slice(-500);
    };
    this.exited = once(this.child, "exit").catch(complain);
    this.child.stderr.on("data", complain);
    const calls = new Map<string, acp.ToolCallUpdate>();
    const whole = <Call extends acp.ToolCallUpdate>(part: Call): Call => {
      const given = Object.entries(part).filter(([, value]) => value !== null && value !== undefined);
      const call = { ...calls.get(part.toolCallId), ...Object.fromEntries(given) } as Call;
      calls.set(part.toolCallId, call);
      return call;
    };
    this.connection = acp
      .client({ name: "gsd" })
      .onNotification("session/update", ({ params: { update } }) =>
        onUpdate(/^tool_call(_update)?$/.test(update.sessionUpdate) ? whole(update as never) : update),
      )
      .onRequest("session/request_permission", ({ params: { toolCall, options } }) => {
        const wanted = isAllowed(visit, whole(toolCall)) ? "allow_once" : "reject_once";
        const optionId = options.find(({ kind }) => kind === wanted)?.optionId;
        return { outcome: optionId ? { outcome: "selected", optionId } : { outcome: "cancelled" } };
      })
      .connect(acp.ndJsonStream(Writable.toWeb(this.child.stdin), Readable.toWeb(this.child.stdout) as never));
  }

  private readonly fail = (error: unknown): never => {
    if (!(error instanceof acp.RequestError)) throw new AgentFault(`It ended: ${this.stderr || messageOf(error)}`);
    const said = [error.message, error.data && JSON.stringify(error.data)].filter(Boolean).join(" ");
    throw new AgentFault(said, error.code === AUTH_REQUIRED ? 401 : undefined);
  };

  async open(server: acp.McpServer): Promise<void> {
    const { agent } = this.connection;
    const { assignment, route } = this.visit;
    await agent
      .request("initialize", { protocolVersion: acp.PROTOCOL_VERSION, clientCapabilities: {} })
      .catch(this.fail);
    const request: acp.NewSessionRequest = { cwd: assignment.cwd, mcpServers: [server], _meta: this.agent.meta };
    let { sessionId, configOptions } = await agent.request("session/new", request).catch(this.fail);
    this.sessionId = sessionId;
    const optionOf = (category: string) => configOptions?.find((option) => option.category === category);
    const set = async (category: string, value: string): Promise<void> => {
      const choice = { sessionId, configId: optionOf(category)?.id ?? category, value };
      ({ configOptions } = await agent.request("session/set_config_option", choice));
    };
    if (route.model.id !== "default") {
      await set("model", route.model.id).catch(() => {
        const offered = listed(valuesOf(optionOf("model")), 20) || "no choice";
        throw new AgentFault(`It has no model "${route.model.id}". It offers ${offered}.`, 404);
      });
    }
    if (valuesOf(optionOf("thought_level")).includes(route.thinking))
      await set("thought_level", route.thinking).catch(this.fail);
    if (this.agent.mode)
      await agent.request("session/set_mode", { sessionId, modeId: this.agent.mode }).catch(this.fail);
  }

  prompt(text: string): Promise<acp.PromptResponse> {
    const request: acp.PromptRequest = { sessionId: this.sessionId, prompt: [{ type: "text", text }] };
    return this.connection.agent.request("session/prompt", request).catch(this.fail);
  }

  /** Cancels `prompting`, which then says what it used, and ends the process with all that it started. */
  async close(prompting: Promise<unknown> | undefined): Promise<void> {
    const soon = (end: Promise<unknown>, ms: number) => Promise.race([end, sleep(ms, undefined, { ref: false })]);
    if (prompting && this.sessionId) {
      const cancelling = this.connection.agent.notify("session/cancel", { sessionId: this.sessionId });
      await soon(Promise.allSettled([cancelling, prompting]), CANCEL_WAIT_MS);
    }
    this.connection.close();
    for (const signal of ["SIGTERM", "SIGKILL"]) {
      try {
        if (this.child.pid) process.kill(-this.child.pid, signal);
      } catch {
        // All of its processes have ended.
        return;
      }
      await soon(this.exited, EXIT_WAIT_MS);
    }
  }
}
