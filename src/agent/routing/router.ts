/** Chooses an attempt's models from its task, earlier outcomes and the budget. */

import { CAPS } from "../../core/caps.ts";
import { headOf, tailOf } from "../../core/ids.ts";
import type { Failures } from "../../core/model.ts";
import { classify, learned, needOf, type Tier, tierFor } from "../../core/routing.ts";
import { dollars } from "../../core/text.ts";
import type { Attempt } from "../../store/attempts.ts";
import type { Routes } from "../models.ts";
import type { PiRunner, Services } from "../pi-runner.ts";
import type { Assignment } from "../runner.ts";

/** An average of fewer attempts says nothing. */
const ENOUGH = 3;

const failuresOf = ({ store }: Services, { type, unitId }: Attempt): Failures =>
  store.attempts.failuresOf({ type, id: unitId }) ?? { count: 0, last: "" };

function spentShare({ store, preferences }: Services): number {
  const budget = store.attempts.budget(preferences.budget_ceiling, store.runs.last()?.options);
  return budget?.limit && preferences["dynamic_routing.budget_pressure"] ? budget.charge / budget.limit : 0;
}

/** An attempt keeps the tier that it started on, and with it the provider's cache. */
export function routesOf({ models, services }: PiRunner, { attempt, stage, model, isRetry }: Assignment): Routes {
  if (model || !models.isRouting) return models.routesFor(stage, model);
  const { store, preferences } = services;
  const { type, unitId } = attempt;
  const failures =
    isRetry && preferences["dynamic_routing.escalate_on_failure"] ? failuresOf(services, attempt).count : 0;
  const task = type === "execute-task" ? store.milestones.task(headOf(unitId), tailOf(unitId)) : undefined;
  const routesAt = (tier: Tier): Routes => models.routesAt(stage, tier, needOf(stage, task, failures), failures > 0);
  const isHook = /\bhook\b/.test(type) && preferences["dynamic_routing.hooks"];
  if (isHook) return routesAt(tierFor("light", failures, 0));
  if (!task) return failures > 0 ? routesAt("heavy") : models.routesFor(stage);

  const kept = store.routings.tierOf(attempt.id);
  if (kept) return routesAt(kept);
  const size = classify(task);
  const pattern = `${task.kind} ${size}`;
  const [start, spent] = [learned(size, store.routings.precedents(pattern)), spentShare(services)];
  let tier = tierFor(start, failures, spent);
  // Where two tiers share a model, a step from one to the other would change nothing.
  const failedOn = failures > 0 && store.attempts.under(unitId).findLast(({ outcome }) => outcome === "failed")?.model;
  if (routesAt(tier)[0].name === failedOn) tier = tierFor(start, failures + 1, spent);
  const routes = routesAt(tier);
  const reasons = [
    `a ${size} task`,
    start !== size && "going by earlier outcomes",
    failures > 0 && "after a failed attempt",
    tierFor(start, failures, 0) !== tierFor(start, failures, spent) &&
      `${Math.floor(spent * 100)}% of the budget spent`,
  ];
  const isUsual = routes[0].name === models.routesFor(stage)[0].name;
  const text = isUsual ? undefined : `On ${routes[0].name}: ${reasons.filter(Boolean).join(", ")}.`;
  store.routings.add(attempt, pattern, tier, text);
  return routes;
}

/** Why this automatic retry is not worth its price, if it is not. The attempts that `gsd retry` grants always run. */
export function spikeOf(services: Services, attempt: Attempt): string | undefined {
  const multiplier = services.preferences.unit_cost_spike_multiplier;
  if (multiplier === undefined || attempt.turns > 0) return undefined;
  const { count, last } = failuresOf(services, attempt);
  if (count === 0 || count >= CAPS.attempts) return undefined;
  const { attempts } = services.store;
  const usual = attempts.usualCharge(attempt.type);
  const own = attempts
    .under(attempt.unitId)
    .filter(({ type, unitId }) => type === attempt.type && unitId === attempt.unitId);
  const charge = own.reduce((sum, one) => sum + one.charge, 0);
  if (usual.count < ENOUGH || charge < multiplier * usual.charge || charge === 0) return undefined;
  const why = `It is not tried again unasked: it has cost ${dollars(charge)}, and the average is ${dollars(usual.charge)} (unit_cost_spike_multiplier).`;
  return last.includes("(unit_cost_spike_multiplier)") ? last : `${why}\n${last}`;
}
