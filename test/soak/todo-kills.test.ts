import { readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { exits } from "../support/project.ts";
import { planOf, todoProject } from "../support/todo.ts";

const PRELOAD = { NODE_OPTIONS: `--require ${resolve("test/support/kill-at.cjs")}` };
const SHARES = 10;

const RUNS = {
  planning: { edits: { "TODO.md": "- `a`\n", "notes.txt": "TODO: more\n", "fix.txt": "new\n" }, last: "🤖" },
  building: { planned: planOf("a", "b"), edits: { "fix.txt": "new\n" }, last: "🧹" },
};

describe.each(Object.entries(RUNS))("%s ends the same after a kill at any store write or git call", (_, run) => {
  const prepared = async () => {
    const project = await todoProject({ planned: run.planned });
    for (const [path, content] of Object.entries(run.edits)) project.write(path, content);
    return project;
  };
  const stateOf = (project) => project.sh("git log --format='%T %s'; git status --porcelain");

  test.each([...Array(SHARES).keys()])("share %i", async (share) => {
    const reference = await prepared();
    const counter = join(reference.root, "count");
    exits(0, await reference.start(["todo"], { env: { ...PRELOAD, KILL_COUNT: counter } }));
    for (let point = share + 1; point <= Number(readFileSync(counter, "utf8")); point += SHARES) {
      const project = await prepared();
      await project.start(["todo"], { env: { ...PRELOAD, KILL_AT: String(point) } });
      // A git call outlives the kill.
      await sleep(100);
      if (point % 3 === 0) project.sh("rm -rf .git/gsd");
      const { output } = project.prefixes().endsWith(run.last) ? {} : await project.gtd(0);
      expect(stateOf(project), `point ${point}\n${output}`).toBe(stateOf(reference));
    }
  });
});
