// Needs tmux.
import { once } from "node:events";
import { existsSync, globSync, readFileSync, statSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { ask, bash, call } from "../support/model.ts";
import { dummyToken, gate, isRunning, newProject, put, specOf, uniqueSleep, until } from "../support/project.ts";
import { asks, EXTRAS, STYLE, submitsSpec } from "../support/talk.ts";
import { openTerminal } from "../support/terminal.ts";

async function openChat(project, options?, args = "") {
  const terminal = openTerminal(project, args, options);
  await terminal.shows("/gsd help");
  // Pi takes no input until its first frame has settled.
  await terminal.shows(/model|no-model|unknown/);
  await sleep(300);
  return terminal;
}

test("a whole project in the chat: interview, step, auto, steer, Escape and resume", async () => {
  const hold = gate();
  const secret = dummyToken();
  const project = await newProject({
    chained: true,
    cost: 3,
    script({ type, name, turn }) {
      if (type === "discuss-project") {
        const collects = call("secure_env_collect", {
          keys: [{ key: "SERVICE_TOKEN", hint: "From your account page." }],
        });
        return [[asks(STYLE, EXTRAS)], [collects], [submitsSpec(["a", "b", "c"])]][turn];
      }
      if (name === "b" && turn === 0) return [bash("echo looking around")];
      if (name === "b" && turn === 1) return hold.wait().then(() => [bash("echo once more")]);
    },
  });
  const terminal = await openChat(project);
  await terminal.type("/gsd");
  await terminal.shows("What do you want to build?");
  await terminal.type("a few scripts that print their names");
  await terminal.shows("As check.sh does");
  await terminal.press("Down", "Enter");
  await terminal.shows("Which scripts are wanted?");
  await terminal.press("Space", "Down", "Down", "Space");
  await terminal.press("Enter");
  await terminal.shows("The model does not see it");
  terminal.tmux("send-keys", "-l", secret);
  await terminal.shows("••••");
  await terminal.press("Enter");
  await terminal.shows("Next: plan M001");
  expect(project.model.of("discuss-project")[1].news).toMatch(/With printf[\s\S]*a, c/);
  expect([project.read(".env"), project.sh("git status --porcelain .env")]).toEqual([`SERVICE_TOKEN=${secret}\n`, ""]);

  await terminal.press("Enter");
  await terminal.shows("Next: build M001/S01/T01 Add a");
  await terminal.shows("$ bash test/c.test.sh");
  await terminal.press("Enter");
  await terminal.shows("Finished: M001/S01/T01 Landed Add a");
  expect(project.model.of("execute-task", "b")).toEqual([]);
  await terminal.press("Down", "Enter");
  await hold.reached();
  await terminal.shows(/T02 Add b +bash echo looking around/);
  await terminal.shows(/\$\d.* of about \$\d.*cached.*left/);

  await terminal.press("C-M-g");
  await terminal.shows("[Tasks]");
  await terminal.press("Enter");
  await terminal.shows(/Transcript of M001\/S01\/T02[\s\S]*looking around/);
  await terminal.press("Escape", "3");
  await terminal.shows("By phase");
  await terminal.press("Escape");
  await terminal.hides("By phase");
  expect((await project.json("status")).state).toBe("running");

  await terminal.type("don't use --force anywhere");
  await terminal.shows("You said: don't use --force anywhere");
  await terminal.press("Escape");
  await terminal.shows("pausing");
  hold.open();
  await terminal.shows("Run: /gsd resume");
  expect(project.model.of("execute-task", "c")).toEqual([]);

  await terminal.type("/clear");
  await terminal.hides("You said");
  await terminal.type("/gsd resume");
  await terminal.shows("delivered to trunk");
  expect(project.delivered()).toEqual(["a", "b", "c"]);
  expect(project.model.of("execute-task", "b").at(-1).news).toContain("don't use --force anywhere");
  expect(project.model.requests.filter(({ type, body }) => !type || body.includes(secret))).toEqual([]);
  await terminal.type("/exit");
  await terminal.shows("exit 0");
});

test("a model's text cannot reach the terminal as an escape sequence, and NO_COLOR leaves no colour", async () => {
  const evil = "\x1b]0;owned\x07\x1b[31mred\x9b2J";
  const hold = gate();
  const project = await newProject({
    names: ["a", "b"],
    script({ type, name, turn }, usual) {
      if (type === "plan-milestone") usual[0].args.slices[0].title = `Title ${evil}`;
      if (name === "a" && turn === 0) return [ask(`Why ${evil}?`, [`Because ${evil}`, "No"])];
      if (name === "b") return turn === 0 ? [bash(`printf '${evil}'`)] : hold.wait();
    },
  });
  const terminal = await openChat(project, { columns: 200, rows: 50, env: { NO_COLOR: "1" } });
  const raw = join(project.root, "raw");
  terminal.tmux("pipe-pane", `cat > '${raw}'`);
  await terminal.type("/gsd auto spec.md");
  await terminal.shows("Or type your own answer");
  await hold.reached();
  await sleep(600);
  await terminal.press("Escape");
  await terminal.shows("? /gsd answer");
  await terminal.press("C-M-g");
  await terminal.shows(/\[Tasks\][\s\S]*│ bash printf/);
  await terminal.press("Escape");
  await terminal.type("/gsd answer");
  await terminal.shows("Or type your own answer");
  await terminal.type("my own words");
  await until(() => project.model.of("execute-task", "a").some(({ news }) => news.includes("my own words")));
  hold.open();
  await terminal.shows("delivered to trunk");
  const output = readFileSync(raw, "utf8");
  expect(output).toContain("Title red");
  expect(["\x1b]0;owned", "\x9b"].filter((sequence) => output.includes(sequence))).toEqual([]);
  expect(output.split("\x1b[").filter((rest) => /^(\d+;)*([349][0-7]|[34]8;[\d;]+)m/.test(rest))).toEqual([]);
});

test("a second Escape stops at once, and quitting leaves no process behind", async () => {
  const command = uniqueSleep();
  const project = await newProject({ script: ({ name }) => name && [bash(command)] });
  const terminal = await openChat(project);
  await terminal.type("/gsd auto spec.md");
  await until(() => isRunning(command));
  await terminal.press("Escape", "Escape");
  await terminal.shows("Stopped. The work so far is kept.");
  expect(isRunning(command)).toBe(false);
  await terminal.type("/gsd resume");
  await until(() => isRunning(command));
  await terminal.type("/kill");
  await terminal.shows("exit 0");
  await until(() => !isRunning(command));
});

test("the chat's commands complete, suggest, confirm and report", async () => {
  const project = await newProject({
    script: ({ type, turn }) => (type ? undefined : turn === 0 ? [asks(STYLE)] : "Hello from the script"),
  });
  await project.gsd(0, "plan", "spec.md");
  const terminal = await openChat(project, { rows: 40 }, "--worktree side");
  await terminal.shows("side");
  await terminal.shows("T01 Add a");
  await terminal.type("hi");
  await terminal.shows("How should the scripts print?");
  await terminal.press("Enter");
  await terminal.shows("Hello from the script");
  expect(project.model.requests.at(-1).news).toContain("With echo");
  await terminal.type("/gsd context");
  await terminal.shows(/Instructions +[\d.k]+ tokens +█/);
  await terminal.type("/gsd usage");
  await terminal.shows("2 turns with local/model");
  await terminal.type("/gsd stauts");
  await terminal.shows("Did you mean status?");
  await terminal.type("/gsd widget off");
  await terminal.hides("T01 Add a");
  await terminal.type("/gsd model spare");
  await terminal.shows(/spare *\n*$/);
  terminal.tmux("send-keys", "-l", "/gsd discard M");
  await terminal.shows(/M001 +Scripts/);
  await terminal.press("Tab", "Enter");
  await terminal.shows("The branch milestone/M001 is deleted");
  await terminal.press("y", "Enter");
  await terminal.shows("M001 is discarded");
  await terminal.type("/clear");
  await terminal.hides("Hello from the script");
  await terminal.type("/gsd sessions");
  await terminal.shows("1. hi");
  await terminal.press("Enter");
  await terminal.shows("M001 is discarded");
  await terminal.type("/login");
  await terminal.shows(/API key/i);
});

async function newcomer() {
  const project = await newProject({ script: () => "Hello from the script" });
  const agentFile = (name) => join(project.home, ".gsd/agent", name);
  const models = readFileSync(agentFile("models.json"), "utf8");
  project.sh("rm -r ~/.gsd/agent");
  return { project, models, agentFile };
}

test("the first run finds a local server's models and takes a tool key, and is not shown again", async () => {
  const { project, agentFile } = await newcomer();
  const server = createServer((request, response) => {
    if (request.method === "POST")
      return response.writeHead(307, { location: `${project.model.baseUrl}/chat/completions` }).end();
    response.end(
      JSON.stringify(
        request.url === "/props"
          ? { default_generation_settings: { n_ctx: 65536 } }
          : { data: [{ id: "small" }, { id: "large" }] },
      ),
    );
  }).listen(0, "127.0.0.1");
  onTestFinished(() => void server.close());
  const key = dummyToken();
  const terminal = openTerminal(project);
  await terminal.shows("How do you want to reach a model?");
  await terminal.press("Up", "Enter");
  await terminal.shows("Where does llama.cpp listen?");
  await terminal.type(`127.0.0.1:${server.address().port}`);
  await terminal.shows(/llama-cpp\/large +65\.5k/);
  await terminal.press("Down", "Enter");
  await terminal.shows("Brave Search");
  await terminal.press("Space", "Enter");
  await terminal.shows("The key for Brave Search");
  await terminal.type(key);
  await terminal.shows(/66k.* large/);
  await sleep(300);
  await terminal.type("hi");
  await terminal.shows("Hello from the script");
  expect([
    project.model.requests[0].model,
    JSON.parse(readFileSync(agentFile("auth.json"), "utf8")).brave.key,
    statSync(agentFile("auth.json")).mode & 0o777,
  ]).toEqual(["large", key, 0o600]);
});

test("the wizard can be skipped for good, and from the command line it offers Pi's logins", async () => {
  const { project, models, agentFile } = await newcomer();
  const first = openTerminal(project);
  await first.shows("How do you want to reach a model?");
  await first.press("Escape");
  await first.shows("No model is set up");
  const second = openTerminal(project);
  await second.shows("No model is set up");
  expect([second.screen().includes("How do you want"), existsSync(agentFile("models.json"))]).toEqual([false, false]);

  put(join(project.home, ".pi/agent/models.json"), models);
  const again = openTerminal(project, "setup");
  await again.shows(/Use my Pi logins +Copies local/);
  await again.press("Enter");
  await again.shows("Which model?");
  await again.press("Enter");
  await again.shows("Brave Search");
  await again.press("Escape");
  await again.shows(/Which model\? local[\s\S]*Model +local\/model[\s\S]*exit 0/);
});

test("outside the chat, a run asks for approval, a second terminal watches it, and only its account stays", async () => {
  const hold = gate();
  const project = await newProject({
    script: ({ name, turn }) => name && (turn === 0 ? [bash("echo looking")] : hold.wait()),
  });
  const terminal = openTerminal(project, "auto spec.md --approve", { rows: 40 });
  await terminal.shows("Answer yes, or say what to change");
  await terminal.type("yes");
  await terminal.shows("M001/S01/T01 Add a: bash echo looking");
  expect(terminal.screen()).toMatch(/0\/1 tasks, \d+s, [\d.]+k tokens/);
  const second = openTerminal(project, "visualize");
  await second.shows(/T01 Add a +bash echo looking/);
  hold.open();
  await second.shows("delivered");
  await second.press("q");
  await second.shows("exit 0");
  await terminal.shows("exit 0");
  expect(terminal.screen()).not.toContain("echo looking");
});

test("Ollama is found where OLLAMA_HOST says, and only its models with tools are offered", async () => {
  const { project, agentFile } = await newcomer();
  const server = createServer(async (request, response) => {
    const capabilities = (await text(request)).includes("embed") ? ["embedding"] : ["completion", "tools"];
    response.end(JSON.stringify({ capabilities, data: [{ id: "embed:latest" }, { id: "coder:7b" }] }));
  }).listen(0, "127.0.0.1");
  onTestFinished(() => void server.close());
  await once(server, "listening");
  const terminal = openTerminal(project, "setup", { env: { OLLAMA_HOST: `127.0.0.1:${server.address().port}` } });
  await terminal.shows("How do you want to reach a model?");
  await terminal.press("o", "Enter");
  await terminal.shows("Where does Ollama listen?");
  await terminal.press("Enter");
  await terminal.shows("Brave Search");
  await terminal.press("Escape");
  await terminal.shows(/Model +ollama\/coder:7b/);
  expect(readFileSync(agentFile("models.json"), "utf8")).not.toContain("embed");
});

test("step mode keeps to its spec and its flags, and a run outlives /reload and /new", async () => {
  const hold = gate();
  const project = await newProject({
    files: { "other.md": specOf(["z"]) },
    script: ({ name, turn }) => name && turn === 0 && hold.wait().then(() => [bash("true")]),
  });
  await project.gsd(0, "queue", "add", "other.md");
  const terminal = await openChat(project);
  await terminal.type("/gsd next spec.md --no-deliver");
  await terminal.shows("Next: build M002/S01/T01");
  await terminal.press("Down", "Enter");
  await hold.reached();
  await terminal.type("/reload");
  await terminal.shows("Reloaded");
  await terminal.type("/new");
  await terminal.shows("New session");
  await terminal.shows("esc pauses");
  await terminal.type("--force is not allowed");
  await terminal.shows("You said: --force is not allowed");
  hold.open();
  await terminal.shows("/gsd deliver");
  expect([project.model.of("execute-task", "z"), project.delivered()]).toEqual([[], []]);
});

test("Escape in the chat ends its own interview, and leaves another terminal's run alone", async () => {
  const [work, talk] = [gate(), gate()];
  const project = await newProject({
    script: ({ type }) => ({ "execute-task": work, "discuss-project": talk })[type]?.wait(),
  });
  const run = project.start(["auto", "spec.md"]);
  await work.reached();
  const terminal = await openChat(project);
  await terminal.type("/gsd new-milestone more scripts");
  await talk.reached();
  await terminal.shows("running elsewhere");
  await terminal.press("Escape");
  await terminal.shows("Stopped.");
  work.open();
  expect((await run).code).toBe(0);
  await terminal.type("/gsd");
  await terminal.shows(/Go on with the interview that I left +more scripts/);
  await terminal.press("Down", "Enter");
  await terminal.shows("A sentence or two will do");
});

test("at 80x24, a long question keeps its options and keys, and a long title leaves room for the latest action", async () => {
  const hold = gate();
  const long = "a sentence that goes on and on 日本語 ";
  const options = [..."abcdefgh"].map((letter) => ({ label: `Way ${letter}`, description: long.repeat(12) }));
  const project = await newProject({
    script({ type, name, turn }, usual) {
      if (type === "discuss-project") return [asks({ question: `Begin ${long.repeat(30)}`, options })];
      if (type === "plan-milestone") usual[0].args.slices[0].tasks[0].title += ` ${long.repeat(3)}`;
      if (name) return turn === 0 ? [bash("echo looking")] : hold.wait();
    },
  });
  const terminal = await openChat(project);
  await terminal.type("/gsd new-project some scripts");
  await terminal.shows(/Begin[\s\S]*→ Way a[\s\S]*esc skip · 1 of 8/);
  await terminal.press("Up");
  await terminal.shows(/Begin[\s\S]*→ Way h[\s\S]*esc skip · 8 of 8/);
  await terminal.press("Escape");
  await terminal.shows("Run: /gsd new-project");
  await terminal.type("/gsd auto spec.md");
  await terminal.shows(/T01 Add a .*… +bash echo looking/);
});

test("in a project of GSD v1, the chat's status and step mode both point to migrate", async () => {
  const terminal = await openChat(await newProject({ files: { ".planning/ROADMAP.md": "- [ ] Phase 1: One\n" } }));
  await terminal.type("/gsd status");
  await terminal.shows(/gsd\s+migrate/);
  await terminal.type("/clear");
  await terminal.hides("migrate");
  await terminal.type("/gsd");
  await terminal.shows(/gsd\s+migrate/);
});

test("cmux is told how to reopen the pane's chat, and its Vault gets a record without the chat's words", async () => {
  const project = await newProject({
    preferences: { cmux: { enabled: true, resume: true, vault: true } },
    script: () => "Noted.",
  });
  const [log, vault] = [join(project.root, "cmux.log"), join(project.home, ".gsd/cmux/vault")];
  put(join(project.root, "bin/cmux"), `#!/bin/sh\necho "$*" >> ${log}\n`);
  put(log, "");
  const calls = () => readFileSync(log, "utf8").split("\n").filter(Boolean);
  const inCmux = `env -u TMUX CMUX_WORKSPACE_ID=w PATH='${project.root}/bin':"$PATH"`;
  const first = await openChat(project, { prefix: inCmux });
  await until(() => calls().length > 0);
  const [, file] = /^surface resume set --checkpoint (\S+) .* -- env .*gsd\.js --session \1$/.exec(calls()[0]);
  await first.type("/exit");
  await first.shows("exit 0");

  // A chat that had saved nothing yet opens too.
  const second = await openChat(project, { prefix: inCmux }, `--session ${file}`);
  await second.type("remember the pelican");
  await second.shows("Noted.");
  await until(() => globSync(`${vault}/*.jsonl`).length > 0);
  const record = JSON.parse(readFileSync(globSync(`${vault}/*.jsonl`)[0], "utf8"));
  expect(record).toEqual({ sessionId: file, cwd: project.dir, title: "gsd in repo" });
  await second.type("/exit");
  await second.shows("exit 0");

  await project.gsd(0, "cmux", "resume", "off");
  await (await openChat(project, { prefix: inCmux }, `--session ${file}`)).shows("remember the pelican");
  await until(() => calls().at(-1) === `surface resume clear --checkpoint ${file}`);
});
