/** All that GSD 2 has left in a project's `.gsd/`. */
import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Milestone } from "../core/model.ts";
import { requirementOwners } from "../core/requirements.ts";
import { printable } from "../core/text.ts";
import type { Note } from "../store/notes.ts";
import { byName, readPlanFile, readRootFile } from "../views/folder.ts";
import { linesOf, sectionOf } from "../views/outline.ts";
import { type Exported, exportedFrom, readDatabase, readManifest } from "./database.ts";
import { MILESTONE_ID, readMarkdown } from "./markdown.ts";
import { type OldMilestone, toMilestone } from "./plan.ts";

export interface Found {
  milestone: Milestone;
  /** The files that it was read from. */
  paths: string[];
  remarks: string[];
}

export type Jotting = Pick<Note, "kind" | "text">;

export interface OldProject extends Omit<Exported, "milestones"> {
  found: Found[];
  notes: Jotting[];
  warnings: string[];
}

const doneIn = ({ slices }: OldMilestone): number =>
  slices.flatMap(({ tasks }) => tasks).filter(({ progress }) => progress === "done").length;

/** Captures that still wait for triage, and those that triage put off. */
const capturesIn = (text: string): Jotting[] =>
  text.split(/^### /m).flatMap((entry): Jotting[] => {
    const [words, status, classification] = ["Text", "Status", "Classification"].map((name) =>
      sectionOf(linesOf(entry), name),
    );
    if (words && status?.toLowerCase() === "pending") return [{ kind: "capture", text: words }];
    return words && classification === "defer" ? [{ kind: "backlog", text: words }] : [];
  });

/** The database has the last word, and the markdown adds what the database does not hold. */
function withMarkdown(old: OldMilestone, filed: OldMilestone | undefined): OldMilestone {
  if (!filed) return old;
  if (old.slices.length === 0 && old.progress === "open") return filed;
  const isAhead = old.progress === "open" && doneIn(filed) > doneIn(old);
  return {
    ...old,
    title: old.title || filed.title,
    reason: filed.reason,
    context: filed.context ?? old.context,
    research: filed.research ?? old.research,
    target: filed.target,
    paths: filed.paths,
    remarks: isAhead
      ? ["The markdown shows more finished work than gsd.db, which was followed. `gsd recover` follows the markdown."]
      : [],
  };
}

/** `paths` are the files of the milestones' folders. Milestones in `except` are left out. `unwritten` stand in for files. */
export function readOldProject(
  root: string,
  paths: string[],
  except: Set<string>,
  markdownFirst = false,
  unwritten = new Map<string, string>(),
): OldProject {
  const cache = new Map(unwritten);
  const read = (path: string): string => {
    if (!cache.has(path)) cache.set(path, printable(readPlanFile(root, path) ?? ""));
    return cache.get(path) ?? "";
  };
  const rootFile = (name: string): string => readRootFile(root, name) ?? "";
  const state = rootFile("STATE.md");
  const filed = readMarkdown(
    { paths, read },
    [rootFile("ROADMAP.md"), rootFile("PROJECT.md"), state].join("\n"),
    except,
  );

  const file = join(root, ".gsd/gsd.db");
  const manifest = paths.length === 0 ? readManifest(join(root, ".gsd/state-manifest.json")) : {};
  const tables = existsSync(file) ? readDatabase(file) : manifest;
  const isDamaged = typeof tables === "string";
  const { milestones, documents, memories } = exportedFrom(isDamaged ? manifest : tables);
  const byId = new Map(filed.map((old) => [old.id, old]));
  const stored = milestones
    .filter(({ id }) => !except.has(id))
    .map((old) => (markdownFirst && byId.get(old.id)) || withMarkdown(old, byId.get(old.id)));
  const others = filed.filter(({ id }) => !stored.some((old) => old.id === id)).sort((a, b) => byName(a.id, b.id));

  // Without a queue, the milestone that was being worked on goes before the other open ones.
  const active = stored.length > 0 ? "" : (/^\*\*Active Milestone:\*\* *\S+/m.exec(state)?.[0] ?? "");
  const queue: string[] = (rootFile("QUEUE-ORDER.json") || active).match(MILESTONE_ID) ?? [];
  const rank = ({ id, progress }: OldMilestone): number =>
    progress === "done" ? -1 : queue.includes(id) ? queue.indexOf(id) : queue.length;
  const [project = "", requirements = ""] = ["PROJECT.md", "REQUIREMENTS.md"].map(
    (name) => rootFile(name) || documents.get(`.gsd/${name}`),
  );
  const all = [...stored, ...others].sort((a, b) => rank(a) - rank(b));
  const ownedBy = all.some(({ progress }) => progress !== "done") ? requirementOwners(project, requirements) : () => [];
  return {
    found: all.map((old) => ({ milestone: toMilestone(old, ownedBy(old.id)), paths: old.paths, remarks: old.remarks })),
    documents,
    memories,
    notes: capturesIn(rootFile("CAPTURES.md")),
    warnings: isDamaged ? [`.gsd/gsd.db cannot be read (${tables}), so only the markdown was.`] : [],
  };
}
