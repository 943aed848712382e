import { listed } from "../core/text.ts";
import { betweenTurns } from "./delivery/turns.ts";
import { flag, type Run } from "./run.ts";

/**
 * Without a sandbox nothing stops a command from writing to the user's checkout. The returned function reports what has
 * changed there.
 */
export async function watchCheckout(run: Run): Promise<() => Promise<void>> {
  if (run.commands.isSandboxed) return async () => undefined;
  let known = await run.repository.uncommitted();
  return async () => {
    // A delivery, also another milestone's, changes the files a moment before it moves the branch.
    const now = await betweenTurns(run, "delivering", () => run.repository.uncommitted());
    if (!now) return;
    const isEngines = (path: string): boolean => path.startsWith(".gsd/") || path === run.milestone.source;
    const changed = [...now]
      .filter(([path, stamp]) => known.get(path) !== stamp && !isEngines(path))
      .map(([path]) => path);
    known = now;
    if (changed.length > 0) {
      flag(run, `Your checkout changed during the run: ${listed(changed)}. If that was not you, it was a stray write.`);
    }
  };
}
