import { join } from "node:path";
import { expect, test } from "vitest";
import { bash, call, done, files, source, testOf, withChecks, write } from "../support/model.ts";
import { gate, isRunning, newProject, uniqueSleep, until } from "../support/project.ts";

const planning =
  (edit) =>
  ({ type }, usual) =>
    void (type === "plan-milestone" && edit(usual[0].args.slices[0].tasks, usual[0].args));

test("a false claim goes back into the same session with the real output, after a restart too", async () => {
  const hold = gate();
  const script = ({ name, round }) =>
    name && (round === 0 ? [...files("a", "wrong"), done({ summary: "All tests pass." })] : hold.wait());
  const project = await newProject({ script });
  const run = project.start(["auto", "spec.md"]);
  await hold.reached();
  run.kill();
  await run;
  expect((await project.json("read", "progress")).tasks.done).toBe(0);
  hold.open();
  await project.auto();
  expect(project.model.of("execute-task").at(-1)).toMatchObject({
    turn: 1,
    news: expect.stringContaining("expected a, got wrong"),
  });
  expect(project.delivered()).toEqual(["a"]);
});

test.each([
  ["only promises", () => "I will do it later."],
  ["says nothing", () => ""],
  ["claims it with no change", () => [done()]],
])("a model that %s is blocked at the cap, and stops only its dependants", async (_, reply) => {
  const script = (request, usual) =>
    request.name === "a" ? reply() : planning((tasks) => (tasks[1].depends = ["T01"]))(request, usual);
  const project = await newProject({
    names: ["a", "b", "c"],
    script,
    preferences: { verification_max_retries: 0 },
    files: { "test/a.test.sh": testOf("a") },
  });
  expect((await project.auto(10)).stdout).toContain("M001/S01/T01 is blocked after 3 attempts");
  expect([project.model.of("execute-task", "b").length, (await project.json("read", "progress")).tasks.done]).toEqual([
    0, 1,
  ]);
  expect(project.has(".gsd/milestones/M001/slices/S01/tasks/T01-SUMMARY.md")).toBe(false);
});

test("a fresh attempt starts clean, knows why, and uses the stronger model", async () => {
  const script = ({ name, model }) =>
    name && model === "model" ? [...files("a", "wrong"), write("junk.txt", "x"), done()] : undefined;
  const project = await newProject({
    script,
    preferences: { verification_auto_fix: false, dynamic_routing: { tier_models: { heavy: "local/spare" } } },
  });
  await project.auto();
  expect(project.model.of("execute-task")[1].brief).toContain("expected a, got wrong");
  expect(project.has("junk.txt")).toBe(false);
});

test("prose in place of a check goes back to the planner", async () => {
  const script = (request, usual) =>
    void (request.round === 0 && planning(([first]) => (first.check = "Verify that the script works"))(request, usual));
  const project = await newProject({ script });
  await project.auto();
  expect(project.model.of("plan-milestone")[1].news).toMatch(/S01\/T01.*reads as a sentence/);
});

test("untidy arguments are accepted in the first go", async () => {
  const script = ({ type, name }, [first, ...rest]) => {
    if (name) return [first, rest[0], done({ status: "Done", learned: "One thing.", supersedes: null })];
    if (type !== "plan-milestone") return;
    return [
      call("submit_plan", {
        slices: JSON.stringify({
          id: "s1",
          tasks: { title: "Add a", covers: "c1", files: "./src/a.sh", check: "bash test/a.test.sh" },
        }),
      }),
    ];
  };
  const project = await newProject({ script });
  await project.auto();
  expect(project.model.requests.map(({ id }) => id)).toEqual(["M001", "M001/S01/T01", "M001"]);
});

test("a plan that stays unusable blocks the milestone, and never counts as finished", async () => {
  const project = await newProject({ script: () => [call("submit_plan", { title: "Nothing", slices: [] })] });
  expect((await project.auto(10)).stdout).toContain("The plan has no tasks");
  expect([(await project.json("headless", "query")).state.phase, project.model.requests.length]).toEqual([
    "blocked",
    9,
  ]);
});

test("a check that cannot run is not held against the code, and the worker may correct it", async () => {
  const script = (request, usual) =>
    request.name && request.round === 1
      ? [done({ check: "bash test/a.test.sh" })]
      : planning(([first]) => (first.check = "no-such-runner a"))(request, usual);
  const project = await newProject({ script, preferences: { verification_max_retries: 0 } });
  expect((await project.auto()).stdout).toContain("corrected its check");
  expect(project.model.of("execute-task")[1].news).toContain("This says nothing about your code");
  expect(await project.statuses()).toEqual(["proven"]);
});

