import { expect, test } from "vitest";
import { ask, bash, call, done, task, write } from "../support/model.ts";
import { gate, newProject, specOf, until } from "../support/project.ts";

test("reformatting and reordering a delivered spec changes nothing, in a fresh clone too", async () => {
  const project = await newProject({ names: ["a", "b"] });
  await project.auto();
  project.sh("git clone -q . ../clone");
  project.dir = `${project.root}/clone`;
  project.write(
    "spec.md",
    "\ufeffRenamed\r\n=======\r\n\r\n1. `b` **prints**\r\n   its name\r\n\r\n## Other\r\n\r\n• `a` prints its name.\r\n",
  );
  await project.auto();
  expect(project.model.requests).toHaveLength(4);
});

test("after delivery, only what was added and removed is planned, as a new milestone", async () => {
  const project = await newProject({ names: ["a", "b"] });
  await project.auto();
  project.write("spec.md", specOf(["c", "a"]));
  project.model.script = ({ type, id }) => {
    if (id === "M002/S01/T02") {
      return [bash("rm src/b.sh test/b.test.sh"), done({ supersedes: [{ what: "test/b.test.sh", why: "b is gone" }] })];
    }
    if (type !== "plan-milestone") return;
    const removal = { id: "T02", title: "Remove b", covers: ["C2"], check: "test ! -e src/b.sh" };
    return [call("submit_plan", { slices: [{ id: "S01", tasks: [task("T01", "c", ["C3"]), removal] }] })];
  };
  await project.auto();
  expect(project.model.of("plan-milestone")[1].criteria.map(({ id, text }) => `${id} ${text.slice(0, 8)}`)).toEqual([
    "C3 `c` prin",
    "C2 (removed",
  ]);
  expect(project.delivered()).toEqual(["a", "c"]);
  expect(
    (await project.json("verify")).criteria.map(({ milestoneId, id, status }) => `${milestoneId}/${id} ${status}`),
  ).toEqual(["M001/C1 proven", "M002/C3 proven", "M002/C2 proven"]);
});

test("an edit during a run adds and drops work in the same milestone", async () => {
  const hold = gate();
  const project = await newProject({
    names: ["a", "b"],
    chained: true,
    script: ({ name }) => (name === "a" ? hold.wait() : undefined),
  });
  const run = project.auto();
  await hold.reached();
  project.write("spec.md", specOf(["a", "c"]));
  await until(() => project.model.of("plan-milestone").length === 2);
  hold.open();
  expect((await run).output).toContain("The spec changed: added C3; removed C2.");
  expect([project.delivered(), (await project.json("read", "progress")).milestones.total]).toEqual([["a", "c"], 1]);
});

test("an edit that empties the spec during a run drops nothing", async () => {
  const hold = gate();
  const project = await newProject({ script: ({ name }) => name && hold.wait() });
  const run = project.start(["auto", "spec.md"]);
  await hold.reached();
  project.write("spec.md", "");
  await until(() => run.seen.output.includes("is not taken"));
  hold.open();
  expect([(await run).code, project.delivered()]).toEqual([0, ["a"]]);
});

test("an edit that only adds background is reviewed and recorded, with no task", async () => {
  const project = await newProject();
  await project.auto();
  project.write("spec.md", `${specOf(["a"])}\nThese are for teaching.\n`);
  await project.auto();
  await project.auto();
  expect([project.model.requests.slice(3).map(({ type }) => type), await project.statuses()]).toEqual([
    ["plan-milestone", "validate-milestone"],
    ["proven", "reviewed"],
  ]);
});

test("a statement that is removed under a task that goes on is planned and judged as a removal", async () => {
  const hold = gate();
  const plans = [
    [task("T01", "a", ["C1", "C2"])],
    [{ id: "T02", title: "Remove b", covers: ["C2"], depends: ["T01"], check: "test ! -e src/b.sh" }],
  ];
  const script = ({ type, id }, usual) => {
    if (type === "plan-milestone") return [call("submit_plan", { slices: [{ id: "S01", tasks: plans.shift() }] })];
    if (id.endsWith("T01")) return hold.wait().then(() => [write("src/b.sh", "echo b\n"), ...usual]);
    if (id.endsWith("T02")) return [bash("rm src/b.sh"), done()];
  };
  const project = await newProject({ names: ["a", "b"], script });
  const run = project.start(["auto", "spec.md"]);
  await hold.reached();
  project.write("spec.md", specOf(["a"]));
  await until(() => run.seen.output.includes("The spec changed"));
  hold.open();
  await run;
  expect(project.delivered()).toEqual(["a"]);
  expect(project.model.of("validate-milestone")[0].brief).toContain("C2: (removed");
});

test("a statement that changes under undelivered work has its task done again, and no other", async () => {
  const project = await newProject({ names: ["a", "b"] });
  await project.auto(0, "--no-deliver");
  project.write("spec.md", specOf(["a", "b"]).replace("`b` prints its name", "`b` prints its name and says so"));
  project.model.script = ({ type, name }, usual) => {
    if (type === "plan-milestone") {
      usual[0].args.slices[0].tasks = [
        task("T01", "a", ["C1"]),
        task("T02", "b", ["C3"], { check: "grep -q says src/b.sh" }),
      ];
    }
    return name && [write("src/b.sh", "echo b # says so\n"), done()];
  };
  await project.auto();
  expect([
    project.model
      .of("execute-task")
      .slice(2)
      .map(({ id }) => id),
    await project.statuses(),
  ]).toEqual([["M001/S01/T02"], ["proven", "proven", "proven"]]);
});

test("a question goes with the statement that it was about", async () => {
  const project = await newProject({
    names: ["a", "b"],
    script: ({ name }) => (name === "b" ? [ask("Why?")] : undefined),
  });
  await project.auto(10);
  project.write("spec.md", specOf(["a"]));
  await project.auto();
});
