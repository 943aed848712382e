import { promptsOf } from "../agent/templates.ts";

export const say = promptsOf<
  Record<
    `tool-${"ask_user_questions" | "secure_env_collect" | "submit_spec" | "submit_discussion" | "submit_commands" | "submit_triage"}`,
    never
  > &
    Record<`research-${"stack" | "features" | "architecture" | "pitfalls"}`, never> & {
      "talk/interviewer": "instructions";
      "talk/advisor": "instructions";
      "talk/researcher": "instructions";
      "talk/scouting": "tree" | "maps" | "files" | "hits" | "notes" | "depth";
      "job-interview": "scouting" | "unit" | "idea" | "isProject" | "needsProject" | "queue";
      "job-discuss": "scouting" | "unit" | "topic" | "slice" | "criteria" | "plan" | "said";
      "job-quick": "scouting" | "unit" | "task";
      "job-research": "unit" | "spec" | "topic";
      "job-do": "state" | "commands" | "unit" | "text";
      "job-rethink": "state" | "commands" | "unit" | "text";
      "job-triage": "state" | "unit" | "captures";
      answers: "answers";
      "enough-questions": never;
      unanswered: never;
      "secrets-collected": "file" | "saved" | "present" | "missing" | "failed";
      "host-refused": "name" | "why";
      "secrets-refused": "file" | "why";
    }
>("talk/messages");
