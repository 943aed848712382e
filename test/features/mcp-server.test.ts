import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { expect, onTestFinished, test, vi } from "vitest";
import { ask, done, files, task } from "../support/model.ts";
import { BIN, dummyToken, newProject, put, specOf, until } from "../support/project.ts";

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
    vision: "Small and plain",
    slices: [
      {
        sliceId: "S01",
        title: "All",
        goal: "Scripts that talk",
        tasks: [
          {
            taskId: "T01",
            title: "Add a",
            inputs: ["notes.txt"],
            description: "Write it.",
            verify: "bash test/a.test.sh",
            covers,
          },
        ],
      },
    ],
  });
  expect(await refused("gsd_plan_milestone", planWith([]))).toContain("C1");
  await call("gsd_plan_milestone", planWith(["C1"]));

  const brief = await call("gsd_next_unit");
  expect(brief).toMatch(/Unit: execute-task M001-\w+.S01.T01/);
  for (const kept of ["Small and plain", "Scripts that talk", "notes.txt"]) expect(brief).toContain(kept);
  expect((await json("gsd_milestone_status", M)).state).toBe("running");
  expect(await json("gsd_progress")).toMatchObject({ phase: "executing" });
  expect(await call("gsd_next_unit")).toContain("naming one shows it: M001-");
  await build("wrong");
  expect(await call("gsd_exec", { runtime: "node", script: "console.log('it' + \"'s\", 6 * 7)" })).toContain("it's 42");
  await refused("gsd_exec", { script: "echo broken; exit 3" });
  expect((await json("gsd_exec_search", { query: "IT'S 42" })).commands).toMatchObject([{ failed: false }]);
  await call("gsd_exec", { command: "true", purpose: "Warm\nup" });
  expect((await json("gsd_exec_search", { query: "warm up", runtime: "bash" })).commands).toHaveLength(1);
  expect((await json("gsd_exec_search", { runtime: "node" })).commands).toHaveLength(1);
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
  await call("gsd_reopen_milestone", { ...M, reason: "Use printf" });
  expect(project.delivered()).toEqual([]);
  await call("gsd_milestone_unpark", M);
  project.model.script = undefined;
  await project.auto();
  expect(project.model.of("execute-task").at(-1).brief).toContain("Use printf");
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
  const ids = { gsd_decision_get: "D001", gsd_requirement_get: "R001" };
  for (const { name } of tools.filter(({ name, annotations }) => annotations.readOnlyHint && !/ask_user/.test(name)))
    await call(name, { ...given, id: ids[name] });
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
  const { call, refused, json } = await connect(project);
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
  // A hold ends every session, and their units stay with their callers.
  await project.gsd(0, "queue", "add", "Another idea");
  await project.gsd(0, "park", "M002");
  await waiting("M001/S01/T01", "M001/S01/T02");
  expect((await project.json("unit", "--list")).map(({ isTaken }) => isTaken)).toEqual([true, true]);
  await call("gsd_unit_call", {
    unitId: "T01",
    tool: "write",
    input: { path: "big.txt", content: "line\n".repeat(200_000) },
  });
  run.kill();
  await run;
  await waiting();

  const settle = { ...M, sliceId: "S01", taskId: "T01", reason: "It was going in circles" };
  expect(await call("gsd_task_settle", settle)).toContain("Nothing was changed");
  expect(await call("gsd_task_settle", { ...settle, apply: true })).toContain("fresh session");
  await call("gsd_execute", { command: "resume" });
  await waiting("M001/S01/T01", "M001/S01/T02");
  expect(await call("gsd_next_unit", { unitId: "T01" })).toContain("going in circles");
  await call("gsd_task_settle", { ...settle, apply: true });
  expect((await project.json("unit", "--list")).filter(({ isTaken }) => isTaken)).toEqual([]);
  expect((await unit("t1", "bash", '{"command": "wc -l big.txt"}')).stdout).toContain("200000 big.txt");
  expect((await project.gsd(1, "unit", "T01", "bash", "ls")).output).toContain("must be JSON");
  const change = {
    ...M,
    sliceId: "S01",
    whatChanged: "Add c too",
    updatedTasks: [task("T03", "c", ["C1"], { depends: ["T01"] })],
  };
  await call("gsd_replan_slice", change);
  await until(async () => (await call("gsd_next_unit", { list: true })).includes("plan-milestone"));
  await call("gsd_replan_slice", change);
  expect((await json("gsd_roadmap")).milestones[0].slices[0].tasks.map(({ id }) => id)).toEqual(["T01", "T02", "T03"]);
  const rewrite = { ...M, sliceId: "S01", title: "Add d", verify: "bash test/d.test.sh" };
  expect(await refused("gsd_replan_task", { ...rewrite, taskId: "T01" })).toContain("has not begun");
  expect(await refused("gsd_replan_task", { ...rewrite, taskId: "T09" })).toContain("There is no task");
  await call("gsd_replan_task", { ...rewrite, taskId: "T03" });
  await until(async () => (await call("gsd_next_unit", { list: true })).includes("plan-milestone"));
  await call("gsd_replan_task", { ...rewrite, taskId: "T03" });
  expect((await json("gsd_roadmap")).milestones[0].slices[0].tasks[2]).toMatchObject({
    title: "Add d",
    covers: ["C1"],
  });
  expect((await json("gsd_cancel")).status).toBe("cancelled");
  await waiting();
});

