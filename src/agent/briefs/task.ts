import { existsSync } from "node:fs";
import { join, posix } from "node:path";
import { headOf, taskUnit, unitKey } from "../../core/ids.ts";
import { relockCommand } from "../../core/manifests.ts";
import type { Milestone, Task } from "../../core/model.ts";
import { isCodePath, isTestPath } from "../../core/test-files.ts";
import { clip, fenced, oneLine, unique } from "../../core/text.ts";
import { bullets, prompt } from "../prompts.ts";
import { type Listing, listingOf } from "./listing.ts";
import {
  Budget,
  criteriaLines,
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
const PLANNED_CHARS = 3000;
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

const codeOf = ({ proof }: Task): string[] =>
  (proof?.changed ?? []).filter((path) => isCodePath(path) && !isTestPath(path));

/** The files that a task names by their path, and those of `built` whose members it names, as in `store.list`. */
function namedFiles({ has }: Listing, task: Task, built: string[], spec: string): string[] {
  const paths = (task.do.match(/[\w./-]+\w/g) ?? []).filter((word) => has(word) && word !== spec);
  const owners = new Set(task.do.match(/\w+(?=(\.|::)\w)/g));
  const used = built.filter((path) => owners.has(posix.parse(path).name));
  return unique([...paths, ...used]).slice(0, 8);
}

/** A file's name, less what marks it as a test. */
const stemOf = (path: string): string => posix.parse(path).name.replace(/^test_|[._](test|spec)$/, "");

/** The tests that are named after these files, and which a change to them is likeliest to break. */
function testsOf(listing: Listing, paths: string[]): string[] {
  const stems = new Set(paths.filter(isCodePath).map(stemOf));
  const tests = stems.size > 0 ? listing.tests.filter((path) => stems.has(stemOf(path))) : [];
  // A name such as `index` says nothing.
  return tests.length <= 2 * stems.size ? tests : [];
}

/** The `AGENTS.md` of each folder on the way to these files. The root's is in the system prompt. */
function folderInstructions(paths: string[], { has }: Listing): string[] {
  const above = (path: string): string[] =>
    posix.dirname(path) === "." ? [] : [...above(posix.dirname(path)), posix.dirname(path)];
  return unique(paths.flatMap(above))
    .map((folder) => `${folder}/AGENTS.md`)
    .filter(has);
}

/** The start of an existing test of the kind that the task will write. */
function sampleTest(cwd: string, listing: Listing, { files }: Task): string | undefined {
  const own = files.find(isTestPath) ?? "";
  const tests = listing.tests.filter((path) => path.endsWith(posix.extname(own) || "/"));
  const path = tests.find((other) => posix.dirname(other) === posix.dirname(own)) ?? tests[0];
  const text = path && readInside(cwd, path);
  return (
    text &&
    `${path}:\n${fenced(text.length > SAMPLE_CHARS ? text.slice(0, text.lastIndexOf("\n", SAMPLE_CHARS) + 1) : text)}`
  );
}

export function taskBrief(sources: Sources, task: Task, failure: string | undefined): string {
  const { milestone, cwd, preferences } = sources;
  const listing = listingOf(sources);
  const budget = new Budget(BRIEF_CHARS);
  const isQuick = milestone.kind === "quick";
  const slice = milestone.slices.find(({ id }) => id === headOf(task.id));
  const own = milestone.criteria.filter(({ id }) => task.covers.includes(id));
  const context = milestone.criteria.filter(({ state, removed }) => state === "context" && !removed);
  const needs = dependenciesOf(milestone, task);
  const named = namedFiles(listing, task, needs.flatMap(codeOf), milestone.source);
  const existing = task.files.filter((path) => existsSync(join(cwd, path)) && !relockCommand(path));
  const tests = testsOf(listing, existing);
  const dependencies = needs.map((need) => {
    const unshown = codeOf(need).filter((path) => !existing.includes(path) && !named.includes(path));
    return [
      `- ${need.id} ${need.title}: ${need.report?.summary ?? ""}`,
      // The planner fixes there what other tasks may rely on.
      ...(unshown.length > 0 ? [`  It was planned as: ${clip(oneLine(need.do), PLANNED_CHARS)}`] : []),
      ...unshown.slice(0, 8).flatMap((path) => signatures(cwd, path)),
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
    tree: listing.tree(task.files.length === 0 ? 4000 : 500) || "none yet",
    sample:
      ![...existing, ...tests].some(isTestPath) &&
      task.kind === "code" &&
      budget.take("a sample test", sampleTest(cwd, listing, task)),
    dependencies: budget.takeSome("finished tasks", dependencies, 12_000),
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
      unique([...folderInstructions(task.files, listing), ...existing, ...named, ...tests]),
      24_000,
      ifSmart(preferences, `${task.title} ${task.do}`),
    ),
    failure: failure && quoted(failure),
    leftOut: budget.leftOut,
  });
}
