/** The coordinator's side of the queue. A job is in the store before it is sent, so a restart picks it up. */
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { Halt } from "../core/stops.ts";
import { duration, listed, messageOf, oneLine } from "../core/text.ts";
import type { Crew, Invocation } from "../engine/crew.ts";
import { CHECKS_FACT } from "../store/runs.ts";
import { causeOf, type Packed, type Peer, type Queue, unpack } from "./queue.ts";
import { sweep } from "./refs.ts";
import { type Job, type News, type Order, type Result, type Step, SUMS } from "./wire.ts";

const TICKET = "fleet job ";
const POLL_MS = 150;
const MAIL = 100;
const PEERS_MS = 1000;
const SWEEP_MS = 10_000;
/** After a stop, workers get this long to hand in their work. What comes later is taken by the next run. */
const STOP_GRACE_MS = 2500;
const NO_WORKER = "No worker is connected: run `gsd worker --fleet <url>` in a clone.";
const TERMS = { retryLimit: 3, retryDelay: 1, expireInSeconds: 86_400 };

export interface Request {
  /** A task's unit, or a milestone for its merge queue. Each has one job at a time. */
  slot: string;
  /** Differs whenever an earlier job's result would not do. */
  stamp: string;
  lane: Step["lane"];
  /** What is being checked, for the dashboard. */
  label?: string;
  attemptId?: number;
  signal: AbortSignal;
  /** Pushes the code and gives the job. */
  make(id: string): Promise<Job>;
  order(): Order;
}

interface Ticket extends Pick<Request, "slot" | "stamp" | "lane" | "attemptId"> {
  id: string;
  /** The number of each claim's last news. */
  heard: Record<number, number>;
  machine?: string;
}

type Standing = { id: string; state: string; output?: Packed & { message?: string; value?: { message: string } } };

/** `done` forgets the job, and belongs in the transaction that stores what came of it. */
export type Answer<Value> = { id: string; done(): void } & ({ result: Result<Value> } | { lost: string });

export class Dispatcher {
  readonly id: string;
  workers: Peer[] = [];
  private readonly crew: Crew;
  private readonly queue: Queue;
  private readonly onEvent: Invocation["onEvent"];
  private readonly standings = new Map<string, Standing>();
  private readonly labels = new Map<string, string>();
  /** The jobs that are being sent. A database may answer every query and still refuse these. */
  private readonly sending = new Set<string>();
  private readonly closing = new AbortController();
  /** Since when, and why, no job can get on. */
  private trouble: { since: number; cause: string } | undefined;
  private strangers: string[] = [];
  private peersAt = 0;
  private loops: Promise<unknown> | undefined;

  constructor(crew: Crew, queue: Queue, onEvent: Invocation["onEvent"]) {
    this.crew = crew;
    this.queue = queue;
    this.onEvent = onEvent;
    this.id = crew.store.fact<string>("fleet coordinator") ?? randomUUID();
    crew.store.setFact("fleet coordinator", this.id);
  }

  /** Returns why the workers that there are cannot be used, if none can. */
  async start(): Promise<string[]> {
    await this.poll();
    const every = async (ms: number, job: () => Promise<unknown>): Promise<void> => {
      while (await sleep(ms, true, this.closing).catch(() => false)) await job();
    };
    // What a sweep leaves is taken by the next, and the last one reports it.
    this.loops = Promise.all([every(POLL_MS, () => this.poll()), every(SWEEP_MS, () => this.sweep().catch(String))]);
    this.loops.catch(this.crew.supervisor.onError);
    return this.workers.length === 0 ? this.strangers : [];
  }

  private tickets(): Ticket[] {
    const rows = this.crew.store.db.all<{ value: string }>("SELECT value FROM facts WHERE key GLOB ?", `${TICKET}*`);
    return rows.map(({ value }) => JSON.parse(value));
  }

  private sweep(): Promise<void> {
    return sweep(this.crew, this.id, (job) => this.crew.store.fact(TICKET + job) !== undefined);
  }

  private setTrouble(cause: string | undefined): void {
    const text = cause ? `${cause} Waiting.` : "The fleet is at work.";
    if (cause !== this.trouble?.cause) this.crew.store.note({ event: "notice", text });
    this.trouble = cause ? { since: this.trouble?.since ?? performance.now(), cause } : undefined;
  }

  private get isCutOff(): boolean {
    return this.trouble !== undefined && this.trouble.cause !== NO_WORKER;
  }

