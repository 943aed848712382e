// Needs tmux.
import { expect, onTestFinished, test } from "vitest";
import { bash } from "../support/model.ts";
import { BIN, gate, newProject, until } from "../support/project.ts";

function openTerminal(project, args) {
  const tmux = (command) => project.sh(`LANG=C.UTF-8 tmux -S ${project.root}/tmux ${command}`);
  tmux(`new-session -d -x 80 -y 40 "'${process.execPath}' '${BIN}' ${args}; echo exit \\$?; sleep 600"`);
  onTestFinished(() => tmux("kill-server"));
  const screen = () => tmux("capture-pane -p -J -S -100");
  return {
    screen,
    type: (text) => tmux(`send-keys '${text}' Enter`),
    shows: (text) => until(() => screen().includes(text)),
  };
}

test("a run asks for approval, shows what is running, and leaves only its account behind", async () => {
  const hold = gate();
  const project = await newProject({
    script: ({ name, turn }) => name && (turn === 0 ? [bash("echo looking")] : hold.wait()),
  });
  const terminal = openTerminal(project, "auto spec.md --approve");
  await terminal.shows("Answer yes, or say what to change");
  terminal.type("yes");
  await terminal.shows("M001/S01/T01 Add a: bash echo looking");
  expect(terminal.screen()).toMatch(/0\/1 tasks, \d+s, [\d.]+k tokens/);
  hold.open();
  await terminal.shows("exit 0");
  expect(terminal.screen()).not.toContain("echo looking");
});

test("plain gsd is a chat under our name", async () => {
  const project = await newProject({ script: () => "Hello from the script" });
  const terminal = openTerminal(project, "");
  await terminal.shows("gsd auto spec.md");
  await until(() => terminal.screen().includes("model"));
  terminal.type("hi");
  await terminal.shows("Hello from the script");
  terminal.type("/login");
  await until(() => /API key/i.test(terminal.screen()));
});
