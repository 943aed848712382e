/** What a person tells a run. Each is one change to the store, so it works during a run as well as between runs. */
import { prompt } from "../agent/prompts.ts";
import { headOf, tailOf, tidyId, withId } from "../core/ids.ts";
import { type Milestone, type Question, withSlice } from "../core/model.ts";
import { UserError } from "../core/stops.ts";
import { plural } from "../core/text.ts";
import type { Attempt } from "../store/attempts.ts";
import type { Store } from "../store/store.ts";

export const YES = /^(y|yes|ok|okay|accept|approved?|go( ahead)?|true)[.!]?$/i;
export const NO = /^(n|no|false)[.!]?$/i;

/** The open milestone that `reference` names or lies in. With no milestone in it, the one last worked on. */
export function openMilestone(store: Store, reference = ""): Milestone {
  const named = /^[MQ]\d/.test(tidyId(reference)) ? headOf(tidyId(reference)) : undefined;
  const open = store.milestones.heads().filter(({ status }) => status === "open");
  const last = store.runs.lastBuild()?.options.milestoneId;
  const head = named ? withId(open, named) : (open.find(({ id }) => id === last) ?? open[0]);
  if (head) return store.milestones.get(head.id);
  throw new UserError(
    `${named ? `${named} is not an open milestone` : "No milestone is open"}. \`gsd status\` shows what there is.`,
  );
}

export const withFeedback = (milestone: Milestone, reason: string): Milestone => ({
  ...milestone,
  replan: {
    briefed: milestone.replan?.unit.type === "plan-milestone" ? milestone.replan.briefed : undefined,
    unit: { type: "plan-milestone", id: milestone.id },
    reason: [milestone.replan?.reason, reason].filter(Boolean).join("\n"),
  },
});

function openQuestion(store: Store, id: number): Question {
  const question = store.questions.open().find((candidate) => candidate.id === id);
  if (!question) throw new UserError(`There is no open question ${id}. \`gsd questions\` lists them.`);
  return question;
}

/** False where a plain "no" leaves a plan waiting for approval. */
export function answer(store: Store, id: number, text: string): boolean {
  return store.db.change({ event: "answer" }, () => {
    const question = openQuestion(store, id);
    const { kind, unitId, unitType } = question;
    const update = (edit: (milestone: Milestone) => Milestone): unknown =>
      store.milestones.update(headOf(unitId), { event: kind }, edit);
    if (kind === "uat") {
      throw new UserError(
        `Question ${id} asks for a person's judgement. Give it with \`gsd uat-answer accept|reject --question ${id}\`.`,
      );
    }
    if (kind === "approval" && NO.test(text.trim())) return false;
    store.questions.settle(question, text.trim());
    const attempt = unitType && store.attempts.current({ type: unitType, id: unitId });
    if (attempt) store.attempts.post(attempt, prompt("answered", { answer: text }));
    if (kind === "approval") {
      update((milestone) => (YES.test(text.trim()) ? { ...milestone, approved: true } : withFeedback(milestone, text)));
    }
    if (kind === "discussion") update((milestone) => withSlice(milestone, tailOf(unitId), { discussed: true }));
    return true;
  });
}

/** A rejection goes to the planner, who turns it into work. */
export function answerUat(store: Store, id: number, accepted: boolean, rationale: string): void {
  store.db.change({ event: "uat-answer" }, () => {
    const question = openQuestion(store, id);
    if (question.kind !== "uat") {
      throw new UserError(`Question ${id} is not from a UAT. Answer it with \`gsd answer ${id} "<answer>"\`.`);
    }
    store.questions.settle(question, `${accepted ? "accept" : "reject"}: ${rationale}`);
    const reason = prompt("uat-rejected", { question: question.question, reason: rationale });
    if (!accepted) {
      store.milestones.update(headOf(question.unitId), { event: "uat-rejected" }, (milestone) =>
        withFeedback(milestone, reason),
      );
    }
  });
}

/** Tells the running sessions and every later one, and says whom that reached. */
export function steer(
  store: Store,
  message: string,
  { milestoneId, replans }: { milestoneId?: string; replans?: boolean } = {},
): string {
  const entry = { event: "steered", text: `You said: ${message}` };
  const tell = (attempts: Attempt[]): void => {
    for (const attempt of attempts) store.attempts.post(attempt, prompt("steered", { message }));
  };
  const live = store.runs.live();
  if (!milestoneId && live?.options.mode === "errand") {
    const milestones = new Set(store.milestones.heads().map(({ id }) => id));
    const sessions = store.attempts.open().filter(({ unitId }) => !milestones.has(headOf(unitId)));
    store.db.change(entry, () => tell(sessions));
    return `Told ${plural(sessions.length, "session")}.`;
  }
  const running = new Set(store.attempts.open().map(({ unitId }) => headOf(unitId)));
  const several = store.milestones
    .heads()
    .filter(({ id, status }) => live?.options.parallel && status === "open" && running.has(id));
  if (!milestoneId && several.length > 1)
    return several.map(({ id }) => steer(store, message, { milestoneId: id, replans })).join(" ");
  const { id, kind, slices } = openMilestone(store, milestoneId);
  const isReplanned = replans && kind === "spec" && slices.length > 0;
  store.milestones.update(id, entry, (milestone) => {
    const rushId = milestoneId ? undefined : live?.options.rushId;
    for (const own of new Set([id, rushId ?? id])) tell(store.attempts.unfinished(own));
    return {
      ...(isReplanned ? withFeedback(milestone, message) : milestone),
      guidance: [...milestone.guidance, message],
    };
  });
  return `Every session of ${id} is told${isReplanned ? ", and the planner will revise the plan" : ""}.`;
}
