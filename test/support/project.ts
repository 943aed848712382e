// A throwaway repository and home, with gsd started in a bare environment against a scripted model.
import { execFileSync, spawn } from "node:child_process";
import {
  existsSync,
  globSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFailed, onTestFinished } from "vitest";
import { stringify } from "yaml";
import { startModel } from "./model.ts";

export const BIN = resolve("bin/gsd.js");

/** Runs every test and reports in TAP, like a real runner. */
const CHECK = `status=0 count=0
for file in test/*.test.sh; do
  [ -e "$file" ] || continue
  if bash "$file"; then echo "ok 1 - $file"; count=$((count + 1)); else echo "not ok 1 - $file"; status=1; fi
done
echo "# pass $count"
exit $status
`;

export const specOf = (names) => `# Scripts\n\n${names.map((name) => `- \`${name}\` prints its name.\n`).join("")}`;
export const frontMatter = (values) => `---\n${stringify(values)}---\n`;

export function put(path, content) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content, { mode: String(content).startsWith("#!") ? 0o755 : 0o644 });
}

export function temporaryFolder() {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "gsd-test-")));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
  return folder;
}

export async function until(condition, limitMs = 80_000) {
  for (const deadline = Date.now() + limitMs; !(await condition()); await sleep(20)) {
    if (Date.now() > deadline) throw new Error(`Never became true: ${condition}`);
  }
}

/** Holds a scripted reply back until the test lets it go. */
export function gate() {
  const { promise, resolve: open } = Promise.withResolvers();
  const state = {
    isReached: false,
    open,
    reached: () => until(() => state.isReached),
    wait() {
      state.isReached = true;
      return promise;
    },
  };
  return state;
}

export async function newProject({
  names = ["a"],
  files = {},
  preferences = {},
  script,
  chained,
  commit = true,
  bare = false,
  cost,
  env = {},
} = {}) {
  const root = temporaryFolder();
  const model = await startModel({ script, chained });
  const home = join(root, "home");
  const children = new Set();
  const started = [];
  onTestFailed(() => {
    for (const { args, seen } of started.slice(-4)) console.log(`$ gsd ${args.join(" ")}\n${seen.output.slice(-1500)}`);
  });
  const project = {
    root,
    home,
    model,
    dir: join(root, "repo"),
    env: { PATH: process.env.PATH, HOME: home, PI_OFFLINE: "1", ...env },
    write: (path, content) => put(join(project.dir, path), content),
    read: (path) => readFileSync(join(project.dir, path), "utf8"),
    has: (path) => existsSync(join(project.dir, path)),
    sh: (command) =>
      execFileSync("bash", ["--norc", "-c", command], {
        cwd: project.dir,
        env: project.env,
        encoding: "utf8",
        stdio: "pipe",
      }).trimEnd(),
    prefer: (values) =>
      put(
        join(home, ".gsd/PREFERENCES.md"),
        frontMatter({ ...(!bare && { verification_commands: ["bash check.sh"] }), ...values }),
      ),
    /** The scripts that HEAD holds, each with what it prints. */
    delivered: () =>
      project
        .sh("for f in $(git ls-tree -r --name-only HEAD src); do git show HEAD:$f | bash; done")
        .split("\n")
        .filter(Boolean),

    /** Starts gsd. The result is a promise of its end, with the child and its output so far. */
    start(args, { env: extra = {}, input, cwd = project.dir } = {}) {
      const child = spawn(process.execPath, [BIN, ...args], {
        cwd,
        env: { ...project.env, ...extra },
        detached: true,
      });
      const seen = { stdout: "", output: "" };
      children.add(child);
      started.push({ args, seen });
      child.on("exit", () => children.delete(child));
      if (input !== null) child.stdin.end(input);
      child.stdout.setEncoding("utf8").on("data", (text) => (seen.stdout += text));
      for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (seen.output += text));
      const ended = new Promise((settle) =>
        child.on("close", (code, signal) => settle({ ...seen, code: code ?? signal })),
      );
      return Object.assign(ended, {
        child,
        seen,
        kill: () => children.has(child) && process.kill(-child.pid, "SIGKILL"),
      });
    },

    /** Runs gsd to its end, and requires this exit code. */
    async gsd(code, ...args) {
      return exits(code, await project.start(args));
    },
    auto: (code = 0, ...flags) => project.gsd(code, "auto", "spec.md", ...flags),
    json: async (...args) => JSON.parse((await project.gsd(0, ...args, "--json")).stdout),
    statuses: async () => (await project.json("verify")).criteria.map(({ status }) => status),
  };
  onTestFinished(() => {
    for (const child of children) process.kill(-child.pid, "SIGKILL");
    model.close();
  });

  const models = ["model", "spare"].map((id) => ({
    id,
    contextWindow: 200_000,
    ...(cost && { cost: { input: cost, output: cost, cacheRead: 0, cacheWrite: 0 } }),
  }));
  put(
    join(home, ".gsd/agent/models.json"),
    JSON.stringify({
      providers: { local: { baseUrl: model.baseUrl, api: "openai-completions", apiKey: "unused", models } },
    }),
  );
  put(join(home, ".gitconfig"), "[user]\nname = Test\nemail = test@example.invalid\n[init]\ndefaultBranch = trunk\n");
  project.prefer(preferences);
  for (const [path, content] of Object.entries({
    ...(!bare && { "check.sh": CHECK }),
    "spec.md": specOf(names),
    ...files,
  }))
    project.write(path, content);
  if (commit) project.sh("git init -q && git add -A && git commit -qm start");
  return project;
}

export function exits(code, result) {
  expect(result.code, result.output).toBe(code);
  return result;
}

/** A made-up value in the shape of a GitHub token. */
export const dummyToken = () => ["ghp", crypto.randomUUID().replaceAll("-", "").padEnd(36, "a1")].join("_");

/** Whether a process has exactly this command line. Linux is asked directly, as slim systems have no `ps`. */
export function isRunning(command) {
  if (!existsSync("/proc/self"))
    return execFileSync("ps", ["-eo", "args"], { encoding: "utf8" }).split("\n").includes(command);
  return globSync("/proc/[0-9]*").some((folder) => {
    try {
      return readFileSync(`${folder}/cmdline`, "utf8").replaceAll("\0", " ").trim() === command;
    } catch {
      // It has ended since the listing.
      return false;
    }
  });
}

/** A `sleep` command that no other test runs. */
export const uniqueSleep = () => `sleep 600.${Math.floor(Math.random() * 1e9)}`;
