import { landedOf } from "./graph.ts";
import { taskUnit } from "./ids.ts";
import type { Criterion, Milestone, Review, Supersession, Task, Verdict } from "./model.ts";
import { unique } from "./text.ts";

export type CriterionStatus = "proven" | "reviewed" | "unreviewed" | "imported" | "waived" | "unmet";

/** The review that holds: a verdict is only good for the commit that it judged. */
export function currentReview(milestone: Milestone): Review | undefined {
  const review = milestone.reviews.at(-1);
  const holds = milestone.status === "delivered" || (review?.commit === milestone.tip && !review.outdated);
  return holds ? review : undefined;
}

export const wasImportedFinished = ({ imported, status, reviews }: Milestone): boolean =>
  Boolean(imported) && status === "delivered" && reviews.length === 0;

/** The criteria that a reviewer is asked about. */
export const toJudge = ({ criteria }: Milestone): Criterion[] =>
  criteria.filter(({ waived, removed, state }) => waived === undefined && !(removed && state === "context"));

export function unmetOf(milestone: Milestone, review: Review | undefined): Criterion[] {
  const met = new Map(review?.verdicts.map((verdict) => [verdict.id, verdict.met]));
  // A round that ended on a failing check judged only the criteria behind that check.
  return toJudge(milestone).filter(({ id }) => !(met.get(id) ?? review?.broken.length));
}

/** A landed task with the check that speaks for it today: its own, or that of the task which replaced it. */
export interface Witness {
  unitId: string;
  task: Task;
}

export interface ProofRow {
  milestoneId: string;
  criterion: Criterion;
  status: CriterionStatus;
  evidence: string;
  witnesses: Witness[];
}

function statusOf({ waived }: Criterion, verdict: Verdict | undefined, witnesses: Witness[]): CriterionStatus {
  if (waived !== undefined) return "waived";
  if (!verdict?.met) return "unmet";
  if (verdict.unreviewed) return "unreviewed";
  return witnesses.some(({ task }) => task.proof?.level === "proven") ? "proven" : "reviewed";
}

export interface ProofTable {
  rows: ProofRow[];
  /** Every task whose check must pass today. */
  current: Witness[];
}

/** Whether a milestone belongs to the lasting proof. A quick task does only if it replaced a check of it. */
export const bearsOnProof = ({ kind, tasks }: Milestone): boolean =>
  kind === "spec" || tasks.some(({ status, replaces }) => status === "landed" && replaces?.length);

/** The proof of these milestones, oldest first, less what later ones removed or replaced. */
export function proofTable(milestones: Milestone[]): ProofTable {
  const landed = (milestone: Milestone): Witness[] =>
    landedOf(milestone).map((task) => ({ unitId: taskUnit(milestone, task).id, task }));
  const successors = new Map(
    milestones
      .flatMap(landed)
      .flatMap((witness) => (witness.task.replaces ?? []).map((old) => [old, witness] as const)),
  );
  const speaker = (witness: Witness): Witness => {
    const seen = new Set<string>();
    let last = witness;
    for (let next = successors.get(last.unitId); next && !seen.has(next.unitId); next = successors.get(next.unitId)) {
      seen.add(next.unitId);
      last = next;
    }
    return last;
  };
  const owners = new Map(
    milestones.flatMap((milestone) => milestone.criteria.map(({ id }) => [`${milestone.source} ${id}`, milestone])),
  );

  const rows: ProofRow[] = [];
  const current: Witness[] = [];
  for (const milestone of milestones) {
    const verdicts = new Map(currentReview(milestone)?.verdicts.map((verdict) => [verdict.id, verdict]));
    const witnesses = landed(milestone);
    const covering = Map.groupBy(
      witnesses.flatMap((witness) => witness.task.covers.map((id) => ({ id, witness }))),
      ({ id }) => id,
    );
    current.push(...witnesses.filter(({ task }) => task.covers.length === 0).map(speaker));
    for (const criterion of milestone.criteria) {
      if (owners.get(`${milestone.source} ${criterion.id}`) !== milestone) continue;
      if (criterion.removed && criterion.state === "context") continue;
      const own =
        criterion.waived === undefined ? (covering.get(criterion.id) ?? []).map(({ witness }) => speaker(witness)) : [];
      const verdict = verdicts.get(criterion.id);
      const status = wasImportedFinished(milestone) ? "imported" : statusOf(criterion, verdict, own);
      rows.push({
        milestoneId: milestone.id,
        criterion,
        status,
        evidence: criterion.waived ?? verdict?.evidence ?? "",
        witnesses: own,
      });
      current.push(...own);
    }
  }
  const byUnit = new Map(current.filter(({ task }) => task.check !== "").map((witness) => [witness.unitId, witness]));
  return { rows, current: [...byUnit.values()] };
}

/** Whether a declaration names this path, check or unit. */
export const declares = (supersedes: Supersession[], name: string): boolean =>
  supersedes.some(
    ({ what }) =>
      what.trim() === name || what.split(/[\s,:;`'"()]+/).some((word) => word.replace(/^\.\//, "") === name),
  );

/** The earlier tasks whose checks a report retires: by id, by command, or by a declared test file that it deleted. */
export function replacedUnits(
  milestoneId: string,
  earlier: Witness[],
  supersedes: Supersession[],
  deleted: string[],
): string[] {
  const gone = deleted.filter((path) => declares(supersedes, path));
  const named = earlier.filter(({ unitId, task }) => {
    const names = [unitId, task.check, ...(unitId.startsWith(`${milestoneId}/`) ? [task.id] : [])];
    return names.some((name) => declares(supersedes, name)) || gone.some((path) => task.check.includes(path));
  });
  return unique(named.map(({ unitId }) => unitId));
}

/** What workers changed about tests and checks, for the reviewer and the user to see. */
export const declaredChanges = (tasks: Task[]): string[] =>
  tasks
    .filter(({ status }) => status === "landed")
    .flatMap(({ id, report, plannedCheck, check }) => [
      ...(report?.supersedes ?? []).map(({ what, why }) => `${id} changed ${what}: ${why}`),
      ...(plannedCheck ? [`${id} corrected its check from \`${plannedCheck}\` to \`${check}\``] : []),
    ]);
