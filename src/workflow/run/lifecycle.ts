/** The two ends of a run: taking it up, and handing its result on. */

import { existsSync, globSync } from "node:fs";
import { join } from "node:path";
import { readText } from "../../config/paths.ts";
import { unitKey } from "../../core/ids.ts";
import { isUnfinished } from "../../core/queue.ts";
import type { Stop } from "../../core/stops.ts";
import { clip, slug, unique } from "../../core/text.ts";
import type { Crew } from "../../engine/crew.ts";
import type { Asker } from "../../engine/loop.ts";
import { verdict } from "../../engine/overrule.ts";
import { flag, notice } from "../../engine/run.ts";
import { describeCeiling } from "../../engine/supervisor.ts";
import type { Pool } from "../../git/pool.ts";
import { handingOf } from "../definition/model.ts";
import { liveFlowId, type StepRun, unitOf } from "../state.ts";
import { needsMending, packUp } from "./delivery.ts";
import { drive } from "./drive.ts";
import { inCheckout, keep, put } from "./files.ts";
import { Flow } from "./flow.ts";
import { takeBaseline } from "./proof.ts";

/** An item that waits there already is not added again. */
function addToBacklog({ run }: Flow, list: string): void {
  const known = run.store.notes.waiting("backlog").map(({ text }) => text);
  const items = Array.from(list.matchAll(/^(?:[-*+]|\d+[.)]) +(.+)/gm), ([, item = ""]) => item.trim());
  for (const item of unique(items.length > 0 ? items : [list]).filter((one) => !known.includes(one))) {
    run.store.notes.add("backlog", item);
    notice(run, `Added to the backlog: ${clip(item, 200)}`);
  }
}

/** Gives the file that `hand_to` names to the backlog or the open milestone's planner, or saves it as a new spec. */
function handOn(flow: Flow): void {
  const { store, project } = flow.crew;
  const { state } = flow;
  const { command, file } = handingOf(state.workflow);
  const text = file && readText(join(flow.folder, file))?.trim();
  if (!text) return;
  if (command === "backlog") addToBacklog(flow, text);
  else if (command === "replan" && state.milestoneId && store.milestones.get(state.milestoneId).status === "open") {
    verdict(store, state.milestoneId, "needs-remediation", text);
    flag(flow.run, `The planner of ${state.milestoneId} takes this up at the next \`gsd auto\`.`);
  } else {
    const name = slug(/^# (.+)/m.exec(text)?.[1] ?? state.title);
    const isFree = (path: string): boolean =>
      !existsSync(join(project.root, path)) || readText(join(project.root, path))?.trim() === text;
    let spec = `specs/${name}.md`;
    for (let number = 2; !isFree(spec); number++) spec = `specs/${name}-${number}.md`;
    put(inCheckout(project.root, spec), `${text}\n`);
    flow.patch({ event: "workflow-spec", text: `Saved ${spec}.` }, { spec });
  }
}

export async function removeWorktrees(pool: Pool, id: string): Promise<void> {
  for (const worktree of globSync(`${id}-*`, { cwd: pool.folder }).filter((name) => !name.includes("."))) {
    await pool.lease({ worktree }, async (leased) => leased.remove());
  }
}

/** Takes the run as far as it goes. Steps that were blocked when it last stopped get new attempts. */
export async function runFlow(crew: Crew, id: string, ask: Asker | undefined): Promise<Stop | undefined> {
  const { store, project, preferences, supervisor } = crew;
  const flow = new Flow(crew, id);
  const { workflow, status, steps, target, folder } = flow.state;
  if (status !== "running" && status !== "stopped") return undefined;
  const failures = store.attempts.failures(id);
  const forgive = (step: StepRun): StepRun =>
    step.status === "blocked" && status === "stopped"
      ? { ...step, status: "active", forgiven: failures[unitKey(unitOf(flow, step))]?.count }
      : step;
  const lines = [
    `${workflow.name}: ${workflow.description}`,
    `  Changes  ${target ? `delivered to ${target} at the end` : "none"}`,
    `  Files    ${folder}`,
    `  Sandbox  ${crew.sandbox.describe()}`,
    `  Ceiling  ${describeCeiling(preferences, crew.options).replace("milestone", "workflow")}`,
  ];
  flow.patch({ event: "workflow-opened", text: lines.join("\n") }, { status: "running", steps: steps.map(forgive) });
  const work = async (): Promise<Stop | undefined> => {
    if (target && workflow.steps.some(({ changes }) => changes?.length)) await takeBaseline(flow);
    do {
      const stop = await drive(flow, ask);
      if (stop || supervisor.crash) return stop;
    } while (await needsMending(flow));
    await packUp(flow);
    keep(project.root, flow.state);
    await removeWorktrees(flow.run.pool, id);
    // Beside a live run, the other worktrees are that run's.
    if (liveFlowId(store) === id && !store.milestones.heads().some(isUnfinished)) await flow.run.pool.drain();
    store.db.change({ event: "workflow-finished" }, () => {
      handOn(flow);
      flow.patch({ event: "workflow-handing" }, { status: "handing" });
    });
    return undefined;
  };
  const stop = await work().catch(supervisor.onError);
  if (flow.state.status === "handing" || supervisor.crash) return undefined;
  flow.patch({ event: "workflow-stopped" }, { status: "stopped" });
  return stop ?? supervisor.stop;
}
