/** Turns what the user asked for into a stored milestone, or finds the one that it already is. */
import { randomInt } from "node:crypto";
import { existsSync, globSync } from "node:fs";
import { basename, join } from "node:path";
import { branchOf, nextId } from "../core/ids.ts";
import { isManifest } from "../core/manifests.ts";
import { newMilestone, newTask } from "../core/model.ts";
import { isUnfinished } from "../core/queue.ts";
import { UserError } from "../core/stops.ts";
import { isCodePath } from "../core/test-files.ts";
import { clip, listed, oneLine, slug } from "../core/text.ts";
import { VIEWS_DIR } from "../views/document.ts";
import { memberPaths, startAt } from "./children.ts";
import { deliveredOn, importCommitted } from "./committed.ts";
import { hasChanged } from "./files/stamp.ts";
import { takeInFiles } from "./files/sync.ts";
import { readSpec, sourceOfFile, sourceOfText, withSpec } from "./spec.ts";
import type { Workshop } from "./workshop.ts";

export type Request = { kind: "file"; path: string; text: string } | { kind: "text" | "idea" | "quick"; text: string };

/** The branch to deliver to, and its last commit. An empty project gets its first commit here. */
export async function startingPoint(workshop: Workshop, request: Request): Promise<{ target: string; tip: string }> {
  const { repository, preferences, store } = workshop;
  const reviewed = preferences["git.auto_pr"] ? preferences["git.pr_target_branch"] : undefined;
  const main = request.kind === "quick" ? undefined : (preferences["git.main_branch"] ?? reviewed);
  const mainTip = main && (await repository.branchTip(main));
  if (main && mainTip) return { target: main, tip: mainTip };
  if (main)
    store.note({
      event: "warning",
      text: `${main === reviewed ? "git.pr_target_branch" : "git.main_branch"} is passed over: there is no branch ${main}.`,
    });
  const [target, head] = await Promise.all([repository.currentBranch(), repository.resolve("HEAD")]);
  if (!target) {
    throw new UserError("HEAD is detached, so there is no branch to deliver to. Run `git switch -c <branch>` first.");
  }
  if (head) return { target, tip: head };
  const spec = request.kind === "file" ? sourceOfFile(repository.cwd, request.path) : undefined;
  const files = await repository.list(["ls-files", "-z", "-c", "-o", "--exclude-standard"]);
  const code = files.filter(
    (path) =>
      path !== spec &&
      !path.startsWith(".gsd/") &&
      !memberPaths(workshop).includes(path.replace(/\/$/, "")) &&
      (isCodePath(path) || isManifest(path) || !/(^|\/)(\.|LICEN[CS]E)|\.(md|txt)$/i.test(path)),
  );
  if (code.length > 0) {
    throw new UserError(
      `Work starts from the last commit, and there is none (found ${listed(code, 3)}). Commit what you have:\n  git add -A && git commit -m "Initial commit"`,
    );
  }
  const tip = await repository.commit(await repository.run(["mktree"]), [], "chore: start the repository\n");
  await repository.run(["update-ref", `refs/heads/${target}`, tip, ""]);
  return { target, tip };
}

export async function freeId(workshop: Workshop, prefix: "M" | "Q", commit: string): Promise<string> {
  const { repository, store, project, preferences } = workshop;
  const [branches, committed] = await Promise.all([
    repository.refs("refs/heads/milestone/", "refs/remotes/*/milestone/*", "refs/gsd/*/tasks"),
    repository.list(["ls-tree", "-z", "--name-only", commit, `${VIEWS_DIR}/`]),
  ]);
  const folders = globSync("*", { cwd: join(project.root, VIEWS_DIR) });
  const named = [...branches, ...committed, ...folders].map((name) => basename(name.replace(/\/tasks$/, "")));
  const id = nextId(prefix, [...store.milestones.heads().map(({ id }) => id), ...named], 3);
  const suffix = randomInt(36 ** 6)
    .toString(36)
    .padStart(6, "0");
  return preferences.unique_milestone_ids ? `${id}-${suffix}` : id;
}

