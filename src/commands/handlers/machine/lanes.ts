import { existsSync } from "node:fs";
import { basename, resolve } from "node:path";
import { EXIT, UserError } from "../../../core/stops.ts";
import { clip, duration, indent, listed, messageOf, oneLine, table } from "../../../core/text.ts";
import { timeOf } from "../../../core/time.ts";
import { Secrets } from "../../../guard/secrets.ts";
import { isAgent } from "../../../guard/switches.ts";
import { Board, COORDINATOR, prompt } from "../../../lanes/board.ts";
import { greenPullRequests } from "../../../lanes/green.ts";
import {
  addLane,
  promote,
  requireSoleCoordinator,
  requireUnclaimed,
  secureWorktree,
  startLane,
} from "../../../lanes/open.ts";
import { accept, close, handOff, judge, packFile, quietFor, reap } from "../../../lanes/retire.ts";
import { findProgram } from "../../../tools/programs.ts";
import type { ArgumentsOf, Context } from "../../command.ts";
import { type Shown, said, showing, shown } from "../../shown.ts";
import type { LANE_ARGS } from "../../table/machine.ts";

type Args = ArgumentsOf<typeof LANE_ARGS>;
type Action = (board: Board, args: Args, context: Context) => Shown | Promise<Shown>;

const QUIET_MINUTES = 75;
const NOT_RUNNING = 4;
const SHOWN_MESSAGES = 50;

/** Inside a lane, nobody speaks for another. */
function callerOf(board: Board, { from }: Args): string | undefined {
  const own = process.env.GSD_LANES === board.dir ? process.env.GSD_LANE : undefined;
  const named = from && board.get(from).id;
  if (own && named && own !== named) throw new UserError(`This is ${own}, which cannot speak for ${named}.`);
  return own ?? named;
}

async function textOf(text: string | undefined, { cwd }: Context): Promise<string> {
  if (!text?.trim()) throw new UserError('Give the text, as in -m "<text>".');
  return new Secrets(process.env, cwd).redact(text);
}

function rowsOf(board: Board, all = false) {
  const [sessions, open] = [board.sessions(), board.open()];
  const rows = (all ? board.all() : open).map((lane) => {
    const session = sessions.get(lane.id);
    const idle = lane.closedAt ? "closed" : lane.startedAt ? "stopped" : "not started";
    const state = session ? (session.isWorking ? "working" : "idle") : idle;
    const isSnoozed = (lane.snoozedUntil ?? 0) > Date.now();
    const [parent, unread] = [board.parentOf(lane, open), board.unread(lane.id).length];
    return { ...lane, parent, state, isRunning: Boolean(session), isSnoozed, unread, quietMs: quietFor(lane, session) };
  });
  const below = (parent?: string, depth = 0): ((typeof rows)[number] & { depth: number })[] =>
    rows.filter((row) => row.parent === parent).flatMap((row) => [{ ...row, depth }, ...below(row.id, depth + 1)]);
  return below();
}

const add: Action = async (board, args, context) => {
  const { id, repo = ".", issue, noOrchestrator } = args;
  const adopt = args.action === "adopt";
  if (!id || !(args.goal || issue))
    throw new UserError(`Say what it is for: \`gsd lanes ${args.action} L1 --goal "<text>"\`, or --issue.`);
  const goal = await textOf(args.goal ?? "Resolve the issue.", context);
  const lanes = await addLane(board, { id, folder: resolve(context.cwd, repo), adopt, goal, issue, noOrchestrator });
  const lines = lanes.map(
    ({ id: own, role, path }) =>
      `Added ${own}${role === "repo" ? ", which coordinates this repository," : ""} in ${path}.`,
  );
  return shown({ lanes }, [...lines, ...lanes.map((lane) => `To open it: gsd lanes start ${lane.id}`)].join("\n"));
};

