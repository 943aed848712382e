import { expect, test } from "vitest";
import { ask, bash, call, done, files, source, task, testOf, write } from "../support/model.ts";
import { gate, newProject, specOf, until } from "../support/project.ts";

test("a spec becomes one commit with its views, and running it again spends nothing", async () => {
  const project = await newProject({ names: ["a", "b"] });
  const { output, stdout } = await project.auto();
  expect(output).toMatch(/Model +local\/model\n +Target +trunk\n +Checks +bash check.sh\n +Sandbox .*\n +Ceiling/);
  expect(project.delivered()).toEqual(["a", "b"]);
  expect(project.sh("git log --format=%s")).toBe("feat(M001): scripts\nstart");
  expect(project.sh("git log --format=%s refs/gsd/M001/tasks | sort")).toBe(
    "feat(S01/T01): add a\nfeat(S01/T02): add b\nstart",
  );
  expect(project.sh("git status --porcelain; git branch --list 'milestone/*'; git worktree list | tail -n +2")).toBe(
    "",
  );
  expect(project.read(".gsd/milestones/M001/slices/S01/S01-UAT.md")).toContain("**Expected:** `a` prints its name.");
  expect((await project.gsd(0, "status")).stdout.trim()).toBe(stdout.trim());
  await project.auto();
  expect(project.model.requests).toHaveLength(4);
});

test("a milestone takes one session for each task, one to plan and one to review, with a fixed prefix for each role", async () => {
  const names = [..."abcdefghijkl"];
  const script = ({ type }, [{ args }]) => {
    const { tasks } = args.slices?.[0] ?? {};
    if (type === "plan-milestone") {
      args.slices = [0, 1, 2, 3].map((at) => ({
        id: `S0${at + 1}`,
        title: "Part",
        tasks: tasks.slice(3 * at, 3 * at + 3),
      }));
    }
  };
  const project = await newProject({ names, script, files: { "AGENTS.md": "Indent with tabs." } });
  await project.auto();
  const { steps } = await project.json("status");
  expect(steps.map(({ type, sessions }) => [type, sessions])).toEqual([
    ["plan-milestone", 1],
    ["execute-task", 12],
    ["validate-milestone", 1],
  ]);
  expect(steps.every(({ input }) => input > 0)).toBe(true);
  const prefixes = new Set(
    project.model.of("execute-task").map(({ tools, messages }) => JSON.stringify([tools, messages[0]])),
  );
  expect([...prefixes]).toEqual([expect.stringContaining("Indent with tabs.")]);
});

test("a quick task is one session plus checks, and leaves no .gsd", async () => {
  const project = await newProject({
    script: () => [...files("a"), done({ summary: "Add a.", check: "bash test/a.test.sh" })],
  });
  const result = JSON.parse((await project.gsd(0, "quick", "add", "a", "--output-format", "json")).stdout);
  expect(result).toMatchObject({
    status: "success",
    task: "add a",
    branch: "trunk",
    commits: [project.sh("git rev-parse HEAD")],
  });
  expect([project.model.requests.length, project.has(".gsd"), project.sh("git log -1 --format=%s")]).toEqual([
    1,
    false,
    "feat: add a",
  ]);
});

test("a quick task that breaks the project's checks is not delivered", async () => {
  const script = () => [write("src/old.sh", source("broken")), done()];
  const project = await newProject({
    script,
    preferences: { verification_auto_fix: false },
    files: { "src/old.sh": source("old"), "test/old.test.sh": testOf("old") },
  });
  await project.gsd(10, "quick", "tidy old");
  expect(project.delivered()).toEqual(["old"]);
});

test("independent tasks run side by side, up to --jobs", async () => {
  const hold = gate();
  const project = await newProject({ names: ["a", "b", "c"], script: ({ name }) => name && hold.wait() });
  const run = project.auto(0, "--jobs", "2");
  await until(() => project.model.of("execute-task").length === 2);
  expect((await project.json("status")).running).toHaveLength(2);
  expect(project.model.of("execute-task")).toHaveLength(2);
  hold.open();
  await run;
});

