import { spawn, spawnSync } from "node:child_process";
import { generateKeyPairSync } from "node:crypto";
import { existsSync, globSync, readFileSync, rmSync, statSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { ownerMark } from "../../src/guard/owner.ts";
import { runLockFile, tryLock } from "../../src/store/lock.ts";
import { post } from "../../src/store/presence.ts";
import { Store } from "../../src/store/store.ts";
import { contentsOf, newMachine } from "../support/machine.ts";
import { BIN, dummyToken, exits, put, until } from "../support/project.ts";

const inSlot = (project, script, flags = [], env = {}) =>
  project.start(["slot", "run", ...flags, "--", "sh", "-c", script], { env: { GSD_SLOTS: "1", ...env } });
const queued = (project) => globSync("*.json", { cwd: join(project.home, ".gsd/slots") }).length;
const HOLD = "until [ -e go ]; do sleep 0.05; done";

test("eight commands from separate processes never exceed the slots", async () => {
  const project = await newMachine();
  const runs = Array.from({ length: 8 }, () =>
    inSlot(project, `echo 1 >> log; ${HOLD}; sleep 0.1; echo -1 >> log`, [], { GSD_SLOTS: "3" }),
  );
  await until(() => queued(project) === 8 && project.has("log") && project.read("log").length >= 6, 120_000);
  const { running, waiting } = await project.json("slot", "status");
  project.write("go", "");
  for (const run of runs) exits(0, await run);
  let level = 0;
  const levels = project
    .read("log")
    .trim()
    .split("\n")
    .map((step) => (level += Number(step)));
  expect([running.length, waiting.length, Math.max(...levels), levels.length]).toEqual([3, 5, 3, 16]);
  expect((await project.json("slot", "ledger")).entries).toHaveLength(8);
});

test("killing a holder ends its command and frees the slot, which goes by priority and then by arrival", async () => {
  const project = await newMachine();
  const holder = inSlot(project, `echo $$ > pid; ${HOLD}`);
  await until(() => project.has("pid"));
  const [high, agent] = [["--priority", "high"], { PI_SESSION_ID: "x" }];
  const runs = [];
  for (const [name, flags, env] of [["first"], ["agent", high, agent], ["user", high], ["granted", high, agent]]) {
    if (name === "granted") await project.gsd(0, "slot", "grant");
    runs.push(inSlot(project, `echo ${name} >> order`, flags, env));
    await until(() => queued(project) === runs.length + 1);
  }
  holder.kill();
  await Promise.all(runs);
  expect(project.read("order")).toBe("user\ngranted\nfirst\nagent\n");
  await until(() => project.sh('ps -o stat= -p "$(cat pid)" | grep -v Z || true') === "");
  for (const args of [
    ["slot", "grant"],
    ["guards", "off", "wait"],
  ])
    exits(1, await project.start(args, { env: agent }));
});

test("a slot passes input, output and exit code through, nests, and ends a command that takes too much memory", async () => {
  const project = await newMachine();
  const token = dummyToken();
  const nested = ["slot", "run", "--", process.execPath, BIN, "slot", "run", "--", "sh", "-c", "cat; exit 7", token];
  expect(exits(7, await project.start(nested, { input: "text", env: { GSD_SLOTS: "1" } })).stdout).toBe("text");
  await project.gsd(127, "slot", "run", "--", "no-such-program", "--fleet=postgres://gsd:hush@db/fleet");
  exits(
    76,
    await inSlot(project, `'${process.execPath}' -e 'b = Buffer.alloc(2e8, 1); setInterval(() => b, 99)'; true`, [
      "--memory",
      "150",
    ]),
  );
  expect(exits(1, await inSlot(project, "true", [], { GSD_SLOTS: "0" })).output).toContain("GSD_SLOTS");
  const { entries } = await project.json("slot", "ledger");
  expect([entries.map(({ exitCode }) => exitCode), new RegExp(`${token}|hush`).test(JSON.stringify(entries))]).toEqual([
    [7, 7, 127, 76],
    false,
  ]);
});

test.each(["systemctl", "launchctl"])(
  "set-up and then uninstall leave the home as it was, with %s",
  async (scheduler) => {
    const project = await newMachine({ env: { ANTHROPIC_API_KEY: "made-up" } });
    project.standIn(scheduler);
    if (scheduler === "launchctl") rmSync(join(project.home, ".gsd"), { recursive: true });
    else put(join(project.home, ".gsd/agent/AGENTS.md"), "Mine.");
    const before = contentsOf(project.home);
    expect((await project.gsd(0, "setup", "--dry-run")).stdout).toMatch(
      /GitHub login +missing: gh auth login[\s\S]*add .*AGENTS.md/,
    );
    await project.gsd(1, "setup", "install");
    await project.gsd(0, "setup", "report");
    expect([contentsOf(project.home), project.calls(/ctl/)]).toEqual([before, []]);
    await project.gsd(0, "setup", "--yes", "--with", "cleanup", "--without", "agents");
    expect(readFileSync(join(project.home, ".gsd/PREFERENCES.md"), "utf8")).toMatch(/profile: \S*anthropic/);
    expect(await project.json("setup", "--yes")).toMatchObject({
      steps: [],
      installed: ["rules", "profile", "cleanup"],
    });
    expect(project.calls(/ (enable|bootstrap) .*gsd-cleanup/)).toHaveLength(1);
    await project.gsd(0, "setup", "uninstall", "--yes");
    expect(project.calls(/ctl/).at(-1)).toMatch(/(disable|bootout) .*gsd-cleanup/);
    expect(contentsOf(project.home)).toEqual(before);
  },
);

test("a backup is restored after asking, and what it replaces becomes a backup", async () => {
  const project = await newMachine();
  const file = join(project.home, ".gsd/agent/AGENTS.md");
  put(file, "Mine.\r\n");
  await project.gsd(1, "setup", "backups", "restore");
  await project.gsd(0, "setup", "rules", "--yes");
  put(file, "Edited.");
  await project.gsd(1, "setup", "backups", "restore");
  const { backup } = await project.json("setup", "backups", "restore", "--yes");
  expect(readFileSync(file, "utf8")).toBe("Mine.\r\n");
  await project.gsd(1, "setup", "uninstall", "--without", "rules", "--yes");
  // This has nothing to remove, so it asks nobody and must leave the backups.
  await project.gsd(0, "setup", "uninstall");
  await project.gsd(0, "setup", "backups", "restore", backup, "--yes");
  expect(readFileSync(file, "utf8")).toBe("Edited.");
});

test("the sweep masks secrets only with --apply, and only in records of gsd's that are at rest", async () => {
  const project = await newMachine();
  const token = dummyToken();
  const key = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ type: "pkcs1", format: "pem" });
  const url = ["postgres://app", "Zx81kQ0pLm27vBn4@db.acme.io/app"].join(":");
  const records = ["plain", `é\n${token}`, key, url].map((text) => JSON.stringify({ text, after: 1 }));
  const [chat, live] = ["old", "live"].map((name) => join(project.home, `.gsd/agent/sessions/a/${name}.jsonl`));
  const [log, notes] = [".git/gsd/logs/1.log", "notes.txt"].map((name) => join(project.dir, name));
  put(chat, `${records.join("\n")}\n{"text":"cut ${token}`);
  for (const file of [live, log, notes]) put(file, `a\r\n${token}\n`);
  for (const file of [chat, log, notes]) utimesSync(file, 1000, 1000);
  await project.gsd(1, "secret-sweep");
  expect(readFileSync(chat, "utf8")).toContain(token);

  const { stdout } = await project.gsd(1, "secret-sweep", "notes.txt", "--apply", "--json");
  const { masked, leaks } = JSON.parse(stdout);
  expect([masked, leaks].map((all) => all.map(({ file }) => file))).toEqual([
    [chat, log],
    [live, notes],
  ]);
  const lines = readFileSync(chat, "utf8").split("\n");
  expect([lines.pop(), ...lines.map((line) => JSON.parse(line).text.trim())]).toEqual([
    '{"text":"cut [masked-secret]',
    "plain",
    "é\n[masked-secret]",
    "[masked-secret]",
    "[masked-secret]",
  ]);
  expect([readFileSync(log, "utf8"), statSync(chat).mtimeMs]).toEqual(["a\r\n[masked-secret]\n", 1e6]);
});

