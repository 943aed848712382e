// Real git remotes, and the real `gh` against a stand-in for GitHub.
import { join } from "node:path";
import { expect, test } from "vitest";
import { Store } from "../../src/store/store.ts";
import { withGitHub } from "../support/github.ts";
import { call, done, files, review, task } from "../support/model.ts";
import { dummyToken, exits, newProject, put, specOf } from "../support/project.ts";
import { openTerminal } from "../support/terminal.ts";

const commit = (file, text, message) =>
  `mkdir -p test && echo ${text} > ${file} && git add -A && git commit -qm '${message}'`;

const hooksOf = (project, hooks) => {
  const entries = Object.entries(hooks).map(([event, command]) => [event, [{ command }]]);
  put(join(project.home, ".gsd/agent/settings.json"), JSON.stringify({ hooks: Object.fromEntries(entries) }));
};

test("a review-only repository gets a pull request, and the outside squash is its delivery", async () => {
  const preferences = { git: { auto_pr: true, pr_target_branch: "develop", commit_plans: false } };
  const project = await newProject({ names: ["a", "b"], preferences });
  project.sh("git branch develop && git commit -q --allow-empty -m 'only on trunk'");
  const github = await withGitHub(project);
  project.sh("git push -q -u origin develop");
  const before = project.sh("git rev-parse trunk develop");

  put(join(github.bare, "hooks/pre-receive"), "#!/bin/sh\necho closed for today; exit 1\n");
  expect((await project.auto(10)).output).toMatch(/closed for today[\s\S]*kept on milestone\/M001[\s\S]*gsd ship M001/);
  expect(github.writes).toEqual([]);
  project.sh(`rm ${github.bare}/hooks/pre-receive`);
  expect((await project.gsd(0, "ship", "M001")).output).toContain("waits in https://github.localhost/acme/app/pull/1");
  await project.auto();
  await project.gsd(0, "ship");
  expect(github.writes.map((write) => write.call)).toEqual(["POST /repos/acme/app/pulls"]);
  expect(github.pulls()).toMatchObject([{ base: "develop", head: "acme:milestone/M001", draft: false }]);
  expect(github.pulls()[0].body).toContain(
    "| C2 | \\`b\\` prints its name. | proven | bash test/b.test.sh | Ran it. |",
  );
  expect(project.sh("git rev-parse trunk develop")).toBe(before);
  expect(github.git("log --name-only --format=%s milestone/M001")).not.toMatch(/\.gsd|only on trunk/);

  // A change to the spec goes into the same pull request, and a reviewer's words stay.
  github.pulls()[0].body += "\n\nCloses #7";
  project.write("spec.md", specOf(["a", "b", "c"]));
  await project.auto();
  expect(github.pulls()).toHaveLength(1);
  expect(github.pulls()[0].body).toMatch(/3 proven[\s\S]*Closes #7$/);
  expect(project.sh("git branch --list milestone/M001")).not.toBe("");

  github.elsewhere(
    "git switch -q develop && echo x > x && git add x && git commit -qm other && git merge -q --squash origin/milestone/M001 && git commit -qm 'Scripts (#1)' && git push -q",
  );
  const requests = project.model.requests.length;
  project.sh("git switch -q develop && git pull -q");
  expect((await project.gsd(0, "status")).output).toContain(
    `delivered to develop as ${project.sh("git rev-parse --short=7 HEAD")}`,
  );
  expect(project.sh("git branch --list milestone/M001")).toBe("");
  await project.auto();
  expect(await project.statuses()).toEqual(["proven", "proven", "proven"]);
  expect(project.model.requests).toHaveLength(requests);
});

test("a held milestone ships with its plans, and GitHub is asked about a merge that a reviewer changed", async () => {
  const project = await newProject();
  const github = await withGitHub(project);
  await project.auto(0, "--no-deliver");
  await project.gsd(0, "ship", "--draft");
  expect(github.pulls()).toMatchObject([{ draft: true }]);
  await project.gsd(0, "ship");
  expect(github.writes.map((write) => write.call)).toEqual(["POST /repos/acme/app/pulls", "POST /graphql"]);
  expect(github.git("ls-tree -r --name-only milestone/M001")).toContain(".gsd/milestones/M001/M001-SUMMARY.md");

  const merge = github.elsewhere(
    "git merge -q --squash origin/milestone/M001 >/dev/null && echo '# ok' >> src/a.sh && git commit -qam Merged && git push -q && git rev-parse HEAD",
  );
  Object.assign(github.pulls()[0], { state: "closed", merged_at: "2030-01-01T00:00:00Z", merge_commit_sha: merge });
  expect((await project.gsd(0, "ship")).output).toContain("git pull, as it is merged");
  project.sh("git pull -q");
  expect((await project.gsd(0, "status")).output).toContain(`delivered to trunk as ${merge.slice(0, 7)}`);
  expect(github.pulls()).toHaveLength(1);
  expect(project.sh("git status --porcelain; git branch --list 'milestone/*'")).toBe("");
});

test("nothing leaves by default; ship then sends the proof through the hooks, with no local path or mention", async () => {
  const project = await newProject();
  const evidence = `Ran ${project.home}/.gsd/worktrees/x/src/a.sh | fine, @octocat fixes #3`;
  project.model.script = (request) =>
    request.type === "validate-milestone"
      ? [review(request, [], { criteria: [{ id: "C1", met: true, evidence }] })]
      : undefined;
  const github = await withGitHub(project);
  const refs = github.git("for-each-ref");
  await project.auto();
  expect(JSON.stringify(project.model.requests.map(({ tools }) => tools))).not.toContain("publish");
  expect((await project.gsd(0, "ship", "--dry-run")).output).toContain(
    "Ran …/a.sh \\| fine, @&#8203;octocat fixes #&#8203;3",
  );

  for (const event of ["PrePr", "PrePush"]) {
    hooksOf(project, { [event]: "echo not today; exit 1" });
    expect((await project.gsd(1, "ship")).output).toContain("not today");
  }
  hooksOf(project, { PrePr: `echo '{"body": "${dummyToken()}"}'` });
  expect((await project.gsd(1, "ship")).output).toContain("body:1 holds the mask of a secret");
  expect([github.git("for-each-ref"), github.writes]).toEqual([refs, []]);

  const log = `cat >> ${project.root}/events`;
  hooksOf(project, { PrePr: `echo '{"title": "Retitled"}'`, PostPush: log, PostPr: log });
  project.write(".git/hooks/pre-push", `#!/bin/sh\necho git-hook >> ${project.root}/events\n`);
  await project.gsd(0, "ship");
  await project.gsd(0, "ship");
  expect(github.writes).toMatchObject([{ data: { title: "Retitled", base: "trunk", head: "acme:milestone/M001" } }]);
  expect(project.read("../events")).toMatch(
    /^git-hook\n.*"remote":"origin","branch":"milestone\/M001".*\n.*"url":.*\n$/,
  );

  // After a squash, a repeat neither opens another pull request nor brings the branch back.
  const sha = github.git("rev-parse milestone/M001");
  Object.assign(github.pulls()[0], { state: "closed", merged_at: "2030-01-01T00:00:00Z", sha });
  github.git("branch -D milestone/M001");
  await project.gsd(0, "ship");
  expect([github.writes.length, github.git("for-each-ref")]).toEqual([1, refs]);

  const trunk = github.git("branch release trunk && git -C ../remote.git rev-parse trunk");
  await project.gsd(0, "ship", "--base", "release");
  expect([github.git("rev-parse trunk"), github.pulls()[1].head]).toEqual([trunk, "acme:milestone/M001"]);
});

test("pushes follow the work, a failed one is reported and tried again, and no secret goes with them", async () => {
  const project = await newProject({ preferences: { git: { auto_push: true, push_branches: true } } });
  const github = await withGitHub(project);
  await project.auto(0, "--no-deliver");
  expect(github.git("rev-parse milestone/M001")).toBe(project.sh("git rev-parse milestone/M001"));
  put(join(github.bare, "hooks/pre-receive"), "#!/bin/sh\necho closed; exit 1\n");
  expect((await project.gsd(0, "deliver")).output).toMatch(/Worth a look\n.*git.auto_push.*closed/);
  project.sh(`rm ${github.bare}/hooks/pre-receive && git commit -q --allow-empty -m mine`);
  expect((await project.auto()).output).not.toContain("closed");
  expect(github.git("rev-parse trunk")).toBe(project.sh("git rev-parse HEAD^"));

  const token = dummyToken();
  project.sh(`echo ${token} > key && git add key && git commit -qm key && git rm -q key && git commit -qm gone`);
  project.write("spec.md", specOf(["a", "b"]));
  const { output } = await project.auto();
  expect(output).toMatch(/Nothing was pushed: commit \w+ holds a github credential/);
  expect(output + github.git("log --all -p")).not.toContain(token);
});

test("the push scan reads files that git is told not to diff, and no merged commit that the remote has", async () => {
  const project = await newProject({ files: { ".gitattributes": "*.lock -diff\n" } });
  const github = await withGitHub(project);
  const train = async (code, ...words) => (await project.gsd(code, "train", ...words)).output;
  github.elsewhere(`echo ${dummyToken()} > old && git add old && git commit -qm old && git push -q`);
  project.sh(
    "git switch -qc cand/x && git commit -q --allow-empty -m 'feat!: x' && git pull -q --no-rebase origin trunk",
  );
  await train(0, "init", "--adopt", "cand/x");
  await train(0, "gate");
  expect(await train(0, "ship")).toContain("(major)");

  // The gate has not seen what somebody else put on the train.
  github.elsewhere("git switch -q cand/x && echo r > r && git add r && git commit -qm r && git push -q");
  project.sh("git fetch -q");
  expect(await train(1, "ship")).toContain("origin/cand/x has commits that are not here");

  project.sh(`git merge -q origin/cand/x && echo ${dummyToken()} > a.lock && git add a.lock && git commit -qm lock`);
  await train(0, "gate");
  expect(await train(1, "ship")).toContain("holds a github credential in a.lock");
}, 300_000);

test("each slice gets one draft that shows its own files, however their tasks took turns", async () => {
  const slices = [
    {
      id: "S01",
      title: "First",
      tasks: [task("T01", "a", ["C1"]), task("T02", "c", ["C3"], { depends: ["S02/T01"] })],
    },
    { id: "S02", title: "Second", tasks: [task("T01", "b", ["C2"], { depends: ["S01/T01"] })] },
  ];
  const script = ({ type }) =>
    type === "plan-milestone" ? [call("submit_plan", { title: "Scripts", slices })] : undefined;
  const project = await newProject({ names: ["a", "b", "c"], script, preferences: { github: { enabled: true } } });
  const github = await withGitHub(project);
  await project.auto(0, "--no-deliver");
  const shown = ({ title, base, head, draft }) => [
    title,
    draft,
    base,
    github.git(`diff --name-only ${base}...${head.slice(5)} -- src`),
  ];
  expect(github.pulls().map(shown)).toEqual([
    ["M001/S02: Second", true, "trunk", "src/b.sh"],
    ["M001/S01: First", true, "slice/M001/S02", "src/a.sh\nsrc/c.sh"],
  ]);
  expect(github.git("rev-parse slice/M001/S01^{tree}")).toBe(project.sh("git rev-parse milestone/M001^{tree}"));

  // A draft that is made again gets the base of its present place in the stack.
  const store = new Store(join(project.dir, ".git/gsd"));
  const mapping = store.fact("github M001");
  mapping.drafts["slice/M001/S01"].from = "another place";
  store.setFact("github M001", mapping);
  store.db.close();
  github.pulls()[1].base = "trunk";
  await project.gsd(0, "github-sync", "bootstrap");
  expect(github.pulls()[1].base).toBe("slice/M001/S02");

  // One that was closed stays closed, and a branch with a reviewer's commit is not deleted.
  github.pulls()[0].state = "closed";
  github.git("branch -D slice/M001/S02");
  github.elsewhere("git switch -q slice/M001/S01 && git commit -q --allow-empty -m mine && git push -q");
  await project.gsd(0, "github-sync", "bootstrap");
  expect((await project.gsd(0, "deliver")).output).not.toContain("github.enabled");
  expect(github.pulls().map(({ state }) => state)).toEqual(["closed", "closed"]);
  expect(github.git("branch --list 'slice/*'").trim()).toBe("slice/M001/S01");
});

test("the mirror goes on with what GSD 2 made", async () => {
  const project = await newProject({ names: ["a", "b"] });
  const github = await withGitHub(project);
  github.add("milestones", { title: "M001: Scripts" });
  for (const title of ["Tracking", "Old T01"]) github.add("issues", { title, body: "Theirs", milestone: 1 });
  await project.gsd(0, "plan", "spec.md");
  project.write(".gsd/github-sync.json", "<<<<<<<");
  expect((await project.gsd(1, "github-sync", "bootstrap")).output).toContain("cannot be read as JSON");
  const sync = {
    repo: "Acme/app",
    milestones: { M001: { issueNumber: 1, ghMilestoneNumber: 1, state: "open" } },
    slices: { "M001/S01": { issueNumber: 0, prNumber: 0, state: "open" } },
    tasks: { "M001/S01/T01": { issueNumber: 2, state: "open" } },
  };
  project.write(".gsd/github-sync.json", `\ufeff${JSON.stringify(sync)}`);
  await project.gsd(0, "github-sync", "bootstrap");
  expect(github.writes).toMatchObject([{ data: { title: "M001/S01/T02: Add b", milestone: 1 } }]);
  await project.auto();
  await project.gsd(0, "github-sync", "bootstrap");
  expect([...github.milestones, ...github.issues].map(({ title, state }) => `${title} ${state}`)).toEqual(
    ["M001: Scripts", "Tracking", "Old T01", "M001/S01/T02: Add b"].map((title) => `${title} closed`),
  );
});

test("the mirror follows a run, and neither a repeat, a failure nor a lost store duplicates anything", async () => {
  const preferences = { github: { enabled: true, labels: ["gsd"], project: 4 } };
  const project = await newProject({ names: ["a", "b"], preferences });
  const github = await withGitHub(project);
  github.refuses = ({ body }) => body.includes("Add b");
  expect((await project.gsd(0, "plan", "spec.md")).output).toContain("Rate limit exceeded");
  github.refuses = undefined;
  await project.auto(0, "--no-deliver");
  expect(github.issues.map(({ title, state, draft }) => [title, draft ? "draft" : state])).toEqual([
    ["M001/S01/T01: Add a", "closed"],
    ["M001/S01/T02: Add b", "closed"],
    ["M001/S01: Scripts", "closed"],
    ["M001/S01: Scripts", "draft"],
  ]);
  expect(github.issues[0]).toMatchObject({
    labels: ["gsd"],
    milestone: 1,
    body: expect.stringMatching(/Landed as \w{40}/),
  });
  expect(github.writes.filter(({ body }) => body.includes("addProjectV2ItemById"))).toHaveLength(3);
  const count = github.writes.length;
  expect((await project.json("github-sync", "bootstrap")).milestones).toMatchObject([
    { slices: 1, tasks: 2, pulls: [4] },
  ]);
  expect(github.writes).toHaveLength(count);

  await project.gsd(0, "deliver");
  expect([...github.milestones, ...github.pulls()].map(({ state }) => state)).toEqual(["closed", "closed"]);
  expect(github.git("branch --list 'slice/*'")).toBe("");
  project.sh("rm -r .git/gsd");
  await project.gsd(0, "github-sync", "bootstrap");
  expect([github.milestones.length, github.issues.length]).toEqual([1, 4]);
});

test("publish sends the text as it is, and refuses what is private or mistyped", async () => {
  const token = dummyToken();
  const project = await newProject();
  const github = await withGitHub(project);
  const body = "@file $(touch x) `id` {owner} 日本語\r\n-F a=b";
  project.write("note.md", body);
  await project.gsd(0, "publish", "issue-create", "--title", "T", "--body-file", "note.md", "--labels", "a, b");
  await project.gsd(0, "publish", "pr-review", "--number", "1", "--event", "request-changes", "--body", "No");
  await project.gsd(0, "publish", "release-create", "--tag", "v1", "--draft");
  await project.gsd(0, "publish", "release-notes", "--tag", "v1", "--body", "Notes");
  await project.gsd(0, "publish", "gist-create", "--name", "a.md", "--body", "A");
  expect(github.writes.map(({ call: made, data }) => [made.replace("/repos/acme/app", ""), data])).toEqual([
    ["POST /issues", { title: "T", body, labels: ["a", "b"] }],
    ["POST /pulls/1/reviews", { body: "No", event: "REQUEST_CHANGES" }],
    ["POST /releases", { tag_name: "v1", draft: true }],
    ["PATCH /releases/1", { tag_name: "v1", body: "Notes" }],
    ["POST /gists", { files: { "a.md": { content: "A" } } }],
  ]);

  project.write("note.md", `fine\n${token}\nin ${project.dir}/src\n`);
  const { output } = await project.gsd(1, "publish", "check", "--file", "note.md");
  expect(output).toBe("note.md:2 holds a github credential\nnote.md:3 holds a local path\n");
  await project.gsd(1, "publish", "issue-comment", "--number", "1", "--body-file", "note.md");
  expect((await project.gsd(1, "publish", "issue-close", "--number", "1", "--body", "x")).output).toContain(
    "has no body",
  );
  expect((await project.gsd(1, "publish", "issue-close", "--number", "9")).output).toContain("Not Found");
  expect((await project.gsd(1, "publish", "issue-edit", "--number", "1")).output).toContain("nothing to change");
  exits(1, await project.start(["publish", "issue-close", "--number", "1"], { env: { GSD_UNIT: "1" } }));
  expect(github.issues[0]).toMatchObject({ state: "open", comments: [{ part: "reviews" }] });
});

test("a worker that is allowed to publish meets the same scan, and cannot merge", async () => {
  const project = await newProject({ preferences: { sandbox: { publish: "allow" } } });
  const github = await withGitHub(project);
  const post = (body) => call("publish", { kind: "issue-create", title: "Found", body });
  const turns = [
    [call("load", { names: ["publish"] })],
    [post(dummyToken()), post(`See ${project.home}/x`), call("publish", { kind: "pr-merge", number: 1 }), post("Fine")],
  ];
  project.model.script = ({ type, turn }) => (type === "execute-task" ? turns[turn] : undefined);
  expect((await project.auto()).output).toContain("M001/S01/T01 published https://");
  expect(github.writes.map(({ data }) => data.body)).toEqual(["Fine"]);
});

test("pr-branch copies a branch without its plans, and never replaces somebody's commits", async () => {
  const project = await newProject({ files: { ".gsd/PROJECT.md": "old\n" } });
  project.sh(`git switch -qc work
    commit() { for f in "\${@:2}"; do echo "$1" >> $f; done; git add -A; git commit -qm "$1" --author "Other <o@example.invalid>"; }
    commit mixed a .gsd/PROJECT.md; commit plans .gsd/NOTES.md
    git switch -q trunk; commit theirs t .gsd/THEIRS.md; git switch -q work; git merge -q --no-edit trunk; commit code b; echo dirty > a`);
  expect(await project.json("pr-branch")).toMatchObject({ branch: "pr/work", dropped: ["plans"] });
  expect(project.sh("git diff --name-only trunk...pr/work; git diff --name-only work pr/work")).toBe(
    "a\nb\n.gsd/NOTES.md\n.gsd/PROJECT.md",
  );
  expect(project.sh("git log -1 --format=%an pr/work; git status --porcelain")).toBe("Other\n M a");
  const tip = project.sh("git rev-parse pr/work");
  await project.gsd(0, "pr-branch");
  expect(project.sh("git rev-parse pr/work")).toBe(tip);
  await project.gsd(1, "pr-branch", "--name", "trunk");
});

test("a train ships one pull request, and only with evidence for its exact tree", async () => {
  const project = await newProject();
  const github = await withGitHub(project);
  const train = async (code, ...words) => (await project.gsd(code, "train", ...words)).output;
  for (const name of ["one", "clash"])
    project.sh(`git worktree add -q -b ${name} ../${name} && cd ../${name} && ${commit("f", name, `fix: ${name}`)}`);
  const sha = github.elsewhere(
    `${commit("g", "g", "Theirs")} && git push -q origin HEAD:refs/pull/1/head && git rev-parse HEAD`,
  );
  github.add("issues", { title: "Theirs", head: "fork:trunk", base: "trunk", sha, labels: ["minor"] });
  const run = (id, status, fields) => ({ id, status, event: "pull_request", head_sha: sha, ...fields });
  github.runs.push(
    run(1, "in_progress", { pull_requests: [{ number: 1 }] }),
    run(2, "completed"),
    run(3, "queued", { event: "push" }),
    run(4, "queued", { head_sha: "other" }),
    run(6, "queued", { pull_requests: [{ number: 1 }, { number: 9 }] }),
  );

  expect(await train(0, "concurrency")).toMatch(/gsd train init cand\/next && gsd train fold (one clash|clash one)/);
  await train(0, "init", "cand/next");
  expect(await train(0, "fold", "one", "1")).toContain("Cancelled https://github.localhost/runs/1\n");
  expect(await train(1, "fold", "clash")).toContain("conflicts with the train in f");
  await train(0, "planned", "clash", "--eta", "+30m");
  expect(await train(0, "status", "--gate", "1h")).toContain("Advice: hold for clash");
  await train(0, "eta", "clash", "+2h");
  expect(await train(0, "status", "--gate", "1h")).toContain("Advice: go");

  const own = `#!/bin/sh\nset -eu\ncase \${0##*/} in pre-push) cat >> ${project.root}/pushed;; esac\n`;
  project.write(".git/hooks/pre-push", own);
  await train(0, "hook", "install");
  await train(0, "hook", "install");
  expect(() => project.sh("git push -q origin one")).toThrow("one travels in a train");
  project.sh("GSD_TRAIN_ALLOW_PUSH=one git push -q origin one && git push -q origin :one trunk");
  expect(project.read("../pushed")).toContain("refs/heads/one");

  expect(await train(1, "ship")).toContain("gsd train gate");
  await train(0, "gate");
  project.sh(`cd ../one && ${commit("test/x.test.sh", "false", "test: x")}`);
  expect(await train(1, "ship")).toContain("lacks the newest commit of one");
  await train(0, "fold", "one");
  expect(await train(1, "gate")).toContain("The gate failed");
  await train(1, "ship");
  expect(github.writes.map((write) => write.call)).toEqual(["POST /repos/acme/app/actions/runs/1/cancel"]);
  github.runs.push(run(5, "queued"));
  project.sh(`cd ../one && ${commit("test/x.test.sh", "true", "test: mend x")}`);
  await train(0, "fold", "one");
  await train(0, "gate");
  await train(0, "ship");
  const count = github.writes.length;
  await train(0, "ship");
  expect(github.writes).toHaveLength(count);
  expect(github.pulls()).toMatchObject([
    { state: "closed", comments: [{ body: "Folded into #2." }] },
    { state: "open", head: "acme:cand/next", labels: ["minor"] },
  ]);
  expect(github.pulls()[1].body.match(/(?<=#1: .*runs\/)\d/g)).toEqual(["1", "5"]);
  expect(await train(1, "fold", "2")).toContain("cand/next itself");
  github.add("issues", { title: "Backport", head: "fork:old", base: "v1", sha });
  expect(await train(1, "fold", "3")).toContain("#3 is for v1");
  github.elsewhere(`${commit("h", "h", "later")} && git push -q`);
  expect(await train(1, "ship")).toContain("trunk has moved on");

  await train(0, "close");
  project.sh("git push -q origin one && git branch cand/old one");
  await train(0, "hook", "uninstall");
  expect(project.read(".git/hooks/pre-push")).toBe(own);
  expect(await train(0, "status")).toContain("gsd train init --adopt cand/old");
  expect(await train(0, "init", "--adopt", "cand/old")).toContain("gsd train fold one");
  project.sh("git merge -q cand/next && find ~/.gsd/trains/*next* -exec touch -t 202001010000 {} +");
  expect((await project.gsd(0, "cleanup", "--apply")).output).toMatch(/MB +the merged worktree .*cand-next/);
}, 300_000);

test("from a fork, a train takes the upstream's base and pull requests, and excuses only what fails there", async () => {
  const project = await newProject({ preferences: { github: { repo: "acme/app" } } });
  const github = await withGitHub(project);
  const inFork = github.fork();
  const train = async (code, ...words) => (await project.gsd(code, "train", ...words)).output;
  github.elsewhere(
    `${commit("test/old.test.sh", "false", "old")} && ${commit("key", dummyToken(), "key")} && git push -q`,
  );
  const sha = github.elsewhere(
    `${commit("g", "g", "fix: g")} && git push -q origin HEAD:refs/pull/1/head && git rev-parse HEAD`,
  );
  github.add("issues", { title: "Theirs", head: "other:g", base: "trunk", sha });
  github.runs.push({ id: 1, status: "queued", event: "pull_request", head_sha: sha });
  github.refuses = ({ call: made }) => /PATCH|cancel/.test(made);

  expect(await train(1, "init", "cand/next")).toContain("git remote add -f upstream");
  project.sh(`git remote add -f upstream ${github.url}`);
  expect(await train(0, "init", "cand/next")).toContain("for upstream/trunk");
  expect(await train(0, "fold", "1")).toContain("Could not cancel");
  project.sh(`git switch -qc new upstream/trunk && ${commit("test/new.test.sh", "false", "test: new")}`);
  await train(0, "fold");
  expect(await train(1, "gate")).toContain("test/new.test.sh");
  await train(1, "ship");
  project.sh(commit("test/new.test.sh", "true", "test: mend"));
  await train(0, "fold");
  expect(await train(0, "gate")).toContain("fails only as on trunk, in test/old.test.sh");
  expect(await train(0, "ship")).toMatch(/pull\/2 \(patch\)[\s\S]*Could not close #1/);
  expect(github.pulls()[1]).toMatchObject({
    head: "me:cand/next",
    base: "trunk",
    body: expect.stringContaining("old.test.sh"),
  });
  expect([inFork("show cand/next:g"), github.git("branch --list 'cand/*'")]).toEqual(["g", ""]);

  // Output that names no failure cannot show that nothing new is among them.
  project.prefer({ github: { repo: "acme/app" }, verification_commands: ["false"] });
  expect(await train(1, "gate")).toContain("The gate failed");
}, 300_000);

test("the train's guard joins a shell hook, and leaves any other as it is", async () => {
  const project = await newProject();
  await withGitHub(project);
  const train = async (code, ...words) => (await project.gsd(code, "train", ...words)).output;
  const hooks = () => project.sh("ls -l .git/hooks; cat .git/hooks/*");
  await train(0, "init", "cand/next");
  await train(0, "planned", "it's");
  project.sh(`git branch "it's"`);
  const before = hooks();
  await train(0, "hook", "install");
  expect(() => project.sh("git push -q --all origin")).toThrow("it's travels in a train");
  await train(0, "hook", "uninstall");
  expect(hooks()).toBe(before);

  project.write(".git/hooks/all", `#!/usr/bin/env bash\necho "\${0##*/} $1 $(cut -d' ' -f3)" > ${project.root}/seen\n`);
  for (const make of ["ln -s all pre-push", "echo '#!/opt/sh/bin/node' > pre-push; chmod +x pre-push"]) {
    project.sh(`cd .git/hooks; ${make}`);
    const theirs = hooks();
    expect(await train(1, "hook", "install")).toMatch(/Nothing was changed[\s\S]*train-guard.sh/);
    expect(hooks()).toBe(theirs);
    project.sh("rm .git/hooks/pre-push");
  }
  project.sh("cp .git/hooks/all .git/hooks/pre-push");
  await train(0, "hook", "install");
  project.sh("git push -q origin trunk:other");
  expect(project.read("../seen")).toBe("pre-push origin refs/heads/other\n");
});

test("a repeated publish sends nothing, unless it is asked to or the first was somebody else's", async () => {
  const project = await newProject();
  const github = await withGitHub(project);
  const publish = async (words) => (await project.gsd(0, "publish", ...words.split(" "))).stdout;
  github.git("branch work trunk");
  github.add("issues", { title: "T", body: "B", head: "acme:work", base: "other" });
  github.issues[0].comments.push({ part: "comments", body: "LGTM", user: { login: "other" } });
  const requests = [
    "issue-create --title T --body B\r\n",
    "pr-create --title P --head work --base trunk",
    "pr-comment --number 1 --body LGTM",
    "pr-review --number 1 --event approve",
    "release-create --tag v1 --draft --body Notes",
    "gist-create --name a.md --body A",
  ];
  for (const words of requests) expect(await publish(words)).toBe(await publish(words));
  for (const _ of [1, 2]) await publish("pr-merge --number 3");
  expect(github.writes).toHaveLength(7);

  await publish(`${requests[2]} --again`);
  await publish("gist-create --name a.md --body B");
  github.elsewhere(`git switch -q work && ${commit("g", "g", "more")} && git push -q`);
  await publish(requests[3]);
  await publish('api --path issues/2/assignees --body {"assignees":["me"]}');
  expect(github.writes.slice(7).map((write) => write.call.split("/").at(-1))).toEqual([
    "comments",
    "gists",
    "reviews",
    "assignees",
  ]);
  const escaped = JSON.stringify({ body: project.dir }).replaceAll("/", "\\u002f");
  expect((await project.gsd(1, "publish", "api", "--path", "issues", "--body", escaped)).output).toContain(
    "a local path",
  );
  expect((await project.gsd(1, "publish", "api", "--path", "../other/issues")).output).toContain(
    "inside the repository",
  );
}, 300_000);

test("the same request from several processes at once is posted once", async () => {
  const project = await newProject();
  const github = await withGitHub(project);
  const all = await Promise.all([1, 2, 3, 4].map(() => project.json("publish", "issue-create", "--title", "T")));
  expect([github.writes.length, all.filter(({ isRepeat }) => isRepeat).length]).toEqual([1, 3]);
});

test("an open train holds back other pull requests for its base, unless an exception is named", async () => {
  const project = await newProject({ preferences: { git: { auto_pr: true } } });
  const github = await withGitHub(project);
  for (const name of ["fix", "more", "v1"]) github.git(`branch ${name} trunk`);
  const create = (head, base = "trunk") => ["publish", "pr-create", "--title", "T", "--head", head, "--base", base];
  const excepted = (name, words) => project.start(words, { env: { GSD_TRAIN_EXCEPTION: name } });
  await project.gsd(0, "train", "init", "cand/next");
  expect((await project.auto(10)).output).toContain("gsd train fold milestone/M001");
  expect((await project.gsd(1, ...create("fix"))).output).toContain("the train cand/next is open");
  await project.gsd(1, "publish", "api", "--path", "pulls", "--body", '{"head": "fix", "base": "trunk"}');
  exits(1, await excepted("because", create("fix")));
  expect([github.writes, github.git("branch --list 'milestone/*'")]).toEqual([[], ""]);

  exits(0, await excepted("urgent-fix", create("fix")));
  exits(0, await excepted("major", ["ship", "M001"]));
  // A repeat, an update and one for another base pass no train.
  for (const words of [create("fix"), ["ship", "M001"], create("fix", "v1")]) await project.gsd(0, ...words);
  await project.gsd(0, "guards", "off", "trains");
  await project.gsd(0, ...create("more"));
  expect(github.pulls()).toHaveLength(4);
  const store = new Store(join(project.dir, ".git/gsd"));
  expect(store.journalOf(["train-passed"]).map(({ text }) => text)).toEqual([
    "fix may pass the train cand/next: urgent-fix.",
    "milestone/M001 may pass the train cand/next: major.",
  ]);
  store.db.close();
}, 300_000);

test("a reviewer's commit on the pushed branch is never overwritten", async () => {
  const project = await newProject({ preferences: { git: { auto_pr: true, push_branches: true } } });
  const github = await withGitHub(project);
  await project.auto(0, "--no-deliver");
  const theirs = github.elsewhere(
    "git switch -q milestone/M001 && echo r > r && git add r && git commit -qm review && git push -q && git rev-parse HEAD",
  );
  expect((await project.auto(10)).output).toContain("origin/milestone/M001 has commits that are not here");
  expect(github.git("rev-parse milestone/M001")).toBe(theirs);
  project.sh("git fetch -q origin milestone/M001:milestone/M001");
  await project.auto();
  expect(github.pulls()).toMatchObject([{ draft: false, body: expect.stringContaining("1 proven") }]);
  expect(github.git("show milestone/M001:r")).toBe("r");
});

test("the chat's agent publishes only what the user confirms", async () => {
  const post = (body) => [call("publish", { kind: "issue-create", title: "Found", body })];
  const turns = [[call("load", { names: ["publish"] })], post("First draft"), post("Second draft"), "It is posted."];
  const project = await newProject({ script: ({ turn }) => turns[turn] });
  const github = await withGitHub(project);
  const terminal = openTerminal(project, "'file an issue'", { rows: 40 });
  await terminal.shows(/Publish to acme\/app\?[\s\S]*body: First draft/);
  await terminal.press("Escape");
  await terminal.shows(/Publish to acme\/app\?[\s\S]*body: Second draft/);
  await terminal.press("Enter");
  await terminal.shows("It is posted.");
  expect(github.writes.map(({ data }) => data.body)).toEqual(["Second draft"]);
});

test("a parallel run asks before it starts and, with auto_merge: confirm, before it delivers", async () => {
  const project = await newProject({ preferences: { parallel: { auto_merge: "confirm" } } });
  await project.gsd(0, "queue", "add", "spec.md");
  const terminal = openTerminal(project, "parallel start", { rows: 40 });
  await terminal.shows("Go on?");
  await terminal.press("Down", "Enter");
  await terminal.shows("M001 is finished. Deliver it to trunk?");
  expect(project.delivered()).toEqual([]);
  await terminal.press("Enter");
  await terminal.shows("exit 0");
  expect(project.delivered()).toEqual(["a"]);
});

test("a quick task goes by pull request too, and is delivered locally once that is closed", async () => {
  const script = ({ type }) =>
    type === "execute-task" ? [...files("q"), done({ check: "bash test/q.test.sh" })] : undefined;
  const project = await newProject({ script, preferences: { git: { auto_pr: true } } });
  const github = await withGitHub(project);
  await project.gsd(0, "quick", "Add q");
  expect([github.pulls()[0].body, project.delivered()]).toEqual([expect.stringContaining("1 proven"), []]);
  github.pulls()[0].state = "closed";
  project.prefer({});
  await project.gsd(0, "deliver");
  expect([github.pulls().length, project.delivered()]).toEqual([1, ["q"]]);
});
