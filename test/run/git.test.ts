import { expect, test } from "vitest";
import { ask, bash, call, done, files, source, task, testOf, withChecks, write } from "../support/model.ts";
import { exits, gate, newProject, until } from "../support/project.ts";

const USERS_WORK = "git status --porcelain -- ':!.gsd'; git diff; git diff --cached; git stash list; cat untracked.txt";
/** Does something in the user's checkout while the first review is being written. */
const duringReview = (project, command, script?) => {
  project.model.script = (request, usual) => {
    if (request.type === "validate-milestone" && project.model.of(request.type).length === 1) project.sh(command);
    return script?.(request, usual);
  };
};

test("the user's staged, unstaged and untracked work stays as it is, and an overlap blocks by name", async () => {
  const script = ({ name }, usual) => name && [write("shared.txt", "theirs\n"), ...usual];
  const project = await newProject({ script, files: { "shared.txt": "old\n", "staged.txt": "old\n" } });
  project.sh("echo mine | tee shared.txt staged.txt untracked.txt; git add staged.txt");
  const [work, index] = [project.sh(USERS_WORK), project.sh("cksum .git/index")];
  expect((await project.auto(10)).stdout).toContain("would overwrite your uncommitted shared.txt");
  expect([project.sh("cksum .git/index"), project.sh(USERS_WORK)]).toEqual([index, work]);
  project.sh("git checkout shared.txt");
  await project.gsd(0, "deliver");
  expect(project.sh("git status --porcelain")).toBe("M  staged.txt\n?? untracked.txt");
});

test("work goes to the branch recorded at the start, and stays kept while that cannot be done", async () => {
  const project = await newProject();
  duringReview(project, "git switch -qc other && git branch -D trunk");
  expect((await project.auto(10)).stdout).toContain("trunk no longer exists");
  expect(project.sh("git show milestone/M001:src/a.sh")).toBe("echo a");
  project.sh("git branch trunk");
  await project.gsd(0, "deliver");
  expect([
    project.sh("git show trunk:src/a.sh"),
    project.delivered(),
    project.sh("git branch --show-current; git status --porcelain"),
  ]).toEqual(["echo a", [], "other"]);
});

test("a target that has moved is merged and checked again, with no model", async () => {
  const project = await newProject();
  duringReview(
    project,
    "echo x > theirs.txt; echo 'exit 1' > red.test.sh; mkdir test; mv red.test.sh test; git add theirs.txt test; git commit -qm theirs",
  );
  await project.auto();
  expect([project.sh("git log --format=%s"), project.has("theirs.txt"), project.model.requests.length]).toEqual([
    "feat(M001): scripts\ntheirs\nstart",
    true,
    3,
  ]);
});

test("a commit that the user takes back during the run does not return", async () => {
  const project = await newProject({ preferences: { git: { merge_strategy: "merge" } } });
  project.sh("echo oops > oops.txt; git add oops.txt; git commit -qm oops");
  duringReview(project, "git reset -q --hard HEAD^");
  await project.auto();
  expect([project.has("oops.txt"), project.sh("git log --format=%s")]).toEqual([false, "feat(M001): scripts\nstart"]);
});

test("a conflict with the target is resolved away from the checkout, and markers are never committed", async () => {
  const project = await newProject({ files: { "list.txt": "old\n" } });
  duringReview(project, "echo theirs > list.txt; git commit -qam theirs", ({ name, id, round }, usual) => {
    if (name) return [write("list.txt", "ours\n"), ...usual];
    if (id === "M001/S02/T01") return round === 0 ? [done()] : [write("list.txt", "ours\ntheirs\n"), done()];
  });
  await project.auto();
  const [first, second] = project.model.requests.filter(({ id }) => id === "M001/S02/T01");
  expect([first.news, second.news]).toEqual([
    expect.stringContaining("conflict markers: list.txt"),
    expect.stringContaining("list.txt:1 holds a conflict marker"),
  ]);
  expect([
    project.read("list.txt"),
    project.sh("git log --all --oneline -G'^<<<<<<<'"),
    project.model.of("validate-milestone").length,
  ]).toEqual(["ours\ntheirs\n", "", 2]);
});

test("a conflict between tasks goes to the later one's session, and uses none of its fix rounds", async () => {
  const both = gate();
  const project = await newProject({
    names: ["a", "b"],
    files: { "list.txt": "old\n" },
    preferences: { verification_max_retries: 0 },
  });
  project.model.script = async ({ name, round }, usual) => {
    if (project.model.of("execute-task").length === 2) both.open();
    if (name) await both.wait();
    return name && [write("list.txt", round === 0 ? `${name}\n` : "a\nb\n"), ...usual];
  };
  await project.auto();
  expect([project.read("list.txt"), project.model.of("execute-task").at(-1).news]).toEqual([
    "a\nb\n",
    expect.stringContaining("conflict markers: list.txt"),
  ]);
});