test("a check runs whole in one shell: cd holds, an absence can be expected and a pipeline fails with its first stage", async () => {
  const checks = ["cd src && test -f a.sh && ! grep -q TODO a.sh", "bash test/b.test.sh | cat"];
  const script = (request, usual) =>
    request.name === "b" && request.round === 0
      ? [...files("b", "wrong"), done()]
      : planning((tasks) => tasks.map((one, at) => (one.check = checks[at])))(request, usual);
  const project = await newProject({ names: ["a", "b"], script });
  await project.auto();
  expect(project.model.of("execute-task", "b")[1].news).toContain("`bash test/b.test.sh | cat` failed");
  expect(await project.statuses()).toEqual(["proven", "proven"]);
});

test("a slow check finishes without using the session's time, an endless one times out, and no process outlives them", async () => {
  const [watcher, server, helper] = [uniqueSleep(), uniqueSleep(), uniqueSleep()];
  const checks = ["bash test/a.test.sh && sleep 2", watcher, `${server} & bash test/c.test.sh`];
  const script = (request, usual) =>
    request.name === "c"
      ? [bash(`setsid ${helper} &`), ...usual]
      : planning((tasks) => tasks.map((one, at) => (one.check = checks[at])))(request, usual);
  const project = await newProject({ names: ["a", "b", "c"], script, preferences: { verification_timeout_ms: 4000 } });
  expect((await project.auto(10)).stdout).toMatch(/T02 cannot be checked[\s\S]*ran past its time limit/);
  expect((await project.json("read", "progress")).tasks.done).toBe(2);
  await until(() => ![watcher, server, helper].some(isRunning), 3000);
});

test("a flaky check and one that is killed are not the model's failure", async () => {
  const project = await newProject({ names: ["a", "b"] });
  const once = (name, mishap) =>
    `test -f src/${name}.sh && { mkdir ${join(project.root, name)} 2>/dev/null && ${mishap}; bash test/${name}.test.sh; }`;
  project.model.script = planning(([first, second]) => {
    first.check = once("a", "exit 1");
    second.check = once("b", "kill -KILL $$");
  });
  expect((await project.auto()).output).toContain("is flaky");
  expect(project.model.of("execute-task")).toHaveLength(2);
});

test("the project's checks run once, beside a lone task's own, and a clash with them proves nothing", async () => {
  const project = await newProject({ env: { GSD_SLOTS: "2" } });
  const [runs, port, asked] = ["runs", "port", "asked"].map((name) => join(project.root, name));
  const awaiting = (file) => `until [ -e ${file} ]; do sleep 0.05; done`;
  const suite = `[ -f src/a.sh ] || exit 0; touch ${port}; echo ran >> ${runs}; ${awaiting(asked)}; rm ${port}`;
  project.prefer({ verification_commands: [suite] });
  project.model.script = withChecks(
    `[ -f src/a.sh ] || { ${awaiting(runs)}; [ ! -e ${port} ]; code=$?; touch ${asked}; exit $code; }`,
  );
  await project.auto();
  expect([project.sh(`cat ${runs}`), await project.statuses()]).toEqual(["ran", ["reviewed"]]);
});

test("a task whose own check fails goes back without waiting for the project's", async () => {
  const script = ({ name, round }) => (name && round === 0 ? [...files("a", "wrong"), done()] : undefined);
  const preferences = { verification_commands: [`if grep -qs wrong src/a.sh; then ${uniqueSleep()}; fi`] };
  const project = await newProject({ script, preferences, env: { GSD_SLOTS: "2" } });
  await project.auto();
  expect(project.delivered()).toEqual(["a"]);
});

test("failures from before the run are reported apart and block nothing, while new ones do", async () => {
  const script = ({ name, round }, usual) =>
    name ? [write("src/good.sh", source(round === 0 ? "broken" : "good")), ...usual] : undefined;
  const project = await newProject({
    script,
    files: { "test/red.test.sh": "exit 1\n", "src/good.sh": source("good"), "test/good.test.sh": testOf("good") },
  });
  const { output } = await project.auto();
  expect(output).toMatch(/already fails: 1 failure \(test\/red.test.sh\)[\s\S]*Planning/);
  expect(project.model.of("execute-task")).toHaveLength(2);
  expect([project.delivered(), await project.statuses()]).toEqual([["a", "good"], ["proven"]]);
});

