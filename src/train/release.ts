/** A train's gate, and its way out. */

import { join } from "node:path";
import { type CheckResult, describeResult } from "../checks/checker.ts";
import { LABELS } from "../core/publishing.ts";
import { literal } from "../core/pull.ts";
import { UserError } from "../core/stops.ts";
import { toolchainOf } from "../engine/children.ts";
import type { Crew } from "../engine/crew.ts";
import { openPool } from "../engine/workshop.ts";
import { prepare } from "../engine/workspace.ts";
import { Worktree } from "../git/worktree.ts";
import { GitHub } from "../ship/publish.ts";
import { openPull, type Pull } from "../ship/pull-request.ts";
import { atRemote, remoteTip } from "../ship/push.ts";
import { cleanerOf } from "../ship/scan.ts";
import type { Store } from "../store/store.ts";
import { baseName, cleanCheckout, labelOf } from "./assemble.ts";
import { highestLabel, type Label, saveTrain, type Train } from "./train.ts";

const WEEK_MS = 7 * 86_400_000;

type Timing = { at: number; ms: number };
type Evidence = { tree: string; checks: string[]; missing: string[] };

const recentGates = (store: Store): Timing[] =>
  (store.fact<Timing[]>("gate times") ?? []).filter(({ at }) => at > Date.now() - WEEK_MS);

/** Nine in ten of the last week's gates took no longer than this. */
export function gateTime(store: Store): number | undefined {
  const times = recentGates(store).map(({ ms }) => ms);
  return times.sort((a, b) => a - b)[Math.ceil(times.length * 0.9) - 1];
}

/** The project's checks, and those of them that have not passed on exactly this commit's tree. */
export async function evidenceFor(crew: Crew, train: Train, commit: string): Promise<Evidence> {
  const tree = await crew.repository.treeOf(commit);
  const { checks } = toolchainOf(crew, join(train.path, crew.repository.folder));
  return {
    tree,
    checks,
    missing: checks.filter((check) => crew.store.evidence<CheckResult>(tree, check)?.status !== "passed"),
  };
}

async function gateOf(crew: Crew, train: Train): Promise<Evidence & { head: string }> {
  const head = await (await cleanCheckout(train)).run(["rev-parse", "HEAD"]);
  const evidence = await evidenceFor(crew, train, head);
  if (evidence.checks.length === 0)
    throw new UserError("This project has no checks to be a gate. Set verification_commands.");
  return { head, ...evidence };
}

/** Checks the train's last commit in a fresh worktree, where no uncommitted file can help it. */
export async function gate(crew: Crew, train: Train): Promise<string> {
  const { repository, store, checker } = crew;
  const { head, tree, checks, missing } = await gateOf(crew, train);
  const pool = openPool(repository, store);
  const worktree = new Worktree(repository, join(pool.folder, "train-gate"));
  const at = Date.now();
  try {
    if (missing.length > 0) await prepare({ ...crew, pool }, worktree, head, true);
    for (const command of missing) {
      const result = await checker.settle(worktree.cwd, command);
      store.addEvidence(tree, command, result);
      if (result.status !== "passed")
        throw new UserError(`The gate failed at ${head.slice(0, 7)}: ${describeResult(result)}`);
    }
  } finally {
    worktree.remove();
  }
  if (missing.length === checks.length)
    store.setFact("gate times", [...recentGates(store), { at, ms: Date.now() - at }]);
  return `The gate passed at ${head.slice(0, 7)}: ${checks.join("; ")}\nNext: gsd train ship`;
}

export interface Shipment {
  label?: Label;
  title?: string;
  summary?: string;
  allowBehind?: boolean;
  dryRun?: boolean;
}

export async function ship(crew: Crew, train: Train, asked: Shipment): Promise<string> {
  const { repository: git, store } = crew;
  const { branch } = train;
  const base = baseName(crew, train.base);
  const cars = train.cars.filter((car) => car.head);
  const { head, tree, checks, missing } = await gateOf(crew, train);
  if (missing.length > 0)
    throw new UserError(`\`${missing[0]}\` has not passed on the tree of ${head.slice(0, 7)}. Run \`gsd train gate\`.`);
  const github = await GitHub.open(crew);
  const superseded: Pull[] = [];
  for (const car of cars) {
    const pull = car.pull ? await github.get<Pull>(`pulls/${car.pull}`) : undefined;
    const now = pull?.head.sha ?? (await git.branchTip(car.branch)) ?? car.head ?? "";
    if (!(await git.isAncestor(now, head)))
      throw new UserError(
        `The train lacks the newest commit of ${car.name}. Run \`gsd train fold ${car.pull ?? car.name}\`.`,
      );
    if (pull?.state === "open") superseded.push(pull);
    car.label = highestLabel(pull?.labels.map(({ name }) => name) ?? []) ?? car.label;
  }
  await atRemote(crew, ["fetch", "-q", "--no-write-fetch-head"], [`refs/heads/${base}`]);
  const theirs = (await remoteTip(crew, base)) ?? "";
  if (await git.isAncestor(head, theirs))
    throw new UserError(`${base} already holds all of ${branch}. Run \`gsd train close\`.`);
  if (!asked.allowBehind && !(await git.isAncestor(theirs, head))) {
    throw new UserError(
      `${base} has moved on. Run \`git merge ${theirs.slice(0, 12)}\` in ${train.path} and the gate again, or give --allow-behind.`,
    );
  }

  const label = asked.label ?? (await labelOf(crew, train, head));
  if (!label) throw new UserError(`No release label follows from what was folded. Give --label ${LABELS.join("|")}.`);

  const clean = cleanerOf(crew);
  const title = asked.title ?? `Release ${branch} (${label})`;
  const line = (text: string): string => literal(clean(text));
  const body = [
    asked.summary?.trim(),
    cars
      .map((car) => `- ${line(car.title)} (${car.pull ? car.name : line(car.name)}, ${car.head?.slice(0, 7)})`)
      .join("\n"),
    `Release: **${label}**. These passed on tree ${tree.slice(0, 12)}, at ${head}:`,
    checks.map((check) => `- ${line(check)}`).join("\n"),
  ]
    .filter(Boolean)
    .join("\n\n");
  if (asked.dryRun) return `Would push ${branch}, and open this for ${base}:\n\n${title}\n\n${body}`;
  const made = await openPull(crew, { commit: head, branch, base, title, body, isOwn: false });
  saveTrain(store, { ...train, pull: made.number, shippedHead: head });
  const had = made.labels.map(({ name }) => name);
  const labels = [...had.filter((name) => !LABELS.includes(name as Label)), label];
  const isRetitled = made.title !== title && made.title.startsWith(`Release ${branch} (`);
  if (isRetitled || labels.length !== had.length || !had.includes(label)) {
    await github.send("PATCH", `issues/${made.number}`, { labels, ...(isRetitled && { title }) });
  }
  // Only now, so that a train which never ships has closed nobody's work.
  for (const { number } of superseded) {
    const [path, note] = [`issues/${number}/comments`, `Folded into #${made.number}.`];
    if (!(await github.list(path)).some((comment) => comment.body === note))
      await github.send("POST", path, { body: note });
    await github.send("PATCH", `pulls/${number}`, { state: "closed" });
  }
  return `${branch} is in ${made.html_url}, labelled ${label}.\nOnce it is merged: gsd train close`;
}
