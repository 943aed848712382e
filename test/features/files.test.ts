import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { expect, test } from "vitest";
import { Store } from "../../src/store/store.ts";
import { bash, call, done, task } from "../support/model.ts";
import { exits, frontMatter, gate, newProject, uniqueSleep, until } from "../support/project.ts";
import { planOf, todoProject } from "../support/todo.ts";

const M1 = ".gsd/milestones/M001";
const [ROADMAP, PLAN] = [`${M1}/M001-ROADMAP.md`, `${M1}/slices/S01/S01-PLAN.md`];
const planWith = (...names) =>
  `## Tasks\n${names.map((name, at) => `- [ ] **T0${at + 1}: Add ${name}**\n  - Verify: make ${name}\n  - Done when: ${name} runs\n`).join("")}`;
const storeOf = (project) => new Store(join(project.dir, ".git/gsd"));

test("skips, waivers and steering outlast edits to an imported plan and switches of branch, and captures come once", async () => {
  const project = await newProject();
  project.write(ROADMAP, "## Slices\n- [ ] **S01: One**\n- [ ] **S02: Two**\n");
  project.write(PLAN, planWith("a", "b", "c", "d"));
  project.write(
    ".gsd/CAPTURES.md",
    [
      "### CAP-0000000a\n**Text:** Add colour\n**Status:** pending",
      "### CAP-0000000b\n**Text:** Port it\n**Status:** resolved\n**Classification:** defer",
      "### CAP-0000000c\n**Text:** Fix a typo\n**Status:** resolved\n**Classification:** quick-task",
    ].join("\n\n"),
  );
  project.sh("git branch before && git add -A && git commit -qm plan");
  for (const id of ["S01/T01", "S01/T04", "S02"]) await project.gsd(0, "skip", id, "--reason", "Not needed.");
  await project.gsd(0, "waive", "C3", "--reason", "Later.");
  await project.gsd(0, "steer", "Keep it short.");

  project.sh("git switch -q before");
  expect((await project.json("read", "progress")).milestones.total).toBe(0);
  project.sh("git switch -q trunk");
  project.write(PLAN, planWith("new", "a", "b", "c"));
  expect((await project.gsd(0, "status")).stdout).toContain('no longer have what you skipped or waived: S01 "Add d"');
  const { milestones, notes } = storeOf(project);
  const { tasks, slices, criteria, guidance } = milestones.get("M001");
  expect(tasks.map(({ status }) => status)).toEqual(["pending", "dropped", "dropped", "pending"]);
  expect(criteria.filter(({ waived }) => waived).map(({ text }) => text)).toEqual(["b runs"]);
  expect([slices[1].sketch, guidance]).toEqual([undefined, ["Keep it short."]]);
  expect([...notes.all("capture"), ...notes.all("backlog")].map(({ kind, text }) => `${kind}: ${text}`)).toEqual([
    "capture: Add colour",
    "backlog: Port it",
  ]);
});

test("after recover, a change to the files does not bring back what gsd.db says", async () => {
  const project = await newProject({ files: { [ROADMAP]: "- [x] **S01: One**\n- [ ] **S02: Two**\n" } });
  using sqlite = new DatabaseSync(join(project.dir, ".gsd/gsd.db"));
  sqlite.exec(
    `CREATE TABLE milestones AS SELECT 'M001' id; CREATE TABLE slices AS SELECT 'M001' milestone_id, 'S01' id`,
  );
  await project.gsd(0, "recover", "--yes");
  project.write(`${M1}/M001-CONTEXT.md`, "Prefer echo.\n");
  expect((await project.json("query")).next.unitId).toBe("M001/S02");
});

test("a run follows the keys for slice research, stalled commands and the last check, and stray edits stop no clone", async () => {
  const project = await newProject({
    files: { [ROADMAP]: "- [ ] **S01: One**\n  > After this: `a` prints its name\n" },
    preferences: {
      git: { pre_merge_check: true },
      phases: { skip_slice_research: true },
      auto_supervisor: { stalled_tool_timeout_minutes: 0.01 },
      verification_commands: ["test ! -e $BROKEN"],
      sandbox: { env: ["BROKEN"] },
    },
    script: ({ type, turn }) => (type === "execute-task" && turn === 0 ? [bash(uniqueSleep())] : undefined),
  });
  project.env.BROKEN = join(project.root, "broken");
  await project.gsd(0, "auto", "--no-deliver");
  expect(project.model.of("refine-slice")[0].brief).toContain("planned from the brief alone");
  expect(project.model.of("execute-task")[1].news).toMatch(/timed-out/);
  project.sh("touch $BROKEN");
  expect((await project.gsd(10, "deliver")).stdout).toContain("Just before the delivery");
  project.sh("rm $BROKEN");
  await project.gsd(0, "deliver");

  project.sh(`echo broken > ${M1}/slices/S01/tasks/T01-PLAN.md && git commit -qam slip`);
  await project.gsd(0, "rebuild", "markdown");
  project.sh(`echo '- [ ] **T09: An afterthought**' >> ${PLAN} && git commit -qam more && rm -r .git/gsd`);
  expect((await project.json("query")).state.phase).toBe("complete");
  project.sh("git rm -rq --cached .gsd && git commit -qm 'Keep plans out'");
  project.write(`${M1}/.DS_Store`, "\0\0");
  project.write(`${M1}/sketch.png`, "\0\0");
  expect((await project.json("query")).state.phase).toBe("complete");
});