test("a sketch is refined after the work before it, with what was learned", async () => {
  const script = ({ type, name }, usual) => {
    if (name === "a") {
      return [
        ...files("a"),
        done({ summary: "Add a. It takes no flags.", learned: ["Each script prints one line only."] }),
      ];
    }
    if (type !== "plan-milestone") return;
    usual[0].args.slices = [
      { id: "S01", title: "First", tasks: [task("T01", "a", ["C1"])] },
      { id: "S02", title: "Later", depends: ["S01"], covers: ["C2"] },
    ];
  };
  const project = await newProject({ names: ["a", "b"], script });
  await project.auto();
  expect(project.model.requests.map(({ type }) => type)).toEqual([
    "plan-milestone",
    "execute-task",
    "refine-slice",
    "execute-task",
    "validate-milestone",
  ]);
  expect(project.model.of("refine-slice")[0].brief).toMatch(/It takes no flags[\s\S]*prints one line only/);
  expect(project.model.of("execute-task", "b")[0].brief).toContain("It takes no flags");
});

test("a brief holds the files that the task changes, their tests and instructions, and what it builds on", async () => {
  const project = await newProject({
    names: ["a", "b", "c"],
    chained: true,
    script({ type }, usual) {
      if (type !== "plan-milestone") return;
      const [a, , c] = usual[0].args.slices[0].tasks;
      Object.assign(a, { do: "Write a, which takes no argument." });
      Object.assign(c, { do: "Write c as b.main does it, and test it as test/b.test.sh does." });
    },
    files: {
      // So many that they are listed once a run.
      ...Object.fromEntries(Array.from({ length: 4001 }, (_, at) => [`data/${at}`, ""])),
      "test/a_test.sh": "# An older test\n",
      "src/a.sh": "echo unfinished\n",
      "src/AGENTS.md": "No colours.",
      ".gsd/RUNTIME.md": "Start it with bash.",
    },
  });
  await project.auto();
  expect(project.model.of("execute-task")[0].brief).toMatch(
    /Start it with bash[\s\S]*No colours[\s\S]*echo unfinished[\s\S]*An older test/,
  );
  expect(project.model.of("execute-task", "b")[0].brief).toContain("Write a, which takes no argument.");
  expect(project.model.of("execute-task", "c")[0].brief).toMatch(
    /test\/b.test.sh:\n```\nassert[\s\S]*src\/b.sh:\n```\necho b/,
  );
});

test("an empty folder gets a repository, and its first task lands before the others start", async () => {
  const script = ({ type, name }, usual) => {
    if (type === "plan-milestone") {
      Object.assign(usual[0].args, { setup: "cp deps.txt installed.txt", checks: ["test -f installed.txt"] });
    }
    if (name === "a") return [write("deps.txt", "x\n"), ...usual];
    if (name === "b") return [bash("ls src"), ...usual];
  };
  const project = await newProject({ names: ["a", "b"], script, bare: true, commit: false });
  await project.auto();
  expect(project.model.of("execute-task", "b")[0].brief).toContain("S01/T01 Add a");
  expect(project.sh("git ls-files | grep -v ^.gsd | xargs")).toBe(
    "deps.txt src/a.sh src/b.sh test/a.test.sh test/b.test.sh",
  );
});

test("plan shows the tasks and the price, and builds nothing until asked", async () => {
  const script = ({ type }, usual) =>
    void (type === "plan-milestone" && Object.assign(usual[0].args, { assumptions: ["Names are lower case."] }));
  const project = await newProject({ script, cost: 3 });
  const { stdout } = await project.gsd(0, "plan", "spec.md");
  expect(stdout).toMatch(
    /T01 Add a \[C1\]\n +\$ bash test\/a.test.sh[\s\S]*Names are lower case[\s\S]*Estimate: \$[\d.]+ to \$[\d.]+, \d+ to \d+ min/,
  );
  expect(project.model.requests).toHaveLength(1);
  await project.gsd(0, "resume");
  expect([project.delivered(), project.model.of("plan-milestone").length]).toEqual([["a"], 1]);
});

