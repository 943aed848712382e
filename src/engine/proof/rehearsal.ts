/**
 * In a chain, nothing else can run while a task is checked and landed. So the project's checks begin on its snapshot
 * beside its own, and the merge queue finds their passes stored.
 */
import type { Task } from "../../core/model.ts";
import { policyOf, type Run } from "../run.ts";
import { evidenceKey, hasFlakes, projectChecks, tryPrepare } from "../workspace.ts";

export interface Rehearsal {
  /** Never rejects: the merge queue meets any trouble again, and knows what to make of it. */
  over: Promise<void>;
  abandon(): void;
}

async function perform(run: Run, snapshot: string): Promise<void> {
  const { engine } = run.pool;
  if (await tryPrepare(run, engine, snapshot)) return;
  const tree = await evidenceKey(run, snapshot);
  for (const command of projectChecks(run, engine)) {
    if (run.milestone.baseline?.known[command] || run.store.evidence(tree, command)) continue;
    const result = await run.checker.run(engine.cwd, command);
    run.store.addEvidence(tree, command, { ...result, output: "" });
    if (result.status !== "passed") return;
  }
}

/** Undefined where another tree will land, or checks should not run side by side. */
export function rehearse(run: Run, { snapshot, base, merges }: Task): Rehearsal | undefined {
  const hasRoom = policyOf(run.preferences, run.options).jobs > 1 && run.checker.slots.count > 1 && !hasFlakes(run);
  if (!snapshot || merges || base !== run.milestone.tip || !hasRoom) return undefined;
  const abandoned = new AbortController();
  const checker = run.checker.within(AbortSignal.any([run.signal, abandoned.signal]));
  const over = perform({ ...run, checker }, snapshot).catch(() => undefined);
  return { over, abandon: () => abandoned.abort() };
}