test("the sweep and the bug report name no secret", async () => {
  const project = await newMachine();
  const token = dummyToken();
  await project.gsd(0, "secret-sweep");
  const lines = Array.from({ length: 9000 }, (_, at) =>
    JSON.stringify({ text: `line of plain talk\n${at % 4000 === 1 ? token : "and more"}` }),
  );
  put(join(project.home, ".gsd/agent/sessions/a/chat.jsonl"), lines.join("\n"));
  project.write(".git/gsd/logs/1.log", `a\r\nkey ${token}`);
  const { output } = await project.gsd(1, "secret-sweep");
  expect(output).toMatch(/chat.jsonl: a github credential, on 3 lines: 2, 4002, 8002\n.*1.log: .*: 2\n/);
  project.prefer({ [token]: 1 });
  const report = (await project.gsd(0, "setup", "report")).output;
  expect(report).toContain("(preferences)");
  expect([token, project.root].filter((text) => (text === token ? output + report : report).includes(text))).toEqual(
    [],
  );
});

test("cleanup deletes what is merged or stale, and keeps all that might be work", async () => {
  const project = await newMachine({ files: { ".gitignore": "node_modules/\n.env\n" } });
  const names = ["squashed", "fresh", "env", "unmerged", "busy", "locked", "hidden"];
  for (const name of names) await project.gsd(0, "worktree", "create", name);
  const [base] = globSync(join(project.home, ".gsd/side-worktrees/*"));
  project.sh(`for name in squashed unmerged; do (cd ${base}/$name; touch $name; git add .; git commit -qm $name); done
    git merge -q --squash worktree/squashed; git commit -qm squash; git worktree lock ${base}/locked
    cd ${base}; touch env/.env; git -C hidden update-index --assume-unchanged spec.md; echo edit > hidden/spec.md
     for name in *; do mkdir $name/node_modules; touch $name/node_modules/a; done
    find . -exec touch -t 202001010000 {} +; touch fresh/node_modules/a`);
  const child = spawn("sleep", ["600"], { cwd: join(base, "busy") });
  onTestFinished(() => void child.kill());
  const left = () => globSync("*/{.git,node_modules}", { cwd: base }).sort();
  const before = left();
  expect([(await project.json("cleanup")).kept.length, left()]).toEqual([5, before]);
  await project.gsd(0, "cleanup", "--machine", "--apply");
  expect(before.filter((path) => !left().includes(path))).toEqual([
    "env/node_modules",
    "hidden/node_modules",
    "squashed/.git",
    "squashed/node_modules",
    "unmerged/node_modules",
  ]);
  expect(project.sh("git log -1 --format=%s worktree/squashed")).toBe("squashed");
});

