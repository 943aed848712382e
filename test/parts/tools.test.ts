// biome-ignore-all lint/suspicious/noTemplateCurlyInString: MCP settings name variables that way.
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { searchTool } from "../../src/agent/search.ts";
import { declareInPlace } from "../../src/agent/toolbox.ts";
import { mcp } from "../../src/commands/handlers/mcp.ts";
import { shellWord } from "../../src/guard/shell-words.ts";
import { kitsAt } from "../../src/tools/kits.ts";
import { applyEdits, positionOf } from "../../src/tools/lsp/edits.ts";
import { isTrusted, readServers, trustServers } from "../../src/tools/mcp/servers.ts";
import { Copy } from "../../src/tools/subagents/copy.ts";
import { parseAgent, readAgents, usableAgents } from "../../src/tools/subagents/definitions.ts";
import { dummyToken, isRunning, put, temporaryFolder, uniqueSleep, until } from "../support/project.ts";
import { freePort, openKits, standIn } from "../support/tools.ts";

const PLAIN = { "sandbox.enabled": false };
const HOME = "../home";

test("a job is waited for, tailed, reported and cancelled, and ends with its session", async () => {
  const { use, notices, close } = await openKits(["jobs"], { preferences: PLAIN });
  const job = (action, fields = {}) => use("job", { action, ...fields });
  const [stubborn, left, token] = [uniqueSleep(), uniqueSleep(), dummyToken()];
  expect(await job("start", { command: `echo one; sleep 0.1; echo Listening; ${left}`, pattern: "^listen" })).toMatch(
    /^Ready.*\none\nListening$/s,
  );
  expect(await job("tail", { id: 1, lines: 1 })).toMatch(/running for \d+s\nListening$/);
  expect(await job("wait", { timeout: 0.1 })).toContain("ERROR Gave up waiting");
  expect(await job("start", { command: "echo broken; exit 3", port: await freePort() })).toMatch(
    /^ERROR Job 2 .* code 3\nbroken/,
  );
  await job("start", { command: `sleep 0.1; echo ${token.slice(0, 9)}''${token.slice(9)} >&2` });
  await until(() => notices.length > 0);
  expect(notices).toEqual([expect.stringMatching(/^Job 3 .* exited with code 0\n\[masked-secret\]$/)]);
  await job("start", { command: `trap 'echo tidied' TERM; echo up; ${stubborn} & wait`, pattern: "up" });
  expect(await job("cancel")).toMatch(/cancelled\nup\ntidied/);
  await until(() => !isRunning(stubborn));
  expect(await job("start", { command: "true", port: (await standIn(() => "")).port })).toContain("listening on port");
  expect(await job("start", { command: "git push" })).toMatch(/^ERROR/);
  expect(await job("start", { command: "true", pattern: "(" })).toContain("Invalid regular expression");
  expect(await job("tail", { id: 9 })).toContain("no job 9");
  expect((await job("list")).split("\n")).toHaveLength(4);
  expect(isRunning(left)).toBe(true);
  await close();
  await until(() => !isRunning(left));
  expect(notices).toHaveLength(1);
});

test("a session that may only look is offered nothing that changes things, and kits can be switched off", async () => {
  const servers = {
    mcpServers: {
      local: { command: "x" },
      remote: { url: "http://127.0.0.1/" },
      off: { command: "x", enabled: false },
    },
  };
  const { host } = await openKits([], { files: { ".mcp.json": JSON.stringify(servers) }, preferences: PLAIN });
  const names = async (site) =>
    (await kitsAt({ ...host, ...site }))
      .map(({ name }) => name)
      .filter((name) => /^(web|jobs|browser|lsp|subagents|mcp:.*)$/.test(name));
  expect(await names({ access: "read" })).toEqual(["web", "subagents", "mcp:remote"]);
  expect(new Set(usableAgents({ ...host, access: "read" }).map(({ access }) => access))).toEqual(new Set(["read"]));
  expect(await names({ access: "read", bare: true })).toEqual(["web", "subagents"]);
  const preferences = { ...host.preferences, "tools.disabled": ["web", "browser", "lsp", "mcp:remote"] };
  expect(await names({ preferences, role: "subagent-scout" })).toEqual(["jobs", "mcp:local"]);
});

