import { join } from "node:path";
import Type from "typebox";
import { Budget, fileTree } from "../../agent/briefs/material.ts";
import { bullets, prompt } from "../../agent/prompts.ts";
import type { Role } from "../../agent/roles.ts";
import { promptsOf } from "../../agent/templates.ts";
import { readText } from "../../config/paths.ts";
import { SUBMISSIONS } from "../../core/submissions.ts";
import { clip, fenced, listed, unique } from "../../core/text.ts";
import type { Worktree } from "../../git/worktree.ts";
import { handingOf, mayChange } from "../definition/model.ts";
import { definitionOf, type FlowRun, type StepRun, unitOf } from "../state.ts";
import { pathsIn, RUN_DIR } from "./files.ts";
import { filled, producedBy, redChecks } from "./flow.ts";

/** How much of the run's files a brief holds. The rest is named. */
const BRIEF_CHARS = 40_000;
const SOURCE_CHARS = 16_000;
const TREE_CHARS = 3000;
const SUMMARIES = 30;

export const say = promptsOf<
  Record<
    `proof-${"fails" | "passes" | "fail-first" | "mutation"}` | "unchanged" | "no-check" | "no-mutation",
    never
  > & {
    "workflows/role": "instructions";
    "workflows/step":
      | "workflow"
      | "tree"
      | "checks"
      | "values"
      | "start"
      | "unit"
      | "name"
      | "item"
      | "prompt"
      | "rules"
      | "earlier"
      | "files"
      | "others"
      | "code"
      | "head"
      | "uncommitted"
      | "round"
      | "failure";
    "changes-none": never;
    "changes-some": "allowed";
    "must-produce": "files";
    "must-have-sections": "file" | "sections";
    "must-cite": never;
    "must-match": "files" | "minSize" | "pattern";
    "must-pass": "command";
    "must-turn-green": "check";
    "must-be-spec": "file";
    "may-change-nothing": never;
    "files-wrong": "problems";
    "out-of-bounds": "files" | "allowed";
    "not-red": "result";
    stale: "files";
    "red-unloaded": "result";
    "mutation-crashes": "result";
    "mutation-missed": "check";
    "mutation-unfit": "path";
    "gate-feedback": "feedback";
    mend: "problem";
  }
>("workflows/messages");

const { status, summary, question, options, check, supersedes } = SUBMISSIONS.finish_task.properties;
const mutation = Type.Optional(Type.Object({ path: Type.String(), find: Type.String(), replace: Type.String() }));
const finish = Type.Object({ status, summary, question, options, check, mutation, supersedes });

export const STEP_ROLE: Role<{ finish_task: { description: string; schema: typeof finish } }> = {
  name: "workflow",
  access: "write",
  system: (instructions) => say("workflows/role", { instructions }),
  endings: { finish_task: { description: prompt("tool-finish_task"), schema: finish } },
};

/** All that the engine will ask of the step, so that none of it comes as a surprise. */
function rulesOf(flow: FlowRun, step: StepRun): string[] {
  const definition = definitionOf(flow, step);
  const { changes, sections, cites, proof, optional, verify } = definition;
  const files = producedBy(flow, step).map((path) => `${RUN_DIR}/${path}`);
  const { command, file } = handingOf(flow.workflow);
  const rules = [
    mayChange(definition)
      ? say("changes-some", { allowed: changes?.includes("any") ? "" : filled(flow, step, changes?.join(", ")) })
      : say("changes-none"),
    files.length > 0 && say("must-produce", { files: files.join(", ") }),
    sections && say("must-have-sections", { file: files[0], sections: sections.join("; ") }),
    cites && say("must-cite"),
    verify?.policy === "content-heuristic" &&
      say("must-match", { files: files.join(", "), minSize: verify.minSize, pattern: verify.pattern }),
    verify?.policy === "shell-command" && say("must-pass", { command: filled(flow, step, verify.command) }),
    proof && say(`proof-${proof}`),
    proof && optional && say("may-change-nothing"),
    /^(auto|plan)$/.test(command) && flow.workflow.steps.at(-1)?.id === step.of && say("must-be-spec", { file }),
    ...redChecks(flow, step).map((red) => mayChange(definition) && say("must-turn-green", { check: red })),
  ];
  return rules.flatMap((rule) => rule || []);
}

