import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Secrets } from "../../src/guard/secrets.ts";
import { Dispatcher } from "../../src/hooks/dispatch.ts";
import { bash, call, done, files, write } from "../support/model.ts";
import { dummyToken, isRunning, newProject, put, temporaryFolder, uniqueSleep } from "../support/project.ts";
import { inProcess } from "../support/workflows.ts";

const verdict = (given, report = "Fine.") => call("submit_verdict", { verdict: given, report });
const unconfined = { "sandbox.enabled": false };
const linesOf = (file) => readFileSync(file, "utf8").trim().split("\n");

test("shell hooks veto, rewrite and observe, and a project's own run only once they are trusted", async () => {
  const project = await newProject({
    preferences: unconfined,
    script({ type, turn }) {
      if (type !== "execute-task") return undefined;
      return [
        [bash("true && curl nowhere"), ...files("a"), write("draft.txt", "x"), done()],
        [bash("rm draft.txt"), done({ summary: "Add a." })],
      ][turn];
    },
  });
  const log = join(project.root, "events");
  const observed =
    "SessionStart PreMilestone PreUnit PostUnit PostVerify PostCommit PostMilestone Stop SessionEnd".split(" ");
  const hooks = {
    ...Object.fromEntries(observed.map((event) => [event, [{ command: `echo $GSD_HOOK_EVENT $(cat) >> ${log}` }]])),
    PreToolUse: [
      { match: { tool: "Bash", command: "curl" }, command: `echo '{"block": true, "reason": "No network."}'` },
    ],
    PreCommit: [
      { command: "! grep -q draft.txt || { echo No drafts. >&2; exit 1; }" },
      { command: `echo '{"message": "feat: ours"}'` },
    ],
  };
  put(join(project.home, ".gsd/agent/settings.json"), JSON.stringify({ hooks }));
  const own = (command) =>
    project.write(".gsd/settings.json", JSON.stringify({ hooks: { SessionStart: [{ command }] } }));
  own(`touch ${project.root}/ran`);
  project.write(".gsd/hooks.trusted", "");
  const gsd = inProcess(project);
  expect((await gsd("auto", "spec.md")).exitCode).toBe(0);

  expect(project.model.of("execute-task")[1].news).toMatch(
    /PreToolUse hook .* refused: No network\..*PreCommit hook .* refused: No drafts\./s,
  );
  expect(project.sh("git log -1 --format=%B")).toBe("feat: ours\n\nGSD-Unit: M001\nGSD-Unit: M001/S01/T01");
  const events = linesOf(log).map((line) => [line.split(" ")[0], JSON.parse(line.slice(line.indexOf(" ")))]);
  expect([...new Set(events.map(([name]) => name))]).toEqual(observed);
  expect(events).toContainEqual([
    "PostUnit",
    expect.objectContaining({ unitType: "execute-task", unitId: "M001/S01/T01", status: "accepted" }),
  ]);
  expect(Object.fromEntries(events).PostCommit).toMatchObject({
    sha: project.sh("git rev-parse HEAD"),
    files: expect.arrayContaining(["src/a.sh"]),
  });

  expect(existsSync(join(project.root, "ran"))).toBe(false);
  expect((await gsd("hooks")).text).toContain("1 shell hook of this project will not run");
  await gsd("hooks", "trust");
  await gsd("auto", "spec.md");
  expect(existsSync(join(project.root, "ran"))).toBe(true);
  own("something else");
  expect((await gsd("hooks")).json.shell.at(-1)).toMatchObject({ scope: "project", isTrusted: false });
});

test("a hook that hangs is named, ended and not waited for again; one that fails hides no secret", async () => {
  const [sleep, token, root] = [uniqueSleep(), dummyToken(), temporaryFolder()];
  const [warnings, deadlocks] = [[], []];
  const hook = (event, command, fields) => ({ event, command, scope: "global", isTrusted: true, ...fields });
  const dispatcher = new Dispatcher(
    [
      hook("PreVerify", sleep, { timeout: 100 }),
      hook("PostUnit", `echo >> count; ${sleep}`, { timeout: 400 }),
      hook("PrePush", "cat > seen; echo $TOKEN; exit 3", { blocking: false, env: { TOKEN: token } }),
    ],
    {
      root,
      secrets: new Secrets({}),
      signal: new AbortController().signal,
      warn: (text) => warnings.push(text),
      onDeadlock: (cause) => deadlocks.push(cause),
    },
  );
  for (let round = 0; round < 3; round++) {
    expect((await dispatcher.fire("PreVerify", {})).veto).toContain(
      `The PreVerify hook \`${sleep}\` did not end within`,
    );
    expect(await dispatcher.fire("PostUnit", {})).toEqual({});
  }
  expect(readFileSync(join(root, "count"), "utf8")).toBe("\n\n");
  expect(deadlocks).toHaveLength(1);
  expect(isRunning(sleep)).toBe(false);
  expect(await dispatcher.fire("PrePush", { branch: token })).toEqual({});
  expect(warnings.slice(-2)).toEqual([
    expect.stringContaining("off for the rest of this run"),
    expect.stringContaining("failed with exit code 3"),
  ]);
  expect(warnings.join() + readFileSync(join(root, "seen"))).not.toContain(token);
});

