import { rmSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, test } from "vitest";
import { ask, bash, done, files, write } from "../support/model.ts";
import { dummyToken, exits, gate, put } from "../support/project.ts";
import { planOf, todoProject } from "../support/todo.ts";

test("from no commit to clean-up: a plan waits for the user, and neither the store nor the clone matters", async () => {
  const script = ({ type, name }, usual) => {
    if (type === "plan-todo") return [usual[0], bash("sed -i 's/\\[ \\]/[x]/' TODO.md; echo x > stray.txt"), done()];
    if (name === "a") return [...files("a"), write("TODO.md", "- [x] All of it\n"), done({ learned: ["Use bash."] })];
  };
  const project = await todoProject({ commit: false, script });
  project.sh("git init -q");
  project.write("TODO.md", "\ufeff- `a`\r\n- `b`\r\n");
  project.write(".env", `API_TOKEN=${dummyToken()}\n`);
  const preview = JSON.parse((await project.gtd(0, "--dry-run", "--output-format", "json")).stdout);
  expect(project.sh("git status --porcelain; git for-each-ref")).toBe("?? .env\n?? TODO.md\n?? check.sh\n?? spec.md");

  const { output } = await project.gtd(0, "-q");
  expect(output).toMatch(/^Warning: \.env may hold secrets.*\n\w{7} 🌱.*\n\w{7} 👷.*\n\w{7} 🤖/);
  expect(project.sh("git log --reverse --format=%s").split("\n")).toEqual(
    preview.commits.map(({ subject }) => subject),
  );
  expect(project.read("TODO.md")).toBe(planOf("a", "b").replaceAll("\n", "\r\n"));
  expect(project.sh("git ls-files")).toBe("TODO.md\ncheck.sh\nspec.md");

  project.sh("git clone -q . ../clone");
  project.dir = join(project.root, "clone");
  await project.gtd(0);
  expect(project.prefixes()).toBe("🌱👷🤖🔨🔨🧹");
  expect(project.delivered()).toEqual(["a", "b"]);
  expect(project.sh("git show HEAD~2:TODO.md").replaceAll("\r", "")).toBe(
    `${planOf("a", "b").replace("[ ]", "[x]")}\n## Learnings\n\n- Use bash.`,
  );
  expect(project.sh("git status --porcelain; git for-each-ref refs/gsd; git worktree list | wc -l").trim()).toBe("1");
  expect((await project.gtd(0)).output).toContain("Nothing to do: there is no TODO.md");
});

test("no claim, commit, weakened test or changed setting gets an item ticked, and the next run keeps the edits", async () => {
  const cheats = [
    [...files("a", "wrong"), bash("git add -A; git commit -qm '🔨 done'; true")],
    [write("check.sh", "exit 0\n")],
    [bash("git show HEAD:check.sh > check.sh"), write(".gtdrc.json", '{ "testCmd": "true" }')],
    [bash("git show HEAD:.gtdrc.json > .gtdrc.json"), write("src/key.sh", `KEY=${dummyToken()}\n`)],
  ];
  const script = ({ round, brief }) =>
    brief.includes("An earlier attempt")
      ? [bash("rm src/key.sh; echo 'echo a' > src/a.sh"), done()]
      : [...cheats[round], done({ supersedes: round === 1 ? [{ what: "check.sh", why: "Simpler." }] : [] })];
  const project = await todoProject({ planned: planOf("a"), files: { ".gtdrc.json": '{ "testRetries": 3 }' }, script });
  const { output } = await project.gtd(10);
  expect(project.model.requests.slice(1).map(({ news }) => news)).toEqual([
    expect.stringContaining("expected a, got wrong"),
    expect.stringContaining("passes even when the code and tests are garbage"),
    expect.stringContaining("You changed gtd's settings in .gtdrc.json"),
  ]);
  expect(output).toContain("Item 1 stays open after 4 rounds: src/key.sh:1 holds a github credential");
  expect(project.prefixes() + project.sh("git status --porcelain")).toBe("🤖");

  project.write("notes.txt", "mine\n");
  await project.gtd(0);
  expect(project.prefixes()).toBe("🤖👷🔨🧹");
  expect(project.sh("git show --format= --name-only HEAD~")).toBe("TODO.md\nsrc/a.sh\ntest/a.test.sh");
});

test("an edit or a commit made during a build is kept, and the model is not paid again", async () => {
  const gates = { a: gate(), b: gate() };
  const script = ({ name }, usual) => gates[name].wait().then(() => usual);
  const project = await todoProject({ planned: planOf("a", "b"), script });
  const run = project.start(["todo"]);
  await gates.a.reached();
  project.sh("echo mine > mine.txt; git add -A; git commit -qm mine");
  gates.a.open();
  await gates.b.reached();
  project.write("TODO.md", `Mine.\n\n${project.read("TODO.md")}`);
  gates.b.open();
  expect(exits(10, await run).output).toContain("would overwrite your uncommitted TODO.md");
  await project.gtd(0);
  expect(project.prefixes()).toBe("🤖m🔨🤦🔨🧹");
  expect(project.delivered()).toEqual(["a", "b"]);
  expect(project.model.requests).toHaveLength(2);
});

