/** `doctor --machine`. It changes nothing but its record of free space. */
import { existsSync, statSync } from "node:fs";
import { availableParallelism, homedir, loadavg, tmpdir, totalmem } from "node:os";
import { join } from "node:path";
import { freeBytes, machineSlots } from "../../checks/slots.ts";
import { replaceFile } from "../../config/edit.ts";
import { gsdHome, readText } from "../../config/paths.ts";
import { loadPreferences } from "../../config/preferences.ts";
import { UserError } from "../../core/stops.ts";
import { duration, listed, plural } from "../../core/text.ts";
import { SILENCE } from "../../engine/idle.ts";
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
    return [
      { name: `The run in ${stateDir.replace(/\/\.git\/gsd$/, "")}`, pid: run.pid, isWorking, activeAt: last.at },
    ];
  } catch (error) {
    // A store that is damaged or newer is for its own project's doctor.
    if (error instanceof UserError) return [];
    throw error;
  } finally {
    store?.db.close();
  }
}

export function examineMachine(cwd: string): Issue[] {
  const preferences = loadPreferences(undefined).values;
  const issues: Issue[] = [];
  const report = (applies: boolean, severity: Issue["severity"], code: string, message: string): unknown =>
    applies && issues.push({ severity, code, message });

  const file = join(gsdHome(), "disk-samples");
  const samples = (readText(file)?.split("\n") ?? [])
    .map((line) => line.split(" ").map(Number))
    .filter(([at = 0]) => Date.now() - at < GROWTH_MS);
  for (const [device, path] of new Map([tmpdir(), cwd, homedir()].map((each) => [statSync(each).dev, each]))) {
    const free = freeBytes(path) / 2 ** 30;
    const disk = `The disk that holds ${path}`;
    const severity = free < preferences["machine.disk_floor_gb"] ? "error" : "warning";
    const isLow = severity === "error" || free < preferences["machine.disk_warn_gb"];
    report(isLow, severity, "disk", `${disk} has ${gigabytes(free)} left. ${CLEAN}`);
    const drop = Math.max(0, ...samples.map(([, own, was = 0]) => (own === device ? was - free : 0)));
    const isFast = drop >= preferences["machine.disk_drop_gb"];
    report(
      isFast,
      "warning",
      "disk-growth",
      `${disk} has lost ${gigabytes(drop)} within ${GROWTH_MS / 60_000} minutes.`,
    );
    samples.push([Date.now(), device, free]);
  }
  replaceFile(file, samples.map((sample) => sample.join(" ")).join("\n"));

  const [cores, [, load = 0], slots] = [availableParallelism(), loadavg(), machineSlots().count];
  const memory = process.availableMemory();
  const queue = "Run builds and tests through `gsd slot run`.";
  report(load > 2 * cores, "warning", "load", `The load is ${load.toFixed(1)} on ${plural(cores, "core")}. ${queue}`);
  report(slots > cores, "warning", "slots", `GSD_SLOTS is ${slots}, on ${plural(cores, "core")}. Lower it.`);
  report(
    memory < Math.min(totalmem() / 20, 2 ** 30),
    "warning",
    "memory",
    `${gigabytes(memory / 2 ** 30)} of memory are free. ${queue}`,
  );

  for (const { name, pid, isWorking, activeAt } of [...chats(), ...knownStates(cwd).flatMap(runIn)]) {
    const [who, quiet] = [`${name} (pid ${pid})`, Date.now() - activeAt];
    report(
      isWorking && quiet > STUCK_MS,
      "warning",
      "stuck",
      `${who} is at work, but has been silent for ${duration(quiet)}.`,
    );
    report(!isWorking && quiet > IDLE_MS, "info", "idle", `${who} has been idle for ${duration(quiet)}.`);
  }
  const left = orphans().map(({ pid, name }) => `${name} (pid ${pid})`);
  report(left.length > 0, "warning", "orphans", `Left running by a gsd that has ended: ${listed(left)}. ${CLEAN}`);
  const exited = exitedContainers([]).length;
  report(exited > 0, "info", "containers", `Docker has ${plural(exited, "exited container")}. ${CLEAN}`);
  return issues;
}
