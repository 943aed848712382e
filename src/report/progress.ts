import { finishedSlices, isSettled } from "../core/graph.ts";
import { headOf, tailOf } from "../core/ids.ts";
import type { Milestone, Unit } from "../core/model.ts";
import type { Action } from "../core/schedule.ts";
import type { Count, MilestoneHead } from "../store/milestones.ts";
import type { Store } from "../store/store.ts";
import { activeHead, outlook } from "./outlook.ts";

type Named = { id: string; title: string } | null;

export interface Progress {
  phase: string;
  activeMilestone: Named;
  activeSlice: Named;
  activeTask: Named;
  milestones: Count & { active: number; pending: number; parked: number };
  slices: Count & { active: number; pending: number };
  tasks: Count & { pending: number };
  blockers: string[];
  nextAction: string;
}

const PHASES: Record<Unit["type"] | "complete-milestone", string> = {
  "draft-spec": "pre-planning",
  "research-milestone": "pre-planning",
  "plan-milestone": "pre-planning",
  "refine-slice": "refining",
  "replan-slice": "replanning-slice",
  "reassess-roadmap": "summarizing",
  "execute-task": "executing",
  "run-uat": "summarizing",
  "validate-milestone": "validating-milestone",
  "complete-milestone": "completing-milestone",
};

type Step = { type: keyof typeof PHASES; id: string };

function stepOf({ id }: Milestone, action: Action | undefined): Step | undefined {
  if (!action || action.type === "ask") return undefined;
  if ("unit" in action) return action.unit;
  if (action.type === "deliver") return { type: "complete-milestone", id };
  return { type: "execute-task", id: `${id}/${action.type === "check" ? action.taskId : action.taskIds[0]}` };
}

const named = (item: { id: string; title: string } | undefined): Named =>
  item ? { id: item.id, title: item.title } : null;

/** The whole project's counts and where it stands. Only the active milestone is loaded. Quick tasks are not counted. */
export function progressOf(store: Store): { progress: Progress; heads: MilestoneHead[]; step: Step | undefined } {
  const all = store.milestones.heads();
  const heads = all.filter(({ kind, status }) => kind === "spec" && status !== "discarded");
  const active = activeHead(store, all);
  const milestone = active && store.milestones.get(active.id);
  const { actions = [], stops = [] } = milestone ? outlook(store, milestone.id) : {};
  const step = milestone && stepOf(milestone, actions[0]);
  const halted = milestone && store.runs.lastBuild()?.outcome;
  const task = milestone?.tasks.find((candidate) =>
    step?.type === "execute-task" ? candidate.id === tailOf(step.id) : !isSettled(candidate),
  );
  const finished = new Set(milestone && finishedSlices(milestone));
  const slice = milestone?.slices.find((candidate) =>
    task ? candidate.id === headOf(task.id) : !finished.has(candidate),
  );
  const sum = (what: "slices" | "tasks"): Count => ({
    total: heads.reduce((total, head) => total + head[what].total, 0),
    done: heads.reduce((total, head) => total + head[what].done, 0),
  });
  const [slices, tasks] = [sum("slices"), sum("tasks")];
  const done = heads.filter(({ status }) => status === "delivered").length;
  const parked = heads.filter(({ status }) => status === "parked").length;
  const activeCount = active?.kind === "spec" ? 1 : 0;
  const activeSlices = slice ? activeCount : 0;
  const idle = milestone ? "blocked" : all.length > 0 ? "complete" : "pre-planning";
  const progress = {
    phase: halted?.kind === "paused" ? "paused" : step ? PHASES[step.type] : idle,
    activeMilestone: named(active),
    activeSlice: named(slice),
    activeTask: named(task && { id: tailOf(task.id), title: task.title }),
    milestones: {
      total: heads.length,
      done,
      active: activeCount,
      pending: heads.length - done - activeCount - parked,
      parked,
    },
    slices: { ...slices, active: activeSlices, pending: slices.total - slices.done - activeSlices },
    tasks: { ...tasks, pending: tasks.total - tasks.done },
    blockers: [...(halted && halted.kind !== "paused" && halted.kind !== "cancelled" ? [halted] : []), ...stops].map(
      ({ cause }) => cause,
    ),
    nextAction: step ? `${step.type} ${step.id}` : (stops[0]?.command ?? (milestone ? "gsd auto" : "gsd auto <spec>")),
  };
  return { progress, heads, step };
}
