/** Reads views back into milestones, proof included. */
import { type Milestone, newMilestone, newTask, type Review, type Slice, type Task } from "../core/model.ts";
import { UserError } from "../core/stops.ts";
import { unique } from "../core/text.ts";
import {
  FRONT,
  fieldsOf,
  milestoneIdOf,
  milestoneView,
  readDocument,
  sliceView,
  taskView,
  titled,
} from "./document.ts";
import { byName } from "./folder.ts";
import { dependsOf, type Item, readOutline, sectionOf } from "./outline.ts";

type Read = (path: string) => string | undefined;

/** What tells gsd's own views from the files that GSD 2 wrote under the same names. */
export const holdsCriteria = (context = ""): boolean => /^last_criterion:/m.test(context);
export const saysDelivered = (summary = ""): boolean => /^delivered: true\r?$/m.test(summary);

export const asSaved = (text: string): string => text.replace(/^\ufeff/, "").replaceAll("\r\n", "\n");

function required(read: Read, path: string): string {
  const content = read(path);
  if (content === undefined) throw new UserError(`${path} is missing. Restore it from git.`);
  return content;
}

/** What a task's plan may say. A stray key, such as `status`, never reaches the task. */
export function parseTaskPlan(path: string, content: string, id: string, advice?: string): Task {
  const { front, body } = readDocument(path, content, FRONT.taskPlan, advice);
  const { planned_check: plannedCheck, dropped, ...plan } = fieldsOf(FRONT.taskPlan, front);
  const { title, text } = titled(body);
  const task = newTask({ ...plan, id, title, do: text, plannedCheck });
  return dropped === undefined ? task : { ...task, status: "dropped", dropReason: dropped };
}

function parseTask(read: Read, milestoneId: string, id: string, isImported: boolean): Task {
  const [planPath, summaryPath] = [taskView(milestoneId, id, "PLAN"), taskView(milestoneId, id, "SUMMARY")];
  const task = parseTaskPlan(planPath, required(read, planPath), id);
  const summary = read(summaryPath);
  if (task.status === "dropped" || summary === undefined || (isImported && !/^weakened:/m.test(summary))) return task;
  const { front, body } = readDocument(summaryPath, summary, FRONT.taskSummary);
  return {
    ...task,
    status: "landed",
    report: { summary: titled(body).text, learned: front.learned, supersedes: front.supersedes },
    proof: { level: front.verification_result, note: front.note, weakened: front.weakened, changed: front.key_files },
    replaces: front.replaces,
  };
}

function parseReviews(read: Read, id: string, isImported: boolean): Review[] {
  const path = milestoneView(id, "VALIDATION");
  const content = read(path);
  if (content === undefined || (isImported && !/^failed_checks:/m.test(content))) return [];
  const { criteria, findings, failed_checks, measured } = readDocument(path, content, FRONT.validation).front;
  return [{ commit: "", verdicts: criteria, findings, broken: failed_checks, measured }];
}

/** What a person has added to a plan has no view of its own, and is left out. A run adopts it if the plan is open. */
function parseMilestone(read: Read, id: string, contextPath: string): Milestone {
  const { front, body } = readDocument(contextPath, required(read, contextPath), FRONT.context);
  const isDelivered = saysDelivered(read(milestoneView(id, "SUMMARY")));
  const isImported = front.imported ?? false;
  const isPlanned = ({ isTicked }: Item, path: string): boolean =>
    (isDelivered && isTicked) || read(path) !== undefined;
  const guidance: string[] = [];
  const withoutNotes = (scope: string, path: string): string => {
    const [plan = "", ...notes] = required(read, path).split("\n## Notes\n\n");
    if (notes.length > 0) guidance.push(`${scope}: ${notes.join("\n").trimEnd()}`);
    return plan;
  };

  const roadmap = withoutNotes(id, milestoneView(id, "ROADMAP"));
  const tasks: Task[] = [];
  const entries = readOutline(roadmap, "S").items.filter((item) => isPlanned(item, sliceView(id, item.id, "PLAN")));
  const slices = entries.map((item): Slice => {
    const plan = withoutNotes(item.id, sliceView(id, item.id, "PLAN"));
    for (const entry of readOutline(plan, "T").items) {
      const taskId = `${item.id}/${entry.id}`;
      if (isPlanned(entry, taskView(id, taskId, "PLAN"))) tasks.push(parseTask(read, id, taskId, isImported));
    }
    const covers = /^\*\*Covers:\*\* (.*)$/m.exec(plan)?.[1]?.split(", ") ?? [];
    return {
      id: item.id,
      title: item.title,
      demo: item.fields.get("after this") ?? "",
      depends: dependsOf(item),
      sketch: item.badges.includes("[sketch]") ? covers : undefined,
      repair: item.badges.includes("[repair]") || undefined,
    };
  });
  const known = Object.fromEntries(
    Object.entries(front.known_failures).map(([command, names]) => [command, { names, output: "" }]),
  );
  return newMilestone({
    id,
    slices,
    tasks,
    guidance,
    title: titled(roadmap).title,
    kind: id.startsWith("Q") ? "quick" : "spec",
    source: front.spec,
    spec: titled(body).text,
    status: isDelivered ? "delivered" : "open",
    imported: front.imported,
    dependsOn: front.depends_on,
    target: "",
    baseline: { checks: front.checks, known, bare: false, hasCode: true },
    setup: front.setup,
    scaffold: front.scaffold,
    criteria: front.criteria,
    lastCriterion: front.last_criterion,
    assumptions: [...sectionOf(roadmap.split("\n"), "Assumptions").matchAll(/^- (.*)$/gm)].map(([, line = ""]) => line),
    research: read(milestoneView(id, "RESEARCH"))?.replace(/\n$/, ""),
    reviews: parseReviews(read, id, isImported),
  });
}

/** The view that holds a milestone's criteria. A folder that another tool wrote has none. */
export const criteriaViewOf = (id: string, read: Read): string | undefined =>
  ["SPEC", "CONTEXT"].map((kind) => milestoneView(id, kind)).find((path) => holdsCriteria(read(path)));

/** The milestones whose views are among `files`, oldest first. */
export function parseViews(files: Map<string, string>): Milestone[] {
  const read: Read = (path) => (files.has(path) ? asSaved(files.get(path) ?? "") : undefined);
  return unique([...files.keys()].flatMap((path) => milestoneIdOf(path) ?? []))
    .sort(byName)
    .flatMap((id) => {
      const path = criteriaViewOf(id, read);
      return path ? [parseMilestone(read, id, path)] : [];
    });
}
