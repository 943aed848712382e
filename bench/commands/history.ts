/** Gives a project a past, as if gsd had delivered milestones in it. */
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { numbered } from "../../src/core/ids.ts";
import { type Milestone, newMilestone, newTask, type Task } from "../../src/core/model.ts";
import { Secrets } from "../../src/guard/secrets.ts";
import { Notes } from "../../src/memory/notes.ts";
import { Store } from "../../src/store/store.ts";
import { renderViews } from "../../src/views/render.ts";
import { ViewWriter } from "../../src/views/writer.ts";
import type { Site } from "../harness.ts";

const SPEND = { input: 900, output: 400, cacheRead: 6000, cacheWrite: 500, cost: 0.01, charge: 0.01 };
const TURNS = 3;

const upTo = (count: number): number[] => Array.from({ length: count }, (_, at) => at + 1);

export const git = ({ dir, env }: Site, ...args: string[]): string =>
  execFileSync("git", args, { cwd: dir, env, encoding: "utf8" }).trim();

export const storeOf = ({ dir }: Site): Store => new Store(join(dir, ".git/gsd"), true);

function milestoneOf(number: number, slices: number, commit: string, target: string): Milestone {
  const criteria = upTo(slices).map((at) => ({
    id: `C${at}`,
    text: `Ledger ${number} balances account ${at}.`,
    section: "",
    state: "covered" as const,
  }));
  const taskOf = (slice: number, at: number): Task => {
    const files = [`src/ledger${number}/account${slice}/step${at}.js`];
    return newTask({
      id: `${numbered("S", slice)}/${numbered("T", at)}`,
      title: `Add step ${at} of account ${slice}`,
      do: "Write the step with its tests. ".repeat(10),
      files,
      covers: [`C${slice}`],
      check: "true",
      depends: at > 1 ? [`${numbered("S", slice)}/${numbered("T", at - 1)}`] : [],
      status: "landed",
      commit,
      report: { summary: "Added the step, and a test for each of its cases.", learned: [], supersedes: [] },
      proof: { level: "proven", failure: "The module was not found.", weakened: [], changed: files },
    });
  };
  const verdicts = criteria.map(({ id }) => ({ id, met: true, evidence: "Its test asserts it." }));
  return newMilestone({
    id: numbered("M", number, 3),
    title: `Ledger ${number}`,
    source: `ledger${number}.md`,
    spec: criteria.map(({ text }) => `- ${text}`).join("\n"),
    status: "delivered",
    target,
    start: commit,
    tip: commit,
    commit,
    baseline: { checks: ["true"], known: {}, bare: false, hasCode: true },
    criteria,
    lastCriterion: slices,
    slices: upTo(slices).map((at) => ({ id: numbered("S", at), title: `Account ${at}`, demo: "", depends: [] })),
    tasks: upTo(slices).flatMap((slice) => upTo(10).map((at) => taskOf(slice, at))),
    reviews: [{ commit, verdicts, findings: [], broken: [], measured: [] }],
  });
}

/** Each task leaves an attempt and about eight lines of journal, and each slice a lesson. */
function record(store: Store, milestone: Milestone): void {
  const run = store.runs.begin({ mode: "auto", milestoneId: milestone.id });
  store.milestones.add(milestone, { event: "planned", unitId: milestone.id, text: "Planned." });
  for (const { id, title } of milestone.tasks) {
    const unit = { type: "execute-task", id: `${milestone.id}/${id}` };
    const attempt = store.attempts.resume(unit, title);
    for (const _ of upTo(TURNS)) store.attempts.record(attempt, "local/model", SPEND, "bash");
    store.note({ event: "snapshot", unitId: unit.id });
    store.note({ event: "task-checked", unitId: unit.id, text: "Its check passes." });
    store.attempts.close(unit, "accepted");
    store.note({ event: "task-landed", unitId: unit.id, text: `Landed: ${title}` });
  }
  for (const { id, title } of milestone.slices) {
    store.remember(`${milestone.id}/${id}`, `${title} of ${milestone.title} rounds half to even.`);
  }
  store.note({ event: "delivered", unitId: milestone.id, text: "Delivered." });
  store.runs.end(run, undefined);
}

/** Stores delivered milestones, of 100 tasks each unless `slices` says otherwise. */
export function fillStore(site: Site, count: number, slices = 10): void {
  const store = storeOf(site);
  const [commit, target] = [git(site, "rev-parse", "HEAD"), git(site, "branch", "--show-current")];
  store.db.change({ event: "filled" }, () => {
    for (const number of upTo(count)) record(store, milestoneOf(number, slices, commit, target));
  });
  store.db.close();
}

/** Commits the views and the notes of all that is stored. */
export async function commitViews(site: Site): Promise<void> {
  const store = storeOf(site);
  const views = new ViewWriter(site.dir, store);
  for (const { id } of store.milestones.heads()) views.write(renderViews(store.milestones.get(id)));
  await new Notes(site.dir, store, new Secrets({}, site.dir)).write();
  store.db.close();
  git(site, "add", ".gsd");
  git(site, "commit", "-qm", "Deliver the ledgers");
}
