import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { bash } from "../support/model.ts";
import { newProject, put } from "../support/project.ts";

const registry = execFileSync("npm", ["config", "get", "registry"], { encoding: "utf8" }).trim();
const { NODE_EXTRA_CA_CERTS } = process.env;

test("a Pi extension from npm is installed, gives the chat its tool, and is disabled and removed", async () => {
  const project = await newProject({
    script: () => "Hello.",
    env: { PI_OFFLINE: "", npm_config_registry: registry, NODE_EXTRA_CA_CERTS },
  });
  const tools = async () => {
    project.env.PI_OFFLINE = "1";
    await project.gsd(0, "-p", "hi", "--model", "local/model");
    project.env.PI_OFFLINE = "";
    return project.model.requests.at(-1).tools.map((tool) => tool.function.name);
  };
  await project.gsd(0, "install", "npm:@aliou/pi-processes@0.12.0");
  expect((await project.gsd(0, "list")).stdout).toContain("@aliou/pi-processes");
  const id = "@aliou/pi-processes";
  expect(await project.json("extensions", "info", id)).toMatchObject({
    version: "0.12.0",
    problems: [],
    provides: { tools: ["process"] },
  });
  expect(await tools()).toContain("process");
  await project.gsd(0, "extensions", "disable", id);
  expect(await tools()).not.toContain("process");
  await project.gsd(0, "extensions", "enable", id);
  expect(await tools()).toContain("process");
  expect((await project.gsd(0, "extensions", "update")).stdout).toContain("pinned");
  await project.gsd(0, "remove", `npm:${id}`);

  await project.gsd(0, "extensions", "install", "pi-aliases");
  expect((await project.gsd(0, "extensions", "update", "pi-aliases")).stdout).toContain("up to date");
  await project.gsd(0, "extensions", "uninstall", "pi-aliases");
  expect(await project.json("extensions")).toEqual([]);
});

test("the chat obeys shell hooks", async () => {
  const project = await newProject({ script: ({ turn }) => (turn === 0 ? [bash("touch made")] : "Done.") });
  const log = join(project.root, "events");
  const note = [{ command: `echo $GSD_HOOK_EVENT >> ${log}` }];
  const hooks = {
    ...{ SessionStart: note, Stop: note, SessionEnd: note },
    UserPromptSubmit: [{ command: "! grep -q forbidden" }],
    PreToolUse: [{ command: "echo Not here. >&2; exit 1" }],
  };
  put(join(project.home, ".gsd/agent/settings.json"), JSON.stringify({ hooks }));
  await project.gsd(0, "-p", "make it", "--model", "local/model");
  expect(project.has("made")).toBe(false);
  expect(project.model.requests.at(-1).news).toContain("refused: Not here.");
  expect(readFileSync(log, "utf8")).toBe("SessionStart\nStop\nSessionEnd\n");
  expect((await project.start(["-p", "forbidden", "--model", "local/model"])).output).toContain(
    "The UserPromptSubmit hook",
  );
  expect(project.model.requests).toHaveLength(2);
});
