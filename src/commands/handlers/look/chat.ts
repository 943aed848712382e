/** The chat in hand, or from the command line the folder's latest. */
import { join } from "node:path";
import type { Chat } from "../../../agent/chats.ts";
import { replaceFile } from "../../../config/edit.ts";
import { describeSpend } from "../../../core/budget.ts";
import { clip, indent, oneLine, plural, table, tokenCount } from "../../../core/text.ts";
import { findProject } from "../../../git/project.ts";
import { cached, localTime, percent } from "../../../report/figures.ts";
import { renderEntries } from "../../../report/journal.ts";
import { paragraphs } from "../../../report/layout.ts";
import { renderSpending, spendingBy } from "../../../report/spending.ts";
import { type Context, handler } from "../../command.ts";
import { readStore } from "../../open-store.ts";

const NO_CHAT = "This folder has no chat yet. Plain `gsd` starts one.";
const BAR = 30;

/** It loads Pi, which a report from the command line does not need. */
const chats = () => import("../../../agent/chats.ts");

async function chatInHand({ chat, cwd }: Context): Promise<Chat | null> {
  if (chat) return chat();
  const { chatOf, openChat, savedChats } = await chats();
  const [latest] = await savedChats(cwd);
  if (!latest) return null;
  const accounts = await (await import("../../../agent/accounts.ts")).Accounts.open();
  return chatOf(openChat(latest), (provider, id) => accounts.windowOf(provider, id));
}

function chatLines({ model, window, used, turns, spend }: Chat): string[][] {
  return [
    [
      "Chat",
      `${plural(turns, "turn")}${model ? ` with ${model}` : ""}: ${describeSpend(spend)}, ${cached(spend)} cached`,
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
      ...(project ? [["All runs", `${describeSpend(project)}, ${cached(project)} cached`]] : []),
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
    phases: spendingBy(store.attempts.since(since), "phase"),
  };
}

const renderReport = ({ since, chat, work, phases }: Report): string =>
  paragraphs(
    since > 0 && `Since ${localTime(since)}`,
    chat && table(chatLines(chat)),
    phases.length > 0 ? renderSpending("Phase", phases) : "No unit has run.",
    renderEntries(work),
  );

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
    const saved = await (await chats()).savedChats(cwd);
    const options = saved.map(({ title, modified, messages }, at) => ({
      label: `${at + 1}. ${clip(oneLine(title), 60)}`,
      description: `${localTime(modified)}, ${plural(messages, "message")}`,
    }));
    const choice = resumeChat && saved.length > 0 && (await dialog({ title: "Continue which chat?", options }));
    const chosen = saved[options.findIndex(({ label }) => label === choice)];
    if (chosen) await resumeChat?.(chosen.path);
    return saved;
  },
  render: (saved) =>
    saved.length > 0
      ? `${table(saved.map(({ id, modified, title }) => [id, localTime(modified).slice(0, 16), clip(oneLine(title), 60)]))}\nContinue one with: gsd --session <id>`
      : NO_CHAT,
});