test.runIf(existsSync("/proc"))(
  "only this home's orphans and disposable containers go, and the doctor reports the machine",
  async () => {
    const project = await newMachine({ preferences: { machine: { disk_floor_gb: 1e6 } } });
    const { pid: ended } = spawnSync("true");
    const children = [
      [".gsd", ended],
      [".gsd", process.pid],
      ["other", ended],
    ].map(([home, owner]) => {
      vi.stubEnv("GSD_HOME", join(project.home, home));
      const child = spawn("sleep", ["600"], { env: { PATH: process.env.PATH, GSD_OWNER: ownerMark() + owner } });
      vi.unstubAllEnvs();
      onTestFinished(() => void child.kill());
      return child;
    });
    const container = (Id, Labels, FinishedAt = "2020-01-01T00:00:00.123456789Z") => ({
      Id,
      Name: `/${Id}`,
      Config: { Labels },
      State: { FinishedAt },
    });
    const label = { "org.testcontainers": "true" };
    const all = [
      container("test", label),
      container("database", null),
      container("recent", label, new Date().toISOString()),
    ];
    project.standIn(
      "docker",
      `case $1 in context) echo unix:///stand-in;; ps) echo test;; container) echo '${JSON.stringify(all)}';; esac`,
    );
    put(join(project.home, ".gsd/disk-samples"), `${Date.now()} ${project.sh("stat -c %d ~")} 9999999`);
    const { stdout } = exits(1, await project.start(["doctor", "--machine", "--json"], { env: { GSD_SLOTS: "999" } }));
    const codes = JSON.parse(stdout).issues.map(({ code }) => code);
    expect(codes).toEqual(expect.arrayContaining(["disk", "disk-growth", "slots", "orphans", "containers"]));
    await project.gsd(0, "cleanup", "--machine");
    exits(1, await project.start(["cleanup", "--apply"], { cwd: project.home }));
    expect([children[0].signalCode, project.calls(/docker rm/)]).toEqual([null, []]);
    await project.gsd(0, "cleanup", "--machine", "--apply");
    await until(() => children[0].signalCode);
    expect([children.map(({ signalCode }) => signalCode), project.calls(/docker rm/)]).toEqual([
      ["SIGKILL", null, null],
      ["docker rm test"],
    ]);
  },
);

