import { promptsOf } from "./templates.ts";

export const filesPrompt = promptsOf<{
  "complete-tasks": "slice";
  "close-slice": "slice";
  "no-research": never;
  "sketch-later": never;
  "no-sketches": never;
  feedback: "file" | "subject" | "text";
  "task-edited": "title" | "do" | "check";
  "no-questions": never;
  "same-tool": "tool" | "count";
  workspace: "repositories";
  "runtime-contract": "path" | "entry";
}>("files/messages");
