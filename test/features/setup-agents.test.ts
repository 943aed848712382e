import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { parse } from "smol-toml";
import { expect, test } from "vitest";
import { editPart, readPart } from "../../src/setup/install/parts.ts";
import { newProject, put } from "../support/project.ts";

const OWN =
  '# Mine\r\nmodel = "x"  # why\r\n\r\n[features]\r\nweb = true\r\n\r\n[mcp_servers.gsd-like]\r\ncommand = "y"';

test("Codex gets the server, roles and skills once, and uninstalling leaves the user's file as it was", async () => {
  const project = await newProject();
  const folder = join(project.home, ".codex");
  const read = (path) => readFileSync(join(folder, path), "utf8");
  put(join(folder, "config.toml"), OWN);
  await project.gsd(0, "setup", "codex", "--yes");
  expect(parse(read("config.toml"))).toMatchObject({
    model: "x",
    mcp_servers: { gsd: { args: [expect.any(String), "--mode", "mcp"] } },
  });
  const roles = Object.fromEntries(
    globSync("agents/*", { cwd: folder })
      .map((path) => parse(read(path)))
      .map((role) => [role.name, role]),
  );
  expect(["worker", "planner", "reviewer", "scout"].map((name) => roles[`gsd-${name}`].sandbox_mode)).toEqual([
    "workspace-write",
    "read-only",
    "read-only",
    "read-only",
  ]);
  expect(roles["gsd-worker"].developer_instructions).toMatch(/^<codex_agent_role>.*finish_task.*gsd_task_complete/s);
  expect(read("skills/gsd-discuss/SKILL.md")).toMatch(/request_user_input.*spawn_agent.*You interview a developer/s);
  expect((await project.json("setup", "codex", "--yes")).steps).toEqual([]);
  await project.gsd(0, "setup", "uninstall", "codex", "--yes");
  expect(globSync("**/*", { cwd: folder })).toEqual(["config.toml"]);
  expect(read("config.toml")).toBe(OWN);

  put(join(folder, "config.toml"), 'mcp_servers = { a = { command = "b" } }\n');
  expect((await project.gsd(1, "setup", "codex", "--yes")).output).toContain("would not be valid TOML");
  expect(globSync("**/*", { cwd: folder })).toEqual(["config.toml"]);
});

test("a project's own set-up names no path of this machine, and comes off again", async () => {
  const project = await newProject({ files: { ".mcp.json": '{"mcpServers":{"a":{"command":"b"}}}' } });
  await project.gsd(0, "setup", "claude", "--with", "codex", "--project", "--yes");
  expect(JSON.parse(project.read(".mcp.json")).mcpServers).toMatchObject({ a: {}, gsd: { command: "gsd" } });
  expect(parse(project.read(".codex/config.toml")).mcp_servers.gsd.command).toBe("gsd");
  expect(project.read(".claude/agents/gsd-reviewer.md")).toContain("tools: Read, Grep, Glob, Bash, mcp__gsd\n");
  await project.gsd(0, "setup", "uninstall", "--project", "--yes");
  expect(project.sh("git status --porcelain --ignored")).toBe("");
});

test("a TOML table goes in and comes out, whatever is written around it", () => {
  const part = { path: "config.toml", place: { kind: "table", key: ["mcp_servers", "gsd"] } };
  const value = '[mcp_servers.gsd]\ncommand = "gsd"\n\n[mcp_servers.gsd.env]\nA = "1"';
  const piece = fc.constantFrom(
    "",
    "# [mcp_servers.gsd]",
    "[mcp_servers.gsd#]\nk = 1",
    " [t#] # c\nk = [\n 1,\n]",
    "[[l]]",
  );
  const lines = (name) =>
    fc.array(piece).map((all) => all.map((one, at) => `${one.replace("#]", `${name}${at}]`)}\n`).join(""));
  const property = fc.property(lines("a"), lines("b"), fc.constantFrom("\n", "\r\n"), (before, after, eol) => {
    const [head, tail] = [before, after].map((text) => text.replaceAll("\n", eol));
    const text = editPart(part, head, () => value) + tail;
    expect(parse(text).mcp_servers.gsd.env.A).toBe("1");
    expect(readPart(part, text)).toBe(value);
    expect(editPart(part, text, () => undefined)).toBe(head + tail);
  });
  fc.assert(property, { seed: 9 });
});
