/** Making lanes, and opening their sessions. */
import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { basename, join } from "node:path";
import { quote } from "shell-quote";
import { invitationFile, openChats } from "../care/machine/chats.ts";
import { INNER_SLOTS } from "../checks/slots.ts";
import { replaceFile } from "../config/edit.ts";
import { agentDir, gsdHome, readText } from "../config/paths.ts";
import { loadPreferences } from "../config/preferences.ts";
import { UserError } from "../core/stops.ts";
import { slug, unique } from "../core/text.ts";
import { Git } from "../git/git.ts";
import { findRepository } from "../git/project.ts";
import { Repository } from "../git/repository.ts";
import { realLocation } from "../guard/paths.ts";
import { AGENT_MARKERS } from "../guard/switches.ts";
import { launcher } from "../setup/launcher.ts";
import { hostedRemotes } from "../ship/github.ts";
import { withLock } from "../store/lock.ts";
import { type Board, coordinates, type Lane, prompt } from "./board.ts";

const TMUX_SESSION = "gsd-lanes";

const lockReason = (id: string): string => `gsd lane ${id}`;

type Opened = { command: string; attach?: string };

export interface Wanted {
  id: string;
  /** A checkout. With `adopt`, it becomes the lane's worktree. */
  folder: string;
  adopt: boolean;
  goal?: string;
  issue?: string;
  noOrchestrator?: boolean;
}

