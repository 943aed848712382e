/** What the page can read. Each view is a function of the store. */
import { existsSync } from "node:fs";
import { basename, join } from "node:path";
import { readTranscript } from "../../care/transcript.ts";
import { choicesOf } from "../../commands/handlers/settings/preferences.ts";
import { type Opened, readStore } from "../../commands/open-store.ts";
import { replaceFile } from "../../config/edit.ts";
import { gsdHome, readText } from "../../config/paths.ts";
import { loadPreferences } from "../../config/preferences.ts";
import { SETTINGS, type SettingKey } from "../../config/settings/table.ts";
import { headOf, tailOf } from "../../core/ids.ts";
import { clip, unique } from "../../core/text.ts";
import { Git } from "../../git/git.ts";
import { findProject } from "../../git/project.ts";
import { boardOf } from "../../report/board.ts";
import { milestoneInHand } from "../../report/outlook.ts";
import * as pictures from "../../report/pictures.ts";
import { planBehind } from "../../report/roadmap.ts";
import { Store } from "../../store/store.ts";
import { transcriptFile } from "../../store/transcripts.ts";

const DIFF_CHARS = 500_000;
const MESSAGE_CHARS = 40_000;

/** `id` is the milestone that is shown, and empty where there is none. */
type Scope = Opened & { id: string; query: Record<string, string | undefined> };

const projectsFile = (): string => join(gsdHome(), "web-projects.txt");

/** The projects that were opened lately, with this one among them. */
function recentProjects(root: string): string[] {
  const known = readText(projectsFile())?.split("\n").filter(existsSync) ?? [];
  const all = unique([...known, root]).slice(-30);
  if (!known.includes(root)) replaceFile(projectsFile(), all.join("\n"));
  return all;
}

function home({ project: { root }, store, id }: Scope) {
  const milestones = store.milestones.heads();
  const questions = store.questions.open().map((question) => ({ ...question, plan: planBehind(store, question) }));
  const summary = id ? pictures.summaryOf(store, id) : undefined;
  const live = store.runs.live();
  /** A run outside any milestone, such as a workflow. */
  const errand = live?.options.mode === "errand" ? boardOf(store) : undefined;
  // Only `resume` keeps the last run's model and budget.
  const goOn = store.runs.last()?.options.milestoneId === id ? "resume" : `auto --resume=${id}`;
  const projects = recentProjects(root);
  return {
    root,
    name: basename(root),
    projects,
    milestones,
    questions,
    summary,
    errand,
    isLive: live !== undefined,
    goOn,
  };
}

async function unit({ project, store, query: { unit: unitId = "", attempt } }: Scope) {
  const isKnown = store.milestones.heads().some(({ id }) => id === headOf(unitId));
  const task = isKnown ? store.milestones.get(headOf(unitId)).tasks.find(({ id }) => id === tailOf(unitId)) : undefined;
  const attempts = store.attempts.under(unitId).filter((own) => own.unitId === unitId);
  const shown = attempts.find(({ id }) => String(id) === attempt) ?? attempts.at(-1);
  const isKept = shown && existsSync(transcriptFile(project.stateDir, shown));
  const range = task?.commit
    ? [`${task.commit}^`, task.commit]
    : task?.base && task.snapshot && [task.base, task.snapshot];
  const diff = range ? await new Git(project.root).maybe(["diff-tree", "-r", "-M", "-p", ...range]) : undefined;
  return {
    task,
    shown: shown?.id,
    attempts: attempts.map(({ id, type, outcome, model }) => ({ id, type, outcome, model })),
    messages: (isKept ? readTranscript(project.stateDir, shown) : []).map(({ role, text }) => ({
      role,
      text: clip(text, MESSAGE_CHARS),
    })),
    diff: clip(diff ?? "", DIFF_CHARS),
  };
}

function settings({ project }: Scope) {
  const { values, origins } = loadPreferences(project.root);
  return (Object.keys(SETTINGS) as SettingKey[]).map((key) => {
    const { doc, expects } = SETTINGS[key];
    const [value, origin] = [values[key], origins[key]];
    const text = typeof value === "string" ? value : (JSON.stringify(value) ?? "");
    return {
      key,
      doc,
      expects,
      choices: choicesOf(key),
      text,
      file: typeof origin === "string" ? undefined : origin.file,
    };
  });
}

const ofMilestone =
  <Data>(picture: (store: Store, id: string) => Data) =>
  ({ store, id }: Scope): Data | null =>
    id ? picture(store, id) : null;

export const VIEWS = {
  home,
  unit,
  settings,
  graph: ofMilestone(pictures.graphOf),
  proof: ofMilestone(pictures.proofOf),
  cost: ofMilestone(pictures.costOf),
  timeline: ofMilestone(pictures.timelineOf),
  journal: ({ store }: Scope) => store.journalTail(1000).reverse(),
  knowledge: ({ store }: Scope) => ({ memories: store.memories.all(), captures: store.notes.all("capture") }),
};

export type Views = { [Name in keyof typeof VIEWS]: NonNullable<Awaited<ReturnType<(typeof VIEWS)[Name]>>> };

/** A folder that is no repository yet reads as an empty project, and a first spec makes it one. */
export async function readView(name: keyof Views, cwd: string, query: Scope["query"]): Promise<unknown> {
  const empty = { root: cwd, commonDir: join(cwd, ".git"), stateDir: join(cwd, ".git/gsd") };
  const opened = findProject(cwd) ? await readStore(cwd) : { project: empty, store: new Store(empty.stateDir) };
  const { store } = opened;
  try {
    // An address may outlive its milestone, as on another branch.
    const named = store.milestones.heads().find(({ id }) => id === query.milestone);
    const id = milestoneInHand(store, named?.id) ?? "";
    return await VIEWS[name]({ ...opened, id, query });
  } finally {
    store.db.close();
  }
}
