/** Whole builds: beside plain Pi, beside the model's own time, and as the project grows. */
import { join } from "node:path";
import { Store } from "../src/store/store.ts";
import { PRICED } from "./bill.ts";
import { fillStore } from "./commands/history.ts";
import { GSD, type Measurement, measure, PI, ratio, type Site, withSite } from "./harness.ts";
import type { Workload } from "./workload.ts";

const JOBS = 4;
const PROVIDERS = Object.keys(PRICED) as (keyof typeof PRICED)[];

const seconds = (ms: number): string => `${(ms / 1000).toFixed(1)} s`;
const thousands = (count: number): string => Math.round(count / 1000).toLocaleString("en");

function landingsIn({ dir }: Site): number {
  const { db } = new Store(join(dir, ".git/gsd"));
  const count = db.all("SELECT id FROM journal WHERE event = 'tip-moved'").length;
  db.close();
  return count;
}

function withGsd(workload: Workload, storedMilestones = 0): Promise<Measurement & { landings: number }> {
  return withSite(workload, async (site) => {
    if (storedMilestones > 0) fillStore(site, storedMilestones);
    await site.run([GSD, "doctor"]);
    return { ...(await site.run([GSD, "auto", "spec.md"])), landings: landingsIn(site) };
  });
}

/** A short workload is run several times by turns, and the pair with the median ratio of times counts. */
async function besidePi(workload: Workload): Promise<[ours: Measurement, pi: Measurement]> {
  const pairs: [Measurement, Measurement][] = [];
  while (pairs.length < (workload.tasks < 60 ? 5 : 1)) {
    pairs.push([
      await withGsd(workload),
      await measure(workload, [PI, "--list-models"], [PI, "-p", "@spec.md", "Build this."]),
    ]);
  }
  return pairs.sort(([a, b], [c, d]) => a.ms / b.ms - c.ms / d.ms)[pairs.length >> 1] as [Measurement, Measurement];
}

export async function builds(): Promise<string[][]> {
  const rows = [["Against plain Pi", "Requests", "Bytes", "Tokens", ...PROVIDERS, "Time", "Peak memory"]];
  const workloads: Record<string, Omit<Workload, "latencyMs">> = {
    "9 tasks in a chain, each running the suite": { tasks: 9, chained: true, runsSuite: true },
    "9 tasks in a chain": { tasks: 9, chained: true },
    "60 tasks in a chain": { tasks: 60, chained: true },
    "60 independent tasks": { tasks: 60, chained: false },
    "600 independent tasks": { tasks: 600, chained: false },
  };
  for (const [name, shape] of Object.entries(workloads)) {
    const workload = { ...shape, latencyMs: 0 };
    const [ours, pi] = await besidePi(workload);
    const both = (figure: (run: Measurement) => number, shown: (value: number) => string): string =>
      `${ratio(figure(ours), figure(pi))} (${shown(figure(ours))})`;
    rows.push([
      name,
      both((run) => run.requests, String),
      both(
        (run) => run.bytes,
        (bytes) => `${thousands(bytes)} kB`,
      ),
      both(
        (run) => run.bill.tokens,
        (tokens) => `${thousands(tokens)}k`,
      ),
      ...PROVIDERS.map((provider) =>
        both(
          (run) => run.bill.dollars(provider),
          (cost) => `$${cost.toFixed(2)}`,
        ),
      ),
      both((run) => run.ms, seconds),
      both(
        (run) => run.peakMegabytes,
        (size) => `${Math.round(size)} MB`,
      ),
    ]);
  }
  return rows;
}

/** The replies that must follow one another, and a slow suite's runs before the plan and before each that needs it. */
function criticalPathMs({ tasks, chained, latencyMs, suiteSeconds = 0 }: Workload): number {
  const replies = 1 + 3 * (chained ? tasks : Math.ceil(tasks / JOBS)) + 2;
  return replies * latencyMs + 1000 * suiteSeconds * (1 + (chained ? tasks : 1));
}

export async function overhead(): Promise<string[][]> {
  const rows = [["With a model that takes 2 s a reply", "Time over the critical path", "Landings"]];
  const workloads: Record<string, Omit<Workload, "latencyMs">> = {
    "12 independent tasks": { tasks: 12, chained: false },
    "60 independent tasks": { tasks: 60, chained: false },
    "9 tasks in a chain": { tasks: 9, chained: true },
    "60 independent tasks, a 20-second suite": { tasks: 60, chained: false, suiteSeconds: 20 },
    "12 independent tasks among 50,000 files": { tasks: 12, chained: false, files: 50_000 },
  };
  for (const [name, shape] of Object.entries(workloads)) {
    const workload = { ...shape, latencyMs: 2000 };
    const { ms, landings } = await withGsd(workload);
    rows.push([name, `${ratio(ms, criticalPathMs(workload))} (${seconds(ms)})`, String(landings)]);
  }
  return rows;
}

/** The checks cost nothing here, so that landings are frequent and the CPU time is the engine's and git's. */
export async function growth(): Promise<string[][]> {
  const rows = [["CPU time for each further task", "The engine", "With git and the sandbox", "Peak memory"]];
  const projects: [name: string, tasks: number, files: number, storedMilestones: number][] = [
    ["60 tasks", 60, 0, 0],
    ["600 tasks", 600, 0, 0],
    ["60 tasks after 10,000 stored", 60, 0, 100],
    ["60 tasks among 50,000 files", 60, 50_000, 0],
  ];
  let first: number[] | undefined;
  for (const [name, tasks, files, stored] of projects) {
    const workload = { files, chained: false, latencyMs: 0, hasFreeChecks: true };
    const [few, many] = [
      await withGsd({ ...workload, tasks: 9 }, stored),
      await withGsd({ ...workload, tasks }, stored),
    ];
    const each = (["ownCpuMs", "allCpuMs"] as const).map((key) => (many[key] - few[key]) / (tasks - 9));
    first ??= each;
    const times = each.map((ms, at) => `${ratio(ms, first?.[at] ?? ms)} (${Math.round(ms)} ms)`);
    rows.push([name, ...times, `${Math.round(many.peakMegabytes)} MB`]);
  }
  return rows;
}
