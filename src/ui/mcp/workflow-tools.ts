/** The tools that change the work. They end units and run commands, so the engine judges them as it does any other. */
import { quote } from "shell-quote";
import Type from "typebox";
import { say } from "../../agent/outside/prompts.ts";
import { runUnit, type UnitArgs } from "../../commands/handlers/outside/unit.ts";
import { headOf, isCalled, tidyId } from "../../core/ids.ts";
import type { UnitType } from "../../core/model.ts";
import { STAGE_OF } from "../../core/stages.ts";
import { UserError } from "../../core/stops.ts";
import { SUBMISSIONS } from "../../core/submissions.ts";
import type { Ending } from "../job.ts";
import { roadmaps } from "./session-tools.ts";
import {
  category,
  type Desk,
  type Ids,
  idOf,
  KINDS,
  line,
  maybe,
  maybeCount,
  maybeText,
  type Outcome,
  oneOf,
  READS,
  type Tool,
  text,
  tool,
} from "./tool.ts";

const { submit_plan: PLAN, finish_task: REPORT, submit_review: REVIEW } = SUBMISSIONS;
const slices = PLAN.properties.slices;
const task = slices.items.properties.tasks.items;
const [M, MS] = [{ milestoneId: text }, { milestoneId: text, sliceId: text }];
const MST = { ...MS, taskId: text };
const DESTROYS = { effect: "destroys" } as const;

/** `gsd unit` runs in this process: it comes often, and a plan may be too long for a command line. */
async function unit(args: UnitArgs, desk: Desk): Promise<Ending> {
  const { text, exitCode } = await runUnit(args, desk);
  return { text, exitCode };
}

const call = (id: string | undefined, name: string, input: object, desk: Desk): Promise<Ending> =>
  unit({ id, tool: name, input: JSON.stringify(input) }, desk);

/** Only a planning unit can change the plan. Where none waits, the change is passed to the next. */
async function replan(
  { milestoneId = "" }: Ids,
  change: object,
  why: string | undefined,
  desk: Desk,
): Promise<Outcome> {
  const waiting = (await runUnit({ list: true }, desk)).toJSON() as { unitId: string; type: UnitType }[];
  const planner = waiting.find(
    ({ unitId, type }) => isCalled(headOf(unitId), milestoneId) && STAGE_OF[type] === "planning",
  );
  if (planner) return call(planner.unitId, "submit_plan", change, desk);
  return line("steer", {}, say("replan", { what: `${why ?? ""} ${JSON.stringify(change)}` }));
}

const OLD_NAMES: Record<string, string> = { sliceId: "id", taskId: "id", description: "do", verify: "check" };

/** With our names for the fields of the slices and tasks inside it. */
function renamed(value: unknown, isInner = false): unknown {
  if (Array.isArray(value)) return value.map((item) => renamed(item, true));
  if (typeof value !== "object" || value === null) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, field]) => [(isInner && OLD_NAMES[key]) || key, renamed(field)]),
  );
}

function asReport({ oneLiner, narrative, escalation, blockerDiscovered, ...rest }: Record<string, unknown>): object {
  const { question, options } = (escalation ?? {}) as { question?: string; options?: { label: string }[] };
  const summary = [oneLiner, narrative].filter(Boolean).join("\n") || undefined;
  const status = question || blockerDiscovered ? "blocked" : "done";
  return { status, summary, question, options: options?.map?.(({ label }) => label), ...rest };
}

const RUNTIMES = { bash: ["bash", "-c"], node: ["node", "-e"], python: ["python3", "-c"] };
const REQUIREMENT = {
  status: maybe(oneOf("active", "deferred", "out-of-scope")),
  primary_owner: maybeText,
  validation: maybeText,
  notes: maybeText,
};