test("loaded tools are declared after the results of the turn that loaded them, or else at the start", () => {
  const tools = ["read", "job"].map((name) => ({ name, description: "", parameters: {} }));
  const loading = { role: "toolResult", toolName: "load", details: { kits: ["jobs"], tools: ["job"] } };
  const rest = [{ role: "toolResult", toolName: "read" }, { role: "assistant" }];
  const { first, messages } = declareInPlace(tools, [loading, ...rest, loading]);
  expect(first).toEqual([tools[0]]);
  expect(messages.map(({ role, toolsAdded }) => toolsAdded ?? role)).toEqual([
    "toolResult",
    "toolResult",
    [tools[1]],
    "assistant",
    "toolResult",
  ]);
  expect(declareInPlace(tools, rest)).toEqual({ first: tools, messages: rest });
});

const agent = (name, more = "") => `---\nname: ${name}\ndescription: About ${name}\n${more}---\nYou are ${name}.\n`;

test("subagents are read as people save them, the project's first, and planners get those that they may use", async () => {
  const files = {
    [`${HOME}/.gsd/agent/agents/mine.md`]: agent("mine", "tools: [Read, Grep]\nmodel: inherit\n"),
    [`${HOME}/.gsd/agent/agents/scout.md`]: agent("scout"),
    ".gsd/agents/scout.md": `\ufeff${agent("scout", "tools: Read, Bash\n").replaceAll("\n", "\r\n")}`,
    ".gsd/agents/fixer.md": "---\nname: fixer\ndescription: Use when: it breaks\n---\nFix.",
    ".gsd/agents/notes.md": "# Notes\n",
  };
  const { host, cwd } = await openKits([], { files, preferences: PLAIN });
  const { agents, problems } = readAgents(cwd);
  const named = Object.fromEntries(agents.map((each) => [each.name, each]));
  expect(Object.keys(named).sort().join(" ")).toBe(
    "debugger fixer mine planner researcher reviewer scout security tester worker",
  );
  expect(named).toMatchObject({
    scout: { source: "project", access: "run", system: "You are scout." },
    mine: { source: "user", access: "read", model: undefined },
    fixer: { description: "Use when: it breaks", access: "write" },
  });
  expect(problems).toEqual([expect.stringMatching(/notes.md is skipped: .*needs a name/)]);
  const planner = { ...host, role: "planner", access: "run" };
  const usable = (type) =>
    usableAgents(planner, type)
      .map(({ name, access }) => `${name}:${access}`)
      .sort()
      .join(" ");
  expect(usable("plan-milestone")).toBe("mine:read researcher:read reviewer:run scout:run security:run");
  host.preferences.planning_subagents = { "plan-slice": { allowed: ["scout", "fixer", "worker"] } };
  host.preferences.planning_subagent_registry = { fixer: { read_only_specialist: true } };
  expect(usable("refine-slice")).toBe("fixer:run scout:run");
});

test("any text is a subagent or a plain refusal", async () => {
  const line = fc.oneof(
    fc.constantFrom("---", "name: a", "description: b", "tools: {a: 1}", "- x", "name: [", "*a", "model: 3"),
    fc.string(),
  );
  await fc.assert(
    fc.property(fc.array(line), (lines) => {
      try {
        expect(parseAgent(`---\n${lines.join("\n")}\n---\n`).name).toMatch(/^\S/);
      } catch (error) {
        expect(error.message).toMatch(/^its /);
      }
    }),
  );
});

test("an isolated copy brings all of its changes back or none, and leaves the repository alone", async () => {
  const root = temporaryFolder();
  const original = join(root, "repo");
  const files = {
    "a.txt": "one\r\ntwo\r\n",
    "gone.txt": "x",
    ".gitignore": "ignored\n",
    ignored: "",
    ".env": "A=b",
    "node_modules/m/i.js": "",
  };
  for (const [path, content] of Object.entries(files)) put(join(original, path), content);
  const sh = (cwd, command) =>
    execFileSync("bash", ["-c", command], { cwd, env: { PATH: process.env.PATH, HOME: root }, encoding: "utf8" });
  sh(original, "git init -q -b main && git config core.autocrlf input && git add a.txt 2>/dev/null");
  const repository = sh(original, "find .git -type f | sort | xargs cksum");
  const [first, second] = ["1", "2"].map((name) => new Copy(original, join(root, name)));
  await Promise.all([first.make(), second.make()]);
  expect(["ignored", ".env", "node_modules/m/i.js"].map((path) => existsSync(join(first.folder, path)))).toEqual([
    false,
    false,
    true,
  ]);
  sh(first.folder, String.raw`printf '1\r\ntwo\r\n' >a.txt; rm gone.txt; printf '\0\1' >'é b.bin'; chmod +x 'é b.bin'`);
  sh(second.folder, "echo other >a.txt; echo new >new.txt");
  await first.make();
  expect(await first.handBack()).toEqual({ files: ["a.txt", "gone.txt", "é b.bin"] });
  expect((await second.handBack()).conflict).toContain("a.txt");
  expect(sh(original, "cat a.txt; test -x é*; LC_ALL=C ls")).toBe(
    "1\r\ntwo\r\na.txt\nignored\nnode_modules\né b.bin\n",
  );
  expect([existsSync(first.folder), existsSync(second.folder)]).toEqual([false, true]);
  expect(sh(original, "find .git -type f | sort | xargs cksum")).toBe(repository);
});

