// Needs git-lfs, ssh-keygen, and the right to mount a small file system in a user namespace.
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { bash, write } from "../support/model.ts";
import { BIN, newProject } from "../support/project.ts";

test("task commits and the delivery are signed when the user's commits are", async () => {
  const project = await newProject({ names: ["a", "b"] });
  project.sh(`ssh-keygen -q -t ed25519 -N '' -f ~/key && echo "test@example.invalid $(cat ~/key.pub)" > ~/signers`);
  project.sh(
    "git config gpg.format ssh; git config user.signingkey ~/key; git config gpg.ssh.allowedSignersFile ~/signers; git config commit.gpgsign true",
  );
  await project.auto();
  expect(project.sh("git log --format=%G? HEAD refs/gsd/M001/tasks ^HEAD^ | xargs")).toBe("G G G");
});

test("LFS files are whole in worktrees and in the checkout, and pointers in git", async () => {
  const script = ({ name }, usual) => name && [bash("cat old.bin old.bin > new.bin"), ...usual];
  const project = await newProject({ script, files: { "old.bin": "data\n" }, commit: false });
  project.sh("git init -q && git lfs install && git lfs track '*.bin' && git add -A && git commit -qm start");
  await project.auto();
  expect([project.read("new.bin"), project.sh("git show HEAD:new.bin"), project.sh("git status --porcelain")]).toEqual([
    "data\ndata\n",
    expect.stringContaining("oid sha256:"),
    "",
  ]);
});

test("a shallow clone with a sparse checkout gets whole worktrees, and stays sparse", async () => {
  const script = ({ name }, usual) => name && [bash("cp far/file.txt far/copy.txt"), ...usual];
  const project = await newProject({ script, files: { "far/file.txt": "far\n" } });
  project.sh(
    "git commit -q --allow-empty -m second && git clone -q --depth 1 --sparse file://$PWD ../sparse && git -C ../sparse sparse-checkout set src test",
  );
  project.dir = `${project.root}/sparse`;
  await project.auto();
  expect([
    project.sh("git show HEAD:far/copy.txt; git status --porcelain"),
    project.has("far"),
    project.has("src/a.sh"),
  ]).toEqual(["far", false, true]);
});

test("a disk that fills up stops the run with its cause, and it resumes once there is room", async () => {
  const project = await newProject({ preferences: { sandbox: { enabled: false } } });
  const disk = `${project.root}/disk`;
  project.model.script = ({ name, turn }) =>
    name && turn === 0 ? [write("early.txt", "x"), bash(`cat /dev/zero > ${disk}/ballast`)] : undefined;
  const gsd = `GSD_HOME=${disk}/home '${process.execPath}' '${BIN}' auto spec.md`;
  const steps = `mkdir ${disk} && mount -t tmpfs -o size=150m none ${disk} && cp -r . ${disk}/repo && cp -r ~/.gsd ${disk}/home && cd ${disk}/repo
    ${gsd}; echo "first $?"; rm ${disk}/ballast; ${gsd}; echo "second $?"; git ls-files early.txt`;
  const { stdout } = await promisify(execFile)("unshare", ["-rm", "bash", "-c", `exec 2>&1; ${steps}`], {
    cwd: project.dir,
    env: project.env,
  });
  expect(stdout).toMatch(/is full[\s\S]*first 1[\s\S]*second 0\nearly.txt/);
});
