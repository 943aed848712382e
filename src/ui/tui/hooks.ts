import { existsSync } from "node:fs";
import { join } from "node:path";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { messageOf } from "../../core/text.ts";
import { distrust, loadHooks } from "../../hooks/config.ts";
import type { Dispatcher } from "../../hooks/dispatch.ts";
import { Store } from "../../store/store.ts";
import { surroundingsOf, tell } from "./surroundings.ts";

/** Fires the shell hooks for what happens in the chat itself. */
export function hooksExtension(pi: ExtensionAPI): void {
  let dispatcher: Dispatcher | undefined;
  /** Why the hooks could not be read. A guard may be among them, so no tool runs until that is mended. */
  let broken: string | undefined;
  pi.on("session_start", async (_, context) => {
    const warn = (text: string): void => tell(context, text, "warning");
    const here = surroundingsOf(context.cwd);
    const { root } = here.project;
    const project = here.isRepository ? here.project : undefined;
    let store: Store | undefined;
    try {
      if (project && existsSync(join(root, ".gsd/settings.json"))) store = new Store(project.stateDir);
      const hooks = loadHooks(project?.root, store);
      const warning = distrust(root, hooks);
      if (warning) warn(warning);
      const signal = new AbortController().signal;
      if (hooks.length > 0) {
        const { Dispatcher } = await import("../../hooks/dispatch.ts");
        dispatcher = new Dispatcher(hooks, { root, secrets: here.secrets, signal, warn });
      }
    } catch (error) {
      broken = messageOf(error);
      warn(broken);
    } finally {
      store?.db.close();
    }
    await dispatcher?.fire("SessionStart", {});
  });
  pi.on("session_shutdown", async () => void (await dispatcher?.fire("SessionEnd", {})));
  pi.on(
    "agent_settled",
    async ({ aborted }) => void (await dispatcher?.fire("Stop", { reason: aborted ? "cancelled" : "completed" })),
  );
  pi.on("input", async ({ text, source }) =>
    (await dispatcher?.fire("UserPromptSubmit", { text, source }))?.veto ? { action: "handled" } : undefined,
  );
  pi.on("tool_call", async ({ toolCallId, toolName, input }, { cwd, signal }) => {
    const reason = broken ?? (await dispatcher?.fire("PreToolUse", { toolCallId, toolName, input, cwd }, signal))?.veto;
    return reason ? { block: true, reason } : undefined;
  });
  pi.on("tool_result", async ({ toolCallId, toolName, input, content, isError, details }, { cwd, signal }) => {
    await dispatcher?.fire("PostToolUse", { toolCallId, toolName, input, content, isError, details, cwd }, signal);
  });
  pi.on("session_before_compact", async ({ branchEntries, signal }) =>
    (await dispatcher?.fire("PreCompact", { branchEntries: branchEntries.length }, signal))?.veto
      ? { cancel: true }
      : undefined,
  );
  pi.on(
    "session_compact",
    async ({ fromExtension }) => void (await dispatcher?.fire("PostCompact", { fromExtension })),
  );
}
