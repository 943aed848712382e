import { expect, test } from "vitest";
import { bash, done, files, write } from "../support/model.ts";
import { gate, newProject } from "../support/project.ts";

test("a damaged store is found on opening, and doctor --fix restores the good copy", async () => {
  const project = await newProject();
  await project.auto();
  project.sh(
    "rm -f .git/gsd/gsd.sqlite-*; yes | head -c 30000 | dd of=.git/gsd/gsd.sqlite bs=1024 seek=8 conv=notrunc 2>/dev/null",
  );
  expect((await project.auto(1)).output).toContain("gsd doctor --fix");
  expect(JSON.parse((await project.gsd(1, "doctor", "--json")).stdout)).toMatchObject({
    ok: false,
    basePath: project.dir,
    issues: expect.arrayContaining([expect.objectContaining({ code: "store" })]),
  });
  expect((await project.json("doctor", "--fix")).fixesApplied).toEqual([expect.stringContaining("Restored")]);
  expect(await project.json("inspect")).toMatchObject({ integrity: "ok", rows: { tasks: 1, attempts: 3 } });
});

test("forensics and logs lead from a blocked run to its transcript", async () => {
  const project = await newProject({
    script: ({ name }) => name && [...files("a", "wrong"), done()],
    preferences: { verification_auto_fix: false },
  });
  await project.auto(10);
  expect((await project.gsd(0, "forensics")).stdout).toMatch(
    /3 attempts failed[\s\S]*expected a, got wrong[\s\S]*gsd logs M001\/S01\/T01/,
  );
  expect((await project.gsd(0, "logs", "M001/S01/T01")).stdout).toContain("echo wrong");
  expect((await project.gsd(0, "logs", "--lines", "1")).stdout).toMatch(/^\d{4}-.*The attempt failed.*\n$/);
});

test("cleanup reports before it deletes, follows no link, and keeps unsaved edits", async () => {
  const hold = gate();
  const project = await newProject({ names: ["a", "b"] });
  project.sh("mkdir ../outside; touch ../outside/precious");
  project.model.script = ({ name, turn }) =>
    name === "a" ? (turn === 0 ? [write("unsaved.txt", "x"), bash("true")] : hold.wait()) : undefined;
  const run = project.start(["auto", "spec.md"]);
  await hold.reached();
  await project.gsd(1, "cleanup", "--apply");
  await project.gsd(0, "stop");
  await run;
  project.sh(`ln -s ${project.root}/outside "$(echo ~/.gsd/worktrees/*/gsd-engine)/link"`);
  const worktrees = () => project.sh("git worktree list");
  expect([(await project.gsd(0, "cleanup")).stdout, worktrees()]).toEqual([
    expect.stringContaining("gsd-engine"),
    expect.stringContaining("gsd-engine"),
  ]);
  await project.gsd(0, "cleanup", "--apply");
  expect([worktrees().includes("gsd-engine"), project.has("../outside/precious")]).toEqual([false, true]);
  hold.open();
  await project.auto();
  expect(project.has("unsaved.txt")).toBe(true);
});

test("named worktrees are made, listed, merged and removed, and unmerged work needs consent", async () => {
  const project = await newProject();
  for (const name of ["one", "two", "idle"]) await project.gsd(0, "wt", "create", name);
  const pathOf = async (name) => (await project.gsd(0, "worktree", "switch", name)).stdout.trim();
  project.sh(
    `cd '${await pathOf("one")}' && touch one.txt && git add . && git commit -qm one && touch '${await pathOf("two")}/two.txt'`,
  );
  project.sh("touch main.txt && git add . && git commit -qm main");
  expect(Object.fromEntries((await project.json("wt", "list")).map(({ name, state }) => [name, state]))).toEqual({
    idle: "clean",
    one: "unmerged",
    two: "uncommitted",
  });
  await project.gsd(0, "wt", "clean");
  await project.gsd(0, "wt", "merge", "one");
  await project.gsd(1, "wt", "remove", "two");
  expect((await project.gsd(1, "wt", "remove", "two", "--force")).output).toContain("--yes");
  await project.gsd(0, "wt", "remove", "two", "--force", "--yes");
  expect(project.sh("git ls-files '*.txt'; git branch; git status --porcelain")).toBe("main.txt\none.txt\n* trunk");
});
