/**
 * A conversation between a model and the user. Its questions are stored like any others, so they can be answered from
 * anywhere, and a conversation that was left goes on where it stood.
 */
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Static } from "typebox";
import { prompt } from "../agent/prompts.ts";
import type { Role, ToolSpec } from "../agent/roles.ts";
import type { ExtraTool } from "../agent/runner.ts";
import type { AnyUnit, Question } from "../core/model.ts";
import { awaitsAnswer, Halt, UserError } from "../core/stops.ts";
import { answer } from "../engine/controls.ts";
import type { Crew } from "../engine/crew.ts";
import { runErrand } from "../engine/errand.ts";
import type { Asker } from "../engine/loop.ts";
import { tryLock } from "../store/lock.ts";
import type { Store } from "../store/store.ts";
import { say } from "./prompts.ts";
import { ASK_USER_QUESTIONS, questionsOf } from "./questions.ts";

/** The start of the id of every conversation's unit. */
const TALK = "talk";
const MOST_QUESTIONS = 15;

export interface Talk<Spec extends ToolSpec> {
  type: string;
  /** What it is about. An unfinished conversation of this type goes on if this is the same or not given. */
  subject: string | undefined;
  /** The command that takes it up again. */
  command: string;
  title: string;
  persona: "interviewer" | "advisor";
  /** The call that ends it. */
  ending: Spec & { name: string };
  tools?: ExtraTool[];
  brief(unit: AnyUnit): string | Promise<string>;
  /** Throws a `UserError` that says why a result will not do. */
  check?(result: Static<Spec["schema"]>): void;
}

interface Standing {
  unit: AnyUnit;
  subject: string | undefined;
  /** The last question whose answer the model has been given. */
  heard: number;
  result?: unknown;
}

const keyOf = (type: string): string => `talk ${type}`;
const standingOf = (store: Store, type: string): Standing | undefined =>
  store.fact<Standing | null>(keyOf(type)) ?? undefined;

export const unfinishedSubject = (store: Store, type: string): string | undefined => standingOf(store, type)?.subject;

/** Ends the conversation of this type, once its result has been put to use or it is no longer wanted. */
export function endTalk(store: Store, type: string): void {
  const { unit, result } = standingOf(store, type) ?? {};
  if (!unit) return;
  store.db.change({ event: "talk-ended" }, () => {
    for (const question of store.questions.open(TALK))
      if (question.unitId === unit.id) store.questions.settle(question, "");
    store.attempts.close(unit, result ? "accepted" : "withdrawn");
    store.setFact(keyOf(type), null);
  });
}

function begin(store: Store, { type, subject }: Talk<ToolSpec>): Standing {
  return store.db.change({ event: "talk-begun" }, () => {
    const standing = standingOf(store, type);
    if (standing && (subject ?? standing.subject) === standing.subject) return standing;
    endTalk(store, type);
    const fresh = { unit: { type, id: `${TALK}/${store.journalEnd()}` }, subject, heard: 0 };
    store.setFact(keyOf(type), fresh);
    return fresh;
  });
}

/** Whether the question got its answer, here or from anywhere else. */
async function put({ store, secrets, signal }: Crew, question: Question, ask: Asker | undefined): Promise<boolean> {
  const isOpen = (): boolean => store.questions.open(TALK).some(({ id }) => id === question.id);
  const over = new AbortController();
  const elsewhere = async (): Promise<undefined> => {
    while (isOpen() && !signal.aborted && !over.signal.aborted) await sleep(200);
  };
  const reply = await Promise.race([ask?.(question, over.signal), elsewhere()]).finally(() => over.abort());
  signal.throwIfAborted();
  if (reply?.trim() && isOpen()) answer(store, question.id, await secrets.redact(reply));
  return !isOpen();
}

async function talkToResult<Spec extends ToolSpec>(
  crew: Crew,
  ask: Asker | undefined,
  talk: Talk<Spec>,
): Promise<Static<Spec["schema"]>> {
  const { store, project, preferences } = crew;
  const { type, title, persona, ending, tools } = talk;
  if (!preferences.discuss_web_research)
    preferences["tools.disabled"] = [...preferences["tools.disabled"], "web", "subagents"];
  let standing = begin(store, talk);
  const { unit } = standing;
  const keep = (fields: Partial<Standing>): void => {
    standing = { ...standing, ...fields };
    store.setFact(keyOf(type), standing);
  };
  const own = (questions: Question[]): Question[] => questions.filter(({ unitId }) => unitId === unit.id);
  const role: Role = {
    name: `${persona}-${ending.name}`,
    access: "read",
    system: (instructions) => say(`talk/${persona}`, { instructions }),
    endings: { [ending.name]: ending, ask_user_questions: ASK_USER_QUESTIONS },
  };
  const endings = {
    async [ending.name](given: unknown) {
      if (own(store.questions.open(TALK)).length > 0)
        return prompt("refused", { problems: "Wait for the answers first." });
      try {
        talk.check?.(given as Static<Spec["schema"]>);
      } catch (error) {
        if (error instanceof UserError) return prompt("refused", { problems: error.message });
        throw error;
      }
      return void keep({ result: given });
    },
    async ask_user_questions(given: unknown) {
      if (own(store.questions.answered(TALK)).length >= MOST_QUESTIONS) return say("enough-questions");
      for (const asked of questionsOf(given as never))
        store.questions.ask({ ...asked, kind: "interview", unitId: unit.id, resume: talk.command });
      return undefined;
    },
  };

  while (standing.result === undefined) {
    for (const question of own(store.questions.open(TALK))) {
      if (await put(crew, question, ask)) continue;
      throw new Halt("question", awaitsAnswer(question).cause, talk.command, [awaitsAnswer(question).command]);
    }
    const news = own(store.questions.answered(TALK)).filter(({ id }) => id > standing.heard);
    store.db.change({ event: "talk-answered" }, () => {
      if (news.length === 0) return;
      const answers = news.map(({ question, answer: given }) => `- ${question}\n  ${given}`).join("\n");
      store.attempts.post(store.attempts.resume(unit, title), say("answers", { answers }));
      keep({ heard: news.at(-1)?.id });
    });
    const end = await runErrand(crew, {
      unit,
      title,
      role,
      stage: "discuss",
      cwd: project.root,
      tools,
      endings,
      brief: () => talk.brief(unit),
    });
    if (end.kind === "yielded") throw new Halt("cancelled", "Stopped. What was said so far is kept.", talk.command);
    if (end.kind === "failed") {
      // The next attempt has a new transcript, and is given every answer again.
      keep({ heard: 0 });
      throw new Halt("attempts", `The model did not get to a result. ${end.reason}`, talk.command);
    }
  }
  return standing.result as Static<Spec["schema"]>;
}

/** Runs the conversation to its result. It stays on record until `endTalk`, so that a failure after it loses nothing. */
export const converse: typeof talkToResult = async (crew, ask, talk) => {
  const release = tryLock(join(crew.project.stateDir, `talk-${encodeURIComponent(talk.type)}.lock`), 1500);
  if (!release) throw new UserError("Another terminal is in this conversation. Finish or leave it there first.");
  return talkToResult(crew, ask, talk).finally(release);
};
