import { basename, extname, posix } from "node:path";
import { Check, type XSchema } from "typebox/schema";
import { clip, messageOf, oneLine, unique } from "../../core/text.ts";
import { invalid, misspelt, readMarkdown, readYaml } from "./formats.ts";
import {
  type Draft,
  INHERITED,
  PARAM,
  type Param,
  type RawParam,
  type RawStep,
  type RawWorkflow,
  STEP_KEYS,
  type Step,
  WORKFLOW_KEYS,
  type Workflow,
} from "./model.ts";
import { ITEM_NAME, placeholdersIn } from "./params.ts";

const MOST_BYTES = 256 * 1024;
const MOST_STEPS = 200;

type Fail = (problem: string, ...path: (string | number)[]) => never;
type Keys = Record<string, { schema: object; expects: string }>;

const many = (value: string | string[] | undefined): string[] => [value ?? []].flat();

const leavesFolder = (path: string): boolean => /^([/\\~]|\w:)|(^|[/\\])\.\.([/\\]|$)/.test(path);

/** The known keys of `given`. Others are ignored, as files written for GSD 2 have more. */
function known<Raw>(given: Record<string, unknown>, keys: Keys, fail: Fail): Raw {
  for (const key of Object.keys(given)) if (misspelt(key)) fail(misspelt(key) ?? "", key);
  const entries = Object.entries(keys).flatMap(([key, { schema, expects }]) => {
    // Left empty, `changes` would allow everything.
    const value = key === "changes" ? given[key] : (given[key] ?? undefined);
    if (value === undefined) return [];
    if (Check(schema as XSchema, value)) return [[key, value]];
    return fail(`${key} must be ${expects}, not ${clip(JSON.stringify(value), 120)}`, key);
  });
  return Object.fromEntries(entries);
}

function paramOf(name: string, given: RawParam): Param {
  const { default: fallback, doc = "", ...rest } = typeof given === "object" && given ? given : { default: given };
  return { name, doc, default: typeof fallback === "boolean" ? fallback : String(fallback ?? ""), ...rest };
}