/** Where the spec drafted from a line is saved. The same line always leads to the same file. */
function draftPath({ store, project }: Workshop, idea: string): string {
  const key = `draft ${idea}`;
  let path = store.fact<string>(key);
  if (path) return path;
  path = `specs/${slug(idea)}.md`;
  for (let number = 2; existsSync(join(project.root, path)); number++) path = `specs/${slug(idea)}-${number}.md`;
  store.setFact(key, path);
  return path;
}

function sourceOf(workshop: Workshop, request: Request): string {
  if (request.kind === "file") return sourceOfFile(workshop.project.root, request.path);
  return request.kind === "idea" ? draftPath(workshop, request.text) : sourceOfText(request.text);
}

/** The milestone to run. It is a delivered one when there is nothing new to do. */
export async function intake(workshop: Workshop, request: Request): Promise<string> {
  const { store, repository, project, secrets } = workshop;
  if (hasChanged(project, store)) await takeInFiles(workshop);
  const text = await secrets.redact(request.text);
  const isDraft = request.kind === "idea";
  const source = sourceOf(workshop, { ...request, text });
  const kind = request.kind === "quick" ? "quick" : "spec";
  const drafted =
    isDraft && existsSync(join(project.root, source))
      ? await secrets.redact(readSpec(join(project.root, source)))
      : undefined;
  const spec = isDraft ? drafted : text;
  const branch = kind === "quick" ? await repository.currentBranch() : undefined;
  const isHere = (id: string): boolean =>
    !branch || [store.milestones.get(id).target, branchOf({ id })].includes(branch);
  const open = store.milestones
    .heads()
    .find((head) => isUnfinished(head) && head.source === source && head.kind === kind && isHere(head.id));
  if (open) {
    const { delivery, start } = store.milestones.get(open.id);
    if (delivery || kind === "quick" || spec === undefined) return open.id;
    const earlier = await deliveredOn(repository, store, start);
    store.milestones.update(open.id, { event: "spec-read" }, (milestone) =>
      store.questions.withdrawDropped(withSpec({ ...workshop, earlier }, milestone, spec).milestone),
    );
    return open.id;
  }

  // A quick task may be asked for twice on purpose, but not by repeating a command that was killed at its very end.
  const last = store.runs.last();
  const finished = store.milestones
    .heads()
    .find((head) => head.id === last?.options.milestoneId && head.source === source);
  if (kind === "quick" && finished && last?.endedAt === null) return finished.id;

  const { target, tip } = await startingPoint(workshop, request);
  const clash = store.milestones.heads().find((head) => head.status === "open" && branchOf(head) === target);
  if (clash) {
    throw new UserError(
      `${target} is the branch of unfinished work. Finish it with \`gsd auto\`, or switch to another branch.`,
    );
  }
  if (tip !== project.head) await importCommitted(repository, store, tip, target);
  const id = await freeId(workshop, kind === "quick" ? "Q" : "M", tip);
  const title = request.kind === "file" ? basename(request.path) : clip(oneLine(text), 60);
  let milestone = newMilestone({ id, title, kind, source, target, ...(await startAt(workshop, tip)) });
  if (kind === "quick") {
    const tasks = [newTask({ id: "S01/T01", title, do: text, check: "" })];
    milestone = { ...milestone, slices: [{ id: "S01", title, demo: "", depends: [], discussed: true }], tasks };
  } else {
    const earlier = await deliveredOn(repository, store, tip);
    const delivered = earlier.findLast((old) => old.source === source && old.kind === kind);
    milestone =
      spec === undefined ? { ...milestone, idea: text } : withSpec({ ...workshop, earlier }, milestone, spec).milestone;
    if (delivered && (spec === undefined || milestone.criteria.length === 0)) return delivered.id;
  }
  if (project.folder && store.milestones.heads().length === 0) {
    store.note({
      event: "notice",
      text: `The project is ${project.folder}/. To work on the whole repository, start gsd at its top.`,
    });
  }
  store.milestones.add(milestone, { event: "milestone-added", unitId: id });
  return id;
}
