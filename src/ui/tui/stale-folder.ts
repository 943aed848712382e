/** A process stays in a folder that was deleted, even once another has its name, and what it starts there fails. */
import { statSync } from "node:fs";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { forgetSurroundings, tell } from "./surroundings.ts";

export function staleFolderExtension(pi: ExtensionAPI): void {
  const path = process.cwd();

  /** False where there is no folder to be in. */
  function reenter(context: ExtensionContext): boolean {
    const [held, named] = [".", path].map((folder) => statSync(folder, { throwIfNoEntry: false }));
    if (!named) {
      tell(context, `The working folder is gone: ${path}. Put it back, or quit and start gsd in another.`, "warning");
    } else if (held?.ino !== named.ino || held.dev !== named.dev) {
      process.chdir(path);
      forgetSurroundings();
      tell(context, `The working folder was replaced, and gsd has moved into the new ${path}.`, "warning");
    }
    return named !== undefined;
  }

  pi.on("session_start", (_, context) => void reenter(context));
  pi.on("input", ({ text }, context) => {
    if (reenter(context)) return undefined;
    // No command could run, and the project's secrets could not be looked up to be masked.
    context.ui.setEditorText(text);
    return { action: "handled" };
  });
}
