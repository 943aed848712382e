/** Reruns the proof on the checkout as it is. It reads the committed views, so it works in any clone. */
import { existsSync } from "node:fs";
import { join } from "node:path";
import { type CheckResult, describeResult, holds } from "../checks/checker.ts";
import { topOf } from "../config/paths.ts";
import { loadPreferences } from "../config/preferences.ts";
import type { Baseline } from "../core/model.ts";
import { UserError } from "../core/stops.ts";
import { unique } from "../core/text.ts";
import { type CriterionStatus, proofTable } from "../core/verdicts.ts";
import type { Project } from "../git/project.ts";
import { Store } from "../store/store.ts";
import { memberPaths, toolchainOf } from "./children.ts";
import { commitsByUnit, committedMilestones, deliveredOn } from "./committed.ts";
import { takeInFiles } from "./files/sync.ts";
import { closeWorkshop, openWorkshop, type Workshop } from "./workshop.ts";

export interface VerifiedCriterion {
  milestoneId: string;
  id: string;
  text: string;
  status: CriterionStatus;
  checks: string[];
  /** The commit that brought the work, where this history has it. */
  commit: string | null;
}

export interface Verification {
  ok: boolean;
  criteria: VerifiedCriterion[];
  /** What each failing check printed. */
  failures: string[];
}

async function verifyIn(workshop: Workshop): Promise<Verification> {
  const { project, store, repository, preferences, checker } = workshop;
  const head = await repository.resolve("HEAD");
  const committed = head ? await committedMilestones(repository, head) : [];
  const commits = head ? await commitsByUnit(repository, head) : new Map<string, string>();
  // A project that keeps its views out of git has its proof in the store alone.
  const uncommitted = (head ? await deliveredOn(repository, store, head) : []).filter(
    ({ id }) => !committed.some((other) => other.id === id),
  );
  const milestones = [...committed, ...uncommitted].sort((a, b) => a.id.localeCompare(b.id, "en", { numeric: true }));
  const last = milestones.findLast(({ kind }) => kind === "spec");
  if (!last) {
    throw new UserError(
      "There is nothing to verify: no milestone has been delivered to this branch. Build one with `gsd auto <spec>`.",
    );
  }

  const found = toolchainOf(workshop, project.root);
  const places = [
    topOf(project.root, project.folder),
    ...[".", ...memberPaths(workshop)].map((path) => join(project.root, path)),
  ];
  const isInstalled = places.some((place) =>
    ["node_modules", ".venv"].some((folder) => existsSync(join(place, folder))),
  );
  const setup = preferences.setup_command ?? last.setup ?? found.setup;
  if (setup && !isInstalled) {
    const result = await checker.run(project.root, setup, "setup");
    if (result.status !== "passed") {
      throw new UserError(
        `The checkout has no dependencies, and ${describeResult(result)}\nInstall them, then verify again.`,
      );
    }
  }
  const { rows, current } = proofTable(milestones);
  const { checks: recorded, known } = last.baseline ?? { ...found, known: {} as Baseline["known"] };
  const own = preferences.verification_commands.length > 0 ? found.checks : recorded;
  const results = new Map<string, CheckResult>();
  const run = async (command: string): Promise<unknown> =>
    results.set(command, await checker.settle(project.root, command, known[command]));
  for (const command of own) await run(command);
  await Promise.all(
    unique(current.map(({ task }) => task.check))
      .filter((command) => !own.includes(command))
      .map(run),
  );
  const failing = [...results.values()].filter((result) => !holds(result, known[result.command]));

  const criteria = rows.map(
    ({ milestoneId, criterion: { id, text, removed }, status: recordedStatus, witnesses }): VerifiedCriterion => {
      const checks = unique(witnesses.map(({ task }) => task.check).filter(Boolean));
      const isBroken = failing.some(({ command }) => checks.includes(command));
      // Tests that have since been skipped or emptied prove nothing any more.
      const isHollow = recordedStatus === "proven" && checks.every((command) => results.get(command)?.passed === 0);
      const commit = commits.get(witnesses.at(-1)?.unitId ?? milestoneId) ?? commits.get(milestoneId) ?? null;
      return {
        milestoneId,
        id,
        text: removed ? `No longer: ${text}` : text,
        status: isBroken || isHollow ? "unmet" : recordedStatus,
        checks,
        commit,
      };
    },
  );
  return {
    ok: failing.length === 0 && criteria.every(({ status }) => status !== "unmet"),
    criteria,
    failures: failing.map(describeResult),
  };
}

export async function verify(project: Project, signal: AbortSignal): Promise<Verification> {
  const store = new Store(project.stateDir);
  const workshop = await openWorkshop(project, store, loadPreferences(project.root), `verify ${process.pid}`, signal);
  try {
    await takeInFiles(workshop);
    return await verifyIn(workshop);
  } finally {
    await closeWorkshop(workshop);
    store.db.close();
  }
}