test("next runs one unit at a time, and query names the one to come", async () => {
  const project = await newProject();
  const coming = [];
  for (const args of [["spec.md"], [], []]) {
    await project.gsd(0, "next", ...args);
    const { state, next } = await project.json("headless", "query");
    coming.push([state.phase, next.unitId]);
  }
  expect(coming).toEqual([
    ["executing", "M001/S01/T01"],
    ["validating-milestone", "M001"],
    ["complete", undefined],
  ]);
});

test("one line is drafted into a spec file, and repeating the command follows edits to it", async () => {
  const script = ({ type }) =>
    type === "draft-spec" ? [call("submit_document", { markdown: specOf(["a"]) })] : undefined;
  const project = await newProject({ script });
  await project.gsd(0, "auto", "--context-text", "a name printer");
  expect(project.read("specs/a-name-printer.md")).toBe(specOf(["a"]));
  project.write("specs/a-name-printer.md", specOf(["a", "b"]));
  await project.gsd(0, "auto", "--context-text", "a name printer");
  expect([project.delivered(), project.model.of("draft-spec").length]).toEqual([["a", "b"], 1]);
});

test("--no-deliver holds the work for diff and deliver", async () => {
  const project = await newProject();
  expect((await project.auto(0, "--no-deliver")).stdout).toContain("gsd deliver");
  expect(project.delivered()).toEqual([]);
  expect((await project.gsd(0, "diff")).stdout).toContain("+echo a");
  await project.gsd(0, "deliver", "--message", "feat: my own words");
  expect([project.delivered(), project.sh("git log -1 --format=%s; git status --porcelain")]).toEqual([
    ["a"],
    "feat: my own words",
  ]);
});

test("work that is already there closes once, as needing no change", async () => {
  const script = ({ name }) => (name ? [done()] : undefined);
  const project = await newProject({ script, files: { "src/a.sh": source("a"), "test/a.test.sh": testOf("a") } });
  expect((await project.auto()).output).toContain("no change was needed");
  expect([project.model.of("execute-task").length, await project.statuses()]).toEqual([1, ["reviewed"]]);
});

test.each([
  ["on request", ["--research"], {}],
  ["under the quality profile", [], { token_profile: "quality" }],
])("research gets its own unit %s, and reaches the planner and the workers", async (_, flags, preferences) => {
  const project = await newProject({ preferences });
  await project.auto(0, ...flags);
  expect(project.model.requests.slice(1, 3).map(({ brief }) => brief.includes("Use plain bash."))).toEqual([
    true,
    true,
  ]);
  expect(project.read(".gsd/milestones/M001/M001-RESEARCH.md")).toBe("Use plain bash.\n");
});

test("a view that could not be written is written by the next run, with no model call", async () => {
  const project = await newProject();
  await project.gsd(0, "plan", "spec.md");
  project.sh("rm -r .gsd/milestones");
  await project.gsd(0, "plan", "spec.md");
  expect([project.has(".gsd/milestones/M001/M001-ROADMAP.md"), project.model.requests.length]).toEqual([true, 1]);
});

test("a quick task that changes nothing and shows nothing is not a success", async () => {
  const project = await newProject({ preferences: { verification_auto_fix: false } });
  expect((await project.gsd(10, "quick", "add a login page")).stdout).toContain("it changed nothing");
});

test("an unfinished quick task stays with its own branch, and a skipped one claims no commit", async () => {
  const project = await newProject({ script: () => [ask("Where?")] });
  await project.gsd(10, "quick", "add a");
  project.sh("git switch -qc feature");
  project.model.script = () => [...files("a"), done()];
  await project.gsd(0, "quick", "add a");
  await project.gsd(0, "skip", "Q001/S01/T01", "--reason", "done elsewhere");
  expect((await project.gsd(0, "auto")).stdout).toContain("Q001 add a: closed with no change");
  expect(project.sh("git rev-list --count trunk; git rev-list --count feature")).toBe("1\n2");
});
