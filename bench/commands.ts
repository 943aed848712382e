/** How long commands take, on a small and on a large project. */

import { copyFileSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { firstLine, listed, messageOf } from "../src/core/text.ts";
import { CLIENTS, runNode } from "./commands/clients.ts";
import { commitViews, fillStore, git, storeOf } from "./commands/history.ts";
import { labelOf, leftOut, USES } from "./commands/uses.ts";
import { GSD, type Site, withSite } from "./harness.ts";

/** A slice has ten tasks. */
type Size = { milestones: number; slices: number; files: number };
/** For each use, its time over that of an empty Node process. */
type Ratios = Map<string, number>;

const SMALL: Size = { milestones: 1, slices: 1, files: 0 };
const LARGE: Size = { milestones: 100, slices: 10, files: 50_000 };
const WORST = 4;

const times = (ratio: number): string => `${ratio.toFixed(1)}x`;
const median = (values: number[]): number => values.toSorted((a, b) => a - b)[values.length >> 1] ?? 0;

async function timed<T>(job: () => Promise<T>): Promise<[ms: number, result: T]> {
  const startedAt = performance.now();
  const result = await job();
  return [performance.now() - startedAt, result];
}

const withProject = <T>({ milestones, slices, files }: Size, job: (site: Site) => Promise<T>): Promise<T> =>
  withSite({ tasks: 3, chained: false, latencyMs: 0, files, hasFreeChecks: true }, async (site) => {
    fillStore(site, milestones, slices);
    await commitViews(site);
    git(site, "branch", "before");
    return job(site);
  });

/** Leaves a finished milestone that is held back, and a GSD v1 plan to import. */
async function prepare(site: Site, name: string): Promise<string> {
  git(site, "reset", "-q", "--hard", "before");
  git(site, "clean", "-qfd");
  copyFileSync(join(site.dir, "spec.md"), join(site.dir, `${name}.md`));
  await runNode(site, [GSD, "auto", `${name}.md`, "--no-deliver", "--jobs=1"]);
  mkdirSync(join(site.dir, ".planning"));
  writeFileSync(join(site.dir, ".planning/ROADMAP.md"), "# Roadmap\n\n- [ ] **Phase 1: Export** - Write CSV\n");
  const store = storeOf(site);
  const id = store.milestones.heads().at(-1)?.id ?? "";
  store.db.close();
  return id;
}

/** Makes a task of the milestone stuck, with a question. Gives the question's number. */
function ask(site: Site, id: string): string {
  const store = storeOf(site);
  store.questions.ask({ kind: "decision", unitId: `${id}/S01/T01`, question: "How do we round?", options: [] });
  store.milestones.patchTask(id, "S01/T01", { event: "task-stuck" }, { stuck: "Its check cannot start." });
  const number = String(store.questions.open().at(-1)?.id);
  store.db.close();
  return number;
}

/** `failures` gets what each use that failed has said. Such a use has no time. */
async function ratiosOf(site: Site, name: keyof typeof CLIENTS, failures: Set<string>): Promise<Ratios> {
  const id = await prepare(site, name);
  const client = await CLIENTS[name](site, id);
  const empty: number[] = [];
  const taken = new Map<string, number>();
  const time = async (label: string, use: () => Promise<unknown>): Promise<void> => {
    const [ms, outcome] = await timed(() => use().catch((error) => !failures.add(firstLine(messageOf(error)))));
    if (outcome !== false) taken.set(label, ms);
  };
  for (const [label, read] of Object.entries(client.reads)) await time(label, read);
  for (const [at, use] of USES.entries()) {
    const line = use.replaceAll("$M", id).replace("$Q", () => ask(site, id));
    await time(labelOf(use), () => client.run(line));
    if (at % 8 === 0) empty.push((await timed(() => runNode(site, ["-e", "0"])))[0]);
  }
  await client.close?.();
  return new Map([...taken].map(([label, ms]) => [label, ms / median(empty)]));
}

function summary(label: string, ratios: Ratios): string[] {
  const worst = [...ratios].sort(([, a], [, b]) => b - a).slice(0, WORST);
  const named = worst.map(([use, ratio]) => `${use} ${times(ratio)}`);
  return [label, String(ratios.size), times(median([...ratios.values()])), named.join(", ")];
}

export async function commands(): Promise<string[][]> {
  const failures = new Set<string>();
  const everyInterface = async (site: Site): Promise<Map<string, Ratios>> => {
    const all = new Map<string, Ratios>();
    for (const name of ["CLI", "MCP", "Web"] as const) all.set(name, await ratiosOf(site, name, failures));
    return all;
  };
  // This fills Node's compile cache, as a user's is.
  await withProject(SMALL, (site) => ratiosOf(site, "CLI", failures));
  const small = await withProject(SMALL, everyInterface);
  const large = await withProject(LARGE, everyInterface);
  const rows = [...large].flatMap(([name, ratios]) => {
    const own = small.get(name) ?? new Map();
    // Against a read of a few milliseconds, the quotient would be noise.
    const growth = new Map([...ratios].map(([use, ratio]) => [use, Math.max(1, ratio) / Math.max(1, own.get(use))]));
    return [
      summary(`${name}, small over an empty Node process`, own),
      summary(`${name}, large over an empty Node process`, ratios),
      summary(`${name}, large over small`, growth),
    ];
  });
  const skipped = leftOut().map(([reason, names]) => [
    `Left out: ${reason}`,
    String(names.length),
    "",
    listed(names, 6),
  ]);
  const failed = [...failures].map((said) => ["Failed", "", "", said]);
  return [["Commands", "Count", "Median", "Worst"], ...rows, ...skipped, ...failed];
}

export async function reads(): Promise<string[][]> {
  const lines = [["--version"], ["headless", "query"], ["status"]];
  const rows = [["Over an empty Node process", ...lines.map((args) => args.join(" "))]];
  const hosts = { "Node 24": process.execPath, "the host's Node": "node" };
  for (const size of [SMALL, { ...LARGE, files: 0 }]) {
    await withProject(size, async (site) => {
      await prepare(site, "open");
      for (const [host, node] of Object.entries(hosts)) {
        const row = [`${size.milestones * size.slices * 10} tasks stored, ${host}`];
        const msOf = async (args: string[]): Promise<number> => (await timed(() => runNode(site, args, node)))[0];
        for (const args of lines) {
          const ratios: number[] = [];
          for (let run = 0; run < 11; run++) ratios.push((await msOf([GSD, ...args])) / (await msOf(["-e", "0"])));
          row.push(times(median(ratios)));
        }
        rows.push(row);
      }
    });
  }
  return rows;
}
