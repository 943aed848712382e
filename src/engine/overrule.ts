/** How a person gets past a stop. Each is one change to the store, so it works during a run as well as between runs. */
import { CAPS, isOutOfAttempts, withAllowance } from "../core/caps.ts";
import { isSettled } from "../core/graph.ts";
import { tailOf, taskUnit, tidyId, unitKey } from "../core/ids.ts";
import { type Milestone, type Unit, withOutdatedReviews, withSlice } from "../core/model.ts";
import { withoutWorkFor } from "../core/spec-change.ts";
import { UserError } from "../core/stops.ts";
import { listed } from "../core/text.ts";
import { currentReview, unmetOf } from "../core/verdicts.ts";
import type { Store } from "../store/store.ts";
import { openMilestone, withFeedback } from "./controls.ts";

/** `T02` is enough where only one slice has such a task. */
function fullId({ id, tasks }: Milestone, reference: string): string {
  const tidy = tidyId(reference);
  const inner = /^[MQ]\d/.test(tidy) ? tailOf(tidy) : tidy;
  const named = tasks.map((task) => task.id).filter((taskId) => tailOf(taskId) === inner);
  if (named.length > 1) throw new UserError(`${inner} could be any of ${listed(named)}. Name its slice too.`);
  return [id, named[0] ?? inner].filter(Boolean).join("/");
}

const isUnder = (unitId: string, scope: string): boolean => unitId === scope || unitId.startsWith(`${scope}/`);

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
      milestone = withAllowance(withOutdatedReviews(milestone), "rounds", CAPS.rounds);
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
      ...withSlice(milestone, sketch, { sketch: undefined }),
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
      isHold: true,
    });
    return `${id} is held until you answer its question.`;
  }
  const review = currentReview(milestone);
  const unit: Unit = { type: "validate-milestone", id };
  if (!review && !isOutOfAttempts(store.state(id), unit)) {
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
    if (!review) store.milestones.update(id, { event: "retry" }, (current) => withAllowance(current, unitKey(unit), 1));
    const waived = unmet.length > 0 ? waive(store, unmet, rationale) : [];
    store.milestones.update(id, { event: "verdict" }, ({ baseline, reviews, ...current }) => ({
      ...current,
      baseline: baseline && { ...baseline, known: { ...baseline.known, ...Object.fromEntries(broken) } },
      reviews: reviews.map((old) => (broken.length > 0 ? { ...old, outdated: true } : old)),
    }));
    return `Waived for ${id}: ${[...waived, ...broken.map(([command]) => `the failure of \`${command}\``)].join(", ")}.`;
  });
}
