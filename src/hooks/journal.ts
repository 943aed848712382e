/** The events that a run's journal already tells of. Hooks only observe these, so the run does not wait for them. */
import { headOf } from "../core/ids.ts";
import { decide, type Policy } from "../core/schedule.ts";
import { dollars } from "../core/text.ts";
import type { Repository } from "../git/repository.ts";
import type { JournalEntry } from "../store/database.ts";
import type { Store } from "../store/store.ts";
import type { Dispatcher } from "./dispatch.ts";

const THRESHOLDS = [1, 0.9, 0.8, 0.75];

export interface Watch {
  store: Store;
  repository: Repository;
  dispatcher: Dispatcher;
  ceiling: number | undefined;
  onBudget(action: string, cause: string): void;
}

type Job = () => Promise<unknown>;

/** The limit that holds for a unit: the run's `--budget` on its milestone, else the project's ceiling. */
function budgetOf(store: Store, ceiling: number | undefined, unitId: string) {
  const budget = store.runs.last()?.options.budget;
  const limit = budget ?? ceiling;
  const scope = budget === undefined ? undefined : headOf(unitId);
  return { limit, scope, name: `budget hook ${scope ?? "project"} ${limit}` };
}

/** A downgrade outlasts the run that got it, as no threshold fires twice. A new limit lifts it. */
export const isDowngraded = (store: Store, ceiling: number | undefined, unitId: string): boolean =>
  store.fact(`${budgetOf(store, ceiling, unitId).name} downgraded`) === true;

function budgetJob({ store, dispatcher, ceiling, onBudget }: Watch, unitId: string): Job | undefined {
  const { limit, scope, name } = budgetOf(store, ceiling, unitId);
  if (!limit || !dispatcher.has("BudgetThreshold")) return undefined;
  const spent = store.attempts.spend(scope).charge;
  const threshold = THRESHOLDS.find((share) => spent >= share * limit);
  const key = `${name} ${threshold}`;
  if (!threshold) return undefined;
  return async () => {
    if (store.fact(key)) return;
    store.setFact(key, true);
    const payload = { fraction: spent / limit, spent, limit, currency: "USD" } as const;
    const { action } = await dispatcher.fire("BudgetThreshold", payload);
    if (action === "downgrade") store.setFact(`${name} downgraded`, true);
    if (action)
      onBudget(action, `A BudgetThreshold hook asked to ${action} at ${dollars(spent)} of ${dollars(limit)}.`);
  };
}

/** What the store holds is read at once, as it will have moved on by the time that the job runs. */
function jobFor(watch: Watch, { event, unitId, text }: JournalEntry): Job | undefined {
  const { store, dispatcher, repository } = watch;
  const id = unitId ?? "";
  const [, status] = /^attempt-(accepted|failed|withdrawn)$/.exec(event) ?? [];
  if (event === "turn") return budgetJob(watch, id);
  if (event === "unit-started" || status) {
    const own = store.attempts.under(id).filter((attempt) => attempt.unitId === id);
    const attempt = status ? own.toSorted((a, b) => (a.endedAt ?? 0) - (b.endedAt ?? 0)).at(-1) : own.at(-1);
    const unit = { unitType: attempt?.type ?? "", unitId: id };
    const end = { ...unit, status: status as "accepted", cost: attempt?.cost ?? 0 };
    return () => (status ? dispatcher.fire("PostUnit", end) : dispatcher.fire("PreUnit", unit));
  }
  if (event === "question-asked" || event === "attention") {
    const kind = event === "attention" ? event : "question";
    return () => dispatcher.fire("Notification", { kind, message: text ?? "", unitId });
  }
  if (/^(part-)?delivered$/.test(event) && store.milestones.heads().some((head) => head.id === id)) {
    const { commit, start } = store.milestones.get(id);
    const sha = event === "delivered" ? commit : start;
    return async () => {
      if (sha && text?.includes(sha.slice(0, 7)) && dispatcher.has("PostCommit")) {
        const files = (await repository.changes(`${sha}^`, sha)).map(({ path }) => path);
        await dispatcher.fire("PostCommit", { sha, message: await repository.messageOf(sha), files });
      }
      if (event === "delivered") await dispatcher.fire("PostMilestone", { milestoneId: id });
    };
  }
  if (event === "milestone-opened") return () => dispatcher.fire("PreMilestone", { milestoneId: id });
  if (event !== "run-ended") return undefined;
  const run = store.runs.last();
  const milestoneId = run?.options.rushId ?? run?.options.milestoneId;
  const policy = store.fact<{ policy: Policy }>("planning basis")?.policy;
  const stop =
    run?.outcome ?? (milestoneId && policy ? decide(store.state(milestoneId), [], policy).stops[0] : undefined);
  return async () => {
    if (stop && stop.kind !== "cancelled")
      await dispatcher.fire("Blocked", { reason: stop.cause, command: stop.command });
    await dispatcher.fire("Stop", { reason: stop?.kind ?? "completed" });
  };
}

/** Fires events in the journal's order. The returned function waits for the last. */
export function watchJournal(watch: Watch, onError: (error: unknown) => void): () => Promise<unknown> {
  const { store, dispatcher } = watch;
  let seen = store.journalEnd();
  let queue: Promise<unknown> = Promise.resolve();
  const unsubscribe = store.db.subscribe(() => {
    for (const entry of store.db.all<JournalEntry>("SELECT * FROM journal WHERE id > ? ORDER BY id", seen)) {
      const { id, event, text, unitId } = entry;
      seen = id;
      // What hooks say of themselves is no event, or a failing one would never be done.
      const line =
        text &&
        event !== "warning" &&
        (() => dispatcher.fire("Progress", { event, message: text, unitId: unitId ?? undefined }));
      for (const job of [line, jobFor(watch, entry)]) if (job) queue = queue.then(job).catch(onError);
    }
  });
  return () => {
    unsubscribe();
    return queue;
  };
}
