import { rmSync } from "node:fs";
import { basename, dirname } from "node:path";
import * as fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { Git } from "../../src/git/git.ts";
import { endGitCalls } from "../../src/git/launcher.ts";
import { isRunning, temporaryFolder, uniqueSleep, until } from "../support/project.ts";

async function newGit() {
  const git = new Git(temporaryFolder());
  await git.run(["init", "-q"]);
  return git;
}

test("any bytes reach git and come back unchanged, in calls that run at once", async () => {
  const git = await newGit();
  const samples = [...(await fc.sample(fc.uint8Array({ maxLength: 300, size: "max" }), { seed: 1, numRuns: 40 }))].map(
    (bytes) => Buffer.from(bytes),
  );
  samples.push(Buffer.from("-n %s \\c '\n"), Buffer.alloc(3 << 20, Buffer.from([0, 255, 10, 0x81, 39])));
  const echo = async (input) =>
    git.bytes(["cat-file", "blob", await git.run(["hash-object", "-w", "--stdin"], { input })]);
  const echoed = await Promise.all(samples.map(echo));
  expect(echoed.map((bytes, at) => bytes.equals(samples[at]))).toEqual(samples.map(() => true));
});

test("an argument or a variable stays text, and a variable holds for its own call alone", async () => {
  const git = await newGit();
  const words = [...(await fc.sample(fc.string({ unit: "binary" }), { seed: 2, numRuns: 30 }))].filter(
    (text) => !text.includes("\0"),
  );
  for (const word of [...words, "'; echo $(id) `id` \\", "a\nb\n", "*"]) {
    const byArgument = await git.bytes(["-c", `x.y=${word}`, "config", "-z", "x.y"]);
    const byVariable = await git.bytes(["--config-env=x.y=WORD", "config", "-z", "x.y"], { env: { WORD: word } });
    expect([byArgument, byVariable].map(String)).toEqual([`${word}\0`, `${word}\0`]);
  }
  expect(await git.maybe(["--config-env=x.y=WORD", "config", "x.y"])).toBeUndefined();
  await expect(git.run(["config", "a\0b"])).rejects.toThrow("null byte");
});

test("input that git does not read cannot reach the next call", async () => {
  const git = await newGit();
  await git.run(["--version"], { input: "echo leaked\n".repeat(100_000) });
  expect(await git.run(["rev-parse", "--is-bare-repository"])).toBe("false");
});

test("a call that is cut short, or whose folder is gone, is an error and not git's no", async () => {
  const git = await newGit();
  const sleep = uniqueSleep();
  const call = git.maybe(["-c", `alias.wait=!${sleep}`, "wait"]);
  await until(() => isRunning(sleep));
  endGitCalls();
  await expect(call).rejects.toThrow("ended before it finished");
  await until(() => !isRunning(sleep));
  expect(await git.resolve("HEAD")).toBeUndefined();
  rmSync(git.cwd, { recursive: true });
  await expect(git.resolve("HEAD")).rejects.toThrow("cannot change to");
});

test("a git that is killed has not said no", async () => {
  const git = await newGit();
  await expect(git.maybe(["-c", "alias.die=!kill -KILL $PPID #", "die"])).rejects.toThrow("git -c alias.die");
});

test("a call that is cut short ends although a daemon of an earlier call holds its output", async () => {
  const [git, sleep] = [await newGit(), uniqueSleep()];
  const daemon = await git.run(["-c", "alias.linger=!(trap '' TERM; exec sleep 600) & echo $!", "linger"]);
  onTestFinished(() => void process.kill(Number(daemon), "SIGKILL"));
  const call = git.maybe(["-c", `alias.wait=!${sleep}`, "wait"]);
  await until(() => isRunning(sleep));
  endGitCalls();
  await expect(call).rejects.toThrow("ended before it finished");
});

test("a relative folder is one below the working folder", async () => {
  const git = await newGit();
  const { cwd } = process;
  process.cwd = () => dirname(git.cwd);
  const near = new Git(basename(git.cwd));
  process.cwd = cwd;
  expect(await near.run(["rev-parse", "--show-toplevel"])).toBe(git.cwd);
});
