import { existsSync } from "node:fs";
import { join } from "node:path";
import { replaceFile } from "../../../config/edit.ts";
import { readText } from "../../../config/paths.ts";
import { type Details, MEMORY_KINDS, type Memory, type MemoryKind, wordingOf } from "../../../core/memory.ts";
import { UserError } from "../../../core/stops.ts";
import { clip, indent, plural, table } from "../../../core/text.ts";
import { requireProject } from "../../../git/project.ts";
import { Secrets } from "../../../guard/secrets.ts";
import { keepLearnings, learningsOf, renderLearnings } from "../../../memory/learnings.ts";
import { detailsOf, NOTES_FILES, Notes } from "../../../memory/notes.ts";
import { milestoneNamed } from "../../../steering/queue.ts";
import { tryLock } from "../../../store/lock.ts";
import { milestoneView } from "../../../views/document.ts";
import { flagName } from "../../flags.ts";
import { openStore, readStore } from "../../open-store.ts";
import { type Shown, showing, shown } from "../../shown.ts";

const LISTED = 20;
const LOCK_WAIT_MS = 30_000;
const NONE = 'Nothing is remembered yet. Add a rule with `gsd knowledge rule "<text>"`.';

/** The project's memory, with what its files now say. */
export async function openNotes(cwd: string, open = readStore): Promise<Notes> {
  const { project, store } = await open(cwd);
  const notes = new Notes(project.root, store, new Secrets(process.env, project.root));
  await notes.adopt();
  return notes;
}

/** A project may have no store yet, whose lock would keep two commands from taking one id or losing a row. */
async function editing<Result>(cwd: string, edit: (notes: Notes) => Result | Promise<Result>): Promise<Result> {
  const unlock = tryLock(join(requireProject(cwd).stateDir, "notes.lock"), LOCK_WAIT_MS);
  if (!unlock) throw new UserError("Another gsd command is editing the project's notes. Try again.");
  try {
    return await edit(await openNotes(cwd, openStore));
  } finally {
    unlock();
  }
}

const rowsOf = (memories: Memory[]): string =>
  table(memories.map((one) => [one.id, one.kind, clip(wordingOf(one), 200)]));

function inFull({ id, kind, text, details, unitId, at }: Memory): string {
  const fields = Object.entries({ ...details, from: unitId, since: new Date(at).toLocaleDateString("sv") });
  const lines = fields.flatMap(([name, value]) => (value ? `${name}: ${value}` : []));
  return `${id} (${kind})\n${indent([text, ...lines].join("\n"))}`;
}

const found = (memories: Memory[], message?: string, text = rowsOf(memories)): Shown =>
  shown({ memories, message }, [text, message].filter(Boolean).join("\n"));

type KnowledgeArgs = Details & { kind?: MemoryKind; text?: string[] };

export const knowledge = showing(async ({ kind, text, ...given }: KnowledgeArgs, { cwd, isHeadless }) => {
  if (!kind || !text) {
    const memories = (await openNotes(cwd)).store.memories.all(kind && [kind]);
    return found(memories, memories.length > 0 ? undefined : NONE);
  }
  const misplaced = kind !== "decision" && Object.keys(given).find((name) => name !== "why" && name !== "scope");
  if (misplaced) throw new UserError(`${flagName(misplaced)} is for decisions, and this is a ${kind}.`);
  const { when = new Date().toLocaleDateString("sv"), madeBy = isHeadless ? "agent" : "human" } = given;
  const isHearsay = isHeadless && madeBy !== "agent";
  const details = detailsOf(kind, { ...given, when, madeBy: isHearsay ? `${madeBy}, as an agent reports` : madeBy });
  const files = NOTES_FILES.filter(({ kinds }) => kinds.includes(kind));
  const added = await editing(cwd, async (notes) => {
    const memory = await notes.add({ kind, text: text.join(" "), details });
    await notes.write(files);
    return memory;
  });
  const message = `${added.state === "filed" ? "That is already in" : "Kept in"} ${files[0]?.path}.`;
  return found([{ ...added, state: "filed" }], message);
});

interface MemoryArgs {
  action?: "list" | "query" | "search" | "show" | "forget" | "stats";
  words?: string[];
  limit?: number;
}

export const memory = showing(async ({ action = "list", words = [], limit = LISTED }: MemoryArgs, { cwd }) => {
  const notes = await openNotes(cwd);
  const { memories } = notes.store;
  if (action === "stats") {
    const counts = MEMORY_KINDS.map((kind) => [kind, memories.count([kind])] as const);
    return shown({ counts: Object.fromEntries(counts) }, counts.map(([kind, count]) => plural(count, kind)).join(", "));
  }
  if (action === "list" && words.length === 0) {
    const all = memories.all();
    const more = all.length > limit ? `The last ${limit} of ${all.length}. --limit shows more.` : undefined;
    return found(all.slice(-limit), all.length > 0 ? more : NONE);
  }
  const isById = action === "show" || action === "forget";
  if (words.length === 0) throw new UserError(`Say which: gsd memory ${action} ${isById ? "<id>" : "<words>"}`);
  if (!isById) {
    const matches = memories.recall(words.join(" "), limit);
    return found(matches, matches.length > 0 ? undefined : "Nothing matches.");
  }
  const named = words.map((id) => notes.find(id));
  if (action === "forget") await editing(cwd, (latest) => latest.forget(named));
  return found(named, action === "forget" ? "Forgotten." : undefined, named.map(inFull).join("\n\n"));
});

export const extractLearnings = showing(async ({ milestone: given }: { milestone?: string }, { cwd }) => {
  const notes = await openNotes(cwd, openStore);
  const { store, root } = notes;
  const reference = given ?? store.milestones.heads().at(-1)?.id;
  if (!reference) throw new UserError("There is no milestone yet. Start one with `gsd auto <spec>`.");
  const milestone = milestoneNamed(store, reference);
  const { id } = milestone;
  const learnings = learningsOf(store, milestone);
  const report = renderLearnings(milestone, learnings);
  keepLearnings(store, learnings);
  await notes.write();
  // An open milestone's file comes with its delivery. One that is there may hold more than this store knows.
  const path = milestoneView(id, "LEARNINGS");
  const isFiled = milestone.status === "delivered" && milestone.kind !== "quick";
  if (report && isFiled && !existsSync(join(root, path))) replaceFile(join(root, path), store.db.mask(report));
  const filed = isFiled ? readText(join(root, path)) : undefined;
  const markdown = filed ?? report;
  const text = `${markdown ?? `${id} has nothing on record to learn from.`}${filed ? `\nThis is ${path}.` : ""}`;
  return shown({ milestoneId: id, path: filed && path, markdown }, text.trim());
});
