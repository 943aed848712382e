/** Optional tools. Each kit costs a session one line until the session loads it. */
import type { AgentTool, AgentToolResult } from "@earendil-works/pi-agent-core";
import { type ImageContent, type Message, toToolDeclaration, type Usage } from "@earendil-works/pi-ai";
import Type, { type Static, type TSchema } from "typebox";
import type { Shell } from "../checks/shell.ts";
import type { Preferences } from "../config/settings/table.ts";
import { digest } from "../core/test-output.ts";
import { messageOf, printable, unique } from "../core/text.ts";
import type { Project } from "../git/project.ts";
import type { PiRunner, Services } from "./pi-runner.ts";
import type { Role, ToolSpec } from "./roles.ts";
import { promptsOf } from "./templates.ts";

const LOAD = "load";
const REPLY_CHARS = 20_000;

const prompt = promptsOf<{ load: "kits"; loaded: "name" | "tools" | "guide"; unknown: "name"; long: "text" | "log" }>(
  "tools/toolbox",
);

/** All that may decide which kits are listed. It is the same for every session of a role, so the list is too. */
export interface Site extends Pick<Role, "access" | "only"> {
  /** Outside a repository, the chat's folder stands in for one. */
  project: Project;
  preferences: Preferences;
  /** A role's name, or `chat`. */
  role: string;
  /** Leave out what the project defines. */
  bare?: boolean;
}

/** What a session lends to the kits that it loads. */
export interface Host extends Site, Pick<Services, "store" | "secrets" | "commands" | "signal"> {
  cwd: string;
  unit: { type: string; id: string };
  /** In the sandbox. All that it starts ends with the session. */
  shell: Shell;
  /** Tells the model something with its next tool result, or wakes an idle chat. */
  notify(text: string): void;
  /** The conversation so far. */
  messages(): Message[];
  /** The session's model, as `provider/id`. */
  model(): string | undefined;
  runner(): Promise<PiRunner>;
  /** Asks the user, where there is one. */
  confirm?(question: string, detail: string): Promise<boolean>;
  /** The run is winding down, so no further request should be paid for. */
  shouldYield(): boolean;
}

export type Reply = string | { text: string; images?: ImageContent[]; isError?: boolean; usage?: Usage };

/** Its arguments come redacted. What it throws goes to the model as an error, and a long reply goes to a file. */
export interface KitTool<Schema extends TSchema = TSchema> extends ToolSpec<Schema> {
  name: string;
  run(args: Static<Schema>, signal: AbortSignal): Promise<Reply>;
}

/** One of these words, in the form that every provider takes. */
export const choiceOf = <const T extends string>(values: readonly T[]) =>
  Type.Unsafe<T>({ type: "string", enum: values });

export const kitTool = <Schema extends TSchema>(tool: KitTool<Schema>): KitTool => tool as KitTool;

/** Something that a kit has running in the background, as the user sees it. */
export interface Activity {
  label: string;
  output?(): Promise<string>;
  stop(): Promise<unknown>;
}

export interface OpenKit {
  tools?: KitTool[];
  /** What the model reads when it loads the kit. A skill has nothing else. */
  guide?: string;
  /** What to add to the result of an edit or write of this file. */
  afterEdit?(path: string, signal: AbortSignal): Promise<string | undefined>;
  running?(): Activity[];
  close?(): Promise<unknown>;
}

export interface Kit {
  name: string;
  /** A few words. Every request of every session pays for them. */
  summary: string;
  /** Called again when a session is continued. */
  open(host: Host): Promise<OpenKit>;
}

/** The kits that a feature offers at a site. With access `read`, only those that change nothing. */
export type Shelf = (site: Site) => Kit[] | Promise<Kit[]>;

/** What the result of `load` records, so that the conversation alone says what was loaded and when. */
type Loaded = { kits: string[]; tools: string[] };

const loadedBy = (message: Message): Loaded | undefined =>
  message.role === "toolResult" && message.toolName === LOAD ? (message.details as Loaded | undefined) : undefined;

/**
 * The conversation with each loaded tool declared where it was loaded, and the tools that are left to declare at its
 * start. A provider that takes declarations in mid-conversation then keeps its cache.
 */
