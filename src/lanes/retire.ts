/** Handing a lane's work on, and closing it. No file, branch or process is ever removed here. */
import { hash } from "node:crypto";
import { existsSync, lstatSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { OpenChat } from "../care/machine/chats.ts";
import { replaceFile } from "../config/edit.ts";
import { UserError } from "../core/stops.ts";
import { duration } from "../core/text.ts";
import { Git } from "../git/git.ts";
import { type Board, COORDINATOR, type Lane, prompt } from "./board.ts";
import { unlockWorktree } from "./open.ts";

const QUIT_MS = 20_000;

export const packFile = (board: Board, { id }: Lane): string => board.file(`handoffs/${id}.md`);

/** All that whoever takes over must know of. Any change to it changes the digest. */
async function workOf(board: Board, { id, path }: Lane) {
  const git = existsSync(path) ? new Git(path) : undefined;
  const head = await git?.resolve("HEAD");
  const dirty = (await git?.list(["status", "--porcelain", "-z", "-uall", "--no-renames"])) ?? [];
  const stamps = dirty.map((entry) => lstatSync(join(path, entry.slice(3)), { throwIfNoEntry: false })?.ctimeMs);
  const unread = board.unread(id).map((message) => prompt("message", message));
  const digest = hash("sha256", JSON.stringify([head, dirty, stamps, unread]));
  return { head, dirty: dirty.join("\n"), unread: unread.join("\n"), digest };
}

export async function handOff(board: Board, lane: Lane, to?: string, notes = lane.handoff?.notes): Promise<string> {
  const { id, goal, issue, path, branch, repo } = lane;
  const recipient = board.get(to ?? board.parentOf(lane) ?? id).id;
  if (!repo || recipient === id)
    throw new UserError(`${id} cannot hand off${repo ? " to itself" : ""}. Name another lane.`);
  const work = await workOf(board, lane);
  const commits = await new Git(repo).maybe(["log", "--oneline", "-100", `HEAD..${work.head ?? branch}`]);
  const file = packFile(board, lane);
  replaceFile(file, `${prompt("pack", { id, goal, issue, path, branch, notes, commits: commits?.trim(), ...work })}\n`);
  board.send("gsd", recipient, "handoff", prompt("handoff", { id, file }));
  board.update(id, { handoff: { to: recipient, digest: work.digest, notes, isAccepted: false } });
  return `The hand-off is in ${file}, and waits for ${recipient} to accept it.`;
}

export async function accept(board: Board, lane: Lane, by: string | undefined): Promise<string> {
  const { id, handoff } = lane;
  if (!handoff) throw new UserError(`${id} has not handed off. Run \`gsd lanes handoff ${id}\` first.`);
  if (by && by !== handoff.to) throw new UserError(`This hand-off is for ${handoff.to} to accept, not ${by}.`);
  if ((await workOf(board, lane)).digest !== handoff.digest) {
    throw new UserError(`${id} has changed since its hand-off. Run \`gsd lanes handoff ${id}\` again.`);
  }
  board.update(id, { handoff: { ...handoff, isAccepted: true } });
  return `${handoff.to} has taken over from ${id}. That does not mean that the work is done.`;
}

export const quietFor = (lane: Lane, session: OpenChat | undefined): number =>
  Date.now() - Math.max(lane.activeAt, session?.activeAt ?? 0);

export interface Verdict {
  id: string;
  /** `ask`: it is quiet, and needs a hand-off. `wait`: it has one that is not accepted yet. */
  verdict: "keep" | "ask" | "wait" | "close";
  why: string;
}

export async function judge(board: Board, lane: Lane, minutes: number, caller?: string): Promise<Verdict> {
  const { id, handoff, snoozedUntil = 0 } = lane;
  const lanes = board.open();
  const session = board.sessions().get(id);
  const quiet = quietFor(lane, session);
  const reasons: [unknown, string][] = [
    [id === COORDINATOR, "it coordinates"],
    [id === caller, "it is the one that asks"],
    [lanes.some((other) => board.parentOf(other, lanes) === id), "other lanes report to it"],
    [lanes.some((other) => other.handoff?.to === id), "another lane is handing off to it"],
    [snoozedUntil > Date.now(), "it is snoozed"],
    [session?.isWorking, "it is working"],
    [session && board.unread(id).length > 0, "it has messages to read"],
    [quiet < minutes * 60_000, `it was active ${duration(quiet)} ago`],
  ];
  const why = reasons.find(([applies]) => applies)?.[1];
  if (why) return { id, verdict: "keep", why };
  if (!handoff) return { id, verdict: "ask", why: `quiet for ${duration(quiet)}, which does not show that it is done` };
  if ((await workOf(board, lane)).digest !== handoff.digest || board.find(handoff.to)?.closedAt) {
    return { id, verdict: "ask", why: "its hand-off is out of date" };
  }
  return handoff.isAccepted
    ? { id, verdict: "close", why: `${handoff.to} has taken over.` }
    : { id, verdict: "wait", why: `${handoff.to} has not accepted its hand-off` };
}

/**
 * A session is asked to end, and the lane closes only once it has. Unread messages go to `heir`. With a `digest`, the
 * work must still be that.
 */
export async function close(board: Board, lane: Lane, reason: string, heir?: string, digest?: string): Promise<string> {
  const { id, branch, issue, repo } = lane;
  if (!repo) throw new UserError("The coordinator cannot be closed. Just end its session.");
  const recipient = board.get(heir ?? board.parentOf(lane)).id;
  if (recipient === id) throw new UserError(`${id} cannot take over from itself. Name another lane.`);
  const quitBy = Date.now() + QUIT_MS;
  board.update(id, { quitBy });
  while (board.sessions().has(id) && Date.now() < quitBy) await sleep(100);
  board.update(id, { quitBy: null });
  if (board.sessions().has(id)) throw new UserError(`The session of ${id} did not end, so the lane stays open.`);
  if (digest && digest !== (await workOf(board, lane)).digest) return `${id} changed as it ended, so it stays open.`;
  board.db.change({ event: "lanes" }, () => {
    const passOn = "UPDATE messages SET recipient = ? WHERE recipient = ? AND readAt IS NULL AND sender != 'gsd'";
    board.write(passOn, recipient, id);
    board.markRead(board.unread(id).map((message) => message.id));
    board.update(id, { closedAt: Date.now() });
  });
  await unlockWorktree(lane);
  const text = prompt("closed", { id, reason, branch, issue });
  board.send("gsd", recipient, "lane-closed", text);
  return text;
}

/** Takes the next step that the verdict allows, and says what it was. */
export async function reap(board: Board, { id, verdict, why }: Verdict, to?: string): Promise<string | undefined> {
  const lane = board.get(id);
  if (verdict === "close") return close(board, lane, why, lane.handoff?.to, lane.handoff?.digest);
  if (verdict !== "ask") return undefined;
  if (!board.sessions().has(id)) return handOff(board, lane, to);
  board.send("gsd", id, "handoff", prompt("write-handoff"));
  return `${id} was asked for its hand-off.`;
}