const start: Action = async (board, { id, terminal }) => {
  const opened = await startLane(board, board.get(id), terminal ? terminal === "tmux" : Boolean(findProgram("tmux")));
  return shown(opened, opened.attach ? `Opened in tmux. To go there: ${opened.attach}` : opened.command);
};

const ACTIONS: Record<NonNullable<Args["action"]>, Action> = {
  init: (board) => said(`${board.dir} is a coordination folder. Run \`gsd lanes add\` in it, or name it with --dir.`),
  add,
  adopt: add,
  async promote(board, { id, words = [] }, { cwd }) {
    const [lane, folders] = [board.get(id), words.map((word) => resolve(cwd, word))];
    const repos = await promote(board, lane, folders);
    return shown({ id: lane.id, repos }, `${lane.id} coordinates the lanes of ${listed(repos)}.`);
  },
  start,
  status(board, { all }) {
    const lanes = rowsOf(board, all);
    const rows = lanes.map(
      ({ id, depth, state, isSnoozed, quietMs, unread, issue, role, goal, handoff, others = [] }) => {
        const marks = [
          others.length > 0 && `also leads ${listed(others.map((repo) => basename(repo)))}`,
          isSnoozed && "snoozed",
          unread && `${unread} unread`,
          handoff && (handoff.isAccepted ? "handed off" : "handing off"),
        ];
        const task = goal ?? (role === "repo" ? "coordinator of its repository" : role);
        return [
          "  ".repeat(depth) + id,
          state === "idle" ? `idle ${duration(quietMs)}` : state,
          marks.filter(Boolean).join(", "),
          `${issue ?? ""} ${clip(oneLine(task), 60)}`.trim(),
        ];
      },
    );
    return shown({ dir: board.dir, lanes }, `${board.dir}\n${table(rows)}`);
  },
  async send(board, args, context) {
    const [sender, to] = [callerOf(board, args), board.get(args.id).id];
    const recipient = (to === COORDINATOR && sender && !args.direct && board.parentOf(board.get(sender, true))) || to;
    const words = args.words?.join(" ");
    const topic = await textOf((args.message && words) || "note", context);
    board.send(sender ?? "user", recipient, oneLine(topic), await textOf(args.message ?? words, context));
    const isRunning = board.sessions().has(recipient);
    return said(isRunning ? `Sent to ${recipient}.` : `Kept for ${recipient}, which is not running.`);
  },
  async nudge(board, args, context) {
    const { id } = board.get(args.id);
    if (!board.sessions().has(id))
      return shown({ sent: false }, `${id} is not running, so nothing was sent.`, NOT_RUNNING);
    return ACTIONS.send(board, { ...args, direct: true }, context);
  },
  messages(board, { id, all }) {
    const messages = board.messages(id && board.get(id, true).id, all ? undefined : SHOWN_MESSAGES);
    const lines = messages.map(
      ({ at, sender, recipient, topic, text, readAt }) =>
        `${new Date(at).toISOString().slice(0, 16)}Z ${sender} to ${recipient}: ${topic}${readAt ? "" : " (unread)"}\n${indent(text)}`,
    );
    return shown({ messages }, lines.join("\n") || "There are no messages.");
  },
  "idle-check"(board, { minutes = QUIET_MINUTES }) {
    const quiet = rowsOf(board).filter((row) => row.isRunning && !row.isSnoozed && row.quietMs >= minutes * 60_000);
    const lines = quiet.map(
      ({ id, state, quietMs }) => `${id} is ${state}, and has been silent for ${duration(quietMs)}.`,
    );
    return shown({ quiet }, lines.join("\n") || "No running lane has gone quiet.", quiet.length > 0 ? 0 : 1);
  },
  "resume-check"(board) {
    const problems = rowsOf(board).flatMap(({ id, path, state, unread, isSnoozed }) => {
      const problem = existsSync(path) ? state === "stopped" && !isSnoozed && "has stopped" : "has lost its worktree";
      return problem ? [`${id} ${problem}, with ${unread} unread: gsd lanes start ${id}`] : [];
    });
    const isWell = problems.length === 0;
    return shown(
      { problems },
      isWell ? "Every lane that was started is running." : problems.join("\n"),
      isWell ? 0 : 1,
    );
  },
  async "green-prs"(board, args, { signal }) {
    const { seen = [] } = board.get(COORDINATOR);
    const all = await greenPullRequests(board, signal);
    const green = all.filter(({ key }) => !args.new || !seen.includes(key));
    if (args.ack) board.update(COORDINATOR, { seen: all.map(({ key }) => key) });
    const text = table(green.map(({ url, lane = "", title }) => [url, lane, oneLine(title)]));
    return shown({ green }, text || `No ${args.new ? "new " : ""}pull request is green.`, text || args.ack ? 0 : 1);
  },
  snooze(board, { id, until = "+90m", clear }) {
    const at = Date.parse(timeOf(until));
    if (at <= Date.now()) throw new UserError(`${until} has passed. Give --until a time to come.`);
    board.update(board.get(id).id, { snoozedUntil: clear ? null : at });
    return said(clear ? `${id} is not snoozed.` : `${id} is left alone until ${new Date(at).toISOString()}.`);
  },
  async handoff(board, args, context) {
    const lane = board.get(args.id ?? callerOf(board, args));
    if (args.accept) return said(await accept(board, lane, callerOf(board, args)));
    return said(await handOff(board, lane, args.to, args.message && (await textOf(args.message, context))));
  },
  async reap(board, args) {
    const lanes = [];
    let exitCode: number = EXIT.done;
    // One lane's trouble must not hide what was done to the others.
    const failed = (error: unknown): string => {
      exitCode = EXIT.error;
      return oneLine(messageOf(error));
    };
    for (const lane of args.id ? [board.get(args.id)] : rowsOf(board).reverse()) {
      const verdict = await judge(board, board.get(lane.id), args.minutes ?? QUIET_MINUTES, callerOf(board, args));
      lanes.push({ ...verdict, done: args.apply ? await reap(board, verdict, args.to).catch(failed) : undefined });
    }
    const listing = table(lanes.map(({ id, verdict, why, done }) => [id, verdict, done ?? why]));
    const hint = args.apply
      ? ""
      : "\nNothing was changed. --apply asks for the hand-offs, and closes lanes whose hand-off is accepted.";
    return shown({ applied: Boolean(args.apply), lanes }, listing + hint, exitCode);
  },
  async close(board, { id, reason = "The user closed it.", to, quit }, context) {
    if (isAgent()) throw new UserError("Only the user closes a lane with no hand-off. Use `gsd lanes reap`.");
    const lane = board.get(id);
    const session = board.sessions().get(lane.id);
    if (session?.isWorking) throw new UserError(`${lane.id} is working. Wait for it, or stop it in its own window.`);
    if (session && !quit) throw new UserError(`${lane.id} is running. End its session, or add --quit.`);
    return said(await close(board, lane, await textOf(reason, context), to));
  },
  async resume(board, args, context) {
    const lane = board.get(args.id, true);
    if (lane.closedAt) {
      requireUnclaimed(board, lane.issue);
      requireSoleCoordinator(board, lane);
      await secureWorktree(lane);
      board.update(lane.id, { closedAt: null, handoff: null, activeAt: Date.now() });
      board.send("gsd", lane.id, "resumed", prompt("resumed", { file: lane.handoff && packFile(board, lane) }));
    }
    return start(board, args, context);
  },
};

export const lanes = showing(async (args: Args, context) => {
  const { action = "status", words } = args;
  if (words && !["send", "nudge", "promote"].includes(action))
    throw new UserError(`lanes ${action} does not take "${words[0]}".`);
  const board = new Board(context.cwd, action === "init" ? (args.id ?? args.dir) : args.dir, action === "init");
  try {
    return await ACTIONS[action](board, args, context);
  } finally {
    board.db.close();
  }
});
