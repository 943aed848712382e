import { promptsOf } from "../../agent/templates.ts";

export const prompt = promptsOf<
  Record<"tool" | "one-form" | "go-on" | "no-runs" | "no-repository" | "stopped", never> & {
    guide: "agents";
    system: "own" | "instructions" | "mayWrite";
    brief: "unit" | "task" | "conversation";
    unknown: "name" | "names";
    "unknown-run": "id";
    "still-running": "id";
    "too-many": "most";
    spent: "cap";
    started: "id";
    outcome: "id" | "status" | "spend" | "text";
    "other-model": "model";
    applied: "files";
    conflict: "conflict" | "patch" | "folder";
    kept: "folder";
    "bad-folder": "cwd";
  }
>("tools/subagents");
