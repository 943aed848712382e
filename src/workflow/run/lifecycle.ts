/** The two ends of a run: taking it up, and handing its result on. */
import { existsSync, globSync } from "node:fs";
import { basename, join } from "node:path";
import { describeResult } from "../../checks/checker.ts";
import { readText } from "../../config/paths.ts";
import { taskMessage } from "../../core/commit-message.ts";
import { nextId, unitKey } from "../../core/ids.ts";
import { newMilestone, newTask } from "../../core/model.ts";
import { isUnfinished } from "../../core/queue.ts";
import { Halt, type Stop } from "../../core/stops.ts";
import { clip, firstLine, slug, unique } from "../../core/text.ts";
import { verdict } from "../../engine/controls.ts";
import type { Crew } from "../../engine/crew.ts";
import type { Asker } from "../../engine/loop.ts";
import { describeCeiling } from "../../engine/supervisor.ts";
import type { Pool } from "../../git/pool.ts";
import { definitionOf, type FlowRun, type StepRun, tipRef, unitOf } from "../state.ts";
import { drive } from "./drive.ts";
import { inCheckout, keep, put } from "./files.ts";
import { Flow } from "./flow.ts";
import { firstFailure, takeBaseline } from "./proof.ts";

/** Makes the run's changes one commit, and that the landed task of a quick milestone, which the engine delivers. */
async function packUp(flow: Flow): Promise<void> {
  const { repository, store, preferences } = flow.crew;
  const { state } = flow;
  const { id, workflow, start, tip, target = "", baseline } = state;
  const tree = await repository.treeOf(tip);
  if (state.delivery || tree === (await repository.treeOf(start))) return;
  const changing = state.steps.filter(({ landed }) => landed);
  const checks = unique(changing.flatMap(({ landed }) => landed?.check ?? []));
  const failure = await firstFailure(flow, tip, checks);
  if (failure) {
    const cause = `Nothing is delivered, as on the finished work ${describeResult(failure)}\nThe work is at ${tipRef(id)}.`;
    throw new Halt("unmet", cause, `gsd workflow cancel ${id}`);
  }
  const summaries = changing.map(({ report }) => report?.summary.trim() ?? "");
  const main = changing.findLast((step) => definitionOf(state, step).proof !== "fails" && !step.item);
  const title = clip(firstLine(main?.report?.summary ?? `${workflow.name}: ${changing.length} items`), 60);
  const others = summaries.filter((_, at) => changing[at] !== main).map((summary) => `- ${firstLine(summary)}`);
  const summary = [main?.report?.summary ?? `Run ${workflow.name}.`, others.join("\n")].filter(Boolean).join("\n\n");
  const isProven = changing.some(({ landed }) => landed?.proof === "proven");
  const task = newTask({
    ...{ id: "S01/T01", title, do: workflow.description, status: "landed" },
    check: checks.length > 1 ? checks.map((check) => `(\n${check}\n)`).join(" && ") : (checks[0] ?? ""),
    report: {
      summary: changing.length === 1 ? (summaries[0] ?? "") : summary,
      learned: [],
      supersedes: changing.flatMap(({ report }) => report?.supersedes ?? []),
    },
    proof: {
      level: isProven ? "proven" : checks.length > 0 ? "passed" : "unverified",
      note: isProven ? undefined : checks.length > 0 ? "its checks need not fail first" : "it has no check of its own",
      ...{ weakened: [], changed: (await repository.changes(start, tip)).map(({ path }) => path) },
    },
  });
  const taken = [
    ...store.milestones.heads().map((head) => head.id),
    ...(await repository.refs("refs/heads/milestone/")).map((ref) => basename(ref)),
  ];
  const slices = [{ id: "S01", title, demo: "", depends: [], discussed: true }];
  const milestone = newMilestone({
    id: nextId("Q", taken, 3),
    title,
    kind: "quick",
    source: id,
    target,
    start,
    baseline,
    slices,
  });
  const commit = await repository.commit(
    tree,
    [start],
    taskMessage(milestone, task, preferences["git.commit_type"] ?? workflow.commit_type),
  );
  store.db.change({ event: "workflow-packed" }, () => {
    store.milestones.add(
      { ...milestone, tip: commit, tasks: [{ ...task, commit }] },
      { event: "milestone-added", unitId: milestone.id },
    );
    flow.patch({ event: "workflow-handing" }, { delivery: milestone.id });
  });
}

/** The text that `hand_to` names, if the run wrote it. */
export function handedText(root: string, { workflow, folder }: FlowRun): string | undefined {
  const file = workflow.hand_to?.split(" ")[1];
  return file && readText(join(inCheckout(root, folder), file))?.trim();
}

/** Gives the text to the planner of the run's open milestone, or saves it as a new spec. */
function handOn(flow: Flow): void {
  const { store, project } = flow.crew;
  const { state } = flow;
  const [command] = state.workflow.hand_to?.split(" ") ?? [];
  const text = handedText(project.root, state);
  if (text && command === "replan" && state.milestoneId && store.milestones.get(state.milestoneId).status === "open") {
    verdict(store, state.milestoneId, "needs-remediation", text);
    store.note({
      event: "attention",
      unitId: flow.id,
      text: `The planner of ${state.milestoneId} takes this up at the next \`gsd auto\`.`,
    });
  } else if (text && command !== "backlog") {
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
  if (status === "handing") return undefined;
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
    const stop = await drive(flow, ask);
    if (stop || supervisor.crash) return stop;
    await packUp(flow);
    keep(project.root, flow.state);
    await removeWorktrees(flow.run.pool, id);
    if (!store.milestones.heads().some(isUnfinished)) await flow.run.pool.drain();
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
