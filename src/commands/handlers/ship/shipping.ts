import { readFileSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { loadPreferences } from "../../../config/preferences.ts";
import { branchOf, tidyId } from "../../../core/ids.ts";
import type { Milestone } from "../../../core/model.ts";
import { awaitsMerge } from "../../../core/proposed.ts";
import { KINDS, type Kind, type Request } from "../../../core/publishing.ts";
import { EXIT, UserError } from "../../../core/stops.ts";
import { indent, plural, table } from "../../../core/text.ts";
import type { Crew } from "../../../engine/crew.ts";
import { Secrets } from "../../../guard/secrets.ts";
import { outlook } from "../../../report/outlook.ts";
import { GitHub } from "../../../ship/github.ts";
import { mappingOf, mirror } from "../../../ship/mirror/mirror.ts";
import * as copying from "../../../ship/pr-branch.ts";
import { publish as send } from "../../../ship/publish.ts";
import { describePull, openPull } from "../../../ship/pull-request.ts";
import { baseBranch, Remote } from "../../../ship/remotes.ts";
import { findingsIn, MOST_BYTES } from "../../../ship/scan.ts";
import type { Store } from "../../../store/store.ts";
import { projectAt } from "../../../tools/place.ts";
import type { Context } from "../../command.ts";
import { atDesk } from "../../desk.ts";
import { showing, shown } from "../../shown.ts";
import { execute, running } from "../runs.ts";

type ShipArgs = { milestone?: string; base?: string; draft?: boolean; dryRun?: boolean; force?: boolean };

function milestoneToShip(store: Store, named: string | undefined): Milestone {
  const heads = store.milestones.heads().filter(({ status }) => status !== "discarded");
  const wanted = named ? tidyId(named) : store.runs.lastBuild()?.options.milestoneId;
  const head =
    heads.find(({ id }) => id === wanted) ?? (named ? undefined : heads.findLast(({ tasks }) => tasks.done > 0));
  if (!head) throw new UserError(`There is no ${named ?? "milestone"} to ship. \`gsd status\` shows what there is.`);
  return store.milestones.get(head.id);
}

/** Returns what happened, or the id of a finished milestone, which is the engine's to deliver. */
async function shipAsItIs(crew: Crew, args: ShipArgs): Promise<{ message: string } | { id: string }> {
  const { store, repository } = crew;
  const milestone = milestoneToShip(store, args.milestone);
  const { id, status, target, pull, tip, start, children } = milestone;
  const isDelivered = status === "delivered";
  const isReady =
    awaitsMerge(milestone) || outlook(store, id).actions.some((next) => next.type === "deliver" && next.final);
  if (isDelivered && pull) return { message: `${id} was merged by ${pull.url}` };
  if (children) throw new UserError(`${id} spans a workspace, whose repositories you push one by one.`);
  if (status === "open" && isReady && !args.dryRun) return { id };
  if (!isDelivered && !isReady && !args.force) {
    throw new UserError(`${id} is not finished. Finish it with \`gsd resume\`, or send it as a draft with --force.`);
  }
  const proven = isDelivered ? milestone.commit : tip;
  if (!proven || proven === start) throw new UserError(`${id} has no commit of its own here to ship.`);

  const base = args.base ?? pull?.base ?? (await baseBranch(crew, isDelivered ? undefined : target));
  const upstream = await Remote.upstream(crew);
  // Work that was delivered to a feature branch goes with that branch. Pushing a main branch would get around the review.
  const mains = [base, crew.preferences["git.main_branch"], crew.preferences["git.pr_target_branch"]];
  const isOwn = !isDelivered || mains.includes(target) || target === (await upstream.defaultBranch());
  const [branch, commit] = isOwn ? [branchOf(milestone), proven] : [target, await repository.branchTip(target)];
  if (!commit || (isDelivered && !(await repository.isAncestor(proven, `refs/heads/${target}`)))) {
    throw new UserError(
      `${target} no longer holds ${proven.slice(0, 7)}, the commit that was proven. Open the pull request with \`gsd publish pr-create\`.`,
    );
  }
  const { title, body } = describePull(crew, milestone, proven);
  if (args.dryRun) return { message: `Would push ${branch}, and open this for ${base}:\n\n${title}\n\n${body}` };
  const theirs = await upstream.tip(base);
  if (theirs && (await repository.isAncestor(commit, theirs)))
    return { message: `The remote's ${base} already holds ${id}.` };
  const how = { isOwn, draft: args.draft || !isDelivered, movesBase: Boolean(args.base) };
  const { html_url } = await openPull(crew, { commit, branch, base, title, body, ...how });
  return { message: `${id} is in ${html_url}` };
}

export const ship = running(async (args: ShipArgs, context) => {
  const outcome = await atDesk(context, (crew) => shipAsItIs(crew, args));
  if ("message" in outcome) return { exitCode: EXIT.done, ...outcome };
  const { id } = outcome;
  return execute(context, { mode: "deliver", milestoneId: id, ship: { id, base: args.base, draft: args.draft } });
});

export const prBranch = showing(async (args: { name?: string; base?: string; dryRun?: boolean }, context) => {
  const { dryRun = false } = args;
  const copy = await atDesk(context, (crew) => copying.prBranch(crew, args));
  const { branch, base, kept, dropped } = copy;
  const holds = `${branch} ${dryRun ? "would hold" : "holds"} ${plural(kept.length, "commit")} beyond ${base}`;
  const leftOut = dropped.length > 0 ? `\nLeft out:\n${indent(dropped.join("\n"))}` : "";
  return shown({ ...copy, dryRun }, `${holds}, with no change to plan files:\n${indent(kept.join("\n"))}${leftOut}`);
});

/** Read once, so that what is scanned is what is sent. */
export async function readForPublishing(context: Context, name: string): Promise<string> {
  if (name === "-") return context.readInput();
  const path = resolve(context.cwd, name);
  const stat = statSync(path, { throwIfNoEntry: false });
  if (!stat?.isFile()) throw new UserError(`${name} is not a file.`);
  if (stat.size > MOST_BYTES) throw new UserError(`${name} is larger than the limit of 2 MB.`);
  const text = new TextDecoder().decode(readFileSync(path));
  if (text.includes("\0") || text.includes("\ufffd"))
    throw new UserError(`${name} is not UTF-8 text, so it cannot be scanned. Save it as that.`);
  return text;
}

type PublishArgs = Omit<Request, "kind"> & { kind: Kind | "check"; bodyFile?: string; file?: string; repo?: string };

export const publish = showing(async ({ kind, bodyFile, file, repo, ...fields }: PublishArgs, context) => {
  const project = projectAt(context.cwd);
  const preferences = loadPreferences(project.root).values;
  const sender = { project, preferences, secrets: new Secrets(process.env, project.root), signal: context.signal };
  if ([fields.body, bodyFile, file].filter((given) => given !== undefined).length > 1) {
    throw new UserError("Give one text: --body or --body-file.");
  }
  const source = bodyFile ?? file;
  const body = source === undefined ? fields.body : await readForPublishing(context, source);
  if (kind !== "check") {
    // A gist is in no repository.
    const github = await GitHub.open(sender, repo ?? (kind.startsWith("gist") ? "any/gist" : undefined));
    const sent = await send(github, { ...fields, kind, body });
    const hint = KINDS[kind].fields.includes("again") ? " --again posts it anyway." : "";
    if (sent.isRepeat) context.say(`That is there already, so nothing was sent.${hint}`);
    return shown(sent, sent.url);
  }
  if (body === undefined) throw new UserError("Give the text to check: gsd publish check --file <path>");
  const findings = await findingsIn(sender, source ?? "body", body);
  const ok = findings.length === 0;
  return shown(
    { ok, findings },
    findings.join("\n") || "No secret or local path was found.",
    ok ? EXIT.done : EXIT.error,
  );
});

export const githubSync = showing(({ action }: { action?: string }, context) =>
  atDesk(context, async (crew) => {
    const ids = crew.store.milestones.heads().map(({ id }) => id);
    for (const id of action === "bootstrap" ? ids : []) await mirror(crew, id);
    const milestones = ids.flatMap((id) => {
      const { repo, items = {}, drafts = {} } = mappingOf(crew.store, id) ?? {};
      const count = (parts: number): number =>
        Object.keys(items).filter((unit) => unit.split("/").length === parts).length;
      const pulls = [...Object.values(drafts), crew.store.milestones.get(id).pull].flatMap(
        (pull) => pull?.number ?? [],
      );
      return repo ? { id, repo, slices: count(2), tasks: count(3), pulls } : [];
    });
    const rows = milestones.map(({ id, repo, slices, tasks, pulls }) => {
      const numbers = pulls.map((number) => `#${number}`).join(" ");
      return [id, repo, plural(slices, "slice"), plural(tasks, "task"), numbers && `in review: ${numbers}`];
    });
    const enabled = crew.preferences["github.enabled"];
    const listing = table(rows) || "Nothing is mirrored. `gsd github-sync bootstrap` mirrors every planned milestone.";
    const runs = enabled ? "Runs" : "With github.enabled: true, runs would";
    return shown({ enabled, milestones }, `${listing}\n${runs} keep the mirror up to date.`);
  }),
);
