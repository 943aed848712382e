import { existsSync } from "node:fs";
import { join, posix } from "node:path";
import { headOf, taskUnit, unitKey } from "../../core/ids.ts";
import { relockCommand } from "../../core/manifests.ts";
import type { Milestone, Task } from "../../core/model.ts";
import { isCodePath, isTestPath } from "../../core/test-files.ts";
import { clip, fenced, unique } from "../../core/text.ts";
import { bullets, prompt } from "../prompts.ts";
import {
  Budget,
  criteriaLines,
  fileTree,
  ifSmart,
  memoriesAbout,
  quoted,
  readInside,
  type Sources,
  sharedPart,
  specText,
} from "./material.ts";

const BRIEF_CHARS = 60_000;
const SHORT_SPEC_CHARS = 6000;
const SAMPLE_CHARS = 900;

const EXPORT =
  /^(export |module\.exports|exports\.|(async )?def [a-z]|class [A-Z]| {4}def (?!_[a-z])|func (\(.*\) )?[A-Z]|type [A-Z]| {0,4}pub (?!use))/;

/** The first line of each thing that a source file offers to others. */
function signatures(cwd: string, path: string): string[] {
  const lines = (readInside(cwd, path) ?? "").split("\n").filter((line) => EXPORT.test(line));
  return lines.length === 0
    ? []
    : [`  ${path}`, ...lines.slice(0, 25).map((line) => `    ${clip(line.trim().replace(/\s*[{:]$/, ""), 160)}`)];
}

function dependenciesOf(milestone: Milestone, task: Task): Task[] {
  const slice = milestone.slices.find(({ id }) => id === headOf(task.id));
  const needs = new Set([...task.depends, ...(slice?.depends ?? [])]);
  const landed = milestone.tasks.filter(({ status }) => status === "landed");
  const scaffold = milestone.scaffold ? landed.slice(0, 1) : [];
  return unique([
    ...landed.filter(({ id }) => needs.has(id)),
    ...landed.filter(({ id }) => needs.has(headOf(id))),
    ...scaffold,
  ]);
}

/** The `AGENTS.md` of each folder on the way to these files. The root's is in the system prompt. */
function folderInstructions(paths: string[], tracked: Set<string>): string[] {
  const above = (path: string): string[] =>
    posix.dirname(path) === "." ? [] : [...above(posix.dirname(path)), posix.dirname(path)];
  return unique(paths.flatMap(above))
    .map((folder) => `${folder}/AGENTS.md`)
    .filter((path) => tracked.has(path));
}

/** The start of an existing test of the kind that the task will write. */
function sampleTest({ cwd, tracked }: Sources, { files }: Task): string | undefined {
  const own = files.find(isTestPath) ?? "";
  const tests = tracked.filter(
    (path) => isTestPath(path) && isCodePath(path) && posix.extname(path) === posix.extname(own),
  );
  const path = tests.find((other) => posix.dirname(other) === posix.dirname(own)) ?? tests[0];
  const text = path && readInside(cwd, path);
  return (
    text &&
    `${path}:\n${fenced(text.length > SAMPLE_CHARS ? text.slice(0, text.lastIndexOf("\n", SAMPLE_CHARS) + 1) : text)}`
  );
}

export function taskBrief(sources: Sources, task: Task, failure: string | undefined): string {
  const { milestone, cwd, tracked, preferences } = sources;
  const budget = new Budget(BRIEF_CHARS);
  const isQuick = milestone.kind === "quick";
  const slice = milestone.slices.find(({ id }) => id === headOf(task.id));
  const own = milestone.criteria.filter(({ id }) => task.covers.includes(id));
  const context = milestone.criteria.filter(({ state, removed }) => state === "context" && !removed);
  const words = new Set(task.do.match(/[\w./-]+\w/g));
  const named = tracked.filter((path) => words.has(path) && path !== milestone.source).slice(0, 5);
  const existing = task.files.filter((path) => existsSync(join(cwd, path)) && !relockCommand(path));
  const dependencies = dependenciesOf(milestone, task).map(({ id, title, report, proof }) => {
    const code = (proof?.changed ?? []).filter(
      (path) => isCodePath(path) && !isTestPath(path) && !existing.includes(path) && !named.includes(path),
    );
    return [
      `- ${id} ${title}: ${report?.summary ?? ""}`,
      ...code.slice(0, 8).flatMap((path) => signatures(cwd, path)),
    ].join("\n");
  });
  return prompt("briefs/task", {
    title: milestone.title,
    spec: isQuick
      ? ""
      : specText(sources, budget, SHORT_SPEC_CHARS) ||
        budget.take("the spec's background", criteriaLines(context, false), SHORT_SPEC_CHARS),
    shared: sharedPart(sources, budget),
    research: budget.take(`the research`, milestone.research, 6000),
    tree:
      fileTree(tracked, task.files.length === 0 ? 4000 : 500, preferences["codebase.exclude_patterns"]) || "none yet",
    sample:
      !existing.some(isTestPath) && task.kind === "code" && budget.take("a sample test", sampleTest(sources, task)),
    dependencies: budget.takeSome("finished tasks", dependencies, 6000),
    memories: memoriesAbout(sources, budget, [task.title, ...task.files, task.do].join(" ")),
    task: task.title,
    unit: unitKey(taskUnit(milestone, task)),
    slice: !isQuick && [slice?.title, slice?.demo].filter(Boolean).join(". "),
    do: quoted(task.do),
    criteria: criteriaLines(own, false),
    behavior: bullets(task.behavior),
    mustHaves: bullets([...task.artifacts, ...task.links.map(({ from, uses }) => `${from} contains \`${uses}\``)]),
    check: quoted(task.check),
    kind: task.kind,
    newFiles: task.files.filter((path) => !existsSync(join(cwd, path))).join(", "),
    files: budget.files(
      cwd,
      unique([...folderInstructions(task.files, new Set(tracked)), ...existing, ...named]),
      24_000,
      ifSmart(preferences, `${task.title} ${task.do}`),
    ),
    failure: failure && quoted(failure),
    leftOut: budget.leftOut,
  });
}