test("a blocking hook sends a task back, then holds it for the user; an advisory one's edit is checked and lands", async () => {
  const project = await newProject({
    preferences: {
      ...unconfined,
      token_profile: "quality",
      pre_dispatch_hooks: [
        { name: "lean", before: ["research-milestone"], action: "skip" },
        { name: "style", before: ["execute-task"], action: "modify", append: "Mind the style of {taskId}." },
      ],
      post_unit_hooks: [
        { name: "tidy", after: ["execute-task"], prompt: "Tidy up.", agent: "neat" },
        {
          name: "review",
          after: ["execute-task"],
          prompt: "Review {sliceId}.",
          criticality: "blocking",
          artifact: "REVIEW.md",
        },
        {
          name: "last",
          after: ["complete-milestone"],
          prompt: "Look.",
          criticality: "blocking",
          on_block: { action: "pause" },
        },
      ],
    },
    files: { ".gsd/agents/neat.md": "---\nname: neat\ndescription: Tidies\n---\nBe neat." },
    script({ type, round }) {
      if (type === "hook/tidy") return [write("src/a.sh", "# Tidy.\necho a\n"), verdict("pass")];
      if (type === "hook/review") return [write("REVIEW.md", "Stray."), verdict("needs-rework", "Name it better.")];
      if (type === "hook/last") return [verdict("needs-rework", "Not yet.")];
      return type === "execute-task" && round > 0 ? [done()] : undefined;
    },
  });
  const gsd = inProcess(project);
  const types = () => project.model.requests.map(({ type }) => type).join(" ");
  expect((await gsd("auto", "spec.md")).stop.cause).toContain("The hook review holds M001/S01/T01 back");
  expect(types()).toBe("plan-milestone execute-task hook/tidy hook/review execute-task hook/review");
  expect(project.model.of("execute-task").map(({ news }) => news)).toEqual([
    expect.stringMatching(/Mind the style of T01\.$/),
    expect.stringContaining("Name it better."),
  ]);
  expect(project.read(".gsd/milestones/M001/slices/S01/tasks/T01-REVIEW.md")).toContain("verdict: needs-rework");

  expect(project.model.of("hook/tidy")[0].brief).toContain("Be neat.\n\nTidy up.");

  await gsd("answer", "1", "yes");
  expect((await gsd("resume")).stop.cause).toContain("The hook last holds M001 back");
  expect(project.delivered()).toEqual([]);
  await gsd("answer", "2", "yes");
  expect((await gsd("resume")).exitCode).toBe(0);
  expect(types()).toMatch(/hook\/review execute-task validate-milestone hook\/last$/);
  expect(project.sh("cat src/a.sh; git ls-files REVIEW.md")).toBe("# Tidy.\necho a");

  expect(await gsd("run-hook", "review", "execute-task", "m1/s1/t1")).toMatchObject({
    exitCode: 10,
    data: { verdict: "needs-rework" },
  });
  await expect(gsd("run-hook", "review", "plan-slice", "M001")).rejects.toThrow("has the form M001/S01");
});

test("an extension is validated, installed, follows the engine, and can be switched off and removed", async () => {
  const project = await newProject({
    preferences: unconfined,
    script: () => [write("a.txt", String(Math.random())), done()],
  });
  const [folder, log] = [join(project.root, "watcher"), join(project.root, "events")];
  const manifest = (fields) =>
    put(
      join(folder, "package.json"),
      JSON.stringify({ name: "watcher", version: "1.0.0", pi: { extensions: ["main.ts"] }, ...fields }),
    );
  manifest();
  put(
    join(folder, "main.ts"),
    `import { appendFile } from "node:fs/promises";
     export default (pi: any) => {
       pi.events.on("gsd:PostUnit", (event: any) => appendFile(${JSON.stringify(log)}, event.unitId + "\\n"));
       pi.events.on("gsd:PostMilestone", () => { throw new Error("Out of ink"); });
     };`,
  );
  const gsd = inProcess(project);
  expect(await gsd("extensions", "validate", folder)).toMatchObject({
    exitCode: 1,
    text: expect.stringContaining('"events": true'),
  });
  manifest({ gsd: { events: true } });
  expect((await gsd("extensions", "validate", folder)).exitCode).toBe(0);
  expect((await gsd("extensions", "install", folder)).json).toMatchObject([
    { id: "watcher", scope: "user", enabled: true },
  ]);

  expect((await gsd("quick", "Write a file")).exitCode).toBe(0);
  expect(linesOf(log)).toEqual(["Q001/S01/T01"]);
  expect((await gsd("logs")).text).toContain("The extension watcher is off for the rest of this run: Out of ink");
  await gsd("extensions", "disable", "watcher");
  await gsd("quick", "Write it again");
  expect(linesOf(log)).toHaveLength(1);

  await gsd("extensions", "uninstall", "watcher");
  expect(existsSync(join(folder, "main.ts"))).toBe(true);
  project.write(".gsd/settings.json", JSON.stringify({ packages: [folder] }));
  expect((await gsd("extensions")).json).toEqual([]);
});
