/** What a person can decide. Each is one change to the store, so it works during a run as well as between runs. */

import { prompt } from "../agent/prompts.ts";
import { CAPS, withAllowance } from "../core/caps.ts";
import { isSettled } from "../core/graph.ts";
import { headOf, tailOf, taskUnit, tidyId, unitKey, withId } from "../core/ids.ts";
import type { Milestone, Question, Unit } from "../core/model.ts";
import { withoutWorkFor } from "../core/spec-change.ts";
import { UserError } from "../core/stops.ts";
import { listed, plural } from "../core/text.ts";
import { currentReview, unmetOf } from "../core/verdicts.ts";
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

const fullId = ({ id }: Milestone, reference: string): string =>
  [id, /^[MQ]\d/.test(tidyId(reference)) ? tailOf(tidyId(reference)) : tidyId(reference)].filter(Boolean).join("/");

const isUnder = (unitId: string, scope: string): boolean => unitId === scope || unitId.startsWith(`${scope}/`);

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
    if (kind === "discussion") {
      update((milestone) => ({
        ...milestone,
        slices: milestone.slices.map((slice) => (slice.id === tailOf(unitId) ? { ...slice, discussed: true } : slice)),
      }));
    }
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

/** Gives everything that is blocked at or below `reference` a new allowance, and says what that was. */
export function retry(store: Store, reference = "", { note, check }: { note?: string; check?: string } = {}): string[] {
  const retried: string[] = [];
  store.milestones.update(openMilestone(store, reference).id, { event: "retry" }, (before) => {
    const scope = fullId(before, reference);
    let milestone = note ? { ...before, guidance: [...before.guidance, note] } : before;
    for (const [key, { count }] of Object.entries(store.attempts.failures(before.id))) {
      const unitId = key.split(" ")[1] ?? "";
      const spent = count - (before.allowances[key] ?? 0);
      if (!isUnder(unitId, scope) || spent < CAPS.attempts) continue;
      milestone = withAllowance(milestone, key, spent);
      retried.push(unitId);
    }
    const tasks = milestone.tasks.map((task) => {
      const unit = taskUnit(before, task);
      if (isSettled(task) || !isUnder(unit.id, scope)) return task;
      const corrected = check && unit.id === scope ? { ...task, check, plannedCheck: undefined } : task;
      if (!task.stuck) return corrected;
      milestone = withAllowance(milestone, `check ${task.id}`, 1);
      retried.push(unit.id);
      // Its session has ended already, so this only moves the work onto the tip and checks it again.
      return { ...corrected, stuck: undefined, status: "working" as const, base: undefined };
    });
    milestone = { ...milestone, tasks };
    // The user may have given a model a larger window since it overflowed.
    store.forgetFacts("window ");
    const review = currentReview(before);
    if (scope === before.id && review && unmetOf(before, review).length + review.broken.length > 0) {
      milestone = withAllowance(
        { ...milestone, reviews: before.reviews.map((old) => ({ ...old, outdated: true })) },
        "rounds",
        CAPS.rounds,
      );
      retried.push(`the review of ${scope}`);
    }
    if (scope === before.id && store.runs.lastBuild()?.outcome?.kind === "merges") {
      milestone = withAllowance(milestone, "merges", CAPS.merges);
      retried.push(`the merge of ${before.target}`);
    }
    if (retried.length === 0) {
      throw new UserError(
        `Nothing in ${scope} is blocked in a way that a retry would help. \`gsd status\` shows what it waits for.`,
      );
    }
    return milestone;
  });
  return retried;
}

/** Drops a task, or a slice's unfinished tasks. Their criteria still have to be met or waived. */
export function skip(store: Store, reference: string, reason: string): string[] {
  const before = openMilestone(store, reference);
  const scope = fullId(before, reference);
  const isSkipped = (unit: Unit): boolean => scope !== before.id && isUnder(unit.id, scope);
  const skipped = before.tasks
    .filter((task) => !isSettled(task) && isSkipped(taskUnit(before, task)))
    .map(({ id }) => id);
  const sketch = before.slices.find((slice) => slice.sketch && slice.id === tailOf(scope))?.id;
  if (skipped.length === 0 && !sketch) {
    throw new UserError(`${scope} is not an unfinished task or slice. \`gsd read roadmap\` lists them.`);
  }
  store.milestones.update(before.id, { event: "skipped", unitId: scope, text: `Skipped: ${reason}` }, (milestone) =>
    store.questions.withdrawDropped({
      ...milestone,
      slices: milestone.slices.map((slice) => (slice.id === sketch ? { ...slice, sketch: undefined } : slice)),
      tasks: milestone.tasks.map((task) =>
        skipped.includes(task.id) && !isSettled(task) ? { ...task, status: "dropped", dropReason: reason } : task,
      ),
    }),
  );
  return sketch ? [sketch] : skipped;
}