/** The project's files that these texts name, which a step would otherwise spend its first turn reading. */
function namedFiles(cwd: string, tracked: string[], texts: string[]): string {
  const known = new Set(tracked);
  const words = texts.join(" ").match(/[\p{L}\p{N}_@./-]*[\p{L}\p{N}]/gu) ?? [];
  return new Budget(SOURCE_CHARS).files(cwd, unique(words.filter((word) => known.has(word))), SOURCE_CHARS / 2);
}

export async function stepBrief(flow: FlowRun, step: StepRun, worktree: Worktree, failure?: string): Promise<string> {
  const { cwd } = worktree;
  const definition = definitionOf(flow, step);
  const loopedBy = flow.workflow.steps.filter(({ again }) => again?.from === step.of && step.round);
  const read = [...definition.contextFrom, ...loopedBy.map(({ id }) => id)];
  const sources = flow.steps.filter(({ of, report }) => read.includes(of) && report);
  const present = pathsIn(join(cwd, RUN_DIR));
  const wanted = unique([
    ...[...sources, step].flatMap((one) => producedBy(flow, one)),
    ...present.filter((path) => path.startsWith("inputs/") || flow.workflow.mode !== "yaml-step"),
  ]);
  let room = BRIEF_CHARS;
  const shown = new Map<string, string>();
  for (const path of wanted.filter((one) => present.includes(one) && /\.(md|txt|json|diff|ya?ml)$/.test(one))) {
    const text = readText(join(cwd, RUN_DIR, path)) ?? "";
    if (text.length > room) continue;
    room -= text.length;
    shown.set(path, `${RUN_DIR}/${path}:\n${fenced(text)}`);
  }
  const values = Object.entries(flow.values).filter(([, value]) => value !== "" && value !== "false");
  const tracked = await worktree.list(["ls-files", "-z"]);
  const checks = sources.map(({ report }) => report?.check ?? "");
  const leads = step.item ?? [...Object.values(flow.given), ...checks, ...shown.values()];
  // A run that changes nothing is about the user's own checkout, which a detached worktree does not show.
  const isLooking = !flow.target && !failure;
  return say("workflows/step", {
    code: mayChange(definition) && namedFiles(cwd, tracked, leads),
    head: isLooking && (await worktree.run(["log", "-3", "--format=%h%d %<(72,trunc)%s"])).replace(/ +$/gm, ""),
    uncommitted:
      isLooking && (listed(await worktree.list(["status", "--porcelain", "-z", "--no-renames", "."]), 30) || "none"),
    workflow: `${flow.workflow.name}: ${flow.workflow.description}`,
    tree: fileTree(tracked, TREE_CHARS),
    checks: flow.baseline?.checks.map((command) => `\`${command}\``).join(", "),
    values: bullets(values.map(([name, value]) => `${name}: ${value}`)),
    start: flow.tip !== flow.start && flow.start.slice(0, 12),
    earlier: bullets(sources.slice(-SUMMARIES).map(({ id, report }) => `${id}: ${clip(report?.summary ?? "", 1500)}`)),
    files: [...shown.values()].join("\n\n"),
    others: listed(
      present.filter((path) => !shown.has(path)),
      100,
    ),
    unit: `${unitOf(flow, step).type} ${unitOf(flow, step).id}`,
    name: definition.name,
    item: step.item?.join(" | "),
    prompt: filled(flow, step, definition.prompt),
    rules: bullets(rulesOf(flow, step)),
    round: step.round && step.round + 1,
    failure: failure && clip(failure, 3000),
  });
}
