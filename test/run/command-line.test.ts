import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ask, call } from "../support/model.ts";
import { dummyToken, exits, newProject, put } from "../support/project.ts";

test("bad input gets one clear error before any spending", async () => {
  const bad = {
    "empty.md": " \n",
    "titles.md": "# Only\n## Titles\n",
    "binary.md": Buffer.from([0x89, 0x50, 0, 1]),
    "huge.md": "- word\n".repeat(50_000),
    "deep.md": `${"> ".repeat(5000)}a`,
    "many.md": "- word\n".repeat(2001),
  };
  const project = await newProject({ files: bad });
  const errors = {
    "auto missing.md": "There is no file missing.md",
    "auto empty.md": "empty.md is empty",
    "auto titles.md": "no statements",
    "auto binary.md": "is not UTF-8 text",
    "auto huge.md": "limit of 256 kB",
    "auto deep.md": "too deeply",
    "auto many.md": "the limit is 2000",
    auto: "There is no work to continue",
    "atuo spec.md": "Did you mean auto?",
    "headless stauts": "Did you mean status?",
    "spec.md": "gsd auto spec.md",
    "auto spec.md --budgte 3": "Did you mean --budget?",
    "auto spec.md --jobs 0": "--jobs must be a whole number",
    "auto spec.md --model local/modle": 'Did you mean "local/model"?',
    "auto spec.md --answers spec.md": "is not JSON",
    "headless new-milestone": "needs an idea",
    "headless query": "no milestone yet",
  };
  const results = await Promise.all(Object.keys(errors).map((line) => project.start(line.split(" "))));
  expect(results.map(({ code, output }) => [code, output])).toEqual(
    Object.values(errors).map((error) => [1, expect.stringContaining(error)]),
  );
  expect(JSON.parse((await project.gsd(1, "verify", "--json")).stdout)).toMatchObject({
    status: "error",
    reason: expect.stringContaining("nothing to verify"),
  });
  project.write(".gsd/PREFERENCES.md", "---\nbudget_cieling: 5\n---\n");
  expect((await project.auto(1)).output).toMatch(/PREFERENCES.md:2: .*Did you mean "budget_ceiling"/);
  expect([project.model.requests, project.has(".git/gsd/gsd.sqlite")]).toEqual([[], false]);
});

test("a checkout that work cannot start from is refused with the command that mends it", async () => {
  const project = await newProject({ commit: false });
  expect((await project.auto(1)).output).toContain("git add -A && git commit");
  project.sh("git add -A && git commit -qm start && git switch -q --detach");
  expect((await project.auto(1)).output).toContain("git switch -c");
  put(join(project.home, ".gitconfig"), "[user]\nuseConfigOnly = true\n");
  expect((await project.auto(1)).output).toContain("git config --global user.name");
});

test("with no model it says how to get one, and a key in the environment is enough", async () => {
  const project = await newProject();
  rmSync(join(project.home, ".gsd/agent/models.json"));
  for (const args of [
    ["auto", "spec.md"],
    ["-p", "hi"],
  ])
    expect((await project.gsd(1, ...args)).output).toContain("export ANTHROPIC_API_KEY=");
  exits(0, await project.start(["doctor"], { env: { ANTHROPIC_API_KEY: "made-up" } }));
});

test("headless streams events and ends with the result", async () => {
  const project = await newProject({ cost: 2 });
  const { stdout } = await project.gsd(0, "headless", "--json", "new-milestone", "--auto", "--context", "spec.md");
  const events = stdout
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));
  const wanted = [
    "agent_start",
    "turn_start",
    "message_start",
    "message_end",
    "tool_execution_start",
    "tool_execution_end",
    "turn_end",
    "agent_end",
    "cost_update",
    "execution_complete",
  ];
  expect(events.map(({ type }) => type)).toEqual(expect.arrayContaining(wanted));
  expect(events.at(-3).message).toMatch(/^Auto-mode stopped/);
  const total = events.findLast(({ type }) => type === "cost_update").cumulativeCost;
  expect(events.at(-1)).toMatchObject({
    type: "headless_result",
    status: "success",
    exitCode: 0,
    sessionId: "M001",
    toolCalls: 5,
    events: events.length - 1,
    cost: { total: expect.closeTo(total) },
  });
  expect(await project.json("headless", "query")).toMatchObject({
    state: { phase: "complete", registry: [{ id: "M001", status: "complete" }] },
    next: { action: "stop" },
    cost: { total: expect.closeTo(total) },
  });
});

