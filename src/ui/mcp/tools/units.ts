/** The tools that do and end units. They make the calls that a model would, so the engine judges them alike. */
import { quote } from "shell-quote";
import Type, { type Static } from "typebox";
import { say } from "../../../agent/outside/prompts.ts";
import { runUnit, type UnitArgs } from "../../../commands/handlers/outside/unit.ts";
import { headOf, isCalled } from "../../../core/ids.ts";
import type { UnitType } from "../../../core/model.ts";
import { STAGE_OF } from "../../../core/stages.ts";
import { UserError } from "../../../core/stops.ts";
import { SUBMISSIONS, type Submission } from "../../../core/submissions.ts";
import { oneLine } from "../../../core/text.ts";
import { taskNamed } from "../../../steering/queue.ts";
import { openOffers } from "../../../store/offers.ts";
import type { Ending } from "../../job.ts";
import { asReport, asSlices, asTasks, folded, linesOf, SLICES, TASKS, withOurNames } from "../old-forms.ts";
import * as p from "../params.ts";
import { type Desk, type Fields, line, looking, type Outcome, type Tool, tool } from "../tool.ts";

const { submit_plan: PLAN, finish_task: REPORT, submit_review: REVIEW } = SUBMISSIONS;
const { id: _, ...TASK } = TASKS.items.properties;
const SCRIPT = {
  runtime: p.maybe(p.keyIn(p.RUNTIMES)),
  script: p.text,
  purpose: p.maybeText,
  timeout_ms: p.maybeCount,
};
const CHECK = Type.Object({
  id: p.text,
  description: p.text,
  result: p.oneOf("pass", "fail", "needs-human"),
  notes: p.maybeText,
});

/** `gsd unit` runs in this process: it comes often, and a plan may be too long for a command line. */
async function unit(args: UnitArgs, desk: Desk): Promise<Ending> {
  const { text, exitCode } = await runUnit(args, desk);
  return { text, exitCode };
}

export const call = (id: string | undefined, name: string, input: object, desk: Desk): Promise<Ending> =>
  unit({ id, tool: name, input: JSON.stringify(input) }, desk);

/** The id of a milestone's unit that waits for a caller, and is of a wanted type. */
export const waiting = (desk: Desk, milestoneId: string, isWanted: (type: UnitType) => boolean) =>
  looking(desk, ({ store }) => {
    const own = openOffers(store).filter(({ unitId }) => isCalled(headOf(unitId), milestoneId));
    return own.find(({ type }) => isWanted(type as UnitType))?.unitId;
  });

/** What GSD 2 says of a slice beyond our fields reaches the workers with the research. */
function withSliceNotes(plan: Submission<"submit_plan">): Submission<"submit_plan"> {
  const notes = plan.slices.flatMap((slice) =>
    linesOf(slice, SLICES.items.properties).map((one) => `${slice.id} ${one}`),
  );
  return { ...plan, research: [plan.research ?? [], notes].flat().join("\n") || undefined };
}

/** Only a planning unit can change the plan. Where none waits, the change is passed to the next. */
async function replan(milestone: string, change: Submission<"submit_plan">, desk: Desk): Promise<Outcome> {
  const planner = await waiting(desk, milestone, (type) => STAGE_OF[type] === "planning");
  if (planner) return call(planner, "submit_plan", withSliceNotes(change), desk);
  return line("steer", { milestone }, say("replan", { what: JSON.stringify(change) }));
}

const planTask = (
  { milestoneId, sliceId, taskId, ...own }: Required<p.Ids> & Static<typeof TASKS>[number],
  desk: Desk,
) => replan(milestoneId, { slices: [{ id: sliceId, tasks: [{ ...own, id: taskId }] }] }, desk);

/** The purpose stays with the command as a comment, by which a search finds it. */
function exec(id: string | undefined, args: Static<Type.TObject<typeof SCRIPT>>, desk: Desk): Promise<Ending> {
  const { runtime = "bash", script, purpose, timeout_ms } = args;
  const own = runtime === "bash" ? script : p.RUNTIMES[runtime] + quote([script]);
  const command = purpose ? `${own}\n# ${oneLine(purpose)}` : own;
  return call(id, "bash", { command, timeout: timeout_ms && timeout_ms / 1000 }, desk);
}

const asScript = ({ command, cmd, code, ...rest }: Fields): Fields => ({ script: command ?? cmd ?? code, ...rest });
const withFindings = (args: Fields): Fields => ({ ...args, findings: asTasks(args.findings) });

