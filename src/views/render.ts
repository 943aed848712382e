/** Renders a milestone as markdown. Views hold no time, cost or commit id, so the same work gives the same files. */
import { basename, isAbsolute } from "node:path";
import { finishedSlices, tasksBySlice } from "../core/graph.ts";
import { headOf, tailOf } from "../core/ids.ts";
import type { Criterion, Milestone, Slice, Task } from "../core/model.ts";
import { fenced, oneLine, unique } from "../core/text.ts";
import { currentReview, declaredChanges, proofTable, unmetOf } from "../core/verdicts.ts";
import {
  blocks,
  box,
  bullets,
  FRONT,
  type Front,
  fieldsOf,
  milestoneView,
  notesOn,
  section,
  sliceView,
  specView,
  taskView,
  withFront,
} from "./document.ts";

const cell = (text: string): string => oneLine(text).replaceAll("|", "\\|");
const code = (text: string): string => (text.includes("`") ? `\`\` ${oneLine(text)} \`\`` : `\`${oneLine(text)}\``);
const statement = ({ id, text, removed }: Criterion): string => `${id}: ${removed ? "No longer: " : ""}${text}`;
const landed = (tasks: Task[]): Task[] => tasks.filter(({ status }) => status === "landed");

function context(milestone: Milestone): string {
  const { id, title, source, baseline, setup, criteria, spec } = milestone;
  const front: Front<"context"> = {
    spec: isAbsolute(source) ? basename(source) : source,
    last_criterion: milestone.lastCriterion,
    imported: milestone.imported,
    depends_on: milestone.dependsOn?.length ? milestone.dependsOn : undefined,
    setup,
    scaffold: milestone.scaffold,
    checks: baseline?.checks ?? [],
    known_failures: Object.fromEntries(
      Object.entries(baseline?.known ?? {}).map(([command, { names }]) => [command, names]),
    ),
    criteria: criteria.map((criterion) => fieldsOf(FRONT.context.properties.criteria.items, criterion)),
  };
  return withFront(front, `# ${id}: ${title}\n\n${spec}\n`);
}

function roadmap(milestone: Milestone, finished: Set<Slice>): string {
  const line = (slice: Slice): string => {
    const badge = slice.sketch ? " `[sketch]`" : slice.repair ? " `[repair]`" : "";
    const demo = slice.demo && `\n  > After this: ${slice.demo}`;
    return `- ${box(finished.has(slice))} **${slice.id}: ${slice.title}**${badge} \`depends:[${slice.depends}]\`${demo}`;
  };
  return blocks(
    `# ${milestone.id}: ${milestone.title}`,
    section("Success Criteria", bullets(milestone.criteria.map(statement))),
    section("Assumptions", bullets(milestone.assumptions)),
    section("Slices", milestone.slices.map(line).join("\n")),
    section("Notes", notesOn(milestone, milestone.id)),
  );
}

function slicePlan(milestone: Milestone, slice: Slice, tasks: Task[]): string {
  const entry = ({ id, title, status, proof, files, check }: Task): string => {
    const badge = status === "dropped" ? " (dropped)" : proof?.level === "imported" ? " (imported)" : "";
    const fields = [files.length > 0 && `Files: ${files.map(code).join(", ")}`, check && `Verify: ${code(check)}`];
    return [`- ${box(status === "landed")} **${tailOf(id)}: ${title}**${badge}`, ...fields]
      .filter(Boolean)
      .join("\n  - ");
  };
  return blocks(
    `# ${slice.id}: ${slice.title}`,
    slice.demo && `**Demo:** ${slice.demo}`,
    Boolean(slice.sketch?.length) && `**Covers:** ${slice.sketch?.join(", ")}`,
    section("Tasks", tasks.map(entry).join("\n")),
    section("Notes", notesOn(milestone, slice.id)),
  );
}

/** The steps by which a person, or a reviewer, tries a slice. */
export function uatScript(milestone: Milestone, slice: Slice): string {
  const tasks = landed(milestone.tasks.filter(({ id }) => id.startsWith(`${slice.id}/`)));
  const criteria = new Map(milestone.criteria.map((criterion) => [criterion.id, criterion]));
  const expectation = ({ id, text, removed, code: block }: Criterion): string =>
    `**Expected:** ${removed ? "This no longer holds: " : ""}${text} (${id})${block ? `\n\n${fenced(block)}` : ""}`;
  const cases = tasks.map(({ title, covers, behavior }, position) => {
    const expected = covers.flatMap((id) => criteria.get(id) ?? []).map(expectation);
    return blocks(
      `### ${position + 1}. ${title}`,
      ...expected,
      behavior.length > 0 && `Try:\n\n${bullets(behavior)}`,
    ).trimEnd();
  });
  const { setup } = milestone;
  const checks = unique(tasks.map(({ check }) => check).filter(Boolean));
  const unproven = tasks
    .filter(({ proof }) => proof?.level === "unverified")
    .map(({ id, proof }) => `${id}: ${proof?.note}`);
  return blocks(
    `# ${slice.id}: ${slice.title} — UAT`,
    section("UAT Type", "- UAT mode: live-runtime"),
    section("Preconditions", setup ? fenced(setup, "sh") : "The project's dependencies are installed."),
    section("Smoke Test", blocks(slice.demo, checks.length > 0 && fenced(checks.join("\n"), "sh")).trimEnd()),
    section("Test Cases", cases.join("\n\n")),
    section("Not Proven By This UAT", bullets(unproven)),
  );
}

