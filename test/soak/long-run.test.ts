import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { bash } from "../support/model.ts";
import { newProject } from "../support/project.ts";

const megabytesOf = (pid) => Number(/VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1]) / 1024;

test("300 tasks, some printing 50 MB, level off below 500 MB and leave little behind", async () => {
  const project = await newProject({
    names: Array.from({ length: 300 }, (_, at) => `m${at}`),
    preferences: { verification_commands: ["test -f spec.md"] },
  });
  const samples = [];
  let pid = 0;
  project.model.script = async ({ name, turn }) => {
    pid ||= (await project.json("headless", "query")).cost.workers[0].pid;
    samples.push(megabytesOf(pid));
    return name?.endsWith("0") && turn === 0 ? [bash("yes 'a line of output' | head -c 50000000")] : undefined;
  };
  await project.auto();
  const peaks = [0, 1, 2].map((third) =>
    Math.round(Math.max(...samples.slice((third * samples.length) / 3, ((third + 1) * samples.length) / 3))),
  );
  console.log(`Peak resident memory in each third of the run: ${peaks.join(", ")} MB`);
  expect(Math.max(...peaks)).toBeLessThan(500);
  expect(peaks[2]).toBeLessThan(peaks[1] * 1.2);
  expect([project.delivered().length, project.sh("ls ~/.gsd/worktrees")]).toEqual([300, ""]);
  expect(Number(project.sh("du -sm .git/gsd | cut -f1"))).toBeLessThan(150);
});
