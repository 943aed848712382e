/** The chat in hand, or from the command line the folder's latest. */
import { join } from "node:path";
import { Accounts } from "../../../agent/accounts.ts";
import { type Chat, chatOf, openChat, savedChats } from "../../../agent/chats.ts";
import { replaceFile } from "../../../config/edit.ts";
import { describeSpend } from "../../../core/budget.ts";
import { clip, indent, oneLine, plural, table, tokenCount } from "../../../core/text.ts";
import { findProject } from "../../../git/project.ts";
import { type Context, handler } from "../../command.ts";
import { readStore } from "../../open-store.ts";
import { cacheHitsOf, percent } from "../../report/board.ts";
import { renderEntries } from "../../report/journal.ts";
import { renderSpending, spendingBy } from "../../report/spending.ts";

const NO_CHAT = "This folder has no chat yet. Plain `gsd` starts one.";
const BAR = 30;

async function chatInHand({ chat, cwd }: Context): Promise<Chat | null> {
  if (chat) return chat();
  const [latest] = await savedChats(cwd);
  if (!latest) return null;
  const accounts = await Accounts.open();
  return chatOf(openChat(latest), (provider, id) => accounts.windowOf(provider, id));
}

function chatLines({ model, window, used, turns, spend }: Chat): string[][] {
  return [
    [
      "Chat",
      `${plural(turns, "turn")}${model ? ` with ${model}` : ""}: ${describeSpend(spend)}, ${percent(cacheHitsOf(spend) ?? 0)} cached`,
    ],
    ["Context", window ? `${tokenCount(used)} of ${tokenCount(window)} (${percent(used / window)})` : tokenCount(used)],
  ];
}

export const usage = handler({
  async run(_: unknown, context: Context) {
    const project = findProject(context.cwd) && (await readStore(context.cwd)).store.attempts.spend();
    return { chat: await chatInHand(context), project };
  },
  render: ({ chat, project }) =>
    table([
      ...(chat ? chatLines(chat) : []),
      ...(project ? [["All runs", `${describeSpend(project)}, ${percent(cacheHitsOf(project) ?? 0)} cached`]] : []),
    ]) || NO_CHAT,
});

export const context = handler({
  run: (_: unknown, given: Context) => chatInHand(given),
  render(chat) {
    if (!chat) return NO_CHAT;
    const total = chat.parts.reduce((sum, { tokens }) => sum + tokens, 0);
    const rows = chat.parts.map(({ name, tokens }) => [
      name,
      tokenCount(tokens),
      "█".repeat(Math.ceil((BAR * tokens) / (total || 1))),
    ]);
    return `${table(rows)}\nAbout ${tokenCount(total)}${chat.window ? `, ${percent(total / chat.window)} of the window` : ""}. Parts are estimated from their length.`;
  },
});

type Report = Awaited<ReturnType<typeof reportOf>>;

async function reportOf(given: Context) {
  const { store } = await readStore(given.cwd);
  const since = given.startedAt ?? store.runs.last()?.startedAt ?? 0;
  return {
    since,
    chat: given.chat?.() ?? null,
    work: store
      .journalOf(["planned", "task-landed", "attempt-failed", "reviewed", "delivered"])
      .filter(({ at }) => at >= since),
    phases: spendingBy(
      store.attempts.under().filter(({ endedAt }) => (endedAt ?? Date.now()) >= since),
      "phase",
    ),
  };
}

const renderReport = ({ since, chat, work, phases }: Report): string =>
  [
    since > 0 && `Since ${new Date(since).toLocaleString("sv")}`,
    chat && table(chatLines(chat)),
    phases.length > 0 ? renderSpending("Phase", phases) : "No unit has run.",
    renderEntries(work),
  ]
    .filter(Boolean)
    .join("\n\n");

export const sessionReport = handler({
  async run({ save }: { save?: boolean }, given: Context) {
    const report = await reportOf(given);
    const name = `session-${new Date().toISOString().slice(0, 19).replaceAll(":", "")}.md`;
    const file = save ? join((await readStore(given.cwd)).project.root, ".gsd/reports", name) : undefined;
    if (file) replaceFile(file, `# Session report\n\n${indent(renderReport(report), "    ")}\n`);
    return { ...report, file };
  },
  render: (report) => renderReport(report) + (report.file ? `\n\nSaved as ${report.file}` : ""),
});

export const sessions = handler({
  async run(_: unknown, { cwd, dialog, resumeChat }: Context) {
    const saved = await savedChats(cwd);
    const options = saved.map(({ title, modified, messages }, at) => ({
      label: `${at + 1}. ${clip(oneLine(title), 60)}`,
      description: `${modified.toLocaleString("sv")}, ${plural(messages, "message")}`,
    }));
    const choice = resumeChat && saved.length > 0 && (await dialog({ title: "Continue which chat?", options }));
    const chosen = saved[options.findIndex(({ label }) => label === choice)];
    if (chosen) await resumeChat?.(chosen.path);
    return saved;
  },
  render: (saved) =>
    saved.length > 0
      ? `${table(saved.map(({ id, modified, title }) => [id, modified.toLocaleString("sv").slice(0, 16), clip(oneLine(title), 60)]))}\nContinue one with: gsd --session <id>`
      : NO_CHAT,
});