function stepOf(raw: RawStep, earlier: Step[], fail: Fail): Step {
  const { id = "", name = id, requires, depends_on, context_from, produces, changes, ...rest } = raw;
  const { iterate, verify, again } = rest;
  for (const [key, paths] of Object.entries({ produces: many(produces), iterate: many(iterate?.source) })) {
    const outside = paths.find(leavesFolder);
    if (outside) fail(`${outside} must be a path inside the run's folder`, key);
  }
  const content = verify?.policy === "content-heuristic" ? verify.pattern : undefined;
  for (const [key, pattern] of Object.entries({ iterate: iterate?.pattern, verify: content, again: again?.until })) {
    try {
      new RegExp(pattern ?? "");
    } catch (error) {
      fail(messageOf(error), key);
    }
  }
  if (iterate && !/(?<!\\)\((?!\?)|\(\?<\w/.test(iterate.pattern)) fail("the pattern needs a capture group", "iterate");
  const files = many(produces).map((path) => posix.normalize(path));
  const needsFile = (["sections", "cites", "again"] as const).find((key) => raw[key]);
  if (needsFile && files.length === 0) fail(`${needsFile} needs a file in produces`, needsFile);
  // What a step reads must be there first, whether or not the file says so.
  const feeds = (other: Step): boolean =>
    many(context_from).includes(other.id) || other.produces.includes(iterate?.source ?? "");
  const needs = unique([...many(requires ?? depends_on), ...earlier.filter(feeds).map((other) => other.id)]);
  const target = earlier.find((other) => other.id === again?.from);
  if (again && (!target || !needs.includes(again.from) || target.iterate || iterate)) {
    fail("again.from must be an earlier step that this one requires, and neither may iterate", "again");
  }
  const allowed = changes === undefined ? undefined : many(changes).filter((what) => what !== "none");
  if (raw.proof && allowed?.length === 0) fail("a step that changes nothing can have no proof", "proof");
  return { ...rest, id, name, requires: needs, contextFrom: many(context_from), produces: files, changes: allowed };
}

function checkGraph(steps: Step[], draft: Draft, fail: Fail): void {
  const keyOf = (at: number): string => (draft.steps[at]?.depends_on ? "depends_on" : "requires");
  for (const [at, { id, requires, contextFrom }] of steps.entries()) {
    if (steps.findIndex((step) => step.id === id) < at) fail(`two steps have the id "${id}"`, "steps", at, "id");
    for (const [key, ids] of Object.entries({ [keyOf(at)]: requires, context_from: contextFrom })) {
      const unknown = ids.find((other) => !steps.some((step) => step.id === other));
      if (unknown) fail(`there is no step "${unknown}"`, "steps", at, key);
    }
  }
  const free = new Set<string>();
  const isFree = ({ id, requires }: Step): boolean => !free.has(id) && requires.every((need) => free.has(need));
  for (let step = steps.find(isFree); step; step = steps.find(isFree)) free.add(step.id);
  const stuck = steps.filter(({ id }) => !free.has(id));
  const at = steps.findIndex(({ id }) => !free.has(id));
  if (at >= 0) fail(`these steps wait in a circle: ${stuck.map(({ id }) => id).join(", ")}`, "steps", at, keyOf(at));
}

/** The workflow that `text` defines. It is named by its file, and an invalid one is refused with its line. */
export function parseWorkflow(file: string, text: string): Workflow {
  if (Buffer.byteLength(text) > MOST_BYTES) throw invalid(file, 1, "a workflow may have at most 256 kB");
  const isMarkdown = extname(file).toLowerCase() === ".md";
  const draft = (isMarkdown ? readMarkdown : readYaml)(file, text);
  const fail: Fail = (problem, ...path) => {
    throw invalid(file, draft.lineOf(...path), problem);
  };
  if (draft.steps.length > MOST_STEPS) fail(`a workflow may have at most ${MOST_STEPS} steps`, "steps");
  const top = known<RawWorkflow>(draft.top, WORKFLOW_KEYS, fail);
  for (const key of ["artifact_dir", "keep"] as const) {
    const folder = top[key];
    if (folder && (leavesFolder(folder) || (key === "keep" && !/^\.gsd\/[^/]/.test(folder)))) {
      fail(`${key} must be a folder inside ${key === "keep" ? ".gsd/" : "the project"}`, key);
    }
  }
  const inherited = known<RawStep>(draft.top, INHERITED, fail);
  for (const key of ["show", "hand_to"] as const) {
    if (leavesFolder(top[key]?.split(" ").at(-1) ?? "")) fail(`${key} must name a file inside the run's folder`, key);
  }
  const steps: Step[] = [];
  for (const [at, given] of draft.steps.entries()) {
    const here: Fail = (problem, ...path) => fail(problem, "steps", at, ...path);
    steps.push(stepOf({ ...inherited, ...known<RawStep>(given, STEP_KEYS, here) }, steps, here));
  }
  checkGraph(steps, draft, fail);

  const params = Object.entries(draft.params).map(([name, given]) =>
    /^\w+$/.test(name) && Check(PARAM.schema as XSchema, given)
      ? paramOf(name, given as RawParam)
      : fail(`${name} must be one word, with ${PARAM.expects}`, "params", name),
  );
  const isDeclared = (name: string): boolean => params.some((param) => param.name === name);
  for (const [at, step] of steps.entries()) {
    const key = (["when", "unless"] as const).find((switcher) => step[switcher] && !isDeclared(step[switcher]));
    if (key) fail(`there is no parameter "${step[key]}"`, "steps", at, key);
    // Prose may show {{anything}}. In YAML such a name has to be given on the command line.
    for (const name of isMarkdown ? [] : placeholdersIn(JSON.stringify(step))) {
      if (isDeclared(name) || (step.iterate && ITEM_NAME.test(name))) continue;
      params.push({ name, doc: `Used by the step ${step.id}`, default: "", required: true });
    }
  }
  const last = steps.at(-1);
  if (top.mode === "auto-milestone" && !top.hand_to && last) {
    top.hand_to = "auto SPEC.md";
    Object.assign(last, { changes: [], produces: unique([...last.produces, "SPEC.md"]) });
  }
  const description = oneLine(top.description ?? "");
  return { ...top, name: basename(file, extname(file)), mode: top.mode ?? "yaml-step", description, params, steps };
}
