import type { Milestone } from "../core/model.ts";
import { pullBody, pullTitle } from "../core/pull.ts";
import { UserError } from "../core/stops.ts";
import { GitHub, type Pull } from "./github.ts";
import { push } from "./push.ts";
import type { Dock } from "./remotes.ts";
import { cleanerOf, requireClean } from "./scan.ts";
import { requireNoTrain } from "./trains.ts";

const [BEGIN, END] = ["<!-- gsd -->", "<!-- /gsd -->"];
const READY = "mutation($id: ID!) { markPullRequestReadyForReview(input: {pullRequestId: $id}) { clientMutationId } }";

export interface Proposal {
  commit: string;
  branch: string;
  base: string;
  title: string;
  body: string;
  /** Only a new pull request is made a draft. Without this, one that exists is marked ready. */
  draft?: boolean;
  /** An open pull request is given this base too. */
  movesBase?: boolean;
  /** The branch is gsd's own. */
  isOwn: boolean;
  /** It is never to be merged, so no train holds it back. Whoever closed it does not want another. */
  isForReading?: boolean;
}

export function describePull(dock: Dock, milestone: Milestone, commit: string): Pick<Proposal, "title" | "body"> {
  const clean = cleanerOf(dock);
  const title = pullTitle({ ...milestone, title: clean(milestone.title) }, dock.preferences["git.commit_type"]);
  return { title: clean(title), body: pullBody(milestone, commit, clean) };
}

/** Pushes the branch, and opens its pull request or brings the open one up to date. */
export async function openPull(dock: Dock, proposal: Proposal): Promise<Pull> {
  const { commit, branch, base, draft = false, isOwn, isForReading } = proposal;
  const { dispatcher } = dock.hooks;
  const github = await GitHub.open(dock);
  const head = `${github.pusher}:${branch}`;
  const earlier = await github.list<Pull>("pulls", { state: "all", head });
  const old = earlier.find(({ state }) => state === "open");
  // After a squash, only GitHub knows that this commit has arrived.
  const done = earlier.find(
    (pull) => isForReading || (pull.merged_at && pull.head.sha === commit && pull.base.ref === base),
  );
  if (done && !old) return done;
  if (!old && !isForReading) requireNoTrain(dock.store, { head, base });
  const offered = { branch, targetBranch: base, title: proposal.title, body: proposal.body };
  const { veto, title, body } = { ...offered, ...(await dispatcher.fire("PrePr", offered, dock.signal)) };
  if (veto) throw new UserError(`No pull request was opened. ${veto}`);
  await requireClean(dock, { title, body, branch });
  await push(dock, commit, branch, { isOwn, isExact: true });

  const block = `${BEGIN}\n${body}\n${END}`;
  if (!old) {
    const made = await github.send<Pull>("POST", "pulls", { title, body: block, head, base, draft });
    dock.store.note({ event: "pull-opened", text: `Opened ${made.html_url}` });
    await dispatcher.fire("PostPr", { url: made.html_url, branch, targetBranch: base }, dock.signal);
    return made;
  }
  // What people wrote around our part of the body stays, and so does a title that is past its draft.
  const text = old.body ?? "";
  const [from, to] = [text.indexOf(BEGIN), text.indexOf(END)];
  const merged =
    from >= 0 && to > from ? text.slice(0, from) + block + text.slice(to + END.length) : `${text}\n\n${block}`;
  const edits = Object.entries({
    body: merged !== text && merged,
    title: old.draft && title !== old.title && title,
    base: proposal.movesBase && base !== old.base.ref && base,
  }).filter(([, value]) => value);
  const now =
    edits.length > 0 ? await github.send<Pull>("PATCH", `pulls/${old.number}`, Object.fromEntries(edits)) : old;
  if (old.draft && !draft) await github.graphql(READY, { id: old.node_id });
  return now;
}
