/** What comes next, from the commits since the plan file appeared and from that file. There is no other state. */
import type { Git } from "../git/git.ts";
import { type Item, itemsOf, saysAnything } from "./items.ts";

export const PREFIX = { seed: "🌱", human: "🤦", fix: "👷", plan: "🤖", build: "🔨", cleanup: "🧹" } as const;
export type Kind = keyof typeof PREFIX;

export const kindOf = (subject: string): Kind | undefined =>
  (Object.keys(PREFIX) as Kind[]).find((kind) => subject.trimStart().startsWith(PREFIX[kind]));

export interface Entry {
  id: string;
  kind: Kind;
}

export type Step = { kind: "plan" | "cleanup" } | { kind: "build"; item: Item } | { kind: "idle"; why: string };

/** With no plan file, feedback in the code is looked for this far back. */
const MOST_LOOSE_COMMITS = 200;

/** Oldest first. A commit with no prefix counts as feedback if it changes the plan, and else not at all. */
export async function historyOf(git: Git, head: string, file: string, hasFile: boolean): Promise<Entry[]> {
  const log = async (...args: string[]): Promise<string[]> =>
    git.list(["--literal-pathspecs", "log", "-z", "-s", "--first-parent", "--no-show-signature", ...args]);
  const changing = (...args: string[]) => log("--format=%H", "--no-follow", "--no-renames", ...args, "--", file);
  const [start] = await changing("-1", ...(hasFile ? ["--diff-filter=A"] : []), head);
  const range = [head, ...(hasFile ? ["--not", `${start}^@`] : [`-${MOST_LOOSE_COMMITS}`])];
  const [records, changes] = await Promise.all([log("--format=%H%n%P%n%s", ...range), changing(...range)]);
  const edits = new Set(changes);
  const commits = records.toReversed().map((record) => {
    const [id = "", parents, subject = ""] = record.split("\n");
    return { id, isRoot: !parents, kind: kindOf(subject) };
  });
  if (!hasFile) {
    const last = commits.findLastIndex(({ id, kind }) => id === start || (kind !== "human" && kind !== "fix"));
    return commits.slice(last + 1) as Entry[];
  }
  return commits.flatMap(({ id, isRoot, kind }): Entry[] => {
    // The first commit of a shallow clone only seems to add the file.
    if (id === start && kind !== "plan" && !(isRoot && kind === "build")) return [{ id, kind: "seed" }];
    if (kind && kind !== "cleanup") return [{ id, kind }];
    return edits.has(id) ? [{ id, kind: "human" }] : [];
  });
}

type Phase = "empty" | "unplanned" | "planned" | "building" | "commented";

function after(phase: Phase, { kind }: Pick<Entry, "kind">): Phase {
  if (kind === "seed") return "unplanned";
  if (kind === "plan") return "planned";
  if (kind === "build") return "building";
  if (kind === "human") return phase === "building" || phase === "commented" ? "commented" : "unplanned";
  return phase === "planned" ? "building" : phase;
}

/** `text` is undefined where there is no plan file. */
export function nextStep(history: Pick<Entry, "kind">[], file: string, text: string | undefined): Step {
  const phase = history.reduce(after, "empty");
  const idle = (why: string): Step => ({ kind: "idle", why: `Nothing to do: ${why}, then run gtd.` });
  if (text === undefined) {
    return phase === "unplanned" ? { kind: "plan" } : idle(`there is no ${file}. Write what you want in one`);
  }
  if (!saysAnything(text)) return idle(`${file} is empty. Write what you want in it`);
  if (phase === "unplanned") return { kind: "plan" };
  const items = itemsOf(text);
  const item = items.find(({ open }) => open.length > 0);
  if (item) return { kind: "build", item };
  if (phase === "commented") return { kind: "plan" };
  return items.length > 0 ? { kind: "cleanup" } : idle(`${file} has no items. Answer its questions or add to it`);
}

/** The user's commits that no model has seen yet. */
export const feedbackIn = (history: Entry[]): string[] =>
  history
    .slice(history.findLastIndex(({ kind }) => kind === "plan" || kind === "build") + 1)
    .flatMap(({ id, kind }) => (kind === "human" ? id : []));
