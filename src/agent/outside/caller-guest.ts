/** The caller as a session's model. Each turn is an offer in the store, which `gsd unit` answers with one call. */
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { contentText, createAssistantMessageEventStream, type ToolCall } from "@earendil-works/pi-ai";
import Type from "typebox";
import { dropOffer, type Offer, offerOf, putOffer } from "../../store/offers.ts";
import { type Conversation, type Guest, newsIn, replyOf, retell, type Visit } from "./guest.ts";

const POLL_MS = 50;
/** How a role with no ending call gives its result. */
const REPLY = { name: "reply", description: "Give your answer.", parameters: Type.Object({ text: Type.String() }) };

/** The attempts that a caller has in hand. One outlasts its sessions: a fix round or a hold starts another. */
const taken = new Set<number>();

export class CallerGuest implements Guest {
  readonly visit: Visit;
  readonly ownTools = [];
  private call: Offer["call"];

  constructor(visit: Visit) {
    this.visit = visit;
  }

  async hear({ system, tools, messages }: Conversation): Promise<boolean> {
    const { attempt, cwd, role, shouldYield } = this.visit.assignment;
    const { store, signal } = this.visit.runner.services;
    const { id: attemptId, unitId, type } = attempt;
    const endings = Object.keys(role.endings);
    // Work that was sent back follows the acceptance of its report, which would mislead.
    const news = newsIn(messages.slice(1)).filter(
      (one) => one.role !== "toolResult" || one.isError || !endings.includes(one.toolName),
    );
    const callable = endings.length > 0 ? tools : [...tools, REPLY];
    if (!this.call) store.note({ event: "unit-offered", unitId, text: "Waiting for the caller: gsd unit" });
    putOffer(store, {
      attemptId,
      unitId,
      type,
      cwd,
      endings,
      pid: process.pid,
      turn: randomUUID(),
      instructions: system,
      ...retell(messages),
      news: news.map(({ content }) => contentText(content)).join("\n\n"),
      isError: news.some((message) => message.role === "toolResult" && message.isError),
      tools: callable.map(({ name, description, parameters }) => ({ name, description, parameters })),
      isTaken: this.call !== undefined || taken.has(attemptId),
    });
    this.call = undefined;
    for (let seen = 0; !this.call && !shouldYield(); ) {
      await sleep(POLL_MS, undefined, { signal });
      // An offer is long, and the wait may be hours.
      const end = store.journalEnd();
      if (end !== seen) this.call = offerOf(store, attemptId)?.call;
      seen = end;
    }
    return this.call !== undefined;
  }

  streamSimple(): ReturnType<Guest["streamSimple"]> {
    const stream = createAssistantMessageEventStream();
    const call = { type: "toolCall", id: `call_${randomUUID().slice(0, 18)}`, ...this.call } as ToolCall;
    const part = call.name === REPLY.name ? { type: "text" as const, text: String(call.arguments.text) } : call;
    stream.push({
      type: "done",
      reason: part === call ? "toolUse" : "stop",
      message: replyOf(this.visit.route, [part]),
    });
    return stream;
  }

  async close(): Promise<void> {
    const { store } = this.visit.runner.services;
    const { id, unitId } = this.visit.assignment.attempt;
    const { isTaken, call } = offerOf(store, id) ?? {};
    // A caller does not stay to wait for the user's answer.
    const isAsking = store.questions.open().some((question) => question.unitId === unitId);
    if ((isTaken || call) && !isAsking) taken.add(id);
    else taken.delete(id);
    dropOffer(store, id);
  }
}
