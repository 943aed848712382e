import { expect, test } from "vitest";
import { openStore } from "../../src/commands/open-store.ts";
import { boardOf, renderBoard } from "../../src/report/board.ts";
import { bash, write } from "../support/model.ts";
import { newProject } from "../support/project.ts";
import { artifact, finish, inProcess, stepOf } from "../support/workflows.ts";

const preferences = { "sandbox.enabled": false };
const requestsOf = (project, step) => project.model.requests.filter((request) => stepOf(request) === step);
const expects = (word) => write("test/a.test.sh", `[ "$(bash src/a.sh)" = ${word} ]\n`);
const check = "bash test/a.test.sh";

test("bugfix doubts a test that does not load, asks before the test is rewritten, and protects the old tests", async () => {
  const supersedes = [{ what: "test/a.test.sh", why: "Other is better" }];
  const steps = {
    reproduce: [
      [
        artifact("TRIAGE.md", "# Expected\n# Actual\n# Cause\nsrc/a.sh:1"),
        write("test/a.test.sh", "if (\n"),
        finish({ check }),
      ],
      [expects("right"), bash("rm test/b.test.sh"), finish({ check })],
    ],
    fix: [[expects("other"), write("src/a.sh", "echo other\n"), finish({ supersedes })]],
  };
  let board = "";
  const project = await newProject({
    preferences: { ...preferences, mode: "team", "git.push_branches": false },
    files: { "src/a.sh": "echo wrong\n", "test/b.test.sh": "[ $(bash src/a.sh) = wrong ]\n" },
    async script(request) {
      if (stepOf(request) === "fix") board = renderBoard(boardOf((await openStore(project.dir)).store));
      if (stepOf(request) === "+mend1")
        return [finish({ supersedes: [{ what: "test/b.test.sh", why: "It pinned the bug" }] })];
      return steps[stepOf(request)][request.turn];
    },
  });
  const gsd = inProcess(project);
  const waiting = await gsd("start", "bugfix", "a prints wrong");
  expect(requestsOf(project, "reproduce")[1].news).toContain("because code does not load");
  expect(requestsOf(project, "fix")[0].brief).toContain("src/a.sh:\n```\necho wrong");
  expect(board).toMatch(/W001 bugfix: running, 1\/2 tasks\n.*\n {2}✓ reproduce .*\n {2}▸ fix Remove its cause/);
  expect(waiting.stop.cause).toMatch(/changed the test that showed the fault, in test\/a\.test\.sh.*Other is better/s);
  expect((await gsd("status")).text).toBe("The workflow W001 bugfix is stopped (gsd workflow resume W001)");

  const { exitCode, text } = await gsd("workflow", "approve", "W001");
  expect(exitCode, text).toBe(0);
  expect(requestsOf(project, "+mend1")[0].brief).toContain("You changed or removed test/b.test.sh");
  expect(project.sh("git log -1 --format=%B")).toMatch(/GSD-Unit: Q001-\w{6}\/S01\/T01/);
  expect((await gsd("status")).text).not.toContain("The workflow");
});

test("test-backfill keeps to max, and a mutation that only breaks the code proves nothing", async () => {
  const mutate = (replace) =>
    finish({ check, summary: "Test a.", mutation: { path: "src/a.sh", find: "right", replace } });
  const steps = {
    inventory: [[artifact("untested.md", "- src/a.sh: all\n- src/b.sh: all\n"), finish()]],
    "write--1": [
      [write("test/a.test.sh", "bash src/a.sh\n"), mutate("(((")],
      [expects("right"), mutate("wrong")],
    ],
    summary: [[artifact("BACKFILL.md", "# Covered\n# Bugs\n# Still untested"), finish()]],
  };
  const project = await newProject({
    preferences,
    files: { "src/a.sh": "echo right\n", "src/b.sh": "echo b\n" },
    script: (request) => steps[stepOf(request)][request.turn],
  });
  const { exitCode, text } = await inProcess(project)("workflow", "test-backfill", "max=1");
  expect(exitCode, text).toBe(0);
  expect(project.model.requests.map(stepOf)).toEqual(["inventory", "write--1", "write--1", "summary"]);
  expect(requestsOf(project, "write--1")[1].news).toContain("which any test would notice");
  expect(project.sh("git log -1 --format=%s")).toBe("test: test a");
});

test("explore adds each new item to the backlog, and debug --diagnose finds what is wrong with a session", async () => {
  const project = await newProject({
    preferences,
    script: () => [
      artifact("IDEA.md", "# Problem\n# Options\n# Next"),
      artifact("BACKLOG.md", "1. Add a cache\r\n- Add a cache with eviction\r\n* --json for all\r\n"),
      artifact("DEBUG.md", "# Symptom\n# Ruled out\n# Cause"),
      finish(),
    ],
  });
  const gsd = inProcess(project);
  project.write("draft.txt", "Mine");
  await gsd("backlog", "add", "Add a cache with eviction");
  expect((await gsd("explore", "speed")).exitCode).toBe(0);
  expect(project.model.requests[0].brief).toMatch(/\(HEAD, trunk\) start\n.*uncommitted work.*: \?\? draft\.txt/s);
  expect((await gsd("backlog")).json.notes.map(({ text }) => text)).toEqual([
    "Add a cache with eviction",
    "Add a cache",
    "--json for all",
  ]);

  const { folder } = (await gsd("debug", "--diagnose", "race-condition")).data.workflow;
  expect((await gsd("debug", "--diagnose")).text).toBe("W002 race-condition: sound");
  project.write(`${folder}/DEBUG.md`, "# Symptom\n# Cause");
  expect((await gsd("debug", "--diagnose", "race-condition")).text).toContain(
    `${folder}/DEBUG.md has no heading "Ruled out"`,
  );
});

test("a file kept from an earlier run does not pass for new work", async () => {
  const note = (text) => `# Goal\n# State\n# Next action\n${text}\n`;
  const project = await newProject({
    preferences,
    script: ({ turn }) => (turn === 0 ? [finish()] : [artifact("HANDOFF.md", note("New")), finish()]),
  });
  project.write(".gsd/handoff/HANDOFF.md", note("Old"));
  await inProcess(project)("pause-work");
  expect(project.read(".gsd/handoff/HANDOFF.md")).toBe(note("New"));
});
