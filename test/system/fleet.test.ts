import { cpSync, existsSync, globSync, symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, test } from "vitest";
import { Store } from "../../src/store/store.ts";
import { newFleet } from "../support/fleet.ts";
import { contentsOf } from "../support/machine.ts";
import { ask, bash, done, files, source, testOf, write } from "../support/model.ts";
import { dummyToken, exits, gate, isRunning, newProject, put, specOf, uniqueSleep, until } from "../support/project.ts";

const LONG_MS = 240_000;
const storeOf = (project) => new Store(join(project.dir, ".git/gsd"));
const sourceTree = (project) => project.sh("git ls-tree HEAD | grep -v .gsd");
const says = (run, text) =>
  until(() => run.seen.output.includes(text), LONG_MS).catch(() => expect(run.seen.output).toContain(text));
const machineOf = (project, task) =>
  /^(\w+): /.exec(storeOf(project).attempts.under(`M001/S01/${task}`)[0].activity)?.[1];

test("three workers build 24 tasks while one is killed, PostgreSQL crashes and the coordinator is killed", async () => {
  const names = Array.from({ length: 24 }, (_, at) => `n${at + 1}`);
  const gates = { n3: gate(), n11: gate(), n19: gate() };
  const script = ({ name }) => gates[name]?.wait();
  const { project, postgres, worker, start, remoteRefs } = await newFleet({ names, script });
  const workers = Object.fromEntries(
    await Promise.all(["ash", "birch", "cedar"].map(async (name) => [name, await worker(name)])),
  );
  const first = start();

  await until(() => gates.n3.isReached && machineOf(project, "T03"), LONG_MS);
  workers[machineOf(project, "T03")].signal("SIGKILL");
  gates.n3.open();

  await until(() => gates.n11.isReached, LONG_MS);
  await postgres.crash();
  gates.n11.open();
  await says(first, "cannot be used");
  await postgres.start();
  await says(first, "The fleet is at work.");

  await until(() => gates.n19.isReached, LONG_MS);
  first.kill();
  await first;
  gates.n19.open();
  const { output } = exits(0, await start());

  expect(first.seen.output + output).toMatch(/T03 Its worker was lost\. Starting again on \w+\./);
  expect(project.model.of("execute-task", "n3")).toHaveLength(2);
  // The session that was under way when its coordinator died was not run again.
  expect(project.model.of("execute-task", "n19")).toHaveLength(1);
  const units = project.sh("git log --format=%B refs/gsd/M001/tasks").match(/^GSD-Unit: .*T\d+$/gm);
  expect([units.length, new Set(units).size]).toEqual([24, 24]);
  expect(project.sh("git log --format=%an refs/gsd/M001/tasks | sort -u")).toBe("Test");
  expect(remoteRefs()).toBe("");
  const { tasks } = storeOf(project).milestones.get("M001");
  expect(tasks.map(({ proof }) => proof.level)).toEqual(names.map(() => "proven"));

  const alone = await newProject({ names });
  await alone.auto();
  expect(sourceTree(project)).toBe(sourceTree(alone));
});

