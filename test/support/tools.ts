// The optional tools, driven through a scripted chat or, where no model is needed, in this process.
import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { createServer } from "node:http";
import { join, resolve } from "node:path";
import { text } from "node:stream/consumers";
import { validateToolArguments } from "@earendil-works/pi-ai";
import { onTestFinished, vi } from "vitest";
import { Toolbox } from "../../src/agent/toolbox.ts";
import { loadPreferences } from "../../src/config/preferences.ts";
import { closeWorkshop, openWorkshop } from "../../src/engine/workshop.ts";
import { Store } from "../../src/store/store.ts";
import { kitsAt } from "../../src/tools/kits.ts";
import { projectAt } from "../../src/tools/place.ts";
import { call } from "./model.ts";
import { put, temporaryFolder } from "./project.ts";

export const load = (...names) => call("load", { names });
export const toolNames = ({ tools }) => tools.map((tool) => tool.function.name);

/** Loads kits in a temporary folder. `use(tool, args)` gives the reply's text, after "ERROR " if it is one. */
export async function openKits(names, { files = {}, preferences = {}, env = {}, access = "write", runner } = {}) {
  const root = temporaryFolder();
  const cwd = join(root, "project");
  const variables = { HOME: join(root, "home"), GSD_HOME: "", GSD_CODING_AGENT_DIR: "", ...env };
  const proxies = Object.keys(process.env).filter((name) => /_proxy$/i.test(name));
  for (const name of proxies) vi.stubEnv(name, undefined);
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
  for (const [path, content] of Object.entries({ "README.md": "", ...files })) put(join(cwd, path), content);
  const project = projectAt(cwd);
  const loaded = loadPreferences(cwd);
  Object.assign(loaded.values, preferences);
  const store = new Store(project.stateDir, true);
  const workshop = await openWorkshop(project, store, loaded, "test", new AbortController().signal);
  const notices = [];
  const host = {
    ...workshop,
    cwd,
    access,
    runner,
    role: "worker",
    unit: { type: "execute-task", id: "M001/S01/T01" },
    shell: workshop.commands.open(cwd, "work"),
    notify: (notice) => notices.push(notice),
    model: () => "local/model",
  };
  const tools = new Map();
  const toolbox = new Toolbox(
    await kitsAt(host),
    async () => host,
    (tool) => tools.set(tool.name, tool),
  );
  tools.set("load", toolbox.loader());
  const close = () => toolbox.close().then(() => host.shell.close());
  onTestFinished(async () => {
    await close();
    await closeWorkshop(workshop);
    vi.unstubAllEnvs();
  });
  const kits = { cwd, root, host, tools, toolbox, notices, close, images: [] };
  kits.use = async (name, args) => {
    try {
      const tool = tools.get(name);
      const { content, isError } = await tool.execute("id", validateToolArguments(tool, { name, arguments: args }));
      kits.images = content.filter(({ type }) => type === "image");
      return (isError ? "ERROR " : "") + content[0].text;
    } catch (error) {
      return `ERROR ${error.message}`;
    }
  };
  kits.loaded = await kits.use("load", { names });
  return kits;
}

/** A server on loopback. `answer` returns a body, or `[status, headers, body]`; an object goes as JSON. */
export async function standIn(answer) {
  const requests = [];
  const server = createServer(async (incoming, response) => {
    const { pathname: path, searchParams } = new URL(incoming.url, "http://host");
    const { method, headers } = incoming;
    const request = { method, headers, path, query: Object.fromEntries(searchParams), body: await text(incoming) };
    requests.push(request);
    const given = (await answer(request)) ?? [404, {}, "Not found"];
    const [status, fields, body] = Array.isArray(given) ? given : [200, {}, given];
    const isJson = typeof body === "object" && !Buffer.isBuffer(body);
    response.writeHead(status, { "content-type": isJson ? "application/json" : "text/html", ...fields });
    response.end(isJson ? JSON.stringify(body) : body);
  });
  await new Promise((listening) => server.listen(0, "127.0.0.1", listening));
  const close = () => server.close().closeAllConnections();
  onTestFinished(close);
  const { port } = server.address();
  return { url: `http://127.0.0.1:${port}`, host: `127.0.0.1:${port}`, port, requests, close };
}

export async function freePort() {
  const { port, close } = await standIn(() => "");
  close();
  return port;
}

/** Installs real servers for the system tests, and gives their `node_modules`. The project's own TypeScript is too new for one. */
export function installed(...packages) {
  const prefix = resolve("node_modules/.cache/servers", packages[0].replace(/\W+/g, "-"));
  if (!existsSync(join(prefix, "node_modules/.package-lock.json"))) {
    execFileSync("npm", ["install", "--prefix", prefix, "--ignore-scripts", ...packages], { stdio: "pipe" });
  }
  return join(prefix, "node_modules");
}
