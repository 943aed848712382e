import { expect, test } from "vitest";
import { crashProject, expectRecovery, killAt, referenceRun } from "../support/crashes.ts";
import { bash, done, files, write } from "../support/model.ts";
import { exits, gate, isRunning, newProject, uniqueSleep, until } from "../support/project.ts";

const enginePid = async (project) => (await project.json("headless", "query")).cost.workers[0].pid;

test("killed again and again at store writes and git calls, a run still gives the same tree", async () => {
  const { tree } = await referenceRun();
  const project = await crashProject();
  let kills = 0;
  for (let point = 40; (await killAt(project, point)).code !== 0 && kills < 40; point += 7) kills++;
  expect(kills).toBeGreaterThan(3);
  await expectRecovery(project, tree, `${kills} kills`);
});

test("a killed session continues its own transcript in its own worktree, and its processes die with it", async () => {
  const sleeper = uniqueSleep();
  const script = ({ name, turn }) =>
    name && (turn === 0 ? [write("early.txt", "kept\n"), bash(sleeper)] : [...files("a"), done()]);
  const project = await newProject({ script });
  const run = project.start(["auto", "spec.md"]);
  await until(() => isRunning(sleeper));
  run.kill();
  await until(() => !isRunning(sleeper), 3000);
  expect((await project.gsd(0, "status")).stdout).toContain("The last run was killed");
  project.sh(`printf '{"type":"mess' >> .git/gsd/transcripts/M001-S01-T01.2.jsonl; mv ../repo ../moved`);
  project.dir = `${project.root}/moved`;
  await project.auto();
  expect(project.model.of("execute-task")[1]).toMatchObject({
    turn: 1,
    news: expect.stringContaining("may or may not have run"),
  });
  expect([project.read("early.txt"), (await project.gsd(0, "logs", "S01/T01")).stdout]).toEqual([
    "kept\n",
    expect.stringContaining("may or may not have run"),
  ]);
});

test("a second run on a live project says so, even while the first is suspended, and the first goes on", async () => {
  const hold = gate();
  const project = await newProject({
    script: ({ name }) => name && hold.wait(),
    preferences: { auto_supervisor: { hard_timeout_minutes: 0.08 } },
  });
  const run = project.start(["auto", "spec.md"]);
  await hold.reached();
  process.kill(-run.child.pid, "SIGSTOP");
  for (const _ of [1, 2, 3]) expect((await project.auto(1)).output).toContain("already running");
  process.kill(-run.child.pid, "SIGCONT");
  hold.open();
  exits(0, await run);
  expect(project.model.of("execute-task")).toHaveLength(1);
});

test.each([
  ["Ctrl-C", (_, run) => process.kill(-run.child.pid, "SIGINT")],
  ["stop", (project) => project.gsd(0, "stop")],
])("%s ends requests and commands, runs no further tool, and the run resumes", async (_, interrupt) => {
  const sleeper = uniqueSleep();
  const stream = gate();
  const project = await newProject({ names: ["a", "b"] });
  project.model.script = ({ name }) =>
    name === "a" ? [write("early.txt", "x"), bash(sleeper), write("late.txt", "x")] : name && stream.wait();
  const run = project.start(["auto", "spec.md"]);
  await until(() => isRunning(sleeper) && stream.isReached);
  await interrupt(project, run);
  expect(exits(11, await run).stdout).toContain("Run: gsd resume");
  expect(isRunning(sleeper)).toBe(false);
  project.model.script = undefined;
  await project.gsd(0, "resume");
  expect([project.has("early.txt"), project.has("late.txt")]).toEqual([true, false]);
});

test("resume takes back a pause that has not taken hold yet", async () => {
  const hold = gate();
  const project = await newProject({ script: ({ name }) => name && hold.wait() });
  const run = project.auto();
  await hold.reached();
  await project.gsd(0, "pause");
  expect((await project.gsd(0, "resume")).stdout).toContain("taken back");
  hold.open();
  await run;
});

test("a crashed run is started again by itself, with its spec from standard input", async () => {
  const hold = gate();
  const project = await newProject({ script: ({ name }) => name && hold.wait() });
  const run = project.start(["headless", "new-milestone", "--context", "-", "--auto"], {
    input: project.read("spec.md"),
  });
  await hold.reached();
  process.kill(await enginePid(project), "SIGKILL");
  hold.open();
  expect(exits(0, await run).output).toContain("Restart 1 of 3 in 5s");
  expect(project.delivered()).toEqual(["a"]);
});

test("killing only the launcher frees the project", async () => {
  const hold = gate();
  const project = await newProject({ script: ({ name }) => name && hold.wait() });
  const run = project.start(["auto", "spec.md"]);
  await hold.reached();
  run.child.kill("SIGKILL");
  await run;
  hold.open();
  await project.auto();
});

test("a detached run outlives its command, and status --follow watches it to the end", async () => {
  const hold = gate();
  const project = await newProject({ script: ({ name }) => name && hold.wait() });
  expect((await project.gsd(1, "auto", "nothing.md", "--detach")).output).toContain("There is no file");
  await project.auto(0, "--detach");
  await hold.reached();
  const watching = project.start(["status", "--follow"]);
  await until(() => watching.seen.output.includes("0/1 tasks"));
  hold.open();
  expect(exits(0, await watching).output).toMatch(/Landed Add a[\s\S]*delivered to trunk/);
});

test("stop ends a git call that hangs", async () => {
  const sleeper = uniqueSleep();
  const project = await newProject({ files: { ".gitattributes": "src/* filter=stuck\n" } });
  project.sh(`git config filter.stuck.clean '${sleeper}'; git config filter.stuck.required true`);
  const run = project.start(["auto", "spec.md"]);
  await until(() => isRunning(sleeper));
  await project.gsd(0, "stop");
  expect([(await run).code, isRunning(sleeper)]).toEqual([11, false]);
});
