/**
 * In a chain, nothing else can run while a task is checked and landed. So the project's checks begin on its snapshot
 * beside its own, and the merge queue finds their passes stored.
 */
import type { Task } from "../../core/model.ts";
import { policyOf, type Run } from "../run.ts";
import { checksDue, evidenceKey, hasFlakes, isFailure, projectChecks, tryPrepare } from "../workspace.ts";

export interface Rehearsal {
  /** Never rejects: the merge queue meets any trouble again, and knows what to make of it. */
  over: Promise<void>;
  isOver: boolean;
  abandon(): void;
}

async function perform(run: Run, snapshot: string): Promise<void> {
  const { engine } = run.pool;
  if (await tryPrepare(run, engine, snapshot)) return;
  const tree = await evidenceKey(run, snapshot);
  for (const command of checksDue(run, tree, projectChecks(run, engine))) {
    const result = await run.checker.run(engine.cwd, command);
    run.store.addEvidence(tree, command, { ...result, output: "" });
    if (isFailure(run, result)) return;
  }
}

/** Undefined where another tree will land, no pass could be reused, or checks should not run side by side. */
export function rehearse(run: Run, { snapshot, base, merges }: Task): Rehearsal | undefined {
  const hasRoom = policyOf(run.preferences, run.options).jobs > 1 && run.checker.slots.count > 1 && !hasFlakes(run);
  const { tip, baseline } = run.milestone;
  const endsRed = baseline?.known[baseline.checks.at(-1) ?? ""];
  if (!snapshot || merges || base !== tip || endsRed || !hasRoom) return undefined;
  const abandoned = new AbortController();
  const checker = run.checker.within(AbortSignal.any([run.signal, abandoned.signal]));
  const end = (): void => {
    rehearsal.isOver = true;
  };
  const over = perform({ ...run, checker }, snapshot).then(end, end);
  const rehearsal = { over, isOver: false, abandon: () => abandoned.abort() };
  return rehearsal;
}
