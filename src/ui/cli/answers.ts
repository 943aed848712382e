/** The three ways in which a run's questions get answered without a second terminal. Silence is never an answer. */
import { createInterface } from "node:readline";
import { createInterface as createPrompt } from "node:readline/promises";
import Type from "typebox";
import { Errors } from "typebox/schema";
import { readText } from "../../config/paths.ts";
import type { Question } from "../../core/model.ts";
import { UserError } from "../../core/stops.ts";
import { messageOf } from "../../core/text.ts";
import type { Asker } from "../../engine/loop.ts";
import { printAside } from "./output.ts";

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

/** An answer is found by the question's number, its text or its unit. The default never approves a plan. */
export function answerFrom(
  { questions = {}, defaults }: AnswersFile,
  { id, question, unitId, kind, options }: Question,
): string | undefined {
  const key = [String(id), question, ...(kind === "approval" ? [] : [unitId])].find((name) =>
    Object.hasOwn(questions, name),
  );
  if (key) return [questions[key]].flat().join(", ");
  return defaults?.strategy === "first_option" && kind !== "approval" ? options[0] : undefined;
}

export async function askOnTerminal(question: string, signal: AbortSignal): Promise<string | undefined> {
  const prompt = createPrompt({ input: process.stdin, output: process.stderr });
  const closed = new Promise<undefined>((resolve) => prompt.once("close", () => resolve(undefined)));
  prompt.once("SIGINT", () => process.kill(process.pid, "SIGINT"));
  const reply = prompt.question(`${question} `, { signal }).catch(() => undefined);
  return Promise.race([reply, closed]).finally(() => prompt.close());
}

interface SupervisorLine {
  type?: string;
  id?: string | number;
  value?: string | string[];
  confirmed?: boolean;
  message?: string;
}

/** Asks through the event stream and reads replies, and steering, from standard input. */
export function supervisedAsker(
  emit: (event: { type: string; [field: string]: unknown }) => void,
  timeoutMs: number,
  steer: (message: string) => void,
): Asker {
  const waiting = new Map<string, (answer: string | undefined) => void>();
  let isClosed = false;
  const receive = ({ type, id, value, confirmed, message }: SupervisorLine): void => {
    if (type === "extension_ui_response") {
      waiting.get(String(id))?.(
        confirmed === true ? "yes" : value === undefined ? undefined : [value].flat().join(", "),
      );
    } else if (["prompt", "steer", "follow_up"].includes(type ?? "") && typeof message === "string") steer(message);
    else printAside(`Ignored a line of type "${type}" on standard input.`);
  };
  createInterface({ input: process.stdin })
    .on("line", (line) => {
      try {
        if (line.trim()) receive(JSON.parse(line));
      } catch {
        printAside("Ignored a line on standard input that is not a JSON object.");
      }
    })
    .on("close", () => {
      isClosed = true;
      for (const settle of waiting.values()) settle(undefined);
    });

  return async ({ id: number, kind, unitId, question, options }, signal) => {
    const id = String(number);
    const method = kind === "approval" ? "confirm" : options.length > 0 ? "select" : "input";
    emit({
      type: "extension_ui_request",
      id,
      method,
      unitId,
      title: question,
      ...(method === "select" && { options }),
      ...(method === "confirm" && { message: question }),
    });
    if (isClosed) return undefined;
    const { promise, resolve } = Promise.withResolvers<string | undefined>();
    const timer = setTimeout(
      () => {
        emit({ type: "supervised_timeout", id, method });
        resolve(undefined);
      },
      Math.min(timeoutMs || Number.POSITIVE_INFINITY, 2 ** 31 - 1),
    );
    signal.addEventListener("abort", () => resolve(undefined));
    waiting.set(id, resolve);
    return promise.finally(() => clearTimeout(timer));
  };
}
