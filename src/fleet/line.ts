/** A running job's line to its coordinator: news go out, and orders come in. */
import { setTimeout as sleep } from "node:timers/promises";
import type { Job as Claim } from "pg-boss";
import type { Services } from "../agent/pi-runner.ts";
import type { Crew } from "../engine/crew.ts";
import type { Attempt } from "../store/attempts.ts";
import type { Store } from "../store/store.ts";
import { causeOf, type Packed, type Queue, unpack } from "./queue.ts";
import { type Job, type News, type Order, SUMS } from "./wire.ts";

const POLL_MS = 200;
/** The coordinator writes these entries itself, as it stores the result. */
const NOT_NEWS = ["question-asked", "attempt-failed", "warning"];

export class Line {
  readonly signal: AbortSignal;
  readonly onEvent: Services["onEvent"];
  /** The coordinator's inbox, as far as the session has been given it. */
  heard = "";
  private readonly given: { crew: Crew; queue: Queue; claim: Claim<Packed>; job: Job; store: Store };
  private readonly ending = new AbortController();
  private readonly events: News["events"] = [];
  private order: Order | undefined;
  /** The attempt as it came, and as it was last reported. */
  private first: Attempt | undefined;
  private told: Attempt | undefined;
  private unsent: News | undefined;
  private count = 0;
  private seen: number;
  private reachedAt = performance.now();
  private cutOff: Error | undefined;

  constructor(crew: Crew, queue: Queue, claim: Claim<Packed>, job: Job, store: Store) {
    this.given = { crew, queue, claim, job, store };
    this.signal = AbortSignal.any([crew.signal, claim.signal, this.ending.signal]);
    this.seen = store.journalEnd();
    if (job.wantsEvents) this.onEvent = (event) => void (event.type.endsWith("_update") || this.events.push(event));
  }

  readonly isWindingDown = (): boolean => {
    const { crew, job } = this.given;
    const spent = (this.standing(this.first)?.charge ?? 0) - (this.first?.charge ?? 0);
    const isAsked = this.signal.aborted || crew.supervisor.isWindingDown() || this.order?.end !== undefined;
    return isAsked || spent >= (job.allowance ?? Infinity);
  };

  /** With the spend of the whole copy, so that what it gains includes the session's subagents. */
  private standing(attempt: Attempt | undefined): Attempt | undefined {
    const { attempts } = this.given.store;
    return attempt && { ...attempts.get(attempt.id), ...attempts.spend() };
  }

  private news(): News | undefined {
    const { queue, claim, store } = this.given;
    const end = store.journalEnd();
    if (this.count > 0 && end === this.seen && this.events.length === 0) return undefined;
    const entries = store.journalAfter(this.seen).filter(({ event }) => !NOT_NEWS.includes(event));
    const [before, now] = [this.told, this.standing(this.told)];
    const added = before && now && SUMS.map((sum) => now[sum] - before[sum]);
    const activity = now?.turns === this.first?.turns ? "starting" : now?.activity;
    [this.seen, this.told] = [end, now];
    return {
      job: claim.id,
      claim: claim.retryCount,
      number: ++this.count,
      machine: queue.self.name,
      progress: added && { added, model: now.model, activity: activity || "thinking" },
      entries,
      events: this.events.splice(0),
    };
  }

  /** False where the database was not reached. A worker that is cut off for a whole heartbeat has lost the job. */
  private async exchange(): Promise<boolean> {
    const { queue, claim, job } = this.given;
    try {
      this.unsent ??= this.news();
      if (this.unsent)
        await queue.boss.send(queue.nameOf("news"), queue.pack(this.unsent), { singletonKey: job.coordinator });
      this.unsent = undefined;
      const order = await queue.boss.getJobById<Packed>(queue.nameOf("orders"), claim.id);
      this.order = order ? unpack<Order>(order.data) : { inbox: this.heard, end: "stop" };
      if (this.order.end === "stop") this.ending.abort(new Error("The run was stopped."));
      this.reachedAt = performance.now();
      return true;
    } catch (error) {
      if (performance.now() - this.reachedAt < 1000 * (claim.heartbeatSeconds ?? 0)) return false;
      this.cutOff = new Error(`The fleet's database cannot be reached (${causeOf(error)}).`);
      this.ending.abort(this.cutOff);
      return false;
    }
  }

  async during<T>(attempt: Attempt | undefined, step: () => Promise<T>): Promise<T> {
    [this.first, this.told, this.heard] = [this.standing(attempt), this.standing(attempt), attempt?.inbox ?? ""];
    const over = new AbortController();
    const listen = async (): Promise<void> => {
      await this.exchange();
      const said = this.order?.inbox.slice(this.heard.length);
      if (!attempt || !said || over.signal.aborted) return;
      this.given.store.attempts.post(attempt, said.trim());
      this.heard += said;
    };
    await listen();
    const listening = (async () => {
      while (await sleep(POLL_MS, true, over).catch(() => false)) await listen();
    })();
    return step().finally(() => {
      over.abort();
      return listening;
    });
  }

  /** Sends all that is left to tell, and throws if the job is no longer this worker's. */
  async finish(): Promise<void> {
    const { claim, store } = this.given;
    while (!this.cutOff && !((await this.exchange()) && this.seen === store.journalEnd())) await sleep(POLL_MS);
    if (this.cutOff) throw this.cutOff;
    claim.signal.throwIfAborted();
  }
}
