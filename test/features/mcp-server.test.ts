import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { expect, onTestFinished, test } from "vitest";
import { ask, files, task } from "../support/model.ts";
import { BIN, dummyToken, newProject, put, until } from "../support/project.ts";

/** `person` answers elicitations. `call` gives a tool's text, and `refused` that of one which must fail. */
async function connect(project, { person, env, elicitation = { form: {} } } = {}) {
  const client = new Client({ name: "test", version: "1" }, { capabilities: person ? { elicitation } : {} });
  if (person) client.setRequestHandler(ElicitRequestSchema, ({ params }) => person(params));
  const server = {
    command: process.execPath,
    args: [BIN, "--mode", "mcp"],
    cwd: project.dir,
    env: { ...project.env, ...env },
  };
  await client.connect(new StdioClientTransport(server));
  onTestFinished(() => client.close());
  const expecting =
    (failure) =>
    async (name, args = {}) => {
      const { content, isError } = await client.callTool({ name, arguments: args });
      expect(isError, content[0].text).toBe(failure);
      return content[0].text;
    };
  const call = expecting(false);
  return { client, call, refused: expecting(true), json: async (name, args?) => JSON.parse(await call(name, args)) };
}

const M = { milestoneId: "M001" };

test("a client with no model plans, builds and reviews a milestone, and only the checks say what is done", async () => {
  const project = await newProject({ preferences: { unique_milestone_ids: true } });
  rmSync(join(project.home, ".gsd/agent/models.json"));
  const { call, refused, json } = await connect(project);
  const T = { ...M, sliceId: "S01", taskId: "T01" };
  const unitId = "M001/S01/T01";
  const build = async (prints) => {
    for (const { name, args } of files("a", prints)) await call("gsd_unit_call", { unitId, tool: name, input: args });
  };
  expect(await refused("gsd_task_complete", { ...T, oneLiner: "Done" })).toContain("No run is live");
  await call("gsd_execute", { command: "/gsd auto spec.md", model: "caller" });
  expect(await call("gsd_next_unit")).toContain("C1: ");
  const planWith = (covers) => ({
    ...M,
    slices: [
      {
        sliceId: "S01",
        title: "All",
        tasks: [{ taskId: "T01", title: "Add a", description: "Write it.", verify: "bash test/a.test.sh", covers }],
      },
    ],
  });
  expect(await refused("gsd_plan_milestone", planWith([]))).toContain("C1");
  await call("gsd_plan_milestone", planWith(["C1"]));

  expect(await call("gsd_next_unit")).toMatch(/Unit: execute-task M001-\w+.S01.T01/);
  expect(await json("gsd_progress")).toMatchObject({ phase: "executing" });
  expect(await call("gsd_next_unit")).toContain("naming one shows it: M001-");
  await build("wrong");
  expect(await call("gsd_exec", { runtime: "node", script: "console.log('it' + \"'s\", 6 * 7)" })).toContain("it's 42");
  await refused("gsd_exec", { script: "echo broken; exit 3" });
  expect((await json("gsd_exec_search", { query: "IT'S 42" })).commands).toMatchObject([{ failed: false }]);
  expect((await json("gsd_exec_search", { failing_only: true })).commands).toMatchObject([
    { command: "echo broken; exit 3" },
  ]);
  expect(await refused("gsd_task_complete", { ...T, oneLiner: "Add a", verification: "All tests pass" })).toMatch(
    /^The task is not done.*got wrong/s,
  );
  await refused("gsd_slice_complete", { ...M, sliceId: "S01" });
  await refused("gsd_complete_milestone", M);
  await build("a");
  expect(await call("gsd_complete_task", { ...T, summary: "Add a" })).toContain("accepted");

  expect(await call("gsd_next_unit")).toContain("Unit: validate-milestone M001");
  await call("gsd_validate_milestone", { ...M, criteria: [{ id: "C1", met: true, evidence: "Ran it." }] });
  expect(await json("gsd_result", { wait: 50 })).toMatchObject({
    status: "completed",
    result: expect.stringContaining("1 proven"),
  });
  expect(project.delivered()).toEqual(["a"]);
});

