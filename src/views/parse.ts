/** Reads views back into milestones, proof included. */
import { type Milestone, newMilestone, newTask, type Slice, type Task } from "../core/model.ts";
import { UserError } from "../core/stops.ts";
import { FRONT, milestoneView, readDocument, sliceView, taskView } from "./document.ts";

type Read = (path: string) => string | undefined;

const SLICE =
  /^- \[[ xX]\] \*\*(S\d+): (.*)\*\*(?: `\[(sketch|repair)\]`)? `depends:\[([^\]\n]*)\]`(?:\n {2}> After this: (.*))?$/gm;
const TASK = /^- \[[ xX]\] \*\*(T\d+): /gm;

/** A body is `# Id: Title`, an empty line and free text. */
function titled(body: string): { title: string; text: string } {
  const [head = "", title = ""] = /^# [^:\n]*: ?([^\n]*)\n\n?/.exec(body) ?? [];
  return { title, text: body.slice(head.length).replace(/\n$/, "") };
}

const sectionOf = (body: string, title: string): string =>
  body.split(/^## /m).find((part) => part.startsWith(`${title}\n`)) ?? "";

function required(read: Read, path: string): string {
  const content = read(path);
  if (content === undefined) throw new UserError(`${path} is missing. Restore it from git.`);
  return content;
}

function parseTask(read: Read, milestoneId: string, id: string): Task {
  const [planPath, summaryPath] = [taskView(milestoneId, id, "PLAN"), taskView(milestoneId, id, "SUMMARY")];
  const plan = readDocument(planPath, required(read, planPath), FRONT.taskPlan);
  // Named one by one, so that a stray key such as `status` never reaches the task.
  const {
    kind,
    check,
    planned_check: plannedCheck,
    covers,
    depends,
    files,
    behavior,
    artifacts,
    links,
    dropped,
  } = plan.front;
  const { title, text } = titled(plan.body);
  const task = newTask({
    id,
    title,
    do: text,
    kind,
    check,
    plannedCheck,
    covers,
    depends,
    files,
    behavior,
    artifacts,
    links,
  });
  const summary = read(summaryPath);
  if (dropped !== undefined) return { ...task, status: "dropped", dropReason: dropped };
  if (summary === undefined) return task;
  const { front, body } = readDocument(summaryPath, summary, FRONT.taskSummary);
  return {
    ...task,
    status: "landed",
    report: { summary: titled(body).text, learned: front.learned, supersedes: front.supersedes },
    proof: { level: front.verification_result, note: front.note, weakened: front.weakened, changed: front.key_files },
    replaces: front.replaces,
  };
}

function parseMilestone(read: Read, id: string): Milestone {
  const contextPath = milestoneView(id, "CONTEXT");
  const { front, body } = readDocument(contextPath, required(read, contextPath), FRONT.context);
  const roadmap = required(read, milestoneView(id, "ROADMAP"));
  const tasks: Task[] = [];
  const slices = [...sectionOf(roadmap, "Slices").matchAll(SLICE)].map(
    ([, sliceId = "", title = "", badge, depends = "", demo = ""]): Slice => {
      const plan = required(read, sliceView(id, sliceId, "PLAN"));
      for (const [, taskId] of sectionOf(plan, "Tasks").matchAll(TASK)) {
        tasks.push(parseTask(read, id, `${sliceId}/${taskId}`));
      }
      const sketch = badge === "sketch" ? (/^\*\*Covers:\*\* (.*)$/m.exec(plan)?.[1]?.split(", ") ?? []) : undefined;
      return {
        id: sliceId,
        title,
        demo,
        depends: depends.split(",").filter(Boolean),
        sketch,
        repair: badge === "repair" || undefined,
      };
    },
  );
  const validationPath = milestoneView(id, "VALIDATION");
  const validation = read(validationPath);
  const reviews = (
    validation === undefined ? [] : [readDocument(validationPath, validation, FRONT.validation).front]
  ).map(({ criteria, findings, failed_checks, measured }) => ({
    commit: "",
    verdicts: criteria,
    findings,
    broken: failed_checks,
    measured,
  }));
  const known = Object.fromEntries(
    Object.entries(front.known_failures).map(([command, names]) => [command, { names, output: "" }]),
  );
  return newMilestone({
    id,
    title: titled(roadmap).title,
    kind: id.startsWith("Q") ? "quick" : "spec",
    source: front.spec,
    spec: titled(body).text,
    status: read(milestoneView(id, "SUMMARY")) === undefined ? "open" : "delivered",
    target: "",
    baseline: { checks: front.checks, known, bare: false, hasCode: true },
    setup: front.setup,
    criteria: front.criteria,
    lastCriterion: front.last_criterion,
    assumptions: [...sectionOf(roadmap, "Assumptions").matchAll(/^- (.*)$/gm)].map(([, line = ""]) => line),
    research: read(milestoneView(id, "RESEARCH"))?.replace(/\n$/, ""),
    slices,
    tasks,
    reviews,
  });
}

export const milestoneIdOf = (path: string): string | undefined =>
  /^\.gsd\/milestones\/([MQ]\d+[\w-]*)\//.exec(path)?.[1];

/** The milestones whose views are among `files`, oldest first. Folders that other tools wrote are passed over. */
export function parseViews(files: Map<string, string>): Milestone[] {
  const read: Read = (path) =>
    files
      .get(path)
      ?.replace(/^\ufeff/, "")
      .replaceAll("\r\n", "\n");
  const ids = [...new Set([...files.keys()].flatMap((path) => milestoneIdOf(path) ?? []))];
  return ids
    .filter((id) => /^last_criterion:/m.test(read(milestoneView(id, "CONTEXT")) ?? ""))
    .sort((a, b) => a.localeCompare(b, "en", { numeric: true }))
    .map((id) => parseMilestone(read, id));
}
