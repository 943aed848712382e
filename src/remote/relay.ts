/** Keeps a chat in step with the store: posts the open questions and notices, and takes answers and commands. */
import { setTimeout as sleep } from "node:timers/promises";
import type { Question } from "../core/model.ts";
import { UserError } from "../core/stops.ts";
import { clip, messageOf } from "../core/text.ts";
import { answer, answerUat } from "../engine/controls.ts";
import type { Secrets } from "../guard/secrets.ts";
import type { Store } from "../store/store.ts";
import { ChatError, type Incoming } from "./channel.ts";
import type { Connection } from "./connection.ts";

const MOST_WAITING = 20;
const MOST_PARTS = 4;
const MOST_BACKOFF_MS = 120_000;
/** Slack and Telegram take one message a second in a chat. */
const SEND_GAP_MS = 1000;
/** Slack allows 50 reads of a kind in a minute. */
const READ_GAP_MS = 1250;

/** A question's message. It is stored, so that a later run finds the answers that came in between. */
interface Post {
  question: number;
  message: string;
  text: string;
  /** Replies that were read and were no answer. */
  seen: string[];
}

export interface Host {
  /** The project's name, which starts each message. */
  name: string;
  store: Store;
  secrets: Secrets;
  /** What one must have read to answer. */
  detail(question: Question): string | undefined;
  command(name: string, argument: string): string;
  warn(text: string): void;
}

/** Somebody who is being interviewed is at the screen. */
export const isForChat = ({ kind }: Question): boolean => kind !== "interview";

const optionsOf = ({ kind, options }: Question): string[] => (kind === "uat" ? ["accept"] : options);

const isRefusal = (error: unknown): boolean => error instanceof ChatError && error.isRefusal;

function wording(question: Question, limit: number): string {
  const { kind, unitId, descriptions, multiple } = question;
  const options = optionsOf(question).map((label, at) =>
    clip(`${at + 1}. ${[label, descriptions?.[at]].filter(Boolean).join(": ")}`, 200),
  );
  const numbers = options.length > 0 ? `${multiple ? "numbers, such as 1,3," : "a number"} or ` : "";
  const how = kind === "uat" ? '"accept", or "reject" and what is wrong' : `${numbers}your own words`;
  const rest = `${clip(options.join("\n"), limit / 2)}\nReply to this message with ${how}.`;
  return `${unitId} asks: ${clip(question.question, limit - rest.length - 300)}\n${rest}`;
}

/** A reply of option numbers stands for those options, and any other for itself. */
export function meaningOf(question: Question, { text = "", option }: Pick<Incoming, "text" | "option">): string {
  const options = optionsOf(question);
  if (option !== undefined) return question.multiple ? "" : (options[option] ?? "");
  const chosen = text.split(",").map((word) => (/^\s*\d+\s*$/.test(word) ? options[Number(word) - 1] : undefined));
  return chosen.every(Boolean) && (question.multiple || chosen.length === 1) ? chosen.join(", ") : text.trim();
}

export class Relay {
  /** The service has refused the last round, so no answer can be expected. */
  isRefused = false;
  hasAnswered = false;
  private readonly connection: Connection;
  private readonly host: Host;
  private readonly fact: string;
  private readonly outbox: string[] = [];
  private readonly obeyed = new Set<string>();
  /** Chats count in whole seconds. */
  private readonly startedAt = Math.floor(Date.now() / 1000) * 1000;
  private rounds: Promise<void> = Promise.resolve();
  private hasPosted = false;
  private failures = 0;
  private turn = 0;
  private sentAt = 0;

  constructor(connection: Connection, host: Host) {
    this.connection = connection;
    this.host = host;
    this.fact = `remote posts ${connection.service} ${connection.id}`;
  }

  get posts(): Post[] {
    return this.host.store.fact(this.fact) ?? [];
  }

  private keep(question: number, post?: Post): void {
    const others = this.posts.filter((other) => other.question !== question);
    this.host.store.setFact(this.fact, post ? [...others, post] : others);
  }

  /** It goes out with the next round. In a long outage only the latest are kept. */
  tell(text: string): void {
    if (this.outbox.push(text) > MOST_WAITING) this.outbox.shift();
  }

  /** One exchange with the service, after any that is under way. It never fails. */
  round(reads: "all" | "some" | "none"): Promise<void> {
    this.rounds = this.rounds.then(async () => {
      const errors: unknown[] = [];
      const jobs = [() => (reads === "none" ? undefined : this.read(reads)), () => this.write()];
      for (const job of jobs) await Promise.try(job).catch((error) => errors.push(error));
      if (errors.length > 0 && this.failures === 0)
        this.host.warn(`${messageOf(errors[0])}. The run goes on, and \`gsd answer\` still works.`);
      this.isRefused = errors.some(isRefusal);
      this.failures = errors.length > 0 ? this.failures + 1 : 0;
    });
    return this.rounds;
  }

