import { UserError } from "../../../core/stops.ts";
import { oneLine, table } from "../../../core/text.ts";
import * as controls from "../../../engine/controls.ts";
import type { Crew } from "../../../engine/crew.ts";
import { unfinished } from "../../../steering/queue.ts";
import type { Note } from "../../../store/notes.ts";
import type { Context } from "../../command.ts";
import { atDesk, textOf, whatNext } from "../../desk.ts";
import { readStore } from "../../open-store.ts";
import { type Shown, saying, showing, shown } from "../../shown.ts";
import { orderOfText } from "../runs.ts";
import { enqueue } from "./milestones.ts";

const LONGEST = 20_000;

async function kept({ secrets }: Crew, words: string[] | undefined, missing: string): Promise<string> {
  const text = textOf(words, missing);
  if (text.length > LONGEST)
    throw new UserError(`That is longer than the limit of ${LONGEST} characters. Put it in a spec file.`);
  return secrets.redact(text);
}

export const steer = saying(
  ({ text, soft, milestone }: { text: string[]; soft?: boolean; milestone?: string }, context) =>
    atDesk(context, async (crew) => {
      const message = await kept(crew, text, "Say what to do differently.");
      const milestoneId = milestone && unfinished(crew.store, milestone).id;
      const told = controls.steer(crew.store, message, { milestoneId, replans: !soft });
      return `${told} ${whatNext(crew.store)}`;
    }),
);

export const uatAsk = saying(({ text, milestone }: { text: string[]; milestone?: string }, context) =>
  atDesk(context, async (crew) => {
    const { store } = crew;
    const question = await kept(crew, text, "Say what a person must judge.");
    const { id, kind } = unfinished(store, milestone ?? controls.openMilestone(store).id);
    // A rejection goes to the planner.
    if (kind === "quick") throw new UserError(`${id} is a quick task, and has no review. Name a milestone.`);
    const isOpen = store.questions.open(id).some((open) => open.question === question);
    if (!isOpen) store.questions.ask({ kind: "uat", unitId: id, question, options: [] });
    return `${id} is not delivered until a person has judged this with \`gsd uat-answer\`.`;
  }),
);

async function listing({ cwd }: Context, kind: Note["kind"], empty: string): Promise<Shown> {
  const notes = (await readStore(cwd)).store.notes.waiting(kind);
  const rows = notes.map(({ id, at, text }) => [String(id), new Date(at).toLocaleDateString("sv"), oneLine(text)]);
  return shown({ notes }, table(rows) || empty);
}

export const capture = showing(({ text }: { text?: string[] }, context) => {
  if (text === undefined) return listing(context, "capture", "No capture is waiting.");
  return atDesk(context, async (crew) => {
    const id = crew.store.notes.add("capture", await kept(crew, text, "The thought is empty."));
    const message = `Captured as ${id}. ${crew.store.notes.waiting("capture").length} waiting for \`gsd triage\`.`;
    return shown({ id, message }, message);
  });
});

type BacklogArgs = { action?: "list" | "add" | "promote" | "remove"; what?: string[] };

async function changeBacklog(crew: Crew, { action, what }: BacklogArgs): Promise<string> {
  const { notes } = crew.store;
  if (action === "add")
    return `Added as item ${notes.add("backlog", await kept(crew, what, "Say what to add: gsd backlog add <idea>"))}.`;
  const item = notes.waiting("backlog").find(({ id }) => String(id) === what?.join(" "));
  if (!item)
    throw new UserError(`Give the number of an item: gsd backlog ${action} <number>. \`gsd backlog\` lists them.`);
  const message =
    action === "promote" ? await enqueue(crew, orderOfText("The item", item.text)) : `Removed: ${item.text}`;
  notes.resolve(item.id, `${action}d`);
  return message;
}

export const backlog = showing(async (args: BacklogArgs, context) => {
  if ((args.action ?? "list") === "list")
    return listing(context, "backlog", "The backlog is empty. Add to it with `gsd backlog add <idea>`.");
  const message = await atDesk(context, (crew) => changeBacklog(crew, args));
  return shown({ message }, message);
});
