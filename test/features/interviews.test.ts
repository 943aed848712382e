import { expect, test } from "vitest";
import { call, done, files } from "../support/model.ts";
import { dummyToken, gate, newProject } from "../support/project.ts";
import { asks, EXTRAS, STYLE, submitsSpec } from "../support/talk.ts";

test("an interview scouts, waits for its answers, and writes the documents that are then built", async () => {
  const secret = dummyToken();
  const together = gate();
  const collects = (envFilePath) => call("secure_env_collect", { keys: [{ key: "SERVICE_TOKEN" }], envFilePath });
  const project = await newProject({
    files: {
      "lib/greeting.sh": "greet() { echo hello; }\n",
      "lib/other.sh": "true\n",
      ".gsd/codebase/STACK.md": "Bash.\n",
      "tracked.env": "A=1\n",
      ...Object.fromEntries([1, 2, 3, 4, 5].map((n) => [`test/greeting-script-${n}.sh`, "# a greeting script\n"])),
    },
    async script({ type, turn, id, brief }) {
      if (type === "discuss-project") {
        return [
          [call("search", { pattern: "greet" }), asks(STYLE, EXTRAS)],
          [collects("tracked.env"), collects("../.env"), collects()],
          [submitsSpec(["a"], { project: undefined })],
          [submitsSpec(["a"])],
        ][turn];
      }
      if (type === "research-project") {
        if (project.model.of(type).length === 4) together.open();
        return together.wait().then(() => [call("submit_document", { markdown: `Note on ${id}.` })]);
      }
      if (type?.startsWith("discuss-slice")) {
        return [
          call("submit_discussion", {
            statements: ["`b` prints its name."],
            guidance: ["No globals."],
            replaces: ["C1"],
          }),
        ];
      }
      if (type === "plan-milestone" && brief.includes("The plan so far")) {
        return [
          call("submit_plan", {
            slices: [
              { id: "S01", tasks: [{ id: "T02", title: "Add b", covers: ["C2"], check: "bash test/b.test.sh" }] },
            ],
          }),
        ];
      }
    },
  });
  const left = await project.gsd(10, "new-project", "a greeting script", "--deep");
  expect(left.stdout).toMatch(/How should the scripts print[\s\S]*Run: gsd new-project/);
  const [first] = project.model.requests;
  expect(first.brief).toMatch(/describe this codebase.*STACK.md/);
  expect([first.brief.includes("greet() {"), first.brief.includes("other.sh:")]).toEqual([true, false]);
  expect(first.tools.map((tool) => tool.function.name).filter((name) => /^(bash|edit|write)$/.test(name))).toEqual([]);

  await project.gsd(0, "answer", "1", "With echo");
  project.write(
    "../answers.json",
    JSON.stringify({ questions: { extras: ["a", "b"] }, secrets: { SERVICE_TOKEN: secret } }),
  );
  await project.gsd(0, "headless", "new-project", "--deep", "--answers", "../answers.json");
  const news = project.model.of("discuss-project").map((request) => request.news);
  expect(news.slice(1)).toEqual([
    expect.stringMatching(/lib\/greeting.sh:1:greet[\s\S]*With echo[\s\S]*a, b/),
    expect.stringMatching(/git tracks it[\s\S]*not a .env file[\s\S]*Saved in .env: SERVICE_TOKEN/),
    expect.stringContaining("Give `project`"),
  ]);
  expect(project.read(".gsd/PROJECT.md")).toMatch(
    /Small scripts\.\n\n## Milestone Sequence\n\n- \[ \] M001: Scripts\n$/,
  );
  expect(project.read(".gsd/REQUIREMENTS.md")).toContain("## Deferred\n\n### R001 — Colour");

  await project.gsd(0, "plan");
  const [plan] = project.model.of("plan-milestone");
  expect([plan.criteria.length, plan.brief.match(/Note on research|check.sh runs every/g).length]).toEqual([1, 5]);
  expect((await project.gsd(0, "discuss", "M001/S01")).stdout).toContain("C1 still stands");
  expect(project.read(".gsd/milestones/M001/M001-CONTEXT.md")).toMatch(
    /<\/code_context>\n\n## Decided in discussion\n\n- `b` prints its name.\n$/,
  );
  await project.gsd(0, "auto");
  expect(project.read(".gsd/PROJECT.md")).toContain("- [x] M001: Scripts");
  expect([
    project.delivered(),
    project.model.of("execute-task", "b")[0].brief.includes("For S01: No globals."),
  ]).toEqual([["a", "b"], true]);
  expect([
    project.sh("git status --porcelain"),
    project.model.requests.some(({ body }) => body.includes(secret)),
  ]).toEqual(["?? .gsd/PREFERENCES.md", false]);
});

test("an interview that the provider stops names the command that goes on with it", async () => {
  const project = await newProject({ script: () => ({ status: 400 }) });
  expect((await project.gsd(1, "new-project", "A greeter")).output).toContain("Run: gsd new-project");
  project.model.script = () => [submitsSpec(["a"])];
  await project.gsd(0, "new-project");
  expect(project.model.requests.at(-1).brief).toContain("A greeter");
});

test("a quick task can be discussed and researched first, or get a plan and a review", async () => {
  const project = await newProject({
    script({ type, id }) {
      if (type === "discuss-quick") return [call("submit_discussion", { guidance: ["Use echo."] })];
      if (id === "Q001/S01/T01") return [...files("q"), done({ check: "bash test/q.test.sh" })];
    },
  });
  await project.gsd(0, "quick", "--discuss", "--research", "add q");
  expect(project.model.requests.at(-1).brief).toMatch(/Use plain bash[\s\S]*Use echo/);
  await project.gsd(0, "quick", "--validate", "`a` prints its name.");
  expect(project.model.requests.map(({ type }) => type).slice(1)).toEqual([
    "research-milestone",
    "execute-task",
    "plan-milestone",
    "execute-task",
    "validate-milestone",
  ]);
});

test("an interview is held in one terminal, outlasts a kill, and is not built twice after its research was left", async () => {
  const [talk, research] = [gate(), gate()];
  const project = await newProject({
    script({ type }) {
      if (type === "discuss-project") return talk.wait().then(() => [submitsSpec(["a"])]);
      if (type === "research-project") return research.wait();
    },
  });
  const first = project.start(["new-project", "scripts", "--deep"]);
  await talk.reached();
  expect((await project.gsd(1, "new-milestone", "another idea")).output).toContain("Another terminal");
  first.kill();
  await first;
  talk.open();
  const second = project.start(["new-project", "--deep"]);
  await research.reached();
  second.kill();
  await project.gsd(0, "auto");
  expect((await project.gsd(1, "new-milestone")).output).toContain("needs an idea");

  await project.gsd(0, "undo", "--yes");
  expect(project.sh("ls .gsd/milestones/M001")).toBe("M001-CONTEXT.md");
  expect((await project.gsd(1, "discuss", "M001")).output).toContain("gsd unpark M001");
});
