import { messageOf } from "../core/text.ts";
import { type Channel, type Incoming, MOST_PAGES, type Request, unlessGone } from "./channel.ts";

const NUMBERS = ["one", "two", "three", "four", "five"];
const ENTITIES = [
  ["&", "&amp;"],
  ["<", "&lt;"],
  [">", "&gt;"],
] as const;
const NO_THREADS =
  'The bot may not read threads here. Tick "Also send to" the channel when you reply, or answer with a reaction.';
const NO_HISTORY = "The bot may not read replies here, only reactions. It needs channels:history or groups:history.";

interface Message {
  ts: string;
  thread_ts?: string;
  user?: string;
  bot_id?: string;
  text?: string;
  reactions?: { name: string; users: string[] }[];
}

const escaped = (text: string): string => ENTITIES.reduce((all, [sign, code]) => all.replaceAll(sign, code), text);

/** What the user typed: Slack wraps links, and escapes three signs. */
const typed = (text: string): string =>
  ENTITIES.reduceRight(
    (all, [sign, code]) => all.replaceAll(code, sign),
    text.replace(/<([^<>|]*)(?:\|([^<>]*))?>/g, (_, target, label) => label ?? target),
  );

export function slack(request: Request, channel: string): Channel {
  const get = <Reply>(name: string, query: Record<string, string> = {}): Promise<Reply> =>
    request("GET", `/${name}?${new URLSearchParams(query)}`);
  async function all<Item>(name: string, field: string, query: Record<string, string>): Promise<Item[]> {
    type Page = Record<string, Item[]> & { response_metadata?: { next_cursor?: string } };
    const items: Item[] = [];
    for (let page = 0, cursor = ""; page < MOST_PAGES && (cursor || page === 0); page++) {
      const reply: Page = await get(name, { ...query, limit: "200", ...(cursor && { cursor }) });
      items.push(...(reply[field] ?? []));
      cursor = reply.response_metadata?.next_cursor ?? "";
    }
    return items;
  }
  const react = (timestamp: string, name: string): Promise<unknown> =>
    request("POST", "/reactions.add", { channel, timestamp, name });
  let self: { user: string; user_id: string } | undefined;
  const me = async (): Promise<NonNullable<typeof self>> => (self ??= await get<NonNullable<typeof self>>("auth.test"));

  const ifAllowed = (name: string, query: Record<string, string>): Promise<Message[] | undefined> =>
    all<Message>(name, "messages", { channel, ...query }).catch((error) => {
      if (!/missing_scope|not_allowed_token_type/.test(messageOf(error))) throw error;
      return undefined;
    });

  /** Slack may refuse a bot the threads of a channel. Its history still has the replies that were also sent to it. */
  async function threadOf(to: string): Promise<{ thread: Message[]; obstacle?: string }> {
    const thread = await ifAllowed("conversations.replies", { ts: to });
    if (thread) return { thread };
    const history = await ifAllowed("conversations.history", { oldest: to });
    if (!history) return { thread: [], obstacle: NO_HISTORY };
    return { thread: history.filter(({ thread_ts }) => thread_ts === to).reverse(), obstacle: NO_THREADS };
  }

  async function answersTo(to: string): Promise<Incoming[]> {
    const bot = (await me()).user_id;
    const { message } = await get<{ message: Message }>("reactions.get", { channel, timestamp: to, full: "true" });
    const pressed = (message.reactions ?? [])
      .filter(({ name }) => NUMBERS.includes(name))
      .flatMap(({ name, users }) => users.map((user) => ({ id: user + name, user, to, option: NUMBERS.indexOf(name) })))
      .filter(({ user }) => user !== bot);
    const { thread } = await threadOf(to);
    const replies = thread.flatMap(({ ts, user, bot_id, text = "" }) =>
      user && user !== bot && !bot_id ? [{ id: ts, user, to, text: typed(text) }] : [],
    );
    return [...replies, ...pressed];
  }

  return {
    limit: 3900,
    identify: async () => (await me()).user,
    places: () => all("users.conversations", "channels", { types: "public_channel,private_channel" }),
    async send(text) {
      const plain = { mrkdwn: false, unfurl_links: false, unfurl_media: false };
      return (await request<Message>("POST", "/chat.postMessage", { channel, text: escaped(text), ...plain })).ts;
    },
    async offer(message, count) {
      for (const name of NUMBERS.slice(0, count)) await react(message, name);
    },
    poll: async (_, due) => (await Array.fromAsync(due, unlessGone(answersTo))).flat(),
    obstacle: async (message) => (await threadOf(message)).obstacle,
    close: (message) => react(message, "white_check_mark"),
  };
}
