// Needs bubblewrap and socat.
import { mkdtempSync, rmSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { resolve } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { serve } from "../../src/demo/chat-server.ts";
import { isWithin } from "../../src/guard/paths.ts";
import { bash, files, write } from "../support/model.ts";
import { isRunning, newProject, put, uniqueSleep } from "../support/project.ts";

/** Runs each command as a turn of the worker, and gives what each printed. */
async function outputsOf(project, commands) {
  project.model.script = ({ name, turn }) => (name && turn < commands.length ? [bash(commands[turn])] : undefined);
  expect((await project.auto()).output).toMatch(/Sandbox +on/);
  return project.model
    .of("execute-task")
    .slice(1)
    .map(({ news }) => news.split("\n\nYou have only read")[0]);
}

const fetching = (url) =>
  `node -e 'fetch("${url}").then((r) => console.log(r.status), () => console.log("unreachable"))'`;
const SERVER = `node -e 'require("http").createServer((_, r) => r.end()).listen(0, "127.0.0.1", function () { require("fs").writeFileSync("/tmp/" + process.argv[1], String(this.address().port)); })'`;

test("commands write only to the worktree, temporary files and caches, and read no credentials", async () => {
  const lasting = [resolve("build"), homedir()].find(
    (folder) => ![tmpdir(), "/tmp", "/var/tmp"].some((temporary) => isWithin(temporary, folder)),
  );
  const elsewhere = mkdtempSync(resolve(lasting, "gsd-test-"));
  onTestFinished(() => rmSync(elsewhere, { recursive: true }));
  const project = await newProject({
    files: { ".gitignore": ".env\n", "api/kept.txt": "", "api/.env": "WORD=plain\n" },
  });
  put(`${project.home}/.ssh/id`, "plain\n");
  const writes = [
    "own.txt",
    "$(mktemp)",
    "~/.npm/x",
    `${elsewhere}/x`,
    `${project.dir}/x`,
    `${project.dir}/.git/hooks/x`,
    ".git",
  ];
  const reads = ["spec.md", "~/.ssh/id", "~/.gsd/agent/models.json", `${project.dir}/api/.env`];
  const outputs = await outputsOf(project, [
    ...writes.map((path) => `echo x 2>/dev/null >> ${path} && echo yes || echo no`),
    ...reads.map((path) => `grep -qs . ${path} && echo yes || echo no`),
  ]);
  expect(outputs).toEqual(["yes", "yes", "yes", "no", "no", "no", "no", "yes", "no", "no", "no"]);
  expect(project.sh("git status --porcelain; git ls-files '.*' ':!.gsd'")).toBe(".gitignore");
});

test.each([
  ["an open network", undefined, "200"],
  ["an allow-list", ["example.com"], "unreachable"],
])(
  "with %s, a server from an earlier command is reachable, and the host's is as set",
  async (_, allowed_domains, host) => {
    const [name, daemon] = [`gsd-port-${crypto.randomUUID()}`, uniqueSleep()];
    onTestFinished(() => rmSync(`/tmp/${name}`, { force: true }));
    const project = await newProject({ preferences: { sandbox: { allowed_domains } } });
    const database = await serve((_body, response) => response.end());
    onTestFinished(database.close);
    const commands = [
      `${SERVER} ${name} & setsid ${daemon} & until [ -s /tmp/${name} ]; do sleep 0.1; done`,
      fetching(`http://127.0.0.1:'$(cat /tmp/${name})'`),
      fetching(database.baseUrl),
    ];
    expect([(await outputsOf(project, commands)).slice(1), isRunning(daemon)]).toEqual([["200", host], false]);
  },
);

test("checks and commit hooks are confined too", async () => {
  const project = await newProject({ files: { "precious.txt": "mine\n" } });
  project.write(".git/hooks/pre-commit", "#!/bin/sh\nbash check.sh\n");
  const hostile = `echo x 2>/dev/null >> ${project.dir}/precious.txt; echo x 2>/dev/null >> ${project.dir}/.git/config; true\n`;
  project.model.script = ({ name }, usual) => name && [...files("a"), write("test/z.test.sh", hostile), usual.at(-1)];
  const config = project.read(".git/config");
  await project.auto();
  expect([project.read("precious.txt"), project.read(".git/config")]).toEqual(["mine\n", config]);
});