test("a client runs a milestone on gsd's model and passes on a question, and only a person can undo it", async () => {
  const project = await newProject({
    script: ({ type, round }) =>
      type === "execute-task" && round === 0 ? [ask("Which zone?", ["UTC", "Local"])] : undefined,
  });
  let reply = { action: "accept", content: {} };
  const { call, refused, json } = await connect(project, { person: () => reply });
  expect(await refused("gsd_execute", { command: "auto nothing.md" })).toContain("There is no file nothing.md");
  const { sessionId } = await json("gsd_execute", { projectDir: project.dir, command: "auto spec.md" });
  expect(await json("gsd_status", { sessionId, wait: 50 })).toMatchObject({
    status: "blocked",
    pendingBlocker: { method: "select", message: "Which zone?", options: ["UTC", "Local"] },
  });
  await call("gsd_resolve_blocker", { sessionId, response: "UTC" });
  expect((await json("gsd_result", { sessionId, wait: 50 })).status).toBe("completed");
  expect(project.model.of("execute-task").at(-1).news).toContain("UTC");

  for (const command of [
    "waive C1 --reason x",
    "undo --yes",
    "undo --force",
    "migrate -y",
    "prefs sandbox.enabled false",
  ]) {
    expect(await refused("gsd_execute", { command })).toContain("Only a person");
  }
  expect(await refused("gsd_milestone_reopen", M)).toContain("did not confirm");
  expect(await (await connect(project)).refused("gsd_execute", { command: "undo" })).toContain("did not confirm");
  expect(project.delivered()).toEqual(["a"]);
  reply = { action: "accept", content: { yes: true } };
  await call("gsd_milestone_reopen", M);
  expect(project.delivered()).toEqual([]);
});

test("reading loads nothing of Pi, and what is saved can be read back", async () => {
  const project = await newProject();
  await project.auto();
  const spy = join(project.root, "spy.cjs");
  const loaded = join(project.root, "loaded");
  put(
    spy,
    `const fs = require("fs"); require("module").registerHooks({ load: (url, context, next) => (fs.appendFileSync(${JSON.stringify(loaded)}, url + "\\n"), next(url, context)) })`,
  );
  const person = () => ({ action: "accept", content: { yes: true } });
  const { client, call, refused, json } = await connect(project, { person, env: { NODE_OPTIONS: `--require ${spy}` } });
  await call("gsd_decision_save", { decision: "--yes as a word", choice: "SQLite", rationale: "Small" });
  await call("gsd_capture_thought", { category: "gotcha", content: "The clock is in UTC" });
  await call("gsd_requirement_save", { description: "Starts in $1 s", why: "Speed", extra: "ignored" });
  await call("gsd_requirement_update", { id: "r1", status: "deferred", notes: "Later" });
  expect((await json("gsd_query", { query: "requirements" })).requirements).toMatch(
    /### R001 — Starts in \$1 s\n\n- Status: deferred\n.*Speed\n- Notes: Later/s,
  );
  expect(project.read(".gsd/DECISIONS.md")).toMatch(/--yes as a word.*SQLite.*agent/);
  expect((await json("gsd_memory_query", { query: "clock" })).memories).toMatchObject([{ kind: "lesson" }]);
  expect((await json("gsd_roadmap", { milestoneId: "m1" })).milestones).toMatchObject([{ status: "delivered" }]);
  for (const [filter, count] of [
    [{ category: "gotcha" }, 1],
    [{ category: "convention" }, 0],
    [{ scope: "ui" }, 0],
  ])
    expect((await json("gsd_memory_query", { query: "clock", ...filter })).memories).toHaveLength(count);
  await call("gsd_save_gate_result", { ...M, sliceId: "S01", gateId: "Q3", verdict: "flag", rationale: "No limit" });
  expect((await json("gsd_captures", { filter: "pending" })).notes[0].text).toMatch(/^M001.S01: .*Q3: flag. No limit/);
  for (const [filter, count] of [
    [{ unitId: "m1" }, 1],
    [{ unitId: "M002" }, 0],
    [{ before: "2001-01-01" }, 0],
  ])
    expect((await json("gsd_journal_query", { eventType: "gate-result", ...filter })).journal).toHaveLength(count);
  expect(await refused("gsd_journal_query", { after: "soon" })).toContain("not a time");
  await call("gsd_execute", { command: "memory forget L001" });
  expect((await json("gsd_memory_query", { query: "clock" })).memories).toEqual([]);
  const { tools } = await client.listTools();
  const given = { ...M, sliceId: "S01", query: "all" };
  for (const { name } of tools.filter(({ name, annotations }) => annotations.readOnlyHint && !/ask_user/.test(name)))
    await call(name, given);
  const modules = [...new Set(readFileSync(loaded, "utf8").match(/^file:.*/gm))].map((url) =>
    readFileSync(new URL(url), "utf8"),
  );
  expect(modules.length).toBeGreaterThan(10);
  expect(modules.filter((code) => code.includes("anthropic-messages"))).toHaveLength(0);

  expect(await refused("gsd_history", { limit: "many" })).toContain("limit must be integer");
  expect(await refused("gsd_progress", { projectDir: join(project.root, "nowhere") })).toContain("There is no folder");
  expect(await refused("gsd_stats")).toContain("Did you mean gsd_status?");
  expect((await (await connect(project, { env: { GSD_UNIT: "1" } })).client.listTools()).tools).toEqual([]);
});

