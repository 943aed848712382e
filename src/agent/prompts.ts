import type { Ending } from "../core/submissions.ts";
import type { Violation } from "../guard/command-policy.ts";
import { promptsOf } from "./templates.ts";

type Role = "planner" | "worker" | "reviewer" | "writer";

/** The engine's prompts, each with the names of its variables. */
type Variables = Record<`roles/${Role}`, "instructions"> &
  Record<`tool-${Ending | "bash" | "search"}` | `command-${Violation}`, never> & {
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
    "outside-worktree": "path" | "instead";
    "protected-path": "path";
    "secret-file": "path" | "names";
    "masked-write": "mask";
    "command-ended": "output" | "log" | "code" | "cutShort";
    answered: "answer";
    steered: "message";
    "asked-for": never;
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

export const prompt = promptsOf<Variables>("messages");

export const bullets = (items: string[]): string => items.map((item) => `- ${item}`).join("\n");
