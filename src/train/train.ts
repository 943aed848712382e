/** A train: a branch into which others are merged, so that they are checked and reviewed as one. */

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { LABELS } from "../core/publishing.ts";
import { UserError } from "../core/stops.ts";
import type { Store } from "../store/store.ts";

export type Label = (typeof LABELS)[number];

export interface Car {
  /** A branch, or `#12`. */
  name: string;
  branch: string;
  title: string;
  pull?: number;
  /** The commit that was folded in. Absent while it is only planned. */
  head?: string;
  label?: Label;
  eta?: string;
}

export interface Train {
  branch: string;
  /** As git knows it here, such as `origin/main`. */
  base: string;
  path: string;
  state: "open" | "released" | "abandoned";
  cars: Car[];
  pull?: number;
  shippedHead?: string;
}

const UNITS = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

export const trainsOf = (store: Store): Train[] => store.fact("trains") ?? [];

export const openTrains = (store: Store): Train[] => trainsOf(store).filter(({ state }) => state === "open");

/** The branches that the push guard holds back, one on a line. It is a plain file, so that the guard needs no gsd. */
export const guardList = (stateDir: string): string => join(stateDir, "train-branches");

export function saveTrain(store: Store, train: Train): void {
  store.setFact("trains", [...trainsOf(store).filter(({ branch }) => branch !== train.branch), train]);
  const guarded = openTrains(store).flatMap(({ cars }) =>
    cars.flatMap(({ branch }) => (branch ? `refs/heads/${branch}\n` : [])),
  );
  writeFileSync(guardList(store.db.stateDir), guarded.join(""));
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

export function millisecondsOf(text: string): number {
  const [, amount, unit] = /^\+?(\d{1,6}(?:\.\d+)?)([smhd])$/.exec(text) ?? [];
  if (!Number(amount)) throw new UserError(`"${text}" is not a length of time. Give one such as 90m, 2h or 1d.`);
  return Number(amount) * UNITS[unit as keyof typeof UNITS];
}

export function etaOf(text: string): string {
  const isZoned = /^\d{4}-[\d-]+T[\d:.]+(Z|[+-]\d\d:\d\d)$/.test(text);
  const time = text.startsWith("+") ? Date.now() + millisecondsOf(text) : isZoned && Date.parse(text);
  if (!time) throw new UserError(`"${text}" is not a time. Give +90m, or one with its zone: 2030-01-31T17:00:00Z.`);
  return new Date(time).toISOString();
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
