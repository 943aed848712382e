import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { expect, test } from "vitest";
import { newMilestone } from "../../src/core/model.ts";
import { Store } from "../../src/store/store.ts";
import { call, done, files, task, write } from "../support/model.ts";
import { frontMatter, newProject, specOf } from "../support/project.ts";

const M1 = ".gsd/milestones/M001";
const entry = (box, id, name, verify = `bash test/${name}.test.sh`) =>
  `- [${box}] **${id}: Add ${name}** \`est:5m\`\n  Write ${name} with care.\n  - Verify: ${verify}\n`;
const counts = async (project) => {
  const { milestones, tasks } = await project.json("read", "progress");
  return `${milestones.done}/${milestones.total} milestones, ${tasks.done}/${tasks.total} tasks`;
};
const built = (project) => project.model.of("execute-task").map(({ name }) => name);

test("a GSD 2 project goes on at its open task, on top of its branch, and keeps every word", async () => {
  const roadmap =
    "# M001: Scripts\n\n## Key Risks\n\n- Quoting.\n\n## Slices\n\n- [ ] **S01: First** `risk:low` `depends:[]`\n  > After this: a and b run\n- [ ] **S02: Second** `risk:low` `depends:[]`\n  > After this: c runs\n";
  const project = await newProject({
    files: {
      [`${M1}/M001-ROADMAP.md`]: roadmap,
      [`${M1}/M001-CONTEXT.md`]: "# M001\n\nPrefer echo to printf.\n",
      [`${M1}/slices/S01/S01-PLAN.md`]: `# S01\n\n## Tasks\n\n${entry("x", "T01", "a")}${entry(" ", "T02", "b")}`,
      [`${M1}/slices/S02/S02-PLAN.md`]: `# S02\n\n## Tasks\n\n${entry(" ", "T01", "c", "Run it and look at the output.")}`,
    },
    script: ({ type, criteria }) =>
      type === "refine-slice"
        ? [
            call("submit_plan", {
              slices: [{ id: "S02", tasks: [task("T01", "c", [criteria[0].id], { do: undefined })] }],
            }),
          ]
        : undefined,
  });
  project.sh("git switch -qc milestone/M001 && mkdir src && echo 'echo a' > src/a.sh");
  project.sh("git add -A && git commit -qm 'Add a' && git switch -q trunk");
  expect((await project.json("query")).next).toMatchObject({ unitType: "execute-task", unitId: "M001/S01/T02" });
  expect([project.sh("git status --porcelain"), project.has(".git/gsd")]).toEqual(["", false]);

  expect((await project.gsd(0, "auto")).stdout).toContain("3 of 3 landed (1 imported, not proven)");
  expect(project.model.requests.map(({ type, id }) => `${type} ${id}`)).toEqual([
    "execute-task M001/S01/T02",
    "refine-slice M001/S02",
    "execute-task M001/S02/T01",
    "validate-milestone M001",
  ]);
  expect(project.model.of("execute-task", "c")[0].brief).toMatch(/Prefer echo to printf[\s\S]*Write c with care/);
  expect([project.delivered(), project.sh("git status --porcelain")]).toEqual([["a", "b", "c"], ""]);
  expect(project.read(`${M1}/imported/M001-ROADMAP.md`)).toBe(roadmap);
  project.sh("git clone -q . ../clone");
  project.dir = join(project.root, "clone");
  expect(await project.statuses()).toEqual(["proven", "proven"]);
});

