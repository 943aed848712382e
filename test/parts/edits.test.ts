import * as fc from "fast-check";
import { expect, test } from "vitest";
import { checkProblem } from "../../src/checks/lint-check.ts";
import { findCycle } from "../../src/core/graph.ts";
import { newMilestone, newTask } from "../../src/core/model.ts";
import { milestoneView, sliceView, taskView } from "../../src/views/document.ts";
import { Edit } from "../../src/views/edit.ts";
import { splitFeedback } from "../../src/views/edited-text.ts";
import { renderViews } from "../../src/views/render.ts";

const task = (id, fields = {}) =>
  newTask({ id, title: `Do ${id.slice(4)}`, do: "Words.", check: "make", covers: ["C1"], ...fields });
const plan = newMilestone({
  ...{ id: "M001", title: "Plan", source: "spec.md", target: "trunk", assumptions: ["Bash is there."] },
  criteria: [{ id: "C1", text: "It works.", section: "", state: "covered" }],
  slices: ["S01", "S02"].map((id, at) => ({ id, title: `Slice ${at}`, demo: "", depends: at ? ["S01"] : [] })),
  tasks: [task("S01/T01", { status: "landed" }), task("S01/T02"), task("S01/T03"), task("S02/T01")],
});
const PATHS = {
  M001: milestoneView("M001", "ROADMAP"),
  S01: sliceView("M001", "S01", "PLAN"),
  "S01/T02": taskView("M001", "S01/T02", "PLAN"),
};

function edited(scope, change, from = plan, now = from) {
  const [base, current] = [from, now].map((milestone) => renderViews(milestone).get(PATHS[scope]));
  const edit = new Edit(now, checkProblem);
  edit.apply(scope, { base, edited: change(base), now: current });
  return edit;
}
const swap = (from, to) => (text) => text.replace(from, to);

test.each([
  ["S01", swap("Do T02", "Сделай"), { tasks: { 1: { title: "Сделай" } } }],
  [
    "S01",
    swap(/(Do T02.*\n).*/, "$1  Mind the gap.\n  - Files: a.js, b.js\n  - Verify: make b"),
    { tasks: { 1: { do: "Words.\n\nMind the gap.", files: ["a.js", "b.js"], check: "make b" } } },
  ],
  ["S01", swap(/.*Do T03.*\n.*\n/, ""), { tasks: { 2: { status: "dropped" } } }],
  ["S01", swap(/$/, "* [ ] T04: More\n  - Verify: make d\n"), { tasks: { 4: { id: "S01/T04", check: "make d" } } }],
  [
    "S01",
    swap(/$/, "- [ ] **T04: Vague**\n"),
    { slices: { 0: { sketch: [] } }, tasks: { 4: { title: "Vague", check: "" } } },
  ],
  [
    "S01",
    swap(/$/, "- [ ] Write the docs too\n"),
    { slices: { 0: { sketch: [] } }, tasks: { 4: { id: "S01/T04", title: "Write the docs too" } } },
  ],
  ["S01", swap("## Tasks", "A paragraph.\n\n## Tasks"), { guidance: { 0: "S01: A paragraph." } }],
  ["S01/T02", swap("Words.", "Other words.\n\nAnd more."), { tasks: { 1: { do: "Other words.\n\nAnd more." } } }],
  ["S01/T02", swap("depends: []", "depends: [t3]"), { tasks: { 1: { depends: ["S01/T03"] } } }],
  ["M001", swap("Bash is", "Zsh is"), { assumptions: { 0: "Zsh is there." }, guidance: { length: 0 } }],
  [
    "M001",
    swap(/$/, "- [ ] **S03: New** `depends:[S02]`\n  > After this: more\n"),
    { slices: { 2: { title: "New", demo: "more", depends: ["S02"], sketch: [] } } },
  ],
  ["M001", swap(/.*S02.*\n/, ""), { tasks: { 3: { status: "dropped" } } }],
])("an edit of %s is adopted (%#)", (scope, change, expected) => {
  const { milestone, conflicts } = edited(scope, change);
  const indexed = Object.entries(expected).map(([key]) => [key, { ...milestone[key], length: milestone[key].length }]);
  expect([Object.fromEntries(indexed), conflicts]).toMatchObject([expected, []]);
});

