import { afterAll, expect, test, vi } from "vitest";
import { advance } from "../../src/git/advance.ts";
import { requireProject } from "../../src/git/project.ts";
import { addedLines, Repository } from "../../src/git/repository.ts";
import { newProject } from "../support/project.ts";

afterAll(() => vi.unstubAllEnvs());

/** A commit that edits, adds, deletes and turns a folder into a file, not yet on the branch. */
async function pending() {
  const project = await newProject({
    files: { "edit.txt": "old\n", "gone.txt": "old\n", "was/folder.txt": "old\n", ".gitignore": "*.log\n" },
  });
  vi.stubEnv("HOME", project.home);
  project.sh(
    "git switch -qc next; echo newer > edit.txt; git rm -qr gone.txt was; mkdir dir; echo new | tee was dir/new.txt made.log; git add -Af; git commit -qm next; git switch -q trunk",
  );
  const [from, to] = project.sh("git rev-parse trunk next").split("\n");
  const repository = new Repository(requireProject(project.dir));
  return {
    project,
    repository,
    to,
    move: (fields = {}) => advance(repository, { branch: "trunk", from, to, ...fields }),
  };
}

const EVERYTHING =
  "git rev-parse HEAD; git ls-files -s; find . -path ./.git -prune -o -type f -print | sort | xargs cksum";

test.each([
  ["an edit", "echo mine > edit.txt", "edit.txt"],
  ["a staged edit", "echo mine > edit.txt; git add edit.txt; echo old > edit.txt", "edit.txt"],
  [
    "an edit that git was told to overlook",
    "git update-index --assume-unchanged edit.txt; echo mine > edit.txt",
    "edit.txt",
  ],
  ["a deletion", "rm edit.txt", "edit.txt"],
  ["an edit to a file that goes", "echo mine > gone.txt", "gone.txt"],
  ["an ignored file", "echo mine > made.log", "made.log"],
  ["a file where a folder comes", "echo mine > dir", "dir"],
  ["an ignored file in a folder that goes", "mkdir was/.deep; echo mine > was/.deep/mine.log", "was"],
])("%s of the user's stops a fast-forward, which then changes nothing", async (_, command, file) => {
  const { project, move } = await pending();
  project.sh(command);
  const before = project.sh(EVERYTHING);
  expect([await move(), project.sh(EVERYTHING)]).toEqual([
    expect.objectContaining({ kind: "overlap", files: [file] }),
    before,
  ]);
});

test.each([
  ["a merge", "git merge -q --no-ff --no-commit next"],
  ["a rebase", "git -c sequence.editor='echo break >' rebase -qi HEAD"],
  ["a git command", "touch .git/index.lock"],
])("%s in progress stops it", async (operation, command) => {
  const { project, move } = await pending();
  project.sh(command);
  expect(await move()).toMatchObject({ kind: "busy", operation: expect.stringContaining(operation) });
});

test.each([
  [
    "files half written under a dead lock",
    "touch .git/index.lock; printf new > edit.txt; rm gone.txt; mkdir dir; : > dir/new.txt",
  ],
  ["the checkout moved but not the branch", "git read-tree -m -u trunk next"],
  ["everything done", "git merge -q next"],
])("a crash that left %s is rolled forward", async (_, command) => {
  const { project, move, to } = await pending();
  project.sh(command);
  expect([
    await move({ interruptedAt: Date.now() }),
    project.sh("git rev-parse HEAD; git status --porcelain; cat edit.txt"),
  ]).toEqual([undefined, `${to}\nnewer`]);
});

test("added lines are found under their own file, whatever they look like", async () => {
  const { project, repository } = await pending();
  project.write("a b.txt", "++ b/other\n@@ -1 +1 @@\n");
  project.sh("git mv edit.txt moved.txt; git add .; git commit -qm tricky");
  expect(await addedLines(repository, "HEAD^", "HEAD")).toEqual([
    {
      path: "a b.txt",
      lines: [
        { number: 1, text: "++ b/other" },
        { number: 2, text: "@@ -1 +1 @@" },
      ],
    },
  ]);
});
