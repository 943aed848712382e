import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { newMachine } from "../support/machine.ts";
import { bash, write } from "../support/model.ts";
import { BIN, until } from "../support/project.ts";
import { openTerminal } from "../support/terminal.ts";

const GSD = `'${process.execPath}' '${BIN}'`;

/** The model answers a message that holds one of these words with its calls, and anything else with a word. */
async function newScene(replies) {
  const project = await newMachine({ env: { LANG: "C.UTF-8" } });
  const heard = [];
  project.model.script = ({ body }) => {
    const last = JSON.stringify(JSON.parse(body).messages.findLast(({ role }) => role !== "system"));
    heard.push(last);
    return Object.entries(replies).find(([word]) => last.includes(word))?.[1] ?? "Noted.";
  };
  const hears = (text) => until(() => heard.some((message) => message.includes(text)), 90_000);
  const stateOf = async (id) => (await project.json("lanes", "--all")).lanes.find((lane) => lane.id === id).state;
  return { project, heard, hears, stateOf };
}

test("lanes open in tmux, get their mail once, hand off when reaped, and come back with their conversation", async () => {
  const { project, heard, hears, stateOf } = await newScene({
    "Begin your task": [
      write("draft.txt", "work"),
      write("../stray.txt", "x"),
      bash(`${GSD} lanes send L0 done -m "It is drafted"`),
    ],
    "write your hand-off": [bash(`${GSD} lanes handoff L1 -m "Only the tests are open"`)],
    "hands its work": [bash(`${GSD} lanes handoff L1 --accept`)],
  });
  const tmux = (words) => project.sh(`tmux -S "$TMUX_TMPDIR/tmux-$(id -u)/default" ${words}`);
  onTestFinished(() => void tmux("kill-server || true"));
  const lanes = (code, ...args) => project.gsd(code, "lanes", ...args);
  await lanes(0, "add", "L1", "--goal", "Draft the parser");
  await lanes(4, "nudge", "L1", "hello");
  await lanes(0, "start", "L1");
  await until(async () => (await project.json("lanes", "messages", "L0")).messages.length > 0, 90_000);
  await lanes(0, "start", "coordinator");
  await hears("From L1 (done): It is drafted");
  expect(project.model.requests[0].body).toContain("Your task: Draft the parser");
  expect(tmux("list-windows -F '#W'")).toBe("L1\nL0");
  await lanes(1, "start", "L1");
  await until(async () => (await stateOf("L1")) === "idle");
  await lanes(0, "idle-check", "--minutes", "0");
  await lanes(1, "close", "L1");

  await lanes(0, "reap", "L1", "--minutes", "0", "--apply");
  await hears("has taken over");
  await until(async () => (await stateOf("L1")) === "idle");
  await lanes(0, "reap", "L1", "--minutes", "0", "--apply");
  await hears("L1 is closed");
  const worktrees = join(project.home, ".gsd/lanes/worktrees");
  expect(["L1/draft.txt", "stray.txt"].map((name) => existsSync(join(worktrees, name)))).toEqual([true, false]);

  await lanes(0, "resume", "L1");
  await hears("is open again");
  expect(project.model.requests.at(-1).body).toContain("Only the tests are open");
  expect(heard.filter((message) => /Begin your task|It is drafted/.test(message))).toHaveLength(2);
  await lanes(0, "resume-check");
  tmux("kill-server");
  await until(async () => (await project.start(["lanes", "resume-check"])).code === 1);
}, 400_000);

test("a chat's long wait goes to the background, only the user switches guards, and a running chat can be adopted", async () => {
  const { project, hears, stateOf } = await newScene({
    "please wait": [bash("until [ -e go ]; do sleep 5; done; echo arrived-$((1 + 1))")],
    "please switch": [bash("gsd guards off publish")],
    "please comment": [bash("gh issue comment 1 -b hi")],
  });
  const terminal = openTerminal(project);
  await terminal.shows("model");
  await until(() => existsSync(join(project.home, ".gsd/open-chats")));
  await terminal.type("please wait");
  await hears("started in the background");
  await terminal.type("/jobs");
  await terminal.shows("Waiting: until");
  await terminal.press("Escape");
  project.write("go", "");
  await hears("arrived-2");
  await terminal.type("please switch");
  await hears("Only the user switches");
  await terminal.type("please comment");
  await hears("refused this");
  expect(project.calls(/gh issue/)).toEqual([]);
  await terminal.type("/gsd guards off publish");
  await terminal.shows(/publish +off/);
  await terminal.type("please comment");
  await until(() => project.calls(/gh issue/).length === 1);

  await project.gsd(0, "lanes", "adopt", "mine", "--goal", "Go on");
  await until(async () => (await stateOf("mine")) === "idle");
  await project.gsd(0, "lanes", "nudge", "mine", "any", "news?");
  await hears("any news?");
  await until(async () => (await stateOf("mine")) === "idle");
  await project.gsd(0, "lanes", "close", "mine", "--quit");
  await terminal.shows("exit 0");
}, 400_000);

test("a chat says when its folder is gone, and moves into one that has replaced it", async () => {
  const { project, hears } = await newScene({ "please look": [bash("cat new.txt")] });
  await project.gsd(0, "lanes", "adopt", "mine", "--goal", "Go on");
  project.sh("git clone -q . ../lib");
  await project.gsd(0, "lanes", "promote", "mine", "../lib");
  Object.assign(project.env, { GSD_LANES: join(project.home, ".gsd/lanes"), GSD_LANE: "mine" });
  const terminal = openTerminal(project);
  await terminal.shows("lane mine");
  // The test's own commands need a folder that stays.
  project.dir = project.root;
  project.sh("cp -a repo copy && echo found-anew > copy/new.txt && rm -rf repo");
  await terminal.type("please look");
  await terminal.shows(/is gone[\s\S]*please look/);
  expect(project.model.requests).toEqual([]);
  project.sh("mv copy repo");
  await terminal.press("Enter");
  await terminal.shows("was replaced");
  await hears("found-anew");
  expect(project.model.requests.at(-1).body).toMatch(/lib report to you too.*Your own task remains: Go on/);
}, 400_000);