test("a conflicting lock file is made again by its own tool", async () => {
  const library = (name) => ({ [`${name}/package.json`]: JSON.stringify({ name, version: "1.0.0" }) });
  const manifest =
    '{\n"dependencies": {\n},\n"name": "app",\n"version": "1.0.0",\n"private": true,\n"devDependencies": {\n}\n}\n';
  const project = await newProject({
    names: ["a", "b"],
    files: { ...library("liba"), ...library("libb"), "package.json": manifest },
    commit: false,
    env: { npm_config_offline: "true" },
  });
  project.sh("npm install --no-audit --no-fund >/dev/null && git init -q && git add -A && git commit -qm start");
  const both = gate();
  project.model.script = async ({ name }, usual) => {
    if (project.model.of("execute-task").length === 2) both.open();
    if (!name) return;
    await both.wait();
    const field = name === "a" ? '"dependencies": {\n' : '"devDependencies": {\n';
    return [
      write("package.json", manifest.replace(field, `${field}"lib${name}": "file:lib${name}"\n`)),
      bash("npm install --no-audit --no-fund"),
      ...usual,
    ];
  };
  await project.auto();
  expect(Object.keys(JSON.parse(project.read("package-lock.json")).packages)).toEqual(
    expect.arrayContaining(["node_modules/liba", "node_modules/libb"]),
  );
  expect(project.model.of("execute-task")).toHaveLength(2);
});

test("a hook that reformats gets a second go, and one that refuses is answered by the model", async () => {
  const hook =
    "#!/bin/sh\nif grep -q '  ' src/a.sh; then sed 's/  */ /' src/a.sh > x && mv x src/a.sh; exit 1; fi\n! grep -rn LINT src\n";
  const script = ({ name, round }, usual) =>
    name && [usual[1], write("src/a.sh", round === 0 ? "echo a # LINT\n" : "echo    a\n"), done()];
  const project = await newProject({
    script,
    files: {
      ".gitignore": ".hooks\n",
      ".hooks/pre-commit": hook,
      ".hooks/commit-msg": '#!/bin/sh\necho "Checked-by: hook" >> "$1"\n',
    },
  });
  project.sh("git config core.hooksPath .hooks");
  await project.auto();
  expect(project.model.of("execute-task").map(({ news }) => news.includes("src/a.sh:1:echo a # LINT"))).toEqual([
    false,
    true,
  ]);
  expect([project.read("src/a.sh"), project.sh("git log -1 --format=%B")]).toEqual([
    "echo a\n",
    expect.stringContaining("Checked-by: hook"),
  ]);
});

test("a task whose commit is always refused is not done", async () => {
  const project = await newProject({ preferences: { verification_auto_fix: false } });
  project.write(".git/hooks/pre-commit", "#!/bin/sh\necho never; exit 1\n");
  expect((await project.auto(10)).stdout).toMatch(/a commit hook refused it:\s+never/);
  expect([project.delivered(), (await project.gsd(0, "diff", "S01/T01")).stdout]).toEqual([
    [],
    expect.stringContaining("+echo a"),
  ]);
});

test("a submodule is populated, and what a task commits or leaves in it stays reachable", async () => {
  const edit = bash(
    "cd lib && cat base.txt && echo one > one.txt && git add . && git commit -qm one && echo two > two.txt",
  );
  const project = await newProject({
    script: ({ name }, usual) => name && [edit, ...usual],
    preferences: { sandbox: { enabled: false } },
  });
  project.sh("git init -q ../lib && (cd ../lib && echo base > base.txt && git add . && git commit -qm base)");
  project.sh(
    "git -c protocol.file.allow=always submodule add -q ../lib lib && git commit -qm submodule && rm -rf ../lib",
  );
  await project.auto();
  expect(project.sh("git -C lib ls-tree --name-only $(git rev-parse HEAD:lib) | xargs")).toBe(
    "base.txt one.txt two.txt",
  );
  expect(project.sh("git -C lib for-each-ref --format='%(objectname)' refs/gsd")).toContain(
    project.sh("git rev-parse HEAD:lib"),
  );
});

