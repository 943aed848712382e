/** What the user has asked to be sent out as work lands. A failure here is reported, and stops no work. */

import { branchOf } from "../../core/ids.ts";
import { UserError } from "../../core/stops.ts";
import { mirror } from "../../ship/mirror/mirror.ts";
import { push } from "../../ship/push.ts";
import type { Workshop } from "../workshop.ts";
import { inTurn } from "./turns.ts";

const POLL_MS = 2000;
const SWITCHES = ["git.push_branches", "git.auto_push", "github.enabled"] as const;

/** Makes the remote and GitHub show the milestone as it is now. It can be repeated. */
async function share(workshop: Workshop, id: string): Promise<void> {
  const { store, preferences, repository, signal } = workshop;
  const milestone = store.milestones.get(id);
  const { status, commit, published, start, tip, target, pull, children } = milestone;
  const delivered = commit ?? (published && start);
  const steps = {
    async "git.push_branches"() {
      if (status === "open" && tip !== start && !pull && !children)
        await push(workshop, tip, branchOf(milestone), { isOwn: true });
    },
    async "git.auto_push"() {
      if (!delivered || !start || pull || store.fact(`shared ${id}`) === delivered) return;
      if (await repository.isAncestor(delivered, `refs/heads/${target}`)) await push(workshop, delivered, target);
      store.setFact(`shared ${id}`, delivered);
    },
    "github.enabled": () => mirror(workshop, id),
  };
  // `mode` turns pushing on for every project, also for one that has nowhere to push to.
  const hasRemote = (await repository.run(["remote"])) !== "";
  const problems: string[] = [];
  for (const key of SWITCHES) {
    if (!preferences[key] || signal.aborted || !(hasRemote || key === "github.enabled")) continue;
    await steps[key]().catch((error) => {
      if (signal.aborted) return;
      if (!(error instanceof UserError)) throw error;
      problems.push(`${key}: ${error.message}`);
    });
  }
  const known = store.fact<string[]>(`unshared ${id}`) ?? [];
  for (const text of problems) if (!known.includes(text)) store.note({ event: "warning", unitId: id, text });
  if (String(known) !== String(problems)) store.setFact(`unshared ${id}`, problems);
}

/** Shares the milestone while `work` changes it, and once more at the end. */
export async function sharing<T>(
  workshop: Workshop,
  id: string,
  onError: (error: unknown) => void,
  work: () => Promise<T>,
): Promise<T> {
  if (!SWITCHES.some((key) => workshop.preferences[key])) return work();
  let shared = "";
  let busy: Promise<void> | undefined;
  const look = (): Promise<void> | undefined => {
    const { tip, status, tasks, slices } = workshop.store.milestones.get(id);
    const state = [tip, status, tasks.length, slices.length].join();
    if (busy || state === shared) return busy;
    shared = state;
    busy = inTurn(workshop, "sending", () => share(workshop, id))
      .catch(onError)
      .finally(() => (busy = undefined));
    return busy;
  };
  const poll = setInterval(look, POLL_MS);
  try {
    return await work();
  } finally {
    clearInterval(poll);
    await busy;
    await look();
  }
}