test("edits to a plan and a requirement are adopted, feedback reaches the planner, and a tick finishes nothing", async () => {
  const project = await newProject({ names: ["a", "b"] });
  await project.gsd(0, "plan", "spec.md");
  const path = `${M1}/slices/S01/S01-PLAN.md`;
  const edited = project
    .read(path)
    .replace("[ ] **T01: Add a**", "[x] **T01: Add a**\n  > Is this one needed?")
    .replace("Add b**", "Add b, gently**");
  project.write(path, `\ufeff${edited}\nKeep every script short.\n`.replaceAll("\n", "\r\n"));
  await project.gsd(0, "knowledge", "rule", "An unrelated rule.");
  project.model.script = ({ type, criteria }) =>
    type === "plan-milestone" && criteria.length > 0
      ? [call("submit_plan", { slices: [{ id: "S01", tasks: [task("T03", "c", ["R001"])] }] })]
      : undefined;
  project.write(".gsd/REQUIREMENTS.md", "### R001 — `c` prints its name\n- Primary owning slice: M001/S01\n");

  const { stdout } = await project.auto();
  expect(stdout).toContain("only its checks can tick S01/T01");
  expect(project.model.of("plan-milestone").at(-1).brief).toContain('under "T01: Add a": Is this one needed?');
  expect(project.model.of("execute-task", "b")[0].brief).toMatch(/Keep every script short[\s\S]*Add b, gently/);
  expect(project.delivered()).toEqual(["a", "b", "c"]);
  expect(project.sh(`git show HEAD:${path}`)).toMatch(/Add b, gently[\s\S]*## Notes\n\nKeep every script short/);
  expect(project.read(path.replace(".md", ".edited.md"))).toContain("Is this one needed?");
});

test("teammates' milestones do not collide, wait until asked for, and follow pulls and switches of branch", async () => {
  const project = await newProject({
    files: { ".gsd/PREFERENCES.md": frontMatter({ mode: "team" }), "other.md": specOf(["b"]) },
  });
  const [mine, theirs] = [project.dir, join(project.root, "theirs")];
  project.sh(
    "git branch before && git clone -q . ../theirs && git -C ../theirs config user.email other@example.invalid",
  );
  project.dir = theirs;
  await project.gsd(0, "plan", "other.md");
  project.sh("git add -A && git commit -qm plan");
  project.dir = mine;
  await project.gsd(0, "plan", "spec.md");
  project.sh("git pull -q --no-rebase --no-edit ../theirs trunk");
  await project.gsd(0, "auto");
  expect([built(project), await counts(project)]).toEqual([["a"], "1/2 milestones, 1/2 tasks"]);

  // With the store gone, its owner's files are enough to go on.
  project.dir = theirs;
  project.sh("rm -r .git/gsd");
  await project.gsd(0, "auto");
  project.dir = mine;
  project.sh("git pull -q --no-rebase --no-edit ../theirs trunk");
  expect([project.delivered(), await counts(project)]).toEqual([["a", "b"], "2/2 milestones, 2/2 tasks"]);
  expect(project.model.of("plan-milestone")).toHaveLength(2);
  project.sh("git switch -q before");
  expect(await counts(project)).toBe("0/0 milestones, 0/0 tasks");
});

test("a milestone whose id a teammate has used goes on under a new one", async () => {
  const project = await newProject({ files: { "other.md": specOf(["b"]) } });
  project.sh("git clone -q . ../theirs");
  await project.auto(0, "--no-deliver");
  const mine = project.dir;
  project.dir = join(project.root, "theirs");
  await project.gsd(0, "auto", "other.md");
  project.dir = mine;
  project.sh("rm -r .gsd && git pull -q ../theirs trunk");
  expect((await project.gsd(0, "deliver")).stdout).toContain("yours goes on as M002");
  expect([project.delivered(), built(project)]).toEqual([
    ["a", "b"],
    ["a", "b"],
  ]);
  expect(project.read(`${M1}/M001-ROADMAP.md`)).toContain("`b` prints");
});

test("in a monorepo, a package is a project of its own, and its plans can stay out of git", async () => {
  const project = await newProject({
    bare: true,
    files: {
      "AGENTS.md": "The rule of the whole repository.",
      "shared.txt": "old\n",
      "packages/api/spec.md": specOf(["a"]),
      "packages/api/Makefile": "",
      "packages/api/.gsd/PREFERENCES.md": frontMatter({
        verification_commands: ["test -e Makefile"],
        git: { commit_plans: false },
        phases: { skip_milestone_validation: true },
      }),
    },
    script: ({ type }, usual) =>
      type === "execute-task" ? [call("bash", { command: "echo new > ../../shared.txt" }), ...usual] : undefined,
  });
  project.dir = join(project.dir, "packages/api");
  await project.auto();
  expect(project.sh("git show --format= --name-only").split("\n")).toEqual([
    "packages/api/src/a.sh",
    "packages/api/test/a.test.sh",
    "shared.txt",
  ]);
  expect(project.model.requests[0].body).toContain("The rule of the whole repository.");
  expect([project.sh("git status --porcelain"), project.has(`${M1}/M001-SUMMARY.md`)]).toEqual(["", true]);
  project.sh("rm -r ../../.git/gsd");
  expect([await project.statuses(), project.model.of("validate-milestone")]).toEqual([["unreviewed"], []]);
});

test("a workspace's repositories are built together, and each gets its own commit or none", async () => {
  const repositories = {
    api: { path: "api", role: "the server", verification: ["test -e README"] },
    web: { path: "web", commit_policy: "skip" },
  };
  const project = await newProject({
    files: {
      ".gitignore": "/api\n/web/",
      "api/README": "",
      "web/README": "",
      ".gsd/PREFERENCES.md": frontMatter({ workspace: { repositories } }),
    },
    script: ({ type }) =>
      type === "execute-task"
        ? [...files("a"), write("api/new.txt", "api\n"), write("web/new.txt", "web\n"), done()]
        : undefined,
  });
  project.sh("for name in api web; do (cd $name && git init -q && git add -A && git commit -qm start); done");
  project.write("web/new.txt", "mine\n");
  expect((await project.auto(10)).stdout).toContain("would overwrite your uncommitted new.txt");
  expect(project.sh("git -C api log --format=%s")).toBe("start");
  expect(project.model.of("plan-milestone")[0].brief).toMatch(
    /\(cd api && test -e README\)[\s\S]*api\/ \(the server\)/,
  );

  project.sh("rm web/new.txt && cd api && echo later > later.txt && git add -A && git commit -qm later");
  await project.gsd(0, "deliver");
  expect(project.sh("git -C api log --format=%s; git -C api status --porcelain; ls api").split("\n")).toEqual([
    ...["feat(M001): scripts", "later", "start"],
    ...["README", "later.txt", "new.txt"],
  ]);
  expect(project.sh("git -C web log --format=%s; git -C web status --porcelain")).toBe("start\nA  new.txt");
  expect(project.sh("git diff --name-only HEAD^ -- ':!.gsd'; git status --porcelain")).toBe("src/a.sh\ntest/a.test.sh");
});

test("migrate and recover show a preview, apply only that, and leave the originals alone", async () => {
  const project = await newProject({
    files: {
      ".planning/ROADMAP.md": "### Phase 1: One\n### Phase 2: Two\n",
      ".planning/phases/01-one/01-01-PLAN.md": "Do it.",
    },
  });
  expect((await project.gsd(1, "auto")).output).toContain("`gsd migrate`");
  expect((await project.gsd(0, "status")).output).toContain("`gsd migrate`");
  const { sha256 } = await project.json("migrate");
  project.write(".planning/phases/01-one/01-01-SUMMARY.md", "Did it.");
  expect((await project.gsd(1, "migrate", `--preview=${sha256}`)).output).toContain("Nothing was imported");
  expect(project.has(".gsd")).toBe(false);
  await project.gsd(0, "migrate", `--preview=${(await project.json("migrate")).sha256}`);
  expect((await project.gsd(0, "migrate", "--yes")).stdout).toContain("migrated before");

  // Behind a link, with a database that is behind the markdown.
  project.sh("mv .gsd ../state && ln -s ../state .gsd");
  using sqlite = new DatabaseSync(join(project.dir, ".gsd/gsd.db"));
  sqlite.exec(
    `CREATE TABLE milestones AS SELECT 'M001' id; CREATE TABLE slices AS SELECT 'M001' milestone_id, 'S01' id`,
  );
  expect((await project.gsd(0, "status")).stdout).toContain("`gsd recover` follows the markdown");
  await project.gsd(0, "recover", `--preview=${(await project.json("recover")).sha256}`);
  await project.gsd(0, "rebuild", "markdown");
  expect(await counts(project)).toBe("0/1 milestones, 1/1 tasks");
  expect(project.read(`${M1}/slices/S01/S01-PLAN.md`)).toContain("(imported)");
  expect(project.read(`${M1}/imported/slices/S01/tasks/T01-SUMMARY.md`)).toBe("Did it.");
});

test("rebuild markdown writes missing views again, and keeps one that was edited", async () => {
  const milestone = newMilestone({
    ...{ id: "M001", title: "Plan", source: "spec.md", target: "trunk", start: "0", spec: "It works." },
    slices: [{ id: "S01", title: "One", demo: "", depends: [], sketch: [] }],
  });
  const project = await newProject();
  new Store(join(project.dir, ".git/gsd"), true).milestones.add(milestone, { event: "added" });
  project.write(`${M1}/M001-ROADMAP.md`, "Mine.");
  expect((await project.gsd(0, "rebuild", "markdown")).stdout).toContain("Wrote 3 files");
  expect([project.read(`${M1}/M001-ROADMAP.edited.md`), project.has(`${M1}/slices/S01/S01-PLAN.md`)]).toEqual([
    "Mine.",
    true,
  ]);
});
