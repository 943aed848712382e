/** The tools that put an agent's word on record. None of it decides what is done. */
import { join } from "node:path";
import { say } from "../../../agent/outside/prompts.ts";
import { openStore } from "../../../commands/open-store.ts";
import { writeWhole } from "../../../config/paths.ts";
import { tidyId } from "../../../core/ids.ts";
import { UserError } from "../../../core/stops.ts";
import { clip, oneLine } from "../../../core/text.ts";
import { requireProject } from "../../../git/project.ts";
import { Secrets } from "../../../guard/secrets.ts";
import { roadmapOf } from "../../../report/roadmap.ts";
import { milestoneNamed } from "../../../steering/queue.ts";
import * as p from "../params.ts";
import { agrees } from "../reach.ts";
import { type Desk, line, looking, type Tool, tool, using } from "../tool.ts";
import { call, waiting } from "./units.ts";

const CLAIM_CHARS = 2000;
const ARTIFACTS = ["research", "context", "summary", "assessment", "project", "requirements"];
const DRAFTS = ["context-draft", "project-draft", "requirements-draft"];
/** The units that such a document ends. */
const ENDS: Record<string, string> = { research: "research-milestone", context: "draft-spec" };

const REQUIREMENT = {
  status: p.maybe(p.oneOf("active", "deferred", "out-of-scope")),
  primary_owner: p.maybeText,
  supporting_slices: p.maybeText,
  validation: p.maybeText,
  notes: p.maybeText,
};

const requirement = ({ id, primary_owner: owner, supporting_slices: supporting, ...fields }: Record<string, unknown>) =>
  line("requirement", { ...fields, owner, supporting }, id);

async function save({ cwd }: Desk, path: string, content: string): Promise<string> {
  const { root } = requireProject(cwd);
  writeWhole(join(root, path), `${await new Secrets(process.env, root).redact(content.trim())}\n`);
  return `Saved as ${path}.`;
}

/** The files of a milestone are the engine's own account, so an agent's goes beside them. */
const keep = (desk: Desk, ids: p.Ids, type: string, content: string): Promise<string> => {
  const parts = [...tidyId(p.idOf(ids)).split("/"), type.toUpperCase()];
  return save(desk, `.gsd/notes/${parts.filter(Boolean).join("-")}.md`, content);
};

export const RECORD_TOOLS: Record<string, Tool> = {
  gsd_summary_save: tool(
    {
      artifact_type: p.oneOf(...ARTIFACTS, ...DRAFTS),
      milestone_id: p.maybe(p.id),
      slice_id: p.maybe(p.id),
      task_id: p.maybe(p.id),
      content: p.text,
    },
    async ({ artifact_type: type, milestone_id: milestoneId, slice_id: sliceId, task_id: taskId, content }, desk) => {
      const unitId = milestoneId && !sliceId && (await waiting(desk, milestoneId, (own) => own === ENDS[type]));
      if (unitId) return call(unitId, "submit_document", { markdown: content }, desk);
      if (type !== "project" && type !== "requirements")
        return keep(desk, { milestoneId, sliceId, taskId }, type, content);
      // These two say which requirements a milestone must meet.
      const path = `.gsd/${type.toUpperCase()}.md`;
      const person: Desk["person"] = (asked) => desk.person(asked, desk.signal);
      if (await agrees(person, `make this the whole of ${path}:\n\n${content}`)) return save(desk, path, content);
      throw new UserError(say("unsaved", { type }));
    },
  ),
  gsd_slice_complete: tool(
    { ...p.MS, report: p.maybeText },
    async ({ report, ...ids }, desk) => {
      const { slices } = await looking(desk, ({ store }) =>
        roadmapOf(store, milestoneNamed(store, ids.milestoneId).id),
      );
      const slice = slices.find(({ id }) => id === tidyId(ids.sliceId));
      if (!slice) throw new UserError(`There is no slice ${p.idOf(ids)}. gsd_roadmap lists them.`);
      if (slice.status !== "done") throw new UserError(JSON.stringify(slice));
      return { ...slice, report: report && (await keep(desk, ids, "summary", report)) };
    },
    { rest: "report" },
  ),
  gsd_complete_milestone: tool(
    { ...p.M, verificationPassed: p.maybeFlag, report: p.maybeText },
    async ({ milestoneId, verificationPassed, report }, desk) => {
      if (verificationPassed === false)
        throw new UserError("You say that verification failed, so nothing was delivered.");
      const { job } = await desk.start(line("deliver", {}, milestoneId));
      if (report && (await job.ended).exitCode === 0) await keep(desk, { milestoneId }, "summary", report);
      return job.ended;
    },
    { rest: "report" },
  ),
  gsd_save_gate_result: tool(
    { ...p.MS, taskId: p.maybeText, gateId: p.text, verdict: p.oneOf("pass", "flag", "omitted"), rationale: p.text },
    ({ gateId, verdict, rationale, ...ids }, { cwd }) =>
      using(openStore(cwd), async ({ project, store }) => {
        const unitId = tidyId(p.idOf({ ...ids, milestoneId: milestoneNamed(store, ids.milestoneId).id }));
        const claim = `An agent says of gate ${gateId}: ${verdict}. ${rationale}`;
        const said = clip(oneLine(await new Secrets(process.env, project.root).redact(claim)), CLAIM_CHARS);
        store.note({ event: "gate-result", unitId, text: said });
        return verdict === "flag" ? line("capture", {}, `${unitId}: ${said}`) : { recorded: said };
      }),
    { rest: "rationale" },
  ),
  gsd_decision_save: tool(
    {
      decision: p.text,
      choice: p.text,
      rationale: p.maybeText,
      scope: p.maybeText,
      when_context: p.maybeText,
      revisable: p.maybeText,
      made_by: p.maybeText,
    },
    ({ decision, rationale: why, when_context: when, made_by, ...fields }) =>
      line("knowledge", { ...fields, why, when, "made-by": made_by }, "decision", decision),
    // `supersedes: D001` in the text is what replaces a decision.
    { rest: "rationale" },
  ),
  gsd_capture_thought: tool(
    { category: p.keyIn(p.KINDS), content: p.text, scope: p.maybeText, tags: p.maybe(p.texts), why: p.maybeText },
    ({ category, content, tags = [], ...fields }) =>
      line("knowledge", fields, p.KINDS[category], content, ...tags.map(p.hashtag)),
    { rest: "why" },
  ),
  gsd_requirement_save: tool(
    { description: p.text, class: p.maybeText, why: p.maybeText, source: p.maybeText, ...REQUIREMENT },
    requirement,
  ),
  gsd_requirement_update: tool({ id: p.text, description: p.maybeText, ...REQUIREMENT }, requirement),
  gsd_graph: tool(
    {
      mode: p.oneOf("build", "query", "status", "diff"),
      term: p.maybeText,
      budget: p.maybeCount,
      snapshot: p.maybeFlag,
    },
    ({ mode, term, ...flags }) => line("graph", flags, mode, term),
  ),
  gsd_checkpoint_db: tool({}, (_, desk) =>
    looking(desk, ({ store }) => {
      const isBusy = store.db.pragma("wal_checkpoint(TRUNCATE)") !== 0;
      if (isBusy) throw new UserError("Another process is using the store. Try again.");
      return "The store's file holds every change.";
    }),
  ),
};
