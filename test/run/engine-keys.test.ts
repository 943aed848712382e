import { expect, test } from "vitest";
import { isCircling, loopRefusal } from "../../src/agent/loop-guard.ts";
import { SETTINGS } from "../../src/config/settings/table.ts";
import { newMilestone, newTask } from "../../src/core/model.ts";
import { decide } from "../../src/core/schedule.ts";
import { policyOf } from "../../src/engine/run.ts";
import { ask, call, task } from "../support/model.ts";
import { newProject } from "../support/project.ts";

const preferring = (values) => ({
  ...Object.fromEntries(Object.entries(SETTINGS).map(([key, { fallback }]) => [key, fallback])),
  ...values,
});

test.each([
  [{}, ["S01/T01", "S01/T02", "S02/T01", "S03/T01"]],
  [{ "reactive_execution.enabled": false }, ["S01/T01"]],
  [{ "slice_parallel.enabled": false }, ["S01/T01", "S01/T02"]],
  [{ "slice_parallel.enabled": true }, ["S01/T01", "S01/T02", "S02/T01"]],
])("with %j, %j start", (values, expected) => {
  const milestone = newMilestone({
    id: "M001",
    slices: ["S01", "S02", "S03"].map((id) => ({ id, depends: [] })),
    tasks: ["S01/T01", "S01/T02", "S02/T01", "S03/T01"].map((id) => newTask({ id })),
  });
  const started = (questions) =>
    decide({ milestone, questions, failures: {} }, [], policyOf(preferring(values), {})).actions.map(
      ({ taskId }) => taskId,
    );
  expect(started([])).toEqual(expected);
  // A slice that waits for the user holds up no other.
  expect(
    started(["T01", "T02"].map((id) => ({ unitType: "execute-task", unitId: `M001/S01/${id}`, options: [] }))),
  ).toContain("S02/T01");
});

test.each([
  [{}, [1, 1], true],
  [{}, [2, 3, 4, 5, 6, 7, 8], false],
  [{ enabled: false }, [1, 1], false],
  [{ "identical_args.max_consecutive_calls": 3 }, [1, 1], false],
  [{ "repeated_tool.enabled": true, "repeated_tool.repeatable_cap": 2 }, [2, 3], true],
  [
    { "repeated_tool.enabled": true, "repeated_tool.repeatable_cap": 2, "repeated_tool.exempt_tools": ["read"] },
    [2, 3],
    false,
  ],
])("the loop guard with %j, after reads of %j, refuses a read of 1: %j", (guard, paths, isRefused) => {
  const read = (path, id?) => ({ type: "toolCall", id, name: "read", arguments: { path } });
  const messages = paths.flatMap((path, at) => [
    { role: "assistant", content: [read(path, at)] },
    { role: "toolResult", toolCallId: at, toolName: "read", content: [{ type: "text", text: "same" }] },
  ]);
  const values = Object.fromEntries(
    Object.entries(guard).map(([key, value]) => [`tool_call_loop_guard.${key}`, value]),
  );
  expect(loopRefusal(preferring(values), messages, read(1)) !== undefined).toBe(isRefused);
});

test("a model circles once it has repeated a call that is rejected before it can be refused", () => {
  const circles = (paths, { isError = true, enabled = true } = {}) =>
    isCircling(
      preferring({ "tool_call_loop_guard.enabled": enabled }),
      [...paths].flatMap((path, id) => [
        { role: "assistant", content: [{ type: "toolCall", id, name: "view", arguments: { path } }] },
        { role: "toolResult", toolCallId: id, isError, content: [{ type: "text", text: "Tool view not found" }] },
      ]),
    );
  expect(["", "aaaa", "aabaa", "baaaaa"].map((paths) => circles(paths))).toEqual([false, false, false, true]);
  expect([circles("aaaaa", { isError: false }), circles("aaaaa", { enabled: false })]).toEqual([false, false]);
});

test("phases.skip_reassess outranks phases.reassess_after_slice", () => {
  const reassesses = (skip) =>
    policyOf(preferring({ "phases.reassess_after_slice": true, "phases.skip_reassess": skip }), {}).reassess;
  expect([reassesses(false), reassesses(true)]).toEqual([true, false]);
});

test("a run follows the keys for its target, its parts, its questions, its runtime and its evidence", async () => {
  const project = await newProject({
    names: ["a", "b"],
    files: { "ops/AGENT.md": "Start it with ops/runtime.sh up.", "ops/runtime.sh": "" },
    preferences: {
      git: { main_branch: "release", collapse_cadence: "slice", milestone_resquash: true },
      phases: { progressive_planning: false, mid_execution_escalation: false },
      verification_commands: ["echo ran >> $COUNTER"],
      verification_source_exclude_paths: ["src", "test/*.sh"],
      sandbox: { env: ["COUNTER"] },
    },
    script({ type, name, round }) {
      if (name === "a" && round === 0) return [ask("Which shell?")];
      if (type !== "plan-milestone") return undefined;
      const second = round === 0 ? { covers: ["C2"] } : { tasks: [task("T01", "b", ["C2"])] };
      return [
        call("submit_plan", {
          slices: [
            { id: "S01", tasks: [task("T01", "a", ["C1"])] },
            { id: "S02", depends: ["S01"], ...second },
          ],
        }),
      ];
    },
  });
  project.env.COUNTER = `${project.root}/counter`;
  project.write(".gsd/PREFERENCES.md", "## Runtime\ncontract:\n  path: ops/\n");
  project.sh("git branch release");
  await project.auto();
  expect(project.model.of("plan-milestone")[1].news).toContain("no sketches");
  expect(project.model.of("execute-task", "a")[1].news).toContain("takes no questions");
  expect(project.model.requests[0].brief).toMatch(/entry point ops\/runtime.sh[\s\S]*Start it with/);
  expect(project.sh("git rev-list --count trunk; git log --format=%s trunk..release; cat ../counter")).toBe(
    "1\nfeat(M001): scripts\nran",
  );
  expect(project.sh("git ls-tree --name-only release src/")).toBe("src/a.sh\nsrc/b.sh");
});