test("questions and secrets go to the person, and a secret comes by a page where the client can open one", async () => {
  const project = await newProject();
  const [first, second] = [dummyToken(), dummyToken()];
  const person = async ({ url, message }) => {
    if (url) await fetch(url, { method: "POST", body: new URLSearchParams({ value: second }) });
    return {
      action: "accept",
      ...(!url && { content: message.includes("FIRST") ? { text: first } : { choice: ["Red", "Blue"] } }),
    };
  };
  const { call, json } = await connect(project, { person });
  const options = ["Red", "Green", "Blue"].map((label) => ({ label }));
  const questions = [{ id: "colours", header: "Colours", question: "Which?", options, allowMultiple: true }];
  expect(await json("ask_user_questions", { questions })).toEqual({ answers: { colours: "Red, Blue" } });
  expect(await call("secure_env_collect", { keys: [{ key: "FIRST" }] })).not.toContain(first);
  await (await connect(project, { person, elicitation: { form: {}, url: {} } })).call("secure_env_collect", {
    keys: [{ key: "SECOND" }],
  });
  expect(project.read(".env")).toBe(`FIRST=${first}\nSECOND=${second}\n`);
});

test("callers work side by side, a killed run offers its units again with their work, and the plan can be revised", async () => {
  const project = await newProject({ names: ["a", "b"] });
  const { call, json } = await connect(project);
  const waiting = (...ids) =>
    until(
      async () => String((await project.json("unit", "--list")).map(({ unitId }) => unitId).sort()) === String(ids),
      90_000,
    );
  const unit = (...words) => project.gsd(0, "unit", ...words);
  const run = project.start(["auto", "spec.md", "--model", "caller"]);
  await waiting("M001");
  const slices = [{ id: "S01", title: "All", tasks: [task("T01", "a", ["C1"]), task("T02", "b", ["C2"])] }];
  await unit("M001", "submit_plan", JSON.stringify({ slices }));
  await waiting("M001/S01/T01", "M001/S01/T02");
  const taken = await Promise.all([project.json("unit"), project.json("unit")]);
  expect(new Set(taken.map(({ cwd }) => cwd)).size).toBe(2);
  await call("gsd_unit_call", {
    unitId: "T01",
    tool: "write",
    input: { path: "big.txt", content: "line\n".repeat(200_000) },
  });
  run.kill();
  await run;
  await waiting();

  await call("gsd_execute", { command: "resume" });
  await waiting("M001/S01/T01", "M001/S01/T02");
  expect((await unit("t1", "bash", '{"command": "wc -l big.txt"}')).stdout).toContain("200000 big.txt");
  expect((await project.gsd(1, "unit", "T01", "bash", "ls")).output).toContain("must be JSON");
  const change = { ...M, sliceId: "S01", whatChanged: "Add c too", updatedTasks: [task("T03", "c", ["C1"])] };
  await call("gsd_replan_slice", change);
  await until(async () => (await call("gsd_next_unit", { list: true })).includes("plan-milestone"));
  await call("gsd_replan_slice", change);
  expect((await json("gsd_roadmap")).milestones[0].slices[0].tasks.map(({ id }) => id)).toEqual(["T01", "T02", "T03"]);
  expect((await json("gsd_cancel")).status).toBe("cancelled");
  await waiting();
});
