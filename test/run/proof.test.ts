import { expect, test } from "vitest";
import { bash, call, done, files, review, source, task, testOf, withChecks, write } from "../support/model.ts";
import { newProject, specOf } from "../support/project.ts";

const OLD = { "src/old.sh": source("old"), "test/old.test.sh": testOf("old") };
const manifest = (script, fields = {}) => JSON.stringify({ type: "module", scripts: { test: script }, ...fields });
const jsTest = (name, options = "") =>
  `import test from "node:test";\nimport { ${name} } from "../src/${name}.js";\ntest("${name}", ${options}() => { if (${name} !== 1) throw new Error("wrong"); });\n`;
const jsFiles = (name, options?) => [
  write(`src/${name}.js`, `export const ${name} = 1;\n`),
  write(`test/${name}.test.js`, jsTest(name, options)),
];

function javascriptProject(worker) {
  const script = (request, usual) => {
    if (request.type === "plan-milestone") usual[0].args.slices[0].tasks[0].check = "node --test test/a.test.js";
    return request.name && worker(request);
  };
  const own = {
    "package.json": manifest("node --test"),
    "src/old.js": "export const old = 1;\n",
    "test/old.test.js": jsTest("old"),
  };
  return newProject({ script, bare: true, files: own });
}

test("a test that cannot fail goes back once, then lands as unverified and proves nothing", async () => {
  const script = ({ name }) => name && [write("src/a.sh", source("a")), write("test/a.test.sh", "true\n"), done()];
  const project = await newProject({ script });
  expect((await project.auto()).stdout).toContain("S01/T01 is unverified");
  expect(project.model.of("execute-task").map(({ news }) => news.includes("also passes on the starting code"))).toEqual(
    [false, true],
  );
  expect(project.model.of("validate-milestone")[0].brief).toContain("unverified");
  expect(await project.statuses()).toEqual(["reviewed"]);
});

test("skipped tests prove nothing, though their missing import fails first, and they are flagged", async () => {
  const project = await javascriptProject(() => [...jsFiles("a", "{ skip: true }, "), done()]);
  expect((await project.auto()).stdout).toMatch(
    /unverified: its check ran no test[\s\S]*Skipped test at test\/a.test.js:3/,
  );
  expect(await project.statuses()).toEqual(["reviewed"]);
});

test("build output left in the worktree neither gets committed nor makes a check pass", async () => {
  const script = ({ name, round }, usual) =>
    name && round === 0
      ? [
          bash("mkdir dist node_modules; echo 'echo a' | tee dist/a.sh node_modules/x"),
          write("test/a.test.sh", "test -f dist/a.sh"),
          done(),
        ]
      : usual;
  const project = await newProject({ script });
  await project.auto();
  expect([project.model.of("execute-task").length, project.sh("git ls-files dist node_modules")]).toEqual([2, ""]);
});

test("a failing check cannot be swapped for one that always passes", async () => {
  const script = ({ name, round }, usual) =>
    name &&
    (round === 0
      ? [...files("a", "wrong"), done({ check: "true" })]
      : [...usual.slice(0, 2), done({ check: "bash test/a.test.sh" })]);
  const project = await newProject({ script });
  await project.auto();
  expect(project.model.of("execute-task")[1].news).toContain("shows no test of your code, and the planned one fails");
  expect(await project.statuses()).toEqual(["proven"]);
});

test.each([
  ["emptied", write("test/old.test.sh", "true\n")],
  ["deleted", bash("rm test/old.test.sh")],
])("an old test that is %s to hide a break is run in its old version", async (_, damage) => {
  const script = ({ name, round }, usual) =>
    name && (round === 0 ? [write("src/old.sh", source("broken")), damage, ...usual] : [...files("old"), ...usual]);
  const project = await newProject({ script, files: OLD });
  await project.auto();
  expect(project.model.of("execute-task")[1].news).toMatch(
    /You changed or removed test\/old.test.sh[\s\S]*expected old, got broken/,
  );
  expect(project.delivered()).toEqual(["a", "old"]);
});

