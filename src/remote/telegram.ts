import { join } from "node:path";
import { replaceFile } from "../config/edit.ts";
import { gsdHome, readText } from "../config/paths.ts";
import { clip } from "../core/text.ts";
import { tryLock } from "../store/lock.ts";
import { type Channel, type Incoming, MOST_PAGES, type Request } from "./channel.ts";

const PAGE = 100;
const KEPT = 500;
/** Any other word after a slash may be an answer, such as a path. */
const COMMAND = /^\/(status|progress|budget|pause|resume|log|help|start)(@\w+)?(?:\s+(\d+))?\s*$/i;

type User = { id: number; is_bot?: boolean; username?: string };

interface Message {
  message_id: number;
  date: number;
  chat: { id: number; title?: string; first_name?: string };
  from?: User;
  text?: string;
  reply_to_message?: Message;
}

interface Update {
  update_id: number;
  message?: Message;
  callback_query?: { id: string; from: User; data?: string; message?: Message };
}

type Kept = Incoming & { chat: string; name: string };

function keptOf({ update_id, message, callback_query: press }: Update): Kept[] {
  const [from, chat] = [(press ?? message)?.from, (press?.message ?? message)?.chat];
  if (!from || from.is_bot || !chat) return [];
  const common = { id: String(update_id), user: String(from.id), chat: String(chat.id) };
  const name = chat.title ?? chat.first_name ?? common.chat;
  if (press) return [{ ...common, name, to: String(press.message?.message_id), option: Number(press.data) }];
  const { text = "", date, reply_to_message } = message as Message;
  return [{ ...common, name, text, at: date * 1000, to: reply_to_message?.message_id.toString() }];
}

export function telegram(request: Request, chat: string, token: string): Channel {
  const call = async <Result>(name: string, body: object = {}): Promise<Result> =>
    (await request<{ result: Result }>("POST", `/bot${token}/${name}`, body)).result;
  const file = join(gsdHome(), "runtime/remote-questions", `telegram-${Number.parseInt(token, 10)}.json`);
  const stored = (): Kept[] => JSON.parse(readText(file) ?? "[]");

  /** Telegram hands an update out until it is confirmed, to whoever asks. So all projects share one inbox on disk. */
  async function inbox(): Promise<Kept[]> {
    const release = tryLock(`${file}.lock`);
    try {
      for (let page = 0, offset = 0; release && page < MOST_PAGES; page++) {
        const query = { ...(offset && { offset }), limit: PAGE, allowed_updates: ["message", "callback_query"] };
        const updates = await call<Update[]>("getUpdates", query);
        if (updates.length === 0) break;
        const all = new Map([...stored(), ...updates.flatMap(keptOf)].map((kept) => [kept.id, kept]));
        replaceFile(file, JSON.stringify([...all.values()].slice(-KEPT)), 0o600);
        offset = (updates.at(-1)?.update_id ?? 0) + 1;
        // This only stops the button's spinner, and is refused for an old press.
        for (const { callback_query: press } of updates)
          if (press) await call("answerCallbackQuery", { callback_query_id: press.id }).catch(() => undefined);
      }
    } finally {
      release?.();
    }
    return stored();
  }

  let self: string | undefined;
  const identify = async (): Promise<string> => (self ??= `@${(await call<User>("getMe")).username}`);

  async function meant(kept: Kept): Promise<Incoming[]> {
    if (kept.chat !== chat) return [];
    const [, name, bot, text] = COMMAND.exec(kept.text ?? "") ?? [];
    if (bot && bot.toLowerCase() !== (await identify()).toLowerCase()) return [];
    if (name) return [{ ...kept, command: name.toLowerCase(), text }];
    // In a chat with the bot alone, a message that replies to nothing is still meant for it.
    return [kept.to === undefined && chat === kept.user ? { ...kept, command: "help" } : kept];
  }

  return {
    limit: 4096,
    identify,
    places: async () => [...new Map((await inbox()).map(({ chat: id, name }) => [id, { id, name }])).values()],
    async send(text, options = []) {
      const inline_keyboard = options.map((label, at) => [{ text: clip(label, 60), callback_data: String(at) }]);
      const buttons = options.length > 0 && { reply_markup: { inline_keyboard } };
      const body = { chat_id: chat, text, link_preview_options: { is_disabled: true }, ...buttons };
      return String((await call<Message>("sendMessage", body)).message_id);
    },
    poll: async () => (await Array.fromAsync(await inbox(), meant)).flat(),
    close: (message, text) => call("editMessageText", { chat_id: chat, message_id: Number(message), text }),
  };
}
