/** `doctor --machine`. It changes nothing but its records of free space and of alerts. */
import { existsSync, statSync } from "node:fs";
import { availableParallelism, homedir, loadavg, tmpdir, totalmem } from "node:os";
import { join } from "node:path";
import { freeBytes, machineSlots } from "../../checks/slots.ts";
import { replaceFile } from "../../config/edit.ts";
import { gsdHome, readText } from "../../config/paths.ts";
import { loadPreferences } from "../../config/preferences.ts";
import type { Preferences } from "../../config/settings/table.ts";
import { UserError } from "../../core/stops.ts";
import { duration, listed, plural } from "../../core/text.ts";
import { SILENCE } from "../../engine/idle.ts";
import { alertIfScheduled, SCHEDULED } from "../../remote/desktop.ts";
import { isLocked, runLockFile } from "../../store/lock.ts";
import { CHECKS_FACT } from "../../store/runs.ts";
import { Store } from "../../store/store.ts";
import type { Issue } from "../doctor.ts";
import { openChats } from "./chats.ts";
import { exitedContainers, knownStates, orphans } from "./probes.ts";

const GROWTH_MS = 15 * 60_000;
const STUCK_MS = 10 * 60_000;
const IDLE_MS = 4 * 3_600_000;
const CLEAN = "`gsd cleanup --machine` lists what can go.";
const QUEUE = "Run builds and tests through `gsd slot run`.";
const URGENT = /^(disk|memory|stuck)/;

const gigabytes = (count: number): string => `${count.toFixed(1)} GB`;

interface Agent {
  name: string;
  pid: number;
  isWorking: boolean;
  activeAt: number;
}

const chats = (): Agent[] =>
  openChats().map((chat) => ({ ...chat, name: chat.lane ? `The lane ${chat.lane[1]}` : `The chat in ${chat.cwd}` }));

/** A run that waits for an answer is not at work, and its own notice of silence is no sign of life. */
function runIn(stateDir: string): Agent[] {
  if (!existsSync(runLockFile(stateDir)) || !isLocked(runLockFile(stateDir))) return [];
  let store: Store | undefined;
  try {
    store = new Store(stateDir);
    const run = store.runs.live();
    const query = "SELECT at FROM journal WHERE instr(coalesce(text, ''), ?) != 1 ORDER BY id DESC LIMIT 1";
    const last = store.db.get<{ at: number }>(query, SILENCE);
    if (!run || !last) return [];
    const isBusy = store.attempts.open().length > 0 || Boolean(store.fact<string[]>(CHECKS_FACT)?.length);
    const isWorking = isBusy && store.questions.open().length === 0;
    const name = `The run in ${stateDir.replace(/\/\.git\/gsd$/, "")}`;
    return [{ name, pid: run.pid, isWorking, activeAt: last.at }];
  } catch (error) {
    // A store that is damaged or newer is for its own project's doctor.
    if (error instanceof UserError) return [];
    throw error;
  } finally {
    store?.db.close();
  }
}

const warning = (code: string, message: string): Issue => ({ severity: "warning", code, message });

function* ofDisks(cwd: string, preferences: Preferences): Generator<Issue> {
  const file = join(gsdHome(), "disk-samples");
  const samples = (readText(file)?.split("\n") ?? [])
    .map((line) => line.split(" ").map(Number))
    .filter(([at = 0]) => Date.now() - at < GROWTH_MS);
  for (const [device, path] of new Map([tmpdir(), cwd, homedir()].map((each) => [statSync(each).dev, each]))) {
    const free = freeBytes(path) / 2 ** 30;
    const low = warning("disk", `The disk that holds ${path} has ${gigabytes(free)} left. ${CLEAN}`);
    if (free < preferences["machine.disk_floor_gb"]) yield { ...low, severity: "error" };
    else if (free < preferences["machine.disk_warn_gb"]) yield low;
    const drop = Math.max(0, ...samples.map(([, own, was = 0]) => (own === device ? was - free : 0)));
    const loss = `The disk that holds ${path} has lost ${gigabytes(drop)} within ${GROWTH_MS / 60_000} minutes.`;
    if (drop >= preferences["machine.disk_drop_gb"]) yield warning("disk-growth", loss);
    samples.push([Date.now(), device, free]);
  }
  replaceFile(file, samples.map((sample) => sample.join(" ")).join("\n"));
}

function* ofProcesses(cwd: string): Generator<Issue> {
  const [cores, [, load = 0], slots] = [availableParallelism(), loadavg(), machineSlots().count];
  const memory = process.availableMemory() / 2 ** 30;
  if (load > 2 * cores) yield warning("load", `The load is ${load.toFixed(1)} on ${plural(cores, "core")}. ${QUEUE}`);
  if (slots > cores) yield warning("slots", `GSD_SLOTS is ${slots}, on ${plural(cores, "core")}. Lower it.`);
  if (memory < Math.min(totalmem() / 2 ** 30 / 20, 1))
    yield warning("memory", `${gigabytes(memory)} of memory are free. ${QUEUE}`);
  for (const { name, pid, isWorking, activeAt } of [...chats(), ...knownStates(cwd).flatMap(runIn)]) {
    const [who, quiet] = [`${name} (pid ${pid})`, Date.now() - activeAt];
    if (isWorking && quiet > STUCK_MS) yield warning("stuck", `${who} is at work, but silent for ${duration(quiet)}.`);
    if (!isWorking && quiet > IDLE_MS)
      yield { severity: "info", code: "idle", message: `${who} has been idle for ${duration(quiet)}.` };
  }
  const left = orphans().map(({ pid, name }) => `${name} (pid ${pid})`);
  if (left.length > 0) yield warning("orphans", `Left running by a gsd that has ended: ${listed(left)}. ${CLEAN}`);
  const exited = exitedContainers([]).length;
  if (exited > 0)
    yield {
      severity: "info",
      code: "containers",
      message: `Docker has ${plural(exited, "exited container")}. ${CLEAN}`,
    };
}

/** What cannot wait is told once, and again only after it has passed or got worse. */
async function alertTo(issues: Issue[], preferences: Preferences): Promise<void> {
  const file = join(gsdHome(), "machine-alerts");
  const told = readText(file)?.split("\n") ?? [];
  const urgent = new Map(
    issues.filter(({ code }) => URGENT.test(code)).map((issue) => [`${issue.severity} ${issue.code}`, issue]),
  );
  replaceFile(file, [...urgent.keys()].join("\n"));
  for (const [key, { message }] of urgent) if (!told.includes(key)) await alertIfScheduled(preferences, message);
}

export async function examineMachine(cwd: string): Promise<Issue[]> {
  const preferences = loadPreferences(undefined).values;
  const issues = [...ofDisks(cwd, preferences), ...ofProcesses(cwd)];
  if (process.env[SCHEDULED]) await alertTo(issues, preferences);
  return issues;
}
