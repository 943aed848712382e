import { join } from "node:path";
import { expect, test } from "vitest";
import { COMMANDS } from "../../src/commands/table/all.ts";
import { discover } from "../../src/workflow/library.ts";
import { exits, gate, newProject, put, specOf, until } from "../support/project.ts";
import { inProcess, obey, stepOf } from "../support/workflows.ts";

const WORDS = {
  "rename-symbol": ["old_name=old", "new_name=renamed"],
  "pr-review": ["7"],
  "code-review": ["--fix", "--reviewer", "local/spare"],
  import: ["spec.md"],
  "audit-fix": [],
  "eval-review": ["S01"],
  "resume-work": [],
  "profile-user": [],
  "env-audit": [],
  "map-codebase": [],
  scan: [],
};

test("in a monorepo a workflow keeps to its folder, and can be paused from another terminal", async () => {
  const held = gate();
  const project = await newProject({
    files: { "app/package.json": "{}", "app/check.sh": "true\n", "app/src/old.sh": "echo old\n" },
    async script(request) {
      if (stepOf(request) === "reproduce") await held.wait();
      return obey(request);
    },
  });
  project.dir = join(project.dir, "app");
  const run = project.start(["start", "bugfix", "it is wrong"]);
  await held.reached();
  const pausing = project.gsd(0, "workflow", "pause");
  await until(() => run.seen.output.includes("Pausing"));
  expect(await project.json("workflow", "status")).toMatchObject({
    status: "running",
    steps: [{ status: "active" }, { status: "pending" }],
  });
  held.open();
  await pausing;
  exits(10, await run);
  await project.gsd(0, "start", "resume");
  expect(project.sh("git show --name-only --format=; git status --porcelain")).toBe(
    "app/src/w001_reproduce.sh\napp/test/w001_reproduce.test.sh",
  );
});

test("every bundled workflow and prompt-driven command runs to its end", async () => {
  const project = await newProject({
    files: { "src/old.sh": "echo old\n", "README.md": "Scripts\n" },
    script: (request) => (stepOf(request) ? obey(request) : undefined),
  });
  put(join(project.root, "bin/gh"), `#!/bin/sh\necho "{\\"headRefOid\\": \\"$(git rev-parse HEAD)\\"}"\n`);
  project.env.PATH = `${join(project.root, "bin")}:${project.env.PATH}`;
  const gsd = inProcess(project, async () => "yes");
  expect((await gsd("auto", "spec.md")).exitCode).toBe(0);
  expect((await gsd("plan", "--context-text", specOf(["b"]))).exitCode).toBe(0);

  const files = discover(undefined);
  expect(files.filter(({ isCommand }) => !isCommand)).toHaveLength(24);
  for (const { name, isCommand } of files) {
    const head = project.sh("git rev-parse HEAD");
    const isAboutMilestone = /^(add-tests|validate-phase)$/.test(name);
    const words = WORDS[name] ?? [isAboutMilestone ? "M001" : "something"];
    const { exitCode, text, data } = await gsd(...(isCommand ? [] : ["workflow"]), name, ...words);
    expect(exitCode, text).toBe(0);
    expect(data.workflow, text).toMatchObject({ name, status: "complete" });
    const steps = project.model.requests.filter(({ id }) => id.startsWith(`${data.workflow.id}/`));
    expect(
      steps.map(({ turn }) => turn),
      name,
    ).toEqual(data.workflow.steps.filter(({ status }) => status === "complete").map(() => 0));
    const changes = name === "full-project" || steps.some(({ brief }) => brief.includes("is committed once"));
    expect(project.sh("git rev-parse HEAD") !== head, name).toBe(changes);
    expect(!isCommand || COMMANDS.some((command) => command.name === name)).toBe(true);
  }
  expect(project.sh("git status --porcelain -- . ':!.gsd' ':!specs'")).toBe("");
  expect(project.sh("bash check.sh")).not.toContain("not ok");
});
