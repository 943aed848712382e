/**
 * The worktree in which models plan and build, and the sessions there. The store notes whose edits it holds. That note
 * only saves paying for them twice: without it, the same step starts afresh.
 */
import { fileTree, quoted } from "../agent/briefs/material.ts";
import type { Role } from "../agent/roles.ts";
import type { AnyUnit } from "../core/model.ts";
import { SUBMISSIONS, type Submission } from "../core/submissions.ts";
import { clip, fenced } from "../core/text.ts";
import { runErrand } from "../engine/errand.ts";
import { TODO_DESK } from "../engine/workshop.ts";
import { prepare, tryPrepare } from "../engine/workspace.ts";
import type { Worktree } from "../git/worktree.ts";
import { blocked } from "./commits.ts";
import { feedbackIn } from "./history.ts";
import { type Job, say } from "./job.ts";
import type { Position } from "./outlook.ts";

const [TREE_CHARS, FEEDBACK_CHARS, PLAN_CHARS] = [3000, 16_000, 24_000];

type Report = Submission<"finish_task">;

interface Held {
  unit: AnyUnit;
  /** The edits are kept while this stays the same, and the session while `wording` does too. */
  subject: string;
  wording: string;
  base: string;
  /** The edits as a commit, while they are being moved to a new base. */
  moving?: string;
  report?: Report;
  failure?: string;
}

export type Sitting = Position & Pick<Held, "unit" | "subject" | "wording"> & { head: string; title: string };

const held = ({ crew }: Job): Held | undefined => crew.store.fact<Held>(TODO_DESK.fact);
const hold = (job: Job, fields: Partial<Held>): void =>
  job.crew.store.setFact(TODO_DESK.fact, { ...held(job), ...fields });

export const atDesk = <T>({ pool }: Job, work: (desk: Worktree) => Promise<T>): Promise<T> =>
  pool.lease({ worktree: TODO_DESK.worktree, holdsWorktree: true }, work);

/** Ends the session, and forgets its edits. */
export function release(job: Job, outcome: "accepted" | "withdrawn" = "accepted"): void {
  const { store } = job.crew;
  const work = held(job);
  if (!work) return;
  store.db.change({ event: "todo-released" }, () => {
    store.attempts.close(work.unit, outcome);
    store.forgetFacts(TODO_DESK.fact);
  });
}

/** Ends the session and the run. The next run's session gets the edits, and is told `reason`. */
export function giveUp(job: Job, { unit }: Sitting, reason: string, advice: string): Error {
  hold(job, { failure: clip(reason, 4000), report: undefined });
  job.crew.store.attempts.close(unit, "failed", reason);
  return blocked(`${reason}\n${advice}`);
}

/** Puts `head` on the desk, with the edits that were already made for this subject on top. */
export async function sitDown(job: Job, desk: Worktree, sitting: Sitting): Promise<void> {
  const { unit, subject, wording, head } = sitting;
  const work = held(job);
  if (work?.subject !== subject || !desk.exists) {
    release(job, "withdrawn");
    await (unit.type === "plan-todo" ? tryPrepare : prepare)(job.bench, desk, head);
    return hold(job, { unit, subject, wording, base: head });
  }
  await desk.repair();
  if (work.wording !== wording || work.unit.id !== unit.id) job.crew.store.attempts.close(work.unit, "withdrawn");
  if (work.base !== head || work.moving) {
    const moving =
      work.moving ?? (await job.repository.commit(await editsAt(job, desk, work.base), [work.base], "", true));
    hold(job, { moving });
    await tryPrepare(job.bench, desk, head);
    // Conflict markers stay in the files, and keep the work from being committed until the model has resolved them.
    await desk.pick(moving);
    await desk.rebase(head);
  }
  hold(job, { unit, wording, base: head, moving: undefined });
}

/** The tree of the model's edits, whatever it did to HEAD, with the plan file as it is in `base`. */
export async function editsAt({ config }: Job, desk: Worktree, base: string): Promise<string> {
  await desk.stage(base, base, []);
  await desk.run(["--literal-pathspecs", "reset", "-q", base, "--", config.file]);
  return desk.run(["write-tree"]);
}

/** What both briefs hold. A plan file that is too long is left for the model to read. */
export async function briefParts(job: Job, { head, history, text = "" }: Sitting) {
  const { repository, config, crew } = job;
  const commits = feedbackIn(history);
  const show = ["show", "--format=", "--first-parent", "--no-color", "--no-ext-diff", "--no-show-signature"];
  const feedback = commits.length > 0 ? await crew.secrets.redact(await repository.run([...show, ...commits])) : "";
  const block = (content: string): string => content && quoted(fenced(content.replace(/\r\n?/g, "\n")));
  return {
    file: config.file,
    text: text.length <= PLAN_CHARS && block(text.replace("\ufeff", "")),
    tree: fileTree(await repository.files(head), TREE_CHARS),
    feedback: block(clip(feedback, FEEDBACK_CHARS)),
    failure: held(job)?.failure,
  };
}

/** Runs the session until the model says that it is done, and gives its report. */
export async function converse(
  job: Job,
  desk: Worktree,
  sitting: Sitting,
  brief: () => Promise<string>,
  refusal?: () => string | undefined,
): Promise<Report> {
  const { unit, title } = sitting;
  const [name, stage] =
    unit.type === "plan-todo" ? (["planner", "planning"] as const) : (["builder", "execution"] as const);
  const role = {
    name: `todo-${name}`,
    access: "write",
    system: (instructions) => say(`todo/${name}`, { instructions }),
    endings: { finish_task: { description: say("finish"), schema: SUBMISSIONS.finish_task } },
  } satisfies Role;
  const finish_task = async (report: Report): Promise<string | undefined> => {
    const supersedes = [...(report.supersedes ?? []), ...(held(job)?.report?.supersedes ?? [])];
    hold(job, { report: { ...report, supersedes } });
    return report.status === "done" ? refusal?.() : undefined;
  };
  const end = await runErrand(job.crew, { unit, title, role, stage, brief, cwd: desk.cwd, endings: { finish_task } });
  if (end.kind === "yielded") throw blocked("Stopped. The work so far is kept.");
  if (end.kind === "failed") throw giveUp(job, sitting, end.reason, "The next run goes on from its edits.");
  const { report = { status: "done", summary: "" } } = held(job) ?? {};
  if (report.status === "done") return report;
  const options = report.options?.length ? `\n  Options: ${report.options.join(" | ")}` : "";
  const question = `${title}\nThe model asks: ${report.question || report.summary}${options}`;
  throw giveUp(job, sitting, question, `Answer on a line that starts with > in ${job.config.file}.`);
}
