/** A milestone of GSD 2 as its markdown or its database has it, and the milestone that it becomes. */
import { cutSpec } from "../core/criteria.ts";
import { findCycle } from "../core/graph.ts";
import { type Criterion, type Milestone, newMilestone, newTask, type Slice, type Task } from "../core/model.ts";
import { isOutside } from "../core/plan.ts";
import { applySpec, type Wanted } from "../core/spec-change.ts";
import { oneLine, unique } from "../core/text.ts";
import { blocks, bullets, milestoneView, section } from "../views/document.ts";
import { commandIn } from "./command.ts";

export type Progress = "open" | "done" | "skipped";

export interface OldTask {
  id: string;
  title: string;
  progress: Progress;
  text: string;
  files: string[];
  verify: string;
  doneWhen: string[];
  summary: string;
}

export interface OldSlice {
  id: string;
  title: string;
  progress: Progress;
  demo: string;
  goal: string;
  depends: string[];
  mustHaves: string[];
  /** Its CONTEXT, and the notes of an interrupted session. */
  background: string;
  tasks: OldTask[];
}

export interface OldMilestone {
  id: string;
  title: string;
  progress: Progress | "parked";
  reason?: string;
  vision: string;
  criteria: string[];
  dependsOn: string[];
  /** The text that says what it is for. It has a `path` where it is a file. */
  context?: { path?: string; text: string };
  research?: string;
  target?: string;
  slices: OldSlice[];
  /** The files that it was read from. */
  paths: string[];
  /** Where they contradict each other, and what was made of that. */
  remarks: string[];
}

const STATUS = { open: "open", done: "delivered", parked: "parked", skipped: "discarded" } as const;

const isOpen = ({ progress }: { progress: string }): boolean => progress === "open";
const part = (heading: string, points: string[]): string => section(heading, bullets(points));
const aimsOf = ({ mustHaves, demo, goal }: OldSlice): string[] =>
  mustHaves.length > 0 ? mustHaves : [demo || goal].filter(Boolean);

/** What is still asked for, as a spec. Background goes in a comment, which models read and which holds no criteria. */
function specOf({ title, vision, criteria, context, slices }: OldMilestone): string {
  const open = slices.filter(isOpen);
  const background = [vision, context?.text, ...open.map((slice) => slice.background)].filter(Boolean).join("\n\n");
  return blocks(
    part("Success Criteria", criteria.length > 0 || open.length > 0 ? criteria : [vision || title]),
    ...open.flatMap((slice) => [
      part(slice.id, aimsOf(slice).length > 0 ? aimsOf(slice) : [slice.title]),
      ...slice.tasks.filter(isOpen).map((task) => part(`${slice.id}/${task.id}`, task.doneWhen)),
    ]),
    background && `<!-- Background\n\n${background.replaceAll("-->", "->")}\n-->`,
  ).slice(0, -1);
}

function tasksOf(slice: OldSlice, idsUnder: (section: string) => string[]): Task[] {
  const last = slice.tasks.findLast(isOpen) ?? slice.tasks.findLast(({ progress }) => progress === "done");
  let previous: string[] = [];
  return slice.tasks.map((old): Task => {
    const id = `${slice.id}/${old.id}`;
    const progress = isOpen(old) ? slice.progress : old.progress;
    const check = progress === "open" ? commandIn(old.verify) : "";
    const own = idsUnder(id);
    const words = [
      old.text,
      slice.goal && `The slice's goal: ${slice.goal}`,
      !check && old.verify && `Verify: ${old.verify}`,
    ];
    const task = newTask({
      id,
      title: oneLine(old.title) || old.id,
      do: words.filter(Boolean).join("\n\n") || old.title,
      check,
      files: unique(old.files).filter((path) => !isOutside(path)),
      covers: [...own, ...(old === last || (isOpen(old) && own.length === 0) ? idsUnder(slice.id) : [])],
    });
    if (progress === "skipped") return { ...task, status: "dropped", dropReason: "it was skipped before the import" };
    if (progress === "done") {
      const report = { summary: oneLine(old.summary), learned: [], supersedes: [] };
      return { ...task, status: "landed", report, proof: { level: "imported", weakened: [], changed: task.files } };
    }
    // GSD 2 does a slice's tasks in order, and its plans rely on that.
    const depends = previous;
    previous = [id];
    return { ...task, depends };
  });
}

