// What the engine does side by side, or in memory, to save time must not change what it finds.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { done, files, source, testOf, withChecks, write } from "../support/model.ts";
import { exits, newProject, specOf } from "../support/project.ts";

const env = { GSD_SLOTS: "2" };
const awaiting = (file) => `until [ -e ${file} ]; do sleep 0.05; done`;

test("a check that needs an earlier one's build gets it, and its failure goes to the worker", async () => {
  const script = ({ name, round }) => {
    if (name !== "a") return undefined;
    return [write("src/good.sh", source(round === 0 ? "broken" : "good")), ...files("a"), done()];
  };
  const project = await newProject({
    names: ["a", "b"],
    chained: true,
    script,
    env,
    files: { "src/good.sh": source("good"), "test/good.test.sh": testOf("good") },
    preferences: { verification_commands: ["mkdir -p dist && cp check.sh dist", "test -d dist && bash dist/check.sh"] },
  });
  await project.auto();
  expect(project.model.of("execute-task", "a")[1].news).toContain("expected good, got broken");
  expect(project.delivered()).toEqual(["a", "b", "good"]);
});

test("a clash proves nothing, though the check always warns of a missing module or only says that its port is taken", async () => {
  const project = await newProject({ names: ["a", "b"], chained: true, env });
  const [port, asked, clashed] = ["port", "asked", "clashed"].map((name) => join(project.root, name));
  const suite = `[ ! -f src/a.sh ] || [ -e ${asked} ] || { touch ${port}; ${awaiting(asked)}; rm ${port}; }`;
  project.prefer({ verification_commands: [suite] });
  const clash = `[ -e ${asked} ] || { ${awaiting(port)}; touch ${asked}; exit 1; }`;
  project.model.script = withChecks(
    `echo "ImportError: no speedups"; [ -f src/a.sh ] || ${clash}`,
    `[ -f src/b.sh ] || ! mkdir ${clashed} || { echo "listen EADDRINUSE, Cannot find module fallback"; exit 1; }`,
  );
  await project.auto();
  expect(await project.statuses()).toEqual(["reviewed", "reviewed"]);
});

test("a spare worktree's set-up cannot make the baseline red", async () => {
  const project = await newProject({ env });
  const [resetting, begun] = ["resetting", "begun"].map((name) => join(project.root, name));
  project.prefer({
    setup_command: `case $PWD in */gsd-1) touch ${resetting} ${begun}; sleep 1; rm ${resetting} ;; *) ${awaiting(begun)} ;; esac`,
    verification_commands: [`test ! -e ${resetting}`],
  });
  expect((await project.auto(0, "--jobs", "1")).output).not.toContain("already fails");
});

test("a moved target is merged after the project has moved, and after its worktrees were deleted", async () => {
  const project = await newProject({
    files: { "app/.gsd/RUNTIME.md": "Use bash.\n", "app/spec.md": specOf(["a"]) },
    preferences: { verification_commands: ["true"] },
  });
  const gsd = async (...args) => exits(0, await project.start(args, { cwd: join(project.dir, "app") }));
  const commit = (name) => project.sh(`echo x > ${name} && git add ${name} && git commit -qm ${name}`);
  await gsd("auto", "spec.md", "--no-deliver");
  commit("first");
  project.sh("mv ../repo ../moved");
  project.dir = join(project.root, "moved");
  await gsd("deliver");

  project.write("app/spec.md", specOf(["a", "b"]));
  await gsd("auto", "spec.md", "--no-deliver");
  commit("second");
  rmSync(join(project.home, ".gsd/worktrees"), { recursive: true });
  await gsd("deliver");
  expect(project.sh("ls first second app/src/*")).toBe("app/src/a.sh\napp/src/b.sh\nfirst\nsecond");
});
