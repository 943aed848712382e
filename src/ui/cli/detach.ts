import { spawn } from "node:child_process";
import { existsSync, mkdirSync, openSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { gsdHome, readText } from "../../config/paths.ts";
import { findProject } from "../../git/project.ts";
import { storeFile } from "../../store/database.ts";
import { Store } from "../../store/store.ts";
import { gsd } from "../self.ts";
import { print, printAside, printJson } from "./output.ts";

/**
 * Starts the same command in a session of its own. It returns once the run is under way, so that bad input shows here.
 */
export async function detach(argv: string[], asJson: boolean, readsInput: boolean): Promise<number> {
  const log = join(gsdHome(), "logs", `detached-${new Date().toISOString().replaceAll(":", "")}.log`);
  mkdirSync(join(gsdHome(), "logs"), { recursive: true });
  const output = openSync(log, "a", 0o600);
  const startedAt = Date.now();
  const child = spawn(...gsd(...argv.filter((word) => word !== "--detach")), {
    detached: true,
    windowsHide: true,
    stdio: [readsInput ? "inherit" : "ignore", output, output],
  });
  let store: Store | undefined;
  for (; child.exitCode === null && child.signalCode === null; await sleep(100)) {
    const stateDir = store ? undefined : findProject(process.cwd())?.stateDir;
    if (stateDir && existsSync(storeFile(stateDir))) store = new Store(stateDir);
    const run = store?.runs.last();
    if (!run || run.startedAt < startedAt) continue;
    if (asJson) printJson({ status: "detached", sessionId: run.options.milestoneId, pid: run.pid, log });
    else {
      print(
        `Running in the background (process ${run.pid}).\n  Watch it: gsd status --follow\n  End it:   gsd stop\n  Its output: ${log}`,
      );
    }
    return 0;
  }
  printAside(readText(log)?.trimEnd() ?? "");
  return child.exitCode ?? 1;
}
