import { hash } from "node:crypto";
import { join } from "node:path";
import type { AgentEvent, AgentTool } from "@earendil-works/pi-agent-core";
import { cleanupSessionResources } from "@earendil-works/pi-ai";
import { EnvHttpProxyAgent, install, setGlobalDispatcher } from "undici";
import type { Commands } from "../checks/commands.ts";
import type { Shell } from "../checks/shell.ts";
import { readText, topOf } from "../config/paths.ts";
import type { Preferences } from "../config/settings/table.ts";
import type { Price } from "../core/budget.ts";
import type { Stage } from "../core/stages.ts";
import { clip } from "../core/text.ts";
import type { Project } from "../git/project.ts";
import type { Secrets } from "../guard/secrets.ts";
import type { Attempt } from "../store/attempts.ts";
import type { Store } from "../store/store.ts";
import { transcriptFile } from "../store/transcripts.ts";
import type { Models } from "./models.ts";
import { bullets, prompt } from "./prompts.ts";
import { Providers } from "./providers.ts";
import type { Role, ToolSpec } from "./roles.ts";
import type { Assignment, SessionEnd, SessionHooks, SessionRunner } from "./runner.ts";
import { Session } from "./session.ts";
import { type Host, type Kit, type Shelf, Toolbox } from "./toolbox.ts";
import { toolsFor } from "./tools.ts";
import { Transcript } from "./transcript.ts";

const INSTRUCTIONS_CHARS = 32_000;
const SUBAGENT_ENV = { GSD_SUBAGENT_CHILD: "1" };

export interface Services {
  project: Project;
  store: Store;
  preferences: Preferences;
  secrets: Secrets;
  commands: Commands;
  signal: AbortSignal;
  /** Leave out the project's `AGENTS.md`. */
  bare: boolean;
  /** The optional tools. */
  kits: Shelf;
  hooks?: SessionHooks;
  /** Throws `Halt` when no more may be spent. */
  checkBudget(): void;
  /** Gets the sessions' events, redacted. */
  onEvent?(event: { type: string; unitId: string; [field: string]: unknown }): void;
}

/** A partial reply may hold half a secret inside a tool call, where no rule can see it. */
function withoutPartialCalls(event: AgentEvent): object | undefined {
  if (event.type !== "message_start" && event.type !== "message_update") return event;
  if (event.message.role !== "assistant") return event;
  const message = { ...event.message, content: event.message.content.filter(({ type }) => type !== "toolCall") };
  if (event.type === "message_start") return { ...event, message };
  const { partial: _, ...update } = event.assistantMessageEvent as { type: string; partial?: unknown };
  return update.type.startsWith("toolcall") ? undefined : { ...event, message, assistantMessageEvent: update };
}

/** News of background work rides on the next result. In the inbox it would reopen a session that has just ended. */
const withNotices = (tool: AgentTool, notices: string[]): AgentTool => ({
  ...tool,
  async execute(...call) {
    const result = await tool.execute(...call);
    const news = notices.splice(0).map((text) => ({ type: "text" as const, text: `\n${text}` }));
    return { ...result, content: [...result.content, ...news] };
  },
});

/** Runs attempts in this process, on Pi's agent loop, providers and file tools. */
export class PiRunner implements SessionRunner {
  readonly services: Services;
  readonly models: Models;
  readonly providers: Providers;
  readonly cacheKey: string;
  private readonly kits = new Map<string, Kit[]>();
  private instructions = "";

  constructor(services: Services, models: Models) {
    this.services = services;
    this.models = models;
    this.providers = new Providers(
      services.store,
      models.runtime,
      services.preferences.provider_retry_minutes * 60_000,
    );
    this.cacheKey = `gsd-${hash("sha256", services.project.commonDir).slice(0, 16)}`;
  }

  static async start(services: Services, models: Models): Promise<PiRunner> {
    // Sessions keep their own time limits.
    setGlobalDispatcher(new EnvHttpProxyAgent({ allowH2: false, headersTimeout: 0, bodyTimeout: 0 }));
    install();
    return new PiRunner(services, models).prepare();
  }

