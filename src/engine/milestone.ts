/** Takes one milestone as far as the run can. */

import type { Baseline } from "../core/model.ts";
import { decide } from "../core/schedule.ts";
import type { Stop } from "../core/stops.ts";
import { unique } from "../core/text.ts";
import { survey, takeBaseline } from "./baseline.ts";
import { enterBranch, syncBranch } from "./delivery/branch.ts";
import { completeDelivery, deliver } from "./delivery/deliver.ts";
import { followPull, shipmentOf } from "./delivery/propose.ts";
import { catchUp } from "./delivery/target.ts";
import { inTurn } from "./delivery/turns.ts";
import { type Asker, drive } from "./loop.ts";
import { policyOf, type Run } from "./run.ts";
import { describeCeiling, type Supervisor } from "./supervisor.ts";

function announce(run: Run, baseline: Baseline | undefined): void {
  const { agents, milestone, preferences, options } = run;
  const models = unique(
    (["planning", "execution", "validation"] as const).map((stage) => agents?.modelFor(stage).name),
  );
  const lines = [
    `${milestone.id}: ${milestone.title}`,
    `  Model    ${agents ? models.join(", ") : "none needed"}`,
    `  Target   ${milestone.target}`,
    `  Checks   ${baseline?.checks.join("; ") || "none yet"}`,
    `  Sandbox  ${run.sandbox.describe()}`,
    `  Ceiling  ${describeCeiling(preferences, options)}`,
  ];
  run.store.note({ event: "milestone-opened", unitId: milestone.id });
  run.store.note({ event: "run-opened", text: lines.join("\n") });
  run.store.setFact("planning basis", {
    policy: policyOf(preferences, options),
    price: agents?.modelFor("execution").price,
  });
}

/** Rolls forward what a crash left half done, and takes in what the user did since the last run. */
async function reconcile(run: Run, crashedAt: number | undefined): Promise<void> {
  if (run.milestone.delivery) await inTurn(run, "delivering", () => completeDelivery(run, true));
  const isUnmerged = await followPull(run);
  if (run.milestone.status === "delivered") return;
  if (run.milestone.baseline) await syncBranch(run, crashedAt);
  const baseline = await survey(run);
  announce(run, baseline ?? run.milestone.baseline);
  if (baseline) await takeBaseline(run, baseline);
  await catchUp(run);
  await syncBranch(run);
  await enterBranch(run);
  if (isUnmerged && run.options.mode === "deliver" && shipmentOf(run)) await deliver(run, true);
}

/** What keeps the milestone from the goal of this run's mode. */
function remainingStops(run: Run): Stop[] {
  const { actions, stops } = decide(run.store.state(run.id), [], policyOf(run.preferences, run.options));
  if (actions.length === 0) return stops;
  const cause = `${run.id} is not ready to be delivered: it has work left that needs a model.`;
  return run.options.mode === "deliver" ? [{ kind: "delivery", cause, command: "gsd resume" }] : [];
}

/** Returns why the milestone ended short of the run's goal. `crashedAt` is when the last run died, if it did. */
export async function runMilestone(
  run: Run,
  supervisor: Supervisor,
  ask: Asker | undefined,
  crashedAt: number | undefined,
): Promise<Stop[]> {
  await reconcile(run, crashedAt).catch(supervisor.onError);
  if (!supervisor.stop) await drive(run, supervisor, ask).catch(supervisor.onError);
  if (supervisor.crash) throw supervisor.crash.error;
  if (run.milestone.status === "delivered") return [];
  return supervisor.stop ? [supervisor.stop] : remainingStops(run);
}
