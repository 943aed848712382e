import { globSync } from "node:fs";
import { expect, test } from "vitest";
import { stringify } from "yaml";
import { bash, write } from "../support/model.ts";
import { dummyToken, exits, gate, newProject } from "../support/project.ts";
import { artifact, finish, inProcess, stepOf } from "../support/workflows.ts";

const flow = (steps, rest = {}) => ({
  ".gsd/workflows/own.yaml": stringify({
    version: 1,
    name: "own",
    ...rest,
    steps: steps.map((step) => ({ name: step.id, prompt: "Do it.", ...step })),
  }),
});
/** A script that gives each step its replies in order. */
const replies = (bySteps) => (request) => bySteps[stepOf(request)]?.[request.turn];
const news = (project, step) =>
  project.model.requests.filter((request) => stepOf(request) === step).map((request) => request.news);
const preferences = { "sandbox.enabled": false };

test("bugfix needs a failing test first and a real fix after it, survives a kill, and leaves the user's work alone", async () => {
  const check = "bash test/a.test.sh";
  const triage = artifact("TRIAGE.md", "## Expected\n## Actual\n## Cause\nA typo.");
  const expects = (word) => write("test/a.test.sh", `[ "$(bash src/a.sh)" = ${word} ]\n`);
  const held = gate();
  const script = replies({
    reproduce: [
      [triage, expects("right"), write("src/a.sh", "echo right\n"), finish({ check })],
      [bash("git show HEAD:src/a.sh > src/a.sh"), expects("wrong"), finish({ check })],
      [expects("right"), finish({ check, summary: "Show the typo." })],
    ],
    fix: [
      [expects("wrong"), finish()],
      [expects("right"), write("src/a.sh", "echo right\n")],
      [finish({ summary: "Print the right word." })],
    ],
  });
  const project = await newProject({
    files: { "src/a.sh": "echo wrong\n", "notes.txt": "old\n" },
    async script(request) {
      if (stepOf(request) === "fix" && request.turn === 2 && !held.isReached) await held.wait();
      return script(request);
    },
  });
  project.write("notes.txt", "mine\n");
  const first = project.start(["start", "bugfix", "a prints wrong"]);
  await held.reached();
  first.kill();
  await first;
  held.open();
  expect(project.sh("git log --format=%s")).toBe("start");

  const { stdout } = await project.gsd(0, "start", "bugfix", "a prints wrong");
  expect(news(project, "reproduce").slice(1)).toEqual([
    expect.stringContaining("Undo your changes to src/a.sh"),
    expect.stringContaining("must fail on the code as it is"),
  ]);
  expect(news(project, "fix")[0]).toContain("A typo.");
  expect(news(project, "fix")[1]).toContain("also passes on the starting code");
  expect(stdout).toMatch(/W001 bugfix: complete.*delivered to trunk/s);
  expect(project.sh("git log --format=%s; git show --name-only --format=; git status --porcelain")).toBe(
    "fix: print the right word\nstart\nsrc/a.sh\ntest/a.test.sh\n M notes.txt",
  );
  expect(project.delivered()).toEqual(["right"]);
  expect(project.sh("git worktree list").split("\n")).toHaveLength(1);
  const listed = await project.json("workflow");
  expect(listed).toHaveLength(24);
  expect(listed).toContainEqual(expect.objectContaining({ name: "bugfix", mode: "markdown-phase", source: "bundled" }));
});