async function issueOf(given: string, repo: string): Promise<string> {
  const [, named, number] =
    /^(?:(?:https:\/\/[^/]+\/)?([\w.-]+\/[\w.-]+)(?:#|\/issues\/)|#)?([1-9]\d*)\/?$/.exec(given.trim()) ?? [];
  if (!number) throw new UserError(`"${given}" is no issue. Give its number, its address, or owner/name#number.`);
  const { "github.repo": upstream, "git.remote": remote } = loadPreferences(repo).values;
  const own = upstream ?? (await hostedRemotes(repo)).get(remote)?.repo ?? basename(repo);
  return `${named ?? own}#${number}`.toLowerCase();
}

export function requireUnclaimed(board: Board, issue: string | undefined): void {
  const owner = issue && board.open().find((lane) => lane.issue === issue);
  if (owner) throw new UserError(`${owner.id} works on ${issue} already. Write to it, or close it first.`);
}

/** A repository has one coordinator at most. */
export function requireSoleCoordinator(board: Board, lane: Lane): void {
  for (const repo of lane.role === "repo" ? [lane.repo, ...(lane.others ?? [])] : []) {
    const rival = board.open().find((other) => other.id !== lane.id && coordinates(other, repo));
    if (rival)
      throw new UserError(`${rival.id} coordinates ${repo} already. Close it first: gsd lanes close ${rival.id}`);
  }
}

/** The checkout at `folder`, and the main one of its repository. */
async function checkoutAt(folder: string): Promise<{ repository: Repository; root: string; repo: string }> {
  const project = existsSync(folder) && findRepository(folder);
  if (!project) throw new UserError(`${folder} is not a git checkout. Clone the repository, and give its folder.`);
  const repository = new Repository(project);
  return { repository, root: project.root, repo: (await repository.checkouts())[0]?.path ?? project.root };
}

/** Checks the lane's branch out if its folder is gone, and locks the worktree against pruning and clean-ups. */
export async function secureWorktree({ id, repo, path, branch }: Lane): Promise<void> {
  if (!repo || !branch) return;
  if (!existsSync(repo)) throw new UserError(`The repository of ${id} is no longer at ${repo}. Move it back.`);
  const git = new Git(repo);
  if (!existsSync(path)) {
    await git.attempt(["worktree", "remove", "--force", "--force", path]);
    await git.run(["worktree", "add", "-q", path, branch]);
  }
  // This fails only where it is locked already, or is the main checkout.
  await git.attempt(["worktree", "lock", "--reason", lockReason(id), path]);
}

/** A lock that the user had put on an adopted worktree stays. */
export async function unlockWorktree({ id, repo, path }: Lane): Promise<void> {
  if (!repo || !existsSync(repo)) return;
  const git = new Git(repo);
  const lock = await git.maybe(["-C", path, "rev-parse", "--path-format=absolute", "--git-path", "locked"]);
  if (!lock || readText(lock)?.trim() === lockReason(id)) await git.attempt(["worktree", "unlock", path]);
}

async function addOne(board: Board, wanted: Wanted, role: Lane["role"]): Promise<Lane> {
  const { id, folder, adopt, goal, issue: given } = wanted;
  if (!/^[\p{L}\p{N}][\p{L}\p{N}_-]{0,63}$/u.test(id) || /^(user|gsd)$/i.test(id)) {
    throw new UserError(`"${id}" cannot name a lane. Use letters, digits, - and _, such as L1.`);
  }
  if (board.find(id)) throw new UserError(`There is a lane ${id} already. Choose another name.`);
  const { repository, root, repo } = await checkoutAt(folder);
  const issue = given && (await issueOf(given, repo));
  requireUnclaimed(board, issue);
  const path = adopt ? root : join(board.dir, "worktrees", id);
  const taken = board.all().find((lane) => lane.path === path);
  if (taken) throw new UserError(`${path} belongs to ${taken.id} already.`);
  const branch = adopt ? await repository.currentBranch() : `lane/${id}`;
  const start = await new Git(adopt ? path : repo).resolve("HEAD");
  if (!branch || !start) throw new UserError(`${folder} must be on a branch that has a commit.`);
  if (!adopt && (await repository.branchTip(branch))) {
    throw new UserError(`The branch ${branch} exists already. Choose another name, or adopt its worktree.`);
  }
  if (!adopt) await repository.run(["worktree", "add", "-q", "-b", branch, path, start]);
  const lane = { id, role, repo, path, branch, goal, issue, activeAt: Date.now() };
  await secureWorktree(lane);
  board.add(lane);
  const chat = adopt && openChats().find((each) => !each.lane && realLocation(each.cwd) === path);
  if (chat) replaceFile(invitationFile(chat.id), JSON.stringify([board.dir, id]));
  if (!adopt && role === "lane") board.send("gsd", id, "start", prompt("begin"));
  return lane;
}

const inTurn = <T>(board: Board, job: () => Promise<T>): Promise<T> =>
  withLock(board.file("adding.lock"), 60_000, "Another lane is being added.", job);

/** Gives the new lane, and its repository's coordinator if that is new too. */
export const addLane = (board: Board, wanted: Wanted): Promise<Lane[]> =>
  inTurn(board, async () => {
    const lane = await addOne(board, wanted, "lane");
    const ofRepo = board.open().filter(({ repo }) => repo === lane.repo);
    const isLed = board.open().some((other) => coordinates(other, lane.repo));
    if (wanted.noOrchestrator || ofRepo.length < 2 || isLed) return [lane];
    const name = `R-${slug(basename(lane.repo ?? ""))}`;
    const id = board.find(name) ? `${name}-${board.all().length}` : name;
    return [lane, await addOne(board, { id, folder: wanted.folder, adopt: false }, "repo")];
  });

/** Makes a lane the coordinator of its own repository, and of exactly those at `folders`. Gives them all. */
export const promote = (board: Board, lane: Lane, folders: string[]): Promise<string[]> =>
  inTurn(board, async () => {
    if (!lane.repo) throw new UserError(`${lane.id} coordinates every repository already. Name a lane.`);
    const repos = (await Promise.all(folders.map(checkoutAt))).map(({ repo }) => repo);
    const change = { role: "repo" as const, others: unique(repos).filter((repo) => repo !== lane.repo) };
    requireSoleCoordinator(board, { ...lane, ...change });
    board.update(lane.id, change);
    return [lane.repo, ...change.others];
  });

/** Opens the lane's session in a tmux window, or only gives the command that starts it. */
export async function startLane(board: Board, lane: Lane, inTmux: boolean): Promise<Opened> {
  if (board.sessions().has(lane.id)) throw new UserError(`${lane.id} is running already.`);
  await secureWorktree(lane);
  board.prune();
  const variables = { GSD_HOME: gsdHome(), GSD_CODING_AGENT_DIR: agentDir(), GSD_LANES: board.dir, GSD_LANE: lane.id };
  const settings = Object.entries(variables).map(([name, value]) => `${name}=${quote([value])}`);
  const command = `cd ${quote([lane.path])} && env ${settings.join(" ")} ${quote(launcher())} --continue`;
  if (!inTmux) return { command };
  // A coordinator's model may be the one that starts the server, but a person types into its windows.
  // Nor may the server count as that model's command, which would be ended with it or as its orphan.
  const own = [...AGENT_MARKERS, INNER_SLOTS, "GSD_LANES", "GSD_LANE", "GSD_SHELL", "GSD_OWNER"];
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !own.includes(name)));
  const tmux = (...args: string[]) => spawnSync("tmux", args, { env, encoding: "utf8" });
  const window = ["-d", "-n", lane.id, "/bin/sh", "-c", `${command} || read closed`];
  const opened = env.TMUX
    ? tmux("new-window", ...window)
    : tmux("has-session", "-t", `=${TMUX_SESSION}`).status === 0
      ? tmux("new-window", "-t", `=${TMUX_SESSION}:`, ...window)
      : tmux("new-session", "-s", TMUX_SESSION, ...window);
  if (opened.status !== 0) {
    const why = opened.error?.message ?? opened.stderr.trim();
    throw new UserError(`tmux opened no window: ${why}. Use --terminal print.`);
  }
  const attach = env.TMUX ? `tmux select-window -t ${lane.id}` : `tmux attach -t ${TMUX_SESSION}:${lane.id}`;
  return { command, attach };
}
