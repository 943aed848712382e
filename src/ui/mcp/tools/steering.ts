/** The tools that stand for commands which change the course of the work. */
import Type from "typebox";
import { say } from "../../../agent/outside/prompts.ts";
import { isCalled, nextId } from "../../../core/ids.ts";
import { UserError } from "../../../core/stops.ts";
import { taskNamed } from "../../../steering/queue.ts";
import { CLASSIFICATIONS } from "../../../store/notes.ts";
import { linesOf } from "../old-forms.ts";
import { idOf, M, MS, MST, maybe, maybeFlag, maybeText, oneOf, text, texts } from "../params.ts";
import { type Fields, line, looking, type Tool, tool } from "../tool.ts";

const reason = maybeText;
const withReason = { rest: "reason" } as const;
const withTextId = (args: Fields): Fields => ({ ...args, captureId: args.captureId && String(args.captureId) });

const FINDING = Type.Object({
  severity: oneOf("blocking", "advisory"),
  description: text,
  requiredFix: maybeText,
  verificationCommands: maybe(texts),
  status: maybeText,
});

export const STEERING_TOOLS: Record<string, Tool> = {
  gsd_skip_slice: tool({ ...MS, reason }, (args) =>
    line("skip", { reason: args.reason ?? "An agent asked." }, idOf(args)),
  ),
  gsd_task_settle: tool({ ...MST, reason: text, apply: maybeFlag }, (args) =>
    line("settle", { reason: args.reason, apply: args.apply }, idOf(args)),
  ),
  gsd_task_recovery_resume: tool(
    { recoveryActionId: text, repairSummary: text },
    ({ recoveryActionId, repairSummary }) => line("retry", { note: repairSummary }, recoveryActionId),
    { rest: "repairSummary" },
  ),
  gsd_rework_brief_save: tool({ ...MST, findings: Type.Array(FINDING, { minItems: 1 }) }, async (args, desk) => {
    const { id } = await looking(desk, ({ store }) => taskNamed(store, idOf(args)));
    const open = args.findings.filter(({ status = "pending" }) => status === "pending");
    if (open.length === 0) return "No finding is pending, so nothing was changed.";
    const isBlocking = open.some(({ severity }) => severity === "blocking");
    const findings = open.map((finding) => `- ${linesOf(finding, {}).join("; ")}`).join("\n");
    return line(
      "steer",
      { milestone: args.milestoneId, soft: !isBlocking },
      say("rework", { id, findings, isBlocking }),
    );
  }),
  gsd_prepare_milestone_subjective_uat: tool(
    { ...M, focusedPrompt: text, description: maybeText },
    ({ milestoneId, focusedPrompt, description }) =>
      line("uat-ask", { milestone: milestoneId }, focusedPrompt, description && `\n${description}`),
    { rest: "description" },
  ),
  gsd_research_decision_save: tool({ milestoneId: maybeText, decision: oneOf("research", "skip") }, (args) =>
    line("queue", {}, args.decision === "skip" ? "no-research" : "research", args.milestoneId),
  ),
  gsd_milestone_generate_id: tool({ spec: maybeText }, ({ spec }, desk) =>
    spec
      ? line("queue", {}, "add", spec)
      : looking(desk, ({ store }) => {
          const taken = store.milestones.heads().map(({ id }) => id);
          return say("next-id", { id: nextId("M", taken, 3) });
        }),
  ),
  gsd_milestone_park: tool({ ...M, reason }, (args) => line("park", { reason: args.reason }, args.milestoneId)),
  gsd_milestone_unpark: tool(M, ({ milestoneId }) => line("unpark", {}, milestoneId)),
  gsd_milestone_reorder: tool({ order: texts }, ({ order }) => line("queue", {}, "order", ...order)),
  gsd_milestone_set_dependencies: tool({ ...M, dependsOn: texts }, ({ milestoneId, dependsOn }) =>
    line("queue", {}, "after", milestoneId, ...dependsOn),
  ),
  gsd_capture_resolve: tool(
    { captureId: text, classification: oneOf(...CLASSIFICATIONS), rationale: maybeText },
    ({ captureId, classification, rationale }) => line("triage", { why: rationale }, captureId, classification),
    { tidy: withTextId, rest: "rationale" },
  ),
  gsd_capture_complete: tool(
    { captureId: text, outcome: text },
    ({ captureId, outcome }) => line("triage", { why: outcome }, captureId, "done"),
    { tidy: withTextId },
  ),
};

/** Their commands ask the user first. */
export const DESTROYING_TOOLS: Record<string, Tool> = {
  gsd_task_reopen: tool({ ...MST, reason }, (args) => line("undo-task", { note: args.reason }, idOf(args)), withReason),
  gsd_slice_reopen: tool(
    { ...MS, reason },
    (args) => line("reset-slice", { note: args.reason }, idOf(args)),
    withReason,
  ),
  gsd_milestone_reopen: tool(
    { ...M, reason },
    async ({ milestoneId, reason: note }, desk) => {
      const last = await looking(desk, ({ store }) => store.journalOf(["delivered", "task-landed"]).at(-1));
      if (last?.event === "delivered" && isCalled(last.unitId ?? "", milestoneId)) return line("undo", { note });
      throw new UserError(`${milestoneId} is not the last thing delivered. Edit its spec and run it again instead.`);
    },
    withReason,
  ),
  gsd_milestone_discard: tool({ ...M, reason }, (args) => line("discard", { reason: args.reason }, args.milestoneId)),
};
