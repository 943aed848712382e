/** Takes a project's jobs from the queue until it is stopped. It keeps nothing that a run depends on. */

import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Job as Claim } from "pg-boss";
import { Models, PiRunner } from "../agent/pi-runner.ts";
import { Checker } from "../checks/checker.ts";
import { Commands } from "../checks/commands.ts";
import { readText } from "../config/paths.ts";
import { taskUnit } from "../core/ids.ts";
import { isUnfinished } from "../core/queue.ts";
import { Halt, type Stop, UserError } from "../core/stops.ts";
import { firstLine, messageOf, plural } from "../core/text.ts";
import type { Crew } from "../engine/crew.ts";
import { LOCAL } from "../engine/local.ts";
import { type Run, taskOf } from "../engine/run.ts";
import { asHalt } from "../engine/supervisor.ts";
import { heldWorktrees } from "../engine/workshop.ts";
import { Pool } from "../git/pool.ts";
import { requireProject } from "../git/project.ts";
import { attemptRefs } from "../git/refs.ts";
import { RunHooks } from "../hooks/run-hooks.ts";
import { Notes } from "../memory/notes.ts";
import { Store } from "../store/store.ts";
import { transcriptFile } from "../store/transcripts.ts";
import { kitsAt } from "../tools/kits.ts";
import { ViewWriter } from "../views/writer.ts";
import { Line } from "./line.ts";
import { type Packed, Queue, unpack } from "./queue.ts";
import { fetch, jobRef, projectIdentity, push } from "./refs.ts";
import { additions, type Outcome, seed } from "./replica.ts";
import { setAside, taskStep, treeStep } from "./steps.ts";
import { type Job, type Result, sharedPreferences, type TaskStep, type TreeStep } from "./wire.ts";

/** Lets git fetch only what is new since the last job. */
const FETCHED = "refs/gsd/fleet/fetched";

type Done = Pick<Result, "value" | "stop">;

async function onTask(run: Run, job: Job, step: TaskStep, line: Line, ref: string): Promise<Done> {
  const { store, repository } = run;
  const attempt = store.attempts.resume(taskUnit(run.milestone, { id: step.taskId }), "");
  const [file, own] = [transcriptFile(store.db.stateDir, attempt), `${attemptRefs(run.id)}${attempt.id}`];
  mkdirSync(dirname(file), { recursive: true });
  if (job.transcript) writeFileSync(file, job.transcript);
  store.milestones.patch(run.id, { event: "seeded" }, { replan: undefined });
  if (step.lane === "work") await repository.deleteRefs([own]);
  const stop = await line
    .during(attempt, () => taskStep(run, step))
    .then(
      () => undefined,
      (error) => stopOf(run, error),
    );
  await setAside(run, step.taskId, own);
  await line.finish();
  const task = taskOf(run, step.taskId);
  const kept = step.lane === "work" ? await repository.resolve(own) : undefined;
  if (kept) {
    await push(run, ref, [kept], task.merged?.tree).finally(() => repository.deleteRefs([own]));
  }
  const value: Outcome = {
    ...additions(run, job.rows, attempt.id),
    task,
    kept,
    heard: line.heard,
    transcript: readText(file) ?? "",
  };
  return { value, stop };
}

async function onTree(run: Run, step: TreeStep, line: Line): Promise<Done> {
  const done = await line
    .during<Done>(undefined, async () => ({ value: await treeStep(run, step) }))
    .catch((error) => {
      run.signal.throwIfAborted();
      return { stop: stopOf(run, error) };
    });
  await line.finish();
  return done;
}

class Worker {
  readonly pool: Pool;
  readonly folder: string;
  private readonly crew: Crew;
  private readonly queue: Queue;
  private readonly runs = new Set<Run>();

  constructor(crew: Crew, queue: Queue) {
    this.crew = crew;
    this.queue = queue;
    this.folder = join(crew.project.stateDir, "jobs");
    this.pool = new Pool(crew.repository, () => heldWorktrees([...this.runs].map(({ milestone }) => milestone)));
  }

  private async openRun(job: Job, store: Store, line: Line): Promise<Run> {
    const { crew } = this;
    const { milestoneId: id, earlier } = job;
    const { signal, isWindingDown } = line;
    const preferences = { ...crew.preferences, ...sharedPreferences(job.preferences) };
    const { model = job.options.model, thinking = job.options.thinking } = crew.options;
    const options = { ...job.options, model, thinking };
    const commands = new Commands(crew.project.stateDir, store.db.stateDir, preferences, crew.sandbox, crew.secrets);
    const checker = new Checker(commands, crew.checker.slots, signal);
    const run: Run = {
      ...crew,
      id,
      earlier,
      options,
      store,
      preferences,
      commands,
      checker,
      signal,
      isWindingDown,
      runner: LOCAL,
      pool: this.pool,
      views: new ViewWriter(store.db.stateDir, store),
      get milestone() {
        return store.milestones.get(id);
      },
    };
    if (job.step.lane !== "work") return run;
    const briefing = new RunHooks(run);
    const hooks = { assign: briefing.assign.bind(briefing), watch: crew.hooks.watch.bind(crew.hooks) };
    const project = { ...crew.project, stateDir: store.db.stateDir };
    // The line ends a session before it would go over the budget, and the coordinator stops the run.
    const own = { hooks, project, bare: options.bare ?? false, kits: kitsAt, checkBudget: () => undefined };
    run.agents = await PiRunner.start(
      { ...run, ...own, onEvent: line.onEvent },
      await Models.load(preferences, options),
    );
    return run;
  }

