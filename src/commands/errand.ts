import { spendSince } from "../core/budget.ts";
import { EXIT, STOP_EXITS, type Stop } from "../core/stops.ts";
import { type Crew, type Terms, withCrew } from "../engine/crew.ts";
import type { RunOptions } from "../store/runs.ts";
import type { Context } from "./command.ts";
import { accompanied } from "./companion/companion.ts";
import type { RunResult } from "./handlers/runs.ts";
import { takeInPlans } from "./open-store.ts";

export type ModelArgs = Pick<RunOptions, "model" | "thinking" | "budget" | "bare">;

export interface ErrandTerms extends Terms {
  /** The command that `gsd resume`, and a restart after a crash, go on with. */
  repeat?: RunOptions["repeat"];
  /** What a stop names in place of `gsd resume`, which continues no aside. */
  again?: string;
}

/**
 * The body of a command that runs agents outside any milestone. Unless it is an aside, it is the project's one run,
 * which `pause` and `stop` reach. `job` returns what to tell the user, and why it ended short if it did.
 */
export const errand: typeof runToEnd = (context, args, terms, job) =>
  terms.isAside ? runToEnd(context, args, terms, job) : accompanied(context, (own) => runToEnd(own, args, terms, job));

async function runToEnd(
  { cwd, signal, hooks }: Context,
  { model, thinking, budget, bare }: ModelArgs,
  { repeat, again, ...terms }: ErrandTerms,
  job: (crew: Crew) => Promise<{ message?: string; stop?: Stop; data?: object }>,
): Promise<RunResult> {
  const options: RunOptions = { mode: "errand", model, thinking, budget, bare, repeat };
  if (terms.isAside) await takeInPlans(cwd);
  return withCrew({ ...hooks, cwd, signal, options }, terms, async (crew) => {
    const { store, supervisor } = crew;
    const before = store.attempts.spend();
    const runId = terms.isAside ? undefined : supervisor.begin(options);
    if (repeat) hooks.onAimed?.();
    const outcome = await job(crew).catch(supervisor.onError);
    const stop = outcome && !outcome.stop ? undefined : (supervisor.stop ?? outcome?.stop);
    if (runId) store.runs.end(runId, stop);
    if (supervisor.crash) throw supervisor.crash.error;
    const exitCode = stop ? STOP_EXITS[stop.kind] : EXIT.done;
    const told = stop && again ? { ...stop, command: stop.command.replace(/^gsd resume/, () => again) } : stop;
    return { ...outcome, exitCode, stop: told, spend: spendSince(before, store.attempts.spend()) };
  });
}
