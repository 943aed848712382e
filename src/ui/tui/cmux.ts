/** Tells the cmux terminal which chat a pane holds, so that it can list the chat and reopen it. */
import { existsSync } from "node:fs";
import { basename, join } from "node:path";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { replaceFile } from "../../config/edit.ts";
import { gsdHome } from "../../config/paths.ts";
import { clip, oneLine } from "../../core/text.ts";
import { cmux, isInCmux, usesCmux } from "../../remote/desktop.ts";
import { launcher } from "../../setup/launcher.ts";
import { surroundingsOf } from "./surroundings.ts";

/** One call at a time, so that the last chat has the last word. It outlives `/new`, which runs the extension again. */
let calls: Promise<unknown> = Promise.resolve();

function bindPane({ cwd, mode, sessionManager }: ExtensionContext): void {
  const [file, preferences] = [sessionManager.getSessionFile(), surroundingsOf(cwd).preferences()];
  // All the chats in a multiplexer share one pane, which cmux restores in its own way.
  if (mode !== "tui" || process.env.TMUX || process.env.STY || !file || !preferences?.["cmux.enabled"]) return;
  const command = ["env", `GSD_HOME=${gsdHome()}`, ...launcher(), "--session", file];
  const words = usesCmux(preferences, "resume")
    ? ["set", "--checkpoint", file, "--kind", "gsd", "--name", "gsd", "--cwd", cwd, "--", ...command]
    : ["clear", "--checkpoint", file];
  calls = calls.then(() => cmux("surface", "resume", ...words));
}

/** The Vault reads a folder of such records. It is not shown the chats' own folder, nor any of their messages. */
function listInVault({ cwd, mode, sessionManager }: ExtensionContext): void {
  const { project, secrets } = surroundingsOf(cwd);
  const [file, preferences] = [sessionManager.getSessionFile(), surroundingsOf(cwd).preferences()];
  if (mode !== "tui" || !file || !existsSync(file) || !preferences || !usesCmux(preferences, "vault")) return;
  const title = clip(oneLine(secrets.mask(sessionManager.getSessionName() ?? `gsd in ${basename(project.root)}`)), 120);
  const record = `${JSON.stringify({ sessionId: file, cwd, title })}\n`;
  replaceFile(join(gsdHome(), "cmux/vault", `${sessionManager.getSessionId()}.jsonl`), record, 0o600);
}

export function cmuxExtension(pi: ExtensionAPI): void {
  if (!isInCmux()) return;
  pi.on("session_start", (_, context) => bindPane(context));
  pi.on("agent_settled", (_, context) => listInVault(context));
  pi.on("session_shutdown", (_, context) => listInVault(context));
}
