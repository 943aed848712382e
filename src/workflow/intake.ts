/** Turns a request into a stored run, or finds the unfinished one that it already is. */
import { existsSync } from "node:fs";
import { join, posix } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { nextId } from "../core/ids.ts";
import { UserError } from "../core/stops.ts";
import { listed, slug } from "../core/text.ts";
import type { Crew } from "../engine/crew.ts";
import { startingPoint } from "../engine/intake.ts";
import { mayChange, type Workflow } from "./definition/model.ts";
import { defaultsOf, fill, type Values } from "./definition/params.ts";
import { gather, type Request } from "./inputs.ts";
import { inCheckout, keptFolder, put, readFiles, render } from "./run/files.ts";
import { isWanted } from "./run/progress.ts";
import { shellCommandOf } from "./run/proof.ts";
import { definitionOf, type FlowOptions, type FlowRun, Flows, isOpen, tipRef } from "./state.ts";

/** Where the work starts, and for a run that changes the project, the branch that it goes to. */
async function startOf(crew: Crew, changes: boolean): Promise<Pick<FlowRun, "start" | "target">> {
  const { repository, store } = crew;
  if (!changes) {
    const empty = async (): Promise<string> => repository.commit(await repository.run(["mktree"]), [], "empty\n", true);
    return { start: (await repository.resolve("HEAD")) ?? (await empty()) };
  }
  const { target, tip } = await startingPoint(crew, { kind: "quick", text: "" });
  const left = [...(await repository.uncommitted()).keys()].filter((path) => !path.startsWith(".gsd/"));
  const text = `Work starts from the last commit, without your uncommitted ${listed(left, 3)}.`;
  if (left.length > 0) store.note({ event: "notice", text });
  return { start: tip, target };
}

export function changesProject(workflow: Workflow, given: Values): boolean {
  const values = { ...defaultsOf(workflow), ...given };
  return workflow.steps.some((step) => mayChange(step) && isWanted({ workflow, values }, step.id));
}

/** An argument that a command cannot take, or that names no model, is refused before anything is spent. */
function checkArguments({ agents }: Crew, flow: FlowRun): void {
  for (const step of flow.steps.filter(({ of }) => isWanted(flow, of))) {
    const { iterate, model = "" } = definitionOf(flow, step);
    if (!iterate) shellCommandOf(flow, step);
    agents?.modelFor("execution", fill(model, flow.values) || undefined);
  }
}

export async function intake(crew: Crew, request: Request, options: FlowOptions): Promise<string> {
  const { project, repository, secrets, store } = crew;
  const flows = new Flows(store);
  const { workflow, given } = await secrets.redactData({ workflow: request.workflow, given: request.given });
  const changes = changesProject(workflow, given);
  const branch = changes ? await repository.currentBranch() : undefined;
  const same = flows
    .all(workflow.name)
    .findLast(
      (flow) =>
        isOpen(flow) && flow.target === branch && isDeepStrictEqual([flow.workflow, flow.given], [workflow, given]),
    );
  if (same) return same.id;

  const { files, commit, milestoneId } = await gather(crew, { ...request, given }, changes);
  if (changes && commit)
    throw new UserError(`${workflow.name} would change a commit that is not on your branch. Check that out first.`);
  const { start, target } = commit ? { start: commit, target: undefined } : await startOf(crew, changes);
  // The projects of a monorepo share their refs.
  const taken = (await repository.refs(tipRef("W*"))).map((ref) => ref.split("/")[2] ?? "");
  const inputs = await Array.fromAsync(files, async ([path, text]) => [path, await secrets.redact(text)] as const);
  const parent = workflow.artifact_dir ?? `.gsd/workflow-runs/${workflow.name}`;
  const about = workflow.params.find(({ positional }) => positional)?.name ?? "";
  // In one transaction, so that runs which start side by side get different ids and folders.
  const id = store.db.change({ event: "workflow-intake" }, () => {
    const id = nextId("W", [...taken, ...flows.all().map((flow) => flow.id)], 3);
    const time = new Date().toISOString().slice(0, 19).replaceAll(":", "-");
    const stamp = existsSync(join(project.root, parent, time)) ? `${time}-${id}` : time;
    const flow: FlowRun = {
      id,
      workflow,
      given,
      values: { ...defaultsOf(workflow), ...given },
      options,
      stamp,
      target,
      start,
      tip: start,
      milestoneId,
      title: slug(given[about] || workflow.name),
      folder: posix.join(parent, stamp),
      status: "running",
      startedAt: Date.now(),
      steps: workflow.steps.map((step) => ({ id: step.id, of: step.id, status: "pending" })),
    };
    checkArguments(crew, flow);
    const [folder, kept] = [inCheckout(project.root, flow.folder), keptFolder(flow)];
    const earlier = kept ? readFiles(inCheckout(project.root, kept)) : [];
    render(project.root, flow);
    for (const [path, content] of [...earlier, ...inputs]) put(join(folder, path), content);
    flows.save(flow, { event: "workflow-added" });
    return id;
  });
  if (target) await repository.setRef(tipRef(id), start);
  return id;
}
