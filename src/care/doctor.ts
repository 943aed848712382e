import { copyFileSync, existsSync, renameSync } from "node:fs";
import { requireDiskSpace } from "../checks/slots.ts";
import { loadPreferences } from "../config/preferences.ts";
import { isUnfinished } from "../core/queue.ts";
import { Halt, UserError } from "../core/stops.ts";
import { plural } from "../core/text.ts";
import { requireTools } from "../engine/prerequisites.ts";
import { openPool, requireTrust } from "../engine/workshop.ts";
import { findProject, type Project } from "../git/project.ts";
import { Repository } from "../git/repository.ts";
import { Sandbox } from "../guard/sandbox.ts";
import { backupFile, DamagedStore, storeFile } from "../store/database.ts";
import { Store } from "../store/store.ts";
import { lockOutRuns } from "./cleanup.ts";

export interface Issue {
  severity: "error" | "warning" | "info";
  code: string;
  message: string;
}

export interface Examination {
  ok: boolean;
  basePath: string;
  generatedAt: string;
  summary: string;
  issues: Issue[];
  fixesApplied: string[];
}

/**
 * The damaged file is kept. Work that landed after the copy was made is still on its branch, where the next run finds
 * it.
 */
function restoreStore(project: Project): string {
  using _lock = lockOutRuns(project);
  const { stateDir } = project;
  const file = storeFile(stateDir);
  const aside = backupFile(stateDir, `damaged-${Date.now()}`);
  for (const suffix of ["-wal", "-shm", "-journal", ""]) {
    if (existsSync(file + suffix)) renameSync(file + suffix, aside + suffix);
  }
  if (!existsSync(backupFile(stateDir))) {
    return `Moved the damaged store to ${aside}. There was no good copy; delivered work is read again from .gsd/.`;
  }
  copyFileSync(backupFile(stateDir), file);
  return `Restored the store from its last good copy. The damaged one is ${aside}.`;
}

export async function examine(cwd: string, fix: boolean, checksModel = true): Promise<Examination> {
  const issues: Issue[] = [];
  const fixesApplied: string[] = [];
  const report = (severity: Issue["severity"], code: string, message: string): unknown =>
    issues.push({ severity, code, message });
  const check = async <T>(code: string, probe: () => T | Promise<T>): Promise<T | undefined> => {
    try {
      return await probe();
    } catch (error) {
      if (!(error instanceof UserError || error instanceof Halt)) throw error;
      report("error", code, error.message);
      return undefined;
    }
  };

  const project = await check("git", () => findProject(cwd));
  await check("tools", () => requireTools(cwd));
  await check("disk", () => requireDiskSpace(cwd));
  const loaded = await check("preferences", () => loadPreferences(project?.root ?? cwd));
  for (const warning of loaded?.warnings ?? []) report("warning", "preferences", warning);
  if (loaded && checksModel)
    await check("model", async () => (await import("../agent/pi-runner.ts")).Models.load(loaded.values, {}));
  if (!project) report("info", "git", "This folder is not in a git repository. The first run makes one.");
  else {
    const openChecked = (): Store => new Store(project.stateDir, existsSync(storeFile(project.stateDir)));
    const store = await check("store", () => {
      try {
        return openChecked();
      } catch (error) {
        if (!fix || !(error instanceof DamagedStore)) throw error;
        fixesApplied.push(restoreStore(project));
        return openChecked();
      }
    });
    const sandbox = loaded && (await check("sandbox", () => Sandbox.start(project, loaded.values)));
    if (sandbox?.offBecause) report("warning", "sandbox", `Commands run without a sandbox: ${sandbox.offBecause}.`);
    await sandbox?.stop();
    if (store && loaded) await check("trust", () => requireTrust(store, loaded));
    if (store?.runs.last() && !store.runs.live()) {
      if (store.runs.last()?.endedAt === null) {
        report("info", "run", "The last run was killed. `gsd resume` continues it.");
      }
      const pool = openPool(new Repository(project), store);
      const unused = store.milestones.heads().some(isUnfinished) ? 0 : pool.idle().length;
      const what = `${plural(unused, "worktree")} that no work needs.`;
      if (unused > 0 && fix) {
        using _lock = lockOutRuns(project);
        await pool.drain();
        fixesApplied.push(`Removed ${what}`);
      } else if (unused > 0) report("warning", "worktrees", `${what} \`gsd doctor --fix\` removes them.`);
    }
  }
  return conclude(project?.root ?? cwd, issues, fixesApplied);
}

export function conclude(basePath: string, issues: Issue[], fixesApplied: string[]): Examination {
  const count = (severity: Issue["severity"]): number => issues.filter((issue) => issue.severity === severity).length;
  const summary = `${count("error") === 0 ? "Healthy" : "Not healthy"}: ${plural(count("error"), "error")}, ${plural(count("warning"), "warning")}.`;
  return { ok: count("error") === 0, basePath, generatedAt: new Date().toISOString(), summary, issues, fixesApplied };
}