test("a client researches and tries a slice, and a point that it puts to a person waits for that person", async () => {
  const project = await newProject({ preferences: { uat_dispatch: true } });
  const { call, refused, json } = await connect(project);
  const [MS, unitId] = [{ ...M, sliceId: "S01" }, "M001/S01/T01"];
  await call("gsd_milestone_generate_id", { spec: "spec.md" });
  await call("gsd_research_decision_save", { decision: "research" });
  await call("gsd_execute", { model: "caller" });
  expect(await call("gsd_next_unit")).toContain("Unit: research-milestone");
  expect(await refused("gsd_research_decision_save", { decision: "skip" })).toContain("has begun");
  const saved = { milestone_id: "M001", content: "Use plain bash." };
  expect(await call("gsd_summary_save", { ...saved, artifact_type: "SUMMARY" })).toContain("notes/M001-SUMMARY.md");
  expect(await call("gsd_summary_save", { ...saved, artifact_type: "RESEARCH" })).toContain("accepted");
  await call("gsd_next_unit");
  await call("gsd_plan_milestone", { ...M, slices: [{ id: "S01", tasks: [task("T01", "a", ["C1"])] }] });
  await call("gsd_next_unit");
  const findings = [{ findingId: "F1", severity: "advisory", description: "The name is unclear" }];
  await call("gsd_rework_brief_save", { ...MS, taskId: "T01", findings });
  const heard = [];
  for (const { name, args } of files("a")) heard.push(await call("gsd_unit_call", { unitId, tool: name, input: args }));
  expect(heard.join()).toContain("The name is unclear");
  await call("gsd_task_complete", { ...MS, taskId: "T01", oneLiner: "Add a", keyDecisions: ["Echo is enough"] });

  expect(await call("gsd_next_unit")).toContain("Unit: run-uat");
  expect(await call("gsd_uat_exec", { ...MS, checkId: "C1", script: "bash src/a.sh | tr a Z" })).toContain("Z");
  const tried = (result) => ({ ...MS, checks: [{ id: "C1", description: "Prints a", result }] });
  expect(await refused("gsd_uat_result_save", tried("FAIL"))).toContain("findings");
  await call("gsd_uat_result_save", tried("PASS"));
  const point = { ...M, focusedPrompt: "Is the output pleasant?", recommendedDisposition: "accepted" };
  for (const _ of [1, 2]) await call("gsd_prepare_milestone_subjective_uat", point);
  await call("gsd_next_unit");
  const criteria = [{ id: "C1", met: true, evidence: "Ran it." }];
  await refused("gsd_validate_milestone", { ...M, criteria, verdict: "needs-remediation" });
  await call("gsd_validate_milestone", { ...M, criteria, verdict: "pass" });
  expect((await json("gsd_result", { wait: 50 })).status).toBe("blocked");
  expect((await json("gsd_doctor", { scope: "M001" })).stops).toMatchObject([{ kind: "question" }]);
  expect(await refused("gsd_resolve_blocker", { response: "accept" })).toContain("a person's judgement");
  await refused("gsd_complete_milestone", M);
  expect(project.delivered()).toEqual([]);

  await project.gsd(0, "uat-answer", "accept");
  await call("gsd_complete_milestone", { ...M, verificationPassed: true, followUps: "Add colour" });
  expect(project.delivered()).toEqual(["a"]);
  expect(project.read(".gsd/notes/M001-SUMMARY.md")).toBe("followUps: Add colour\n");
  expect(project.read(".gsd/KNOWLEDGE.md")).toContain("Echo is enough");
  const { journal } = await json("gsd_journal_query", { rule: "run-uat" });
  expect(new Set(journal.map((entry) => entry.unitId))).toEqual(new Set(["M001/S01"]));
  expect((await json("gsd_journal_query", { flowId: journal[0].flowId })).journal).toEqual(journal);
});