/** Drops criteria, and the unfinished work that served only them. */
export function waive(store: Store, references: string[], reason: string): string[] {
  const before = openMilestone(store, references[0]);
  if (references.some((reference) => /^[MQ]\d/i.test(reference) && openMilestone(store, reference).id !== before.id)) {
    throw new UserError("Those are of several milestones. Waive them one milestone at a time.");
  }
  const ids = new Set(references.map((reference) => tailOf(fullId(before, reference))));
  const unknown = [...ids].filter((id) => !before.criteria.some((criterion) => criterion.id === id));
  if (unknown.length > 0) {
    throw new UserError(`${before.id} has no criterion ${listed(unknown)}. \`gsd read roadmap\` lists them.`);
  }
  store.milestones.update(
    before.id,
    { event: "waived", text: `Waived ${listed([...ids], 50)}: ${reason}` },
    (milestone) =>
      store.questions.withdrawDropped({
        ...withoutWorkFor(milestone, ids, `waived: ${reason}`),
        criteria: milestone.criteria.map((criterion) =>
          ids.has(criterion.id) ? { ...criterion, waived: reason } : criterion,
        ),
        reviews: milestone.reviews.map((review) => (review.broken.length > 0 ? { ...review, outdated: true } : review)),
      }),
  );
  return [...ids];
}

/** The user's own verdict on a milestone. Returns what follows from it. */
export function verdict(
  store: Store,
  reference: string | undefined,
  given: "pass" | "needs-attention" | "needs-remediation",
  rationale: string,
): string {
  const milestone = openMilestone(store, reference);
  const { id } = milestone;
  if (given === "needs-remediation") {
    store.milestones.update(id, { event: "verdict", text: `You asked for more work: ${rationale}` }, (current) =>
      withFeedback(current, rationale),
    );
    return `The planner will turn this into work for ${id}.`;
  }
  if (given === "needs-attention") {
    store.questions.ask({
      kind: "approval",
      unitId: id,
      question: `You held this back: ${rationale} Go on?`,
      options: ["yes"],
    });
    return `${id} is held until you answer its question.`;
  }
  const review = currentReview(milestone);
  const key = unitKey({ type: "validate-milestone", id });
  const isOutOfAttempts =
    (store.attempts.failures(id)[key]?.count ?? 0) >= CAPS.attempts + (milestone.allowances[key] ?? 0);
  if (!review && !isOutOfAttempts) {
    throw new UserError(`${id} has not been reviewed yet. To drop one criterion now, use \`gsd waive\`.`);
  }
  const unmet = unmetOf(milestone, review).map((criterion) => `${id}/${criterion.id}`);
  const broken = Object.entries(review?.brokenAs ?? {}).map(
    ([command, failure]) => [command, { ...failure, accepted: rationale }] as const,
  );
  if (unmet.length + broken.length === 0) {
    throw new UserError(`No criterion of ${id} is unmet. \`gsd status\` shows what it waits for.`);
  }
  return store.db.change({ event: "verdict" }, () => {
    if (!review) store.milestones.update(id, { event: "retry" }, (current) => withAllowance(current, key, 1));
    const waived = unmet.length > 0 ? waive(store, unmet, rationale) : [];
    store.milestones.update(id, { event: "verdict" }, ({ baseline, reviews, ...current }) => ({
      ...current,
      baseline: baseline && { ...baseline, known: { ...baseline.known, ...Object.fromEntries(broken) } },
      reviews: reviews.map((old) => (broken.length > 0 ? { ...old, outdated: true } : old)),
    }));
    return `Waived for ${id}: ${[...waived, ...broken.map(([command]) => `the failure of \`${command}\``)].join(", ")}.`;
  });
}