/** An open slice stays a sketch until it has work left and all of that work has a check and criteria. */
function sliceOf(old: OldSlice, tasks: Task[], known: Set<string>, aims: string[]): Slice {
  const pending = tasks.filter(({ status }) => status === "pending");
  const hasCriteria = aimsOf(old).length > 0 || old.tasks.filter(isOpen).every(({ doneWhen }) => doneWhen.length > 0);
  const isReady = pending.length > 0 && hasCriteria && pending.every(({ check }) => check);
  return {
    id: old.id,
    title: oneLine(old.title) || old.id,
    demo: oneLine(old.demo),
    depends: old.depends.filter((id) => known.has(id) && id !== old.id),
    ...(isOpen(old)
      ? { sketch: isReady ? undefined : unique([...aims, ...pending.flatMap(({ covers }) => covers)]) }
      : { reassessed: true, tried: true }),
  };
}

/** A milestone with no slices is planned from its CONTEXT, or else from the little that is known of it. */
function unplanned(milestone: Milestone, { context, vision, criteria }: OldMilestone, owned: Wanted[]): Milestone {
  const spec = (context?.text ?? blocks(vision, part("Success Criteria", criteria))).trim();
  const { statements } = cutSpec(spec);
  if (statements.length > 0) {
    return applySpec({ ...milestone, spec, source: context?.path ?? milestone.source }, [], [...statements, ...owned])
      .milestone;
  }
  const source = context?.path ? `specs/${milestone.id}.md` : milestoneView(milestone.id, "CONTEXT");
  const parked = milestone.status === "open" && {
    status: "parked" as const,
    setAside: `it has no description. Write one in ${source}`,
  };
  return { ...milestone, source, idea: milestone.title, ...parked };
}

/** `owned` are the active requirements that it owns. */
export function toMilestone(old: OldMilestone, owned: Wanted[]): Milestone {
  const { id, progress, dependsOn, research } = old;
  const isOver = progress === "done" || progress === "skipped";
  const milestone = newMilestone({
    id,
    dependsOn,
    research,
    imported: true,
    status: STATUS[progress],
    setAside: old.reason,
    title: oneLine(old.title) || id,
    source: `text:imported-${id}`,
    target: isOver ? "" : (old.target ?? ""),
    commit: isOver ? "" : undefined,
  });
  if (!isOver && old.slices.length === 0) return unplanned(milestone, old, owned);

  const olds = old.slices.map((slice) => (isOver && isOpen(slice) ? { ...slice, progress } : slice));
  const spec = isOver ? part("Success Criteria", old.criteria) : specOf(old);
  const statements = isOver
    ? old.criteria.map((text) => ({ text, section: "Success Criteria" }))
    : cutSpec(spec).statements;
  const criteria = statements.map(
    (statement, at): Criterion => ({
      ...statement,
      id: `C${at + 1}`,
      state: /^S\d/.test(statement.section) ? "covered" : "context",
    }),
  );
  const bySection = Map.groupBy(criteria, ({ section }) => section.split(" > ")[0]);
  const idsUnder = (section: string): string[] => (bySection.get(section) ?? []).map((criterion) => criterion.id);
  const known = new Set(olds.map((slice) => slice.id));
  const tasks = olds.map((slice) => tasksOf(slice, idsUnder));
  const slices = olds.map((slice, at) => sliceOf(slice, tasks[at] ?? [], known, idsUnder(slice.id)));
  const places = new Map(slices.map((slice, at) => [slice.id, at]));
  const backwards = (slice: Slice, at: number): Slice => ({
    ...slice,
    depends: slice.depends.filter((need) => (places.get(need) ?? 0) < at),
  });
  const cycle = findCycle({ slices, tasks: [] });
  if (cycle) old.remarks.push(`${cycle.join(" -> ")} wait for each other, so the roadmap's order decides.`);
  const requirements = (isOver ? [] : owned).map((wanted): Criterion => ({ id: "", ...wanted, state: "context" }));
  return {
    ...milestone,
    spec,
    criteria: [...criteria, ...requirements],
    lastCriterion: criteria.length,
    slices: cycle ? slices.map(backwards) : slices,
    tasks: tasks.flat(),
  };
}