test("a client orders the queue, sorts captures and retries blocked work, and cannot close what is not delivered", async () => {
  const project = await newProject({
    files: { "b.md": specOf(["b"]), "c.md": specOf(["c"]) },
    preferences: { token_profile: "quality", verification_max_retries: 0 },
    script: ({ type }) => (type === "execute-task" ? [...files("c", "wrong"), done()] : undefined),
  });
  const { call, refused, json } = await connect(project);
  expect(await call("gsd_generate_milestone_id")).toContain("M001");
  for (const spec of ["spec.md", "b.md", "c.md"]) await call("gsd_milestone_generate_id", { spec });
  await refused("gsd_milestone_reorder", { order: ["M003", "M009"] });
  await call("gsd_milestone_reorder", { order: ["m3", "M002"] });
  await call("gsd_milestone_set_dependencies", { ...M, dependsOn: ["M002"] });
  expect(await refused("gsd_milestone_set_dependencies", { milestoneId: "M002", dependsOn: "M001" })).toContain(
    "itself",
  );
  expect((await project.json("queue")).queue.map(({ id, waitsFor }) => id + waitsFor)).toEqual([
    "M003",
    "M002",
    "M001M002",
  ]);
  await call("gsd_research_decision_save", { decision: "skip" });
  await project.gsd(10, "auto");
  expect(project.model.of("research-milestone")).toEqual([]);

  const repair = { recoveryActionId: "M003/S01/T01", repairSummary: "Mended the disk", evidence: { free: "9 GB" } };
  await call("gsd_task_recovery_resume", repair);
  expect(await refused("gsd_task_recovery_resume", repair)).toContain("Nothing in");
  const findings = [{ severity: "blocking", description: "It prints wrong", verificationCommands: ["bash src/c.sh"] }];
  const rework = { milestoneId: "M003", sliceId: "S01", taskId: "T01", findings };
  expect(await call("gsd_rework_brief_save", rework)).toContain("the planner will revise");
  await call("gsd_milestone_park", { milestoneId: "M003" });

  for (const thought of ["Add q", "Dark mode"]) await project.gsd(0, "capture", thought);
  await call("gsd_capture_resolve", { captureId: "1", classification: "quick-task", rationale: "Small" });
  await call("gsd_capture_resolve", { captureId: 2, classification: "defer", resolution: "Later" });
  expect(await refused("gsd_capture_resolve", { captureId: "2", classification: "note" })).toContain("sorted already");
  expect((await project.json("backlog")).notes).toMatchObject([{ text: "Dark mode" }]);
  expect((await json("gsd_captures", { filter: "actionable" })).notes).toMatchObject([{ id: 1 }]);
  expect(await refused("gsd_capture_complete", { captureId: "1", outcome: "Did it" })).toContain("Q001 is open");
  project.model.script = () => [...files("q"), done({ check: "bash test/q.test.sh" })];
  await refused("gsd_prepare_milestone_subjective_uat", { milestoneId: "Q001", focusedPrompt: "Nice?" });
  await project.gsd(0, "quick", "Add q");
  // The last connection to close would empty the log by itself.
  const other = new DatabaseSync(join(project.dir, ".git/gsd/gsd.sqlite"));
  onTestFinished(() => other.close());
  other.exec("SELECT count(*) FROM notes");
  await call("gsd_capture_complete", { captureId: "1", outcome: "Added" });
  expect((await json("gsd_captures", { filter: "actionable" })).notes).toEqual([]);
  await call("gsd_checkpoint_db");
  expect(project.sh("wc -c < .git/gsd/gsd.sqlite-wal").trim()).toBe("0");
});

