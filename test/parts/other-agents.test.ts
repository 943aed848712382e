import { afterEach, expect, test, vi } from "vitest";
import { acpAgent, environmentOf } from "../../src/agent/outside/agents.ts";
import { readServers } from "../../src/tools/mcp/servers.ts";
import { asReport } from "../../src/ui/mcp/old-forms.ts";
import { admit } from "../../src/ui/mcp/reach.ts";
import { newProject } from "../support/project.ts";

afterEach(() => vi.unstubAllEnvs());

async function fateOf(line) {
  const person = vi.fn(async () => undefined);
  return admit(line.split(" "), person, ".").then(
    () => "runs",
    ({ message }) =>
      person.mock.calls.length > 0 ? "asks" : message.startsWith("Only a person") ? "refused" : message,
  );
}

const LINES = {
  refused:
    "slot run -- true, worker, start bugfix x --no-gates, debug x --no-gates, execute-phase --fleet=off, undo --yes",
  asks: `cleanup --apply, memory forget D001, secret-sweep --apply, wt clean, workspace merge x, backlog remove 1, mode solo,
    model x, profile off, fast, rate reset, language French, skills install, surface hide x, retry T01 --check true, todo, lanes reap --apply`,
  runs: "cleanup, memory query forget, wt, mode, fast status, help auto, show-config --all, retry T01, todo --dry-run, auto spec.md",
};

test.each(Object.entries(LINES))("what an MCP client's model sends: %s", async (fate, lines) => {
  for (const line of lines.split(/,\s+/)) expect([line, await fateOf(line)]).toEqual([line, fate]);
});

test("an outside agent gets its own keys and those that the user passes, and no others", () => {
  const keys = ["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "AWS_SECRET_ACCESS_KEY", "MINE_TOKEN", "GSD_FLEET_URL"];
  for (const key of keys) vi.stubEnv(key, "dummy");
  vi.stubEnv("CLAUDE_CODE_USE_BEDROCK", undefined);
  const acp_agents = { mine: { command: ["mine"], pass_env: ["MINE_*"] } };
  const envOf = (name) => environmentOf(acpAgent(name, { acp_agents }), { command: "x", args: [] });
  const keysOf = (name) => keys.filter((key) => key in envOf(name));
  expect(["claude-code", "codex", "mine"].map(keysOf)).toEqual([
    ["ANTHROPIC_API_KEY"],
    ["OPENAI_API_KEY"],
    ["MINE_TOKEN"],
  ]);
  // A worktree's own programs are the model's to write, so they must not come first.
  expect(envOf("codex").PATH).toBe(process.env.PATH);
  vi.stubEnv("CLAUDE_CODE_USE_BEDROCK", "1");
  expect(keysOf("claude-code")).toContain("AWS_SECRET_ACCESS_KEY");
});

test("gsd does not load the server that its set-up registers for Claude Code", async () => {
  const project = await newProject();
  vi.stubEnv("GSD_HOME", `${project.home}/.gsd`);
  project.write(".mcp.json", JSON.stringify({ mcpServers: { gsd: { command: "gsd" }, other: { command: "other" } } }));
  expect(readServers(project.dir).servers.map(({ name }) => name)).toEqual(["other"]);
});

test("GSD 2's report keeps its question and its trade-offs, and loses its claims of verification", () => {
  const options = [
    { id: "A", label: "UTC", tradeoffs: "Plain" },
    { id: "B", label: "Local" },
  ];
  const escalation = { question: "Which zone?", options, recommendation: "A", recommendationRationale: "Logs use it." };
  expect(asReport({ oneLiner: "Unsure", verification: "All pass", knownIssues: "None", escalation })).toEqual({
    status: "blocked",
    summary: "Unsure",
    question: "Which zone?\nLogs use it.",
    options: ["UTC (recommended) - Plain", "Local"],
    knownIssues: "None",
  });
  expect(asReport({ oneLiner: "No such API", blockerDiscovered: true })).toMatchObject({ replan: "No such API" });
});