test("items run side by side, share a log, resolve their conflict and keep secrets out", async () => {
  const token = dummyToken();
  let waiting = 0;
  const both = Promise.withResolvers();
  const item = (name) => [bash(`echo ${name} >> .gsd-run/log.md; echo ${name} > shared.txt`), finish()];
  const project = await newProject({
    preferences,
    files: {
      "shared.txt": "old\n",
      ...flow(
        [
          {
            id: "list",
            prompt: "List {{topic}}.",
            produces: ["list.md"],
            verify: { policy: "content-heuristic", pattern: "^- " },
          },
          {
            ...{
              id: "each",
              prompt: "Do {{_iter_capture_1}}.",
              produces: ["log.md"],
              iterate: { source: "list.md", pattern: "^- (.+)$" },
            },
            verify: { policy: "shell-command", command: "test -s log.md && test {{topic}} = 'x; y'" },
          },
          { id: "sum", context_from: ["each"] },
        ],
        { params: { topic: "cats" } },
      ),
    },
    async script(request) {
      const { turn, brief, news: said } = request;
      if (stepOf(request) === "list")
        return [artifact("list.md", turn === 0 ? "nothing" : "- a\n- b\n- a\n"), finish()];
      if (stepOf(request) === "sum")
        return [turn === 0 ? write("key.txt", token) : bash("rm key.txt"), artifact("sum.md", token), finish()];
      if (said.includes("conflict markers")) return [write("shared.txt", "both\n"), finish()];
      if (++waiting === 2) both.resolve();
      await both.promise;
      return item(/Do (\w)\./.exec(brief)[1]);
    },
  });
  const { exitCode, text, data } = await inProcess(project)("workflow", "own", "topic=x; y");
  expect(exitCode, text).toBe(0);
  expect(data.workflow.steps.map(({ id, status }) => `${id} ${status}`)).toEqual([
    "list complete",
    "each expanded",
    "each--1 complete",
    "each--2 complete",
    "sum complete",
  ]);
  expect(news(project, "list")).toEqual([
    expect.stringContaining("List x; y."),
    expect.stringContaining("does not match"),
  ]);
  expect(news(project, "sum")).toEqual([
    expect.stringMatching(/log\.md:\n```\n(a\nb|b\na)\n/),
    expect.stringContaining("key.txt:1 holds"),
  ]);
  expect(project.sh("git show --name-only --format=; cat shared.txt")).toBe("shared.txt\nboth");
  expect(project.sh(`git log --all -p; cat ${data.workflow.folder}/*`)).not.toContain(token);
});

test("a gate waits for the user, takes their words back to the step, and a stuck step ends after three attempts", async () => {
  const project = await newProject({
    preferences: { ...preferences, verification_max_retries: 0 },
    files: flow(
      [
        { id: "plan", produces: ["plan.md"], verify: { policy: "prompt-verify", prompt: "Is it short?" } },
        {
          id: "stuck",
          requires: ["plan"],
          context_from: ["plan"],
          verify: { policy: "shell-command", command: "test -e fixed" },
        },
        { id: "free", requires: ["plan"] },
        { id: "after", requires: ["stuck"] },
      ],
      { changes: "none" },
    ),
    script: (request) =>
      [artifact("plan.md", "Plan."), write("fixed", "by the model"), finish()].slice(
        stepOf(request) === "plan" ? 0 : 1,
      ),
  });
  const gsd = inProcess(project);
  const waiting = await gsd("workflow", "own");
  expect(waiting).toMatchObject({
    exitCode: 10,
    stop: { command: "gsd workflow approve W001 plan", cause: expect.stringContaining("Is it short?") },
  });
  await gsd("answer", "1", "Shorter");
  expect((await gsd("resume")).exitCode).toBe(10);
  expect(news(project, "plan")[1]).toContain("Shorter");

  project.write(`${waiting.data.workflow.folder}/plan.md`, "Edited by hand.");
  const blocked = await gsd("workflow", "approve", waiting.data.workflow.run, "plan");
  expect(blocked.data.workflow.steps.map(({ status }) => status)).toEqual([
    "complete",
    "blocked",
    "complete",
    "pending",
  ]);
  expect(blocked.stop).toMatchObject({ kind: "attempts", command: "gsd workflow resume W001" });
  expect(news(project, "stuck")).toEqual(Array(3).fill(expect.stringContaining("Edited by hand.")));
  await expect(gsd("workflow", "approve", "W001", "stuck")).rejects.toThrow("A step that failed runs again");

  project.write("fixed", "by the user");
  expect((await gsd("workflow", "resume")).exitCode).toBe(0);
  expect((await gsd("workflow", "list")).json).toMatchObject([{ id: "W001", status: "complete" }]);
  expect(project.sh("git log --format=%s; git status --porcelain; cat fixed")).toBe("start\n?? fixed\nby the user");
});

test("code-review sees uncommitted work, must cite real lines, and argues with a second model for a bounded time", async () => {
  const review = (line) =>
    artifact("REVIEW.md", `## Scope\n## Findings\n### [high] It is wrong\n\`src/new.sh:${line}\``);
  const project = await newProject({
    preferences,
    script: (request) =>
      stepOf(request) === "challenge"
        ? [artifact("CHALLENGE.md", "Verdict: disputed"), finish()]
        : [review(project.model.requests.length === 1 ? 9 : 2), finish()],
  });
  project.write("src/new.sh", "one\ntwo\n");
  const { exitCode, text } = await inProcess(project)(
    "code-review",
    "--reviewer",
    "local/spare",
    "--model",
    "local/model",
  );
  expect(exitCode, text).toBe(0);
  expect(project.model.requests.map((request) => `${stepOf(request)} ${request.model}`)).toEqual([
    ...["review model", "review model", "challenge spare", "review model", "challenge spare"],
  ]);
  expect(news(project, "review").slice(1)).toEqual([
    expect.stringContaining("that file has 2 lines"),
    expect.stringContaining("Verdict: disputed"),
  ]);
  expect(text).toMatch(/It is wrong.*still objects after 2 rounds/s);
});

test("a test for old code must catch a planted bug, and the project's checks must still pass", async () => {
  const mutation = { path: "src/a.sh", find: "right", replace: "wrong" };
  const done = finish({ check: "bash test/a.test.sh", mutation });
  const project = await newProject({
    preferences,
    files: { "src/a.sh": "echo right\n", ...flow([{ id: "add", changes: "tests", proof: "mutation" }]) },
    script: replies({
      add: [
        [write("test/a.test.sh", "bash src/a.sh\n"), done],
        [write("test/a.test.sh", '[ "$(bash src/a.sh)" = right ]\n'), write("test/b.test.sh", "exit 1\n"), done],
        [bash("rm test/b.test.sh"), done],
      ],
    }),
  });
  project.write("test/a.test.sh", "mine\n");
  const gsd = inProcess(project);
  expect((await gsd("workflow", "own")).stop).toMatchObject({
    kind: "delivery",
    cause: expect.stringContaining("test/a.test.sh"),
  });
  expect(news(project, "add").slice(1)).toEqual([
    expect.stringContaining("would miss that bug"),
    expect.stringContaining("not ok 1 - test/b"),
  ]);
  expect(project.read("test/a.test.sh")).toBe("mine\n");

  project.sh("git add -A && git mv test/a.test.sh mine && git commit -qm mine");
  expect((await gsd("deliver")).exitCode).toBe(0);
  expect((await gsd("workflow", "list")).json).toMatchObject([{ status: "complete" }]);
  expect(project.model.requests).toHaveLength(3);
  expect(project.sh("git show --name-only --format=; cat src/a.sh")).toBe("test/a.test.sh\necho right");
});

test("steps that only work together are checked together, and what then fails is mended", async () => {
  const project = await newProject({
    preferences,
    files: {
      "src/a.sh": "echo a\n",
      "test/a.test.sh": "bash use.sh\n",
      "use.sh": "bash src/a.sh\n",
      ...flow([{ id: "move" }, { id: "follow", requires: ["move"] }]),
    },
    script: replies({
      move: [[bash("mv src/a.sh src/c.sh"), finish()]],
      follow: [[write("use.sh", "bash src/see.sh\n"), finish({ summary: "Rename a to c." })]],
      "+mend1": [[write("use.sh", "bash src/c.sh\n"), finish()]],
    }),
  });
  const { exitCode, text } = await inProcess(project)("workflow", "own");
  expect(exitCode, text).toBe(0);
  expect(project.model.requests.map(stepOf)).toEqual(["move", "follow", "+mend1"]);
  expect(news(project, "+mend1")[0]).toContain("not ok 1 - test/a.test.sh");
  expect(project.sh("git log -1 --format=%s; bash use.sh")).toBe("feat: rename a to c\na");
});

test("debug asks, waits and is continued by its slug; a thread keeps its file and what that replaced", async () => {
  const project = await newProject({
    preferences,
    script({ brief, turn }) {
      if (brief.includes("Workflow thread"))
        return [bash("printf '## Now\\n## Open\\n## Log\\n' >> .gsd-run/THREAD.md"), finish()];
      return turn === 0
        ? [finish({ status: "blocked", question: "Which version?" })]
        : [artifact("DEBUG.md", "# Symptom\n# Ruled out\n# Cause"), finish()];
    },
  });
  const gsd = inProcess(project);
  expect((await gsd("debug", "--diagnose", "login", "hangs")).stop.cause).toContain("Which version?");
  expect((await gsd("debug", "status", "login-hangs")).json).toMatchObject({
    status: "stopped",
    steps: [{ status: "waiting" }, {}],
  });
  await gsd("answer", "1", "The newest");
  expect((await gsd("debug", "continue", "login-hangs")).text).toContain("# Cause");
  expect(news(project, "investigate")[1]).toContain("The newest");

  project.write(".gsd/threads/my-idea/THREAD.md", "Mine\n");
  await gsd("thread", "../My idea");
  expect(project.read(".gsd/threads/my-idea/THREAD.md")).toBe("Mine\n## Now\n## Open\n## Log\n");
  expect(globSync(".gsd/workflow-runs/thread/*/.replaced/*", { cwd: project.dir }).map(project.read)).toEqual([
    "Mine\n",
  ]);
  expect((await gsd("debug")).json.map(({ slug, status }) => [slug, status])).toEqual([["login-hangs", "complete"]]);
});

test("a milestone's budget still holds when it is resumed after a workflow", async () => {
  const project = await newProject({
    files: flow([{ id: "look", changes: "none" }]),
    preferences,
    script: (request) => stepOf(request) && [finish()],
  });
  await project.auto(10, "--budget", "0.001");
  await project.gsd(0, "workflow", "own");
  expect((await project.gsd(10, "resume")).stdout).toContain("is used up");
});

test("workflows that change nothing run beside a live run and each other, and leave it alone", async () => {
  const [working, looking] = [gate(), gate()];
  const look = { id: "look", changes: "none", verify: { policy: "shell-command", command: "test -e draft.txt" } };
  const project = await newProject({
    preferences,
    files: flow([look], { params: { topic: "" }, hand_to: "plan SPEC.md" }),
    async script({ type, id }) {
      if (type === "execute-task") await working.wait();
      if (id === "W001/look") await looking.wait();
      if (type === "workflow-step")
        return id === "W002/look" ? [artifact("SPEC.md", "# More\n- More"), finish()] : [finish()];
    },
  });
  project.write("draft.txt", "mine\n");
  const auto = project.start(["auto", "spec.md"]);
  await working.reached();
  const first = project.start(["workflow", "own"]);
  await looking.reached();
  const gsd = inProcess(project);
  expect((await gsd("workflow", "list")).json).toMatchObject([{ id: "W001", status: "running" }]);
  await expect(gsd("workflow", "own")).rejects.toThrow("W001 is running already");
  await expect(gsd("start", "bugfix", "a fault")).rejects.toThrow("gsd is already running");
  await expect(gsd("workflow", "pause")).rejects.toThrow("is no workflow");
  expect((await gsd("workflow", "own", "topic=b")).stop).toMatchObject({
    cause: expect.stringContaining("specs/more.md is saved"),
    command: "gsd workflow resume W002",
  });

  first.child.kill("SIGINT");
  expect(await first).toMatchObject({ code: 11, stdout: expect.stringContaining("gsd workflow resume W001") });
  looking.open();
  expect((await gsd("workflow", "resume", "W001")).data.workflow.status).toBe("complete");
  working.open();
  exits(0, await auto);
  expect(project.delivered()).toEqual(["a"]);
  expect(project.sh("git worktree list").split("\n")).toHaveLength(1);
});
