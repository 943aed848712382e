import { readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, test } from "vitest";
import { Store } from "../../src/store/store.ts";
import { write } from "../support/model.ts";
import { exits, newProject } from "../support/project.ts";
import { artifact, finish, stepOf } from "../support/workflows.ts";

const PRELOAD = { NODE_OPTIONS: `--require ${resolve("test/support/kill-at.cjs")}` };
const EVERY = Number(process.env.KILL_EVERY ?? 5);
const COMMAND = ["workflow", "own"];

const OWN = `version: 1
name: own
steps:
  - { id: list, name: List, prompt: List., changes: none, produces: [list.md] }
  - { id: each, name: Each, prompt: "Do {{item}}.", changes: any, produces: [log.md], iterate: { source: list.md, pattern: "^- (.+)$" } }
`;

/** Two items that write one file, so that the second to finish has a conflict. */
async function project() {
  const made = await newProject({
    files: { ".gsd/workflows/own.yaml": OWN, "shared.txt": "old\n", "notes.txt": "old\n" },
    script(request) {
      if (stepOf(request) === "list") return [artifact("list.md", "- a\n- b\n"), finish()];
      const name = /Do (\w)\./.exec(request.brief)[1];
      const shared = request.body.includes("conflict markers") ? "both" : name;
      return [write(`${name}.txt`, name), write("shared.txt", shared), artifact("log.md", `${name}\n`), finish()];
    },
  });
  made.write("notes.txt", "mine\n");
  return made;
}

test("a workflow that is killed anywhere ends as one that was not", async () => {
  const reference = await project();
  const counter = join(reference.root, "count");
  exits(0, await reference.start(COMMAND, { env: { ...PRELOAD, KILL_COUNT: counter } }));
  const count = Number(readFileSync(counter, "utf8"));
  // Every one of the last points is tried, as that is where the run hands its work to delivery.
  for (let point = count - 1; point > 0; point -= point > count - 12 ? 1 : EVERY) {
    const killed = await project();
    if ((await killed.start(COMMAND, { env: { ...PRELOAD, KILL_AT: String(point) } })).code === 0) continue;
    // After the run's very last write, the same command is a new request.
    const store = new Store(join(killed.dir, ".git/gsd"));
    const wasOver = store.db.get("SELECT 1 FROM journal WHERE event = 'workflow-complete'");
    store.db.close();
    const { code, output } = await killed.start(wasOver ? ["workflow", "list"] : COMMAND);
    const found = killed.sh(
      "git rev-list --count HEAD; git show --name-only --format=; git status --porcelain; cat notes.txt; sort .gsd/workflow-runs/own/*/log.md",
    );
    expect({ code, found }, `point ${point}\n${output}`).toEqual({
      code: 0,
      found: "2\na.txt\nb.txt\nshared.txt\n M notes.txt\nmine\na\nb",
    });
  }
});
