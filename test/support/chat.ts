// Stand-ins for Slack, Discord and Telegram on loopback. Each keeps its service's limits, paging and errors.
import { once } from "node:events";
import { createServer } from "node:http";
import { text as readBody } from "node:stream/consumers";
import { onTestFinished } from "vitest";

const NAMES = ["one", "two", "three", "four", "five"];
const EMOJI = ["1️⃣", "2️⃣", "3️⃣", "4️⃣", "5️⃣"];
export const CHATS = { slack: "C0123456789", discord: "1234567890123456789", telegram: "-1001234567890" };
export const TOKEN = "4242:made-up-token-of-a-stand-in";

function slack(chat, { path, query, body, headers }) {
  if (headers.authorization !== `Bearer ${TOKEN}`) return { ok: false, error: "invalid_auth" };
  const message = chat.messages.find(({ id }) => id === (body.timestamp ?? query.timestamp ?? query.ts));
  const thread = chat.messages.filter(({ to }) => to && to === message?.id);
  const page = (field, items) => {
    const from = Number(query.cursor ?? 0);
    const next_cursor = from + 15 < items.length ? String(from + 15) : "";
    return { ok: true, [field]: items.slice(from, from + 15), response_metadata: { next_cursor } };
  };
  if (path === "/auth.test") return { ok: true, user: "gsdbot", user_id: "bot" };
  if (path === "/users.conversations") return page("channels", [{ id: CHATS.slack, name: "builds" }]);
  if ((body.channel ?? query.channel) !== CHATS.slack) return { ok: false, error: "channel_not_found" };
  if (path === "/chat.postMessage") return { ok: true, ts: chat.add({ user: "bot", text: body.text, body }) };
  if (chat.denied.includes(path)) return { ok: false, error: "missing_scope", needed: "a:scope" };
  if (path === "/conversations.history") {
    const shown = chat.messages.filter(({ id, to, isBroadcast }) => id > query.oldest && (!to || isBroadcast));
    return page(
      "messages",
      shown.reverse().map(({ id, user, text, to }) => ({ ts: id, user, text, thread_ts: to })),
    );
  }
  if (!message) return { ok: false, error: "message_not_found" };
  if (path === "/reactions.add") return { ok: message.reactions.push({ user: "bot", name: body.name }) > 0 };
  if (path === "/reactions.get") {
    const groups = Map.groupBy(message.reactions, ({ name }) => name);
    const reactions = [...groups].map(([name, all]) => ({ name, users: all.map(({ user }) => user) }));
    return { ok: true, message: { reactions } };
  }
  const all = [message, ...thread].map(({ id, user, text }) => ({ ts: id, user, text }));
  return page("messages", all);
}

function discord(chat, { method, path, query, body, headers }) {
  if (headers.authorization !== `Bot ${TOKEN}`) return [401, { message: "401: Unauthorized" }];
  const userOf = (id) => ({ id, username: "gsdbot", bot: id === "bot" });
  if (path === "/users/@me") return userOf("bot");
  if (path === "/applications/@me") return { flags: chat.denied.includes("content") ? 0 : 1 << 19 };
  if (path === "/users/@me/guilds") return [200, [{ id: "7", name: "Team" }]];
  if (path === "/guilds/7/channels") return [200, [{ id: CHATS.discord, name: "builds", type: 0 }]];
  const [, , channel, , id, , emoji] = path.split("/");
  if (channel !== CHATS.discord) return [404, { message: "Unknown Channel" }];
  const message = chat.messages.find((other) => other.id === id);
  if (id && !message) return [404, { message: "Unknown Message" }];
  if (method === "POST") {
    const text = body.embeds[0].description;
    return text.length > 4096 ? [400, { message: "Invalid Form Body" }] : { id: chat.add({ user: "bot", text, body }) };
  }
  if (method === "PUT") return [message.reactions.push({ user: "bot", name: emoji }) && 204];
  if (emoji) return [200, message.reactions.filter(({ name }) => name === emoji).map(({ user }) => userOf(user))];
  if (message) {
    const groups = [...Map.groupBy(message.reactions, ({ name }) => name)];
    const isMine = ({ user }) => user === "bot";
    return { reactions: groups.map(([name, all]) => ({ emoji: { name }, count: all.length, me: all.some(isMine) })) };
  }
  const later = chat.messages.filter((other) => BigInt(other.id) > BigInt(query.after)).slice(0, query.limit);
  const shape = ({ id, user, text, to, isPin }) => ({
    id,
    type: isPin ? 6 : to ? 19 : 0,
    author: userOf(user),
    content: chat.denied.includes("content") ? "" : text,
    message_reference: to && { message_id: to },
  });
  return [200, later.reverse().map(shape)];
}

