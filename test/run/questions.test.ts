import { expect, test } from "vitest";
import { ask, call, done, files, task, write } from "../support/model.ts";
import { exits, gate, newProject, until } from "../support/project.ts";

const askOnce = ({ name, round }) =>
  name === "a" && round === 0 ? [write("draft.txt", "half\n"), ask("Which case?", ["lower", "upper"])] : undefined;
const linesOf = (text) =>
  text
    .split("\n")
    .slice(0, -1)
    .map((line) => JSON.parse(line));

test("a question parks its task, and an answer wakes it in a live run with its edits", async () => {
  const hold = gate();
  const project = await newProject({
    names: ["a", "b"],
    script: (request) => (request.name === "b" ? hold.wait() : askOnce(request)),
  });
  const run = project.auto();
  await hold.reached();
  await until(async () => (await project.json("questions")).length === 1);
  expect(await project.json("questions")).toMatchObject([
    { id: 1, unitId: "M001/S01/T01", question: "Which case?", options: ["lower", "upper"] },
  ]);
  await project.gsd(0, "answer", "1", "lower", "please");
  await until(() => project.model.of("execute-task", "a").length === 2);
  hold.open();
  await run;
  expect([project.model.of("execute-task", "a")[1].news, project.read("draft.txt")]).toEqual([
    expect.stringContaining("lower please"),
    "half\n",
  ]);
  expect(project.model.of("validate-milestone")[0].brief).toContain("Which case? -> lower please");
});

test("a prompt that times out or is dismissed stays open, and no answer is invented", async () => {
  const project = await newProject({ script: askOnce });
  const silent = exits(
    10,
    await project.start(["headless", "auto", "spec.md", "--supervised", "--response-timeout", "200"], { input: null }),
  );
  expect(linesOf(silent.stdout).filter(({ type }) => type === "supervised_timeout")).toEqual([
    { type: "supervised_timeout", id: "1", method: "select" },
  ]);
  const dismissed = project.start(["headless", "auto", "--supervised"], { input: null });
  await until(() => dismissed.seen.stdout.includes('"method":"select"'));
  dismissed.child.stdin.write('{"type":"extension_ui_response","id":"1","cancelled":true}\n');
  exits(10, await dismissed);
  expect([(await project.json("questions")).length, project.model.of("execute-task").length]).toEqual([1, 1]);
});

test("a supervising program answers and steers on standard input", async () => {
  const project = await newProject({ script: askOnce });
  const run = project.start(["headless", "auto", "spec.md", "--supervised"], { input: null });
  await until(() => run.seen.stdout.includes('"method":"select"'));
  run.child.stdin.write('not json\n{"type":"steer","message":"Keep it short"}\n');
  await until(() => run.seen.stdout.includes("You said"));
  run.child.stdin.write('{"type":"extension_ui_response","id":"1","value":"upper"}\n');
  exits(0, await run);
  expect(project.model.of("execute-task")[1].news).toMatch(/Keep it short[\s\S]*upper/);
});

test("an answers file answers by unit, and its default never approves a plan", async () => {
  const answers = JSON.stringify({ questions: { "M001/S01/T01": "upper" }, defaults: { strategy: "first_option" } });
  const project = await newProject({ script: askOnce, files: { "answers.json": `\ufeff${answers}` } });
  await project.auto(10, "--answers", "answers.json", "--approve");
  await project.gsd(0, "answer", "1", "yes");
  await project.auto(0, "--answers", "answers.json", "--approve");
  expect(project.model.of("execute-task")[1].news).toContain("upper");
});

test("--approve waits for a yes, and anything else is feedback for the planner", async () => {
  const script = ({ type, brief }) =>
    type === "plan-milestone" && brief.includes("call it z")
      ? [call("submit_plan", { slices: [{ id: "S01", tasks: [task("T01", "z", ["C1"])] }] })]
      : undefined;
  const project = await newProject({ script });
  expect((await project.auto(10, "--approve")).stdout).toMatch(/T01 Add a[\s\S]*Estimate[\s\S]*gsd answer 1 yes/);
  await project.auto(10);
  await project.gsd(1, "answer", "1", "no");
  await project.gsd(0, "answer", "1", "call it z");
  await project.auto(10, "--approve");
  expect(project.model.of("execute-task")).toEqual([]);
  await project.gsd(0, "answer", "2", "Yes");
  await project.gsd(0, "resume");
  expect(project.delivered()).toEqual(["z"]);
});

test("the planner may ask, and goes on in the same session", async () => {
  const project = await newProject({
    script: ({ type, turn }) =>
      type === "plan-milestone" && turn === 0 ? [call("ask_user", { question: "Bash or zsh?" })] : undefined,
  });
  await project.auto(10);
  await project.gsd(0, "answer", "1", "bash");
  await project.auto();
  expect(project.model.of("plan-milestone").map(({ turn }) => turn)).toEqual([0, 1]);
});

test("a worker's replan reshapes the remaining work before more of it starts", async () => {
  const script = ({ type, name }) => {
    if (name === "a") return [...files("a"), done({ replan: "b is better done as z" })];
    if (type === "replan-slice") {
      return [call("submit_plan", { drop: ["S01/T02"], slices: [{ id: "S01", tasks: [task("T03", "z", ["C2"])] }] })];
    }
  };
  const project = await newProject({ names: ["a", "b"], chained: true, script });
  await project.auto();
  expect([project.delivered(), project.model.of("replan-slice")[0].brief]).toEqual([
    ["a", "z"],
    expect.stringContaining("b is better done as z"),
  ]);
});

test("slices are discussed before they start and the plan is reassessed after them, when asked", async () => {
  const script = ({ type }, usual) => {
    if (type === "plan-milestone") {
      usual[0].args.slices = [
        { id: "S01", tasks: [task("T01", "a", ["C1"])] },
        { id: "S02", depends: ["S01"], tasks: [task("T01", "b", ["C2"])] },
      ];
    }
  };
  const project = await newProject({
    names: ["a", "b"],
    script,
    preferences: { phases: { reassess_after_slice: true, require_slice_discussion: true } },
  });
  for (const [id, advice] of [
    ["1", "Mind the quoting"],
    ["2", "Nothing more"],
  ]) {
    await project.auto(10);
    await project.gsd(0, "answer", id, advice);
  }
  await project.auto();
  expect(project.model.requests.map(({ type }) => type)).toEqual([
    "plan-milestone",
    "execute-task",
    "reassess-roadmap",
    "execute-task",
    "validate-milestone",
  ]);
  expect(project.model.requests[1].brief).toContain("Mind the quoting");
});

test("feedback that arrives while the planner works is not lost", async () => {
  const hold = gate();
  const project = await newProject({ script: ({ brief }) => (brief.includes("first wish") ? hold.wait() : undefined) });
  await project.gsd(0, "plan", "spec.md");
  await project.gsd(0, "verdict", "needs-remediation", "--rationale", "first wish");
  const run = project.auto();
  await hold.reached();
  await project.gsd(0, "verdict", "needs-remediation", "--rationale", "second wish");
  hold.open();
  await run;
  expect(project.model.of("plan-milestone").map(({ brief }) => brief.match(/\w+ wish/g))).toEqual([
    null,
    ["first wish"],
    ["second wish"],
  ]);
});
