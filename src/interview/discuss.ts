/** Interviews about work that is already there: a milestone, a slice or a quick task. */
import { resolve } from "node:path";
import Type from "typebox";
import { criteriaLines, quoted } from "../agent/briefs/material.ts";
import { bullets } from "../agent/prompts.ts";
import { readText } from "../config/paths.ts";
import type { Dialogs } from "../core/dialog.ts";
import { unitKey } from "../core/ids.ts";
import type { Milestone } from "../core/model.ts";
import { expandIds } from "../core/plan.ts";
import { UserError } from "../core/stops.ts";
import { clip, listed, oneLine, plural } from "../core/text.ts";
import { toJudge } from "../core/verdicts.ts";
import { deliveredOn } from "../engine/committed.ts";
import { answer, steer } from "../engine/controls.ts";
import type { Crew } from "../engine/crew.ts";
import { waive } from "../engine/overrule.ts";
import { withSpec } from "../engine/spec.ts";
import { rewrite, underHeading, withCodeContext } from "./documents.ts";
import { type Listener, secretsTool } from "./new-milestone.ts";
import { say } from "./prompts.ts";
import { scout } from "./scout.ts";
import { converse, endTalk } from "./talk.ts";

const texts = Type.Optional(Type.Array(Type.String()));
const ending = {
  name: "submit_discussion",
  description: say("tool-submit_discussion"),
  schema: Type.Object({
    statements: texts,
    guidance: texts,
    replaces: texts,
    code_context: Type.Optional(Type.String()),
  }),
};

/** Adds to the spec, and to its file if it has one. */
async function extendSpec(
  crew: Crew,
  { id, source, spec, start }: Milestone,
  statements: string[],
  codeContext?: string,
): Promise<void> {
  const file = resolve(crew.project.root, source);
  const written = source.startsWith("text:") ? undefined : readText(file);
  const extend = (text: string): string => {
    const missing = statements.map(oneLine).filter((statement) => !text.includes(statement));
    const extended = missing.length > 0 ? underHeading(text, "Decided in discussion", bullets(missing)) : text;
    return text.includes(codeContext?.trim() ?? "") ? extended : withCodeContext(extended, codeContext);
  };
  if (written !== undefined && extend(written) !== written) rewrite(file, extend(written));
  const earlier = await deliveredOn(crew.repository, crew.store, start);
  crew.store.milestones.update(
    id,
    { event: "discussed" },
    (milestone) => withSpec({ ...crew, earlier }, milestone, extend(spec).trimEnd()).milestone,
  );
}

/** Only the user can drop a criterion, so each is put to them in the engine's own words. */
async function dropReplaced({ store }: Crew, dialog: Dialogs, milestone: Milestone, ids: string[]): Promise<string[]> {
  const [title, options] = ["What you decided replaces this. Drop it?", [{ label: "Keep it" }, { label: "Drop it" }]];
  const lines: string[] = [];
  for (const { id, text } of toJudge(milestone).filter((criterion) => ids.includes(criterion.id))) {
    const full = `${milestone.id}/${id}`;
    const isDropped = (await dialog({ detail: `${id}: ${text}`, title, options })) === "Drop it";
    if (isDropped) waive(store, [full], "replaced in a discussion");
    lines.push(isDropped ? `Dropped ${id}.` : `${id} still stands. To drop it: gsd waive ${full} --reason "<why>"`);
  }
  return lines;
}

export async function discuss(
  crew: Crew,
  { ask, dialog }: Listener,
  before: Milestone,
  sliceId: string,
  topic: string | undefined,
): Promise<string> {
  const { store } = crew;
  const { id, slices, tasks } = before;
  const slice = slices.find((candidate) => candidate.id === sliceId);
  if (sliceId && !slice) throw new UserError(`${id} has no slice ${sliceId}. \`gsd read roadmap\` lists them.`);
  const scope = slice ? `${id}/${slice.id}` : id;
  const type = `discuss-${slice ? "slice" : "milestone"}-${scope}`;
  const plan = slices.flatMap(({ id: own, title }) => [
    `- ${own} ${title}`,
    ...tasks
      .filter((task) => task.id.startsWith(`${own}/`))
      .map((task) => `  - ${task.id} ${task.title} (${task.status})`),
  ]);
  const decided = await converse(crew, ask, {
    type,
    subject: topic,
    command: `gsd discuss ${scope}`,
    title: `Studying ${scope}`,
    persona: "interviewer",
    ending,
    tools: [secretsTool(crew, dialog)],
    brief: async (unit) =>
      say("job-discuss", {
        scouting: await scout(crew, [topic, slice?.title, slice?.demo, before.title].join(" ")),
        unit: unitKey(unit),
        topic: topic && quoted(topic),
        slice: slice && `${slice.id} ${slice.title}`,
        criteria: clip(criteriaLines(toJudge(before)), 20_000),
        plan: clip(plan.join("\n"), 8000),
        said: bullets(before.guidance),
      }),
    check({ replaces }) {
      const unknown = expandIds(replaces).filter((old) => !before.criteria.some((criterion) => criterion.id === old));
      if (unknown.length > 0) throw new UserError(`There is no criterion ${listed(unknown)}.`);
    },
  });

  const { statements = [], guidance = [], replaces, code_context } = decided;
  const milestone = store.milestones.get(id);
  if (milestone.status !== "open" || milestone.delivery?.final) {
    const words = [...statements, ...guidance].join(" ");
    const item = words && store.notes.add("backlog", words);
    endTalk(store, type);
    const ended = `${id} was ${milestone.status === "open" ? "delivered" : milestone.status} meanwhile`;
    return item ? `${ended}, so what you decided is item ${item} of the backlog.` : `${ended}.`;
  }
  const lines = await dropReplaced(crew, dialog, milestone, expandIds(replaces));
  await extendSpec(crew, milestone, statements, code_context);
  store.db.change({ event: "discussion-ended" }, () => {
    for (const advice of guidance) steer(store, slice ? `For ${slice.id}: ${advice}` : advice, { milestoneId: id });
    for (const question of store.questions.open(id))
      if (question.kind === "discussion" && question.unitId === scope) answer(store, question.id, "Discussed.");
    store.milestones.update(id, { event: "discussed" }, (current) => ({
      ...current,
      slices: current.slices.map((other) => (other.id === sliceId ? { ...other, discussed: true } : other)),
    }));
    endTalk(store, type);
  });
  const section = (heading: string, items: string[]): string[] =>
    items.length > 0 ? [`${heading}\n${bullets(items)}`] : [];
  const told = [
    ...section(`The spec has ${plural(statements.length, "new statement")}:`, statements),
    ...section("Every later session is told:", guidance),
    ...lines,
  ];
  return told.join("\n") || "Nothing was changed.";
}

/** A quick task's text with what the user decided about it. */
export async function discussQuick(crew: Crew, { ask }: Listener, task: string, command: string): Promise<string> {
  const type = "discuss-quick";
  const decided = await converse(crew, ask, {
    type,
    subject: task,
    command,
    title: "Studying the task",
    persona: "interviewer",
    ending,
    brief: async (unit) =>
      say("job-quick", { scouting: await scout(crew, task), unit: unitKey(unit), task: quoted(task) }),
  });
  endTalk(crew.store, type);
  const { statements = [], guidance = [], code_context } = decided;
  return withCodeContext([task, bullets([...statements, ...guidance])].join("\n\n"), code_context).trim();
}