test("old images go only when that is switched on, never by force, and not while anything may need them", async () => {
  const project = await newMachine();
  const ago = (hours) => new Date(Date.now() - hours * 3_600_000).toISOString();
  const image = (Id, RepoTags, fields) => ({ Id, RepoTags, RepoDigests: [], Created: ago(99), Size: 1, ...fields });
  const images = [
    ...[1, 2, 3, 10, 11].map((minor) => image(`app${minor}`, [`app:1.${minor}`])),
    image("pulled", ["app:1.4"], { Metadata: { LastTagTime: ago(1) } }),
    image("floating", ["app:1.5", "app:latest"]),
    image("timeless", ["app:1.6"], { Created: "0001-01-01T00:00:00Z" }),
    image("dangling", []),
    image("young", [], { Created: ago(12) }),
    image("digest", null, { RepoDigests: ["acme/db@sha256:abc"] }),
  ];
  const docker = ({ host = "unix:///stand-in", ps = "echo c" } = {}) =>
    project.standIn(
      "docker",
      `case $1 in context) echo ${host};; ps) ${ps};; images) echo i;; image) echo '${JSON.stringify(images)}';;
       container) echo '[{"Image": "app2", "State": {}}]';; esac`,
    );
  const cleanup = (...flags) => project.json("cleanup", "--machine", ...flags);
  docker();
  expect((await cleanup("--apply")).kept).toContainEqual({
    what: "the image app:1.1",
    why: "machine.prune_images is off",
  });
  project.prefer({ machine: { prune_images: true, image_pins: ["app:*.3", "docker.io/acme/db"] } });
  expect((await cleanup()).leftovers).toHaveLength(2);
  await cleanup("--apply", "--if-free-below", "0.000001");
  await project.gsd(1, "cleanup", "--if-free-below", "lots");
  await project.gsd(0, "slot", "run", "--kind", "test", "--", process.execPath, BIN, "cleanup", "--machine", "--apply");
  for (const trouble of [{ host: "ssh://elsewhere" }, { ps: "exit 1" }]) {
    docker(trouble);
    await cleanup("--apply");
  }
  expect(project.calls(/docker rmi/)).toEqual([]);
  docker();
  await cleanup("--apply", "--if-free-below", "1000000");
  expect(project.calls(/docker rmi/)).toEqual(["docker rmi app:1.1", "docker rmi dangling"]);
});

test("a command in a folder that was deleted says so", async () => {
  const project = await newMachine();
  const said = project.sh(`mkdir gone; cd gone; rmdir ../gone; '${process.execPath}' '${BIN}' status 2>&1 || true`);
  expect(said).toMatch(/^gsd: The working folder was deleted/);
});

test("a scheduled job tells the desktop of low disk space once, and of a leak", async () => {
  const project = await newMachine({ preferences: { machine: { disk_floor_gb: 1e6 } } });
  for (const name of ["notify-send", "osascript"]) project.standIn(name);
  project.write(".git/gsd/logs/1.log", dummyToken());
  await project.gsd(1, "doctor", "--machine");
  await project.gsd(1, "secret-sweep");
  expect(project.calls(/gsd: this machine/)).toEqual([]);
  for (const command of ["doctor --machine", "doctor --machine", "secret-sweep"]) {
    exits(1, await project.start(command.split(" "), { env: { GSD_SCHEDULED: "1" } }));
  }
  expect([project.calls(/GB left/).length, project.calls(/may hold a secret/).length]).toEqual([1, 1]);
});