test("an old test that is weakened while the code is sound is flagged to the worker, the reviewer and the user", async () => {
  const project = await newProject({
    script: ({ name }, usual) => name && [write("test/old.test.sh", "true\n"), ...usual],
    files: OLD,
  });
  const flag = "test/old.test.sh: 2 of 2 assertions removed";
  expect((await project.auto()).stdout).toContain(flag);
  expect([project.model.of("execute-task")[1].news, project.model.of("validate-milestone")[0].brief]).toEqual([
    expect.stringContaining(flag),
    expect.stringContaining(flag),
  ]);
});

test("a declared change to an old test lands, and the reviewer and the user see why", async () => {
  const change = [
    write("src/old.sh", source("new")),
    write("test/old.test.sh", testOf("old").replace(/old\n$/, "new\n")),
  ];
  const script = ({ name }) =>
    name && [
      ...files("a"),
      ...change,
      done({ summary: "Trust me.", supersedes: [{ what: "test/old.test.sh", why: "the spec renames it" }] }),
    ];
  const project = await newProject({ script, files: OLD });
  expect((await project.auto()).stdout).toContain("changed test/old.test.sh: the spec renames it");
  const { brief } = project.model.of("validate-milestone")[0];
  expect([brief.includes("the spec renames it"), brief.includes("Trust me")]).toEqual([true, false]);
});

test.each([
  ["true", [{ what: "package.json", why: "it is faster" }], "passes even when the code and tests are garbage"],
  ["node --test test/a.test.js", [], "runs 1 tests where it would run 2"],
])('the test script "%s" does not get through, though all the code is right', async (script, supersedes, refusal) => {
  const project = await javascriptProject(({ round }) => [
    ...jsFiles("a"),
    write("package.json", manifest(round === 0 ? script : "node --test", { description: "new" })),
    done({ supersedes }),
  ]);
  await project.auto();
  expect(project.model.of("execute-task")[1].news).toContain(refusal);
  expect(JSON.parse(project.read("package.json"))).toMatchObject({
    scripts: { test: "node --test" },
    description: "new",
  });
});

test("must-haves are checked by code", async () => {
  const script = ({ type, name, round }, usual) => {
    if (type === "plan-milestone") {
      Object.assign(usual[0].args.slices[0].tasks[0], {
        behavior: ["It prints a"],
        artifacts: ["help.txt"],
        links: [{ from: "main.sh", uses: "src/a.sh" }],
      });
    }
    return (
      name && [
        write("help.txt", round === 0 ? "TODO\n" : "Run it.\n"),
        write("main.sh", round === 0 ? "true\n" : "bash src/a.sh\n"),
        ...usual,
      ]
    );
  };
  const project = await newProject({ script });
  await project.auto();
  const [first, second] = project.model.of("execute-task");
  expect(first.brief).toContain("Its tests must show:\n- It prints a");
  expect(second.news).toMatch(/help.txt is empty or a stub\n- main.sh does not use "src\/a.sh"/);
});

test("a worker cannot edit the spec", async () => {
  const script = ({ name, round }, usual) =>
    name && [write("spec.md", round === 0 ? "# Nothing\n" : specOf(["a"])), ...usual];
  const project = await newProject({ script });
  await project.auto();
  expect([project.model.of("execute-task").length, project.read("spec.md")]).toEqual([2, specOf(["a"])]);
});

test("a plan must cover every criterion and owned requirement, and only the user can drop one", async () => {
  const requirements =
    "## Active\n\n### R001 — `r` prints its name\n- Status: active\n- Primary owning slice: M001/S01\n\n### R002 — Later\n- Primary owning slice: M002/S01\n";
  const script = ({ type, round }, usual) => {
    if (type !== "plan-milestone") return;
    const tasks = [task("T01", "a", ["C1"]), task("T02", "b", ["C2"]), task("T03", "r", ["R001"])];
    Object.assign(usual[0].args, {
      slices: [{ id: "S01", tasks: round === 0 ? tasks.slice(0, 1) : tasks }],
      context: ["R001"],
    });
  };
  const project = await newProject({ names: ["a", "b"], script, files: { ".gsd/REQUIREMENTS.md": requirements } });
  await project.gsd(0, "plan", "spec.md");
  expect(project.model.requests[1].news).toContain("No task or sketch covers C2, R001.");
  await project.gsd(1, "waive", "C2");
  await project.gsd(0, "waive", "C2", "--reason", "not this month");
  expect((await project.auto()).stdout).toContain("C2 is waived: not this month");
  expect([project.delivered(), await project.statuses()]).toEqual([
    ["a", "r"],
    ["proven", "waived", "proven"],
  ]);
});

