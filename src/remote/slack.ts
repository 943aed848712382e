import { type Channel, type Incoming, MOST_PAGES, type Request, unlessGone } from "./channel.ts";

const NUMBERS = ["one", "two", "three", "four", "five"];
const ENTITIES = [
  ["&", "&amp;"],
  ["<", "&lt;"],
  [">", "&gt;"],
] as const;

interface Message {
  ts: string;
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

  async function answersTo(to: string): Promise<Incoming[]> {
    const bot = (await me()).user_id;
    const { message } = await get<{ message: Message }>("reactions.get", { channel, timestamp: to, full: "true" });
    const pressed = (message.reactions ?? [])
      .filter(({ name }) => NUMBERS.includes(name))
      .flatMap(({ name, users }) => users.map((user) => ({ id: user + name, user, to, option: NUMBERS.indexOf(name) })))
      .filter(({ user }) => user !== bot);
    if (!("reply_count" in message)) return pressed;
    const thread = await all<Message>("conversations.replies", "messages", { channel, ts: to });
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
    close: (message) => react(message, "white_check_mark"),
  };
}