test.each([
  ["S01", swap("[ ] **T02", "[x] **T02"), "only its checks can tick S01/T02"],
  ["M001", swap("[ ] **S02", "[X] **S02"), "only its checks can tick S02"],
  ["S01/T02", swap("---\n", "---\nstatus: landed\n"), "takes no other keys"],
  ["S01", swap("Do T01", "Redo"), "S01/T01 is done"],
  ["S01/T02", swap("check: make", "check: It should work"), "reads as a sentence"],
  ["S01/T02", swap("files: []", "files: [../x]"), "outside the project"],
  ["S01/T02", swap("kind: code", "kind: ["), "the plan of S01/T02"],
  ["S01/T02", swap("- C1", "- C9"), "not a criterion"],
  ["M001", swap("depends:[]", "depends:[S02]"), "wait for each other"],
  ["M001", swap("It works", "It flies"), "come from the spec"],
  ["S01", swap("- [ ] **T03:", "[ ] T03"), "cannot be read"],
  ["S01", swap(/$/, "- [ ] **T02: Again**\n"), "is taken"],
  ["S01", () => "", "no slice or task"],
  ["S01", swap(/^/, "<<<<<<< HEAD\n"), "conflict markers"],
])("an edit of %s is a conflict and changes nothing (%#)", (scope, change, why) => {
  const { milestone, conflicts } = edited(scope, change);
  expect([milestone, conflicts]).toEqual([plan, [expect.stringContaining(why)]]);
});

test("an edit is merged with what the run has changed since, unless both changed one thing", () => {
  const now = { ...plan, tasks: plan.tasks.with(1, task("S01/T02", { check: "make new" })) };
  expect(edited("S01", swap("Do T02", "Mine"), plan, now).milestone.tasks[1]).toMatchObject({
    title: "Mine",
    check: "make new",
  });
  expect(edited("S01/T02", swap("check: make", "check: make mine"), plan, now).conflicts).toEqual([
    "the run has changed S01/T02's check too",
  ]);
});

test("a formatter's marks in the criteria are no conflict", () =>
  expect(edited("M001", swap("It works.", "It _works_\\.")).conflicts).toEqual([]));

test("a Depends line in a slice's plan adds to what the task waits for", () => {
  const chained = { ...plan, tasks: plan.tasks.with(2, task("S01/T03", { depends: ["S01/T01"] })) };
  const { milestone } = edited("S01", swap(/$/, "  - Depends: T02\n"), chained);
  expect(milestone.tasks[2].depends).toEqual(["S01/T01", "S01/T02"]);
});

test("notes stay as they were written through later edits, and go when they are deleted", () => {
  const notes = "## Why\n\nFirst.\n\n```sh\n# a comment\n  indented\n```";
  const noted = edited("S01", swap(/$/, `\n${notes}\n`)).milestone;
  expect(edited("S01", swap("Do T02", "Mine"), noted).milestone.guidance).toEqual([`S01: ${notes}`]);
  expect(edited("S01", swap(/## Notes.*/s, ""), noted).milestone.guidance).toEqual([]);
});

test("new > lines are feedback on the item above them, and nothing else is", () => {
  const base = "- [ ] **S01: One** `depends:[]`\n  > After this: a\n> old\n";
  const text = `${base.replace(": a", ": b")}  > Too big.\n  > Split it.\n\`\`\`\n> npm test\n\`\`\`\n`;
  expect(splitFeedback(base, text).feedback).toEqual([{ subject: "S01: One", text: "Too big. Split it." }]);
});

test("no edit finishes work or breaks the plan, and no new word is dropped in silence", () => {
  const junk = fc.constantFrom(
    "",
    "\n",
    "\n  ",
    "\n- ",
    "\n- [x] **T09: ",
    "\n- [x] **S09: ",
    "\n# ",
    "\n## ",
    "**",
    "`",
    "\n  - Verify: ",
    "\n---\n",
  );
  fc.assert(
    fc.property(
      fc.constantFrom(...Object.keys(PATHS)),
      fc.nat(400),
      fc.nat(12),
      junk,
      junk,
      (scope, at, cut, before, after) => {
        const change = (text) =>
          `${text.slice(0, at % text.length)}${before} zebra ${after}${text.slice((at % text.length) + cut)}`;
        const { milestone, conflicts } = edited(scope, change);
        expect(milestone.tasks.filter(({ status }) => status === "landed")).toEqual([plan.tasks[0]]);
        expect([findCycle(milestone), conflicts.length > 0 || JSON.stringify(milestone).includes("zebra")]).toEqual([
          undefined,
          true,
        ]);
      },
    ),
    { numRuns: 250 },
  );
});