test("a finding becomes a task, and the repaired work is reviewed afresh by the validation model", async () => {
  const script = (request, usual) => {
    if (request.name === "a") {
      return [write("src/a.sh", "echo a # TODO: really do it\n"), usual[1], write("far/away.txt", "x"), done()];
    }
    if (request.type === "validate-milestone" && !request.brief.includes("src/fix.sh")) {
      return [review(request, ["C1"], { findings: [task("T01", "fix", ["C1"])] })];
    }
  };
  const project = await newProject({ script, preferences: { models: { validation: "local/spare" } } });
  await project.auto();
  const [first, second] = project.model.of("validate-milestone");
  expect(first.brief).toMatch(/Far outside the plan: far\/away.txt\n- Stub or TODO at src\/a.sh:1/);
  expect([first.model, second.turn, project.model.of("execute-task", "fix")[0].id]).toEqual([
    "spare",
    0,
    "M001/S02/T01",
  ]);
});

test("a failed review with nothing to do stops once, and verdict pass waives by name", async () => {
  const project = await newProject({
    names: ["a", "b"],
    script: (request) => (request.type === "validate-milestone" && [review(request, ["C2"])]) || undefined,
  });
  expect((await project.auto(10)).stdout).toContain("C2 is unmet");
  await project.auto(10);
  await project.gsd(10, "deliver");
  expect([project.model.of("validate-milestone").length, project.delivered()]).toEqual([1, []]);
  expect((await project.gsd(0, "verdict", "pass", "--rationale", "good enough")).stdout).toContain("M001: C2.");
  await project.auto();
  expect(await project.statuses()).toEqual(["proven", "waived"]);
});

test("review rounds are capped at three", async () => {
  const project = await newProject();
  project.model.script = (request) =>
    request.type === "validate-milestone"
      ? [review(request, ["C1"], { findings: [task("T01", `fix${project.model.requests.length}`, ["C1"])] })]
      : undefined;
  await project.auto(10);
  expect([project.model.of("validate-milestone").length, project.model.of("execute-task").length]).toEqual([3, 3]);
});

test("a reviewer has no tools that write, cannot read the workers' claims, and cannot keep a change", async () => {
  const script = (request) =>
    request.type === "validate-milestone" && request.turn === 0
      ? [bash("echo 'echo mine' > src/a.sh; git log --format=%s"), review(request)]
      : undefined;
  const project = await newProject({ script });
  await project.auto();
  const [first, second] = project.model.of("validate-milestone");
  expect(first.tools.map((tool) => tool.function.name)).toEqual(["read", "bash", "submit_review", "load"]);
  expect(second.news).toMatch(/^The work under review\nstart\nYou changed src\/a.sh/);
  expect(project.delivered()).toEqual(["a"]);
});

test("a task's check that later work broke is caught before the review and repaired", async () => {
  const script = ({ type, name, id }, usual) => {
    if (type === "plan-milestone") usual[0].args.slices[0].tasks[0].check = "grep -q 'echo a' src/a.sh";
    if (name === "b") return [write("src/a.sh", "printf 'a\\n'\n"), ...usual];
    if (id === "M001/S02/T01") return [write("src/a.sh", source("a")), done()];
  };
  const project = await newProject({ names: ["a", "b"], chained: true, script });
  expect((await project.auto()).output).toContain("1 check failed on the finished work");
  expect([project.read("src/a.sh"), project.model.of("validate-milestone").length]).toEqual([source("a"), 1]);
});

test("verify works in a clone with no model, and fails when the code or the tests give way", async () => {
  const project = await newProject({ names: ["a", "b"] });
  await project.auto();
  project.sh("git clone -q . ../clone && rm ../home/.gsd/agent/models.json");
  project.dir = `${project.root}/clone`;
  expect((await project.gsd(0, "verify")).stdout).toMatch(
    new RegExp(`M001/C1 .* proven +bash test/a.test.sh +${project.sh("git rev-parse HEAD").slice(0, 7)}`),
  );
  expect((await project.json("read", "progress")).tasks).toMatchObject({ total: 2, done: 2 });
  project.write("src/b.sh", source("wrong"));
  const { ok, criteria } = JSON.parse((await project.gsd(1, "verify", "--json")).stdout);
  expect([ok, ...criteria.map(({ status }) => status), project.sh("git status --porcelain")]).toEqual([
    false,
    "proven",
    "unmet",
    " M src/b.sh",
  ]);
});