test("a server's edits land where it means them, whatever the line ends", async () => {
  const lines = fc.array(fc.array(fc.constantFrom("old", "😀", "older", "é")).map((words) => words.join(" ")));
  await fc.assert(
    fc.property(lines, fc.constantFrom("\n", "\r\n"), fc.constantFrom("", "\ufeff"), (given, end, mark) => {
      const edits = given.flatMap((text, line) =>
        [...text.matchAll(/\bold\b/g)].map(({ index }) => ({
          range: { start: { line, character: index }, end: { line, character: index + 3 } },
          newText: "newer",
        })),
      );
      const text = mark + given.join(end);
      expect(applyEdits(text, edits.reverse())).toBe(text.replace(/\bold\b/g, "newer"));
    }),
  );
  expect(positionOf("// $a\nlet x$a = o.$a;", "$a")).toEqual({ line: 1, character: 12 });
});

test("a quoted word reaches a program unchanged", async () => {
  const words = await fc.sample(fc.string({ unit: fc.constantFrom(..."'\"\\$`!*{},~ \n;a") }), 200);
  const printed = execFileSync("bash", ["-c", `printf '%s\\0' ${words.map(shellWord).join(" ")}`], {
    encoding: "utf8",
  });
  expect(printed.split("\0").slice(0, -1)).toEqual(words);
});

async function mcpIn(files) {
  const kits = await openKits([], { files, preferences: PLAIN });
  const context = { cwd: kits.cwd, signal: kits.host.signal, confirm: async (effect) => kits.notices.push(effect) };
  const run = async (action, name?) => mcp.render(await mcp.run({ action, name }, context));
  return { ...kits, run, read: (path) => readFileSync(join(kits.cwd, path), "utf8") };
}
const config = (mcpServers) => JSON.stringify({ mcpServers });

