import * as fc from "fast-check";
import { expect, test } from "vitest";
import { cutSpec } from "../../src/core/criteria.ts";
import { newMilestone, newTask } from "../../src/core/model.ts";
import { ownedRequirements } from "../../src/core/requirements.ts";
import { applySpec } from "../../src/core/spec-change.ts";

const texts = (spec) => cutSpec(spec).statements.map(({ text }) => text);
const blank = newMilestone({ id: "M001", title: "", source: "spec.md", target: "main" });
const apply = (milestone, spec, earlier = []) => applySpec(milestone, earlier, cutSpec(spec).statements);
const markdownish = fc
  .array(
    fc.oneof(
      fc.constantFrom("\n", "\n\n", "- ", "# ", "```", "| a |", "|-|", "> ", "  ", "`", ". ", "<!--", "---\n", "R001"),
      fc.string({ unit: "grapheme" }),
    ),
  )
  .map((parts) => parts.join(""));

test("a spec is cut into sentences, list items and table rows, with code going to the statement before it", () => {
  const spec =
    "# Tool\n\nIt adds. It is fast, e.g. On big files. Call `a.b? C`.\n\n## Flags\n\n- Parent. Still one.\n  - Child\n\n```\nout\n```\n\n| Flag | Effect |\n|---|---|\n| `-v` | Talks |\n\n<!-- a note -->\n";
  expect(cutSpec(spec)).toEqual({
    title: "Tool",
    statements: [
      { text: "It adds.", section: "Tool" },
      { text: "It is fast, e.g. On big files.", section: "Tool" },
      { text: "Call `a.b? C`.", section: "Tool" },
      { text: "Parent. Still one.", section: "Tool > Flags" },
      { text: "Child", section: "Tool > Flags > Parent. Still one.", code: "out" },
      { text: "Flag: `-v`; Effect: Talks", section: "Tool > Flags" },
    ],
  });
});

test.each([
  "- One\n- Two",
  "\ufeff* One\r\n* Two\r\n",
  "• One\n• Two",
  "1) One\n2) Two",
  "- [x] **One**\n- [ ] Two",
  "– One\r– Two",
  "---\ntitle: x\n---\n-\u00a0One\n-\u00a0Two",
])("the list %j reads as any other", (spec) => expect(texts(spec)).toEqual(["One", "Two"]));

test("a heading typed with a no-break space is a heading", () => {
  expect(texts("##\u00a0Title\n\nOne")).toEqual(["One"]);
});

test("sentences in other scripts are cut too", () => {
  expect(texts("保存文件。读取文件。\n\nПервое. Второе.")).toEqual(["保存文件。", "读取文件。", "Первое.", "Второе."]);
});

test("any text gives statements of one line, and no parser throws", async () => {
  await fc.assert(
    fc.property(markdownish, (spec) => {
      expect(texts(spec).filter((text) => text.includes("\n") || text.trim() === "")).toEqual([]);
      expect(ownedRequirements("M001", spec, spec).every(({ id }) => /^R\d+$/.test(id))).toBe(true);
    }),
  );
});

test("an id stays with its text through any reordering", async () => {
  const lines = ["a b", "c", "d e f", "c", "g"];
  const first = apply(blank, lines.map((line) => `- ${line}`).join("\n")).milestone;
  await fc.assert(
    fc.property(fc.shuffledSubarray(lines, { minLength: lines.length }), (shuffled) => {
      const { milestone, added, removed } = apply(first, shuffled.map((line) => `1. ${line}.`).join("\n"));
      expect([milestone.criteria, added, removed]).toEqual([first.criteria, [], []]);
    }),
  );
});

test("a removed statement is forgotten if unbuilt and must be undone if built, and its id is never used again", () => {
  const first = apply(blank, "- a\n- b\n- c").milestone;
  const tasks = [
    newTask({ id: "S01/T01", covers: ["C2"], status: "landed" }),
    newTask({ id: "S01/T02", covers: ["C3"] }),
  ];
  const { milestone } = apply({ ...first, tasks }, "- a\n- d");
  expect(milestone.criteria.map(({ id, removed }) => [id, removed])).toEqual([
    ["C1", undefined],
    ["C4", undefined],
    ["C2", true],
  ]);
  expect(milestone.tasks.map(({ status }) => status)).toEqual(["landed", "dropped"]);
  expect(apply(milestone, "- a\n- d")).toMatchObject({ added: [], removed: [] });
});

test("a change of case or of a code block is a change", () => {
  const first = apply(blank, "- It prints OK\n- It shows:\n  ```\n  1\n  ```").milestone;
  expect(apply(first, "- It prints ok\n- It shows:\n  ```\n  2\n  ```").added).toEqual(["C3", "C4"]);
});

test("a milestone owns the active requirements that name it, and those that its line in the project names", () => {
  const requirements = [
    "## Active",
    "### R001 — Login\n* **Description:** By email.\n* **primary owning slice:** m001/S01",
    "### R002 - Other\n- Primary owning slice: M0010/S01",
    "### R003: Listed\n- Status: active",
    "## Deferred",
    "### R004 — Later\n- Primary owning slice: M001/S02",
  ].join("\r\n\r\n");
  const project =
    "## Requirements\n\n- R005: Export (M001)\n\n## Milestone Sequence\n\n- [ ] M001: First — covers R003\n- [ ] M002: Second — R002";
  expect(
    ownedRequirements("M001", project, requirements)
      .map(({ id, text }) => `${id} ${text}`)
      .sort(),
  ).toEqual(["R001 Login: By email.", "R003 Listed", "R005 Export (M001)"]);
});

test("a requirement may be a table row, and only a plain status sets it aside", () => {
  const table =
    "| ID | Requirement | Status | Owner |\n|---|---|---|---|\n| R001 | Export | unvalidated | M001 |\n| R002 | Done | validated | M001 |";
  expect(ownedRequirements("M001", "", table)).toEqual([{ id: "R001", text: "Export", section: "Requirements" }]);
});

test("a statement that leaves a heading such as Out of scope is new", () => {
  const first = apply(blank, "## Must have\n- a\n## Out of scope\n- b").milestone;
  expect(apply(first, "## Wanted\n- a\n- b")).toMatchObject({ added: ["C3"], removed: ["C2"] });
});

test("a removal that is taken back before it was planned leaves nothing to do", () => {
  const first = apply(blank, "- a\n- b").milestone;
  const built = {
    ...first,
    criteria: first.criteria.map((criterion) => ({ ...criterion, state: "covered" })),
    tasks: [newTask({ id: "S01/T01", covers: ["C1", "C2"], status: "landed" })],
  };
  expect(apply(apply(built, "- a").milestone, "- a\n- b").milestone.criteria).toEqual(built.criteria);
  expect(apply(apply(blank, "- a", [built]).milestone, "- a\n- b", [built]).milestone.criteria).toEqual([]);
});