  /** Undefined while the database cannot be reached. */
  private reach<T>(call: Promise<T>): Promise<T | undefined> {
    return call.catch((error) => {
      if (this.closing.signal.aborted || this.isCutOff) return undefined;
      return void this.setTrouble(`The fleet's database at ${this.queue.address} cannot be used (${causeOf(error)}).`);
    });
  }

  private async poll(): Promise<void> {
    const { boss } = this.queue;
    const names = (["work", "check", "tree"] as const).map((lane) => this.queue.nameOf(lane));
    const [ids, sent] = [this.tickets().map(({ id }) => id), [...this.standings.keys()]];
    // A job's last news is sent before it ends, so the standings are read first and shown last.
    const query = "SELECT id, state, output FROM gsd.job WHERE name = ANY($1) AND id = ANY($2::uuid[])";
    const standings = await this.reach(boss.getDb().executeSql(query, [names, ids]));
    const mailbox = this.queue.nameOf("news");
    const mail = standings && (await this.reach(boss.findJobs<Packed>(mailbox, { key: this.id, limit: MAIL })));
    if (!mail || this.closing.signal.aborted) return;
    for (const { data } of mail) this.hear(unpack(data));
    const read = mail.map(({ id }) => id);
    if (read.length > 0 && !(await this.reach(boss.deleteJob(mailbox, read)))) return;
    if (read.length === MAIL) return this.poll();
    for (const id of sent) this.standings.delete(id);
    for (const id of sent.filter((id) => ids.includes(id)))
      this.standings.set(id, { id, state: "gone from the queue" });
    for (const standing of standings.rows as Standing[]) this.standings.set(standing.id, standing);
    if (performance.now() < this.peersAt) return;
    this.peersAt = performance.now() + PEERS_MS;
    const workers = (await this.reach(this.queue.peers()))?.filter(({ jobs }) => jobs);
    if (!workers || this.closing.signal.aborted) return;
    const strangers = this.queue.mismatches(workers);
    for (const text of strangers) if (!this.strangers.includes(text)) this.crew.store.note({ event: "warning", text });
    this.strangers = strangers;
    const [before, now] = [this.workers, workers.filter(({ version }) => version === this.queue.self.version)];
    this.workers = now;
    const [was, is] = [before, now].map((peers) =>
      listed(
        peers.map(({ name, jobs }) => `${name} (${jobs})`),
        20,
      ),
    );
    if (is && is !== was) this.crew.store.note({ event: "notice", text: `Workers: ${is}.` });
    if (this.sending.size === 0) this.setTrouble(is ? undefined : NO_WORKER);
  }

  /** Every try's spend counts, once. */
  private hear({ job, claim, number, machine, progress, entries, events }: News): void {
    const { store } = this.crew;
    const ticket = store.fact<Ticket>(TICKET + job);
    if (!ticket || number <= (ticket.heard[claim] ?? 0)) return;
    const unitId = ticket.attemptId ? ticket.slot : undefined;
    const isLatest = Object.keys(ticket.heard).every((other) => Number(other) <= claim);
    const start =
      claim > 0 ? `Its worker was lost. Starting again on ${machine}.` : ticket.lane === "work" && `On ${machine}.`;
    store.db.change({ event: "turn", unitId, text: (number === 1 && start) || undefined }, () => {
      const heard = { ...ticket.heard, [claim]: number };
      store.setFact(TICKET + job, { ...ticket, heard, ...(isLatest && { machine }) });
      for (const entry of isLatest ? entries : []) store.note(entry);
      if (!progress || !ticket.attemptId) return;
      store.db.run(
        `UPDATE attempts SET ${SUMS.map((sum) => `${sum} = ${sum} + ?`)}, model = ?, activity = ? WHERE id = ?`,
        ...progress.added,
        progress.model,
        `${machine}: ${progress.activity}`,
        ticket.attemptId,
      );
    });
    if (number === 1) this.showChecks();
    for (const event of events) this.onEvent?.(event);
  }

  private showChecks(): void {
    const shown = this.tickets().filter(({ id, machine }) => machine && this.labels.has(id));
    this.crew.store.setFact(
      CHECKS_FACT,
      shown.map(({ id, machine }) => `${machine}: ${this.labels.get(id)}`),
    );
  }

  /** A worker that still has the job loses its claim at its next heartbeat, and its result is ignored. */
  private async drop({ id, lane }: Pick<Ticket, "id" | "lane">): Promise<void> {
    this.crew.store.forgetFacts(TICKET + id);
    this.standings.delete(id);
    const { boss } = this.queue;
    await this.reach(Promise.all([lane, "orders" as const].map((name) => boss.deleteJob(this.queue.nameOf(name), id))));
  }