  async listen(signal: AbortSignal): Promise<void> {
    const pause = (): number => Math.min(MOST_BACKOFF_MS, this.connection.pollMs * 2 ** Math.max(0, this.failures - 2));
    while (await sleep(pause(), true, { signal }).catch(() => false)) await this.round("some");
  }

  /** Gives the last part's message. */
  private async send(text: string, options?: string[]): Promise<string> {
    const { channel } = this.connection;
    const whole = clip(await this.host.secrets.redact(`[${this.host.name}] ${text}`), channel.limit * MOST_PARTS);
    // A part ends at a line's end where it can, and never inside a surrogate pair.
    const parts = whole.match(
      new RegExp(`[^]{1,${channel.limit - 1}}(\\n|$)|[^]{1,${channel.limit}}(?<![\ud800-\udbff])`, "g"),
    );
    let message = "";
    for (const part of parts?.filter((own) => own.trim()) ?? []) {
      await sleep(Math.max(0, this.sentAt + SEND_GAP_MS - Date.now()));
      message = await channel.send(part, options);
      this.sentAt = Date.now();
    }
    return message;
  }

  private async write(): Promise<void> {
    const { channel } = this.connection;
    const { store, secrets } = this.host;
    for (const question of store.questions.open().filter(isForChat)) {
      if (this.posts.some((post) => post.question === question.id)) continue;
      const clean = await secrets.redactData(question);
      const [text, detail] = [wording(clean, channel.limit), this.host.detail(question)];
      const buttons = question.multiple ? [] : optionsOf(clean).slice(0, 10);
      if (detail) await this.send(detail);
      const message = await this.send(text, buttons);
      this.keep(question.id, { question: question.id, message, text, seen: [] });
      // Replies work without reactions, and `gsd remote test` shows why those fail.
      await channel.offer?.(message, buttons.length).catch(() => undefined);
      const obstacle = !this.hasPosted && (await channel.obstacle?.(message).catch(() => undefined));
      if (obstacle) this.tell(obstacle);
      this.hasPosted = true;
    }
    for (let text = this.outbox.shift(); text !== undefined; text = this.outbox.shift()) {
      await this.send(text).catch((error) => {
        // One that is refused would hold up all later ones.
        if (!isRefusal(error)) this.outbox.unshift(text);
        throw error;
      });
    }
    for (const { question, message, text } of this.posts) {
      if (store.questions.open().some(({ id }) => id === question)) continue;
      const given = store.questions.answered("").find(({ id }) => id === question)?.answer;
      const outcome = given ? `Answered: ${clip(await secrets.redact(given), 150)}` : "Withdrawn.";
      this.keep(question);
      await channel.close(message, `[${this.host.name}] ${text.replace(/.*$/, () => outcome)}`).catch(() => undefined);
    }
  }

  private async read(reads: "all" | "some"): Promise<void> {
    const { channel, users, pollMs } = this.connection;
    const open = this.posts.map(({ message }) => message);
    const count = Math.min(open.length, reads === "all" ? open.length : Math.floor(pollMs / READ_GAP_MS));
    const due = Array.from({ length: count }, () => open[this.turn++ % open.length] ?? "");
    for (const incoming of await channel.poll(open, due)) {
      const post = this.posts.find(({ message }) => message === incoming.to);
      // A question whose message was deleted is posted again.
      if (post && incoming.isGone) this.keep(post.question);
      if (incoming.isGone || (users.length > 0 && !users.includes(incoming.user))) continue;
      if (incoming.command) this.obey(incoming);
      else if (post && !post.seen.includes(incoming.id)) await this.take(post, incoming);
    }
  }

  /** A command from before this run was meant for another. */
  private obey({ id, at = 0, command = "", text = "" }: Incoming): void {
    if (at >= this.startedAt && !this.obeyed.has(id)) this.tell(this.host.command(command, text));
    this.obeyed.add(id);
  }

  private async take(post: Post, incoming: Incoming): Promise<void> {
    const { store, secrets } = this.host;
    const question = store.questions.open().find(({ id }) => id === post.question);
    const text = question && (await secrets.redact(meaningOf(question, incoming)));
    this.keep(post.question, { ...post, seen: [...post.seen, incoming.id] });
    if (!question) return;
    if (incoming.text === "") return this.tell("The bot found no text in that reply.");
    if (!text) return;
    try {
      if (question.kind === "uat") {
        const [, verdict = "", why = ""] = /^(accept|reject(?=\W+\w))\b\W*(.*)/is.exec(text) ?? [];
        if (verdict) answerUat(store, question.id, /accept/i.test(verdict), why);
        else this.tell('Reply to the question with "accept", or with "reject" and what is wrong.');
      } else if (!answer(store, question.id, text))
        this.tell("The plan stays unapproved. Reply to the question with what to change.");
      this.hasAnswered ||= !store.questions.open().some(({ id }) => id === question.id);
    } catch (error) {
      // Somebody else was first.
      if (!(error instanceof UserError)) throw error;
    }
  }
}
