/** One run: commit the user's edits, then either plan and stop, or build every item and clean up. */
import { readInside } from "../agent/briefs/material.ts";
import { debug } from "../config/debug.ts";
import { Halt } from "../core/stops.ts";
import { plural } from "../core/text.ts";
import { objectionsTo } from "../engine/commit.ts";
import type { Crew } from "../engine/crew.ts";
import type { Worktree } from "../git/worktree.ts";
import { build } from "./build.ts";
import { blocked, commitEdits, land, requireCommit } from "./commits.ts";
import { atDesk, briefParts, converse, giveUp, release, type Sitting, sitDown } from "./desk.ts";
import { kindOf, nextStep, type Step } from "./history.ts";
import { itemsOf, openItems, saysAnything, withoutNewTicks } from "./items.ts";
import { type Job, openJob, say } from "./job.ts";
import { arrivalOn, type Checkout, type Position, positionAt, SUBJECTS } from "./outlook.ts";

const MOVED_BRANCH_TRIES = 3;

/** Of all that the planner did, only the plan file is kept. */
async function plan(job: Job, desk: Worktree, sitting: Sitting): Promise<string> {
  const { repository, crew } = job;
  const { file } = job.config;
  const { head, text = "" } = sitting;
  const written = (): string => readInside(desk.cwd, file) ?? "";
  const isUnplanned = (): boolean =>
    !saysAnything(written()) || (itemsOf(written()).length === 0 && written() === text.replace(/^\ufeff|\r/g, ""));
  const brief = async (): Promise<string> => say("todo/plan", await briefParts(job, sitting));
  const { summary } = await converse(job, desk, sitting, brief, () =>
    isUnplanned() ? say("no-plan", { file }) : undefined,
  );
  // The file keeps the line ends that the user's editor gave it.
  const planned = withoutNewTicks(written(), text).replaceAll("\n", text.includes("\r\n") ? "\r\n" : "\n");
  const tree = await repository.treeWith(head, new Map([[file, planned]]));
  const [objection] = await objectionsTo(crew.secrets, repository, head, tree);
  if (objection) throw giveUp(job, sitting, `The plan was not committed: ${objection.text}.`, "Plan again.");
  return requireCommit(job, { kind: "plan", tree, subject: SUBJECTS.plan(file), body: summary.trim() }, head);
}

/** The commit that `step` makes on the position's head. */
async function take(job: Job, step: Step, position: Position & { head: string }): Promise<string> {
  const { crew, repository, config } = job;
  const { head, text = "" } = position;
  if (step.kind !== "plan" && step.kind !== "build") {
    // Nothing is grafted in the plan file's place.
    const tree = await repository.treeWith(head, new Map(), new Map([[config.file, {}]]));
    return requireCommit(job, { kind: "cleanup", tree, subject: SUBJECTS.cleanup(config.file) }, head);
  }
  const feature = crew.options.milestoneId;
  const item = step.kind === "build" ? step.item : undefined;
  const sitting: Sitting = {
    ...position,
    unit: { type: `${step.kind}-todo`, id: `${feature}/${item?.number ?? "plan"}` },
    subject: `${feature} ${item ? item.title : head}`,
    wording: item?.text.trim() ?? "",
    title: item ? `Item ${item.number} of ${itemsOf(text).length}: ${item.title}` : `Planning ${config.file}`,
  };
  return atDesk(job, async (desk) => {
    await sitDown(job, desk, sitting);
    return item ? build(job, desk, sitting, item) : plan(job, desk, sitting);
  });
}

/** Where the branch stands. Sessions, and so `--budget`, are counted under the commit that began this plan. */
async function locate(job: Job): Promise<Position> {
  const position = await positionAt(job, await job.repository.branchTip(job.branch));
  const first = position.history[0]?.id ?? position.head ?? "0";
  job.crew.options = { ...job.crew.options, milestoneId: `todo-${first.slice(0, 7)}` };
  return position;
}

/** Gives what to tell the user at the end. */
async function proceed(job: Job): Promise<string> {
  const { crew, branch } = job;
  const { file } = job.config;
  const settle = (): void => release(job);
  const arrival = await arrivalOn(job);
  if (arrival) await land(job, arrival.parent, arrival.id, settle, arrival.at);
  const last = () => kindOf(job.commits.at(-1)?.subject ?? "");
  if (last() !== "plan") await commitEdits(job, (await locate(job)).head);

  for (let moves = 0; moves < MOVED_BRANCH_TRIES; ) {
    const position = await locate(job);
    const { head, history, text } = position;
    const step = nextStep(history, file, text);
    debug(`todo: after ${history.at(-1)?.kind ?? "no plan"} comes ${step.kind}`);
    if (last() === "plan") {
      const items = plural(openItems(text ?? "").length, "open item");
      return `${file} has ${items}. Read it, and comment on lines that start with >. Then run gtd: it plans again if you commented, and builds if not.`;
    }
    if (step.kind === "idle" || !head) {
      release(job, "withdrawn");
      await job.pool.drain();
      const built = job.commits.filter(({ subject }) => kindOf(subject) === "build").length;
      if (last() === "cleanup") return `Built ${plural(built, "item")}. ${file} is done and removed.`;
      return step.kind === "idle" ? step.why : "";
    }
    if (crew.supervisor.isWindingDown()) throw blocked("Stopped. The work so far is kept.");
    const commit = await take(job, step, { ...position, head });
    crew.signal.throwIfAborted();
    if ((await job.repository.blobs([`${commit}:${file}`]))[0] === text && step.kind !== "plan") {
      throw blocked(`A commit hook undoes gtd's changes to ${file}. Make it leave that file alone.`);
    }
    moves = (await land(job, head, commit, settle)) ? 0 : moves + 1;
  }
  throw blocked(`${branch} keeps getting new commits from elsewhere. The work so far is kept.`);
}

export async function cycle(crew: Crew, checkout: Checkout, tell: Job["tell"]) {
  const job = openJob(crew, checkout, tell);
  const data = { commits: job.commits };
  try {
    return { message: await proceed(job), data };
  } catch (error) {
    if (!(error instanceof Halt)) throw error;
    return { stop: error.stop, data };
  }
}
