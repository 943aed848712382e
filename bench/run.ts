/** Runs gsd beside plain Pi against one scripted model, and prints ratios. Name sections to run only those. */
import { availableParallelism } from "node:os";
import { table } from "../src/core/text.ts";
import { reads } from "./commands.ts";
import { fleet } from "./fleet.ts";
import { GSD, type Measurement, PI, withSite } from "./harness.ts";
import type { Workload } from "./workload.ts";

const JOBS = 4;
const ratio = (ours: number, theirs: number): string => `${(ours / theirs).toFixed(2)}x`;
const kilobytes = ({ bytes }: Measurement): string => `${Math.round(bytes / 1000)} kB`;
const seconds = ({ ms }: Measurement): string => `${(ms / 1000).toFixed(1)} s`;

/** Each starts once beforehand, so that Node's compile cache is as warm as a user's. */
const measure = (workload: Workload, warmUp: string[], args: string[]): Promise<Measurement> =>
  withSite(workload, async (site) => {
    await site.run(warmUp);
    return site.run(args);
  });
const withGsd = (workload: Workload): Promise<Measurement> =>
  measure(workload, [GSD, "doctor"], [GSD, "auto", "spec.md"]);
const withPi = (workload: Workload): Promise<Measurement> =>
  measure(workload, [PI, "--list-models"], [PI, "-p", "@spec.md", "Build this."]);

async function builds(): Promise<string[][]> {
  const rows = [["Against plain Pi, with an instant model", "Requests", "Request bytes", "Time", "Peak memory"]];
  const workloads = { "9 tasks in a chain": [9, true], "60 independent tasks": [60, false] } as const;
  for (const [name, [tasks, chained]] of Object.entries(workloads)) {
    const ours = await withGsd({ tasks, chained, latencyMs: 0 });
    const pi = await withPi({ tasks, chained, latencyMs: 0 });
    const memory = `${ratio(ours.peakMegabytes, pi.peakMegabytes)} (${Math.round(ours.peakMegabytes)} MB)`;
    rows.push([
      name,
      `${ratio(ours.requests, pi.requests)} (${ours.requests})`,
      `${ratio(ours.bytes, pi.bytes)} (${kilobytes(ours)})`,
      `${ratio(ours.ms, pi.ms)} (${seconds(ours)})`,
      memory,
    ]);
  }
  return rows;
}

async function overhead(): Promise<string[][]> {
  const rows = [["With a model that takes 2 s a reply", "Time over the model's own"]];
  const workloads = {
    "12 independent tasks": [12, false, 0],
    "4 tasks in a chain": [4, true, 0],
    "12 independent tasks among 20,000 files": [12, false, 20_000],
  } as const;
  for (const [name, [tasks, chained, files]] of Object.entries(workloads)) {
    const ours = await withGsd({ tasks, chained, files, latencyMs: 2000 });
    const turns = 1 + 3 * (chained ? tasks : tasks / JOBS) + 2;
    rows.push([name, `${ratio(ours.ms, turns * 2000)} (${seconds(ours)})`]);
  }
  return rows;
}

async function chat(): Promise<string[][]> {
  const idle = { tasks: 0, chained: false, latencyMs: 0 };
  const [ours, pi] = [
    await measure(idle, [GSD, "-p", "hi"], [GSD, "-p", "hi"]),
    await measure(idle, [PI, "-p", "hi"], [PI, "-p", "hi"]),
  ];
  const ratios = await withSite(idle, async ({ untilPrompt }) => {
    const all: number[] = [];
    for (let run = 0; run < 11; run++) all.push((await untilPrompt(GSD)) / (await untilPrompt(PI)));
    return all.sort((a, b) => a - b);
  });
  return [
    ["Against plain Pi", "Request bytes", "Time"],
    ["The prompt is ready", "", ratio(ratios[5] ?? 0, 1)],
    ["-p hi", `${ratio(ours.bytes, pi.bytes)} (${kilobytes(ours)})`, ratio(ours.ms, pi.ms)],
  ];
}

const wanted = process.argv.slice(2);
console.log(`A scripted model on loopback, ${availableParallelism()} cores.`);
for (const [name, section] of Object.entries({ builds, overhead, reads, chat, fleet })) {
  if (wanted.length === 0 || wanted.includes(name)) console.log(`\n${table(await section())}`);
}
