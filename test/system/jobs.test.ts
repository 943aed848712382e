// Needs tmux and bubblewrap.
import { expect, onTestFinished, test } from "vitest";
import { call } from "../support/model.ts";
import { BIN, isRunning, newProject, uniqueSleep, until } from "../support/project.ts";
import { load } from "../support/tools.ts";

test("the chat is woken when a job ends, lists and stops jobs, and leaves none behind", async () => {
  const [stopped, left] = [uniqueSleep(), uniqueSleep()];
  const commands = [stopped, left, "until [ -e go ]; do sleep 0.1; done; echo built"];
  const steps = [[load("jobs")], commands.map((command) => call("job", { action: "start", command })), "Started them"];
  const project = await newProject({
    script: ({ turn, news }) => steps[turn] ?? `Woken by ${news.split("\n").at(-1)}`,
  });
  const tmux = (command) => project.sh(`LANG=C.UTF-8 tmux -S ${project.root}/tmux ${command}`);
  tmux(`new-session -d -x 120 -y 60 "'${process.execPath}' '${BIN}'; echo exit \\$?; sleep 600"`);
  onTestFinished(() => tmux("kill-server"));
  const shows = (text) => until(() => tmux("capture-pane -p -J").includes(text));
  const send = async (keys, expected) => {
    tmux(`send-keys ${keys}`);
    await shows(expected);
  };
  await shows("200k");
  await send("/jobs Enter", "Nothing is running");
  await send("go Enter", "Started them");
  project.write("go", "");
  await shows("Woken by built");
  await send("C-M-b", "In the background");
  await send("Enter", "Stop it");
  await send("Down Enter", "Stopped.");
  expect([isRunning(stopped), isRunning(left)]).toEqual([false, true]);
  await send("/subagent Enter", "debugger");
  await send("/mcp Enter", "There are no MCP servers");
  await send("C-d", "exit 0");
  expect(isRunning(left)).toBe(false);
});

test("a job of a chat in a subfolder is sandboxed, and can write there", async () => {
  const job = call("job", {
    action: "start",
    command: "touch made ../.git/made; cat ~/.gsd/agent/*; echo end",
    pattern: "^end",
  });
  const project = await newProject({
    files: { "app/a": "" },
    script: ({ turn }) => [[load("jobs")], [job]][turn] ?? "Done",
  });
  project.dir += "/app";
  await project.gsd(0, "-p", "Go");
  expect([project.has("made"), project.has("../.git/made")]).toEqual([true, false]);
  expect(project.model.requests[2].news).toMatch(/^Ready(?!.*baseUrl)/s);
});