function taskPlan(task: Task): string {
  const dropped = task.status === "dropped" ? (task.dropReason ?? "") : undefined;
  const front = fieldsOf(FRONT.taskPlan, { ...task, planned_check: task.plannedCheck, dropped });
  return withFront(front, `# ${tailOf(task.id)}: ${task.title}\n\n${task.do}\n`);
}

function taskSummary(milestone: Milestone, { id, title, report, proof, replaces = [] }: Task): string {
  const front: Front<"taskSummary"> = {
    verification_result: proof?.level ?? "unverified",
    note: proof?.note,
    key_files: proof?.changed ?? [],
    weakened: proof?.weakened ?? [],
    learned: report?.learned ?? [],
    supersedes: report?.supersedes ?? [],
    replaces,
  };
  const place = { id: tailOf(id), parent: headOf(id), milestone: milestone.id };
  return withFront({ ...place, ...front }, `# ${tailOf(id)}: ${title}\n\n${report?.summary ?? ""}\n`);
}

/** Of a milestone or a slice. */
function summary({ id, title }: Milestone | Slice, tasks: Task[], front: object): string {
  const told = landed(tasks).map((task) => `**${task.id}: ${task.title}** ${task.report?.summary ?? ""}`);
  return withFront({ id, ...front }, blocks(`# ${id}: ${title}`, section("What Happened", bullets(told))));
}

function validation(milestone: Milestone): string | undefined {
  const review = currentReview(milestone);
  if (!review) return undefined;
  const { verdicts, findings, broken, measured } = review;
  const verdict = unmetOf(milestone, review).length + broken.length > 0 ? "needs-remediation" : "pass";
  const front: Front<"validation"> = { criteria: verdicts, findings, failed_checks: broken, measured };
  const rows = proofTable([milestone]).rows.map(({ criterion, status, evidence, witnesses }) => {
    const checks = unique(witnesses.map(({ task }) => code(task.check))).join(", ");
    return `| ${[statement(criterion), status, checks, evidence].map(cell).join(" | ")} |`;
  });
  const table = ["| Criterion | Status | Check | Evidence |", "|---|---|---|---|", ...rows].join("\n");
  return withFront(
    { verdict, ...front },
    blocks(
      `# Milestone Validation: ${milestone.id}`,
      section("Success Criteria Checklist", table),
      section("Declared Changes", bullets(declaredChanges(milestone.tasks))),
      section("Measured", bullets(measured)),
    ),
  );
}

/** Every view of a milestone, by its path in the project. */
export function renderViews(milestone: Milestone, onlySlices?: Set<string>): Map<string, string> {
  const { id, status, research } = milestone;
  const finished = new Set(finishedSlices(milestone));
  const bySlice = tasksBySlice(milestone);
  const views = new Map<string, string>();
  const add = (path: string, content: string | false | undefined): unknown => content && views.set(path, content);
  add(milestoneView(id, "ROADMAP"), roadmap(milestone, finished));
  if (!onlySlices) {
    add(milestoneView(id, "RESEARCH"), research && `${research}\n`);
    add(milestoneView(id, "VALIDATION"), validation(milestone));
    add(
      milestoneView(id, "SUMMARY"),
      status === "delivered" && summary(milestone, milestone.tasks, { delivered: true }),
    );
  }
  for (const slice of milestone.slices.filter((candidate) => onlySlices?.has(candidate.id) ?? true)) {
    const tasks = bySlice.get(slice.id) ?? [];
    add(sliceView(id, slice.id, "PLAN"), slicePlan(milestone, slice, tasks));
    if (finished.has(slice)) {
      add(sliceView(id, slice.id, "SUMMARY"), summary(slice, tasks, { parent: id, milestone: id }));
      add(sliceView(id, slice.id, "UAT"), uatScript(milestone, slice));
    }
    for (const task of tasks) {
      add(taskView(id, task.id, "PLAN"), taskPlan(task));
      add(taskView(id, task.id, "SUMMARY"), task.status === "landed" && taskSummary(milestone, task));
    }
  }
  // Last, as it is what marks the folder as gsd's own.
  if (!onlySlices) add(specView(milestone), context(milestone));
  return views;
}
