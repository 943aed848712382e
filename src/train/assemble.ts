/** Starts a train, and folds work into it. */
import { hash } from "node:crypto";
import { existsSync } from "node:fs";
import { basename, join } from "node:path";
import { quote } from "shell-quote";
import { gsdHome } from "../config/paths.ts";
import { UserError } from "../core/stops.ts";
import { firstLine, listed, slug } from "../core/text.ts";
import { Git } from "../git/git.ts";
import { GitHub, type Pull } from "../ship/github.ts";
import { type Dock, localBase, Remote } from "../ship/remotes.ts";
import { type Car, type Label, openTrains, type Train, trainsOf } from "../ship/trains.ts";
import { highestLabel, labelOfCommit, saveTrain } from "./train.ts";

const MERGE = ["merge", "-q", "--no-ff", "--no-overwrite-ignore"];

/** The remote that has the base and the pull requests. A fork has neither. */
export async function upstreamOf(dock: Dock): Promise<Remote> {
  const { "github.repo": repo, "git.remote": own } = dock.preferences;
  const upstream = await Remote.upstream(dock);
  if (repo && upstream.name === own && (await GitHub.open(dock)).isFork) {
    throw new UserError(`No remote leads to ${repo}. Add one with \`git remote add -f upstream <its address>\`.`);
  }
  return upstream;
}

export async function init(dock: Dock, branch: string, asked: { base?: string; adopt?: boolean }): Promise<Train> {
  const { repository: git, store, project } = dock;
  const known = openTrains(store).find((train) => train.branch === branch);
  if (known && existsSync(known.path)) return known;
  await upstreamOf(dock);
  const { base, target } = known ?? (await localBase(dock, asked.base));
  if (["main", "master", target].includes(branch) || !(await git.maybe(["check-ref-format", "--branch", branch]))) {
    throw new UserError(`"${branch}" cannot be a train. Choose a name such as cand/next.`);
  }
  const exists = (await git.branchTip(branch)) !== undefined;
  if (exists && !asked.adopt && !known) {
    throw new UserError(`${branch} exists. Choose a new name for a fresh train, or keep its commits with --adopt.`);
  }
  if (!exists && (asked.adopt || known)) throw new UserError(`There is no branch ${branch}.`);
  const name = `${slug(`${basename(project.root)} ${branch}`)}-${hash("sha256", project.commonDir + branch).slice(0, 8)}`;
  const own = (await git.checkouts()).find((checkout) => checkout.branch === branch && existsSync(checkout.path));
  const path = own?.path ?? join(gsdHome(), "trains", name);
  const start = exists ? ["-f", path, branch] : ["--no-track", "-b", branch, path, base];
  if (!own) await git.run(["worktree", "add", "-q", ...start]);
  const train: Train = { branch, base, target, state: "open", cars: [], ...known, path };
  saveTrain(store, train);
  return train;
}

/** The train's checkout, which must hold no change beyond its last commit. */
export async function cleanCheckout({ path, branch }: Train): Promise<Git> {
  if (!existsSync(path))
    throw new UserError(`The worktree of ${branch} is gone. \`gsd train init ${branch}\` makes it again.`);
  const git = new Git(path);
  if ((await git.maybe(["symbolic-ref", "HEAD"])) !== `refs/heads/${branch}`)
    throw new UserError(`${path} is not on ${branch}. Switch back to it.`);
  if ((await git.run(["status", "--porcelain", "-uno"])) || (await git.resolve("MERGE_HEAD"))) {
    throw new UserError(`${path} has uncommitted changes. Commit them, or take them back.`);
  }
  return git;
}

/** A branch, or a pull request by its number, as it is now. */
export async function lookUp(dock: Dock, train: Train, word: string): Promise<Car> {
  const number = /^#?(\d+)$/.exec(word)?.[1];
  if (!number) {
    if (word === train.branch || word === train.target)
      throw new UserError(`Name the branch or pull request that is to join ${train.branch}.`);
    return { name: word, branch: word, title: word, head: await dock.repository.branchTip(word) };
  }
  const github = await GitHub.open(dock);
  const { merged_at, labels, title, head, base } = await github.get<Pull>(`pulls/${number}`);
  if (merged_at) throw new UserError(`#${number} is merged already.`);
  // A stranger's fork may call its branch main, which the push guard must not take for ours.
  const branch = head.label === `${github.pusher}:${head.ref}` ? head.ref : "";
  if (branch === train.branch || branch === train.target)
    throw new UserError(`#${number} is the pull request of ${branch} itself, so it cannot join the train.`);
  // It would bring all of that other branch with it, and be closed without having arrived there.
  if (![train.target, train.branch, ...train.cars.map((car) => car.branch)].includes(base.ref)) {
    throw new UserError(
      `#${number} is for ${base.ref}, and the train is for ${train.target}. Change its base, or if it is stacked, add ${base.ref} first.`,
    );
  }
  const label = highestLabel(labels.map(({ name }) => name));
  return { name: `#${number}`, branch, title, pull: Number(number), head: head.sha, label };
}