  /** Reads the instructions that every system prompt holds. */
  async prepare(): Promise<PiRunner> {
    const { project, preferences, secrets, bare } = this.services;
    const agents = (bare ? [] : [...new Set([topOf(project.root, project.folder), project.root])])
      .map((folder) => ["AGENTS.md", "CLAUDE.md"].map((name) => readText(join(folder, name))).find(Boolean) ?? "")
      .join("\n\n");
    const custom = bullets(preferences.custom_instructions);
    this.instructions = await secrets.redact(
      prompt("roles/instructions", { agents: clip(agents.trim(), INSTRUCTIONS_CHARS), custom }),
    );
    return this;
  }

  /** A runner whose sessions also end on `signal`. */
  until(signal: AbortSignal): PiRunner {
    const services = { ...this.services, signal: AbortSignal.any([this.services.signal, signal]) };
    return Object.create(this, { services: { value: services } });
  }

  systemPrompt(role: Role): string {
    return role.system(this.instructions);
  }

  modelFor(stage: Stage, named?: Assignment["model"]): { name: string; price: Price } {
    const [{ name, model }] = this.models.routesFor(stage, named);
    return { name, price: model.cost };
  }

  async run<Tools extends Record<string, ToolSpec>>(given: Assignment<Tools>): Promise<SessionEnd> {
    const { hooks } = this.services;
    const assignment = hooks?.assign(given as unknown as Assignment) ?? (given as unknown as Assignment);
    const watched = (tool: AgentTool): AgentTool => hooks?.watch(tool, assignment) ?? tool;
    const { project, commands, secrets, preferences, onEvent } = this.services;
    const { unitId, id } = assignment.attempt;
    const shell = commands.open(assignment.cwd, "work", assignment.attempt.type === "subagent" ? SUBAGENT_ENV : {});
    const defaultTimeoutMs =
      (preferences["auto_supervisor.stalled_tool_timeout_minutes"] ??
        preferences["auto_supervisor.idle_timeout_minutes"]) * 60_000;
    const transcript = new Transcript(transcriptFile(project.stateDir, assignment.attempt), assignment.cwd, secrets);
    const notices: string[] = [];
    const host = this.hostFor(assignment, shell, transcript, notices);
    // A role's list is read once, so that it is the same in all of a run's sessions.
    const kits = this.kits.get(host.role) ?? (await this.services.kits(host));
    this.kits.set(host.role, kits);
    const toolbox = new Toolbox(
      kits,
      async () => host,
      (tool) => tools.push(withNotices(watched(tool), notices)),
    );
    const tools: AgentTool[] = toolsFor({
      assignment,
      project,
      commands,
      secrets,
      shell,
      defaultTimeoutMs,
      toolbox,
    })
      .map(watched)
      .map((tool) => (tool.name in assignment.role.endings ? tool : withNotices(tool, notices)));
    if (kits.length > 0) tools.push(toolbox.loader());
    const known = transcript.messages.length;
    onEvent?.({ type: "agent_start", unitId });
    try {
      // A worker all but always runs commands.
      if (assignment.role.name === "worker") shell.warm();
      for (const problem of await toolbox.restore(transcript.messages))
        host.store.attempts.post(assignment.attempt, problem);
      return await new Session(this, assignment, tools, transcript).run();
    } finally {
      onEvent?.({ type: "agent_end", unitId, messages: transcript.messages.slice(known) });
      await toolbox.close();
      await shell.close();
      cleanupSessionResources(`${this.cacheKey}-${id}`);
    }
  }

  private hostFor(
    { attempt, role, cwd, shouldYield }: Assignment,
    shell: Shell,
    transcript: Transcript,
    notices: string[],
  ): Host {
    const { attempts } = this.services.store;
    return {
      ...this.services,
      role: role.name,
      access: role.access,
      only: role.only,
      cwd,
      unit: { type: attempt.type, id: attempt.unitId },
      shell,
      notify: (text) => void notices.push(text),
      messages: () => transcript.messages,
      model: () => attempts.get(attempt.id).model || undefined,
      runner: async () => this,
      shouldYield,
    };
  }

  async publish({ unitId }: Attempt, event: AgentEvent): Promise<void> {
    const { onEvent, secrets } = this.services;
    const shown = onEvent && event.type !== "agent_start" && event.type !== "agent_end" && withoutPartialCalls(event);
    if (!shown) return;
    const isDelta = event.type === "message_update";
    onEvent({
      ...(isDelta ? JSON.parse(secrets.mask(JSON.stringify(shown))) : await secrets.redactData(shown)),
      unitId,
    });
  }
}
export { Models } from "./models.ts";