test("a new file in a workspace's repository is delivered however the parent ignores it, unless that repository does", async () => {
  const project = await newProject({
    files: {
      ".gitignore": "services/\n*.txt\n",
      "services/api/.gitignore": "*.out\n",
      ".gsd/PREFERENCES.md": frontMatter({ workspace: { repositories: { api: { path: "services/api" } } } }),
    },
    script: ({ type }, usual) =>
      type === "execute-task" ? [bash("cd services/api && touch new.txt build.out"), ...usual] : undefined,
  });
  project.sh("cd services/api && git init -q && git add -A && git commit -qm start");
  await project.auto();
  expect(project.sh("git -C services/api ls-files; git ls-files services")).toBe(".gitignore\nnew.txt");
});

test("an interrupted gtd names itself, keeps its edits through a clean-up, and ends its event stream as done", async () => {
  const held = gate();
  const project = await todoProject({
    planned: planOf("a"),
    script: ({ turn }, usual) => (turn === 0 ? usual.slice(0, -1) : held.wait().then(() => usual.slice(-1))),
  });
  const run = project.start(["todo"]);
  await held.reached();
  run.child.kill("SIGINT");
  expect(exits(11, await run).stdout).toMatch(/\bgtd\n$/);
  await project.gsd(0, "cleanup", "--yes");
  held.open();
  expect((await project.gtd(0, "--json")).stdout).toContain("Auto-mode stopped: done");
  expect([project.delivered(), project.sh("git worktree list | wc -l").trim()]).toEqual([["a"], "1"]);

  project.write("TODO.md", "- `b`\n");
  project.model.script = () => [bash("echo '- [ ] Add b' > TODO.md"), done()];
  await project.gtd(0);
  expect((await project.gsd(0, "cleanup")).stdout).toContain("gsd-todo");
  expect((await project.gtd(0, "--help")).stdout).toMatch(/--verbose, -v +Show thinking/);
});

test.each([
  ["a finished milestone", "x"],
  ["an open milestone", " "],
])("an imported task of %s is reopened, given a check and proven, and its neighbours stay finished", async (_, box) => {
  const roadmap = `# M001: Scripts\n\n## Slices\n- [x] **S01: One**\n- [${box}] **S02: Two** \`depends:[S01]\`\n  > After this: b runs\n`;
  const project = await newProject({
    files: {
      [ROADMAP]: roadmap,
      [PLAN]: "## Tasks\n- [x] **T01: Add a**\n  Mind the quotes.\n- [x] **T02: Add z**\n",
      [`${M1}/slices/S01/tasks/T01-SUMMARY.md`]: "**It was added**\n",
      [`${M1}/slices/S02/S02-PLAN.md`]: `## Tasks\n- [${box}] **T01: Add b**\n  - Verify: bash test/b.test.sh\n`,
      ".gsd/REQUIREMENTS.md": "## Active\n\n### R001 — Scripts run\n- Primary owning slice: M001/S01\n",
      "src/a.sh": "echo wrong\n",
    },
    script: ({ type }) =>
      type === "refine-slice"
        ? [call("submit_plan", { slices: [{ id: "S01", tasks: [task("T01", "a", [], { do: undefined })] }] })]
        : undefined,
  });
  await project.gsd(1, "undo-task", "M001/S01/T01");
  expect((await project.json("read", "progress")).milestones.done).toBe(box === "x" ? 1 : 0);
  await project.gsd(0, "undo-task", "M001/S01/T01", "--note", "It prints the wrong word.", "--yes");
  expect((await project.json("query")).next).toMatchObject({ unitType: "refine-slice", unitId: "M001/S01" });
  await project.gsd(0, "auto");
  expect(project.model.of("plan-milestone")).toEqual([]);
  expect(project.model.of("validate-milestone")[0].brief).toContain("R001: Scripts run");
  expect(project.model.of("execute-task").map(({ name }) => name)).toEqual(box === "x" ? ["a"] : ["a", "b"]);
  expect(project.model.of("execute-task")[0].brief).toMatch(/It prints the wrong word[\s\S]*Mind the quotes/);
  expect([project.sh("bash src/a.sh"), project.sh("git status --porcelain")]).toEqual(["a", ""]);
  expect(project.read(`${M1}/imported/M001-ROADMAP.md`)).toBe(roadmap);
  project.sh("rm -r .git/gsd");
  const [{ status, slices }] = (await project.json("read", "roadmap")).milestones;
  expect([status, ...slices[0].tasks.map((one) => one.status)]).toEqual(["delivered", "landed", "imported"]);
});

test("the supervisor's model takes over an attempt that is told to wrap up, and a cap on one tool needs no switch", async () => {
  const project = await newProject({
    preferences: {
      models: { planning: "local/model", execution: "local/model" },
      auto_supervisor: { soft_timeout_minutes: 0.00001, model: "local/spare" },
      tool_call_loop_guard: { repeated_tool: { repeatable_cap: 1 } },
    },
    script: ({ type, turn }) => (type === "execute-task" && turn < 2 ? [bash(`echo turn ${turn}`)] : undefined),
  });
  await project.gsd(0, "next", "spec.md");
  const run = project.start(["next"]);
  await until(() => project.model.of("execute-task").length > 2);
  run.kill();
  const [first, second, third] = project.model.of("execute-task");
  expect([first, second].map(({ body }) => JSON.parse(body).model)).toEqual(["model", "spare"]);
  expect([second.news, third.news]).toEqual([expect.stringContaining("turn 0"), expect.not.stringContaining("turn 1")]);
});
