/** A train: a branch into which others are merged, so that they are checked and reviewed as one. */

import { LABELS } from "../core/publishing.ts";
import { UserError } from "../core/stops.ts";
import { type Label, openTrains, type Train, trainsOf } from "../ship/trains.ts";
import type { Store } from "../store/store.ts";
import { writeGuard } from "./guard.ts";

export function saveTrain(store: Store, train: Train): void {
  store.setFact("trains", [...trainsOf(store).filter(({ branch }) => branch !== train.branch), train]);
  const cars = openTrains(store).flatMap((open) => open.cars);
  writeGuard(
    store.db.stateDir,
    cars.flatMap(({ branch }) => branch || []),
  );
}

export function openTrain(store: Store, named: string | undefined): Train {
  const open = openTrains(store).filter(({ branch }) => !named || branch === named);
  const [train] = open;
  if (!train)
    throw new UserError(`No train ${named ? `${named} ` : ""}is open. Start one with \`gsd train init <branch>\`.`);
  if (open.length > 1)
    throw new UserError(`Choose a train with --train: ${open.map(({ branch }) => branch).join(", ")}.`);
  return train;
}

/** The highest label. That nothing is released can only be said where every one says so. */
export function highestLabel(labels: (string | undefined)[]): Label | undefined {
  const label = LABELS.find((each) => labels.includes(each));
  return label === "no-release" && labels.includes(undefined) ? undefined : label;
}

/** What a conventional commit asks for. */
export function labelOfCommit(message: string): Label | undefined {
  const [, type, bang] =
    /^(feat|fix|perf|revert|refactor|docs|test|chore|ci|build|style)(?:\([^)]*\))?(!)?: /.exec(message) ?? [];
  if (bang || /^BREAKING[ -]CHANGE: /m.test(message)) return "major";
  if (!type) return undefined;
  return type === "feat" ? "minor" : /fix|perf|revert/.test(type) ? "patch" : "no-release";
}

/** Waiting pays only for what will be ready before a gate that starts now would end. */
export function adviceFor({ cars }: Train, gateMs: number | undefined, now: number): string {
  const expected = cars.filter(({ head, eta }) => !head && eta);
  if (expected.length > 0 && gateMs === undefined) return "unknown";
  const due = expected.filter(({ eta = "" }) => Date.parse(eta) <= now + (gateMs ?? 0));
  return due.length > 0 ? `hold for ${due.map(({ name }) => name).join(", ")}` : "go";
}
