/** A run from its first check of the input to its last record. */
import type { Services } from "../agent/pi-runner.ts";
import type { AttemptRunner } from "../agent/runner.ts";
import { requireDiskSpace } from "../checks/slots.ts";
import { loadPreferences } from "../config/preferences.ts";
import { type Stop, UserError } from "../core/stops.ts";
import { clearDeadRefLocks } from "../git/advance.ts";
import { endGitCalls, Git } from "../git/git.ts";
import { findProject, type Project, requireProject } from "../git/project.ts";
import { runLockFile, tryLock } from "../store/lock.ts";
import type { RunOptions } from "../store/runs.ts";
import { Store } from "../store/store.ts";
import { ViewWriter } from "../views/writer.ts";
import { deliveredOn } from "./committed.ts";
import { intake, type Request } from "./intake.ts";
import type { Asker } from "./loop.ts";
import { runMilestone } from "./milestone.ts";
import { requireTools } from "./prerequisites.ts";
import type { Run } from "./run.ts";
import { Supervisor } from "./supervisor.ts";
import { closeWorkshop, openPool, openWorkshop } from "./workshop.ts";

/** A killed run's lock takes a moment to go. */
const LOCK_WAIT_MS = 1500;

/** After a stop, git gets this long to finish what it is doing. */
const GIT_GRACE_MS = 3000;

export interface Invocation {
  cwd: string;
  /** Absent where stored work is continued. */
  request?: Request;
  options: RunOptions;
  signal: AbortSignal;
  ask?: Asker;
  onEvent?: Services["onEvent"];
  /** Called before anything is journalled. The returned function is called after the last entry. */
  onOpen?(store: Store): () => void;
  /** The milestone is stored, so a restart needs nothing but the store. */
  onAimed?(): void;
  /** Secrets that came with the invocation. */
  secrets?: Record<string, string>;
}

export interface Outcome {
  project: Project;
  milestoneId: string | undefined;
  /** Why the run ended short of its goal. Empty where it did not. */
  stops: Stop[];
}

export async function runEngine(invocation: Invocation): Promise<Outcome> {
  const { cwd, request } = invocation;
  let { options } = invocation;
  const found = request ? findProject(cwd) : requireProject(cwd);
  const loaded = loadPreferences(options.bare ? undefined : (found?.root ?? cwd));
  // Pi is the slowest thing to load, and `deliver` needs none of it.
  const pi = options.mode === "deliver" ? undefined : await import("../agent/pi-runner.ts");
  const models = await pi?.Models.load(loaded.values, options);
  requireTools(cwd);
  if (!found) await new Git(cwd).run(["init", "-q"]);
  const project = found ?? requireProject(cwd);
  requireDiskSpace(project.commonDir);
  const unlock = tryLock(runLockFile(project.stateDir), LOCK_WAIT_MS);
  const store = new Store(project.stateDir, unlock !== undefined);
  const previous = store.runs.last();
  if (!unlock) {
    throw new UserError(
      `gsd is already running in this project (process ${previous?.pid}). Watch it with \`gsd status --follow\`, or end it with \`gsd stop\`.`,
    );
  }

  const crashedAt = previous?.endedAt === null ? store.lastActivity() : undefined;
  const supervisor = new Supervisor(store, loaded.values, invocation.signal);
  const { signal } = supervisor;
  const workshop = await openWorkshop(project, store, loaded, "run", signal);
  for (const [name, value] of Object.entries(invocation.secrets ?? {})) {
    workshop.secrets.add(value, `the value of ${name}`);
  }
  const detach = invocation.onOpen?.(store);
  const pool = openPool(workshop.repository, store);
  const openIds = (): string[] =>
    store.milestones
      .heads()
      .filter(({ status }) => status === "open")
      // A blocked quick task must not hold up the milestones.
      .sort((a, b) => b.kind.localeCompare(a.kind))
      .map(({ id }) => id);
  let runId: number | undefined;
  let stops: Stop[] = [];
  const watch = setInterval(() => runId && supervisor.pollControl(), 200);
  signal.addEventListener("abort", () => setTimeout(endGitCalls, GIT_GRACE_MS).unref());
  try {
    if (!found) store.note({ event: "notice", text: `Made ${project.root} a git repository.` });
    for (const text of loaded.warnings) store.note({ event: "warning", text });
    if (crashedAt) await clearDeadRefLocks(project);
    const named = request ? await intake(workshop, request) : options.milestoneId;
    options = { ...options, milestoneId: named };
    runId = store.runs.begin(options);
    invocation.onAimed?.();
    const checkBudget = (): void => supervisor.checkBudget(options);
    const services = { ...workshop, bare: options.bare ?? false, checkBudget, onEvent: invocation.onEvent };
    const agents: AttemptRunner | undefined = pi && models && (await pi.PiRunner.start(services, models));
    const views = new ViewWriter(project.root, store);
    for (const id of named ? [named] : openIds()) {
      options = { ...options, milestoneId: id };
      store.runs.aim(runId, options);
      if (store.milestones.get(id).status === "delivered") break;
      const earlier = await deliveredOn(workshop.repository, store, store.milestones.get(id).start);
      const run: Run = {
        ...workshop,
        ...{ id, earlier, options, pool, views, agents, isWindingDown: supervisor.isWindingDown },
        get milestone() {
          return store.milestones.get(id);
        },
      };
      stops = await runMilestone(run, supervisor, invocation.ask, crashedAt);
      if (run.milestone.status === "open" || supervisor.stop || options.mode !== "auto") break;
    }
    const halted = stops.length > 0 ? supervisor.stop : undefined;
    try {
      store.runs.end(runId, halted);
      if (openIds().length === 0) await pool.drain();
      store.db.backUp();
    } catch (error) {
      // On a full disk there may be no room even to record that.
      if (halted?.kind !== "disk") throw error;
    }
    return { project, milestoneId: options.milestoneId, stops };
  } finally {
    clearInterval(watch);
    detach?.();
    await closeWorkshop(workshop);
    store.db.close();
    unlock();
  }
}
