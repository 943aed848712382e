import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { dummyToken, exits, newProject } from "../support/project.ts";

test("settings change one key, keep the rest of the file, and say where each value comes from", async () => {
  const own = "\ufeff---\r\n# Ours\r\nuok:\r\n  enabled: true\r\ngit:\r\n---\r\n\r\nSome prose.\r\n";
  const project = await newProject({ files: { ".gsd/PREFERENCES.md": own }, preferences: { budget_ceiling: 5 } });
  await project.gsd(0, "prefs", "git.merge_strategy", "merge");
  await project.gsd(0, "mode", "team");
  const edited = "---\n# Ours\nuok:\n  enabled: true\ngit:\n  merge_strategy: merge\nmode: team\n---\n\nSome prose.\n";
  expect((await project.gsd(1, "prefs", "budget_ceiling", "lots")).output).toMatch(
    /must be a number.*Nothing was changed/,
  );
  expect((await project.gsd(1, "prefs", "budget_celing", "3")).output).toContain("Did you mean budget_ceiling?");
  expect(project.read(".gsd/PREFERENCES.md")).toBe(edited);

  for (const words of [["language", "Brazilian", "Portuguese"], ["fast"], ["widget"], ["init"]])
    await project.gsd(0, ...words);
  const { stdout } = await project.gsd(0, "show-config");
  for (const line of [
    /budget_ceiling +5 +\S+home\/.gsd\/PREFERENCES.md:\d/,
    /merge_strategy +merge +\S+repo\/.gsd\/PREFERENCES.md:6/,
    /unique_milestone_ids +true +mode/,
    /language +Brazilian Portuguese/,
    /service_tier +priority/,
    /widget_mode +small/,
    /uok +no effect: an internal/,
  ])
    expect(stdout).toMatch(line);
});

test("keys are stored, tested and removed without being shown, and the model list is refreshed", async () => {
  const key = dummyToken();
  const server = createServer(({ url, headers }, response) => {
    const model = {
      id: "brand-new",
      name: "New",
      api: "openai-completions",
      provider: "groq",
      baseUrl: "http://127.0.0.1:1",
      reasoning: false,
      input: ["text"],
      cost: { input: 1, output: 2, cacheRead: 0, cacheWrite: 0 },
      contextWindow: 1000,
      maxTokens: 100,
    };
    if (url.startsWith("/api/models/providers/groq"))
      return response
        .writeHead(200, { "last-modified": new Date(Date.now() + 1e10).toUTCString() })
        .end(JSON.stringify([model]));
    response.writeHead(headers["x-subscription-token"] === key ? 200 : 422).end("{}");
  }).listen(0, "127.0.0.1");
  onTestFinished(() => void server.close());
  await new Promise((listening) => server.on("listening", listening));
  const origin = `http://127.0.0.1:${server.address().port}`;
  const project = await newProject({ script: () => "OK", env: { GSD_BRAVE_URL: origin, GSD_CATALOG_URL: origin } });
  exits(0, await project.start(["keys", "add", "brave"], { input: `${key}\n` }));
  const tested = await project.gsd(0, "keys", "test");
  expect([tested.stdout, tested.output.includes(key)]).toEqual([
    expect.stringMatching(/local +models.json +works\nbrave +auth.json +works/),
    false,
  ]);
  expect(exits(1, await project.start(["keys", "doctor"], { env: { BRAVE_API_KEY: dummyToken() } })).stdout).toContain(
    "BRAVE_API_KEY hides the stored key",
  );
  await project.gsd(0, "keys", "remove", "brave", "--yes");
  expect(readFileSync(join(project.home, ".gsd/agent/auth.json"), "utf8")).not.toContain(key);

  project.env.GROQ_API_KEY = dummyToken();
  await project.gsd(0, "update", "--models");
  expect((await project.gsd(0, "model", "brand")).stdout).toContain("groq/brand-new");
});

test("bash completes commands, flags and choices, and help is grouped", async () => {
  const project = await newProject();
  const completes = (line) =>
    project.sh(
      `gsd() { '${process.execPath}' '${process.cwd()}/bin/gsd.js' "$@"; }; eval "$(gsd completions bash)"; COMP_LINE='${line}' COMP_POINT=99 _gsd; echo "\${COMPREPLY[*]}"`,
    );
  expect(["gsd und", "gsd headless quick --va", "gsd dispatch --model x re", "gsd auto sp"].map(completes)).toEqual([
    "undo undo-task",
    "--validate",
    "research reassess replan",
    "",
  ]);
  expect((await project.gsd(0, "help", "settings")).stdout).toMatch(/\nSettings\n[\s\S]* {2}setup +Choose/);
  expect((await project.gsd(0, "changelog", "0.1.0")).stdout).toContain("### Added");
});

test("the chat's commands answer on standard output in print and JSON mode, with their exit code", async () => {
  const project = await newProject();
  expect((await project.gsd(0, "-p", "/gsd queue add spec.md")).stdout).toContain("Queued as M001");
  expect((await project.gsd(1, "-p", "/gsd discard M001")).stdout).toMatch(/This discards M001[\s\S]*--yes/);
  const { stdout } = await project.gsd(0, "--mode", "json", "/gsd capture the --help text is wrong");
  expect(JSON.parse(stdout.trim().split("\n").at(-1)).entry.data).toContain("Captured as 1.");
});
