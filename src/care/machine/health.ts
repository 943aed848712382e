/** `doctor --machine`. It changes nothing but its record of free space. */
import { statSync } from "node:fs";
import { availableParallelism, homedir, loadavg, tmpdir, totalmem } from "node:os";
import { join } from "node:path";
import { freeBytes, machineSlots } from "../../checks/slots.ts";
import { replaceFile } from "../../config/edit.ts";
import { gsdHome, readText } from "../../config/paths.ts";
import { loadPreferences } from "../../config/preferences.ts";
import { duration, listed, plural } from "../../core/text.ts";
import type { Issue } from "../doctor.ts";
import { openChats } from "./chats.ts";
import { exitedContainers, orphans } from "./probes.ts";

const GROWTH_MS = 15 * 60_000;
const STUCK_MS = 10 * 60_000;
const IDLE_MS = 4 * 3_600_000;
const CLEAN = "`gsd cleanup --machine` lists what can go.";

const gigabytes = (count: number): string => `${count.toFixed(1)} GB`;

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

  for (const { pid, cwd: folder, lane, isWorking, activeAt } of openChats()) {
    const quiet = Date.now() - activeAt;
    const who = `${lane ? `The lane ${lane[1]}` : `The chat in ${folder}`} (pid ${pid})`;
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