test("at a usage limit the chat tries each of its fallbacks once, and for no other fault", async () => {
  const project = await newMachine({ preferences: { chat_fallbacks: ["gone/model", "local/model", "local/spare"] } });
  const chat = async (code, replies) => {
    const asked = [];
    project.model.script = ({ body }) => replies[asked[asked.push(JSON.parse(body).model) - 1]];
    const { stdout } = await project.gsd(code, "--model", "local/model", "-p", "hi");
    return [asked, stdout.trim()];
  };
  const spent = { status: 429, message: "insufficient_quota: check your billing" };
  expect(await chat(0, { model: spent, spare: "Hello." })).toEqual([["model", "spare"], "Hello."]);
  expect(await chat(1, { model: spent, spare: spent })).toEqual([["model", "spare"], ""]);
  expect(await chat(1, { model: { status: 400, message: "Bad" } })).toEqual([["model"], ""]);
});

test("lanes record issues, report to their repository's coordinator, and close only after an accepted hand-off", async () => {
  const project = await newMachine();
  project.sh("git remote add origin git@example.invalid:Acme/app.git");
  const lanes = (code, ...args) => project.gsd(code, "lanes", ...args);
  await lanes(0, "add", "L1", "--issue", "7");
  expect((await lanes(1, "add", "L2", "--issue", "https://github.com/acme/app/issues/7")).output).toContain(
    "L1 works on acme/app#7",
  );
  await lanes(0, "add", "L2", "--goal", "Docs");
  const { lanes: all } = await project.json("lanes");
  expect(all.map(({ id, parent }) => `${id}<${parent}`)).toEqual([
    "L0<undefined",
    "R-repo<L0",
    "L1<R-repo",
    "L2<R-repo",
  ]);
  expect(project.sh("git worktree list --porcelain | grep -c ^locked")).toBe("3");
  const token = dummyToken();
  await lanes(0, "send", "L0", "done", "-m", `see ${token}`, "--from", "l2");
  expect((await project.json("lanes", "messages", "R-repo")).messages).toMatchObject([
    { sender: "L2", text: "see [masked-secret]" },
  ]);

  const draft = join(all[2].path, "draft.txt");
  const reap = async (...flags) =>
    (await project.json("lanes", "reap", "L1", "--minutes", "0", ...flags)).lanes[0].verdict;
  put(draft, "one");
  expect([await reap(), await reap("--apply"), await reap("--apply")]).toEqual(["ask", "ask", "wait"]);
  expect(readFileSync(join(all[0].path, ".lanes/handoffs/L1.md"), "utf8")).toContain("?? draft.txt");
  await lanes(1, "handoff", "L1", "--accept", "--from", "L2");
  await lanes(0, "handoff", "L1", "--accept", "--from", "R-repo");
  put(draft, "two");
  expect(await reap("--apply")).toBe("ask");
  await lanes(0, "handoff", "L1", "--accept");
  await lanes(0, "snooze", "L1");
  expect(await reap("--apply")).toBe("keep");
  await lanes(0, "snooze", "L1", "--clear");
  expect(await reap("--apply")).toBe("close");
  await lanes(1, "start", "L1", "--terminal", "print");
  expect((await lanes(0, "resume", "L1", "--terminal", "print")).stdout).toContain("GSD_LANE=L1");
  expect(readFileSync(draft, "utf8")).toBe("two");

  const pull = (url, ...statusCheckRollup) => ({
    url,
    title: url,
    headRefName: "lane/L1",
    headRefOid: "a",
    statusCheckRollup,
  });
  const pulls = [
    pull("green", { conclusion: "SUCCESS" }, { state: "SUCCESS" }),
    pull("unchecked"),
    pull("running", { state: "SUCCESS" }, { conclusion: "" }),
  ];
  project.standIn("gh", `echo '${JSON.stringify(pulls)}'`);
  expect((await project.json("lanes", "green-prs", "--ack")).green).toMatchObject([{ url: "green", lane: "L1" }]);
  await lanes(1, "green-prs", "--new");
}, 240_000);

