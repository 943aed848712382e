import { expect, test } from "vitest";
import { done, files } from "../support/model.ts";
import { newProject } from "../support/project.ts";

test("a task is found by its number, a report keeps to its own lessons, and --timeout ends any command", async () => {
  const project = await newProject({
    script: ({ type, turn }) => type === "execute-task" && [[...files("a"), done({ learned: ["Mind the gap"] })]][turn],
  });
  await project.auto(0, "--no-deliver");
  expect((await project.gsd(0, "diff", "t1", "--stat")).stdout).toContain("src/a.sh");
  await project.gsd(0, "deliver");

  await project.gsd(0, "knowledge", "rule", "Round half to even");
  await project.gsd(0, "report");
  const held = (name) => project.read(`.gsd/reports/${name}.html`).match(/Mind the gap|Round half to even/g);
  expect([held("M001"), held("index")]).toEqual([["Mind the gap"], ["Mind the gap", "Round half to even"]]);

  project.prefer({ verification_commands: ["sleep 600"] });
  expect((await project.gsd(1, "headless", "verify", "--timeout", "500")).output).toContain("reached its --timeout");
});
