import { readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect } from "vitest";
import { files } from "./model.ts";
import { exits, newProject } from "./project.ts";

const PRELOAD = { NODE_OPTIONS: `--require ${resolve("test/support/kill-at.cjs")}` };

/** Three tasks, two of them side by side, one sent back once, and an edit of the user's lying about. */
export async function crashProject() {
  const script = ({ type, name, news }, usual) => {
    if (type === "plan-milestone") usual[0].args.slices[0].tasks[2].depends = ["T01"];
    if (name === "b" && news.includes("Unit: ")) return [...files("b", "wrong"), usual.at(-1)];
  };
  const project = await newProject({ names: ["a", "b", "c"], script, files: { "notes.txt": "old\n" } });
  project.write("notes.txt", "mine\n");
  return project;
}

/** An undisturbed run: how long it takes, how many points it can be killed at, and what it makes. */
export async function referenceRun() {
  const project = await crashProject();
  const counter = join(project.root, "count");
  const startedAt = Date.now();
  exits(0, await project.start(["auto", "spec.md"], { env: { ...PRELOAD, KILL_COUNT: counter } }));
  return {
    ms: Date.now() - startedAt,
    points: Number(readFileSync(counter, "utf8")),
    tree: project.sh("git rev-parse HEAD^{tree}"),
  };
}

export const killAt = (project, point) =>
  project.start(["auto", "spec.md"], { env: { ...PRELOAD, KILL_AT: String(point) } });

export async function expectRecovery(project, tree, label) {
  const result = await project.start(["auto", "spec.md"]);
  const found = {
    code: result.code,
    tree: project.sh("git rev-parse HEAD^{tree}"),
    commits: project.sh("git rev-list --count HEAD"),
    tasks: project.sh(
      "git log --format='%(trailers:key=GSD-Unit,valueonly)' refs/gsd/M001/tasks | grep . | sort | xargs || true",
    ),
    status: project.sh("git status --porcelain; cat notes.txt"),
    branches: project.sh("git branch --format='%(refname:short)'; git worktree list | wc -l").replace(/\s+/g, " "),
  };
  const wanted = {
    code: 0,
    tree,
    commits: "2",
    tasks: "M001/S01/T01 M001/S01/T02 M001/S01/T03",
    status: " M notes.txt\nmine",
    branches: "trunk 1",
  };
  expect(found, `${label}\n${result.output}`).toEqual(wanted);
}
