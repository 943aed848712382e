/** Turns a hand edit of a view into a change of the plan, by comparing it with the render that it was made from. */
import { isDeepStrictEqual } from "node:util";
import { isSettled } from "../core/graph.ts";
import { headOf } from "../core/ids.ts";
import { type Milestone, newTask, type Slice, type Task } from "../core/model.ts";
import { expandIds, isOutside, referenceProblems } from "../core/plan.ts";
import { UserError } from "../core/stops.ts";
import { listed, unique } from "../core/text.ts";
import { frontOf, notesOn } from "./document.ts";
import { linesUnder, otherFields, type Versions, withIds, wordsIn } from "./edited-text.ts";
import { dependsOf, type Item, inCode, type Outline, pathsOf, pointsOf, readOutline, sectionOf } from "./outline.ts";
import { parseTaskPlan } from "./parse.ts";

const STRUCTURE = /^(# |\*\*(Demo|Covers):\*\*|#+ (Slices|Tasks|Notes|Assumptions|Success Criteria)$|<\/?tasks>)/i;

const LABEL = /^(files|verify|depends|demo|after|this|notes|tasks|slices|assumptions|sketch|from|uses)$/;

const each = <A, B>({ base, edited, now }: Versions<A>, read: (version: A) => B): Versions<B> => ({
  base: read(base),
  edited: read(edited),
  now: read(now),
});
const unquoted = (code = ""): string => code.replace(/^(`+) ?(.*?) ?\1$/s, "$2").trim();
const inSlice = (sliceId: string, needs: string[]): string[] =>
  needs.map((need) => (need.startsWith("T") ? `${sliceId}/${need}` : need));

function requireInside(id: string, { files = [], artifacts = [], links = [] }: Partial<Task>): void {
  const paths = [...files, ...artifacts, ...links.map(({ from }) => from)];
  if (paths.some(isOutside)) throw new UserError(`${id} names a path outside the project`);
}

export class Edit {
  milestone: Milestone;
  /** What was adopted, and why the rest was not. */
  readonly changes: string[] = [];
  readonly conflicts: string[] = [];
  private readonly checkProblem: (check: string) => string | undefined;

  constructor(milestone: Milestone, checkProblem: Edit["checkProblem"]) {
    this.milestone = milestone;
    this.checkProblem = checkProblem;
  }

  /** Adopts a roadmap, a slice's plan or a task's, which `id` tells apart. An edit that breaks the plan changes nothing. */
  apply(id: string, texts: Versions): void {
    const before = this.milestone;
    try {
      if (/^(<{7}|>{7}) /m.test(texts.edited)) throw new UserError("it holds conflict markers");
      if (id === before.id) this.roadmap({ ...texts, edited: withIds(texts, "S") });
      else if (id.includes("/")) this.taskPlan(id, texts);
      else this.slicePlan(id, { ...texts, edited: withIds(texts, "T") });
      const kept = wordsIn(`${texts.base} ${JSON.stringify(this.milestone).replace(/\\[nt]/g, " ")}`);
      const lost = [...wordsIn(texts.edited)].filter((word) => !kept.has(word) && !LABEL.test(word));
      if (lost.length > 0 && this.conflicts.length === 0)
        this.conflicts.push(`the plan has no place for ${listed(lost)}`);
      const old = new Set([...before.slices, ...before.tasks]);
      const touched = [...this.milestone.slices, ...this.milestone.tasks].filter((entry) => !old.has(entry));
      const [problem] = referenceProblems(this.milestone, new Set(touched.map((entry) => entry.id)));
      if (problem) throw new UserError(problem);
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      this.milestone = before;
      this.changes.length = 0;
      this.conflicts.push(error.message.trim().replace(/\.$/, ""));
    }
  }

  /** The fields that the user changed, less those that the run has changed too. */
  private changed<T extends object>(id: string, { base, edited, now }: Versions<T>): Partial<T> {
    const own = (Object.keys(edited) as (keyof T)[]).filter((key) => {
      if ([base, now].some((other) => isDeepStrictEqual(other[key], edited[key]))) return false;
      const isClash = !isDeepStrictEqual(base[key], now[key]);
      if (isClash) this.conflicts.push(`the run has changed ${id}'s ${String(key)} too`);
      return !isClash;
    });
    return Object.fromEntries(own.map((key) => [key, edited[key]])) as Partial<T>;
  }

  private patchSlice(id: string, fields: Partial<Slice>): void {
    if (Object.keys(fields).length === 0) return;
    const slices = this.milestone.slices.map((slice) => (slice.id === id ? { ...slice, ...fields } : slice));
    this.milestone = { ...this.milestone, slices };
    if (!fields.sketch) this.changes.push(`${id}'s ${listed(Object.keys(fields))}`);
  }

  private patchTask(id: string, fields: Partial<Task>): void {
    const task = this.milestone.tasks.find((candidate) => candidate.id === id);
    if (!task || Object.keys(fields).length === 0) return;
    requireInside(id, fields);
    if (isSettled(task) || task.status === "ready" || (task.status === "checking" && !task.stuck)) {
      this.conflicts.push(
        `${id} is ${task.status === "dropped" ? "dropped" : "done"}: add a task, or a > line for the planner`,
      );
      return;
    }
    const problem = fields.check !== undefined && (fields.check ? this.checkProblem(fields.check) : "it is empty");
    if (problem) {
      this.conflicts.push(`${id} keeps its check, as ${problem}`);
      const { check: _, ...others } = fields;
      this.patchTask(id, others);
      return;
    }
    const again = task.stuck && { stuck: undefined, status: "working" as const, base: undefined };
    const edited = { ...task, ...again, ...fields, ...(fields.check && { plannedCheck: undefined }) };
    this.milestone = {
      ...this.milestone,
      tasks: this.milestone.tasks.map((other) => (other === task ? edited : other)),
    };
    this.changes.push(
      fields.status
        ? `${id} is dropped`
        : `${id}'s ${listed(Object.keys(fields).map((key) => (key === "do" ? "description" : key)))}`,
    );
  }

  private drop(id: string): void {
    for (const task of this.milestone.tasks.filter((candidate) => [candidate.id, headOf(candidate.id)].includes(id))) {
      if (task.status !== "dropped")
        this.patchTask(task.id, { status: "dropped", dropReason: "it was deleted from the plan" });
    }
    if (this.milestone.slices.some((slice) => slice.id === id && slice.sketch))
      this.patchSlice(id, { sketch: undefined });
  }

  private setNotes(id: string, lines: string[]): void {
    const notes = lines
      .join("\n")
      .replace(/\n{3,}/g, "\n\n")
      .trim();
    if (notes === notesOn(this.milestone, id)) return;
    const others = this.milestone.guidance.filter((entry) => !entry.startsWith(`${id}: `));
    this.milestone = { ...this.milestone, guidance: notes ? [...others, `${id}: ${notes}`] : others };
    this.changes.push(`the notes on ${id}`);
  }

  /** Handles what roadmaps and plans have in common, and gives each item in its three versions. */
  private items(scope: string, outlines: Versions<Outline>, known: string[] = []): Versions<Item>[] {
    const { base, edited, now } = each(outlines, ({ items }) => new Map(items.map((item) => [item.id, item])));
    const prefix = scope === this.milestone.id ? "" : `${scope}/`;
    // Indented lines belong to their item. All other free text is a note for whoever works here.
    const free = [...outlines.edited.items.flatMap((item) => linesUnder(item, false)), ...outlines.edited.rest];
    const strays = [...free, ...outlines.edited.items.flatMap(({ text }) => text)];
    if (edited.size === 0 && base.size > 1) throw new UserError("no slice or task can be read from it");
    for (const id of [...base.keys()].filter((old) => !edited.has(old))) {
      const isMangled = strays.some((line) => new RegExp(`^\\W*(x\\W+)?${id}\\b`, "i").test(line));
      if (isMangled) throw new UserError(`the line of ${id} cannot be read. It has the form "- [ ] **${id}: Title**"`);
      this.drop(prefix + id);
    }
    const twice = strays.find((line) => /^[-*+] \[.\] \*\*[ST]\d+/.test(line));
    if (twice) throw new UserError(`the id in "${twice}" is taken`);
    const order = (items: Map<string, Item>): string =>
      String([...items.keys()].filter((id) => base.has(id) && edited.has(id)));
    if (order(base) !== order(edited))
      this.conflicts.push("the order of work follows from `depends`, not from the lines");
    const code = inCode(free);
    this.setNotes(
      scope,
      free.filter((line, at) => code[at] || !(STRUCTURE.test(line) || (line && known.includes(line)))),
    );

    return [...edited.values()].map((item) => {
      const blank: Item = { id: item.id, title: "", isTicked: false, badges: "", fields: new Map(), text: [] };
      const versions = { base: base.get(item.id) ?? blank, edited: item, now: now.get(item.id) ?? blank };
      if (item.isTicked !== versions.base.isTicked && item.isTicked !== versions.now.isTicked) {
        this.conflicts.push(`only its checks can tick ${prefix}${item.id}, and a box changes nothing`);
      }
      return versions;
    });
  }

  private roadmap(texts: Versions): void {
    const { id } = this.milestone;
    const outlines = each(texts, (text) => readOutline(text, "S"));
    const sections = ["Success Criteria", "Assumptions"];
    const { criteria, ...own } = this.changed(
      id,
      each(outlines, ({ title, rest }) => {
        const [criteria = [], assumptions = []] = sections.map((name) => pointsOf(sectionOf(rest, name)));
        // A formatter changes the marks for emphasis, and nothing that is asked for.
        return { title: title || this.milestone.title, criteria: String(criteria).replace(/[*_\\]/g, ""), assumptions };
      }),
    );
    if (criteria !== undefined) this.conflicts.push("the criteria come from the spec, so edit that");
    if (Object.keys(own).length > 0) this.changes.push(`${id}'s ${listed(Object.keys(own))}`);
    this.milestone = { ...this.milestone, ...own };
    const known = sections.flatMap((name) => sectionOf(outlines.edited.rest, name).split("\n"));
    for (const versions of this.items(id, outlines, known)) {
      const { id: sliceId, fields: labelled } = versions.edited;
      if (!this.milestone.slices.some((slice) => slice.id === sliceId)) {
        const added: Slice = { id: sliceId, title: sliceId, demo: "", depends: [], sketch: [] };
        this.milestone = { ...this.milestone, slices: [...this.milestone.slices, added] };
      }
      const fields = each(versions, (item) => ({
        title: item.title,
        demo: item.fields.get("after this") ?? "",
        depends: dependsOf(item),
      }));
      this.patchSlice(sliceId, this.changed(sliceId, fields));
      const words = [
        ...linesUnder(versions.edited, true).map((line) => line.trim()),
        ...otherFields(labelled, "after this", "depends"),
      ];
      if (words.length > 0) this.setNotes(sliceId, [notesOn(this.milestone, sliceId), ...words]);
    }
  }

  private slicePlan(sliceId: string, texts: Versions): void {
    const outlines = each(texts, (text) => readOutline(text, "T"));
    const heads = each(outlines, ({ title, rest }) => ({
      title: title || sliceId,
      demo: sectionOf(rest, "Demo"),
      covers: expandIds([sectionOf(rest, "Covers")]),
    }));
    const { covers, ...own } = this.changed(sliceId, heads);
    if (covers) this.conflicts.push("what a sketch covers is the planner's to change: ask with a > line");
    this.patchSlice(sliceId, own);
    for (const versions of this.items(sliceId, outlines)) {
      const id = `${sliceId}/${versions.edited.id}`;
      const fields: Partial<Task> = this.changed(
        id,
        each(versions, (item) => ({
          title: item.title,
          files: pathsOf(item.fields.get("files")),
          check: unquoted(item.fields.get("verify")),
          depends: inSlice(sliceId, dependsOf(item)),
        })),
      );
      const { fields: labelled } = versions.edited;
      const words = [
        ...linesUnder(versions.edited, true).map((line) => line.replace(/^( {1,2}|\t)/, "")),
        ...otherFields(labelled, "files", "verify", "depends"),
      ];
      const task = this.milestone.tasks.find((candidate) => candidate.id === id);
      if (!task) this.addTask(id, fields, words);
      else {
        // The worker reads the description too, and must not be left to choose between the two.
        const described = task.do === task.title ? (fields.title ?? task.do) : task.do;
        const more = [described, words.join("\n")].filter(Boolean).join("\n\n");
        // This view shows no dependencies, so a line in it can only add some.
        if (fields.depends) fields.depends = unique([...task.depends, ...fields.depends]);
        this.patchTask(id, { ...fields, ...(more !== task.do && { do: more }) });
      }
    }
  }

  /** A task with no usable check makes its slice a sketch again, so that the planner completes it. */
  private addTask(id: string, { title = id, check = "", ...fields }: Partial<Task>, words: string[]): void {
    requireInside(id, fields);
    const isUsable = check !== "" && !this.checkProblem(check);
    const text = [title, ...words, !isUsable && check && `Verify: ${check}`].filter(Boolean).join("\n");
    const task = newTask({ ...fields, id, title, do: text, check: isUsable ? check : "" });
    this.milestone = { ...this.milestone, tasks: [...this.milestone.tasks, task] };
    this.changes.push(`the new task ${id}`);
    const slice = this.milestone.slices.find((candidate) => candidate.id === headOf(id));
    if (slice && !isUsable) this.patchSlice(slice.id, { sketch: slice.sketch ?? [] });
  }

  private taskPlan(id: string, texts: Versions): void {
    const tasks = each(texts, (text) => parseTaskPlan(`the plan of ${id}`, text, id, ""));
    const fields = each(tasks, ({ status: _status, dropReason: _reason, plannedCheck: _planned, ...task }) => ({
      ...task,
      title: task.title || tasks.base.title,
      do: task.do.trim(),
      covers: expandIds(task.covers),
      depends: inSlice(headOf(id), expandIds(task.depends)),
    }));
    const keys = each(texts, (text) =>
      String(
        frontOf(text)
          .match(/^\w+(?=:)/gm)
          ?.sort(),
      ),
    );
    if (keys.edited !== keys.base)
      this.conflicts.push("a task's plan takes no other keys, and only its checks can finish it");
    this.patchTask(id, this.changed(id, fields));
  }
}
