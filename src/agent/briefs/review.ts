import { unitKey } from "../../core/ids.ts";
import { relockCommand } from "../../core/manifests.ts";
import type { Criterion, Task, Unit } from "../../core/model.ts";
import { isMissingCode } from "../../core/test-output.ts";
import { clip, fenced, oneLine } from "../../core/text.ts";
import { declaredChanges } from "../../core/verdicts.ts";
import { bullets, prompt } from "../prompts.ts";
import { Budget, criteriaLines, quoted, type Sources, sharedPart, specText } from "./material.ts";

const BRIEF_CHARS = 110_000;

export interface ReviewSubject {
  unit: Unit;
  criteria: Criterion[];
  tasks: Task[];
  patch: string;
  measured: string[];
  /** Checks that were red from the start and name no failures, with what they print now. */
  unreadable: { command: string; before: string; now: string }[];
  /** The UAT script, when one slice is tried. */
  script?: string;
}

/** The lines of a failure that say what went wrong. */
export function gist(output: string): string {
  const telling = output
    // TAP puts a long value on the line below its key.
    .replace(/\b(expected|actual): [|>]-?\r?\n\s*/g, "$1: ")
    .split("\n")
    .filter((line) =>
      /\w(Error|Exception)\b|^E {2}|\berror\b|panicked|undefined:|\.go:\d+:|expected|actual|^\s*[+-] /i.test(line),
    );
  const first = telling[0] ?? "";
  if (isMissingCode(first)) return "its code was missing, which fails any test";
  return clip(oneLine((telling.length > 0 ? telling.slice(0, 6) : [output]).join(" ")), 260);
}

function evidenceLine({ id, covers, check, proof }: Task): string {
  const detail = proof?.level === "proven" ? gist(proof.failure ?? "") : proof?.note;
  return `- ${id} (${covers}) ${check && `\`${check}\` `}${proof?.level}${detail ? `: ${detail}` : ""}`;
}

/** A new file is shown as it is, which is shorter than as a patch. */
function compact(filePatch: string): { path: string; text: string } {
  const path = /^diff --git .* b\/(.*)$/m.exec(filePatch)?.[1] ?? "";
  const start = filePatch.indexOf("\n@@");
  if (/^deleted file/m.test(filePatch.slice(0, 300))) return { path, text: `${path} was deleted.` };
  if (start < 0 || relockCommand(path)) return { path, text: `${path} changed.` };
  const hunks = filePatch.slice(start + 1);
  const isNew = hunks.startsWith("@@ -0,0");
  return {
    path,
    text: `${path}${isNew ? " (new)" : ""}:\n${fenced(isNew ? hunks.slice(hunks.indexOf("\n") + 1).replace(/^\+/gm, "") : hunks)}`,
  };
}

/** The workers' summaries are left out on purpose. */
export function reviewBrief(sources: Sources, subject: ReviewSubject): string {
  const { milestone } = sources;
  const { unit, criteria, tasks, patch, measured, unreadable, script } = subject;
  const budget = new Budget(BRIEF_CHARS);
  const isPart =
    script !== undefined ||
    milestone.criteria.filter(({ id, removed }) => /^C/.test(id) && !removed).length < milestone.lastCriterion;
  const previous = milestone.reviews.at(-1)?.verdicts.filter(({ met }) => !met) ?? [];
  const files = patch
    .split(/^(?=diff --git )/m)
    .filter(Boolean)
    .map(compact);
  return prompt("briefs/review", {
    title: milestone.title,
    shared: sharedPart(sources, budget),
    spec: isPart && specText(sources, budget, 16_000),
    declared: budget.takeSome(
      "declared changes",
      declaredChanges(tasks).map((line) => `- ${line}`),
      10_000,
    ),
    measured: budget.takeSome(
      "measurements",
      measured.map((line) => `- ${line}`),
      6000,
    ),
    evidence: budget.takeSome("tasks' evidence", tasks.map(evidenceLine), 30_000),
    unreadable: quoted(
      unreadable
        .map(({ command, before, now }) => `\`${command}\` before:\n${fenced(before)}\nNow:\n${fenced(now)}`)
        .join("\n\n"),
    ),
    diff: files
      .map(({ path, text }) => budget.take(path, text, 20_000))
      .filter(Boolean)
      .join("\n\n"),
    leftOut: budget.leftOut,
    unit: unitKey(unit),
    script: script && quoted(script),
    previous: !script && bullets(previous.map(({ id, evidence }) => `${id} ${oneLine(evidence)}`)),
    criteria: criteriaLines(criteria),
  });
}