test("a promoted lane coordinates several repositories, and each has one coordinator at most", async () => {
  const project = await newMachine();
  project.sh("git clone -q . ../lib");
  const lanes = (code, ...args) => project.gsd(code, "lanes", ...args);
  const parents = async () => (await project.json("lanes")).lanes.slice(1).map(({ id, parent }) => `${id}<${parent}`);
  await lanes(0, "add", "A", "--goal", "App");
  for (const id of ["B", "C"]) await lanes(0, "add", id, "--goal", "Lib", "--repo", "../lib");
  expect((await lanes(1, "promote", "A", "../lib")).output).toContain("R-lib coordinates");
  await lanes(1, "promote", "A", "../nowhere");
  await lanes(1, "promote", "L0");
  await lanes(0, "close", "R-lib");
  await lanes(0, "promote", "A", "../lib");
  await lanes(0, "add", "D", "--goal", "More", "--repo", "../lib");
  expect(await parents()).toEqual(["A<L0", "B<A", "C<A", "D<A"]);
  expect((await lanes(0, "send", "L0", "done", "--from", "B")).stdout).toContain("Kept for A");
  expect((await lanes(1, "resume", "R-lib", "--terminal", "print")).output).toContain("A coordinates");
  await lanes(0, "promote", "A");
  expect(await parents()).toEqual(["A<L0", "B<L0", "C<L0", "D<L0"]);
});

test("closing a lane lifts its own lock, and leaves one that the user made", async () => {
  const project = await newMachine();
  project.sh("git worktree add -q --lock --reason 'on a stick' -b mine ../mine");
  await project.gsd(0, "lanes", "adopt", "A", "--goal", "Mine", "--repo", "../mine");
  await project.gsd(0, "lanes", "add", "B", "--goal", "New", "--no-orchestrator");
  for (const id of ["A", "B"]) await project.gsd(0, "lanes", "close", id);
  expect(project.sh("git worktree list --porcelain | grep ^locked")).toBe("locked on a stick");
});

test("a whole run works inside the only slot, and so does a check that asks for one", async () => {
  const check = `'${process.execPath}' '${BIN}' slot run -- bash check.sh`;
  const project = await newMachine({ preferences: { verification_commands: [check] }, env: { GSD_SLOTS: "1" } });
  await project.gsd(0, "slot", "run", "--", process.execPath, BIN, "auto", "spec.md");
  expect(project.delivered()).toEqual(["a"]);
});

test("the doctor tells a stuck chat or run from an idle one and from one at work", async () => {
  const project = await newMachine();
  for (const [cwd, isWorking, minutes] of [
    ["stuck", true, 11],
    ["idle", false, 300],
    ["busy", true, 1],
    ["resting", false, 11],
  ]) {
    const chat = post(join(project.home, ".gsd/open-chats"), {
      cwd,
      isWorking,
      activeAt: Date.now() - minutes * 60_000,
    });
    onTestFinished(chat.withdraw);
  }
  const store = new Store(join(project.dir, ".git/gsd"), true);
  onTestFinished(tryLock(runLockFile(store.db.stateDir)));
  store.runs.begin({ mode: "auto" });
  store.attempts.resume({ type: "plan-milestone", id: "M001" }, "Planning");
  store.db.change({ event: "notice", text: "Nothing has happened for 11m." }, () =>
    store.db.run("UPDATE journal SET at = at - 660000"),
  );
  const { issues } = JSON.parse((await project.start(["doctor", "--machine", "--json"])).stdout);
  expect(issues).toContainEqual(
    expect.objectContaining({ code: "stuck", message: expect.stringContaining(`The run in ${project.dir} (pid`) }),
  );
  const found = issues.flatMap(({ code, message }) => /^The chat in (\w+)/.exec(message)?.[1].concat(" ", code) ?? []);
  expect(found.sort()).toEqual(["idle idle", "stuck stuck"]);
});

test("set-up keeps a profile that the user has chosen since, unless another is named", async () => {
  const project = await newMachine({ env: { ANTHROPIC_API_KEY: "made-up", OPENAI_API_KEY: "made-up" } });
  const active = async () => (await project.json("profile")).active;
  await project.gsd(0, "setup", "profile", "--yes");
  await project.gsd(0, "profile", "openai-only");
  await project.gsd(0, "setup", "--yes");
  expect(await active()).toBe("openai-only");
  await project.gsd(0, "setup", "--yes", "--profile", "balanced-anthropic");
  expect(await active()).toBe("balanced-anthropic");
  await project.gsd(0, "setup", "uninstall", "--yes");
  expect(await active()).toBe("openai-only");
});
