/** Attempts and checks on this machine. A fleet's worker runs the same. */
import { setImmediate } from "node:timers/promises";
import { failuresAt } from "./baseline.ts";
import { check } from "./proof/check.ts";
import type { AttemptRunner } from "./runner.ts";
import { work } from "./units/work.ts";
import { checkEngineTree, prepare, projectChecks, settle, tryPrepare } from "./workspace.ts";

export const LOCAL: AttemptRunner = {
  work,
  check,
  failuresAt,

  async checkCommit(run, commit, { only, taskChecks = [], isUntried, fresh = false, again = false } = {}) {
    const { engine } = run.pool;
    if (!isUntried) await prepare(run, engine, commit, fresh);
    const setup = isUntried && (await tryPrepare(run, engine, commit, fresh));
    if (setup) {
      // If it fails on the tip as well, the machine is at fault.
      await prepare(run, engine, run.milestone.tip);
      return { results: [setup], isSetUp: false, checks: [] };
    }
    const results = only
      ? [await settle(run, engine, only)]
      : await checkEngineTree(run, taskChecks, again || (fresh && engine.setup !== undefined));
    return { results, isSetUp: true, checks: projectChecks(run, engine) };
  },

  async warm(run, count) {
    // Whoever has just been started takes a worktree first.
    await setImmediate();
    await run.pool.warm(count, (worktree) => tryPrepare(run, worktree, run.milestone.tip));
  },
};
