/** How long commands take, on a small and on a large project. */
import { join } from "node:path";
import { newMilestone, newTask } from "../src/core/model.ts";
import { Store } from "../src/store/store.ts";
import { GSD, type Site, withSite } from "./harness.ts";

const ratio = (ours: number, theirs: number): string => `${(ours / theirs).toFixed(2)}x`;

/** Stores milestones of 100 tasks, the last of them half done. */
export function fillStore({ dir }: Site, count: number): void {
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

export async function reads(): Promise<string[][]> {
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
