import { type Channel, type Incoming, MOST_PAGES, type Request, unlessGone } from "./channel.ts";

const NUMBERS = ["1️⃣", "2️⃣", "3️⃣", "4️⃣", "5️⃣"];
const PAGE = 100;
const TEXT_CHANNEL = 0;
/** Pins and forwards also refer to a message. */
const REPLY = 19;
/** An application's flags for the Message Content intent, as a verified and as a small bot. */
const READS_CONTENT = (1 << 18) | (1 << 19);
const NO_CONTENT = "The bot can read only replies that mention it. Turn on its Message Content intent.";

type User = { id: string; username: string; bot?: boolean };
type Place = { id: string; name: string; type?: number };

interface Message {
  id: string;
  type: number;
  author: User;
  content: string;
  message_reference?: { message_id?: string };
  reactions?: { count: number; me: boolean; emoji: { name: string } }[];
}

const byAge = (a: string, b: string): number => Number(BigInt(a) - BigInt(b));

export function discord(request: Request, channel: string): Channel {
  const messages = `/channels/${channel}/messages`;
  const reaction = (message: string, emoji: string): string =>
    `${messages}/${message}/reactions/${encodeURIComponent(emoji)}`;
  let readUpTo = "0";

  async function replies(since: string): Promise<Message[]> {
    const read: Message[] = [];
    for (let page = 0; page < MOST_PAGES && read.length === page * PAGE; page++) {
      const query = `?after=${read.at(-1)?.id ?? since}&limit=${PAGE}`;
      read.push(...(await request<Message[]>("GET", messages + query)).sort((a, b) => byAge(a.id, b.id)));
    }
    return read;
  }

  async function pressed(to: string): Promise<Incoming[]> {
    const { reactions = [] } = await request<Message>("GET", `${messages}/${to}`);
    const chosen = reactions.filter(({ count, me, emoji }) => NUMBERS.includes(emoji.name) && count > Number(me));
    const each = await Array.fromAsync(chosen, async ({ emoji: { name } }) =>
      (await request<User[]>("GET", `${reaction(to, name)}?limit=${PAGE}`))
        .filter(({ bot }) => !bot)
        .map(({ id }) => ({ id: id + name, user: id, to, option: NUMBERS.indexOf(name) })),
    );
    return each.flat();
  }

  return {
    // An embed holds 4,096 characters, and escaping can double a text.
    limit: 2040,
    identify: async () => (await request<User>("GET", "/users/@me")).username,
    async places() {
      const each = await Array.fromAsync(await request<Place[]>("GET", "/users/@me/guilds"), async (guild) =>
        (await request<Place[]>("GET", `/guilds/${guild.id}/channels`))
          .filter(({ type }) => type === TEXT_CHANNEL)
          .map(({ id, name }) => ({ id, name: `${guild.name} #${name}` })),
      );
      return each.flat();
    },
    async send(text) {
      const embeds = [{ description: text.replace(/[\\*_~`|<>[\]#]/g, "\\$&") }];
      return (await request<Message>("POST", messages, { embeds, allowed_mentions: { parse: [] } })).id;
    },
    async offer(message, count) {
      for (const emoji of NUMBERS.slice(0, count)) await request("PUT", `${reaction(message, emoji)}/@me`);
    },
    async poll(open, due) {
      const [oldest] = open.toSorted(byAge);
      if (!oldest) return [];
      const reactions = (await Array.fromAsync(due, unlessGone(pressed))).flat();
      const read = await replies(byAge(oldest, readUpTo) > 0 ? oldest : readUpTo);
      readUpTo = read.at(-1)?.id ?? readUpTo;
      const written = read.flatMap(({ id, type, author, content, message_reference }) =>
        author.bot || type !== REPLY ? [] : [{ id, user: author.id, to: message_reference?.message_id, text: content }],
      );
      return [...written, ...reactions];
    },
    async obstacle() {
      const { flags = 0 } = await request<{ flags?: number }>("GET", "/applications/@me");
      return flags & READS_CONTENT ? undefined : NO_CONTENT;
    },
    close: (message) => request("PUT", `${reaction(message, "✅")}/@me`),
  };
}