  /** Sends a job, or takes up the one that an earlier run sent, and waits. Undefined where it was taken back. */
  async ask<Value>(request: Request): Promise<Answer<Value> | undefined> {
    const { store, preferences } = this.crew;
    const { slot, lane, attemptId, label, signal } = request;
    const stamp = this.queue.nameOf(lane) + request.stamp;
    const earlier = this.tickets().find((ticket) => ticket.slot === slot);
    const isTakenUp = earlier?.stamp === stamp && this.standings.has(earlier.id);
    if (earlier && !isTakenUp) void this.drop(earlier);
    const id = isTakenUp ? earlier.id : randomUUID();
    if (!isTakenUp) store.setFact(TICKET + id, { id, slot, stamp, lane, attemptId, heard: {} } satisfies Ticket);
    if (label) this.labels.set(id, oneLine(label));
    const done = (): void => void this.drop({ id, lane });
    try {
      let unsent = isTakenUp ? undefined : this.queue.pack(await request.make(id));
      const terms = { ...TERMS, id, heartbeatSeconds: preferences["fleet.heartbeat_seconds"] };
      let [ordered, stoppedAt, isSending] = ["", Infinity, false];
      const send = async (order: Order): Promise<void> => {
        const { boss } = this.queue;
        if (unsent) this.sending.add(id);
        if (JSON.stringify(order) !== ordered)
          await boss.upsert(this.queue.nameOf("orders"), this.queue.pack(order), { id });
        ordered = JSON.stringify(order);
        if (unsent) await boss.send(this.queue.nameOf(lane), unsent, terms);
        unsent = undefined;
        this.sending.delete(id);
        if (!this.standings.has(id)) this.standings.set(id, { id, state: "created" });
      };
      for (const askedAt = performance.now(); ; await sleep(POLL_MS / 2)) {
        const order = request.order();
        const { state = "created", output } = this.standings.get(id) ?? {};
        if (state === "completed") return { id, done, result: unpack(output as Packed) };
        if (!["created", "retry", "active"].includes(state))
          return { id, done, lost: output?.value?.message ?? output?.message ?? state };
        const isUnclaimed = state !== "active" && !store.fact<Ticket>(TICKET + id)?.machine;
        if (order.end && isUnclaimed && !isSending && !this.isCutOff) return void done();
        if (signal.aborted) stoppedAt = Math.min(stoppedAt, performance.now());
        if (performance.now() - stoppedAt > STOP_GRACE_MS) signal.throwIfAborted();
        this.requirePatience(askedAt);
        if (isSending) continue;
        isSending = true;
        void this.reach(send(order)).finally(() => (isSending = false));
      }
    } finally {
      this.sending.delete(id);
      if (this.labels.delete(id)) this.showChecks();
    }
  }

  private requirePatience(askedAt: number): void {
    const { preferences, supervisor } = this.crew;
    if (!this.trouble) return;
    const { stop } = supervisor;
    if (stop) throw new Halt(stop.kind, stop.cause, stop.command);
    const limitMs = preferences["fleet.patience_minutes"] * 60_000;
    if (performance.now() - Math.max(askedAt, this.trouble.since) < limitMs) return;
    const cause = [this.trouble.cause, ...this.strangers, `It has been so for ${duration(limitMs)}.`].join("\n");
    throw new Halt("environment", cause, "gsd resume", ["gsd resume --fleet off"]);
  }

  /** Jobs whose attempts are still open are left for the next run. */
  async close(): Promise<void> {
    const { store } = this.crew;
    this.closing.abort();
    const open = new Set(store.attempts.open().map(({ id }) => id));
    const over = this.tickets().filter(({ id, attemptId = 0 }) => !open.has(attemptId) || !this.standings.has(id));
    const farewell = Promise.allSettled([this.loops, ...over.map((ticket) => this.drop(ticket))]);
    const warn = (error: unknown): void =>
      store.note({ event: "warning", text: `Refs under refs/gsd/fleet/ stay until the next run: ${messageOf(error)}` });
    await Promise.race([farewell, sleep(STOP_GRACE_MS, 0, { ref: false })]);
    await this.sweep().catch(warn);
    await Promise.race([this.queue.close(), sleep(STOP_GRACE_MS, 0, { ref: false })]);
  }
}
