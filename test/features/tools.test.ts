import { expect, test } from "vitest";
import { textOf } from "../../src/demo/chat-server.ts";
import { bash, call, done, files, write } from "../support/model.ts";
import { dummyToken, gate, isRunning, newProject, uniqueSleep, until } from "../support/project.ts";
import { load, toolNames } from "../support/tools.ts";

const subagent = (args) => call("subagent", args);
const taskOf = ({ brief }) => brief.split("\n").at(-1);
const runIdIn = (text) => /\b\w+-[0-9a-f]{6}\b/.exec(text)[0];

test("the chat starts small and under our name, and a continued chat has the tools that it loaded", async () => {
  const project = await newProject({
    script: ({ news }) => (news.endsWith("Load") ? [load("jobs", "nonsense")] : "Hello"),
  });
  await project.gsd(0, "-p", "Load");
  const [first, second] = project.model.requests;
  expect(Buffer.byteLength(first.body)).toBeLessThanOrEqual(10_000);
  expect(textOf(first.messages[0])).toMatch(/^You are gsd/);
  expect(toolNames(first)).toEqual(["read", "bash", "edit", "write", "load"]);
  expect(second.news).toMatch(/Loaded jobs: job\..*nothing named "nonsense"/s);
  await project.gsd(0, "-c", "-p", "Again");
  expect(toolNames(project.model.requests[2])).toEqual([...toolNames(first), "job"]);
});

test("after a crash a unit has its tools back and resumes its subagent, and no job outlives it", async () => {
  const [server, hold] = [uniqueSleep(), gate()];
  const project = await newProject({
    names: ["a", "b"],
    chained: true,
    cost: 1,
    script(request) {
      const { type, name, turn, news } = request;
      if (type === "subagent") return turn === 0 ? files("a") : hold.isReached ? "Wrote a." : hold.wait();
      if (name !== "a") return undefined;
      const steps = [
        () => [load("jobs", "subagents")],
        () => [
          call("job", { action: "start", command: server }),
          subagent({ agent: "worker", task: "Write a", isolated: true }),
        ],
        () => [call("job", { action: "start", command: server }), subagent({ action: "status" })],
        () => [
          call("job", { action: "start", command: "echo quick" }),
          subagent({ action: "resume", runId: runIdIn(news) }),
        ],
        () => [done()],
      ];
      return steps[turn]();
    },
  });
  const run = project.start(["auto", "spec.md"]);
  await hold.reached();
  expect(isRunning(server)).toBe(true);
  run.kill();
  await run;
  await until(() => !isRunning(server));
  await project.auto();
  expect(isRunning(server)).toBe(false);
  expect(project.delivered()).toEqual(["a", "b"]);
  const [ofA, [ofB]] = ["a", "b"].map((name) => project.model.of("execute-task", name));
  expect(ofA.at(-1).news).toMatch(/: done; .*\nWrote a\.\n\nIts changes were applied: src\/a.sh, test\/a.test.sh/);
  expect(ofA.at(-1).news).toContain("exited with code 0\nquick");
  expect(project.model.of("subagent").map(({ turn }) => turn)).toEqual([0, 1, 1]);
  expect([ofB.tools, ofB.messages[0]]).toEqual([ofA[0].tools, ofA[0].messages[0]]);
  expect(toolNames(ofA[2])).toEqual([...toolNames(ofB), "job", "subagent"]);
  expect(project.model.of("subagent")[0].body).not.toContain("subagents:");
});

test("the chat's subagents run side by side, in a chain and in the background, with no secret and no more access than they need", async () => {
  const token = dummyToken();
  let [now, most] = [0, 0];
  const crowd = gate();
  const project = await newProject({
    files: {
      "key.txt": token,
      ".gsd/agents/own.md":
        "---\nname: own\ndescription: Ours\nmodel: local/spare\ntools: Read, Grep, Edit, WebFetch\n---\nYou are ours.",
    },
    async script(request) {
      const { type, turn, news } = request;
      if (type === "subagent" && taskOf(request).startsWith("Look")) {
        most = Math.max(most, ++now);
        if (now === 4) crowd.open();
        await crowd.wait();
        now--;
      }
      if (type === "subagent" && taskOf(request) === "Read")
        return turn ? news : [bash("cat key.txt; echo :$GSD_SUBAGENT_CHILD")];
      if (type === "subagent") return `Did: ${turn ? news : taskOf(request)}`;
      const steps = [
        () => [load("subagents")],
        () => [subagent({ tasks: [1, 2, 3, 4, 5, 6].map((at) => ({ id: at, agent: "scout", task: `Look ${at}` })) })],
        () => [
          subagent({
            chain: [
              { agent: "own", task: "A $& B" },
              { agent: "scout", task: "After {previous}", model: "no/such" },
            ],
          }),
        ],
        () => [subagent({ action: "resume", runId: runIdIn(news), followUp: "And C" })],
        () => [subagent({ agent: "reviewer", task: "Read", background: true, context: "fork" })],
        () => [subagent({ action: "wait", runId: runIdIn(news) })],
        () => [
          subagent({ agent: "nobody", task: "x" }),
          subagent({ agent: "scout", task: "x", cwd: ".." }),
          subagent({}),
        ],
      ];
      return steps[turn]?.() ?? "Done";
    },
  });
  await project.gsd(0, "-p", "Delegate");
  const news = project.model.of(undefined).map((request) => request.news);
  const children = project.model.of("subagent");
  expect(most).toBe(4);
  expect(news[2].match(/Did: Look \d/g).join("")).toBe([1, 2, 3, 4, 5, 6].map((at) => `Did: Look ${at}`).join(""));
  expect(toolNames(children[0])).toEqual(["read", "search", "load"]);
  expect(toolNames(children[6])).toEqual(["read", "search", "edit", "load"]);
  expect(children[6].tools.at(-1).function.description.match(/^(web|jobs|memory|debugging):/gm)).toEqual([
    "web:",
    "debugging:",
  ]);
  expect(news[3]).toMatch(/Did: After Did: A \$& B\n\nThe model "no\/such" cannot be called/);
  expect(children.slice(6, 8).map(({ model }) => model)).toEqual(["spare", "model"]);
  expect(news[4]).toContain("Did: And C");
  expect(children[8].body).toContain("A $& B");
  expect(news[6]).toContain("[masked-secret]:1");
  expect(children[9].brief).toContain("Delegate");
  expect(news[7]).toMatch(/no subagent "nobody".*cwd must be.*exactly one of/s);
  expect(project.model.requests.some(({ body }) => body.includes(token))).toBe(false);
});

test("subagents are stopped by the unit's cap and by the run's budget", async () => {
  const project = await newProject({
    cost: 100,
    preferences: { per_unit_cost_cap_usd: 2 },
    script({ type, turn }) {
      if (type === "subagent") return [write(`note${turn}.txt`, "x")];
      const delegate = [subagent({ agent: "worker", task: "Go on for ever" })];
      return type === "execute-task" ? [[load("subagents")], delegate, delegate][turn] : undefined;
    },
  });
  expect((await project.auto(10, "--budget", "1.5")).output).toContain("budget of $1.50 is used up");
  const before = project.model.of("subagent").length;
  expect(before).toBeGreaterThan(1);
  await project.gsd(0, "resume", "--budget", "100");
  expect(project.model.of("execute-task")[3].news).toContain("have used up their $2.00");
  expect(project.model.of("subagent").length).toBeLessThan(20);
});