test("the filters of decisions, requirements, memories and the graph select what they name", async () => {
  const project = await newProject({ files: { ".gsd/REQUIREMENTS.md": "# Requirements\r\n" } });
  const { call, refused, json } = await connect(project);
  const ids = async (name, args) =>
    Object.values(await json(name, args))[0]
      .map(({ id }) => id)
      .sort()
      .join();
  await call("gsd_decision_save", { decision: "Store", choice: "Files", scope: "data", when_context: "M001/S02" });
  await call("gsd_graph", { mode: "build" });
  await call("gsd_decision_save", { decision: "New store", choice: "SQLite", supersedes: "D001", made_by: "human" });
  expect(await ids("gsd_decision_list", {})).toBe("D002");
  expect(await ids("gsd_decision_list", { includeSuperseded: true, milestoneId: "M001", scope: "Data" })).toBe("D001");
  expect(await refused("gsd_decision_get", { id: "D001" })).toContain("replaced");
  expect((await json("gsd_decision_get", { id: "d002" })).details.madeBy).toBe("human, as an agent reports");
  await call("gsd_graph", { mode: "build", snapshot: true });
  expect(await call("gsd_graph", { mode: "diff" })).toContain("+ D002");

  await call("gsd_capture_thought", {
    category: "gotcha",
    content: "The store of D002 locks",
    tags: ["Slow IO"],
    confidence: 0.6,
  });
  expect(await ids("gsd_memory_query", { query: "store" })).toBe("D002,L001");
  expect(await ids("gsd_memory_query", { query: "store", include_superseded: true })).toBe("D001,D002,L001");
  expect(await ids("gsd_memory_query", { query: "store", tag: "slow io" })).toBe("L001");
  expect(project.read(".gsd/KNOWLEDGE.md")).toContain("confidence: 0.6");
  const learnedAt = async (more?) => (await json("gsd_memory_query", { query: "locks", ...more })).memories[0].at;
  const before = await learnedAt({ reinforce_hits: true });
  expect(await learnedAt()).toBeGreaterThan(before);
  expect(await call("gsd_memory_graph", { mode: "query", memoryId: "L001" })).not.toContain("D001 (");
  expect(await call("gsd_memory_graph", { memoryId: "L001", depth: 2, rel: "related_to" })).toContain("D001 (");
  expect(await call("gsd_memory_graph", { memoryId: "L001", rel: "depends_on" })).not.toContain("D002 (");

  await call("gsd_requirement_save", { description: "Fast", class: "quality", primary_owner: "M002/S01" });
  await call("gsd_requirement_save", { description: "Dark", status: "deferred", supporting_slices: "M003/S01" });
  expect(project.read(".gsd/REQUIREMENTS.md")).not.toMatch(/[^\r]\n/);
  for (const [filter, wanted] of [
    [{ class: "quality" }, "R001"],
    [{ status: "deferred" }, "R002"],
    [{ milestoneId: "M002" }, "R001"],
    [{ milestoneId: "M003" }, "R002"],
    [{ limit: 1 }, "R001"],
  ])
    expect(await ids("gsd_requirement_list", filter)).toBe(wanted);
  expect(await refused("gsd_summary_save", { artifact_type: "REQUIREMENTS", content: "None" })).toContain(
    "did not confirm",
  );
  expect(await refused("gsd_requirement_update", { id: "R001", status: "validated" })).toContain(
    "one of active, deferred",
  );
  await refused("gsd_summary_save", { artifact_type: "SUMMARY", milestone_id: "../..", content: "x" });
  expect(await ids("gsd_requirement_list", {})).toBe("R001,R002");
});

test("a secret reaches a host's program on its standard input alone, even if that program prints it", async () => {
  const project = await newProject();
  const log = join(project.root, "log");
  // A stand-in for both programs, which fails as the file `fail` says.
  const standIn = `#!/bin/bash
value=$(cat)
echo "$(basename $0) $* <$value> $OTHER_TOKEN" >> ${log}
echo "Said: $value" >&2
! grep -qsx "$2" fail
`;
  const value = "it's $(a) secret";
  let yes = false;
  const typing = vi.fn(() => ({ text: value }));
  const person = ({ message }) => ({
    action: "accept",
    content: message.endsWith("Go on?") ? { yes } : typing(message),
  });
  const { call } = await connect(project, { person, env: { OTHER_TOKEN: "other" } });
  const collect = (destination, environment?) =>
    call("secure_env_collect", { keys: [{ key: "KEY", guidance: ["Open the dashboard"] }], destination, environment });
  for (const name of ["vercel", "convex"]) project.write(`node_modules/.bin/${name}`, standIn);
  expect(await collect("vercel")).toContain("did not agree");
  yes = true;
  expect(await collect("vercel", "preview")).toBe("Saved in vercel's preview environment: KEY.");
  expect(typing.mock.calls[0][0]).toContain("Open the dashboard");
  await collect("convex", "production");
  expect(readFileSync(log, "utf8").trimEnd().split(" \n")).toEqual([
    "vercel env ls preview <>",
    `vercel env add KEY preview --force --yes <${value}>`,
    "convex env list --prod <>",
    `convex env set KEY --prod <${value}>`,
  ]);
  project.write("fail", "set\nls\n");
  const failed = await collect("convex");
  expect(failed).toContain("did not take them: KEY");
  expect(failed).not.toContain("secret");
  expect(await collect("vercel")).toMatch(/Nothing was asked.*Said:/);
  expect(await collect("convex", "preview")).toContain("Nothing was asked");
  expect(typing).toHaveBeenCalledTimes(3);
  expect(project.has(".env")).toBe(false);
});

test("an agent cannot lift a person's hold on a milestone", async () => {
  const project = await newProject();
  await project.auto(0, "--no-deliver");
  await project.gsd(0, "verdict", "needs-attention", "--rationale", "Wait for me.");
  const { refused } = await connect(project);
  expect(await refused("gsd_resolve_blocker", { response: "yes" })).toContain("did not confirm");
  await project.auto(10);
  await project.gsd(0, "answer", "1", "yes");
  await project.auto();
  expect(project.delivered()).toEqual(["a"]);
});
