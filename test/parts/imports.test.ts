import { readdirSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { cutSpec } from "../../src/core/criteria.ts";
import { findCycle } from "../../src/core/graph.ts";
import { decide } from "../../src/core/schedule.ts";
import { commandIn } from "../../src/imports/command.ts";
import { readOldProject } from "../../src/imports/project.ts";
import { convertPlanning } from "../../src/imports/v1/convert.ts";
import { readOutline } from "../../src/views/outline.ts";
import { parseViews } from "../../src/views/parse.ts";
import { renderViews } from "../../src/views/render.ts";
import { put, temporaryFolder } from "../support/project.ts";

const M1 = ".gsd/milestones/M001";

function open(files, root = "/nowhere") {
  const paths = Object.keys(files).filter((path) => path.split("/").length > 3);
  return readOldProject(root, paths, new Set(), false, new Map(Object.entries(files))).found.map(
    (one) => one.milestone,
  );
}
const shape = ({ id, title, status, slices, tasks }) =>
  [
    `${id} ${title} ${status}`,
    ...slices.map((one) => `${one.id}${one.sketch ? "?" : ""}`),
    ...tasks.map((one) => `${one.id} ${one.status}`),
  ].join(", ");
const next = (milestone) =>
  decide({ milestone, questions: [], failures: {} }, [], { jobs: 4, cadence: "milestone" }).actions.map(
    ({ unit }) => `${unit.type} ${unit.id}`,
  );

test.each([
  "## Slices\n\n- [x] **S01: One** `risk:high` `depends:[]`\n  > After this: it runs\n- [ ] **S02: Two** `[sketch]` `depends:[S01]`",
  "## Slice Table\n| ID | Slice | Risk | Depends | Done | After this |\n|-|-|-|-|-|-|\n| S01 | One | low | — | ✅ | it runs |\n| S02 | Two | low | S01 | ⬜ | |",
  "### S01: One ✓\n**Demo:** it runs\n\n## Slice S02 — Two\nDepends on: S01..S01\n\n## Boundary Map\n### S03: Not a slice",
  "\ufeff## SLICES\r\r• [X] **s1**: One\r  After this: it runs\r* [ ] S02 - Two `depends:[S01]`\r\r## Horizontal Checklist\r- [ ] **S03: No**",
  "## Slices\n```\n- [ ] **S09: An example**\n```\n1. [x] **S01: One**\n   - Demo: it runs\n2. [ ] **S02: Two** `depends:[S01, S07, S02]`",
  "## Requirement Coverage\n| Slice | Status |\n|-|-|\n| S02 | done |\n\n## Slices (2)\n\t- [x] __S01: One__\n\t  > After this: it runs\n<!--\n- [ ] **S03: Cut**\n-->\n\t- [ ] **S02 Two** `depends:[S01]`",
  "## Slices\n| ID | Slice | Depends | Status | Demo |\n|-|-|-|-|-|\n| S01 | One | | Complete (2026-01-05) | it runs |\n| S02 | Two | S01 | done when it runs | |",
  "## Slices\n- [x] **S01：One**\n  > After this: it runs\n- [ ] **S02：Two** `depends:[S01]`",
])("a roadmap reads the same in each of its forms: %j", (roadmap) => {
  expect(open({ [`${M1}/M001-ROADMAP.md`]: roadmap })[0].slices).toMatchObject([
    { id: "S01", title: "One", demo: "it runs", depends: [] },
    { id: "S02", title: "Two", depends: ["S01"], sketch: ["C1"] },
  ]);
});

test.each([
  "## Tasks\n- [x] **T01: One** `est:1h`\nA paragraph.\n\n## Must-Haves\n- [ ] T05 is fast\n- [ ] **T02: Two** `est:1h`\n  - Verify: - `make x`\n- `make y`",
  "## Tasks\n- [x] **T01: One** — with **bold** words\n- [ ] **T02: Two** — more\n  - Verify: `make x` and `make y`",
  "<tasks>\n- [x] **T01**: One _(45m)_\n- [ ] **T02**: Two _(1h)_\n  - Verify: make x && make y\n</tasks>\n- [ ] T03: no",
  "## Tasks\n### T01 -- One (Complete)\n### T02: Two\n**Verify:**\n```sh\nmake x\nmake y\n```",
])("a slice's plan reads the same in each of its forms: %j", (plan) => {
  const [milestone] = open({
    [`${M1}/M001-ROADMAP.md`]: "- [ ] **S01: One**\n  > After this: it runs\n- [ ] **S02: Later**",
    [`${M1}/slices/S01/S01-PLAN.md`]: plan,
  });
  expect(milestone.tasks).toMatchObject([
    { id: "S01/T01", title: "One", status: "landed", check: "", proof: { level: "imported" } },
    { id: "S01/T02", title: "Two", status: "pending", check: "make x && make y", covers: ["C1"] },
  ]);
  expect(next(milestone)).toEqual(["execute-task M001/S01/T02"]);
});

test.each([
  "npm test passes",
  "Run the tests",
  "`npm test` shows 4",
  "npm test (all green)",
  "gsd_exec it",
  "curl <url>",
  "echo 'a",
  "手动检查",
  "make &&",
  "tests green",
  "page renders correctly",
  "true",
  "npm run dev",
  "cd /home/me/shop && make",
  "curl -f localhost:3000",
])("%j is not taken for a check", (verify) => expect(commandIn(verify)).toBe(""));

test.each(["**S02a: Half**", "**S01.5: Half**"])(
  "an open line such as %s parks its milestone, which is not finished",
  (line) => {
    const [milestone] = open({ [`${M1}/M001-ROADMAP.md`]: `## Slices\n- [x] **S01: One**\n- [ ] ${line}` });
    expect(milestone).toMatchObject({ status: "parked", setAside: expect.stringContaining(line) });
  },
);

test("numbered tasks with text between them all count, and a folder's name is not taken for a suffix", () => {
  const [milestone] = open({
    [`${M1}-oauth2/M001-ROADMAP.md`]: "- [ ] **S01: One**",
    [`${M1}-oauth2/slices/S01/S01-PLAN.md`]: "## Tasks\n1. **T01: A**\n\n2. **T02: B**\n   Words.\n3. T03: C",
  });
  expect(shape(milestone)).toBe("M001 M001 open, S01?, S01/T01 pending, S01/T02 pending, S01/T03 pending");
});

test("a v1 phase that has only summaries is finished, and v1's own requirements are not put off", () => {
  const texts = {
    "phases/01-one/01-01-SUMMARY.md": "Did it.",
    "REQUIREMENTS.md": "## v1\n- **A-01**: Now\n## v2\n- **B-01**: Later",
  };
  const { files } = convertPlanning({ paths: Object.keys(texts), read: (path) => texts[path] ?? "" }, () => "M001");
  expect(open(Object.fromEntries(files)).map(shape)).toEqual(["M001 M001 delivered, S01, S01/T01 landed"]);
  expect(files.get(".gsd/REQUIREMENTS.md").match(/(?<=Status: ).*/g)).toEqual(["active", "deferred"]);
});

test("old names, the flat layout, split folders, parking and dependencies are understood", () => {
  const milestones = open({
    ".gsd/milestones/M001-search/roadmap.md": "# M001: M001: Поиск\n- [x] **S01: One**",
    ".gsd/milestones/M001-search/slices/S01-one/tasks/T01-SOME-NAME-PLAN.md": "# T01: Filed",
    ".gsd/milestones/M009/M009-META.json": "{}",
    ".gsd/phases/02-search/02-ROADMAP.md": "# M002: 搜索\n- [ ] **S01: One**",
    ".gsd/phases/02-search/02-SUMMARY.md": "---\nid: S01\n---\n",
    ".gsd/phases/02-m002/02-01-PLAN.md": "<tasks>\n- [ ] **T01**: A\n- [ ] **T02**: B\n</tasks>",
    ".gsd/phases/02-m002/T01-SUMMARY.md": "---\nparent: S01\n---\n",
    ".gsd/phases/03-ab12cd-later/03-CONTEXT.md": "---\ndepends_on: [M002]\n---\n# M003-ab12cd: Later\n\nIt exports.",
    ".gsd/phases/03-ab12cd-later/03-PARKED.md": "---\nreason: not now\n---",
    ".gsd/phases/04-odd/04-ROADMAP.md": "# M004: Odd\nFirst this, then that.",
    ".gsd/phases/04-odd/04-01-PLAN.md": "Words.",
  });
  expect(milestones.map(shape)).toEqual([
    "M001 Поиск delivered, S01, S01/T01 landed",
    "M002 搜索 open, S01?, S01/T01 landed, S01/T02 pending",
    "M003-ab12cd Later parked",
    "M004 Odd parked",
  ]);
  expect(milestones[2]).toMatchObject({
    dependsOn: ["M002"],
    setAside: "not now",
    criteria: [{ text: "It exports.", state: "new" }],
  });
});

test("gsd.db has the last word, its log included, and is only read", () => {
  const root = temporaryFolder();
  put(join(root, ".gsd/keep"), "");
  using sqlite = new DatabaseSync(join(root, ".gsd/gsd.db"));
  sqlite.exec(`PRAGMA journal_mode = WAL;
    CREATE TABLE milestones AS SELECT 'M001' id, 'Stored' title, 'active' status;
    CREATE TABLE slices AS SELECT 'M001' milestone_id, 'S01' id, 'pending' status, 'It runs.' demo, 'not json' depends;
    CREATE TABLE tasks (milestone_id, slice_id, id, status, verify);
    INSERT INTO tasks VALUES ('M001', 'S01', 'T01', 'done', ''), ('M001', 'S01', 'T02', 'skipped', ''), ('M001', 'S01', 'T03', 'in_progress', 'make');
    CREATE TABLE decisions AS SELECT 'D001' id, 'Storage' decision, 'files' choice;
    CREATE TABLE memories AS SELECT 'MEM001' id, 'x' content, '{"sourceDecisionId":"D001","decision":"Storage","choice":"SQLite"}' structured_fields;
    CREATE TABLE artifacts (path, full_content);
    INSERT INTO artifacts VALUES ('PROJECT.md', 'Ours'), ('milestones/../../x.md', 'No'), ('PREFERENCES.md', 'No')`);
  const before = readdirSync(join(root, ".gsd"));
  const files = {
    [`${M1}/M001-ROADMAP.md`]: "- [x] **S01: One**",
    ".gsd/milestones/M002/M002-ROADMAP.md": "- [x] **S01: One**",
  };
  expect(open(files, root).map(shape)).toEqual([
    "M002 M002 delivered, S01",
    "M001 Stored open, S01, S01/T01 landed, S01/T02 dropped, S01/T03 pending",
  ]);
  const { memories, documents } = readOldProject(root, [], new Set());
  expect(memories).toMatchObject([{ id: "D001", kind: "decision", details: { choice: "SQLite" } }]);
  expect([[...documents.keys()], readdirSync(join(root, ".gsd"))]).toEqual([[".gsd/PROJECT.md"], before]);
});

test.each(["", "not a database, but long enough for SQLite to look at it".repeat(9)])(
  "a gsd.db that is empty or damaged yields to the markdown",
  (content) => {
    const root = temporaryFolder();
    put(join(root, ".gsd/gsd.db"), content);
    expect(open({ [`${M1}/M001-ROADMAP.md`]: "- [x] **S01: One**" }, root).map(shape)).toEqual([
      "M001 M001 delivered, S01",
    ]);
  },
);

function migrate(files) {
  let number = 0;
  const converted = convertPlanning(
    { paths: Object.keys(files), read: (path) => files[path] ?? "" },
    () => `M00${++number}`,
  );
  return { ...converted, milestones: open(Object.fromEntries(converted.files)) };
}

test("v1's phases find their milestones, summaries outrank boxes, and a plan keeps its words and its check", () => {
  const plan = `---\nfiles_modified: [a.js]\nbroken: [\nmust_haves:\n  truths:\n    - "It logs in"\n---\n<objective>\nAdd the login. More.\n</objective>
<task type="auto"><action>Use <b> & co</action><verify><automated>make &amp;&amp; npm test</automated></verify></task>`;
  const { milestones, files, decisions, backlog, left } = migrate({
    "PROJECT.md": "# Shop\n## Key Decisions\n| Decision | Rationale |\n|-|-|\n| Use SQLite | Small |",
    "REQUIREMENTS.md":
      "## v2.0 Requirements\n- [ ] **AUTH-01**: Users log in\n## Out of Scope\n- **AUTH-02**: Passkeys",
    "milestones/v1.0-ROADMAP.md": "# Milestone v1.0: MVP\n### Phase 1: Base",
    "milestones/v1.0-phases/01-base/01-01-PLAN.md": "x",
    "ROADMAP.md": `- 🚧 **v2.0 Accounts** — Phases 1–2\n## Phases\n- [ ] **Phase 1: Schema** - tables\n- [x] **Phase 1.1: Login** - stale
### Phase 1.1: Login (INSERTED)\n**Goal**: Log in\n**Depends on**: Phase 1\n**Requirements**: AUTH-01\n### Phase 2: Logout\n- [ ] 02-01: Later`,
    "phases/ABC-01-schema/PLAN.md": "x",
    "phases/ABC-01-schema/SUMMARY.md": "y",
    "phases/ABC-01.1-login/01.1-01-PLAN.md": plan,
    "quick/1-fix/1-PLAN.md": "z",
    "todos/pending/a.md": "---\ntitle: Encrypt\n---\nSoon.",
  });
  expect(milestones.map(shape)).toEqual([
    "M001 v1.0 MVP delivered, S01, S01/T01 landed",
    "M002 v2.0 Accounts open, S01, S02, S03?, S01/T01 landed, S02/T01 pending, S03/T01 pending",
  ]);
  expect(milestones[1].tasks[1]).toMatchObject({
    title: "Add the login.",
    files: ["a.js"],
    check: "make && npm test",
    do: expect.stringContaining("Use <b> & co"),
  });
  expect([milestones[1].slices[1].depends, milestones[1].criteria.map(({ text }) => text)]).toEqual([
    ["S01"],
    expect.arrayContaining(["It logs in"]),
  ]);
  expect(files.get(".gsd/REQUIREMENTS.md")).toMatch(
    /R001 — Users log in\n\n- Status: active.*M002\/S02.*Status: out-of-scope/s,
  );
  expect([decisions.length, backlog, left]).toEqual([1, ["Encrypt\n\nSoon."], ["quick/1-fix/1-PLAN.md"]]);
});

const piece = fc.oneof(
  fc.constantFrom(
    "\n",
    "\n",
    "\n- [ ] **S01: ",
    "\n- [x] **S02: ",
    "\n- [ ] **T01: ",
    "\n### T02: ",
    "**",
    "\n## Tasks\n",
    "\n## Notes\n\n",
    "\n```\n",
    "\n| S03 |",
    "\n---\n",
    " `depends:[S01-S03]`",
    "\n  - Verify: ",
    "\n  - Done when: ",
    "\n### Phase 1: ",
    "<verify>",
    "<!--",
    "-->",
    "\n# ",
    "a: *b",
  ),
  fc.string({ unit: "grapheme", maxLength: 5 }),
);
const soup = fc.array(piece, { maxLength: 25, size: "max" }).map((pieces) => pieces.join(""));

test("any files give a plan that can be scheduled, and whose views read back", () => {
  fc.assert(
    fc.property(soup, soup, soup, (roadmap, plan, other) => {
      const all = [
        ...open({
          [`${M1}/M001-ROADMAP.md`]: roadmap,
          [`${M1}/slices/S01/S01-PLAN.md`]: plan,
          [`${M1}/slices/S01/tasks/T01-PLAN.md`]: other,
        }),
        ...migrate({ "ROADMAP.md": roadmap, "phases/01-a/01-01-PLAN.md": plan, "REQUIREMENTS.md": other }).milestones,
      ];
      for (const milestone of all) {
        expect(findCycle(milestone)).toBeUndefined();
        if (milestone.slices.length > 0)
          expect(parseViews(renderViews(milestone)).map(shape)).toEqual([shape(milestone)]);
      }
    }),
    { numRuns: 100 },
  );
});

test("a very long line is read", () => {
  const lines = ["*", " ", "`", "|", "- ", "**S01: "].map(
    (unit) => `- [ ] **S01: ${unit.repeat(50_000)}x\n${unit.repeat(50_000)}x`,
  );
  for (const text of lines) expect(readOutline(text, "S").items).toHaveLength(1);
});

test("a long text is cut into the same statements as its parts, also where code holds a heading", () => {
  const part = (at) =>
    `## Part ${at}\n\n- It does ${at}.\n\n${at % 3 ? "" : `\`\`\`\n${"# code\n".repeat(400)}\`\`\`\n\n`}`;
  const parts = Array.from({ length: 30 }, (_, at) => part(at));
  expect(cutSpec(parts.join("")).statements).toEqual(parts.flatMap((text) => cutSpec(text).statements));
});

test("a phase below a shipped milestone is not taken for shipped, and v1's backlog is not built", () => {
  const roadmap = "### ✅ v1.0 MVP (Phases 1-1)\n#### Phase 1: Old\n#### Phase 2: New\n#### Phase 999.1: Someday";
  const { milestones, backlog } = migrate({ "ROADMAP.md": roadmap });
  expect([milestones.map(shape), backlog]).toEqual([
    ["M001 v1.0 MVP delivered, S01", "M002 M002 open, S01?"],
    ["Someday"],
  ]);
});