export function declareInPlace(tools: AgentTool[], messages: Message[]): { first: AgentTool[]; messages: Message[] } {
  const undeclared = new Set(tools);
  const due: AgentTool[] = [];
  const placed = messages.flatMap((message, at): Message[] => {
    const names = loadedBy(message)?.tools ?? [];
    due.push(...tools.filter((tool) => names.includes(tool.name) && undeclared.delete(tool)));
    if (due.length === 0 || messages[at + 1]?.role === "toolResult") return [message];
    return [message, { role: "system", content: "", toolsAdded: due.splice(0).map(toToolDeclaration), timestamp: 0 }];
  });
  return { first: [...undeclared], messages: placed };
}

/** One session's optional tools. */
export class Toolbox {
  private readonly kits: Kit[];
  private readonly host: () => Promise<Host>;
  private readonly offer: (tool: AgentTool) => void;
  private readonly opened = new Map<string, OpenKit>();

  /** `host` is first asked for when a kit is loaded. `offer` makes a tool callable from the next request on. */
  constructor(kits: Kit[], host: () => Promise<Host>, offer: (tool: AgentTool) => void) {
    this.kits = kits;
    this.host = host;
    this.offer = offer;
  }

  /** The tool that lists the kits and loads them. */
  loader(): AgentTool {
    return {
      name: LOAD,
      label: LOAD,
      description: prompt("load", { kits: this.kits.map(({ name, summary }) => `${name}: ${summary}`).join("\n") }),
      parameters: Type.Object({ names: Type.Array(Type.String()) }),
      executionMode: "sequential",
      execute: (_id, params) => this.load(unique((params as { names: string[] }).names)),
    };
  }

  private async load(names: string[]): Promise<AgentToolResult> {
    const details: Loaded = { kits: [], tools: [] };
    const lines: string[] = [];
    for (const name of names) {
      const isNew = !this.opened.has(name);
      try {
        const { tools = [], guide } = await this.open(name);
        const own = tools.map((tool) => tool.name);
        details.kits.push(name);
        if (isNew) details.tools.push(...own);
        lines.push(prompt("loaded", { name, tools: own.join(", "), guide }));
      } catch (error) {
        lines.push(messageOf(error));
      }
    }
    const text = lines.join("\n\n") || prompt("unknown", { name: "" });
    return { content: [{ type: "text", text }], details, isError: details.kits.length === 0 };
  }

  private async open(name: string): Promise<OpenKit> {
    const known = this.opened.get(name);
    if (known) return known;
    const kit = this.kits.find((each) => each.name === name);
    if (!kit) throw new Error(prompt("unknown", { name }));
    const host = await this.host();
    const opened = await kit.open(host);
    this.opened.set(name, opened);
    for (const tool of opened.tools ?? []) this.offer(adapted(tool, host));
    return opened;
  }

  /** Loads again what a conversation had loaded, and returns why any of it cannot be. */
  async restore(messages: Message[]): Promise<string[]> {
    const problems: string[] = [];
    for (const name of unique(messages.flatMap((message) => loadedBy(message)?.kits ?? []))) {
      await this.open(name).catch((error) => problems.push(messageOf(error)));
    }
    return problems;
  }

  async afterEdit(path: string, signal: AbortSignal): Promise<{ type: "text"; text: string }[]> {
    const notes = await Promise.all([...this.opened.values()].map((kit) => kit.afterEdit?.(path, signal)));
    return notes.flatMap((text) => (text ? [{ type: "text" as const, text }] : []));
  }

  running(): Activity[] {
    return [...this.opened.values()].flatMap((kit) => kit.running?.() ?? []);
  }

  async close(): Promise<void> {
    await Promise.allSettled([...this.opened.values()].map((kit) => kit.close?.()));
  }
}

function adapted(tool: KitTool, { secrets, commands, signal: ending }: Host): AgentTool {
  return {
    name: tool.name,
    label: tool.name,
    description: tool.description,
    parameters: tool.schema,
    executionMode: "sequential",
    async execute(_id, params, signal) {
      const failed = (error: unknown): Reply => ({ text: printable(messageOf(error)), isError: true });
      const reply = await tool.run(await secrets.redactData(params), signal ?? ending).catch(failed);
      const { text: raw, images = [], ...rest } = typeof reply === "string" ? { text: reply } : reply;
      const whole = await secrets.redact(raw);
      const text =
        whole.length > REPLY_CHARS
          ? prompt("long", { text: digest(whole, REPLY_CHARS), log: commands.log(whole) })
          : whole;
      return { ...rest, content: [{ type: "text", text: text || "(no output)" }, ...images], details: undefined };
    },
  };
}
