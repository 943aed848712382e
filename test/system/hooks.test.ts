import { join } from "node:path";
import { expect, test } from "vitest";
import { call, done, task } from "../support/model.ts";
import { exits, gate, newProject, put } from "../support/project.ts";

const verdict = (given, report = "Fine.") => [call("submit_verdict", { verdict: given, report })];
const blocking = (name, after) => ({ name, after: [after], prompt: "Judge it.", criticality: "blocking" });
const shellHooks = (project, hooks) => put(join(project.home, ".gsd/agent/settings.json"), JSON.stringify({ hooks }));
const typesOf = (project) => project.model.requests.map(({ type }) => type).join(" ");

test("hooks on a plan and on a slice send them to the planner, and judge them again once they are mended", async () => {
  const project = await newProject({
    preferences: { post_unit_hooks: [blocking("plan", "plan-slice"), blocking("slice", "complete-slice")] },
    script({ type, id, brief }) {
      const isFirst = project.model.of(type).length === 1;
      if (type === "hook/plan") return isFirst ? verdict("needs-rework", "Rename the task.") : verdict("pass");
      if (type === "hook/slice") return isFirst ? verdict("needs-remediation", "Add b.") : verdict("pass");
      if (type !== "plan-milestone" || isFirst) return undefined;
      const slice = brief.includes("Add b.")
        ? { id: "S02", tasks: [task("T01", "b", ["C1"])] }
        : { id: "S01", tasks: [task("T01", "a", ["C1"])] };
      return [call("submit_plan", { title: id, slices: [{ title: "More", ...slice }] })];
    },
  });
  await project.auto();
  expect(typesOf(project)).toBe(
    "plan-milestone hook/plan plan-milestone hook/plan execute-task hook/slice plan-milestone hook/plan execute-task hook/slice hook/slice validate-milestone",
  );
  expect(project.delivered()).toEqual(["a", "b"]);
});

test("a kill during a blocking hook does not let the task land unjudged, and a hook with no verdict asks the user", async () => {
  const held = gate();
  const project = await newProject({
    preferences: { post_unit_hooks: [blocking("review", "execute-task")] },
    async script({ type }) {
      if (type === "hook/review" && !held.isReached) await held.wait();
      return type === "hook/review" ? "Looks good to me." : undefined;
    },
  });
  const first = project.start(["auto", "spec.md"]);
  await held.reached();
  first.kill();
  await first;
  held.open();
  expect((await project.auto(10)).stdout).toContain("It gave no verdict in 3 attempts");
  expect(project.sh("git ls-tree -r --name-only milestone/M001 src")).toBe("");
});

test("a budget that runs out before a task's hook ends the run, and the hook runs when it is resumed", async () => {
  const project = await newProject({
    cost: 100,
    preferences: { post_unit_hooks: [blocking("review", "execute-task")] },
    script: ({ type }) => (type === "hook/review" ? verdict("pass") : undefined),
  });
  await project.gsd(0, "plan", "spec.md");
  const spent = (await project.json("query")).cost.total;
  expect((await project.gsd(10, "auto", "--budget", String(spent * 1.1))).stdout).toContain("budget");
  expect(typesOf(project)).toBe("plan-milestone execute-task");
  await project.gsd(0, "resume", "--budget", "100");
  expect(typesOf(project)).toBe("plan-milestone execute-task hook/review validate-milestone");
});

test("a BudgetThreshold hook can pause a run, and a PreVerify veto is a failed check", async () => {
  const project = await newProject({
    cost: 100,
    script: ({ type, round }) => (type === "execute-task" && round > 0 ? [done()] : undefined),
  });
  await project.gsd(0, "plan", "spec.md");
  project.prefer({ budget_ceiling: (await project.json("query")).cost.total * 1.5, budget_enforcement: "warn" });
  shellHooks(project, { BudgetThreshold: [{ command: `echo '{"action": "pause"}'` }] });
  expect((await project.auto(10)).stdout).toContain("A BudgetThreshold hook asked to pause");

  shellHooks(project, {
    PreVerify: [{ command: "echo Frozen.; exit 1" }],
    Blocked: [{ command: `cat > ${project.root}/blocked` }],
  });
  exits(10, await project.start(["resume"]));
  expect(project.sh("cat ../blocked")).toMatch(/blocked after 3 attempts.*refused: Frozen\./);
  expect(project.delivered()).toEqual([]);
});
