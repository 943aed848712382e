/** Work that is asked for by name. A live run is handed it; otherwise a run starts for it. */
import { setTimeout as sleep } from "node:timers/promises";
import type { Milestone } from "../../../core/model.ts";
import { decide } from "../../../core/schedule.ts";
import { EXIT, UserError } from "../../../core/stops.ts";
import { openMilestone } from "../../../engine/controls.ts";
import { checkSpec } from "../../../engine/spec.ts";
import { type Order, placeOrder } from "../../../engine/start.ts";
import { findProject } from "../../../git/project.ts";
import { UNIT_MARKER } from "../../../guard/environment.ts";
import { planningBasis } from "../../../report/outlook.ts";
import { progressOf } from "../../../report/progress.ts";
import { PHASES, type Phase, withPhaseDue } from "../../../steering/dispatch.ts";
import { Store } from "../../../store/store.ts";
import type { Context } from "../../command.ts";
import { atDesk, held } from "../../desk.ts";
import { errand } from "../../errand.ts";
import { deliver, execute, optionsOf, type RunArgs, type RunResult, resultOf, running } from "../runs.ts";

/** The store, if a run that has models is working on its milestones. */
function storeOfLiveRun(cwd: string): Store | undefined {
  const project = findProject(cwd);
  const store = project && new Store(project.stateDir);
  const mode = store?.runs.live()?.options.mode;
  return mode && mode !== "errand" && mode !== "deliver" ? store : undefined;
}

/** Has the live run do this first, and watches. Undefined if the run ended before it was done. */
async function rush(store: Store, context: Context, order: Order): Promise<RunResult | undefined> {
  const { signal, say } = context;
  const seed = (milestone: Milestone): Partial<Milestone> => ({ ...order.seed?.(milestone), isRush: true });
  const id = await atDesk(context, (crew) => placeOrder(crew, { ...order, seed }));
  const isWaiting = (): boolean =>
    store.milestones.get(id).status === "open" && store.milestones.get(id).isRush === true;
  const unfollow = context.hooks.onOpen?.(store);
  try {
    say(`${id} goes to the live run.`);
    await held(store, context, async () => undefined);
    while (isWaiting() && store.runs.live()) await sleep(100, undefined, { signal });
  } catch (error) {
    if (!signal.aborted) throw error;
  } finally {
    unfollow?.();
  }
  if (signal.aborted)
    return { exitCode: EXIT.cancelled, message: `${id} stays with the live run. \`gsd discard ${id}\` gives it up.` };
  if (isWaiting() && !store.runs.last()?.outcome) return undefined;
  const { account, ...result } = resultOf(store, id, []);
  const stop = account?.stops[0] ?? store.runs.last()?.outcome ?? undefined;
  return { ...result, account, ...(account?.state !== "delivered" && { exitCode: EXIT.blocked, stop }) };
}

type QuickArgs = RunArgs & { task: string[]; discuss?: boolean; validate?: boolean; full?: boolean };

export const quick = running(
  async ({ full, discuss = full, validate = full, research = full, task, ...args }: QuickArgs, context) => {
    let text = checkSpec("The task", task.join(" ")).trim();
    if (discuss) {
      const { discussQuick } = await import("../../../interview/discuss.ts");
      const listener = { ask: context.hooks.ask, dialog: context.dialog };
      const again = "the same gsd quick command";
      const talked = await errand(context, args, { isAside: true, mayInit: true, again }, async (crew) => ({
        message: await discussQuick(crew, listener, await crew.secrets.redact(text), again),
      }));
      if (talked.stop || !talked.message) return talked;
      text = talked.message;
    }
    // With a plan and a review, a quick task is a small milestone.
    const order: Order = {
      kind: validate ? "text" : "quick",
      text,
      seed: (milestone) =>
        research && !milestone.research ? { wantsResearch: true, spec: milestone.spec || text } : {},
    };
    // A unit cannot hand work to its own run, and is told that one is running.
    const live = process.env[UNIT_MARKER] ? undefined : storeOfLiveRun(context.cwd);
    if (live && args.noDeliver)
      throw new UserError("A live run delivers what it is handed. Leave out --no-deliver, or wait for it.");
    return (live && (await rush(live, context, order))) ?? execute(context, optionsOf("auto", args), order);
  },
);

export const dispatch = running(
  async (
    { phase, milestone, note, ...args }: RunArgs & { phase: Phase; milestone?: string; note?: string },
    context,
  ) => {
    const only: string[] = PHASES[phase];
    const isLive = storeOfLiveRun(context.cwd) !== undefined;
    if (phase === "complete" && !isLive) return deliver.run({ milestone }, context);
    const id = await atDesk(context, async ({ store, secrets }) => {
      const { id: own } = openMilestone(store, milestone);
      const advice = note && (await secrets.redact(note));
      store.milestones.update(own, { event: "dispatched", text: `You asked for the phase ${phase}.` }, (before) => {
        const after = withPhaseDue(before, phase, advice);
        const { actions } = decide({ ...store.state(own), milestone: after }, [], planningBasis(store).policy);
        // The engine's own steps may make it due, and a live run gets to it in its turn.
        if (isLive || actions.some((action) => !("unit" in action) || only.includes(action.unit.type))) return after;
        throw new UserError(`${own} has nothing to ${phase} now. Next is: ${progressOf(store).progress.nextAction}`);
      });
      return own;
    });
    if (isLive) return { exitCode: EXIT.done, message: `The live run does that as soon as it is due in ${id}.` };
    return execute(context, { ...optionsOf("step", args), milestoneId: id, only, hold: true });
  },
);
