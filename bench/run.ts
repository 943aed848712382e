/** Runs gsd beside plain Pi against one scripted model, and prints ratios. Name sections to run only those. */
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { newMilestone, newTask } from "../src/core/model.ts";
import { table } from "../src/core/text.ts";
import { Store } from "../src/store/store.ts";
import { fleet } from "./fleet.ts";
import { GSD, type Measurement, PI, type Site, withSite } from "./harness.ts";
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

/** Stores milestones of 100 tasks, the last of them half done. */
function fillStore({ dir }: Site, count: number): void {
  const store = new Store(join(dir, ".git/gsd"), true);
  for (let number = 1; number <= count; number++) {
    const isOpen = number === count;
    const tasks = Array.from({ length: 100 }, (_, at) =>
      newTask({
        id: `S01/T${at}`,
        title: "Task",
        do: "Do it. ".repeat(40),
        check: "true",
        status: isOpen && at >= 50 ? "pending" : "landed",
      }),
    );
    const fields = {
      id: `M${number}`,
      title: "Stored",
      source: `${number}.md`,
      target: "main",
      tasks,
      slices: [{ id: "S01", title: "Slice", demo: "", depends: [] }],
    };
    store.milestones.add(newMilestone({ ...fields, status: isOpen ? "open" : "delivered" }), { event: "filled" });
  }
  store.db.close();
}

async function reads(): Promise<string[][]> {
  const commands = [["--version"], ["headless", "query"], ["status"]];
  const rows = [["Over an empty Node process", ...commands.map((args) => args.join(" "))]];
  for (const [node, label] of [
    [process.execPath, "Node 24"],
    ["node", "the host's Node"],
  ]) {
    for (const milestones of [1, 100]) {
      const row = await withSite({ tasks: 1, chained: false, latencyMs: 0 }, async (site) => {
        fillStore(site, milestones);
        const medians: string[] = [];
        for (const args of commands) {
          const ratios: number[] = [];
          for (let run = 0; run < 11; run++) {
            ratios.push((await site.run([GSD, ...args], node)).ms / (await site.run(["-e", "0"], node)).ms);
          }
          medians.push(ratio(ratios.sort((a, b) => a - b)[5] ?? 0, 1));
        }
        return medians;
      });
      rows.push([`${milestones * 100} tasks stored, ${label}`, ...row]);
    }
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
