// biome-ignore-all lint/suspicious/noTemplateCurlyInString: MCP settings name variables that way.
// Needs npm's registry, for the protocol's reference servers, and bubblewrap.
import { spawn } from "node:child_process";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { call } from "../support/model.ts";
import { newProject, until } from "../support/project.ts";
import { freePort, installed, load, openKits, standIn, toolNames } from "../support/tools.ts";

const bin = join(
  installed("@modelcontextprotocol/server-everything@2026.8.31", "@modelcontextprotocol/server-filesystem@2026.8.31"),
  ".bin",
);
const EVERYTHING = { command: join(bin, "mcp-server-everything") };
const config = (mcpServers) => JSON.stringify({ mcpServers });

test("a project's server starts only once it is trusted, and then serves units and the chat", async () => {
  const steps = [[load("mcp:demo")], [call("mcp__demo__get_sum", { a: 2, b: 3 }), call("mcp__demo__get_env", {})]];
  const demo = { ...EVERYTHING, env: { DEMO_TOKEN: "${GIVEN}", COLOUR: "${UNSET:-teal}" } };
  const project = await newProject({
    files: { ".mcp.json": config({ demo }) },
    env: { GIVEN: "k3y-0f-the-d3mo-s3rver", UNRELATED: "not for servers" },
    script: ({ type, turn }) => (type === "execute-task" ? steps[turn] : type ? undefined : (steps[turn] ?? "Done")),
  });
  await project.gsd(0, "-p", "Add");
  expect(project.model.requests[1].news).toContain("gsd trust");
  expect((await project.gsd(1, "mcp", "test")).output).toContain("gsd trust");
  expect((await project.gsd(0, "trust")).output).toContain("MCP server demo");
  expect((await project.gsd(0, "mcp", "discover", "demo")).output).toMatch(/demo +connected +\d+ tools.*get-sum/s);
  await project.auto();
  await project.gsd(0, "-p", "Add");
  for (const request of [project.model.of("execute-task")[2], project.model.requests.at(-1)]) {
    expect(request.news).toMatch(/The sum of 2 and 3 is 5.*"DEMO_TOKEN": "\[masked-secret\]"/s);
    expect(request.news).toContain('"COLOUR": "teal"');
    expect(request.news).not.toContain("not for servers");
  }
  expect(toolNames(project.model.requests.at(-3))).toEqual(["read", "bash", "edit", "write", "load"]);
  project.write(".mcp.json", config({ demo: { ...demo, args: ["stdio"] } }));
  expect((await project.gsd(0, "mcp")).output).toContain("needs `gsd trust`");
});

test("a local server is in the sandbox, and one that fails says why", async () => {
  const project = await newProject({
    script: ({ turn }) =>
      [
        [load("mcp:files", "mcp:broken")],
        ["made.txt", ".git/hooks/made"].map((path) =>
          call("mcp__files__write_file", { path: join(project.dir, path), content: "x" }),
        ),
      ][turn] ?? "Done",
  });
  await project.gsd(0, "mcp", "add", "files", "--", join(bin, "mcp-server-filesystem"), ".");
  await project.gsd(0, "mcp", "add", "broken", "--", "bash", "-c", "echo no licence >&2");
  await project.gsd(0, "-p", "Write");
  expect(project.model.requests[1].news).toMatch(/Loaded mcp:files.*"broken" cannot be used.*no licence/s);
  expect([project.has("made.txt"), project.has(".git/hooks/made")]).toEqual([true, false]);
  expect(project.model.requests[2].news).toContain("read-only file system");
});

test("a server over HTTP gives images and resources, and only its read-only tools to a session that may only look", async () => {
  const port = await freePort();
  const server = spawn(EVERYTHING.command, ["streamableHttp"], { env: { PATH: process.env.PATH, PORT: port } });
  onTestFinished(() => server.kill());
  let output = "";
  server.stderr.on("data", (text) => (output += text));
  await until(() => output.includes("listening"));
  const servers = {
    remote: { url: `http://127.0.0.1:${port}/mcp`, toolExposure: { "get-env": "hidden" } },
    local: EVERYTHING,
  };
  const files = { "../home/.gsd/agent/mcp.json": config(servers) };
  const kits = await openKits(["mcp:remote", "mcp:local"], { files, access: "read" });
  expect(kits.loaded).toContain('nothing named "mcp:local"');
  const names = [...kits.tools.keys()];
  expect(names).toContain("mcp__remote__echo");
  expect(names.filter((name) => /get_env|toggle/.test(name))).toEqual([]);
  await kits.use("mcp__remote__get_tiny_image", {});
  expect(kits.images).toMatchObject([{ mimeType: "image/png" }]);
  const [uri] = (await kits.use("mcp__remote__resources", {})).split(" ");
  expect(await kits.use("mcp__remote__resources", { uri })).toMatch(/^# /);

  const rules = { mod: { blocked_servers: ["remote"] }, m: {} };
  const blocked = await openKits(["mcp:remote"], { files, preferences: { "claude_code_mcp.per_model": rules } });
  expect(blocked.loaded).toContain("keeps the MCP server");
});

test("a server of .mcp.json that wants OAuth is signed in to, and out of", async () => {
  const server = await standIn(({ method: verb, path, headers, query, body }) => {
    const { url } = server;
    if (path.startsWith("/.well-known/oauth-protected-resource"))
      return { resource: `${url}/mcp`, authorization_servers: [url] };
    if (path === "/.well-known/oauth-authorization-server") {
      const endpoints = ["authorization", "token", "registration"].map((name) => [
        `${name}_endpoint`,
        `${url}/${name}`,
      ]);
      return {
        issuer: url,
        ...Object.fromEntries(endpoints),
        response_types_supported: ["code"],
        code_challenge_methods_supported: ["S256"],
      };
    }
    if (path === "/registration") return { ...JSON.parse(body), client_id: "client" };
    if (path === "/authorization") return [302, { location: `${query.redirect_uri}?code=c&state=${query.state}` }, ""];
    if (path === "/token") return { access_token: "granted", token_type: "Bearer" };
    if (headers.authorization !== "Bearer granted") return [401, { "www-authenticate": "Bearer" }, ""];
    const { id, params } = JSON.parse(body || "{}");
    if (id === undefined) return [verb === "POST" ? 202 : 405, {}, ""];
    const serverInfo = { name: "private", version: "1" };
    return {
      jsonrpc: "2.0",
      id,
      result: { protocolVersion: params?.protocolVersion, capabilities: {}, serverInfo, tools: [] },
    };
  });
  const project = await newProject({
    files: { ".mcp.json": config({ team: { type: "http", url: `${server.url}/mcp` } }), "bin/xdg-open": "#!/bin/sh\n" },
  });
  await project.gsd(0, "trust");
  expect((await project.gsd(1, "mcp", "test")).output).toContain("gsd mcp login team");
  const login = project.start(["mcp", "login", "team", "-l", "--timeout", "60"], {
    env: { PATH: `${project.dir}/bin:${process.env.PATH}` },
  });
  await until(() => login.seen.output.includes("/authorization?"));
  await fetch(/http\S+\/authorization\S+/.exec(login.seen.output)[0]);
  expect((await login).output).toContain("Signed in");
  await project.gsd(0, "mcp", "test");
  await project.gsd(0, "mcp", "logout", "team");
  await project.gsd(1, "mcp", "test");
});