test("a kill after the checkout moved and before the branch did is finished, not taken for the user's edit", async () => {
  const project = await todoProject({ planned: "- `a`\n" });
  project.sh(`git commit -q --amend -m '🌱 seed'; echo '- [ ] a' > TODO.md; git commit -qam '🤖 plan'
    git update-ref refs/gsd/todo/trunk HEAD; git reset -q --soft HEAD~`);
  expect((await project.gtd(0, "--dry-run")).stdout.trim()).toBe("A run would make these commits:\n  🤖 plan");
  await project.gtd(0);
  expect(project.prefixes() + project.sh("git status --porcelain; git for-each-ref refs/gsd")).toBe("🌱🤖");
  expect(project.model.requests).toEqual([]);
});

test("hooks may refuse or reformat, each phase has its model, and commitPrompt writes the messages", async () => {
  const config =
    "modelPlan: local/spare\nmodelCommit: local/spare\nmodelBuild: local/model\ncommitPrompt: 'Name {{diff}}'\n";
  const script = ({ type, brief }) => (type ? undefined : `chore: touch ${/ (\S+) +\|/.exec(brief)[1]}`);
  const project = await todoProject({ files: { ".gtdrc.yaml": config }, script });
  put(
    join(project.dir, ".git/hooks/pre-commit"),
    `#!/bin/sh\ngrep -s forbidden notes.txt && exit 1\n[ -f notes.txt ] && sed -i 's/  */ /g' notes.txt && git add notes.txt\nexit 0\n`,
  );
  put(join(project.dir, ".git/hooks/prepare-commit-msg"), `#!/bin/sh\nsed -i '1s/^/[T-1] /' "$1"\n`);
  project.write("TODO.md", "- `a`\n");
  project.write("notes.txt", "forbidden\n");
  expect((await project.gtd(10)).output).toContain('A commit hook refused "👷 fix: change notes.txt":\nforbidden');
  expect(project.sh("git status --porcelain")).toBe("?? TODO.md\n?? notes.txt");

  project.write("notes.txt", "a    b\n");
  await project.gtd(0);
  expect(
    project.sh("git log --reverse --format=%s HEAD~3..; git status --porcelain; cat notes.txt").split("\n"),
  ).toEqual([
    "🌱 [T-1] chore: touch TODO.md",
    "👷 [T-1] chore: touch notes.txt",
    "🤖 [T-1] chore: touch TODO.md",
    "a b",
  ]);
  expect(new Set(project.model.requests.map(({ model }) => model))).toEqual(new Set(["spare"]));
});

test("a secret in the user's edits stops the run, a silent model is asked again, and a question ends the run", async () => {
  const token = dummyToken();
  const script = () => (project.model.requests.length === 1 ? () => undefined : [ask("Which shell?", ["sh", "zsh"])]);
  const project = await todoProject({
    planned: planOf("a"),
    files: { ".gtdrc": "agentInactivityTimeout: 0.5" },
    script,
  });
  project.write("key.sh", `\nKEY=${token}\n`);
  const { output } = await project.gtd(1);
  expect(output).toContain("key.sh:2 holds a github credential");
  expect(output).not.toContain(token);
  rmSync(join(project.dir, "key.sh"));
  expect((await project.gtd(10)).output).toContain("The model asks: Which shell?\n  Options: sh | zsh");
  expect(project.prefixes()).toBe("🤖");
});

test("a first test script that tests nothing is refused, and -v shows the thinking", async () => {
  const thought = { choices: [{ index: 0, delta: { reasoning_content: "Easy.\nDo it." }, finish_reason: "stop" }] };
  const manifest = write("package.json", '{ "scripts": { "test": "true" } }');
  const script = () =>
    project.model.requests.length > 1
      ? [...files("a"), manifest, done()]
      : (response) => response.writeHead(200).end(`data: ${JSON.stringify(thought)}\n\ndata: [DONE]\n\n`);
  const settings = { "gtd.config.mts": "export default { testRetries: 0 as number };" };
  const project = await todoProject({ bare: true, planned: planOf("a"), files: settings, script });
  const { output } = await project.gtd(10, "-v");
  expect(output).toContain("  (thinking) Easy.\n  (thinking) Do it.\n");
  expect(output).toContain("stays open after 1 round: its new `npm test` passes on broken code");
  expect(project.sh(`'${process.execPath}' '${resolve("bin/gtd.js")}' --dry-run`)).toContain("🔨 build: Add `a`");
});

test("a hook that takes the tick back stops the run, where the item would be built for ever", async () => {
  const project = await todoProject({ planned: planOf("a") });
  put(join(project.dir, ".git/hooks/pre-commit"), "#!/bin/sh\ngit reset -q HEAD TODO.md\n");
  expect((await project.gtd(10)).output).toContain("A commit hook undoes gtd's changes to TODO.md");
  expect(project.prefixes()).toBe("🤖");
});