/** Adds a car, or updates it in its place. It keeps its ETA unless it brings one. */
export function couple({ store }: Dock, train: Train, car: Car): Car {
  const known = train.cars.find(({ name }) => name === car.name);
  if (known) Object.assign(known, car, { eta: car.eta ?? known.eta });
  else train.cars.push(car);
  saveTrain(store, train);
  return known ?? car;
}

const messagesOf = (git: Git, head: string, without: string[]): Promise<string[]> =>
  git.list(["log", "-z", "--no-merges", "--no-show-signature", "--format=%B", head, "--not", ...without, "--"]);

/** The highest label of the cars, and of commits that were made on the train itself or came with --adopt. */
export async function labelOf({ repository }: Dock, train: Train, tip: string): Promise<Label | undefined> {
  const cars = train.cars.filter(({ head }) => head);
  const own = await messagesOf(repository, tip, [train.base, ...cars.flatMap(({ head }) => head ?? [])]);
  return highestLabel([...cars.map(({ label }) => label), ...own.map(labelOfCommit)]);
}

export async function fold(dock: Dock, train: Train, word: string, eta: string | undefined): Promise<Car> {
  const car = await lookUp(dock, train, word);
  const { head, name, pull } = car;
  const git = await cleanCheckout(train);
  if (!head || !/^[0-9a-f]+$/.test(head)) throw new UserError(`There is no local branch ${word}.`);
  if (pull && !(await git.resolve(`${head}^{commit}`))) await (await upstreamOf(dock)).fetch(`refs/pull/${pull}/head`);
  const earlier = train.cars.find((other) => other.name === name)?.head;
  if (earlier && !(await git.isAncestor(earlier, head))) {
    throw new UserError(
      `${name} was rewritten since ${earlier.slice(0, 7)} was folded. Put the change on top of that commit, or start a new train.`,
    );
  }
  const messages = await messagesOf(git, head, [train.base]);
  if (messages.length === 0) throw new UserError(`${name} has nothing that ${train.base} lacks.`);
  const { ok, stderr } = await git.attempt([...MERGE, "-m", `chore: fold ${name}`, head]);
  if (!ok) {
    const conflicts = await git.list(["diff", "-z", "--name-only", "--diff-filter=U"]);
    await git.attempt(["merge", "--abort"]);
    if (conflicts.length === 0) throw new UserError(`${name} could not be merged:\n${stderr.trim()}`);
    const merge = `cd ${quote([train.path])} && git merge ${head.slice(0, 12)}`;
    throw new UserError(
      `${name} conflicts with the train in ${listed(conflicts)}. The train is as it was. Resolve and commit this, then fold again:\n  ${merge}`,
    );
  }
  const title = pull ? car.title : firstLine(messages.at(-1) ?? "");
  return couple(dock, train, { ...car, title, eta, label: car.label ?? highestLabel(messages.map(labelOfCommit)) });
}

/** The worktrees with work that is neither on the base nor in a train. Nothing is fetched. */
export async function pendingWork(
  dock: Dock,
): Promise<{ branch: string; path: string; ahead: number; isDirty: boolean; canFold: boolean }[]> {
  const { repository: git, store } = dock;
  const { base, target } = await localBase(dock);
  const trains = trainsOf(store).map(({ branch }) => branch);
  const carriers = trainsOf(store).filter(({ state }) => state !== "abandoned");
  const settled = [base, ...carriers.map(({ branch }) => `refs/heads/${branch}`)];
  const pending = [];
  for (const { branch, path, head } of await git.checkouts()) {
    if (!branch || trains.includes(branch) || !existsSync(path)) continue;
    const ahead = Number(await git.run(["rev-list", "--count", "--ignore-missing", head, "--not", ...settled, "--"]));
    const isDirty = (await new Git(path).run(["status", "--porcelain", "--", ".", ":!.gsd"])) !== "";
    const canFold = ahead > 0 && branch !== target;
    if (ahead > 0 || isDirty) pending.push({ branch, path, ahead, isDirty, canFold });
  }
  return pending;
}