  /** Throws where another worker should try, and pg-boss then sees to that. */
  async take(claim: Claim<Packed>): Promise<Packed> {
    const { crew, queue } = this;
    const job = unpack<Job>(claim.data);
    const { step, coordinator } = job;
    const unitId = step.lane === "tree" ? job.milestoneId : `${job.milestoneId}/${step.taskId}`;
    crew.store.note({
      event: "notice",
      unitId,
      text: { work: "Building.", check: "Checking.", tree: "Checking the project." }[step.lane],
    });
    const store = new Store(join(this.folder, crypto.randomUUID()), true);
    let run: Run | undefined;
    try {
      store.db.mask = crew.secrets.mask;
      // This clone's own notes are read first, so that they cannot later replace the coordinator's.
      await new Notes(crew.project.root, store, crew.secrets).adopt();
      seed(store, job.rows);
      const trusted = "SELECT key, value FROM facts WHERE key LIKE '%trusted%'";
      for (const { key, value } of crew.store.db.all<{ key: string; value: string }>(trusted))
        store.setFact(key, JSON.parse(value));
      await fetch(crew, jobRef(coordinator, claim.id));
      await crew.repository.attempt(["update-ref", FETCHED, store.milestones.get(job.milestoneId).tip]);
      const line = new Line(crew, queue, claim, job, store);
      run = await this.openRun(job, store, line);
      this.runs.add(run);
      const ref = jobRef(coordinator, claim.id, claim.retryCount);
      const outcome = await (step.lane === "tree" ? onTree(run, step, line) : onTask(run, job, step, line, ref));
      return queue.pack({ machine: queue.self.name, claim: claim.retryCount, ...outcome });
    } catch (error) {
      const text = await crew.secrets.redact(messageOf(error));
      crew.store.note({ event: "warning", unitId, text: `The job is given back: ${firstLine(text)}` });
      throw new Error(`${queue.self.name}: ${text}`);
    } finally {
      if (run) this.runs.delete(run);
      run?.commands.clean();
      store.db.close();
      rmSync(store.db.stateDir, { recursive: true, force: true });
    }
  }
}

/** Undefined for a step that was told to end. */
function stopOf({ signal }: Run, error: unknown): Stop | undefined {
  if (signal.aborted) return undefined;
  const halt = error instanceof UserError ? new Halt("environment", error.message) : asHalt(error);
  if (!halt) throw error;
  return halt.stop;
}

/** Jobs would take the worktrees and refs of the checkout's own work for theirs. */
export function requireFreeClone(cwd: string): void {
  const { db, milestones, attempts } = new Store(requireProject(cwd).stateDir);
  const begun = milestones.heads().find((head) => isUnfinished(head) && attempts.under(head.id).length > 0);
  db.close();
  if (begun) throw new UserError(`${begun.id} is unfinished in this checkout. Start the worker in a clone of its own.`);
}

export async function serve(
  crew: Crew,
  url: string,
  self: { name: string; jobs: number },
  onReady?: () => void,
): Promise<void> {
  const { store, supervisor, repository } = crew;
  const queue = await new Queue(crew, url, { ...self, project: await projectIdentity(crew) }).open();
  const worker = new Worker(crew, queue);
  rmSync(worker.folder, { recursive: true, force: true });
  // There is one worktree in which no model works, and so one job at a time for it.
  const lanes = [
    ["work", self.jobs],
    ["check", self.jobs],
    ["tree", 1],
  ] as const;
  for (const [lane, localConcurrency] of lanes) {
    const terms = {
      localConcurrency,
      pollingIntervalSeconds: 0.5,
      notifyPollingIntervalSeconds: 1,
      heartbeatRefreshSeconds: 2,
    };
    await queue.boss.work<Packed>(queue.nameOf(lane), terms, ([claim]) => worker.take(claim as Claim<Packed>));
  }
  store.note({
    event: "notice",
    text: `${self.name} takes ${plural(self.jobs, "task")} at once from ${queue.address}.`,
  });
  onReady?.();
  let said: string[] = [];
  for (let tick = 0; !supervisor.stop; await sleep(200)) {
    if (tick++ % 25 > 0) continue;
    void queue.troubles().then((troubles) => {
      for (const text of troubles) if (!said.includes(text) && !supervisor.stop) store.note({ event: "warning", text });
      said = troubles;
    });
  }
  await Promise.all(lanes.map(([lane]) => queue.boss.offWork(queue.nameOf(lane), { wait: true })));
  await queue.close();
  await repository.deleteRefs([FETCHED]);
  await worker.pool.drain();
}