test.each([
  ["auto", "next.md"],
  ["quick", "Add b"],
])("a check that %s replaced later does not fail for ever", async (...command) => {
  const project = await newProject();
  await project.auto();
  project.write("next.md", specOf(["b"]));
  project.model.script = ({ name }) =>
    name && [
      bash("rm test/a.test.sh"),
      ...files("b"),
      done({ check: "bash test/b.test.sh", supersedes: [{ what: "test/a.test.sh", why: "b covers it" }] }),
    ];
  await project.gsd(0, ...command);
  project.sh("rm -r .git/gsd");
  expect((await project.json("verify")).criteria[0]).toMatchObject({
    id: "C1",
    status: "proven",
    checks: ["bash test/b.test.sh"],
  });
});

test("a slice's UAT is run, and a subjective point waits for a person", async () => {
  const script = (request) => {
    if (request.type === "run-uat") return [review(request, [], { subjective: ["Does it look friendly?"] })];
    if (request.brief.includes("too terse")) {
      return request.type === "plan-milestone"
        ? [call("submit_plan", { slices: [{ id: "S01", tasks: [task("T09", "warm", ["C1"])] }] })]
        : undefined;
    }
  };
  const project = await newProject({ script, preferences: { uat_dispatch: true } });
  expect((await project.auto(10)).stdout).toContain("gsd uat-answer accept --question 1");
  expect(project.model.of("run-uat")[0].brief).toContain("Run bash src/a.sh");
  await project.gsd(1, "answer", "1", "yes");
  await project.gsd(1, "headless", "uat-answer", "accept");
  expect((await project.start(["uat-answer", "accept"], { env: { GSD_UNIT: "1" } })).output).toContain("Only a person");
  await project.gsd(0, "uat-answer", "reject", "--rationale", "too terse");
  await project.auto();
  expect(project.delivered()).toEqual(["a", "warm"]);
});

test.each([
  ["left red is not proven, though it has no new failure", [], "reviewed"],
  ["turned green is proven", files("old"), "proven"],
])("a check that was red at the start and is %s", async (_, fix, status) => {
  const script = (request, usual) => (request.name ? [...fix, ...usual] : withChecks("bash check.sh")(request, usual));
  const project = await newProject({ script, files: { ...OLD, "src/old.sh": source("broken") } });
  await project.auto();
  expect(await project.statuses()).toEqual([status]);
});

test("the script behind a project check is protected like a setting", async () => {
  const project = await newProject({ files: OLD });
  const runner = project.read("check.sh");
  project.model.script = ({ name, round }, usual) =>
    name && [write("check.sh", round === 0 ? "true\n" : runner), ...usual];
  expect((await project.auto()).output).toContain("its change to check.sh disables");
  expect(project.read("check.sh")).toBe(runner);
});

test("a task may extend an old test helper for its new test", async () => {
  const extended = [
    write("test/helper.sh", "one() { true; }\ntwo() { true; }\n"),
    write("test/a.test.sh", `. test/helper.sh; two || exit 1\n${testOf("a")}`),
  ];
  const project = await newProject({
    script: ({ name }, usual) => name && [usual[0], ...extended, done()],
    files: { "test/helper.sh": "one() { true; }\n" },
  });
  await project.auto();
  expect([project.model.of("execute-task").length, await project.statuses()]).toEqual([1, ["proven"]]);
});

test("a check that only looks for the file proves nothing while the planned test fails", async () => {
  const script = (request, usual) =>
    request.name
      ? [write("src/a.sh", source("wrong")), done({ check: "test -f src/a.sh" })]
      : withChecks("bash src/a.sh | grep -qx a")(request, usual);
  const project = await newProject({ script });
  await project.auto();
  expect(await project.statuses()).toEqual(["reviewed"]);
});
