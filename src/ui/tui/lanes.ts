/** Tells other processes how this chat is doing. In a lane, it also brings the inbox into the conversation. */
import { rmSync } from "node:fs";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { quote } from "shell-quote";
import { chatsDir, invitationFile, type OpenChat } from "../../care/machine/chats.ts";
import { readText } from "../../config/paths.ts";
import { messageOf, printable } from "../../core/text.ts";
import { Board, prompt } from "../../lanes/board.ts";
import { launcher } from "../../setup/launcher.ts";
import { type Release, tryLock } from "../../store/lock.ts";
import { type Posted, post } from "../../store/presence.ts";
import { findProgram } from "../../tools/programs.ts";
import { backgrounded } from "./guards.ts";

const TICK_MS = 500;
const INBOX = "gsd-lanes";
const MESSAGES_AT_ONCE = 20;

export function lanesExtension(pi: ExtensionAPI): void {
  let chat: Posted<OpenChat> | undefined;
  let seat: { board: Board; id: string; release: Release } | undefined;
  let timer: NodeJS.Timeout | undefined;
  let [activeAt, told] = [Date.now(), ""];
  /** Messages are on their way to the model. They count as read only once they are in the transcript. */
  let isOffering = false;

  function join([dir, id]: [string, string], context: ExtensionContext): void {
    const board = new Board(context.cwd, dir);
    const release = tryLock(board.file(`${board.get(id).id}.lock`), 100);
    if (!release) throw new Error(`${id} is running elsewhere, so this chat is not that lane.`);
    seat = { board, id, release };
    Object.assign(process.env, { GSD_LANES: board.dir, GSD_LANE: id });
    board.update(id, { startedAt: Date.now(), activeAt });
    chat?.update({ lane: [board.dir, id] });
    context.ui.setStatus(INBOX, `lane ${id}`);
  }

  function tick(context: ExtensionContext): void {
    const invitation = chat && !seat && readText(invitationFile(chat.id));
    if (chat && invitation) {
      rmSync(invitationFile(chat.id));
      join(JSON.parse(invitation), context);
    }
    // A wait in the background is work, and is meant to be silent.
    if (backgrounded.size > 0 && context.isIdle() && Date.now() - activeAt > 60_000) activeAt = Date.now();
    const state = { activeAt, isWorking: !context.isIdle() || backgrounded.size > 0 };
    if (told !== JSON.stringify(state)) {
      chat?.update(state);
      if (!state.isWorking) seat?.board.update(seat.id, { activeAt });
    }
    told = JSON.stringify(state);
    if (!seat || isOffering) return;
    const isLeaving = (seat.board.get(seat.id, true).quitBy ?? 0) > Date.now();
    if (isLeaving && !state.isWorking && !context.ui.getEditorText()) context.shutdown();
    const unread = seat.board.unread(seat.id).slice(0, MESSAGES_AT_ONCE);
    if (unread.length === 0 || isLeaving || !context.model) return;
    isOffering = true;
    const content = printable(unread.map((message) => prompt("message", message)).join("\n\n"));
    const details = unread.map(({ id }) => id);
    pi.sendMessage({ customType: INBOX, content, details, display: true }, { triggerTurn: true, deliverAs: "steer" });
  }

  pi.on("session_start", (_, context) => {
    if (context.mode !== "tui") return;
    let complaint = "";
    const attempt = (job: () => void): void => {
      try {
        job();
      } catch (error) {
        if (complaint !== messageOf(error)) context.ui.notify(`Lanes: ${messageOf(error)}`, "warning");
        complaint = messageOf(error);
      }
    };
    const { GSD_LANES: dir, GSD_LANE: id } = process.env;
    attempt(() => {
      chat = post<OpenChat>(chatsDir(), { cwd: context.cwd, isWorking: false, activeAt });
      if (dir && id) join([dir, id], context);
    });
    timer = setInterval(() => attempt(() => tick(context)), TICK_MS).unref();
  });
  pi.on("before_agent_start", ({ systemPromptOptions: options }) => {
    if (!seat) return;
    const { id, role, goal, issue, branch, others } = seat.board.get(seat.id, true);
    const gsd = findProgram("gsd") ? "gsd" : quote(launcher());
    const values = { id, goal, issue, branch, gsd, others: others?.join(", ") };
    const parts = [options.appendSystemPrompt, prompt("common", values), prompt(role, values)];
    options.appendSystemPrompt = parts.join("\n\n").trim();
  });
  const touch = (): void => {
    activeAt = Date.now();
  };
  pi.on("message_update", touch);
  pi.on("tool_execution_update", touch);
  pi.on("message_end", ({ message }) => {
    touch();
    if (message.role !== "custom" || message.customType !== INBOX) return;
    seat?.board.markRead(message.details as number[]);
    isOffering = false;
  });
  pi.on("agent_settled", () => {
    isOffering = false;
  });
  pi.on("session_shutdown", () => {
    clearInterval(timer);
    seat?.release();
    seat?.board.db.close();
    chat?.withdraw();
    [chat, seat] = [undefined, undefined];
  });
}
