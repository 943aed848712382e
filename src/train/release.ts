/** A train's way out, and what becomes of the pull requests that it replaces. */
import { LABELS } from "../core/publishing.ts";
import { literal } from "../core/pull.ts";
import { UserError } from "../core/stops.ts";
import { firstLine } from "../core/text.ts";
import type { Crew } from "../engine/crew.ts";
import { GitHub, type Item, type Pull } from "../ship/github.ts";
import { publish } from "../ship/publish.ts";
import { openPull } from "../ship/pull-request.ts";
import { cleanerOf } from "../ship/scan.ts";
import type { Car, Label, Train } from "../ship/trains.ts";
import { labelOf, upstreamOf } from "./assemble.ts";
import { currentEvidence, type Evidence } from "./gate.ts";
import { highestLabel, saveTrain } from "./train.ts";

export interface Shipment {
  label?: Label;
  title?: string;
  summary?: string;
  allowBehind?: boolean;
  dryRun?: boolean;
}

/** For what GitHub may refuse this user without harm to the train. Gives a line for them instead. */
const noting =
  (lines: string[], what: string) =>
  (error: unknown): void => {
    if (!(error instanceof UserError)) throw error;
    lines.push(`Could not ${what}: ${firstLine(error.message)}`);
  };

/** Cancels the unfinished CI runs of a folded pull request. One that a push started may be deploying, and goes on. */
export async function cancelRuns(crew: Crew, train: Train, car: Car): Promise<string[]> {
  if (!car.pull) return [];
  type Runs = { workflow_runs: (Item & { status: string; pull_requests?: Item[] | null })[] };
  const github = await GitHub.open(crew);
  const lines: string[] = [];
  const path = `actions/runs?event=pull_request&head_sha=${car.head}&per_page=100`;
  const listing = await github.get<Runs>(path).catch(noting(lines, `list the CI runs of ${car.name}`));
  for (const { id, status, html_url: url, pull_requests: pulls } of listing?.workflow_runs ?? []) {
    // The same commit may be offered to another base too, and GitHub does not say for which of them a run is.
    const isShared = pulls?.some(({ number }) => number !== car.pull);
    if (status === "completed" || isShared || car.cancelled?.includes(url)) continue;
    // A run that has just ended is refused too.
    if (!(await github.send("POST", `actions/runs/${id}/cancel`, {}).catch(noting(lines, `cancel ${url}`)))) continue;
    car.cancelled = [...(car.cancelled ?? []), url];
    saveTrain(crew.store, train);
    lines.push(`Cancelled ${url}`);
  }
  return lines;
}

function bodyOf(crew: Crew, cars: Car[], label: Label, { head, tree, results }: Evidence, summary = ""): string {
  const clean = cleanerOf(crew);
  const line = (text: string): string => literal(clean(text));
  const bullets = (items: string[]): string => items.map((item) => `- ${item}`).join("\n");
  const cancelled = cars.flatMap(({ name, cancelled: urls = [] }) => urls.map((url) => `${name}: ${url}`));
  return [
    summary.trim(),
    bullets(
      cars.map((car) => `${line(car.title)} (${car.pull ? car.name : line(car.name)}, ${car.head?.slice(0, 7)})`),
    ),
    `### For reviewers\n\nRelease: **${label}**. The gate ran on tree ${tree.slice(0, 12)}, at ${head}:`,
    bullets(results.map(line)),
    cancelled.length > 0 &&
      `These CI runs were cancelled, as this pull request's replace them:\n\n${bullets(cancelled)}`,
  ]
    .filter(Boolean)
    .join("\n\n");
}

async function requireCurrentBase(crew: Crew, { branch, target, path }: Train, head: string, allowBehind = false) {
  const upstream = await upstreamOf(crew);
  await upstream.fetch(`refs/heads/${target}`);
  const theirs = (await upstream.tip(target)) ?? "";
  if (await crew.repository.isAncestor(head, theirs)) {
    throw new UserError(`${target} already holds all of ${branch}. Fold more into it, or if it is merged, close it.`);
  }
  if (allowBehind || (await crew.repository.isAncestor(theirs, head))) return;
  const merge = `git merge ${theirs.slice(0, 12)}`;
  throw new UserError(
    `${target} has moved on. Run \`${merge}\` in ${path} and the gate again, or give --allow-behind.`,
  );
}

export async function ship(crew: Crew, train: Train, asked: Shipment): Promise<string> {
  const { repository: git, store } = crew;
  const { branch, target: base } = train;
  const cars = train.cars.filter((car) => car.head);
  const evidence = await currentEvidence(crew, train);
  const { head, missing } = evidence;
  if (missing.length > 0)
    throw new UserError(`\`${missing[0]}\` has not passed on the tree of ${head.slice(0, 7)}. Run \`gsd train gate\`.`);
  const github = await GitHub.open(crew);
  const superseded: Car[] = [];
  for (const car of cars) {
    const pull = car.pull ? await github.get<Pull>(`pulls/${car.pull}`) : undefined;
    const now = pull?.head.sha ?? (await git.branchTip(car.branch)) ?? car.head ?? "";
    if (!(await git.isAncestor(now, head))) {
      const remedy = `gsd train fold ${car.pull ?? car.name}`;
      throw new UserError(`The train lacks the newest commit of ${car.name}. Run \`${remedy}\`.`);
    }
    if (pull?.state === "open") superseded.push(car);
    car.label = highestLabel(pull?.labels.map(({ name }) => name) ?? []) ?? car.label;
  }
  await requireCurrentBase(crew, train, head, asked.allowBehind);
  const label = asked.label ?? (await labelOf(crew, train, head));
  if (!label) throw new UserError(`No release label follows from what was folded. Give --label ${LABELS.join("|")}.`);

  const lines = train.cars.flatMap((car) => (car.head ? [] : `${car.name} is planned, and is not in it.`));
  for (const car of asked.dryRun ? [] : superseded) lines.push(...(await cancelRuns(crew, train, car)));
  const title = asked.title ?? `Release ${branch} (${label})`;
  const body = bodyOf(crew, cars, label, evidence, asked.summary);
  if (asked.dryRun) return `Would push ${branch}, and open this for ${base}:\n\n${title}\n\n${body}`;
  const made = await openPull(crew, { commit: head, branch, base, title, body, isOwn: false });
  saveTrain(store, { ...train, pull: made.number, shippedHead: head });

  // Whoever works from a fork may have no right to label or close in the upstream.
  const tidy = (what: string, job: Promise<unknown>) => (github.isFork ? job.catch(noting(lines, what)) : job);
  const had = made.labels.map(({ name }) => name);
  const labels = [...had.filter((name) => !LABELS.includes(name as Label)), label];
  const isRetitled = made.title !== title && made.title.startsWith(`Release ${branch} (`);
  if (isRetitled || labels.length !== had.length || !had.includes(label)) {
    await tidy("label it", github.send("PATCH", `issues/${made.number}`, { labels, ...(isRetitled && { title }) }));
  }
  // Only now, so that a train which never ships has closed nobody's work.
  for (const { name, pull: number } of superseded) {
    await publish(github, { kind: "pr-comment", number, body: `Folded into #${made.number}.` });
    await tidy(`close ${name}`, publish(github, { kind: "pr-close", number }));
  }
  return [`${branch} is in ${made.html_url} (${label}).`, ...lines, "Once it is merged: gsd train close"].join("\n");
}
