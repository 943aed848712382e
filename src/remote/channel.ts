/** What the three chat services have in common. */
import { setTimeout as sleep } from "node:timers/promises";
import { serviceUrl, TOOL_KEYS } from "../config/tool-keys.ts";
import { UserError } from "../core/stops.ts";
import { messageOf } from "../core/text.ts";

const REQUEST_MS = 15_000;
const TRIES = 3;
/** No list is read further than this at once. */
export const MOST_PAGES = 20;
/** Slack reports its own failures with status 200. */
const PASSING = /^(internal_error|fatal_error|service_unavailable|request_timeout|ratelimited)$/;

export type Service = "slack" | "discord" | "telegram";

/** Something that a person did in the configured chat. Bots and other chats give none. */
export interface Incoming {
  /** The same whenever it is read again. */
  id: string;
  user: string;
  /** The message that it replies or reacts to. */
  to?: string;
  text?: string;
  /** The option that was pressed, from 0. */
  option?: number;
  /** A command's name, without the slash. `text` is then what follows it. */
  command?: string;
  at?: number;
  /** Somebody deleted the message `to`. */
  isGone?: boolean;
}

export interface Channel {
  /** The most characters that `send` takes, whatever escaping adds. */
  limit: number;
  /** The bot's name. */
  identify(): Promise<string>;
  /** Chats that the bot could use. */
  places(): Promise<{ id: string; name: string }[]>;
  /** Posts plain text, with buttons if the service has them, and gives the message's id. */
  send(text: string, options?: string[]): Promise<string>;
  /** Adds a reaction for each of this many options, where the service has no buttons. */
  offer?(message: string, count: number): Promise<void>;
  /** `due` are those of the `open` messages whose turn it is, where each takes requests of its own. */
  poll(open: string[], due: string[]): Promise<Incoming[]>;
  /** What would keep the bot from reading a reply to this message. */
  obstacle?(message: string): Promise<string | undefined>;
  /** Marks a question as settled. */
  close(message: string, text: string): Promise<unknown>;
}

export class ChatError extends UserError {
  /** The service said no, so the same request would fail again. */
  isRefusal = false;
}

/** Reads the answers to one message, which may have been deleted. */
export const unlessGone =
  (read: (to: string) => Promise<Incoming[]>) =>
  (to: string): Promise<Incoming[]> =>
    read(to).catch((error) => {
      if (!/message_not_found|Unknown Message/.test(messageOf(error))) throw error;
      return [{ id: to, user: "", to, isGone: true }];
    });

interface Failure {
  ok?: boolean;
  error?: string;
  description?: string;
  message?: string;
  needed?: string;
  retry_after?: number;
  parameters?: { retry_after?: number; migrate_to_chat_id?: number };
}

function remedyOf({ needed, parameters }: Failure): string {
  if (needed) return ` (the bot needs ${needed})`;
  return parameters?.migrate_to_chat_id ? ` (run \`gsd remote telegram --chat=${parameters.migrate_to_chat_id}\`)` : "";
}

export type Request = <Reply>(method: string, path: string, body?: object) => Promise<Reply>;

/** Requests that keep to the pauses that the service asks for. No error holds the token. */
export function requester(service: Service, token: string, signal: AbortSignal): Request {
  const { title, headers } = TOOL_KEYS[`${service}_bot`];
  const failure = (why: string, isRefusal = false): ChatError =>
    Object.assign(new ChatError(`${title}: ${why.replaceAll(token, "…")}`), { isRefusal });
  let notBefore = 0;
  const once = async (method: string, path: string, body?: object): Promise<[Response, string]> => {
    await sleep(Math.min(Math.max(0, notBefore - Date.now()), 2 ** 31 - 1), undefined, { signal });
    const response = await fetch(serviceUrl(`${service}_bot`, path), {
      method,
      headers: { ...headers(token), ...(body && { "content-type": "application/json; charset=utf-8" }) },
      body: body && JSON.stringify(body),
      redirect: "error",
      signal: AbortSignal.any([signal, AbortSignal.timeout(REQUEST_MS)]),
    });
    return [response, await response.text()];
  };
  return async <Reply>(method: string, path: string, body?: object) => {
    for (let tries = 0; tries < TRIES; tries++) {
      const [{ ok, status, headers: said }, text] = await once(method, path, body).catch((error) => {
        throw failure(`could not be reached (${messageOf(error.cause ?? error)})`);
      });
      const reply: Failure = said.get("content-type")?.includes("json") && text ? JSON.parse(text) : {};
      const asked = reply.retry_after ?? reply.parameters?.retry_after ?? said.get("retry-after");
      const emptied = said.get("x-ratelimit-remaining") === "0" && said.get("x-ratelimit-reset-after");
      notBefore = Date.now() + 1000 * (status === 429 ? Number(asked) || 1 : Number(emptied) || 0);
      if (status === 429) continue;
      if (ok && reply.ok !== false) return reply as Reply;
      const why = reply.error ?? reply.description ?? reply.message ?? `HTTP ${status}`;
      throw failure(why + remedyOf(reply), status < 500 && !PASSING.test(why));
    }
    throw failure("too many requests");
  };
}
