import { join } from "node:path";
import { expect, test } from "vitest";
import { done, files, write } from "../support/model.ts";
import { exits, gate, newProject, put, specOf, until } from "../support/project.ts";

/** A project with one queued milestone for each name, whose worker waits at its gate. */
async function queued(names, options = {}) {
  const specs = Object.fromEntries(names.map((name) => [`${name}.md`, specOf([name])]));
  const gates = Object.fromEntries(names.map((name) => [name, gate()]));
  const project = await newProject({ files: specs, script: ({ name }) => gates[name]?.wait(), ...options });
  for (const name of names) await project.gsd(0, "queue", "add", `${name}.md`);
  const states = async () => (await project.json("parallel")).workers.map(({ state }) => state).join(" ");
  return { project, gates, states };
}

test("independent milestones are built at once, one can be stopped alone, and a dependant waits", async () => {
  const { project, gates, states } = await queued(["a", "b", "c"], {
    preferences: { parallel: { worker_model: "local/spare" } },
  });
  await project.gsd(0, "queue", "after", "M003", "M001");
  expect((await project.gsd(1, "parallel", "start", "M003")).output).toContain("M003 waits for M001");
  const hooks = { PreMilestone: [{ command: `cat >> ${project.root}/begun` }] };
  put(join(project.home, ".gsd/agent/settings.json"), JSON.stringify({ hooks }));
  const run = project.start(["parallel", "start"]);
  await Promise.all([gates.a.reached(), gates.b.reached()]);
  expect(await states()).toBe("running running open");
  expect((await project.json("visualize")).active.map(({ label }) => label)).toEqual([
    "M001/S01/T01 Add a",
    "M002/S01/T01 Add b",
  ]);
  expect((await project.json("query")).cost.workers.map(({ milestoneId }) => milestoneId)).toEqual(["M001", "M002"]);

  await project.gsd(0, "parallel", "stop", "M002");
  await until(async () => (await states()) === "running stopped open");
  expect(gates.c.isReached).toBe(false);
  gates.a.open();
  await gates.c.reached();
  expect(project.delivered()).toEqual(["a"]);
  await project.gsd(0, "parallel", "resume", "M002");
  await until(() => project.model.of("execute-task", "b").length === 2);
  gates.b.open();
  gates.c.open();
  exits(0, await run);
  expect(project.delivered()).toEqual(["a", "b", "c"]);
  expect(
    project
      .read("../begun")
      .match(/(?<="milestoneId":")\w+/g)
      .sort(),
  ).toEqual(["M001", "M002", "M002", "M003"]);
  expect(await project.statuses()).toEqual(["proven", "proven", "proven"]);
  expect(project.model.of("execute-task").map(({ model }) => model)).toEqual(Array(4).fill("spare"));
  expect(project.sh("git status --porcelain; git worktree list | wc -l").trim()).toBe("1");
});

test("a killed parallel run resumes, a paused milestone stays behind, and held ones wait for a merge", async () => {
  const { project, gates, states } = await queued(["a", "b"], {
    preferences: { parallel: { enabled: true, auto_merge: "confirm" } },
  });
  const killed = project.start(["auto"]);
  await Promise.all([gates.a.reached(), gates.b.reached()]);
  killed.kill();
  await killed;
  const run = project.start(["resume"]);
  await until(() => project.model.of("execute-task").length === 4);
  await project.gsd(0, "parallel", "pause", "M001");
  gates.b.open();
  await until(async () => (await states()) === "running held");
  gates.a.open();
  exits(10, await run);
  expect(await states()).toBe("paused held");
  await project.gsd(1, "parallel", "merge", "M001");
  await project.gsd(0, "parallel", "resume");
  expect([await states(), project.delivered()]).toEqual(["held held", []]);
  await project.gsd(0, "parallel", "merge");
  expect(project.delivered()).toEqual(["a", "b"]);
  expect(project.model.of("plan-milestone")).toHaveLength(2);
});

test("of two milestones that change one file, the second merges the first", async () => {
  const script = ({ type, name }) =>
    type === "execute-task"
      ? [...(name ? files(name) : []), write("shared.txt", `${name ?? "both"}\n`), done()]
      : undefined;
  const { project } = await queued(["a", "b"], { script });
  await project.gsd(0, "parallel", "start");
  expect([project.delivered(), project.read("shared.txt")]).toEqual([["a", "b"], "both\n"]);
});

test("the parallel ceiling counts all milestones together", async () => {
  const { project } = await queued(["a", "b"], {
    script: undefined,
    cost: 1000,
    preferences: { parallel: { budget_ceiling: 0.01 } },
  });
  const { output } = await project.gsd(10, "parallel", "start");
  expect(output).toContain("The parallel budget of $0.01 is used up");
  expect(project.model.of("execute-task")).toEqual([]);
  await project.gsd(0, .../gsd (prefs .*?) &&/.exec(output)[1].split(" "));
  expect(project.read(".gsd/PREFERENCES.md")).toContain("budget_ceiling");
});

test("parking one milestone of a parallel run lets the other finish", async () => {
  const { project, gates, states } = await queued(["a", "b"], {
    preferences: { parallel: { merge_strategy: "per-slice" } },
  });
  const run = project.start(["parallel", "start"]);
  await Promise.all([gates.a.reached(), gates.b.reached()]);
  const parking = project.start(["park", "M002"]);
  await until(() => parking.seen.output.includes("Waiting"));
  gates.a.open();
  gates.b.open();
  exits(0, await parking);
  exits(0, await run);
  expect([await states(), project.delivered()]).toEqual(["delivered parked", ["a"]]);
});
