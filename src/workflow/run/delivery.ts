/** The last look at a run's changes, and their way to the user's branch. */
import { CAPS } from "../../core/caps.ts";
import { taskMessage } from "../../core/commit-message.ts";
import { newMilestone, newTask, type Proof } from "../../core/model.ts";
import { Halt } from "../../core/stops.ts";
import { clip, firstLine, plural, unique } from "../../core/text.ts";
import { freeId } from "../../engine/intake.ts";
import { mayChange, type Step } from "../definition/model.ts";
import { definitionOf, type FlowRun, MEND, type StepRun, tipRef } from "../state.ts";
import { allowedTo } from "./changes.ts";
import type { Flow } from "./flow.ts";
import { say } from "./prompts.ts";
import { disproveWhole } from "./proof.ts";

/** Checks the finished work. Where it falls short, a step is added to mend it, and the result is true. */
export async function needsMending(flow: Flow): Promise<boolean> {
  const { id, workflow, steps, start, tip, delivery } = flow.state;
  const setback = tip === start || delivery ? undefined : await disproveWhole(flow);
  if (!setback) return false;
  const earlier = steps.filter(({ of }) => of === MEND);
  if (earlier.length >= CAPS.rounds || earlier.at(-1)?.status === "skipped") {
    const cause = `Nothing is delivered, as on the finished work ${setback.headline}\nThe work is at ${tipRef(id)}.`;
    throw new Halt("unmet", cause, `gsd workflow cancel ${id}`);
  }
  const changing = steps.filter((step) => mayChange(definitionOf(flow.state, step)));
  const mend: Step = {
    id: MEND,
    name: "Mend the finished work",
    prompt: say("mend", { problem: setback.message }),
    requires: [],
    contextFrom: workflow.steps.map((step) => step.id),
    produces: [],
    changes: unique(changing.flatMap((step) => allowedTo(flow.state, step))),
  };
  const step: StepRun = { id: `${MEND}${earlier.length + 1}`, of: MEND, status: "pending" };
  const text = `The finished work needs mending: ${clip(firstLine(setback.headline), 300)}`;
  flow.patch({ event: "workflow-mending", text }, { mend, steps: [...steps, step] });
  return true;
}

/** What the main step said, and then a line for each other one. Items and mendings have no main one among them. */
function summaryOf(flow: FlowRun, changing: StepRun[]): string {
  const isMain = (step: StepRun): boolean =>
    definitionOf(flow, step).proof !== "fails" && !step.item && step.of !== MEND;
  const main = changing.length === 1 ? changing[0] : changing.findLast(isMain);
  const others = changing.filter((step) => step !== main).map(({ report }) => `- ${firstLine(report?.summary ?? "")}`);
  const lead = main?.report?.summary.trim() || `Apply ${flow.workflow.name} in ${plural(changing.length, "step")}.`;
  return `${lead}\n\n${others.join("\n")}`.trim();
}

function proofOf(changing: StepRun[], check: string): Pick<Proof, "level" | "note"> {
  if (changing.some(({ landed }) => landed?.proof === "proven")) return { level: "proven" };
  if (check) return { level: "passed", note: "its checks need not fail first" };
  return { level: "unverified", note: "it has no check of its own" };
}

/** Makes the run's changes one commit, and that the landed task of a quick milestone, which the engine delivers. */
export async function packUp(flow: Flow): Promise<void> {
  const { repository, store, preferences } = flow.crew;
  const { state } = flow;
  const { id, workflow, start, tip, target = "", baseline } = state;
  const tree = await repository.treeOf(tip);
  if (state.delivery || tree === (await repository.treeOf(start))) return;
  const changing = state.steps.filter(({ landed }) => landed);
  const checks = unique(changing.flatMap(({ landed }) => landed?.check ?? []));
  const summary = summaryOf(state, changing);
  const title = clip(firstLine(summary).replace(/\.( .*)?$/, ""), 60);
  const check = checks.length > 1 ? checks.map((one) => `(\n${one}\n)`).join(" && ") : (checks[0] ?? "");
  const report = { summary, learned: [], supersedes: changing.flatMap((step) => step.report?.supersedes ?? []) };
  const changed = (await repository.changes(start, tip)).map(({ path }) => path);
  const proof = { ...proofOf(changing, check), weakened: [], changed };
  const task = newTask({ id: "S01/T01", title, do: workflow.description, status: "landed", check, report, proof });
  const slices = [{ id: "S01", title, demo: "", depends: [], discussed: true }];
  const quickId = await freeId(flow.crew, "Q", start);
  const milestone = newMilestone({ id: quickId, title, kind: "quick", source: id, target, start, baseline, slices });
  const message = taskMessage(milestone, task, preferences["git.commit_type"] ?? workflow.commit_type);
  const commit = await repository.commit(tree, [start], message);
  store.db.change({ event: "workflow-packed" }, () => {
    const entry = { event: "milestone-added", unitId: quickId };
    store.milestones.add({ ...milestone, tip: commit, tasks: [{ ...task, commit }] }, entry);
    flow.patch({ event: "workflow-handing" }, { delivery: quickId });
  });
}
