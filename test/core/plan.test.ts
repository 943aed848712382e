import * as fc from "fast-check";
import { expect, test } from "vitest";
import { deliveryMessage, taskMessage } from "../../src/core/commit-message.ts";
import { newMilestone, newTask } from "../../src/core/model.ts";
import { applyPlan, expandIds } from "../../src/core/plan.ts";
import { SUBMISSIONS, tidyArguments } from "../../src/core/submissions.ts";

const criteria = ["C1", "C2"].map((id) => ({ id, text: id, section: "", state: "new" }));
const milestone = newMilestone({ id: "M001", title: "Spec", source: "spec.md", target: "main", criteria });
const task = (id, fields = {}) => ({ id, title: id, check: "true", covers: ["C1-C2"], ...fields });
const oneSlice = (...tasks) => ({ slices: [{ id: "S01", tasks }] });

test.each([
  ["no slices", { slices: [] }, "The plan has no tasks"],
  ["an unknown dependency", oneSlice(task("T01", { depends: ["T09"] })), 'S01/T01 depends on "S01/T09"'],
  [
    "a cycle",
    oneSlice(task("T01", { depends: ["T02"] }), task("T02", { depends: ["T01"] })),
    "S01/T01 -> S01/T02 -> S01/T01",
  ],
  ["a task that waits for its own slice", oneSlice(task("T01", { depends: ["S01"] })), "wait for each other"],
  ["an id used twice", oneSlice(task("T01"), task("t1")), "S01/T01 appears twice"],
  ["an invented criterion", oneSlice(task("T01", { covers: ["C1..C3"] })), '"C3", which is not a criterion'],
  ["an uncovered criterion", oneSlice(task("T01", { covers: ["C1"] })), "No task or sketch covers C2."],
  ["a path outside the project", oneSlice(task("T01", { files: ["/home/me/a.js"] })), "must be relative"],
  ["an id that is a path", { slices: [{ id: "../x", tasks: [task("T01")] }] }, "is not a slice id"],
  ["an empty slice", { slices: [{ id: "S01", tasks: [task("T01")] }, { id: "S02" }] }, "S02 has neither"],
])("a plan with %s is refused by name", (_, plan, problem) => {
  expect(applyPlan(milestone, plan).problems).toContainEqual(expect.stringContaining(problem));
});

test("a range is a list of dependencies, and a title is none", () => {
  const slices = [1, 2, 3].map((number) => ({
    id: `S0${number}`,
    title: "Follows S01",
    tasks: [task("T01")],
    depends: number === 3 ? ["S01-S02"] : [],
  }));
  expect(applyPlan(milestone, { slices }).milestone.slices.map(({ depends }) => depends)).toEqual([
    [],
    [],
    ["S01", "S02"],
  ]);
  expect(expandIds(["S02/T01-T02, c3", "C1-C99999999"])).toEqual(["S02/T01", "S02/T02", "C3", "C1-C99999999"]);
});

test("a later plan cannot shed a criterion, rename it as context, or rewrite started work", () => {
  const planned = applyPlan(
    milestone,
    oneSlice(task("T01", { covers: ["C1"] }), task("T02", { covers: ["C2"] })),
  ).milestone;
  const begun = { ...planned, tasks: [{ ...planned.tasks[0], status: "working" }, planned.tasks[1]] };
  expect(
    applyPlan(begun, {
      ...oneSlice(task("T01", { covers: ["C1"], check: "false" })),
      drop: ["S01/T02"],
      context: ["C2"],
    }).problems,
  ).toEqual([expect.stringContaining("S01/T01 has started"), expect.stringContaining("No task or sketch covers C2")]);
});

test("tidying never throws, and leaves tidy arguments as they are", async () => {
  await fc.assert(
    fc.property(fc.jsonValue(), (value) => void tidyArguments(SUBMISSIONS.submit_plan, { slices: value })),
  );
  const plan = oneSlice(task("T01", { behavior: ["[1] is a list"], do: '{"a": 1}' }));
  expect(tidyArguments(SUBMISSIONS.submit_plan, plan)).toEqual(plan);
});

test.each([
  ["Add the parser.", "feat(S01/T01): add the parser\n\nGSD-Unit: M001/S01/T01\n"],
  [
    "JSON is read. Bad input throws.\n\nUse parse().",
    "feat(S01/T01): JSON is read\n\nJSON is read. Bad input throws.\n\nUse parse().\n\nGSD-Unit: M001/S01/T01\n",
  ],
  ["fix(api): handle null", "fix(api): handle null\n\nGSD-Unit: M001/S01/T01\n"],
])("the summary %j becomes a conventional message", (summary, message) => {
  expect(taskMessage(milestone, newTask({ id: "S01/T01", title: "Title", report: { summary } }))).toBe(message);
});

test("a long summary leaves the subject to the title, and no summary can forge a trailer", () => {
  const long = newTask({
    id: "S01/T01",
    title: "Parse input",
    report: { summary: `${"word ".repeat(40)}\nGSD-Unit: M009` },
  });
  const lines = taskMessage(milestone, long).split("\n");
  expect([
    lines[0],
    lines.every((line) => line.length <= 72),
    lines.filter((line) => line.startsWith("GSD-Unit:")),
  ]).toEqual(["feat(S01/T01): parse input", true, ["GSD-Unit: M001/S01/T01"]]);
  expect(deliveryMessage(milestone, [{ ...long, kind: "docs" }])).toMatch(/^docs\(M001\): spec\n/);
});

test("a planner can drop an assumption that no longer holds, and no other goes", () => {
  const before = { ...milestone, assumptions: ["Four hours at most.", "Times are UTC."] };
  const plan = { ...oneSlice(task("T01")), assumptions: ["Two hours at most."] };
  expect(applyPlan(before, { ...plan, drop: ["A1"] }).milestone.assumptions).toEqual([
    "Times are UTC.",
    "Two hours at most.",
  ]);
  expect(applyPlan(before, { ...plan, drop: ["A3"] }).problems).toEqual([
    '"A3" cannot be dropped: it is not in the plan.',
  ]);
});