test("MCP servers are merged, checked, switched and deleted, and a project's need trust", async () => {
  const { run, read, cwd, host, notices } = await mcpIn({
    [`${HOME}/.gsd/agent/mcp.json`]: config({
      mine: { command: "bash" },
      quiet: { command: "bash" },
      asleep: { command: "bash", enabled: false },
    }),
    ".mcp.json": `\ufeff{\r\n\t"note": 1,\r\n\t"mcpServers": {"a": {"command": "no-such-program"}, "b": {"url": "http://me:pw@127.0.0.1/\${UNSET}?key=1"}}}`,
    ".gsd/mcp.json": config({ a: { command: "loses" }, quiet: { enabled: false }, asleep: { enabled: true } }),
  });
  const untrusted = () =>
    readServers(cwd)
      .servers.filter((server) => !isTrusted(server, host.store))
      .map(({ name }) => name);
  expect(untrusted()).toEqual(["asleep", "a", "b"]);
  expect(await run("status")).toMatch(
    /quiet +disabled.*\na +needs `gsd trust` +no-such-program.*http:\/\/127.0.0.1\/\$\{UNSET\} /s,
  );
  trustServers(cwd, host.store);
  expect(await run("check")).toMatch(
    /mine +ok.*\na +failed +the program no-such-program was not found.*UNSET is not set/s,
  );
  await run("disable", "a");
  expect(await run("status", "a")).toContain("disabled");
  await run("enable", "a");
  await run("enable", "quiet");
  expect(await run("status")).not.toMatch(/disabled|trust/);
  await run("disable", "asleep");
  await run("enable", "asleep");
  expect(await run("status", "asleep")).toContain("enabled");
  await run("delete", "b");
  await run("init");
  expect(notices).toEqual([expect.stringContaining("deletes the definition of b")]);
  expect(read(".mcp.json")).toMatch(/^\{\n\t"note": 1/);
  expect(Object.keys(JSON.parse(read(".mcp.json")).mcpServers)).toEqual(["a", "gsd-workflow"]);
  await expect(run("enable", "gsd-workflow")).rejects.toThrow("There are: mine, quiet, asleep, a.");
  put(join(cwd, ".mcp.json"), '{"mcpServers": {"a": hunter2');
  expect(await run("status")).toMatch(/^(?!.*hunter2).*mine +enabled.*is not valid JSON/s);
  await expect(run("init")).rejects.toThrow("not valid JSON");
});

test("servers and rules are imported from other agents once, and the user's keys stay out of the project", async () => {
  const { run, read, cwd } = await mcpIn({
    [`${HOME}/.claude.json`]: config({ "my db": { type: "stdio", command: "db", env: { DB_KEY: "k" } } }),
    [`${HOME}/.codex/config.toml`]:
      '[mcp_servers.docs]\nurl = "https://docs.example/mcp"\nbearer_token_env_var = "DOCS"\n',
    [`${HOME}/.cursor/mcp.json`]: "{oops",
    ".vscode/mcp.json":
      '// Ours\n{"servers": {"lint": {"command": "lint", "args": ["${workspaceFolder}", "${input:api-key}",]}}}',
    "opencode.json":
      '{"mcp": {"run": {"type": "local", "command": ["bun", "x"], "environment": {"A": "{env:B}"}, "enabled": false}}}',
    ".cursor/rules/style.mdc": "---\r\nglobs: src/*.ts\r\n---\r\nUse tabs.\r\n",
    ".cursorrules": "Be kind.",
    "CLAUDE.md": "Be kind.",
  });
  expect(await run("discover")).toMatch(/my-db +server.*style.mdc +rules.*mcp.json is skipped/s);
  expect(existsSync(join(cwd, ".gsd"))).toBe(false);
  await run("import");
  expect(JSON.parse(read(`${HOME}/.gsd/agent/mcp.json`)).mcpServers).toEqual({
    "my-db": { command: "db", env: { DB_KEY: "k" } },
    docs: { url: "https://docs.example/mcp", headers: { Authorization: "Bearer ${DOCS}" } },
  });
  expect(statSync(join(cwd, HOME, ".gsd/agent/mcp.json")).mode & 0o777).toBe(0o600);
  expect(JSON.parse(read(".gsd/mcp.json")).mcpServers).toEqual({
    lint: { command: "lint", args: [".", "${API_KEY}"] },
    run: { command: "bun", args: ["x"], env: { A: "${B}" }, enabled: false },
  });
  expect(await run("import")).toContain("nothing new");
  expect(read("CLAUDE.md")).toBe(
    "Be kind.\n\n## Rules from .cursor/rules/style.mdc\n\nFor these files: src/*.ts\n\nUse tabs.\n",
  );
});

test("a server with many tools costs a line for each", async () => {
  const inputSchema = { type: "object", properties: { text: { type: "string", description: "Long. ".repeat(100) } } };
  const tools = Array.from({ length: 60 }, (_, at) => ({
    name: `tool${at}`,
    description: `Does ${at}.\nAt length.`,
    inputSchema,
  }));
  const server = await standIn(({ method: verb, body }) => {
    const { id, method, params } = JSON.parse(body || "{}");
    if (id === undefined) return [verb === "POST" ? 202 : 405, {}, ""];
    const result = {
      initialize: {
        protocolVersion: params?.protocolVersion,
        capabilities: { tools: {} },
        serverInfo: { name: "big", version: "1" },
      },
      "tools/list": { tools },
      "tools/call": { content: [{ type: "text", text: `${params?.name} got ${params?.arguments?.text}` }] },
    }[method];
    return { jsonrpc: "2.0", id, result };
  });
  const files = {
    [`${HOME}/.gsd/agent/mcp.json`]: config({ big: { url: server.url, headers: { Authorization: "Bearer x" } } }),
  };
  const { loaded, use } = await openKits(["mcp:big"], { files, preferences: PLAIN });
  expect(loaded).toMatch(/^Loaded mcp:big: mcp__big__call\..*\ntool59: Does 59\.$/s);
  expect(loaded.length).toBeLessThan(1500);
  expect(await use("mcp__big__call", { tool: "tool7" })).toContain("Long. Long.");
  expect(await use("mcp__big__call", { tool: "tool7", arguments: { text: "hi" } })).toBe("tool7 got hi");
});

test("search works in a folder that is no repository, and keeps to that folder", async () => {
  const files = {
    "src/a.txt": "needle",
    ".env": "A=needle",
    ".gitignore": "out",
    "out/b.txt": "needle",
    "../c.txt": "needle",
  };
  const { cwd } = await openKits([], { files, preferences: PLAIN });
  const { run } = searchTool(cwd);
  expect(await run({ pattern: "ne+dle" })).toBe("src/a.txt:1:needle");
  expect(await run({ glob: "*.txt" })).toBe("src/a.txt");
  expect(await run({ pattern: "needle", glob: "../c.txt" })).not.toContain("needle");
});
