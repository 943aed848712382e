// A real terminal, in tmux.
import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { onTestFinished } from "vitest";
import { BIN, until } from "./project.ts";

export function openTerminal(project, args = "", { columns = 80, rows = 24, env = {}, prefix = "" } = {}) {
  const socket = `${project.root}/${randomUUID().slice(0, 6)}`;
  const tmux = (...words) =>
    execFileSync("tmux", ["-S", socket, "-f", "/dev/null", ...words], {
      cwd: project.dir,
      env: { ...project.env, LANG: "C.UTF-8", SHELL: "/bin/sh", ...env },
      encoding: "utf8",
    });
  const command = `${prefix} '${process.execPath}' '${BIN}' ${args}; echo exit $?; sleep 600`;
  tmux(
    "set",
    "-s",
    "extended-keys",
    "on",
    ";",
    "set",
    "-s",
    "escape-time",
    "0",
    ";",
    "new-session",
    "-d",
    "-x",
    `${columns}`,
    "-y",
    `${rows}`,
    command,
  );
  onTestFinished(() => tmux("kill-server"));
  const screen = (...flags) => tmux("capture-pane", "-p", ...flags);
  const has = (text) => (typeof text === "string" ? screen("-J", "-S", "-200").includes(text) : text.test(screen()));
  const waitFor = (condition, what) =>
    until(condition, 60_000).catch(() => {
      throw new Error(`The screen never ${what}:\n${screen()}`);
    });
  const terminal = {
    tmux,
    screen,
    async press(...keys) {
      for (const key of keys) {
        tmux("send-keys", key);
        // Keys that arrive together would be read as one sequence.
        await sleep(key === "Escape" ? 150 : 30);
      }
    },
    async type(text) {
      tmux("send-keys", "-l", "--", text);
      await sleep(150);
      await terminal.press("Enter");
    },
    shows: (text) => waitFor(() => has(text), `showed ${text}`),
    hides: (text) => waitFor(() => !screen().includes(text), `lost ${text}`),
  };
  return terminal;
}
