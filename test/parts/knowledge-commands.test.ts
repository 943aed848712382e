import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { findCommand } from "../../src/commands/table/all.ts";
import { frontMatter, newProject, put } from "../support/project.ts";

/** Runs commands in this process, and gives what they would print. */
async function open(options) {
  const project = await newProject(options);
  onTestFinished(vi.unstubAllEnvs);
  for (const name of Object.keys(process.env)) if (/^(AWS|GOOGLE|GCLOUD|GSD)_/.test(name)) vi.stubEnv(name, undefined);
  vi.stubEnv("HOME", project.home);
  const gsd = async (name, args = {}) => {
    const { run, render } = await findCommand(name).load();
    return render(await run(args, { cwd: project.dir }));
  };
  return { project, gsd };
}

test("memories are added, found and forgotten, and the graph shows what changed since it was built", async () => {
  const { project, gsd } = await open();
  await gsd("knowledge", { kind: "decision", text: ["Which", "store"], choice: "SQLite" });
  await gsd("knowledge", { kind: "lesson", text: ["D001 needs a lock"] });
  await expect(gsd("graph", { action: "diff" })).rejects.toThrow("gsd graph build");
  expect(await gsd("graphify", { action: "build" })).toMatch(/^2 nodes, 1 edge/);
  expect(await gsd("memory", { action: "query", words: ["sqlite"] })).toBe("D001  decision  Which store -> SQLite");
  await expect(gsd("memory", { action: "forget", words: ["L001", "L002"] })).rejects.toThrow("no memory L002");
  await gsd("memory", { action: "forget", words: ["l001"] });
  project.sh("sed -i.old s/SQLite/Postgres/ .gsd/DECISIONS.md");
  expect((await gsd("graph", { action: "diff" })).split("\n")).toEqual([
    "~ D001 (decision): Which store -> Postgres",
    "- L001 (lesson): D001 needs a lock",
    "- L001 mentions D001",
  ]);
});

test("the map says when it is out of date, and an update keeps a description", async () => {
  const { project, gsd } = await open({ preferences: { codebase: { exclude_patterns: ["*.md"] } } });
  await gsd("codebase", { action: "generate" });
  project.sh("sed -i.old 's/check.sh./& - Runs the tests/' .gsd/CODEBASE.md && touch new.sh");
  expect(await gsd("codebase")).toMatch(/^2 files, 1 described.*out of date/);
  await gsd("codebase", { action: "update" });
  expect(project.read(".gsd/CODEBASE.md")).toMatch(/### \(root\)\/\n- `check.sh` — Runs the tests\n- `new.sh`\n$/);
});

test("skills are suggested, installed once, hidden and shown", async () => {
  const mine = `${frontMatter({ name: "mine", description: "Mine" })}Do.\n`;
  const { project, gsd } = await open({
    files: { "package.json": '{"dependencies": {"vue": "3"}}', "x/SKILL.md": mine },
  });
  expect(await gsd("skills", { action: "suggest" })).toMatch(/^web-ui .*suggested \(vue\)/);
  await gsd("skills", { action: "install" });
  await gsd("skills", { action: "install", names: ["x"], global: true });
  await expect(gsd("skills", { action: "install", names: ["web-ui"] })).rejects.toThrow("exists already");
  expect(await gsd("skills")).toMatch(/^web-ui +project +offered.*\nmine +user +offered/);
  expect(await gsd("surface", { action: "hide", names: ["mine", "runs"] })).toMatch(
    /mine +\(hidden\)\nruns +\(hidden\)/,
  );
  expect(await gsd("surface", { action: "show", names: ["mine"] })).toMatch(/\nmine +Mine\n/);
  expect(project.read(".gsd/PREFERENCES.md")).toBe(frontMatter({ avoid_skills: ["runs"] }));
  put(join(project.home, ".gsd/agent/extensions/greet.js"), "export default () => {};");
  expect(await gsd("surface", { action: "hide", names: ["greet"] })).toMatch(/greet +\(disabled\)/);
  expect(await gsd("surface", { action: "show", names: ["greet"] })).toMatch(/greet +An extension/);
});

test("a profile is switched to only when its logins are there", async () => {
  const { project, gsd } = await open();
  await expect(gsd("profile", { name: "auto" })).rejects.toThrow("No profile has all of its logins");
  put(join(project.home, ".gsd/agent/auth.json"), '{"anthropic": {"type": "api_key", "key": "unused"}}');
  await expect(gsd("profile", { name: "balanced" })).rejects.toThrow("balanced needs ChatGPT");
  expect(await gsd("profile", { name: "auto" })).toMatch(
    /\* balanced-anthropic[\s\S]*execution +anthropic\S+ +medium +from profile/,
  );
  expect(await gsd("profile", { name: "off" })).not.toMatch(/\*|from profile/);
});
