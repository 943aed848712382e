/** Opens all that it takes to put models to work in a project, and closes it again. */

import type { Services } from "../agent/pi-runner.ts";
import type { SessionRunner } from "../agent/runner.ts";
import type { Site } from "../agent/toolbox.ts";
import { requireDiskSpace } from "../checks/slots.ts";
import { loadPreferences } from "../config/preferences.ts";
import type { Preferences } from "../config/settings/table.ts";
import { UserError } from "../core/stops.ts";
import { clearDeadRefLocks } from "../git/advance.ts";
import { Git } from "../git/git.ts";
import { endGitCalls } from "../git/launcher.ts";
import { findProject, requireProject } from "../git/project.ts";
import { runLockFile, tryLock } from "../store/lock.ts";
import { CHECKS_FACT, type RunOptions } from "../store/runs.ts";
import { Store } from "../store/store.ts";
import { LOCAL } from "./local.ts";
import type { Asker } from "./loop.ts";
import { requireTools } from "./prerequisites.ts";
import type { AttemptRunner } from "./runner.ts";
import { Supervisor } from "./supervisor.ts";
import { closeWorkshop, openWorkshop, type Workshop } from "./workshop.ts";

/** A killed run's lock takes a moment to go. */
const LOCK_WAIT_MS = 1500;

/** After a stop, git gets this long to finish what it is doing. */
const GIT_GRACE_MS = 3000;

export interface Invocation {
  cwd: string;
  options: RunOptions;
  signal: AbortSignal;
  ask?: Asker;
  onEvent?: Services["onEvent"];
  /** Called before anything is journalled. The returned function is called after the last entry. */
  onOpen?(store: Store): () => void;
  /** What was asked for is stored, so a restart needs nothing but the store. */
  onAimed?(): void;
  /** Secrets that came with the invocation. */
  secrets?: Record<string, string>;
  /** Where attempts run, if not on this machine. */
  openRunner?(crew: Crew): Promise<AttemptRunner | undefined>;
}

export interface Terms {
  /** Make the folder a git repository if it is in none. */
  mayInit?: boolean;
  /** Take no run lock, and so work beside a live run. Such work must not touch worktrees or refs. */
  isAside?: boolean;
  /** Load no model, and give no `agents`. */
  noModel?: boolean;
  /** Settings that beat the preferences. */
  overrides?: Partial<Preferences>;
}

export interface Crew extends Workshop {
  /** Budgets are checked against these as they are at the time. */
  options: RunOptions;
  supervisor: Supervisor;
  /** Absent in a run that may not use a model. */
  agents: SessionRunner | undefined;
  runner: AttemptRunner;
  /** When the last run died, if it did. */
  crashedAt: number | undefined;
  /** A crew for one milestone of a parallel run. `checkCeiling` throws when no more may be spent. */
  hire(own: Pick<Crew, "supervisor" | "options" | "preferences">, checkCeiling: () => void): Promise<Crew>;
}

export async function withCrew<T>(invocation: Invocation, terms: Terms, job: (crew: Crew) => Promise<T>): Promise<T> {
  const { cwd, options } = invocation;
  const found = terms.mayInit ? findProject(cwd) : requireProject(cwd);
  const loaded = loadPreferences(options.bare ? undefined : (found?.root ?? cwd));
  Object.assign(loaded.values, terms.overrides);
  // Pi is the slowest thing to load, and `deliver` needs none of it.
  const pi = options.mode === "deliver" || terms.noModel ? undefined : await import("../agent/pi-runner.ts");
  const models = await pi?.Models.load(loaded.values, options);
  if (!terms.noModel) requireTools(cwd);
  if (!found) await new Git(cwd).run(["init", "-q"]);
  const project = found ?? requireProject(cwd);
  requireDiskSpace(project.commonDir);
  const unlock = terms.isAside ? () => undefined : tryLock(runLockFile(project.stateDir), LOCK_WAIT_MS);
  const store = new Store(project.stateDir, unlock !== undefined);
  const previous = store.runs.last();
  if (!unlock) {
    throw new UserError(
      `gsd is already running in this project (process ${previous?.pid}). Watch it with \`gsd status --follow\`, or end it with \`gsd stop\`.`,
    );
  }

  const crashedAt = !terms.isAside && previous?.endedAt === null ? store.lastActivity() : undefined;
  const supervisor = new Supervisor(store, loaded.values, invocation.signal);
  const { signal } = supervisor;
  const workshop = await openWorkshop(project, store, loaded, terms.isAside ? `aside-${process.pid}` : "run", signal);
  for (const [name, value] of Object.entries(invocation.secrets ?? {})) {
    workshop.secrets.add(value, `the value of ${name}`);
  }
  if (!terms.isAside) {
    if (crashedAt) store.forgetFacts(CHECKS_FACT);
    workshop.checker.onChange = (running) => {
      try {
        store.setFact(CHECKS_FACT, running);
      } catch (error) {
        supervisor.onError(error);
      }
    };
  }
  const detach = invocation.onOpen?.(store);
  const watch = setInterval(supervisor.pollControl, 200);
  signal.addEventListener("abort", () => setTimeout(endGitCalls, GIT_GRACE_MS).unref());
  try {
    if (!found) store.note({ event: "notice", text: `Made ${project.root} a git repository.` });
    for (const text of loaded.warnings) store.note({ event: "warning", text });
    if (crashedAt) await clearDeadRefLocks(project);
    const hire: Crew["hire"] = async (own, checkCeiling) => {
      const parts = { ...own, signal: own.supervisor.signal, checker: crew.checker.within(own.supervisor.signal) };
      const checkBudget = (): void => {
        own.supervisor.checkBudget(own.options);
        checkCeiling();
      };
      const agents = await pi?.PiRunner.start(
        { ...services, ...parts, checkBudget },
        await pi.Models.load(own.preferences, own.options),
      );
      return { ...crew, ...parts, agents };
    };
    const crew: Crew = { ...workshop, options, supervisor, crashedAt, agents: undefined, runner: LOCAL, hire };
    const checkBudget = (): void => supervisor.checkBudget(crew.options);
    const services = {
      ...workshop,
      bare: options.bare ?? false,
      checkBudget,
      kits: async (site: Site) => (await import("../tools/kits.ts")).kitsAt(site),
      onEvent: invocation.onEvent,
    };
    crew.agents = pi && models && (await pi.PiRunner.start(services, models));
    await workshop.hooks.start(supervisor.onError, { bare: options.bare, isAside: terms.isAside });
    crew.runner = (await invocation.openRunner?.(crew)) ?? LOCAL;
    return await job(crew).finally(() => crew.runner.close?.());
  } finally {
    clearInterval(watch);
    await workshop.hooks.end();
    detach?.();
    await closeWorkshop(workshop);
    store.db.close();
    unlock();
  }
}
