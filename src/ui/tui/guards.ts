/** The guards that `gsd guards` switches. */
import { appendFileSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createLocalBashOperations, type ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { promptsOf } from "../../agent/templates.ts";
import type { Activity } from "../../agent/toolbox.ts";
import { topOf } from "../../config/paths.ts";
import { clip, messageOf, oneLine, printable } from "../../core/text.ts";
import { violationsOf } from "../../guard/command-policy.ts";
import { isWithin, locate, realLocation } from "../../guard/paths.ts";
import { type Guard, isLongWait, isOn, switchFile, usurps, writesToGitHub } from "../../guard/switches.ts";
import { surroundingsOf } from "./surroundings.ts";

const MOST_WAITS = 8;
const WAIT_SECONDS = 3600;
const TAIL_CHARS = 4000;
const LOG_BYTES = 1 << 26;

const prompt = promptsOf<
  Record<Exclude<Guard, "wait" | "trains"> | "only-user", never> & {
    refused: "guard" | "why";
    backgrounded: "log";
    "too-many": "most";
    ended: "command" | "end" | "output";
  }
>("machine/guards");

/** The waits that `/jobs` lists beside the jobs. */
export const backgrounded = new Set<Activity>();

export function chatGuardsExtension(pi: ExtensionAPI): void {
  const ending = new AbortController();

  function sendToBackground(command: string, cwd: string, session: string, timeout = WAIT_SECONDS): string {
    if (backgrounded.size >= MOST_WAITS) return prompt("too-many", { most: MOST_WAITS });
    const folder = mkdtempSync(join(tmpdir(), "gsd-wait-"));
    ending.signal.addEventListener("abort", () => rmSync(folder, { recursive: true, force: true }));
    const [log, stop, label] = [join(folder, "output"), new AbortController(), clip(oneLine(command), 80)];
    const signal = AbortSignal.any([stop.signal, ending.signal]);
    let [tail, bytes] = ["", 0];
    const onData = (data: Buffer): void => {
      tail = (tail + data).slice(-4 * TAIL_CHARS);
      bytes += data.length;
      if (bytes < LOG_BYTES && !signal.aborted) appendFileSync(log, data);
    };
    const output = async (): Promise<string> =>
      (await surroundingsOf(cwd).secrets.redact(printable(tail))).slice(-TAIL_CHARS);
    const activity = { label: `Waiting: ${label}`, output, stop: async () => stop.abort() };
    backgrounded.add(activity);
    void createLocalBashOperations()
      .exec(command, cwd, { onData, signal, timeout, env: { ...process.env, PI_SESSION_ID: session } })
      .then(
        ({ exitCode }) => `exited with code ${exitCode}`,
        (error) => `was cut short (${messageOf(error)})`,
      )
      .then(async (end) => {
        backgrounded.delete(activity);
        const content = prompt("ended", { command: label, end, output: await output() });
        const message = { customType: "gsd-tools", content, display: true };
        if (!signal.aborted) pi.sendMessage(message, { triggerTurn: true, deliverAs: "steer" });
      });
    return prompt("backgrounded", { log });
  }

  pi.on("tool_call", ({ toolName, input }, { cwd: given, mode, sessionManager }) => {
    const { command = "", path = "", timeout } = input as { command?: string; path?: string; timeout?: number };
    const cwd = realLocation(given);
    const { root, folder } = surroundingsOf(given).project;
    const line = toolName === "bash" ? command : "";
    // Pi's file tools drop a leading @.
    const file = toolName === "write" || toolName === "edit" ? locate(path.replace(/^@/, ""), cwd) : cwd;
    if (usurps(line) || file === realLocation(switchFile())) return { block: true, reason: prompt("only-user") };
    const broken = {
      commands: violationsOf(line, topOf(realLocation(root), folder), []).some((violation) => violation === "destroys"),
      publish: writesToGitHub(line),
      lanes: Boolean(process.env.GSD_LANE) && !isWithin(cwd, file),
    };
    const guard = (Object.keys(broken) as (keyof typeof broken)[]).find((name) => broken[name] && isOn(name));
    if (guard) return { block: true, reason: prompt("refused", { guard, why: prompt(guard) }) };
    // With -p the process ends with the reply, so nothing could wake it.
    if (mode !== "tui" || !isLongWait(line, timeout) || !isOn("wait")) return undefined;
    return { block: true, reason: sendToBackground(line, cwd, sessionManager.getSessionId(), timeout) };
  });
  pi.on("session_shutdown", () => ending.abort());
}
