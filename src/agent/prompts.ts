import { readFileSync } from "node:fs";
import { join } from "node:path";
import Mustache, { type TemplateSpans } from "mustache";
import { PACKAGE_DIR } from "../config/paths.ts";
import type { Ending } from "../core/submissions.ts";
import type { Violation } from "../guard/command-policy.ts";

export type Role = "planner" | "worker" | "reviewer" | "writer";

/** Each prompt with the names of its variables. A name with a slash is a file; the others are in `messages.md`. */
type Variables = Record<`roles/${Role}`, "instructions"> &
  Record<`tool-${Ending | "bash"}` | `command-${Violation}`, never> & {
    "roles/instructions": "agents" | "custom";
    "briefs/shared": "checks" | "areGreen" | "known" | "decisions" | "assumptions" | "runtime";
    "briefs/project": "tree" | "files" | "tools";
    "briefs/draft": "project" | "unit" | "idea";
    "briefs/research": "project" | "unit" | "spec";
    "briefs/plan": Brief | "project" | "research" | "plan" | "earlier" | "memories" | "job" | "bare" | "failure";
    "briefs/task":
      | Brief
      | TaskParts
      | "research"
      | "tree"
      | "dependencies"
      | "sample"
      | "memories"
      | "newFiles"
      | "files"
      | "failure";
    "briefs/review": Brief | "evidence" | "declared" | "measured" | "unreadable" | "diff" | "script" | "previous";
    "job-first": never;
    "job-change": never;
    "job-feedback": "reason";
    "job-refine": "slice";
    "job-replan": "reason";
    "job-reassess": "slice";
    removed: "text";
    accepted: never;
    refused: "problems";
    "verdicts-missing": "ids";
    "reviewer-edited": "files";
    interrupted: never;
    silence: "ending";
    "only-reading": "turns";
    repeated: never;
    overtime: "ending";
    masked: never;
    "turns-dropped": "count";
    "outside-worktree": "path" | "instead";
    "protected-path": "path";
    "secret-file": "path" | "names";
    "masked-write": "mask";
    "command-ended": "output" | "log" | "code" | "cutShort";
    answered: "answer";
    steered: "message";
    "check-failed": "result";
    "project-check-failed": "result";
    "setup-failed": "result";
    "check-cannot-run": "result";
    "check-cannot-fail": "check";
    "check-ran-nothing": "check";
    "check-still-red": "result";
    "nothing-changed": never;
    "merge-undone": "files" | "commit";
    "check-weakened": "check" | "result";
    "must-haves-missing": "problems";
    "old-tests-fail": "files" | "result";
    "tests-weakened": "problems";
    "checks-disabled": "files" | "check";
    "checks-narrowed": "files" | "check" | "now" | "before";
    "commit-refused": "problems";
    "hook-refused": "output";
    conflicts: "files";
    "repair-check": "result";
    "merge-target": "target" | "problem";
    "uat-rejected": "question" | "reason";
  };
type Brief = "title" | "shared" | "spec" | "unit" | "criteria" | "leftOut";
type TaskParts = "task" | "slice" | "do" | "behavior" | "mustHaves" | "check" | "kind";

type Values<Name extends keyof Variables> = [Variables[Name]] extends [never]
  ? []
  : [Record<Variables[Name], string | number | boolean | undefined>];

const templates = new Map<string, string>();

function template(name: string): string {
  const read = (file: string): string =>
    readFileSync(join(PACKAGE_DIR, "prompts", `${file}.md`), "utf8").replaceAll("\r\n", "\n");
  if (name.includes("/") && !templates.has(name)) templates.set(name, read(name));
  if (!templates.has(name)) {
    for (const [, key = "", text = ""] of read("messages").matchAll(/^## (\S+)\n((?:(?!## ).*\n)*)/gm)) {
      templates.set(key, text);
    }
  }
  const found = templates.get(name);
  if (found === undefined) throw new Error(`There is no prompt "${name}"`);
  return found;
}

const namesIn = (spans: TemplateSpans): string[] =>
  spans.flatMap(([type, name, , , inner]) =>
    type === "text" ? [] : [name, ...(Array.isArray(inner) ? namesIn(inner) : [])],
  );

export function prompt<Name extends keyof Variables>(name: Name, ...[values]: Values<Name>): string {
  const text = template(name);
  const missing = namesIn(Mustache.parse(text)).find((variable) => !Object.hasOwn(values ?? {}, variable));
  if (missing) throw new Error(`The prompt "${name}" needs "${missing}"`);
  return Mustache.render(text, values ?? {}, {}, { escape: String }).trim();
}

export const bullets = (items: string[]): string => items.map((item) => `- ${item}`).join("\n");
