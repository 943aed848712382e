import { existsSync } from "node:fs";
import { join } from "node:path";
import { replaceFile } from "../../../config/edit.ts";
import { readText } from "../../../config/paths.ts";
import { tidyId } from "../../../core/ids.ts";
import { MEMORY_KINDS, type Memory, type MemoryKind, wordingOf } from "../../../core/memory.ts";
import { UserError } from "../../../core/stops.ts";
import { clip, indent, plural, table } from "../../../core/text.ts";
import { requireProject } from "../../../git/project.ts";
import { Secrets } from "../../../guard/secrets.ts";
import { keepLearnings, learningsOf, renderLearnings } from "../../../memory/learnings.ts";
import { NOTES_FILES, Notes } from "../../../memory/notes.ts";
import { tryLock } from "../../../store/lock.ts";
import { milestoneView } from "../../../views/document.ts";
import { type Context, handler } from "../../command.ts";
import { openStore, readStore } from "../../open-store.ts";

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

interface Found {
  memories: Memory[];
  counts?: Record<string, number>;
  message?: string;
  /** Show every field in full. */
  isWhole?: boolean;
}

function renderFound({ memories, message, isWhole }: Found): string {
  const whole = ({ id, kind, text, details, unitId, at }: Memory): string => {
    const fields = Object.entries({ ...details, from: unitId, since: new Date(at).toLocaleDateString("sv") });
    const lines = fields.flatMap(([name, value]) => (value ? `${name}: ${value}` : []));
    return `${id} (${kind})\n${indent([text, ...lines].join("\n"))}`;
  };
  const rows = memories.map((one) => [one.id, one.kind, clip(wordingOf(one), 200)]);
  return [isWhole ? memories.map(whole).join("\n\n") : table(rows), message].filter(Boolean).join("\n");
}

interface KnowledgeArgs {
  kind?: MemoryKind;
  text?: string[];
  why?: string;
  scope?: string;
  choice?: string;
}

export const knowledge = handler({
  async run({ kind, text, why, scope, choice }: KnowledgeArgs, { cwd, isHeadless }: Context): Promise<Found> {
    if (!kind || !text) {
      const memories = (await openNotes(cwd)).store.memories.all(kind && [kind]);
      return { memories, message: memories.length > 0 ? undefined : NONE };
    }
    if (choice && kind !== "decision") throw new UserError(`--choice is for decisions, and this is a ${kind}.`);
    const details = {
      decision: {
        when: new Date().toLocaleDateString("sv"),
        scope,
        choice,
        why,
        revisable: "Yes",
        madeBy: isHeadless ? "agent" : "human",
      },
      rule: { scope, why },
      pattern: { where: scope, notes: why },
      lesson: { scope, cause: why },
    }[kind];
    const files = NOTES_FILES.filter(({ kinds }) => kinds.includes(kind));
    const added = await editing(cwd, async (notes) => {
      const memory = await notes.add({ kind, text: text.join(" "), details });
      await notes.write(files);
      return memory;
    });
    const message = `${added.state === "filed" ? "That is already in" : "Kept in"} ${files[0]?.path}.`;
    return { memories: [{ ...added, state: "filed" }], message };
  },
  render: renderFound,
});

interface MemoryArgs {
  action?: "list" | "query" | "search" | "show" | "forget" | "stats";
  words?: string[];
  limit?: number;
}

export const memory = handler({
  async run({ action = "list", words = [], limit = LISTED }: MemoryArgs, { cwd }: Context): Promise<Found> {
    const notes = await openNotes(cwd);
    const { memories } = notes.store;
    if (action === "stats") {
      const counts = MEMORY_KINDS.map((kind) => [kind, memories.count([kind])] as const);
      const message = counts.map(([kind, count]) => plural(count, kind)).join(", ");
      return { memories: [], counts: Object.fromEntries(counts), message };
    }
    if (action === "list" && words.length === 0) {
      const all = memories.all();
      const more = all.length > limit ? `The last ${limit} of ${all.length}. --limit shows more.` : undefined;
      return { memories: all.slice(-limit), message: all.length > 0 ? more : NONE };
    }
    const isById = action === "show" || action === "forget";
    if (words.length === 0) throw new UserError(`Say which: gsd memory ${action} ${isById ? "<id>" : "<words>"}`);
    if (!isById) {
      const found = memories.recall(words.join(" "), limit);
      return { memories: found, message: found.length > 0 ? undefined : "Nothing matches." };
    }
    const named = words.map((id) => notes.find(id));
    if (action === "show") return { memories: named, isWhole: true };
    await editing(cwd, (latest) => latest.forget(named));
    return { memories: named, isWhole: true, message: "Forgotten." };
  },
  render: renderFound,
});

export const extractLearnings = handler({
  async run({ milestone: given }: { milestone?: string }, { cwd }: Context) {
    const notes = await openNotes(cwd, openStore);
    const { store, root } = notes;
    const ids = store.milestones.heads().map(({ id }) => id);
    const id = given ? tidyId(given) : ids.at(-1);
    if (!id || !ids.includes(id)) {
      throw new UserError(`There is no milestone${given ? ` ${id}` : " yet"}. \`gsd status\` shows them.`);
    }
    const milestone = store.milestones.get(id);
    const learnings = learningsOf(store, milestone);
    const report = renderLearnings(milestone, learnings);
    keepLearnings(store, learnings);
    await notes.write();
    // An open milestone's file comes with its delivery. One that is there may hold more than this store knows.
    const path = milestoneView(id, "LEARNINGS");
    const isFiled = milestone.status === "delivered" && milestone.kind !== "quick";
    if (report && isFiled && !existsSync(join(root, path))) replaceFile(join(root, path), store.db.mask(report));
    const filed = isFiled ? readText(join(root, path)) : undefined;
    return { milestoneId: id, path: filed && path, markdown: filed ?? report };
  },
  render: ({ milestoneId, path, markdown }) =>
    markdown
      ? `${markdown}${path ? `\nThis is ${path}.` : ""}`.trim()
      : `${milestoneId} has nothing on record to learn from.`,
});