test("--events filters the stream but not the result, and text from a model cannot drive the terminal", async () => {
  const project = await newProject({
    script: ({ name }) => name && [ask("\u001b]0;title\u0007\u001b[2J\u009b31mWhy?")],
  });
  const { stdout } = await project.gsd(10, "headless", "auto", "spec.md", "--events", "cost_update");
  const events = stdout
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(events.map(({ type, status }) => status ?? type)).toEqual(["cost_update", "cost_update", "blocked"]);
  const shown = [
    stdout,
    (await project.gsd(10, "headless", "--resume", "m0")).output,
    (await project.gsd(0, "questions")).output,
  ].join("");
  expect(shown).toContain("asks: Why?");
  expect(shown).not.toMatch(/[^\P{Cc}\n]/u);
});

test("reading state loads no provider code", async () => {
  const project = await newProject();
  await project.auto();
  const counter = `let bytes = 0;
    require("module").registerHooks({ load(url, context, next) { const loaded = next(url, context); bytes += loaded.source?.length ?? 0; return loaded; } });
    process.on("exit", () => console.error("loaded", bytes));`;
  put(join(project.root, "count.cjs"), counter);
  for (const args of [["--version"], ["--help"], ["status"], ["headless", "query"], ["read", "progress"]]) {
    const { output } = exits(
      0,
      await project.start(args, { env: { NODE_OPTIONS: `--require ${project.root}/count.cjs` } }),
    );
    // Most of it is the table of commands. Pi alone has megabytes.
    expect(Number(/loaded (\d+)/.exec(output)[1])).toBeLessThan(250_000);
  }
});

test("help about logins names our commands", async () => {
  const project = await newProject();
  for (const args of [["auth"], ["auth", "--help"], ["auth", "login", "-h"]]) {
    expect(exits(0, await project.start(args)).output).toMatch(/^gsd keys /);
  }
});

test("the chat answers under our name, continues, loads the user's extensions and hides secrets", async () => {
  const secret = dummyToken();
  const script = ({ turn }) => (turn === 0 ? [call("bash", { command: "cat key.txt" })] : `Reply ${turn}`);
  const project = await newProject({ script, files: { "key.txt": secret } });
  const extension =
    'import { Type } from "typebox";\nexport default (pi: any) => pi.registerTool({ name: "mine", label: "", description: "", parameters: Type.Object({}), execute() {} });\n';
  put(join(project.home, ".gsd/agent/extensions/mine.ts"), extension);
  expect((await project.gsd(0, "-p", "hi", "--model", "local/model")).stdout).toBe("Reply 1\n");
  expect((await project.gsd(0, "--continue", "-p", "more")).stdout).toBe("Reply 2\n");
  const { tools, body } = project.model.requests.at(-1);
  expect([
    tools.some((tool) => tool.function.name === "mine"),
    body.includes(secret),
    existsSync(join(project.home, ".pi")),
  ]).toEqual([true, false, false]);
});

test("the demo builds a working tool with no key, and says that its model is scripted", async () => {
  const project = await newProject();
  const { output } = await project.gsd(0, "demo", "../demo");
  expect(output).toMatch(/scripted[\s\S]*T02 Sent back[\s\S]*4 proven[\s\S]*gsd auto spec.md/);
  expect(project.sh("cd ../demo; printf '90m a\\n1h a\\n' | node bin/timesheet.js")).toBe(" 2h 30m  a\n 2h 30m  total");
  expect([project.model.requests, (await project.gsd(0, "--version")).stdout.trim()]).toEqual([
    [],
    JSON.parse(readFileSync("package.json", "utf8")).version,
  ]);
});

test("the bundle keeps Pi's workers: images are resized and codemode runs", async () => {
  const [width, height] = [3000, 4];
  const bitmap = Buffer.alloc(54 + 3 * width * height);
  bitmap.write("BM");
  for (const [offset, value] of [
    [2, bitmap.length],
    [10, 54],
    [14, 40],
    [18, width],
    [22, height],
    [26, 1 | (24 << 16)],
  ])
    bitmap.writeUInt32LE(value, offset);
  const script = ({ turn }) =>
    turn === 0 ? [call("read", { path: "wide.bmp" }), call("codemode", { code: "return 6000 + 789" })] : "Seen";
  const project = await newProject({ script, files: { "wide.bmp": bitmap } });
  project.sh(`sed -i.old 's/"id":"model"/&,"input":["text","image"]/' ~/.gsd/agent/models.json`);
  await project.gsd(0, "-p", "look", "--model", "local/model", "--tools", "read,codemode");
  expect(project.model.requests[1].news).toMatch(/displayed at 2000x[\s\S]*6789/);
});
