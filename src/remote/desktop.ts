/** The user's own screen: notifications, cmux and the browser. A program that is missing or fails is no error. */
import { execFile, spawn } from "node:child_process";
import { quote } from "shell-quote";
import type { Preferences } from "../config/settings/table.ts";
import { clip, oneLine, printable } from "../core/text.ts";

const LIMIT_MS = 3000;
/** Terminals that show OSC 9 as a notification, which also crosses SSH. */
const NOTIFYING_TERMINALS = /iterm|ghostty|wezterm|kitty|foot/i;

/** What it printed, or undefined if it failed. */
const run = (program: string, ...args: string[]): Promise<string | undefined> =>
  new Promise((resolve) =>
    execFile(program, args, { timeout: LIMIT_MS }, (error, output) => resolve(error ? undefined : output)),
  );

export const cmux = (...args: string[]): Promise<string | undefined> => run("cmux", ...args);

export const isInCmux = (): boolean => Boolean(process.env.CMUX_WORKSPACE_ID);

export const usesCmux = (
  preferences: Preferences,
  part: "notifications" | "sidebar" | "splits" | "browser" | "vault" | "resume",
): boolean => isInCmux() && preferences["cmux.enabled"] && preferences[`cmux.${part}`];

/** Set for the jobs of systemd and launchd, which have no terminal but run in the user's login. */
export const SCHEDULED = "GSD_SCHEDULED";

const hasDesktop = ({ DISPLAY, WAYLAND_DISPLAY, TERM_PROGRAM, [SCHEDULED]: isScheduled }: NodeJS.ProcessEnv): boolean =>
  Boolean(isScheduled || (process.platform === "darwin" ? TERM_PROGRAM : DISPLAY || WAYLAND_DISPLAY));

/** To the first that is there of cmux, the terminal and the desktop. */
export async function notifyHere(preferences: Preferences, project: string, text: string): Promise<unknown> {
  const [title = "", body = ""] = [`gsd: ${project}`, text].map((part) => clip(oneLine(printable(part)), 240));
  const { stderr, env } = process;
  // The chat passes the bell of its jobs on.
  if (preferences["notifications.local_bell"]) stderr.write("\x07");
  if (usesCmux(preferences, "notifications")) return cmux("notify", "--title", title, "--body", body);
  if (stderr.isTTY && NOTIFYING_TERMINALS.test(`${env.TERM_PROGRAM} ${env.LC_TERMINAL} ${env.TERM}`))
    return stderr.write(`\x1b]9;${title}: ${body}\x1b\\`);
  if (!hasDesktop(env)) return undefined;
  if (process.platform === "darwin") {
    const script = "on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend run";
    return run("osascript", "-e", script, title, body);
  }
  // The body is read as markup, after its backslashes.
  const plain = body.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll("\\", "\\\\");
  return run("notify-send", "--app-name=gsd", "--", title, plain);
}

/** Nobody reads what a scheduled job prints. */
export async function alertIfScheduled(preferences: Preferences, text: string): Promise<void> {
  const isWanted = preferences["notifications.enabled"] && preferences["notifications.on_attention"];
  if (process.env[SCHEDULED] && isWanted) await notifyHere(preferences, "this machine", text);
}

export async function followInSplit(root: string): Promise<void> {
  const [surface] = /surface:\d+/.exec((await cmux("new-split", "right")) ?? "") ?? [];
  if (surface) await cmux("send", "--surface", surface, `cd ${quote([root])} && gsd status --follow && exit\n`);
}

export function openInBrowser(preferences: Preferences, url: string): void {
  const opener = process.platform === "darwin" ? ["open"] : ["xdg-open"];
  const isCmux = usesCmux(preferences, "browser");
  const [program = "", ...args] = isCmux ? ["cmux", "browser", "open"] : opener;
  if (!isCmux && !hasDesktop(process.env)) return;
  spawn(program, [...args, url], { detached: true, stdio: "ignore" })
    .on("error", () => undefined)
    .unref();
}