test("set-up and every check run on the worker, which sends back bad work and keeps secrets to itself", async () => {
  const token = dummyToken();
  const check = `bash check.sh && test -e built && case $PWD in */ash-home/*) ;; *) exit 1 ;; esac`;
  const script = ({ name, round }) => {
    if (name === "a" && round === 0) return [...files("a", "wrong"), done()];
    if (name === "b" && round === 0) return [...files("b"), write("notes.txt", "<<<<<<< ours\n"), done()];
    if (name === "b")
      return [bash("rm notes.txt; cat .env.worker; env"), done({ learned: ["Scripts print one word."] })];
    // This passes its own check, and breaks the project's.
    if (name === "c" && round === 0) return [...files("c"), write("test/other.test.sh", "exit 1\n"), done()];
    if (name === "c") return [bash("rm test/other.test.sh"), done()];
  };
  const setup = `echo $PWD > built`;
  const { project, postgres, worker, start } = await newFleet({
    names: ["a", "b", "c"],
    script,
    files: { ".gitignore": "built\n.env*\n" },
    preferences: { verification_commands: [check], setup_command: setup },
  });
  const ash = await worker("ash", { own: { git: { worktree_include: [".env.worker"] } } });
  put(join(ash.dir, ".env.worker"), `DEPLOY_TOKEN=${token}\n`);
  await postgres.sql(`CREATE TABLE public.seen (text text);
    CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO public.seen VALUES (NEW::text); RETURN NEW; END';
    CREATE TRIGGER keep AFTER INSERT OR UPDATE ON gsd.job FOR EACH ROW EXECUTE FUNCTION keep()`);
  const { output } = exits(0, await start("--debug"));

  expect(project.delivered()).toEqual(["a", "b", "c"]);
  expect(output).toMatch(/T01 Sent back: `bash test\/a.test.sh` failed/);
  expect(output).toMatch(/T02 Sent back: its commit was refused: notes.txt:1 holds a conflict marker/);
  expect(output).toMatch(/T03 Sent back: `bash check.sh/);
  const store = storeOf(project);
  expect(store.memories.all().map(({ text }) => text)).toEqual(["Scripts print one word."]);
  expect(store.attempts.under("M001/S01").map(({ turns, outcome }) => [turns, outcome])).toEqual(
    Array(3).fill([2, "accepted"]),
  );
  const seen = await postgres.sql("SELECT text FROM seen");
  expect(seen).toContain("DEPLOY_TOKEN=[masked-secret]");
  const stored = [project.dir, ash.dir].flatMap((dir) => Object.values(contentsOf(join(dir, ".git/gsd"))).map(String));
  stored.push(...project.model.requests.map(({ body }) => body));
  for (const secret of [token, postgres.password, "key0of1ash"]) {
    expect([seen, output, ash.output, ...stored].filter((text) => text.includes(secret))).toHaveLength(0);
  }
  expect(await postgres.sql("SELECT count(*) FROM gsd.job")).toBe("0");

  ash.signal("SIGTERM");
  expect((await ash.ended)[0], ash.output).toBe(0);
  expect(project.sh(`git -C ${ash.dir} for-each-ref refs/gsd; git -C ${ash.dir} status --short`)).toBe("");
});

test("steering, stop, a question and the budget reach a session on a worker, and its edits are kept", async () => {
  const [sleep, steered] = [uniqueSleep(), gate()];
  const script = async ({ name, turn, news }) => {
    if (name !== "a") return undefined;
    if (turn === 0) return steered.wait().then(() => [write("src/a.sh", source("a"))]);
    if (turn === 1) return [bash(sleep)];
    if (turn === 2) return [ask("Which colour?")];
    if (news.includes("Blue") || turn < 6) return [bash(`echo ${turn}`)];
    return [write("test/a.test.sh", testOf("a")), done()];
  };
  const { project, postgres, worker, start, remoteRefs } = await newFleet({ script, cost: 100 });
  await worker("ash");
  const run = start();
  await until(() => steered.isReached && machineOf(project, "T01"), LONG_MS);
  expect((await project.gsd(0, "status")).stdout).toContain("ash: starting");
  await project.gsd(0, "steer", "Keep it short.");
  await until(async () => (await postgres.sql("SELECT data FROM gsd.job WHERE name LIKE '%orders'")).includes("short"));
  steered.open();
  await until(() => isRunning(sleep), LONG_MS);
  await project.gsd(0, "stop");
  exits(11, await run);
  await until(() => !isRunning(sleep));

  expect((await project.gsd(1, "worker", "--fleet", postgres.url)).output).toContain("M001 is unfinished in this");

  // `resume` remembers the fleet, though not its password.
  expect((await project.gsd(1, "resume")).output).toMatch(/needs a password\n.*give the whole URL with --fleet/);
  project.env.PGPASSWORD = postgres.password;
  expect((await project.gsd(10, "resume")).output).toContain("asks: Which colour?");
  await project.gsd(0, "answer", "1", "Blue");
  const spent = storeOf(project).attempts.spend().charge;
  expect((await project.gsd(10, "resume", "--budget", String(spent + 0.001))).output).toContain("is used up");
  expect(project.model.of("execute-task")).toHaveLength(4);
  await project.gsd(0, "resume", "--budget", "100");

  expect(project.delivered()).toEqual(["a"]);
  const requests = project.model.of("execute-task");
  expect(requests.at(-1).body.split("Keep it short.")).toHaveLength(2);
  expect(storeOf(project).attempts.under("M001/S01")).toMatchObject([{ turns: requests.length, inbox: "" }]);
  expect(remoteRefs()).toBe("");
});

test("a worker that was cut off comes back too late, and its result is ignored", async () => {
  const held = gate();
  const script = ({ name }) =>
    name && !held.isReached ? held.wait().then(() => [...files("a"), write("late.txt", "late\n"), done()]) : undefined;
  const review = gate();
  const { project, worker, start, remoteRefs } = await newFleet({
    script: (request) => (request.type === "validate-milestone" ? review.wait() : script(request)),
    preferences: { fleet: { heartbeat_seconds: 10 } },
  });
  const ash = await worker("ash");
  const run = start();
  await until(() => held.isReached, LONG_MS);
  ash.signal("SIGSTOP");
  held.open();
  await worker("birch");
  await until(() => review.isReached, LONG_MS);
  ash.signal("SIGCONT");
  await until(() => globSync(join(ash.dir, ".git/gsd/jobs/*")).length === 0, LONG_MS);
  review.open();
  expect(exits(0, await run).output).toContain("Starting again on birch.");
  expect([project.delivered(), project.has("late.txt"), remoteRefs()]).toEqual([["a"], false, ""]);
});

test("a bad address, a missing remote, no worker, another version and a dead database each say what to do", async () => {
  const { project, postgres, worker, start } = await newFleet({ preferences: { fleet: { patience_minutes: 0.02 } } });
  expect((await project.gsd(1, "worker")).output).toContain("A worker needs its fleet");
  expect((await project.auto(1, "--fleet", "localhost")).output).toContain("named by a URL such as postgres://");
  project.sh("git remote rename origin other");
  expect(exits(1, await start()).output).toContain("A fleet needs the git remote origin.");
  project.sh("git remote rename other origin; git config remote.origin.pushurl ../nowhere.git");
  expect(exits(1, await start()).output).toContain("with the right to push");
  project.sh("git config --unset remote.origin.pushurl");
  expect(exits(10, await start()).output).toMatch(/No worker is connected[\s\S]*gsd resume --fleet off/);
  await postgres.sql("ALTER TABLE gsd.job ADD CONSTRAINT refusing CHECK (false) NOT VALID");
  const birch = await worker("birch");
  expect(exits(10, await start()).output).toMatch(/cannot be used \(.*"refusing"/);
  await postgres.sql("ALTER TABLE gsd.job DROP CONSTRAINT refusing");
  birch.signal("SIGTERM");
  await birch.ended;

  const copy = join(project.root, "older");
  for (const folder of ["bin", "build/gsd"]) cpSync(folder, join(copy, folder), { recursive: true });
  for (const folder of ["prompts", "node_modules"]) symlinkSync(resolve(folder), join(copy, folder));
  put(join(copy, "package.json"), JSON.stringify({ version: "0.0.1", type: "module" }));
  await worker("ash", { bin: join(copy, "bin/gsd.js") });
  expect(exits(1, await start()).output).toMatch(/ash runs gsd 0\.0\.1\S* and this is \S+ Install the same version/);

  await postgres.crash();
  const { output } = exits(1, await start());
  expect(output).toMatch(/database at postgres:\/\/gsd@127\.0\.0\.1:\d+\/postgres cannot be used: .*ECONNREFUSED/);
  expect(project.model.requests).toHaveLength(0);
  await project.gsd(0, "resume", "--fleet", "off");
  expect(project.delivered()).toEqual(["a"]);
  expect(existsSync(join(project.root, "ash/src"))).toBe(false);
});

test("a worker that leaves hands its edits on, and conflicts, skips, failed attempts and events cross the queue", async () => {
  const [sleep, skipped] = [uniqueSleep(), uniqueSleep()];
  const bothBegun = gate();
  const script = async ({ name, turn, news, brief }) => {
    if (name === "a" && turn === 0) return [write("src/a.sh", source("a")), bash(sleep)];
    if (name === "a") return [write("test/a.test.sh", testOf("a")), done()];
    if (name === "c") bothBegun.open();
    if (name === "b") await bothBegun.wait();
    if (name === "b" || name === "c") {
      return [...files(name), write("list.txt", news.includes("list.txt") ? "b\nc\n" : `${name}\n`), done()];
    }
    if (name === "d" && turn === 0) return [bash(skipped)];
    if (name === "e" && !brief.includes("kept replying")) return "Thinking.";
  };
  const { project, worker, start, remoteRefs } = await newFleet({ names: ["a", "b", "c", "d", "e"], script });
  const ash = await worker("ash", { jobs: 5 });
  const run = start("--json");
  await until(() => isRunning(sleep) && isRunning(skipped), LONG_MS);
  await project.gsd(0, "skip", "M001/S01/T04", "--reason", "Not needed.");
  await until(() => !isRunning(skipped));
  ash.signal("SIGTERM");
  expect((await ash.ended)[0], ash.output).toBe(0);
  await worker("birch");
  const { stdout } = exits(0, await run);

  expect(project.delivered()).toEqual(["a", "b", "c", "e"]);
  expect(project.read("list.txt")).toBe("b\nc\n");
  expect(project.model.of("execute-task", "a")).toHaveLength(2);
  const outcomes = (task) =>
    storeOf(project)
      .attempts.under(`M001/S01/${task}`)
      .map(({ outcome }) => outcome);
  expect([outcomes("T04"), outcomes("T05")]).toEqual([["withdrawn"], ["failed", "accepted"]]);
  expect(stdout).toMatch(/"type":"tool_execution_start".*"unitId":"M001\/S01\/T01"/);
  expect(remoteRefs()).toBe("");
});

test("parallel milestones share a worker, a pause lets its turn end, and a clash with the target is merged there", async () => {
  const [held, paused, clashing] = [gate(), gate(), gate()];
  // Nothing may be delivered before both have written the shared file, or the other would start from it.
  const script = async ({ type, name, turn }) => {
    if (type === "validate-milestone") await clashing.wait();
    if (type !== "execute-task") return undefined;
    if (name === "a" && turn === 0) return held.wait().then(() => files("a"));
    if (name === "a") clashing.open();
    if (name === "b") await paused.wait();
    return [...(name === "b" ? files(name) : []), write("shared.txt", `${name ?? "both"}\n`), done()];
  };
  const specs = { "a.md": specOf(["a"]), "b.md": specOf(["b"]) };
  const preferences = { parallel: { worker_model: "local/spare" } };
  const { project, postgres, worker, remoteRefs } = await newFleet({ files: specs, script, preferences });
  project.env.GSD_FLEET_URL = postgres.url;
  for (const spec of Object.keys(specs)) await project.gsd(0, "queue", "add", spec);
  const ash = await worker("ash");
  const run = project.start(["parallel", "start"]);
  await until(() => held.isReached, LONG_MS);
  await project.gsd(0, "pause");
  await until(async () => (await postgres.sql("SELECT data FROM gsd.job WHERE name LIKE '%orders'")).includes("yield"));
  held.open();
  paused.open();
  exits(10, await run);
  await project.gsd(0, "resume");

  expect([project.delivered(), project.read("shared.txt"), remoteRefs()]).toEqual([["a", "b"], "both\n", ""]);
  expect(project.model.of("execute-task").map(({ model }) => model)).toEqual(Array(4).fill("spare"));
  expect(ash.output).toMatch(/S02\/T01 Building/);
  project.sh(`cd ${ash.dir} && HOME=${ash.home} node ${resolve("bin/gsd.js")} pause`);
  expect((await ash.ended)[0], ash.output).toBe(0);
});

test("a secret in the user's own unpushed history is not sent to the remote", async () => {
  const { project, start, remoteRefs } = await newFleet();
  project.write("notes.txt", `${dummyToken()}\n`);
  project.sh("git add notes.txt && git commit -qm notes && git rm -q notes.txt && git commit -qm gone");
  expect(exits(10, await start()).output).toMatch(/Nothing was pushed: commit \w+ holds .* in notes.txt/);
  expect([remoteRefs(), project.model.requests]).toEqual(["", []]);
});
