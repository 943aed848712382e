/** One of an editor's sessions. A slash command of ours runs as a job, and anything else goes to the chat. */
import { parseArgs } from "node:util";
import * as acp from "@agentclientprotocol/sdk/unstable";
import type { Command } from "../../commands/command.ts";
import { findCommand } from "../../commands/table/all.ts";
import { wordsOf } from "../../commands/words.ts";
import type { Dialogs } from "../../core/dialog.ts";
import { headOf } from "../../core/ids.ts";
import { fenced } from "../../core/text.ts";
import { answerIn, formOf, messageFor } from "../form.ts";
import { type Job, type JobEvent, startJob } from "../job.ts";
import { Chat } from "./chat.ts";
import { choose, PERMISSION, permissionsOf } from "./permission.ts";
import { planOf, saying, updateOf } from "./updates.ts";

/** The journal's events after which the plan looks different. */
const REPLANS = /^(planned|unit-started|task-landed)$/;

export interface Editor {
  client: acp.AgentContext;
  hasForms: boolean;
  /** What gsd was started with, for the chat. */
  flags: string[];
}

type Asked = { id: string; method: string; title: string; message?: string; options?: string[] };
type Said = { role: string; content: string | { text?: string }[]; errorMessage?: string };

function textOf(block: acp.ContentBlock): string {
  if (block.type === "resource_link")
    return block.uri.startsWith("file:") ? `"${decodeURIComponent(new URL(block.uri).pathname)}"` : block.uri;
  if (block.type === "resource" && "text" in block.resource)
    return `\n${block.resource.uri}\n${fenced(block.resource.text)}\n`;
  return block.type === "text" ? block.text : "";
}

export class Thread {
  private readonly editor: Editor;
  private readonly sessionId: string;
  private readonly place: acp.NewSessionRequest;
  private readonly permits: ReturnType<typeof permissionsOf>;
  private running: Chat | undefined;
  private job: Job | undefined;
  private isCancelled = false;
  private failure: string | undefined;

  constructor(editor: Editor, sessionId: string, place: acp.NewSessionRequest) {
    [this.editor, this.sessionId, this.place] = [editor, sessionId, place];
    this.permits = permissionsOf(editor.client, sessionId);
  }

  show(update: acp.SessionUpdate | undefined): void {
    // The editor may have gone.
    if (update)
      this.editor.client.notify("session/update", { sessionId: this.sessionId, update }).catch(() => undefined);
  }

  /** A form where the editor has them. Otherwise a choice is put as a permission, and a question in words stays open. */
  private readonly dialog: Dialogs = async (asked, signal) => {
    const { sessionId, editor } = this;
    const labels = asked.options?.map(({ label }) => label) ?? [];
    if (editor.hasForms)
      return editor.client
        .request("elicitation/create", { sessionId, ...formOf(asked) }, { cancellationSignal: signal })
        .then(answerIn, () => undefined);
    if (labels.length === 0) return undefined;
    const request: acp.RequestPermissionRequest = {
      sessionId,
      toolCall: {
        toolCallId: crypto.randomUUID(),
        title: asked.title,
        content: [{ type: "content", content: { type: "text", text: messageFor(asked) } }],
      },
      options: labels.map((name) => ({ optionId: name, name, kind: name === "no" ? "reject_once" : "allow_once" })),
    };
    return choose(editor.client, request, signal);
  };

  private readonly observe = (event: JobEvent): void => {
    const { cwd } = this.place;
    this.show(updateOf(event, cwd));
    if (REPLANS.test(String(event.event))) this.show(planOf(cwd, headOf(String(event.unitId))));
    if (event.type === "message_end") this.failure = (event.message as Said).errorMessage;
    if (["select", "confirm", "input", "editor"].includes(String(event.method))) void this.answer(event as never);
  };

  /** An extension of the chat asks. */
  private async answer({ id, title, message = "", method, options = [] }: Asked): Promise<void> {
    const labels = method === "confirm" ? ["no", "yes"] : options;
    const reply = (fields: object): void => this.running?.send({ type: "extension_ui_response", id, ...fields });
    if (title === PERMISSION) return reply({ confirmed: await this.permits(message) });
    const value = await this.dialog({ title, detail: message, options: labels.map((label) => ({ label })) });
    reply({ value, confirmed: value === "yes", cancelled: value === undefined });
  }

  private get chat(): Chat {
    const flags = [...this.editor.flags, "--session-id", this.sessionId];
    if (!this.running?.isAlive) this.running = new Chat(this.place.cwd, flags, this.place.mcpServers, this.observe);
    return this.running;
  }

  async replay(): Promise<void> {
    for (const { role, content } of (await this.chat.request<{ messages: Said[] }>("get_messages")).messages) {
      if (role !== "user" && role !== "assistant") continue;
      const text = typeof content === "string" ? content : content.map((part) => part.text ?? "").join("");
      if (text) this.show(saying(text, role === "user" ? role : "agent"));
    }
  }

  private async perform(command: Command, words: string[]): Promise<void> {
    const { model } = parseArgs({
      args: this.editor.flags,
      options: { model: { type: "string" } },
      strict: false,
    }).values;
    this.job = startJob(command, words, {
      cwd: this.place.cwd,
      isPerson: true,
      dialog: this.dialog,
      onEvent: this.observe,
      env: { ...process.env, ...(model && { GSD_SESSION_MODEL: String(model) }) },
      events: "extension_ui_request,tool_execution_start,tool_execution_end",
      say: (text) => this.show(saying(`${text}\n\n`)),
    });
    this.show(saying(fenced((await this.job.ended).text)));
  }

  private async converse(message: string, blocks: acp.ContentBlock[]): Promise<void> {
    const { chat } = this;
    const images = blocks.filter(({ type }) => type === "image");
    const settled = chat.next("agent_settled").catch((error) => error);
    const { disposition } = await chat.request<{ disposition: string }>("prompt", { message, images });
    const end = disposition === "handled" ? undefined : await settled;
    if (end instanceof Error) throw end;
    if (this.failure && !this.isCancelled) throw new acp.RequestError(-32603, this.failure);
  }

  async prompt(blocks: acp.ContentBlock[]): Promise<acp.PromptResponse> {
    [this.isCancelled, this.failure] = [false, undefined];
    // A command takes a mentioned file by its path.
    const linked = blocks.map((block) =>
      block.type === "resource" ? { type: "resource_link" as const, name: "", uri: block.resource.uri } : block,
    );
    const line = linked.map(textOf).join(" ").trim();
    const [name = "next", ...words] = wordsOf(line.replace(/^\/(gsd(\s|$))?/, ""));
    const command = line.startsWith("/") ? findCommand(name) : undefined;
    await (command ? this.perform(command, words) : this.converse(blocks.map(textOf).join(""), blocks));
    return { stopReason: this.isCancelled ? "cancelled" : "end_turn" };
  }

  cancel(): void {
    this.isCancelled = true;
    this.job?.end();
    this.running?.send({ type: "abort" });
  }

  async close(): Promise<void> {
    this.cancel();
    await Promise.all([this.job?.ended, this.running?.close()]);
  }
}
