import Type, { type Static } from "typebox";
import type { Question } from "../core/model.ts";
import { oneLine } from "../core/text.ts";
import { say } from "./prompts.ts";

const option = Type.Object({ label: Type.String(), description: Type.Optional(Type.String()) });
const schema = Type.Object({
  questions: Type.Array(
    Type.Object({
      id: Type.Optional(Type.String()),
      question: Type.String(),
      options: Type.Optional(Type.Array(option, { maxItems: 8 })),
      allowMultiple: Type.Optional(Type.Boolean()),
    }),
    { minItems: 1, maxItems: 3 },
  ),
});

export const ASK_USER_QUESTIONS = { description: say("tool-ask_user_questions"), schema };

export type Asked = Pick<Question, "question" | "options" | "descriptions" | "multiple" | "key">;

export const questionsOf = ({ questions }: Static<typeof schema>): Asked[] =>
  questions.map(({ id, question, options = [], allowMultiple }) => ({
    key: id,
    question: question.trim(),
    options: options.map(({ label }) => oneLine(label)),
    descriptions: options.map(({ description = "" }) => oneLine(description)),
    multiple: allowMultiple,
  }));