test("where an old failure has no name, the reviewer gets both outputs and the account says so", async () => {
  const project = await newProject({ preferences: { verification_commands: ["echo style trouble; ls src; false"] } });
  expect((await project.auto()).stdout).toContain("names no failures");
  expect(project.model.of("validate-milestone")[0].brief).toMatch(
    /before:\n```\nstyle trouble[\s\S]*Now:\n```\nstyle trouble\na.sh/,
  );
});

test("a project check that starts to fail by itself stops the run and costs no attempt", async () => {
  const project = await newProject();
  project.prefer({ verification_commands: [`test ! -e ${project.root}/database-is-down`] });
  project.model.script = ({ name }) => void (name && project.sh("touch ../database-is-down"));
  expect((await project.auto(10)).stdout).toContain("no task is to blame");
  project.sh("rm ../database-is-down");
  await project.gsd(0, "resume");
  expect(project.model.of("execute-task")).toHaveLength(1);
});

test("tasks that pass alone and fail together are found out in the merge queue", async () => {
  const script = ({ name, round }, usual) =>
    name && [bash(round === 0 ? `touch ${name}.port` : "rm -f $(git ls-files -o '*.port')"), ...usual];
  const project = await newProject({
    names: ["a", "b"],
    script,
    preferences: { verification_commands: ["[ $(ls | grep -c port) -le 1 ]"] },
  });
  await project.auto();
  expect([project.delivered(), project.sh("git ls-files '*.port' | wc -l").trim()]).toEqual([["a", "b"], "1"]);
  expect(project.model.of("execute-task").at(-1).news).toContain("has not landed");
});

test("each worktree is set up with its ignored files, and again when a manifest changes", async () => {
  const preferences = {
    setup_command: "cp requirements.txt installed",
    verification_commands: ["cmp requirements.txt installed && test -f local.env -a -f from-script"],
    git: { worktree_include: ["*.env"], worktree_post_create: "prepare.sh" },
  };
  const script = ({ name }, usual) => (name === "a" ? [write("requirements.txt", "one\ntwo\n"), ...usual] : undefined);
  const own = {
    "requirements.txt": "one\n",
    ".gitignore": "*.env\n",
    "local.env": "PORT=3000\n",
    "prepare.sh": '#!/bin/sh\ncp "$SOURCE_DIR/spec.md" "$WORKTREE_DIR/from-script"\n',
  };
  const project = await newProject({ names: ["a", "b"], script, preferences, files: own });
  expect((await project.auto()).output).not.toMatch(/already fails|Sent back/);
  expect(project.sh("git ls-files installed local.env from-script")).toBe("");
});

test("a red baseline suggests the ignored files that it may lack", async () => {
  const project = await newProject({
    preferences: { verification_commands: ["test -f .env"] },
    files: { ".gitignore": ".env\n", ".env": "PORT=3000\n" },
  });
  expect((await project.gsd(0, "plan", "spec.md")).output).toContain(
    "If the checks need .env, add them to git.worktree_include",
  );
});

test("a set-up that fails is a problem of the environment, found before any model is asked", async () => {
  const project = await newProject({ preferences: { setup_command: "echo no compiler; false" } });
  expect([(await project.auto(10)).stdout, project.model.requests]).toEqual([
    expect.stringMatching(/problem of the environment[\s\S]*no compiler/),
    [],
  ]);
});

test("the model's commands and the checks get the same shell and environment", async () => {
  const probe = `printf '%s\\n' "it's \\"$BASH_VERSION\\"" "$SHELLOPTS" "$(env | grep -v -e ^GSD_SHELL -e ^_= | sed "s|$PWD||g" | sort)"`;
  const script = (request, usual) =>
    request.name ? [bash(`${probe} > seen.txt`), ...usual] : withChecks(`${probe} | cmp - seen.txt`)(request, usual);
  const project = await newProject({ script });
  await project.auto();
  expect([project.model.of("execute-task").length, project.read("seen.txt")]).toEqual([
    1,
    expect.stringContaining("pipefail"),
  ]);
});

test("a missing shell is reported before anything else is done", async () => {
  const project = await newProject();
  project.sh("mkdir ../tools; ln -s $(command -v git) ../tools");
  const { code, output } = await project.start(["auto", "spec.md"], { env: { PATH: `${project.root}/tools` } });
  expect([code, output]).toEqual([1, expect.stringContaining("bash was not found")]);
});