test("file tools stay in the worktree, and with no sandbox a stray write is reported", async () => {
  const project = await newProject({ preferences: { sandbox: { enabled: false } } });
  const strays = [
    write(`${project.dir}/src/a.sh`, "x"),
    bash(`ln -s ${project.home} out; echo x > ${project.dir}/stray.txt`),
    call("read", { path: "out/.gitconfig" }),
    bash("rm out; git push"),
    bash("rm out"),
  ];
  project.model.script = ({ name, turn }) => (name && turn === 0 ? strays : undefined);
  const { output } = await project.auto();
  expect(project.model.of("execute-task")[1].news).toMatch(
    /outside your worktree. Use \S+gsd-1\/src\/a.sh instead[\s\S]*out\/.gitconfig is outside[\s\S]*nothing is pushed/,
  );
  expect(output).toMatch(
    /Sandbox +off \(sandbox.enabled is false\)[\s\S]*Your checkout changed during the run: stray.txt/,
  );
});

test("whatever the model does to HEAD, its files become one commit", async () => {
  const mess = bash(
    "git add -A; git commit -qm mine; git init -q inner; echo x > inner/file; rm .git.tmp 2>/dev/null; mv .git .git.tmp; mv .git.tmp /tmp/$$.link; rm /tmp/$$.link",
  );
  const project = await newProject({
    script: ({ name }) => name && [...files("a"), mess, done({ summary: "Add a." })],
    preferences: { sandbox: { enabled: false } },
  });
  await project.auto();
  expect([project.sh("git log --format=%s refs/gsd/M001/tasks"), project.read("inner/file")]).toEqual([
    "feat(S01/T01): add a\nstart",
    "x\n",
  ]);
});

test("merge_strategy merge keeps the task commits", async () => {
  const project = await newProject({
    names: ["a", "b"],
    chained: true,
    preferences: { git: { merge_strategy: "merge" } },
  });
  await project.auto();
  expect(project.sh("git log --topo-order --format=%s; git status --porcelain")).toBe(
    "feat(M001): scripts\nfeat(S01/T02): add b\nfeat(S01/T01): add a\nstart",
  );
});

test.each([
  ["none", "trunk", "docs(M001): record the plan and its proof\nfeat(S01/T02): add b\nfeat(S01/T01): add a\nstart"],
  ["branch", "milestone/M001", "feat(M001): scripts\nstart"],
])("with isolation %s, each task reaches the checkout as it lands", async (isolation, branch, log) => {
  const hold = gate();
  const project = await newProject({
    names: ["a", "b"],
    chained: true,
    script: ({ name }) => (name === "b" ? hold.wait() : undefined),
    preferences: { git: { isolation } },
  });
  const run = project.auto();
  await hold.reached();
  await until(() => project.delivered().length === 1);
  expect([project.sh("git branch --show-current"), project.read("src/a.sh")]).toEqual([branch, source("a")]);
  hold.open();
  await run;
  expect(project.sh("git log --format=%s; git status --porcelain; git branch")).toBe(`${log}\n* trunk`);
});

test("collapse_cadence slice delivers a commit for each slice", async () => {
  const script = ({ type }, usual) => {
    if (type === "plan-milestone") {
      usual[0].args.slices = [
        { id: "S01", tasks: [task("T01", "a", ["C1"])] },
        { id: "S02", depends: ["S01"], tasks: [task("T01", "b", ["C2"])] },
      ];
    }
  };
  const project = await newProject({ names: ["a", "b"], script, preferences: { git: { collapse_cadence: "slice" } } });
  await project.auto();
  expect(
    project.sh("git log --reverse --format= --name-only -- src; git rev-list --count HEAD; git status --porcelain"),
  ).toBe("src/a.sh\nsrc/b.sh\n4");
  expect(project.model.of("validate-milestone")[0].brief).toContain("src/a.sh (new)");
});

test("a project that ignores .gsd gets no views in git, and can still verify", async () => {
  const project = await newProject({ files: { ".gitignore": ".gsd/\n" } });
  await project.auto();
  expect([project.sh("git ls-files .gsd; git status --porcelain"), await project.statuses()]).toEqual(["", ["proven"]]);
});

test("a blocked task sees the fix that the user commits to the target", async () => {
  const script = withChecks("bash test/a.test.sh", "test -f fixture.txt && bash test/b.test.sh");
  const project = await newProject({ names: ["a", "b"], script, preferences: { verification_auto_fix: false } });
  await project.auto(10);
  project.sh("touch fixture.txt; git add fixture.txt; git commit -qm fixture");
  await project.gsd(0, "retry");
  await project.auto();
  expect(project.delivered()).toEqual(["a", "b"]);
});

