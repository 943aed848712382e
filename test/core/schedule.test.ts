import * as fc from "fast-check";
import { expect, test } from "vitest";
import { isSettled } from "../../src/core/graph.ts";
import { headOf, tailOf, unitKey } from "../../src/core/ids.ts";
import { newMilestone, newTask } from "../../src/core/model.ts";
import { decide } from "../../src/core/schedule.ts";

const POLICY = { jobs: 4, cadence: "milestone", deliver: true };
const stateOf = (slices, tasks, fields = {}) => ({
  milestone: newMilestone({ id: "M001", slices, tasks, ...fields }),
  questions: [],
  failures: {},
});

/** Plans with no cycle: everything depends only on what comes before it. */
const plans = fc
  .array(
    fc.record({
      sketch: fc.boolean(),
      after: fc.nat(),
      tasks: fc.array(fc.record({ after: fc.array(fc.nat(), { maxLength: 2 }), file: fc.nat(5) }), {
        minLength: 1,
        maxLength: 4,
      }),
    }),
    { minLength: 1, maxLength: 4 },
  )
  .map((shapes) => {
    const tasks = [];
    const slices = shapes.map((shape, at) => {
      const id = `S0${at + 1}`;
      for (const [position, { after, file }] of (shape.sketch ? [] : shape.tasks).entries()) {
        tasks.push(
          newTask({
            id: `${id}/T0${position + 1}`,
            files: [`f${file}`],
            depends: after.flatMap((pick) => tasks[pick % (tasks.length + 1)]?.id ?? []),
          }),
        );
      }
      return {
        id,
        depends: shape.after % (at + 1) < at ? [`S0${(shape.after % (at + 1)) + 1}`] : [],
        sketch: shape.sketch ? ["C1"] : undefined,
      };
    });
    return { slices, tasks };
  });

/** Does an action as the engine would. `fails` makes it go wrong. */
function finish(state, action, fails) {
  const { milestone } = state;
  const set = (id, status) =>
    Object.assign(
      milestone.tasks.find((task) => task.id === id),
      { status },
    );
  const slice = action.unit && milestone.slices.find(({ id }) => id === tailOf(action.unit.id));
  if (fails && (action.unit || action.type === "check")) {
    const key = unitKey(action.unit ?? { type: "execute-task", id: `M001/${action.taskId}` });
    state.failures[key] = { count: (state.failures[key]?.count ?? 0) + 1, last: "" };
    if (action.taskId) set(action.taskId, "pending");
  } else if (action.type === "work") set(action.taskId, "checking");
  else if (action.type === "check") set(action.taskId, "ready");
  else if (action.type === "land") for (const id of action.taskIds) set(id, "landed");
  else if (action.type === "validate") milestone.reviews.push({ commit: "", verdicts: [], broken: [], findings: [] });
  else if (action.type === "deliver") milestone.status = "delivered";
  else if (action.type === "uat") slice.tried = true;
  else if (action.unit.type === "reassess-roadmap") slice.reassessed = true;
  else {
    slice.sketch = undefined;
    milestone.tasks.push(newTask({ id: `${slice.id}/T01` }));
  }
}

function expectSound({ milestone }, running, action, jobs) {
  if (action.type !== "work") return;
  const task = milestone.tasks.find(({ id }) => id === action.taskId);
  const needs = [...task.depends, ...milestone.slices.find(({ id }) => id === headOf(task.id)).depends];
  const unfinished = [
    ...milestone.tasks.filter((other) => !isSettled(other)).flatMap(({ id }) => [id, headOf(id)]),
    ...milestone.slices.filter(({ sketch }) => sketch).map(({ id }) => id),
  ];
  const rivals = milestone.tasks.filter((other) => other !== task && other.status !== "pending" && !isSettled(other));
  expect(needs.filter((id) => unfinished.includes(id))).toEqual([]);
  expect(rivals.filter(({ files }) => files.some((file) => task.files.includes(file)))).toEqual([]);
  expect(running.filter(({ type }) => type === "work").length).toBeLessThan(jobs);
  task.status = "working";
}

test("whatever fails and in whatever order, no task starts before its dependencies, and the run ends delivered or with a cause", async () => {
  const options = fc.record({
    jobs: fc.integer({ min: 1, max: 4 }),
    reassess: fc.boolean(),
    uat: fc.boolean(),
    scaffold: fc.boolean(),
    failureRate: fc.constantFrom(0, 30, 100),
  });
  await fc.assert(
    fc.property(
      plans,
      options,
      fc.array(fc.nat(), { minLength: 20 }),
      (plan, { scaffold, failureRate, ...chosen }, dice) => {
        const { slices, tasks } = structuredClone(plan);
        const state = stateOf(slices, tasks, { scaffold });
        const policy = { ...POLICY, ...chosen };
        const running = [];
        for (let step = 0; ; step++) {
          expect(step).toBeLessThan(400);
          for (const action of decide(state, running, policy).actions) {
            expectSound(state, running, action, policy.jobs);
            running.push(action);
          }
          if (running.length === 0) break;
          const die = dice[step % dice.length];
          finish(state, running.splice(die % running.length, 1)[0], die % 100 < failureRate);
        }
        const isDelivered = state.milestone.status === "delivered";
        expect(isDelivered).toBe(decide(state, [], policy).stops.length === 0);
        if (failureRate === 0) expect([isDelivered, state.milestone.tasks.every(isSettled)]).toEqual([true, true]);
      },
    ),
    { numRuns: 500 },
  );
});

const started = (tasks, jobs) =>
  decide(stateOf([{ id: "S01", depends: [] }], tasks.map(newTask)), [], { ...POLICY, jobs }).actions.flatMap(
    ({ taskId }) => taskId ?? [],
  );

test("the longest remaining path goes first", () => {
  expect(started([{ id: "S01/T01" }, { id: "S01/T02" }, { id: "S01/T03", depends: ["S01/T02"] }], 1)).toEqual([
    "S01/T02",
  ]);
});

test("a shared manifest and a task in the merge queue hold nobody up", () => {
  const files = ["package.json", "package-lock.json"];
  expect(
    started(
      [
        { id: "S01/T01", status: "ready", files },
        { id: "S01/T02", files },
        { id: "S01/T03", files },
      ],
      2,
    ),
  ).toEqual(["S01/T02", "S01/T03"]);
});
