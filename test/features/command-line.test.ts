import { expect, test } from "vitest";
import { newMilestone, newTask } from "../../src/core/model.ts";
import { renderViews } from "../../src/views/render.ts";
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

const viewsOf = (id, count) => {
  const tasks = Array.from({ length: count }, (_, at) =>
    newTask({ id: `S01/T${at + 10}`, title: "Step", do: "Do it.", check: "true" }),
  );
  const slices = [{ id: "S01", title: "Steps", demo: "", depends: [] }];
  return renderViews(newMilestone({ id, title: "Long", source: `${id}.md`, target: "", slices, tasks }));
};

test("a clone with many tasks reads its plans once, and still follows them", async () => {
  const project = await newProject({ files: Object.fromEntries(viewsOf("M001", 200)) });
  const read = () => project.gsd(0, "read", "progress", "--debug");
  for (const { stdout } of await Promise.all([read(), read()])) expect(stdout).toContain("0/200 tasks");
  expect((await read()).output).not.toContain("files-read");
  expect(project.sh("git status --porcelain; ls .git/gsd")).toBe("gsd.sqlite");

  for (const [path, content] of viewsOf("M002", 1)) project.write(path, content);
  expect((await read()).stdout).toContain("0/201 tasks");
  await project.gsd(0, "park", "M002");
});