function telegram(chat, { path, body }) {
  const [, bot, name] = path.split("/");
  const refuse = (code, description) => [code, { ok: false, error_code: code, description }];
  if (bot !== `bot${TOKEN}`) return refuse(401, "Unauthorized");
  if (name === "getMe") return { ok: true, result: { username: "gsdbot" } };
  if (name === "getUpdates") {
    chat.updates = chat.updates.filter(({ update_id }) => update_id >= (body.offset ?? 0));
    return { ok: true, result: chat.updates.slice(0, body.limit) };
  }
  if (name === "answerCallbackQuery") return { ok: true, result: true };
  if (body.chat_id !== CHATS.telegram) return refuse(400, "Bad Request: chat not found");
  if (body.text.length > 4096 || !body.text.isWellFormed()) return refuse(400, "Bad Request: message is too long");
  if (!body.text.trim()) return refuse(400, "Bad Request: text must be non-empty");
  if (name === "sendMessage")
    return { ok: true, result: { message_id: +chat.add({ user: "bot", text: body.text, body }) } };
  chat.messages.find(({ id }) => +id === body.message_id).reactions.push({ name: "edited", text: body.text });
  return { ok: true, result: true };
}

export async function startChat(service) {
  let count = 0;
  const from = (user) => ({ id: Number(user), is_bot: false });
  const chat = {
    messages: [],
    updates: [],
    requests: [],
    /** Slack's methods that the bot may not call, or "content" for Discord's intent. */
    denied: [],
    /** Replies that come before the usual ones, as [status, body, headers]. */
    faults: [],
    add(message) {
      const id = {
        slack: `17.${1000 + ++count}`,
        discord: String(10n ** 18n + BigInt(count)),
        telegram: String(count),
      }[service];
      chat.messages.push({ id, reactions: [], ...message });
      return id;
    },
    said: (words) => chat.messages.findLast(({ user, text }) => user === "bot" && text.includes(words)),
    write(user, text, to?, place = CHATS.telegram) {
      const message = { message_id: +chat.add({ user, text, to: to?.id }), date: Math.floor(Date.now() / 1000), text };
      const about = {
        chat: { id: +place, title: "builds" },
        from: from(user),
        reply_to_message: to && { message_id: +to.id },
      };
      chat.updates.push({ update_id: count, message: { ...message, ...about } });
    },
    press(user, to, option) {
      to.reactions.push({ user, name: (service === "slack" ? NAMES : EMOJI)[option] });
      const data = to.body.reply_markup?.inline_keyboard[option][0].callback_data;
      const message = { message_id: +to.id, chat: { id: +CHATS.telegram } };
      chat.updates.push({ update_id: ++count, callback_query: { id: "p", from: from(user), data, message } });
    },
    isClosed: ({ reactions }) => reactions.some(({ name }) => ["white_check_mark", "✅", "edited"].includes(name)),
  };
  const server = createServer(async (request, response) => {
    const { pathname, searchParams } = new URL(request.url, "http://localhost");
    const { method, headers } = request;
    const body = JSON.parse((await readBody(request)) || "{}");
    const seen = { method, headers, body, path: decodeURIComponent(pathname), query: Object.fromEntries(searchParams) };
    chat.requests.push({ ...seen, at: Date.now() });
    const reply = chat.faults.shift() ?? { slack, discord, telegram }[service](chat, seen);
    const [status, json, more] = Array.isArray(reply) ? reply : [200, reply];
    response.writeHead(status, { "content-type": "application/json", ...more }).end(JSON.stringify(json));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  const name = service.toUpperCase();
  const env = { [`GSD_${name}_BOT_URL`]: `http://127.0.0.1:${server.address().port}`, [`${name}_BOT_TOKEN`]: TOKEN };
  return Object.assign(chat, { env });
}
