/** Throughput with 1, 2 and 4 workers of one session each, all on this machine. */
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Store } from "../src/store/store.ts";
import { GSD, PATH, withSite } from "./harness.ts";
import { postgresFolder, startPostgres } from "./postgres.ts";

interface Figures {
  /** From the start of the first task to the landing of the last. */
  buildMs: number;
  /** Of the coordinator and the commands that it ran. Git is left out, as nobody waits for the shells that start it. */
  cpuMs: number;
  /** The median time for which the merge queue was busy with one batch. */
  roundMs: number;
}

function timesIn(dir: string): Omit<Figures, "cpuMs"> {
  const store = new Store(join(dir, ".git/gsd"));
  const journal = store.db.all<{ at: number; event: string; unitId: string }>("SELECT * FROM journal ORDER BY id");
  store.db.close();
  const checked = new Map<string, number>();
  const rounds: number[] = [];
  let [from, last] = [0, 0];
  for (const { at, event, unitId } of journal) {
    if (event === "task-checked") checked.set(unitId, at);
    if (event === "task-landed") from = Math.max(from, checked.get(unitId) ?? 0);
    if (event !== "tip-moved") continue;
    rounds.push(at - from);
    [from, last] = [at, at];
  }
  const first = journal.find(({ event }) => event === "task-started")?.at ?? 0;
  return { buildMs: last - first, roundMs: rounds.sort((a, b) => a - b)[rounds.length >> 1] ?? 0 };
}

function build(url: string, workers: number, tasks: number, latencyMs: number): Promise<Figures> {
  return withSite({ tasks, chained: false, latencyMs }, async ({ dir, run }) => {
    const root = dirname(dir);
    const git = (...args: string[]): unknown => execFileSync("git", args, { cwd: dir, env: { PATH } });
    git("clone", "-q", "--bare", ".", "../remote.git");
    git("remote", "add", "origin", "../remote.git");
    const children = Array.from({ length: workers }, (_, number) => {
      const [clone, home] = [join(root, `clone${number}`), join(root, `home${number}`)];
      git("clone", "-q", "../remote.git", clone);
      cpSync(join(root, "home"), home, { recursive: true });
      const args = [GSD, "worker", "--fleet", url, "--jobs", "1", "--name", `worker${number}`];
      const child = spawn(process.execPath, args, { cwd: clone, env: { PATH, HOME: home, PI_OFFLINE: "1" } });
      const ended = once(child, "exit");
      const ready = new Promise((go) => child.stderr.on("data", (text) => String(text).includes("at once") && go(0)));
      return { child, ended, ready };
    });
    try {
      await Promise.all(children.map(({ ready, ended }) => Promise.race([ready, ended])));
      const times = join(root, "times");
      await run(
        ["--norc", "-c", '"$@" && times > "$0"', times, process.execPath, GSD, "auto", "spec.md", "--fleet", url],
        "bash",
      );
      const spans = [...readFileSync(times, "utf8").matchAll(/(\d+)m([\d.]+)s/g)];
      return {
        ...timesIn(dir),
        cpuMs: spans.reduce((sum, [, m, s]) => sum + 60_000 * Number(m) + 1000 * Number(s), 0),
      };
    } finally {
      for (const { child } of children) child.kill();
      await Promise.all(children.map(({ ended }) => ended));
    }
  });
}

export async function fleet(tasks = 16, latencyMs = 4000): Promise<string[][]> {
  if (!postgresFolder()) return [["The fleet is not measured: it needs Debian's package postgresql."]];
  const title = `${tasks} tasks, with a model that takes ${latencyMs / 1000} s a reply`;
  const rows = [[title, "Tasks a minute", "Of linear", "Merge round", "Coordinator CPU a task"]];
  const postgres = await startPostgres();
  try {
    let alone: Figures | undefined;
    for (const workers of [1, 2, 4]) {
      const figures = await build(postgres.url, workers, tasks, latencyMs);
      alone ??= figures;
      rows.push([
        workers === 1 ? "1 worker" : `${workers} workers`,
        ((60_000 * tasks) / figures.buildMs).toFixed(1),
        `${Math.round((100 * alone.buildMs) / figures.buildMs / workers)}%`,
        `${(figures.roundMs / 1000).toFixed(1)} s`,
        `${(figures.cpuMs / tasks / 1000).toFixed(2)} s`,
      ]);
    }
  } finally {
    await postgres.remove();
  }
  return rows;
}
