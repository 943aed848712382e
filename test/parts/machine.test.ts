import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { supersededTags } from "../../src/care/machine/images.ts";
import { discover } from "../../src/checks/discover.ts";
import { Shell } from "../../src/checks/shell.ts";
import { Slots } from "../../src/checks/slots.ts";
import { isRunning, put, temporaryFolder, uniqueSleep, until } from "../support/project.ts";

const { signal } = new AbortController();

function openShell() {
  const cwd = temporaryFolder();
  const shell = new Shell({ cwd, env: { PATH: process.env.PATH }, scratch: cwd, wrap: async (script) => script });
  onTestFinished(() => shell.close());
  return shell;
}

test("a server lives from one command to the next, past another's timeout, and ends with the shell", async () => {
  const [shell, server, stuck] = [openShell(), uniqueSleep(), uniqueSleep()];
  expect(await shell.run(`${server} & echo "it's 'up'"`, 9000, signal)).toMatchObject({
    code: 0,
    output: "it's 'up'\n",
  });
  expect(await shell.run(`echo so far; ${stuck}`, 300, signal)).toMatchObject({
    ended: "timed-out",
    output: "so far\n",
  });
  await until(() => !isRunning(stuck), 2000);
  expect(isRunning(server)).toBe(true);
  await shell.close();
  await until(() => !isRunning(server), 2000);
});

test("a command that reads input, kills its group or prints 50 MB still ends", async () => {
  const shell = openShell();
  expect([(await shell.run("cat", 9000, signal)).code, (await shell.run("kill 0", 9000, signal)).code]).toEqual([
    0, 143,
  ]);
  const { output, isCut } = await shell.run("head -c 50000000 /dev/zero | tr '\\0' x; echo end", 30_000, signal);
  expect([isCut, output.length < 5e6, output.endsWith("end\n")]).toEqual([true, true, true]);
});

/** Runs jobs through two projects' slots, and gives how many were running as each began. */
async function crowding(jobs, memory = 2 ** 40) {
  const folder = temporaryFolder();
  const projects = [0, 1].map(() => new Slots(folder, 2, () => memory));
  let running = 0;
  const job = async () => {
    const atStart = ++running;
    await sleep(30);
    return Math.max(atStart, running--);
  };
  return Promise.all(jobs.map((alone, at) => projects[at % 2].hold(alone, signal, job)));
}

test("slots are shared between projects, a rerun gets them all, and short memory leaves one", async () => {
  const seen = await crowding([false, false, false, true, false, false]);
  expect([Math.max(...seen), seen[3], await crowding([false, false, false], 0)]).toEqual([2, 1, [1, 1, 1]]);
});

test.each([
  ["1.9 1.10 1.11 1.8", "1.9 1.8"],
  ["20.11-alpine 20.12 20.13 20.14", "20.12"],
  ["2.0-rc10 2.0 2.0-rc2 2.0-beta.3 2.0-alpha", "2.0-rc2 2.0-beta.3 2.0-alpha"],
  ["1 2 3 3.1 3.2 3.3 3.3.0", ""],
  ["v1 v2 v3 4 latest main 1-x 2-y 3-z", "v1"],
])("of the image tags %s, those superseded are: %s", (tags, old) => {
  const named = (text) => text.match(/\S+/g)?.map((tag) => `localhost:5000/app:${tag}`) ?? [];
  expect(supersededTags([...named(tags), "other:98.0", "other:99.0"])).toEqual(named(old));
});

const manifest = (fields) => JSON.stringify({ scripts: { test: "x", lint: "y" }, dependencies: { a: "1" }, ...fields });

test.each([
  [{ "package.json": manifest(), "package-lock.json": "" }, /^npm ci/, ["npm run lint", "npm test"]],
  [
    { "package.json": manifest({ dependencies: {}, scripts: { test: 'echo "Error: no test specified" && exit 1' } }) },
    /^$/,
    [],
  ],
  [{ "package.json": manifest(), "pnpm-lock.yaml": "" }, /^pnpm install --frozen/, ["pnpm run lint", "pnpm test"]],
  [
    { "package.json": manifest(), "yarn.lock": "", ".yarnrc.yml": "" },
    /^yarn install --immutable/,
    ["yarn run lint", "yarn test"],
  ],
  [
    { "package.json": manifest(), "bun.lock": "", "tools/test_a.py": "" },
    /^bun install[^&]*$/,
    ["bun run lint", "bun run test"],
  ],
  [
    { "pyproject.toml": "[project]\n", "uv.lock": "", "tests/test_a.py": "" },
    /^uv sync/,
    ["python -m pytest -q --continue-on-collection-errors"],
  ],
  [
    { "requirements.txt": "", "tests/test_a.py": "import unittest" },
    /venv .* -r requirements.txt$/,
    ["python -m unittest discover -s tests"],
  ],
  [{ "go.mod": "", "go.sum": "" }, /^go mod download$/, ["go vet ./...", "go test ./..."]],
  [{ "Cargo.toml": "" }, /^cargo fetch$/, ["cargo test --workspace --no-fail-fast"]],
  [{ Makefile: "all:\n\tcc a.c\ncheck: all\n" }, /^$/, ["make check"]],
])("the set-up and checks of %j are discovered", (files, setup, checks) => {
  const folder = temporaryFolder();
  for (const [path, content] of Object.entries(files)) put(join(folder, path), content);
  const found = discover(folder);
  expect([found.setup ?? "", found.checks]).toEqual([expect.stringMatching(setup), checks]);
});