export const UNIT_TOOLS: Record<string, Tool> = {
  gsd_next_unit: tool({ unitId: p.maybeText, list: p.maybeFlag }, ({ unitId: id, list }, desk) =>
    unit({ id, list }, desk),
  ),
  gsd_unit_call: tool(
    { unitId: p.text, tool: p.text, input: Type.Object({}, { additionalProperties: true }) },
    (args, desk) => call(args.unitId, args.tool, args.input, desk),
  ),
  gsd_exec: tool({ unitId: p.maybeText, ...SCRIPT }, (args, desk) => exec(args.unitId, args, desk), { tidy: asScript }),
  gsd_uat_exec: tool({ ...p.MS, ...SCRIPT }, (args, desk) => exec(p.idOf(args), args, desk), {
    tidy: asScript,
    rest: "purpose",
  }),
  gsd_plan_milestone: tool(
    { ...p.M, ...PLAN.properties, dependsOn: p.maybe(p.texts) },
    async ({ milestoneId, dependsOn = [], ...plan }, desk) => {
      if (dependsOn.length > 0) await desk.command(line("queue", {}, "after", milestoneId, ...dependsOn));
      return call(milestoneId, "submit_plan", withSliceNotes(plan), desk);
    },
    { tidy: (args) => ({ ...args, slices: asSlices(args.slices) }), rest: "research" },
  ),
  gsd_plan_slice: tool(
    { ...p.MS, tasks: Type.Array(TASKS.items), research: p.maybeText },
    ({ milestoneId, sliceId: id, tasks, research }, desk) =>
      replan(milestoneId, { slices: [{ id, tasks }], research }, desk),
    { tidy: (args) => ({ ...args, tasks: asTasks(args.tasks) }), rest: "research" },
  ),
  gsd_plan_task: tool({ ...p.MST, ...TASK }, planTask, { tidy: withOurNames, rest: "do" }),
  gsd_replan_task: tool(
    { ...p.MST, ...Type.Partial(Type.Object(TASK)).properties, notes: p.maybeText },
    async ({ notes, ...args }, desk) => {
      const { status, ...old } = await looking(desk, ({ store }) => taskNamed(store, p.idOf(args)));
      if (status !== "pending") throw new UserError(say("task-begun", { id: p.idOf(args), status }));
      const task = { ...(folded(old, TASK) as typeof old), ...args };
      return planTask({ ...task, do: [task.do, notes].filter(Boolean).join("\n") }, desk);
    },
    { tidy: withOurNames, rest: "notes" },
  ),
  gsd_replan_slice: tool(
    { ...p.MS, whatChanged: p.maybeText, updatedTasks: Type.Array(TASKS.items), removedTaskIds: p.maybe(p.texts) },
    ({ milestoneId, sliceId: id, whatChanged: research, updatedTasks: tasks, removedTaskIds }, desk) => {
      const drop = removedTaskIds?.map((taskId) => `${id}/${taskId}`);
      return replan(milestoneId, { slices: [{ id, tasks }], drop, research }, desk);
    },
    { tidy: (args) => ({ ...args, updatedTasks: asTasks(args.updatedTasks) }), rest: "whatChanged" },
  ),
  gsd_reassess_roadmap: tool(
    {
      ...p.M,
      assessment: p.maybeText,
      sliceChanges: Type.Partial(Type.Object({ modified: SLICES, added: SLICES, removed: p.texts })),
    },
    ({ milestoneId, assessment: research, sliceChanges: { modified = [], added = [], removed: drop } }, desk) =>
      replan(milestoneId, { slices: [...modified, ...added], drop, research }, desk),
    {
      tidy({ sliceChanges, ...rest }) {
        const { modified, added, removed } = (sliceChanges ?? {}) as Fields;
        return { ...rest, sliceChanges: { modified: asSlices(modified), added: asSlices(added), removed } };
      },
      rest: "assessment",
    },
  ),
  gsd_task_complete: tool(
    { ...p.MST, ...REPORT.properties },
    (args, desk) => call(p.idOf(args), "finish_task", args, desk),
    {
      tidy: asReport,
      rest: "summary",
    },
  ),
  gsd_validate_milestone: tool(
    { ...p.M, sliceId: p.maybeText, ...REVIEW.properties, verdict: p.maybeText },
    ({ verdict = "pass", ...review }, desk) => {
      const isClean = review.criteria.every(({ met }) => met) && !review.findings?.length;
      if (isClean && verdict.toLowerCase() !== "pass") throw new UserError(say("no-findings"));
      return call(p.idOf(review), "submit_review", review, desk);
    },
    { tidy: withFindings },
  ),
  gsd_uat_result_save: tool(
    {
      ...p.MS,
      checks: Type.Array(CHECK),
      findings: p.maybe(Type.Array(TASKS.items)),
      verdict: p.maybe(p.oneOf("pass", "fail", "partial")),
    },
    ({ checks, findings = [], verdict, ...ids }, desk) => {
      const hasFailed = verdict === "fail" || checks.some(({ result }) => result === "fail");
      if (hasFailed && findings.length === 0) throw new UserError(say("no-findings"));
      const criteria = checks.map(({ id, result, ...said }) => ({
        id,
        met: result === "pass",
        evidence: linesOf(said, {}).join("; "),
      }));
      const subjective = checks.filter(({ result }) => result === "needs-human").map(({ description }) => description);
      return call(p.idOf(ids), "submit_review", { criteria, findings, subjective }, desk);
    },
    { tidy: withFindings },
  ),
};
