// Needs npm's registry, for the real Codex, Claude Code and their ACP adapters.
import { execFile } from "node:child_process";
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { bash, call, describeRequest, done, files, usualReply } from "../support/model.ts";
import { dummyToken, newProject } from "../support/project.ts";
import { vendorsBin, withVendors } from "../support/vendors.ts";

const unitOf = ({ text }) => describeRequest([{ role: "user", content: text }], "");

test.each([
  ["codex/gpt-6-sol", "claude-code/sonnet"],
  ["claude-code/sonnet", "codex/scripted"],
])("%s builds a task, and %s plans and reviews it", async (execution, planning) => {
  const token = dummyToken();
  const project = await newProject({ preferences: { models: { execution, planning } }, files: { "notes.txt": token } });
  rmSync(join(project.home, ".gsd/agent/models.json"));
  const { requests } = await withVendors(project, (request) => {
    const unit = unitOf(request);
    if (unit.type !== "execute-task" || request.text.includes("expected a, got wrong")) return usualReply(unit);
    return request.turn === 0
      ? [...files("a", "wrong"), bash("cat notes.txt; git push")]
      : request.turn === 1
        ? [bash("cat notes.txt")]
        : [done()];
  });
  await project.auto();
  expect(project.delivered()).toEqual(["a"]);
  expect(await project.statuses()).toEqual(["proven"]);
  expect(requests.filter(({ body }) => body.includes(token))).toEqual([]);
  expect(
    requests.flatMap(({ toolNames }) => toolNames).filter((name) => /^(Bash|Read|exec_command)$/.test(name)),
  ).toEqual([]);
  // No request is paid for after an ending call, and each is on record as the vendor counted it.
  expect(requests).toHaveLength(6);
  const { attempts } = await project.json("history");
  expect(attempts.map(({ model, input, output, turns }) => [model, input, output, turns])).toEqual([
    [planning, 1000, 100, 1],
    [execution, 4000, 400, 8],
    [planning, 1000, 100, 1],
  ]);
});

test.each(["codex/scripted", "claude-code/sonnet"])(
  "a provider's refusal of %s stops the run, and costs no attempt",
  async (model) => {
    const project = await newProject();
    await withVendors(project, () => ({ status: 404 }));
    expect((await project.auto(1, "--model", model)).output).toContain(`${model} cannot work`);
    expect((await project.json("history")).attempts.filter(({ outcome }) => outcome)).toEqual([]);
  },
);

/** Runs one of the vendors' own programs in the project. */
async function vendor(project, program, ...args) {
  const running = promisify(execFile)(program, args, { cwd: project.dir, env: project.env });
  running.child.stdin.end();
  const { stdout, stderr } = await running;
  return stdout + stderr;
}

test("Codex takes what set-up writes, lists our tools, skills and roles, and does a milestone as the caller", async () => {
  const project = await newProject();
  const [M, unitId] = [{ milestoneId: "M001" }, "M001/S01/T01"];
  const steps = [
    () => call("gsd_execute", { command: "auto spec.md", model: "caller" }),
    () => call("gsd_next_unit", {}),
    (unit) => call("gsd_plan_milestone", { ...M, ...usualReply(unit)[0].args }),
    () => call("gsd_next_unit", {}),
    ...files("a").map(
      ({ name, args }) =>
        () =>
          call("gsd_unit_call", { unitId, tool: name, input: args }),
    ),
    () => call("gsd_task_complete", { ...M, sliceId: "S01", taskId: "T01", status: "done", summary: "Add a" }),
    () => call("gsd_next_unit", {}),
    (unit) => call("gsd_validate_milestone", { ...M, ...usualReply(unit)[0].args }),
    () => call("gsd_result", { wait: 50 }),
  ];
  const { requests, config } = await withVendors(project, ({ turn, news }) =>
    steps[turn] ? [steps[turn](unitOf({ text: news }))] : "Built.",
  );
  await project.gsd(0, "setup", "codex", "--yes");
  // With nobody at the terminal, it must wait for the server and ask no approvals.
  const unattended = ["required=true", 'default_tools_approval_mode="approve"'].map(
    (key) => `--config=mcp_servers.gsd.${key}`,
  );
  const output = await vendor(project, "codex", "exec", ...unattended, "$gsd-build spec.md");
  expect(project.delivered(), output).toEqual(["a"]);
  expect(output).not.toMatch(/malformed|invalid|ignoring/i);
  expect(requests[0].toolNames).toEqual(expect.arrayContaining(["gsd_status", "secure_env_collect"]));
  expect(requests[0].text).toContain("<codex_skill_adapter>");
  expect(JSON.stringify(requests[0].tools)).toMatch(/agent_type.*gsd-reviewer/);

  await vendor(project, "codex", "mcp", "add", "other", "--", "true");
  await project.gsd(0, "setup", "uninstall", "codex", "--yes");
  const left = readFileSync(join(project.home, ".codex/config.toml"), "utf8");
  expect(left).toContain(config);
  expect(left).toContain("[mcp_servers.other]");
  expect(left).not.toContain("mcp_servers.gsd");
});

test("Claude Code takes what set-up writes, and calls our tools", async () => {
  const project = await newProject();
  const name = "mcp__gsd__gsd_progress";
  const { requests } = await withVendors(project, async ({ turn, toolNames, news }) => {
    if (turn > 30 || news.includes("pre-planning")) return "Seen.";
    // It starts before its servers have connected, and loads their tools on demand.
    if (toolNames.includes(name)) return [call(name, {})];
    await sleep(1000);
    return [call("ToolSearch", { query: `select:${name}`, max_results: 1 })];
  });
  await project.gsd(0, "setup", "claude", "--yes");
  const claude = join(vendorsBin(), `../@anthropic-ai/claude-agent-sdk-${process.platform}-${process.arch}/claude`);
  await vendor(project, claude, "--allowedTools=mcp__gsd", "--permission-mode=default", "-p", "/gsd-build spec.md");
  expect(requests[0].text).toContain("The skill's arguments: spec.md");
  expect(requests[0].body).toContain("Reviews a gsd milestone");
  expect(requests.at(-1).news).toContain("pre-planning");
});
