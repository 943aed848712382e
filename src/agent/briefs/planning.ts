import { globSync } from "node:fs";
import { join, posix } from "node:path";
import { readText } from "../../config/paths.ts";
import { CODEBASE_FILE, listedIn } from "../../core/codebase.ts";
import { codeContextOf } from "../../core/criteria.ts";
import { finishedSlices, isSettled, tasksBySlice } from "../../core/graph.ts";
import { tailOf, unitKey } from "../../core/ids.ts";
import type { Criterion, Milestone, Task, Unit } from "../../core/model.ts";
import { isCodePath } from "../../core/test-files.ts";
import { clip, oneLine, unique } from "../../core/text.ts";
import type { Witness } from "../../core/verdicts.ts";
import { prompt } from "../prompts.ts";
import {
  Budget,
  criteriaLines,
  fileTree,
  ifSmart,
  memoriesAbout,
  quoted,
  type Sources,
  sharedPart,
  specText,
} from "./material.ts";

const BRIEF_CHARS = 70_000;
const UNFINISHED_CHARS = 12_000;
const MANIFESTS = ["package.json", "pyproject.toml", "go.mod", "Cargo.toml", "Makefile", ".gsd/PROJECT.md"];

/** The tree, the manifests, the files that the spec names, and all of the code where there is little. */
function projectPart({ milestone, root, cwd, tracked, tools, preferences }: Sources, budget: Budget): string {
  const words = new Set((milestone.idea ?? milestone.spec).match(/[\w./-]+\w/g));
  const others = tracked.filter((path) => path !== milestone.source);
  const code = others.filter(isCodePath);
  // Files named after a word in the spec's code spans, as `ordinals.go` is after `Ordinal`.
  const terms = unique(
    [...milestone.spec.matchAll(/`([A-Za-z]{4,})/g)].map(([, term = ""]) => term.toLowerCase()),
  ).slice(0, 50);
  const kindred = code
    .filter((path) => terms.some((term) => posix.basename(path).toLowerCase().startsWith(term)))
    .slice(0, 4);
  const wanted = [
    ...kindred,
    ...others.filter((path) => MANIFESTS.includes(path)),
    ...others.filter((path) => words.has(path)).slice(0, 6),
  ];
  const files = budget.files(
    cwd,
    unique([...wanted, ...(code.length <= 6 ? code : [])]),
    8000,
    ifSmart(preferences, milestone.idea ?? milestone.spec),
  );
  const present = new Set(tracked);
  const descriptions = [...listedIn(readText(join(root, CODEBASE_FILE)) ?? "")]
    .filter(([path, description]) => description && present.has(path))
    .map(([path, description]) => `- ${path}: ${description}`);
  const tree = [
    fileTree(tracked, 6000, preferences["codebase.exclude_patterns"]),
    budget.takeSome(`descriptions in ${CODEBASE_FILE}`, descriptions, 3000),
  ];
  const findings = [
    budget.take("the code context", codeContextOf(milestone.spec), 8000),
    budget.files(root, globSync(".gsd/research/*.md", { cwd: root }).sort(), 4000),
  ];
  return prompt("briefs/project", {
    tree: tree.join("\n").trim(),
    files: [files, ...findings].filter(Boolean).join("\n\n"),
    tools,
  });
}

export const draftBrief = (sources: Sources, unit: Unit): string =>
  prompt("briefs/draft", {
    project: projectPart(sources, new Budget(BRIEF_CHARS)),
    unit: unitKey(unit),
    idea: quoted([sources.milestone.idea, ...sources.milestone.guidance].join("\n\n")),
  });

export const researchBrief = (sources: Sources, unit: Unit): string =>
  prompt("briefs/research", {
    project: projectPart(sources, new Budget(BRIEF_CHARS)),
    unit: unitKey(unit),
    spec: quoted([sources.milestone.spec, ...sources.milestone.guidance].join("\n\n")),
  });

function taskLine(task: Task, doChars: number): string {
  const state = { pending: "unstarted", landed: "landed", dropped: "dropped" }[task.status as string] ?? "started";
  const facts = [
    `covers ${task.covers}`,
    `files ${task.files}`,
    task.depends.length > 0 && `depends ${task.depends}`,
    `check \`${task.check}\``,
  ];
  const detail = task.status === "landed" ? clip(task.report?.summary ?? "", 1000) : clip(task.do, doChars);
  return `  - ${tailOf(task.id)} (${state}) ${task.title}; ${facts.filter(Boolean).join("; ")}. ${oneLine(detail)}`;
}

/** Unfinished slices come first, as they are what a planner can change. */
function planSoFar(milestone: Milestone, budget: Budget): string {
  const finished = new Set(finishedSlices(milestone));
  const bySlice = tasksBySlice(milestone);
  const ordered = [...milestone.slices.filter((slice) => !finished.has(slice)), ...[...finished].reverse()];
  // Unfinished tasks have no code to read, so a small plan shows all that they were told.
  const doChars = Math.max(400, UNFINISHED_CHARS / milestone.tasks.filter((task) => !isSettled(task)).length);
  const entries = ordered.map(({ id, title, depends, sketch }) => {
    const facts = [title, depends.length > 0 && `depends ${depends}`, sketch && `a sketch that covers ${sketch}`];
    return [
      `- ${id}: ${facts.filter(Boolean).join("; ")}`,
      ...(bySlice.get(id) ?? []).map((task) => taskLine(task, doChars)),
    ].join("\n");
  });
  return budget.takeSome(`slices (the last id in use is ${milestone.slices.at(-1)?.id})`, entries, 24_000);
}

export const unplanned = ({ criteria }: Milestone): Criterion[] =>
  criteria.filter(({ state, waived }) => state === "new" && waived === undefined);

function jobOf(milestone: Milestone, unit: Unit, isChange: boolean): { job: string; criteria: Criterion[] } {
  const slice = tailOf(unit.id);
  const reason = quoted(milestone.replan?.reason ?? "");
  if (unit.type === "refine-slice") {
    const covers = new Set(milestone.slices.find(({ id }) => id === slice)?.sketch);
    return { job: prompt("job-refine", { slice }), criteria: milestone.criteria.filter(({ id }) => covers.has(id)) };
  }
  if (unit.type === "replan-slice") return { job: prompt("job-replan", { reason }), criteria: [] };
  if (unit.type === "reassess-roadmap") return { job: prompt("job-reassess", { slice }), criteria: [] };
  const criteria = unplanned(milestone);
  if (criteria.length === 0) return { job: prompt("job-feedback", { reason }), criteria };
  return { job: isChange ? prompt("job-change") : prompt("job-first"), criteria };
}

/** `earlier` are the checks of this spec's delivered milestones. */
export function planBrief(sources: Sources, unit: Unit, earlier: Witness[], failure: string | undefined): string {
  const { milestone } = sources;
  const budget = new Budget(BRIEF_CHARS);
  const isChange = milestone.slices.length > 0 || earlier.length > 0;
  const { job, criteria } = jobOf(milestone, unit, isChange);
  const rest = milestone.criteria.filter((criterion) => !criteria.includes(criterion));
  // A planner who moves work about needs the ids of the other criteria too.
  const background =
    earlier.length > 0
      ? specText(sources, budget, 16_000)
      : budget.takeSome(
          "criteria",
          rest.map(({ id, text }) => `- ${id} ${text}`),
          16_000,
        );
  return prompt("briefs/plan", {
    title: milestone.title,
    shared: sharedPart(sources, budget),
    plan: planSoFar(milestone, budget),
    spec: background,
    research: budget.take("the research", milestone.research, 10_000),
    earlier: budget.takeSome(
      "earlier checks",
      earlier.map(({ unitId, task }) => `- ${unitId} (${task.covers}) \`${task.check}\``),
      6000,
    ),
    memories: memoriesAbout(sources, budget, criteria.map(({ text }) => text).join(" ") || job),
    project: projectPart(sources, budget),
    unit: unitKey(unit),
    job,
    bare: milestone.baseline?.checks.length === 0 && milestone.slices.length === 0,
    criteria: criteriaLines(criteria),
    failure: failure && quoted(failure),
    leftOut: budget.leftOut,
  });
}
