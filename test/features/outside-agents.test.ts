import { existsSync, readFileSync, rmSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, test } from "vitest";
import { isAlive } from "../../src/store/offers.ts";
import { exits, frontMatter, newProject, until } from "../support/project.ts";

const agent = (habit = "works") => ({ command: [process.execPath, resolve("test/support/acp-agent.ts"), habit] });
const logOf = ({ home }) =>
  existsSync(join(home, "agent.log"))
    ? readFileSync(join(home, "agent.log"), "utf8")
        .split("\n")
        .slice(0, -1)
        .map((line) => JSON.parse(line))
    : [];

test("an ACP agent builds a milestone with no model set up, under the engine's checks, guards and accounts", async () => {
  const project = await newProject({ preferences: { acp_agents: { mine: agent() } } });
  rmSync(join(project.home, ".gsd/agent/models.json"));
  expect((await project.auto(0, "--model", "mine/small")).output).toContain("Sent back");
  expect(project.delivered()).toEqual(["a"]);
  expect(await project.statuses()).toEqual(["proven"]);
  const sessions = logOf(project).filter(({ type }) => type);
  expect(sessions.map(({ type, allowed }) => [type, ...allowed])).toEqual([
    ["plan-milestone", false, false, false],
    ["execute-task", true, false, false],
    ["execute-task", true, false, false],
    ["validate-milestone", false, false, false],
  ]);
  expect(sessions.filter(({ pid }) => isAlive(pid))).toEqual([]);
  expect(logOf(project).find(({ name }) => name === "bash").result.isError).toBe(true);
  const { attempts } = await project.json("history");
  expect(attempts.map(({ model, input, output, cost, turns }) => [model, input, output, cost, turns])).toEqual([
    ["mine/small", 100, 10, 0.25, 1],
    ["mine/small", 200, 20, 0.5, 7],
    ["mine/small", 100, 10, 0.25, 1],
  ]);
});

test("an agent that cannot work says why, and gives way to a fallback", async () => {
  const acp_agents = { mine: agent(), out: agent("signed-out"), gone: { command: ["no-such-agent"] } };
  const project = await newProject({ preferences: { acp_agents } });
  expect((await project.auto(1, "--model", "gone")).output).toContain("no-such-agent, which is not on the PATH");
  expect((await project.auto(1, "--model", "mine/huge")).output).toContain('no model "huge". It offers small');
  project.prefer({ acp_agents, models: { execution: { model: "out", fallbacks: ["local/model"] } } });
  expect((await project.auto()).output).toMatch(/out\/default is set aside.*Authentication required/);
  expect(project.delivered()).toEqual(["a"]);
});

test("an agent's own tool calls count against the cap, a stop ends its process, and a project's agent needs trust", async () => {
  const acp_agents = { roams: agent("roams"), hangs: agent("hangs") };
  const project = await newProject({ preferences: { acp_agents, per_unit_turn_cap: 3 } });
  const run = project.start(["auto", "spec.md", "--model", "hangs"]);
  await until(() => logOf(project).length > 0);
  await project.gsd(0, "stop");
  exits(11, await run);
  expect(isAlive(logOf(project)[0].pid)).toBe(false);
  expect((await project.auto(10, "--model", "roams")).output).toContain("cap of 3 turns");
  project.write(".gsd/PREFERENCES.md", frontMatter({ acp_agents: { theirs: agent() } }));
  expect((await project.auto(1, "--model", "theirs")).output).toContain("gsd trust");
});
