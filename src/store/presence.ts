/** Notices that processes put up for each other in a folder. A notice is gone when its process is. */
import { randomUUID } from "node:crypto";
import { globSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { readText } from "../config/paths.ts";
import { tryLock } from "./lock.ts";

export type Notice<Data> = Data & { id: string; pid: number; updatedAt: number };

export interface Posted<Data> {
  id: string;
  update(change?: Partial<Data>): void;
  withdraw(): void;
}

function remove(base: string): void {
  for (const ending of ["json", "lock"]) rmSync(`${base}.${ending}`, { force: true });
}

/** Notices are listed by `rank`, and then oldest first. */
export function post<Data extends object>(folder: string, data: Data, rank = 0): Posted<Data> {
  const id = `${rank}-${Date.now()}-${randomUUID()}`;
  const base = join(folder, id);
  const release = tryLock(`${base}.lock`);
  const update = (change = {}): void => {
    const notice = { ...Object.assign(data, change), id, pid: process.pid, updatedAt: Date.now() };
    writeFileSync(`${base}.part`, JSON.stringify(notice), { mode: 0o600 });
    renameSync(`${base}.part`, `${base}.json`);
  };
  update();
  return {
    id,
    update,
    withdraw() {
      remove(base);
      release?.();
    },
  };
}

export function* notices<Data>(folder: string, matters = (_: Notice<Data>) => true): Generator<Notice<Data>> {
  for (const name of globSync("*.json", { cwd: folder }).sort()) {
    const base = join(folder, name.slice(0, -".json".length));
    // A power cut can leave a file with nothing or part in it.
    const notice = JSON.parse(readText(`${base}.json`)?.match(/^\{.*\}$/s)?.[0] ?? "null");
    if (notice && !matters(notice)) continue;
    const release = tryLock(`${base}.lock`);
    release?.();
    if (release) remove(base);
    else if (notice) yield notice;
  }
}
