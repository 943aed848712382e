/** Reads the store for what a person would want to know after a bad night. */
import { unitKey } from "../core/ids.ts";
import { clip, dollars, indent, plural } from "../core/text.ts";
import type { Store } from "../store/store.ts";

export interface Anomaly {
  kind: "crash" | "stop" | "failed-attempts" | "returns" | "cost" | "provider" | "notice";
  summary: string;
  detail?: string;
  /** A command that shows more. */
  see?: string;
}

const COST_SPIKE = 3;
const when = (at: number): string => new Date(at).toLocaleString("sv");

function* ofRuns(store: Store): Generator<Anomaly> {
  const live = store.runs.live()?.id;
  for (const { id, startedAt, endedAt, outcome } of store.runs.recent(20)) {
    if (endedAt === null && id !== live) {
      yield { kind: "crash", summary: `The run of ${when(startedAt)} was killed or crashed.`, see: "gsd logs" };
    }
    if (outcome && outcome.kind !== "paused" && outcome.kind !== "cancelled") {
      yield {
        kind: "stop",
        summary: `The run of ${when(startedAt)} stopped early (${outcome.kind}).`,
        detail: outcome.cause,
      };
    }
  }
}

function* ofAttempts(store: Store): Generator<Anomaly> {
  const attempts = store.attempts.under();
  const charges = attempts.map(({ charge }) => charge).sort((a, b) => a - b);
  const median = charges[charges.length >> 1] ?? 0;
  for (const own of Map.groupBy(attempts, ({ type, unitId }) => unitKey({ type, id: unitId })).values()) {
    const { type, unitId } = own[0] as (typeof own)[number];
    const [name, see] = [`${type} ${unitId}`, `gsd logs ${unitId}`];
    const failed = own.filter(({ outcome }) => outcome === "failed");
    const returns = own.flatMap((attempt) =>
      Object.entries(attempt.returns).map(([kind, count]) => `${count} ${kind}`),
    );
    const charge = own.reduce((sum, attempt) => sum + attempt.charge, 0);
    if (failed.length > 0) {
      yield {
        kind: "failed-attempts",
        summary: `${name}: ${plural(failed.length, "attempt")} failed.`,
        detail: clip(failed.at(-1)?.reason ?? "", 600),
        see,
      };
    } else if (returns.length > 0) {
      yield { kind: "returns", summary: `${name} was sent back or nudged: ${returns.join(", ")}.`, see };
    }
    if (attempts.length >= 5 && charge > COST_SPIKE * median) {
      yield {
        kind: "cost",
        summary: `${name} counted ${dollars(charge)} against the budget, ${(charge / median).toFixed(1)} times the median session.`,
        see,
      };
    }
  }
}

function* ofJournal(store: Store): Generator<Anomaly> {
  const entries = store.journalAfter(0);
  const faults = entries.filter(
    ({ event }) => event === "provider-fault" || event === "provider-unusable" || event === "overflow",
  );
  if (faults.length > 0) {
    yield {
      kind: "provider",
      summary: `Providers refused or failed ${plural(faults.length, "time")}.`,
      detail: `The last: ${faults.at(-1)?.text}`,
    };
  }
  for (const [text, { length }] of Map.groupBy(
    entries.filter(({ event }) => event === "notice" || event === "attention"),
    (entry) => entry.text ?? "",
  )) {
    yield { kind: "notice", summary: length > 1 ? `${text} (${length} times)` : text };
  }
}

export const findAnomalies = (store: Store): Anomaly[] => [...ofRuns(store), ...ofAttempts(store), ...ofJournal(store)];

export const describeAnomalies = (anomalies: Anomaly[]): string =>
  anomalies
    .map(({ summary, detail = "", see }) =>
      [summary, indent(detail), see && `  See: ${see}`].filter(Boolean).join("\n"),
    )
    .join("\n\n") || "Nothing unusual is on record.";