export const WORKFLOW_TOOLS: Record<string, Tool> = {
  gsd_next_unit: tool({ unitId: maybeText, list: maybe(Type.Boolean()) }, ({ unitId, list }, desk) =>
    unit({ id: unitId, list }, desk),
  ),
  gsd_unit_call: tool(
    { unitId: text, tool: text, input: Type.Object({}, { additionalProperties: true }) },
    (args, desk) => call(args.unitId, args.tool, args.input, desk),
  ),
  gsd_exec: tool(
    { unitId: maybeText, runtime: maybe(oneOf("bash", "node", "python")), script: text, timeout_ms: maybeCount },
    ({ unitId, runtime = "bash", script, timeout_ms }, desk) => {
      const command = runtime === "bash" ? script : quote([...RUNTIMES[runtime], script]);
      return call(unitId, "bash", { command, timeout: timeout_ms && timeout_ms / 1000 }, desk);
    },
  ),
  gsd_plan_milestone: tool(
    { ...M, ...PLAN.properties },
    (args, desk) => call(args.milestoneId, "submit_plan", args, desk),
    { tidy: renamed },
  ),
  gsd_plan_slice: tool(
    { ...MS, tasks: Type.Array(task) },
    (args, desk) => replan(args, { slices: [{ id: args.sliceId, tasks: args.tasks }] }, undefined, desk),
    { tidy: renamed },
  ),
  gsd_plan_task: tool(
    { ...MST, ...task.properties },
    ({ milestoneId, sliceId, taskId, ...own }, desk) =>
      replan({ milestoneId }, { slices: [{ id: sliceId, tasks: [{ ...own, id: taskId }] }] }, undefined, desk),
    {
      alias: "gsd_task_plan",
      tidy: ({ description, verify, ...rest }) => ({ do: description, check: verify, ...rest }),
    },
  ),
  gsd_replan_slice: tool(
    { ...MS, whatChanged: maybeText, updatedTasks: Type.Array(task), removedTaskIds: maybe(Type.Array(text)) },
    (args, desk) => {
      const drop = args.removedTaskIds?.map((id) => `${args.sliceId}/${id}`);
      return replan(args, { slices: [{ id: args.sliceId, tasks: args.updatedTasks }], drop }, args.whatChanged, desk);
    },
    { alias: "gsd_slice_replan", tidy: renamed },
  ),
  gsd_reassess_roadmap: tool(
    {
      ...M,
      assessment: maybeText,
      sliceChanges: Type.Partial(Type.Object({ modified: slices, added: slices, removed: Type.Array(text) })),
    },
    (args, desk) => {
      const { modified = [], added = [], removed } = args.sliceChanges;
      return replan(args, { slices: [...modified, ...added], drop: removed }, args.assessment, desk);
    },
    { alias: "gsd_roadmap_reassess", tidy: renamed },
  ),
  gsd_task_complete: tool(
    { ...MST, ...REPORT.properties },
    (args, desk) => call(idOf(args), "finish_task", args, desk),
    {
      alias: "gsd_complete_task",
      tidy: asReport,
    },
  ),
  gsd_slice_complete: tool(
    MS,
    async (args, desk) => {
      const slice = (await roadmaps(desk, args.milestoneId))[0]?.slices.find(({ id }) => id === tidyId(args.sliceId));
      return {
        exitCode: Number(slice?.status !== "done"),
        text: slice ? JSON.stringify(slice) : `There is no slice ${idOf(args)}.`,
      };
    },
    { ...READS, alias: "gsd_complete_slice" },
  ),
  gsd_validate_milestone: tool(
    { ...M, sliceId: maybeText, ...REVIEW.properties },
    (args, desk) => call(idOf(args), "submit_review", args, desk),
    {
      alias: "gsd_milestone_validate",
      tidy: renamed,
    },
  ),
  gsd_summary_save: tool({ milestone_id: maybeText, content: text }, ({ milestone_id, content }, desk) =>
    call(milestone_id, "submit_document", { markdown: content }, desk),
  ),
  gsd_complete_milestone: tool(M, ({ milestoneId }) => line("deliver", {}, milestoneId), {
    alias: "gsd_milestone_complete",
  }),
  gsd_skip_slice: tool({ ...MS, reason: text }, (args) => line("skip", { reason: args.reason }, idOf(args))),
  gsd_task_reopen: tool({ ...MST, reason: maybeText }, (args) => line("undo-task", { note: args.reason }, idOf(args)), {
    ...DESTROYS,
    alias: "gsd_reopen_task",
  }),
  gsd_slice_reopen: tool(
    { ...MS, reason: maybeText },
    (args) => line("reset-slice", { note: args.reason }, idOf(args)),
    { ...DESTROYS, alias: "gsd_reopen_slice" },
  ),
  gsd_milestone_reopen: tool(
    M,
    async ({ milestoneId }, { read }) => {
      const { journal } = await read<{ journal: { event: string; unitId: string }[] }>("logs", "--lines=5000");
      const last = journal.findLast(({ event }) => event === "delivered" || event === "task-landed");
      if (last?.event === "delivered" && isCalled(last.unitId, milestoneId)) return ["undo"];
      throw new UserError(`${milestoneId} is not the last thing delivered. Edit its spec and run it again instead.`);
    },
    { ...DESTROYS, alias: "gsd_reopen_milestone" },
  ),
  gsd_milestone_generate_id: tool({ spec: text }, ({ spec }) => line("queue", {}, "add", spec), {
    alias: "gsd_generate_milestone_id",
  }),
  gsd_milestone_park: tool({ ...M, reason: maybeText }, ({ milestoneId, reason }) =>
    line("park", { reason }, milestoneId),
  ),
  gsd_milestone_unpark: tool(M, ({ milestoneId }) => line("unpark", {}, milestoneId)),
  gsd_milestone_discard: tool(
    { ...M, reason: maybeText },
    ({ milestoneId, reason }) => line("discard", { reason }, milestoneId),
    DESTROYS,
  ),

  gsd_decision_save: tool(
    { decision: text, choice: text, rationale: maybeText, scope: maybeText },
    ({ decision, choice, rationale, scope }) =>
      line("knowledge", { choice, why: rationale, scope }, "decision", decision),
    { alias: "gsd_save_decision" },
  ),
  gsd_decision_list: tool({}, () => line("knowledge", { json: true }, "decision"), READS),
  gsd_requirement_save: tool(
    { description: text, class: maybeText, why: maybeText, source: maybeText, ...REQUIREMENT },
    ({ primary_owner: owner, ...fields }) => line("requirement", { ...fields, owner }),
    { alias: "gsd_save_requirement" },
  ),
  gsd_requirement_update: tool(
    { id: text, description: maybeText, ...REQUIREMENT },
    ({ id, primary_owner: owner, ...fields }) => line("requirement", { ...fields, owner }, id),
    { alias: "gsd_update_requirement" },
  ),
  gsd_requirement_list: tool({ id: maybeText }, ({ id }) => line("requirement", {}, id), {
    ...READS,
    alias: "gsd_requirement_get",
  }),
  gsd_capture_thought: tool({ category, content: text, scope: maybeText }, (args) =>
    line("knowledge", { scope: args.scope }, KINDS[args.category], args.content),
  ),
  gsd_memory_graph: tool(
    { memoryId: maybeText },
    ({ memoryId }) => line("graph", {}, memoryId ? "query" : "status", memoryId),
    READS,
  ),
};
