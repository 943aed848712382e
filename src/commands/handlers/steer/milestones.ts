import { resolve } from "node:path";
import { headOf, tidyId } from "../../../core/ids.ts";
import { awaitedBy, isUnfinished } from "../../../core/queue.ts";
import { UserError } from "../../../core/stops.ts";
import { table } from "../../../core/text.ts";
import { openMilestone } from "../../../engine/controls.ts";
import type { Crew } from "../../../engine/crew.ts";
import { checkSpec, readSpec } from "../../../engine/spec.ts";
import { type Order, placeOrder } from "../../../engine/start.ts";
import { type Change, describeChange } from "../../../steering/change.ts";
import { decideResearch } from "../../../steering/dispatch.ts";
import * as milestones from "../../../steering/queue.ts";
import { reopen, undoLast } from "../../../steering/undo.ts";
import type { Store } from "../../../store/store.ts";
import { activeIds } from "../../../store/workers.ts";
import type { Handler } from "../../command.ts";
import { atDesk, held, namesFile, textOf, whatNext } from "../../desk.ts";
import { readStore } from "../../open-store.ts";
import { type Shown, saying, showing, shown } from "../../shown.ts";
import { orderOfText } from "../runs.ts";

/** The effect is worked out again once the run stands still, and shown again if it has changed since the user saw it. */
const destructive = <Args extends object>(plan: (crew: Crew, args: Args) => Promise<Change>): Handler<Args, Shown> =>
  saying((given: Args, context) =>
    atDesk(context, async (crew) => {
      const args = await crew.secrets.redactData(given);
      const confirm = "force" in args && args.force ? context.say : context.confirm;
      const shown = describeChange(await plan(crew, args));
      await confirm(shown);
      return held(crew.store, context, async () => {
        const change = await plan(crew, args);
        if (describeChange(change) !== shown) await confirm(describeChange(change));
        return change.apply();
      });
    }),
  );

export const discard = destructive(
  ({ store, repository }, { milestone, reason }: { milestone: string; reason?: string }) =>
    milestones.discard(store, repository, milestone, reason),
);

export const undo = destructive((crew, { note }: { note?: string }) => undoLast(crew, note));

const FORMS = {
  task: { shape: /(^|\/)S\d+\/T\d+$/, example: "S01/T02" },
  slice: { shape: /(^|\/)S\d+$/, example: "S02" },
};

/** The unit with its milestone, which is the last one worked on unless it is named. */
export function fullUnit(store: Store, given: string, kind: keyof typeof FORMS): string {
  const { shape, example } = FORMS[kind];
  const unit = tidyId(given);
  if (!shape.test(unit)) throw new UserError(`"${given}" is not of the form ${example}.`);
  if (/^[MQ]/.test(headOf(unit))) return unit;
  return `${store.runs.lastBuild()?.options.milestoneId ?? openMilestone(store).id}/${unit}`;
}

const reopening = (kind: keyof typeof FORMS): Handler<{ unit: string; note?: string }, Shown> =>
  destructive((crew, { unit, note }) => reopen(crew, fullUnit(crew.store, unit, kind), note));

export const undoTask = reopening("task");
export const resetSlice = reopening("slice");

export const park = saying(({ milestone, reason }: { milestone?: string; reason?: string }, context) =>
  atDesk(context, (crew) => {
    const { id } = milestone ? milestones.unfinished(crew.store, milestone) : openMilestone(crew.store);
    return held(crew.store, context, async () => milestones.park(crew.store, id, reason));
  }),
);

export const unpark = saying(({ milestone }: { milestone?: string }, context) =>
  atDesk(context, ({ store }) => {
    const [only, another] = store.milestones.heads().filter(({ status }) => status === "parked");
    const id = milestone ?? (another ? undefined : only?.id);
    if (!id)
      throw new UserError(
        only ? "Several milestones are parked. Name one; `gsd queue` lists them." : "No milestone is parked.",
      );
    return `${milestones.unpark(store, id)}\nNext: gsd auto`;
  }),
);

export async function enqueue(crew: Crew, order: Order): Promise<string> {
  const known = new Set(crew.store.milestones.heads().map(({ id }) => id));
  const id = await placeOrder(crew, order);
  if (!known.has(id)) crew.store.note({ event: "queued", unitId: id, text: "Queued." });
  return known.has(id)
    ? `That is ${id}, which is ${crew.store.milestones.get(id).status}.`
    : `Queued as ${id}. ${whatNext(crew.store)}`;
}

function orderOf(cwd: string, text: string, isQuick: boolean | undefined): Order {
  if (isQuick) return { kind: "quick", text: checkSpec("The task", text) };
  const path = resolve(cwd, text);
  return namesFile(cwd, text) ? { kind: "file", path, text: readSpec(path, text) } : orderOfText("The idea", text);
}

type QueueArgs = { action?: string; what?: string[]; quick?: boolean };

async function changeQueue(
  crew: Crew,
  { action, what = [], quick }: QueueArgs,
  cwd: string,
): Promise<string | undefined> {
  const { store } = crew;
  const [id, ...rest] = what;
  if (action === "add")
    return enqueue(crew, orderOf(cwd, textOf(what, "Say what to add: gsd queue add <spec file or idea>"), quick));
  if (action === "research" || action === "no-research")
    return decideResearch(
      store,
      (id ? milestones.unfinished(store, id) : openMilestone(store)).id,
      action === "research",
    );
  if (!id) throw new UserError(`Name a milestone: gsd queue ${action} M003 ${action === "move" ? 1 : "M001"}`);
  if (action === "after") milestones.setDependencies(store, id, rest);
  else if (action === "order") milestones.move(store, what, 1);
  else if (/^[1-9]\d*$/.test(rest.join(" "))) milestones.move(store, [id], Number(rest[0]));
  else throw new UserError("Give a milestone and its place: gsd queue move M003 1");
}

export const queue = showing(async (args: QueueArgs, context) => {
  const isChange = (args.action ?? "list") !== "list";
  const message = isChange ? await atDesk(context, (crew) => changeQueue(crew, args, context.cwd)) : undefined;
  const { store } = await readStore(context.cwd);
  const heads = store.milestones.heads();
  const running = activeIds(store);
  const entries = heads.filter(isUnfinished).map((head) => {
    const status = running.includes(head.id) && head.status === "open" ? "running" : head.status;
    return { id: head.id, title: head.title, tasks: head.tasks, waitsFor: awaitedBy(head, heads), status };
  });
  const rows = entries.map(({ id, title, status, tasks, waitsFor }, at) => [
    `${at + 1}.`,
    id,
    waitsFor.length > 0 && status === "open" ? `after ${waitsFor.join(" ")}` : status,
    tasks.total > 0 ? `${tasks.done}/${tasks.total} tasks` : "not planned",
    title,
  ]);
  const listing = table(rows) || "The queue is empty. Add to it with `gsd queue add <spec file or idea>`.";
  return shown({ message, queue: entries }, [listing, message].filter(Boolean).join("\n"));
});
