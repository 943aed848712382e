import { createAssistantMessageEventStream } from "@earendil-works/pi-ai";
import { messageOf } from "../../core/text.ts";
import { type Conversation, type Guest, replyOf, type Visit } from "./guest.ts";
import { AgentFault } from "./link.ts";
import { Live, OWN_TOOL } from "./live.ts";

export class AcpGuest implements Guest {
  readonly visit: Visit;
  readonly ownTools = [OWN_TOOL];
  private conversation!: Conversation;
  private live: Live | undefined;

  constructor(visit: Visit) {
    this.visit = visit;
  }

  /** Not every agent notices a longer list of tools, so it then starts afresh, as it does after a fault. */
  async hear(conversation: Conversation): Promise<boolean> {
    this.conversation = conversation;
    if (this.live?.isBroken || this.live?.toolCount !== conversation.tools.length) await this.close();
    await this.live?.settle();
    return true;
  }

  readonly streamSimple: Guest["streamSimple"] = (model, _context, { signal, onResponse } = {}) => {
    const { route } = this.visit;
    const stream = createAssistantMessageEventStream();
    this.live ??= new Live(this.visit, this.conversation.tools);
    const { live } = this;
    const partial = () => replyOf(route, live.text ? [{ type: "text", text: live.text }] : []);
    stream.push({ type: "start", partial: partial() });
    const onText = (delta: string): void =>
      stream.push({ type: "text_delta", contentIndex: 0, delta, partial: partial() });
    live.next(this.conversation, onText, signal).then(
      ({ calls, used }) => {
        const message = replyOf(route, [...partial().content, ...calls], used);
        live.text = "";
        stream.push({ type: "done", reason: calls.length > 0 ? "toolUse" : "stop", message });
      },
      (error) => {
        live.isBroken = true;
        const reason = signal?.aborted ? "aborted" : "error";
        if (error instanceof AgentFault && error.status)
          void onResponse?.({ status: error.status, headers: {} }, model);
        const failed = { ...partial(), errorMessage: messageOf(error) };
        stream.push({ type: "error", reason, error: { ...failed, stopReason: reason } });
      },
    );
    return stream;
  };

  async close(): Promise<void> {
    await this.live?.close();
    this.live = undefined;
  }
}
