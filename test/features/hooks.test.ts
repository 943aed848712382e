import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ask, call, done, files } from "../support/model.ts";
import { newProject, put, until } from "../support/project.ts";
import { inProcess } from "../support/workflows.ts";

const settings = (project, values) => put(join(project.home, ".gsd/agent/settings.json"), JSON.stringify(values));

test("a downgrade holds for the sessions that follow, and in the next run too", async () => {
  const project = await newProject({
    cost: 1,
    preferences: {
      "sandbox.enabled": false,
      "dynamic_routing.enabled": false,
      "dynamic_routing.tier_models.light": "local/spare",
      "models.planning": "local/model",
      "models.execution": "local/model",
      budget_ceiling: 0.0001,
      budget_enforcement: "warn",
    },
    async script({ type, round }) {
      if (type !== "execute-task") return undefined;
      return round === 0 ? [ask("Which?")] : [...files("a"), done()];
    },
  });
  settings(project, { hooks: { BudgetThreshold: [{ command: `echo '{"action": "downgrade"}'` }] } });
  const gsd = inProcess(project);
  expect((await gsd("auto", "spec.md")).stop.cause).toContain("Which?");
  await gsd("answer", "1", "This");
  expect((await gsd("resume")).exitCode).toBe(0);
  const models = project.model.requests.map(({ model }) => model);
  expect([models[0], ...models.slice(-2)]).toEqual(["model", "spare", "spare"]);
});

test("a replaced brief takes its unit_type's name and model, and a hook's remediation goes to the planner", async () => {
  const project = await newProject({
    preferences: {
      "sandbox.enabled": false,
      "models.planning": "local/model",
      "models.execution": "local/model",
      "models.uat": "local/spare",
      pre_dispatch_hooks: [
        { name: "own", before: ["execute-task"], action: "replace", prompt: "Do {taskId}.", unit_type: "run-uat" },
      ],
      post_unit_hooks: [{ name: "gaps", after: ["complete-slice"], prompt: "Look.", criticality: "blocking" }],
    },
    script({ type }) {
      if (type === "run-uat") return [...files("a"), done()];
      if (type === "hook/gaps")
        return [call("submit_verdict", { verdict: "needs-remediation", report: "It lacks b." })];
      return project.model.of("hook/gaps").length > 0 ? { status: 401 } : undefined;
    },
  });
  await inProcess(project)("auto", "spec.md");
  expect(project.model.of("run-uat")).toMatchObject([{ model: "spare", brief: expect.stringContaining("Do T01.") }]);
  expect(project.model.requests.at(-1)).toMatchObject({
    type: expect.stringContaining("plan"),
    brief: expect.stringContaining("It lacks b."),
  });
});

test("in the chat, PreCompact can veto a compaction and PostCompact follows one", async () => {
  const project = await newProject({ script: () => "Some words. ".repeat(50) });
  const [allowed, after] = [join(project.root, "allowed"), join(project.root, "after")];
  settings(project, {
    compaction: { keepRecentTokens: 1 },
    hooks: { PreCompact: [{ command: `test -e ${allowed}` }], PostCompact: [{ command: `cat > ${after}` }] },
  });
  const run = project.start(["--mode", "rpc", "--model", "local/model"], { input: null });
  const send = async (message, awaited) => {
    const from = run.seen.stdout.length;
    run.child.stdin.write(`${JSON.stringify(message)}\n`);
    await until(() => run.seen.stdout.includes(awaited, from));
    return run.seen.stdout.slice(from);
  };
  for (const message of ["One", "Two"]) await send({ type: "prompt", message }, '"agent_settled"');
  expect(await send({ type: "compact" }, '"command":"compact"')).toContain("The PreCompact hook");
  expect(existsSync(after)).toBe(false);
  put(allowed, "");
  expect(await send({ type: "compact" }, '"command":"compact"')).toContain('"success":true');
  expect(JSON.parse(readFileSync(after, "utf8"))).toMatchObject({ fromExtension: false });
});
