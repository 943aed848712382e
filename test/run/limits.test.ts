import { expect, test } from "vitest";
import { ask, bash, call, done, files, task, write } from "../support/model.ts";
import { exits, newProject } from "../support/project.ts";

const forever = ({ name, turn }) => name && [bash(`touch ${turn}.tmp`)];

test("a runaway session ends at its turn cap, and its successor keeps the work", async () => {
  const project = await newProject({ script: forever, preferences: { per_unit_turn_cap: 3 } });
  expect((await project.auto(10)).stdout).toContain("cap of 3 turns");
  await project.auto(10);
  expect(project.model.of("execute-task")).toHaveLength(9);
  expect((await project.gsd(0, "diff", "S01/T01", "--stat")).stdout).toContain("2.tmp");
});

test.each([
  ["a priced model", 10, "0.05"],
  ["a model with no price, in tokens", undefined, "0.025"],
])("the budget is checked before each request of %s, and survives a restart", async (_, cost, budget) => {
  const project = await newProject({ script: forever, cost });
  expect((await project.auto(10, "--budget", budget)).stdout).toContain("is used up");
  const { spend } = await project.json("status");
  const { length } = project.model.requests;
  expect(spend.charge).toBeGreaterThanOrEqual(Number(budget));
  expect((spend.charge * (length - 2)) / length).toBeLessThan(Number(budget));
  await project.auto(10, "--budget", budget);
  expect(project.model.requests).toHaveLength(length);
});

test("an attempt ends at its own cost cap, and a ceiling set to warn only warns", async () => {
  const project = await newProject({
    script: forever,
    cost: 10,
    preferences: { per_unit_cost_cap_usd: 0.02, budget_ceiling: 0.01, budget_enforcement: "warn" },
  });
  expect((await project.auto(10)).output).toMatch(/Going on, as budget_enforcement is warn[\s\S]*cap of \$0.02/);
});

test("a slow session is told to wrap up, and then times out on every attempt", async () => {
  const script = ({ name, turn }) => name && [bash(turn === 0 ? "sleep 0.4" : "sleep 60", 100)];
  const project = await newProject({
    script,
    preferences: { auto_supervisor: { soft_timeout_minutes: 0.005, hard_timeout_minutes: 0.03 } },
  });
  expect((await project.auto(10)).stdout).toContain("timed out");
  expect(project.model.of("execute-task").some(({ news }) => news.includes("time is nearly up"))).toBe(true);
});

test("work that is handed back and forth stops at the cap, across restarts", async () => {
  const project = await newProject();
  project.model.script = ({ type, name }, usual) => {
    if (name) return [done({ status: "blocked", replan: "This plan is wrong." })];
    if (type === "plan-milestone") project.model.plan = usual;
    return project.model.plan;
  };
  let code = 0;
  for (let restarts = 0; code === 0 && restarts < 20; restarts++) ({ code } = await project.start(["next", "spec.md"]));
  expect([code, project.model.of("replan-slice").length, project.model.of("execute-task").length]).toEqual([10, 3, 6]);
});

test("endless questions that a default answers end at the turn cap", async () => {
  const project = await newProject({
    script: ({ name }) => name && [ask("Sure?", ["yes"])],
    preferences: { per_unit_turn_cap: 2 },
    files: { "answers.json": '{"defaults":{"strategy":"first_option"}}' },
  });
  expect((await project.auto(10, "--answers", "answers.json")).stdout).toContain("cap of 2 turns");
});

test("five turns of reading earn a nudge, and a third identical call is refused", async () => {
  const reads = [call("read", { path: "spec.md" }), bash("grep -r a . | head -1"), bash("ls"), bash("ls"), bash("ls")];
  const project = await newProject({ script: ({ name, turn }) => (name && reads[turn] ? [reads[turn]] : undefined) });
  await project.auto();
  const news = project.model.of("execute-task").map((request) => request.news);
  expect(news.map((text) => text.includes("You have only read for 5 turns"))).toEqual([
    false,
    false,
    false,
    false,
    false,
    true,
  ]);
  expect([news[4], news[5]]).toEqual([
    expect.stringContaining("check.sh"),
    expect.stringContaining("same result twice"),
  ]);
});

test("long output reaches the model as its head, errors and tail, with the rest in a file that it can read", async () => {
  const script = ({ name, turn, news }) => {
    if (name && turn === 0) return [bash("seq 1 50000; echo 'error: the needle'; seq 1 50000; echo the end")];
    if (name && turn === 1) return [call("read", { path: /is in (\S+\.log)/.exec(news)[1], offset: 30000, limit: 1 })];
  };
  const project = await newProject({ script });
  await project.auto();
  const [, digest, excerpt] = project.model.of("execute-task").map(({ news }) => news);
  expect([digest.length < 13_000, /^1\n[\s\S]*the needle[\s\S]*the end/.test(digest), excerpt.slice(0, 6)]).toEqual([
    true,
    true,
    "30000\n",
  ]);
});

test("--timeout ends a run with its own status, and the work resumes", async () => {
  const project = await newProject({
    script: ({ name, turn }) =>
      name && turn === 0 ? [write("kept.txt", "x"), bash("sleep 60")] : name && [...files("a"), done()],
  });
  await project.gsd(0, "plan", "spec.md");
  const { stdout } = exits(1, await project.start(["headless", "--timeout", "4000", "--output-format", "json"]));
  expect(JSON.parse(stdout).status).toBe("timeout");
  project.model.script = undefined;
  await project.gsd(0, "resume");
});

test("planners cannot add slices for ever", async () => {
  const script = ({ type, id, round }) => {
    if (type !== "plan-milestone" && type !== "refine-slice") return;
    const number = Number(id.slice(6) || 1);
    const sketches = [1, 2, 3, 4, 5, 6].map((step) => ({
      id: `S${number + step}`,
      depends: [`S${number + step - 1}`],
      covers: ["C1"],
    }));
    return [
      call("submit_plan", {
        slices: [{ id: `S${number}`, tasks: [task("T01", `a${number}`, ["C1"])] }, ...(round === 0 ? sketches : [])],
      }),
    ];
  };
  const project = await newProject({ script });
  await project.auto();
  expect([
    (await project.json("read", "progress")).slices.total,
    project.model.requests.some(({ news }) => news.includes("No more slices")),
  ]).toEqual([17, true]);
});

test("a project's ceiling set to halt ends the requests in flight too", async () => {
  const script = (request) => (request.name === "b" ? new Promise(() => undefined) : forever(request));
  const project = await newProject({
    names: ["a", "b"],
    script,
    cost: 10,
    preferences: { budget_ceiling: 0.06, budget_enforcement: "halt" },
  });
  expect((await project.auto(10)).stdout).toContain("The budget of $0.06 is used up");
  expect(project.model.of("execute-task", "b")).toHaveLength(1);
});
