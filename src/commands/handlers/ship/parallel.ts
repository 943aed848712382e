import { tidyId } from "../../../core/ids.ts";
import { isManifest } from "../../../core/manifests.ts";
import { awaitedBy, isUnfinished } from "../../../core/queue.ts";
import { EXIT, UserError } from "../../../core/stops.ts";
import { dollars, listed, printable, table } from "../../../core/text.ts";
import { accountOf, renderStop } from "../../../report/account.ts";
import type { RunOptions } from "../../../store/runs.ts";
import type { Store } from "../../../store/store.ts";
import { control } from "../../../store/workers.ts";
import { type Context, handler } from "../../command.ts";
import { openStore } from "../../open-store.ts";
import type { RunArgs, RunResult } from "../runs.ts";

type Args = RunArgs & { action?: "status" | "start" | "stop" | "pause" | "resume" | "merge"; milestones?: string[] };

const lastParallel = (store: Store): RunOptions | undefined =>
  store.runs.recent(50).find(({ options }) => options.workers)?.options;

function workersOf(store: Store) {
  const heads = store.milestones.heads();
  const members = lastParallel(store)?.workers ?? [];
  return heads
    .filter((head) => isUnfinished(head) || members.includes(head.id))
    .map((head) => {
      const { id, title, state, tasks, spend, stops } = accountOf(store, head.id);
      const awaits = head.status === "open" ? awaitedBy(head, heads) : [];
      const isPaused = state === "stopped" && stops[0]?.kind === "paused";
      return { milestoneId: id, title, state: isPaused ? "paused" : state, awaits, tasks, cost: spend.cost, stops };
    });
}

function report(store: Store): RunResult {
  const workers = workersOf(store);
  const rows = workers.map(({ milestoneId, title, state, awaits, tasks, cost }) => [
    milestoneId,
    awaits.length > 0 ? `waits for ${listed(awaits)}` : state,
    `${tasks.done}/${tasks.total} tasks`,
    dollars(cost),
    title,
  ]);
  const needs = workers.flatMap(({ milestoneId, state, stops: [stop] }) => {
    if (state === "held") return `${milestoneId} is finished.\n  Run: gsd parallel merge ${milestoneId}`;
    if (!stop) return [];
    const command = stop.command === "gsd resume" ? `gsd parallel resume ${milestoneId}` : stop.command;
    return `${milestoneId}: ${renderStop({ ...stop, command })}`;
  });
  const message = [table(rows) || "No milestone is open. Add some with `gsd queue add <spec>`.", ...needs];
  return { exitCode: EXIT.done, message: printable(message.join("\n\n")), data: { workers } };
}

/** Files that the plans of two milestones both name. Whichever is delivered second may have to merge them. */
function overlaps(store: Store, ids: string[]): string[] {
  const files = ids.map((id) => new Set(store.milestones.get(id).tasks.flatMap((task) => task.files)));
  return files.flatMap((own, at) =>
    files.slice(0, at).flatMap((other, before) => {
      const shared = [...own.intersection(other)].filter((path) => !isManifest(path));
      return shared.length > 0 ? `${ids[before]} and ${ids[at]} both change ${listed(shared, 3)}.` : [];
    }),
  );
}

async function run({ action = "status", milestones = [], ...args }: Args, context: Context): Promise<RunResult> {
  const { store } = await openStore(context.cwd);
  if (action === "status") {
    const { data, ...result } = report(store);
    return { ...result, ...data };
  }
  const done = (message: string): RunResult => ({ exitCode: EXIT.done, message });
  const open = store.milestones.heads().flatMap(({ id, status }) => (status === "open" ? id : []));
  const named = milestones.map(tidyId);
  const fit = open.filter((id) => action !== "merge" || accountOf(store, id).state === "held");
  const stray = named.find((id) => !fit.includes(id));
  if (stray && !context.isRestart) {
    const wanted = action === "merge" ? "finished and held" : "open";
    throw new UserError(`${stray} is not ${wanted}. See \`gsd parallel status\`.`);
  }
  const ids = fit.filter((id) => named.length === 0 || named.includes(id));
  const live = store.runs.live();
  if (ids.length === 0) return done(`There is nothing to ${action}.\n\n${report(store).message}`);
  if (live?.options.workers) {
    for (const id of ids) control(store, id, action === "start" ? "resume" : action);
    return done(`Asked the live run to ${action} ${listed(ids)}.`);
  }
  if (action === "pause" || action === "stop") {
    return done(live ? `The live run is not a parallel one. Use \`gsd ${action}\`.` : "Nothing is running.");
  }

  const heads = store.milestones.heads();
  for (const head of heads.filter(({ id }) => named.includes(id) && !context.isRestart)) {
    const awaited = awaitedBy(head, heads).find((id) => !ids.includes(id));
    if (awaited) throw new UserError(`${head.id} waits for ${awaited}. Name that too, or finish it first.`);
  }

  const { execute, optionsOf } = await import("../runs.ts");
  let result: RunResult | undefined;
  if (action === "merge") {
    for (const milestoneId of ids) {
      const delivered = await execute(context, { mode: "deliver", milestoneId });
      result = result?.stop ? result : delivered;
      if (context.signal.aborted) break;
    }
  } else {
    const plan = [report(store).message, ...overlaps(store, ids)].join("\n");
    if (action === "start" && context.isAttended && !context.isRestart) await context.confirm(plan);
    else if (action === "start") context.say(plan);
    const earlier = action === "resume" ? lastParallel(store) : {};
    const options = { ...earlier, ...optionsOf("auto", args), milestoneId: undefined, parallel: named };
    result = await execute(context, options);
  }
  return { ...report(store), exitCode: result?.exitCode ?? EXIT.done, spend: result?.spend, stop: result?.stop };
}

export const parallel = handler({ run, render: ({ message = "" }) => message, exitCode: ({ exitCode }) => exitCode });
