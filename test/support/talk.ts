// Scripted replies for interviews.
import { call } from "./model.ts";
import { specOf } from "./project.ts";

export const asks = (...questions) => call("ask_user_questions", { questions });

export const STYLE = {
  id: "style",
  question: "How should the scripts print?",
  options: [
    { label: "With echo", description: "As check.sh does for its own report; nothing to install." },
    { label: "With printf", description: "Safe for names that start with a dash." },
  ],
};

export const EXTRAS = {
  id: "extras",
  question: "Which scripts are wanted?",
  allowMultiple: true,
  options: [{ label: "a" }, { label: "b" }, { label: "c" }],
};

export const submitsSpec = (names, fields = {}) =>
  call("submit_spec", {
    spec: specOf(names),
    code_context: "- check.sh runs every test/*.test.sh.",
    project: "# Scripts\n\n## What This Is\n\nSmall scripts.",
    requirements: [{ title: "Colour", description: "Output is coloured.", when: "later" }],
    ...fields,
  });