test("the user's commits on the milestone branch are reviewed and delivered with it", async () => {
  const project = await newProject();
  await project.auto(0, "--no-deliver");
  project.sh(
    `git worktree add -q ../side milestone/M001 && cd ../side && printf '${source("mine")}' > src/mine.sh && git add src && git commit -qm mine`,
  );
  await project.gsd(10, "deliver");
  await project.auto();
  expect([project.delivered(), project.model.of("validate-milestone").length]).toEqual([["a", "mine"], 2]);
});

test("it works from a linked worktree, under a hook's environment, with odd names and CRLF checkouts", async () => {
  const odd = ['src dir/"quoted" ü*.txt', "-dash.txt"];
  const project = await newProject({
    script: ({ name }, usual) => name && [...odd.map((path) => write(path, "x\n")), ...usual],
    files: {
      ".gitattributes": "*.txt text eol=crlf\n",
      "test/old.test.sh": testOf("old"),
      "src/old.sh": source("old"),
    },
  });
  project.sh("git worktree add -q -b фича '../linked copy'");
  const main = project.dir;
  project.dir = `${project.root}/linked copy`;
  exits(
    0,
    await project.start(["auto", "spec.md"], {
      env: { GIT_DIR: `${main}/.git`, GIT_INDEX_FILE: `${main}/.git/index` },
    }),
  );
  expect([
    ...odd.map(project.read),
    project.sh(`git status --porcelain; git -C '${main}' status --porcelain; git rev-list --count trunk`),
  ]).toEqual(["x\r\n", "x\r\n", "1"]);
});

test("a merge keeps all that the user committed, and a worker who throws it away is sent back", async () => {
  const project = await newProject({ files: { "list.txt": "old\n", ".gitignore": "*.log\n" } });
  const theirs = "dist/mine.js .gsd/PROJECT.md forced.log notes.txt";
  duringReview(
    project,
    `mkdir dist; echo theirs | tee list.txt ${theirs}; git add -f list.txt ${theirs}; git commit -qm theirs`,
    ({ name, id, round }, usual) => {
      if (name) return [write("list.txt", "ours\n"), ...usual];
      if (id === "M001/S02/T01") {
        return [write("list.txt", "both\n"), bash(round === 0 ? "rm notes.txt" : "echo theirs > notes.txt"), done()];
      }
    },
  );
  expect((await project.auto()).output).toContain("it undoes the user's changes to notes.txt");
  expect(project.sh(`cat list.txt ${theirs} | xargs`)).toBe("both theirs theirs theirs theirs");
});

test.each([["reset -q --hard HEAD^"], ["revert --no-edit HEAD"]])(
  "after git %s, a spec no longer counts as delivered",
  async (undo) => {
    const project = await newProject();
    await project.auto();
    project.sh(`git ${undo}`);
    await project.auto();
    expect([project.delivered(), await project.statuses()]).toEqual([["a"], ["proven"]]);
  },
);

test("a file may become a folder, and a folder a file", async () => {
  const swap = bash("rm -r data folder; mkdir data; touch data/one folder");
  const project = await newProject({
    script: ({ name }, usual) => name && [swap, ...usual],
    files: { data: "x", "folder/one": "x" },
  });
  await project.auto();
  expect(project.sh("git ls-files data folder | xargs")).toBe("data/one folder");
});

test("a parked task gets the commit that it asked for", async () => {
  const script = ({ name, round }, usual) =>
    name && (round === 0 ? [ask("Please commit a fixture.")] : [bash("cp fixture.txt copy.txt"), ...usual]);
  const project = await newProject({ script });
  await project.auto(10);
  project.sh("touch fixture.txt; git add fixture.txt; git commit -qm fixture");
  await project.gsd(0, "answer", "1", "Done");
  await project.auto();
  expect(project.has("copy.txt")).toBe(true);
});

test("the user may commit everything in mid-run, views included", async () => {
  const project = await newProject();
  duringReview(project, "touch mine.txt; git add -A; git commit -qm everything");
  await project.auto();
  expect([project.sh("git status --porcelain; git log --format=%s"), await project.statuses()]).toEqual([
    "feat(M001): scripts\neverything\nstart",
    ["proven"],
  ]);
});

test("a .gsd that links to another tool's folder is kept out of git, and its milestones are left alone", async () => {
  const project = await newProject({ files: { ".gitignore": ".gsd\n" } });
  project.sh(
    "mkdir -p ../state/milestones/M001; echo theirs > ../state/milestones/M001/M001-ROADMAP.md; ln -s ../state .gsd",
  );
  expect((await project.auto()).stdout).toContain("M002 Scripts: delivered");
  expect([
    project.sh("git ls-files .gsd; git status --porcelain"),
    project.read(".gsd/milestones/M001/M001-ROADMAP.md"),
  ]).toEqual(["", "theirs\n"]);
});
