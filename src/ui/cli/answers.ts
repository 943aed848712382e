import Type from "typebox";
import { Errors } from "typebox/schema";
import { readText } from "../../config/paths.ts";
import type { Question } from "../../core/model.ts";
import { UserError } from "../../core/stops.ts";
import { messageOf } from "../../core/text.ts";

interface AnswersFile {
  questions?: Record<string, string | string[]>;
  secrets?: Record<string, string>;
  defaults?: { strategy?: "first_option" | "cancel" };
}

const ANSWERS_FILE = Type.Object({
  questions: Type.Optional(Type.Record(Type.String(), Type.Union([Type.String(), Type.Array(Type.String())]))),
  secrets: Type.Optional(Type.Record(Type.String(), Type.String())),
  defaults: Type.Optional(Type.Object({ strategy: Type.Optional(Type.Enum(["first_option", "cancel"])) })),
});

export function readAnswers(path: string): AnswersFile {
  const text = readText(path);
  if (text === undefined) throw new UserError(`There is no answers file ${path}.`);
  let file: unknown;
  try {
    file = JSON.parse(text);
  } catch (error) {
    // The parser quotes the text around the fault, which may be a secret.
    throw new UserError(`${path} is not JSON${/ at position.*/.exec(messageOf(error))?.[0] ?? ""}. Correct it.`);
  }
  const [, [error]] = Errors(ANSWERS_FILE, file);
  if (error) throw new UserError(`${path}: ${error.instancePath || "the file"} ${error.message}.`);
  return file as AnswersFile;
}

/** An answer is found by the question's number, name, text or its unit. The default never approves a plan. */
export function answerFrom(
  { questions = {}, defaults }: AnswersFile,
  { id, key: name, question, unitId, kind, options }: Question,
): string | undefined {
  const key = [String(id), name ?? question, question, ...(kind === "approval" ? [] : [unitId])].find((name) =>
    Object.hasOwn(questions, name),
  );
  if (key) return [questions[key]].flat().join(", ");
  return defaults?.strategy === "first_option" && kind !== "approval" ? options[0] : undefined;
}
