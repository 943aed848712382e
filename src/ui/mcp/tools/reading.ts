/** The tools that change nothing. */
import { say } from "../../../agent/outside/prompts.ts";
import { standingDecisions } from "../../../agent/recall.ts";
import { openNotes } from "../../../commands/handlers/knowledge/memory.ts";
import { parseMarkdown } from "../../../core/criteria.ts";
import { headOf, isCalled, tailOf, tidyId } from "../../../core/ids.ts";
import { type Memory, wordingOf } from "../../../core/memory.ts";
import { requirementsIn } from "../../../core/requirements.ts";
import { UserError } from "../../../core/stops.ts";
import { clip } from "../../../core/text.ts";
import { requireProject } from "../../../git/project.ts";
import { Secrets } from "../../../guard/secrets.ts";
import { RELATIONS } from "../../../memory/graph.ts";
import { commandsIn } from "../../../memory/past-commands.ts";
import { accountOf } from "../../../report/account.ts";
import { roadmapOf } from "../../../report/roadmap.ts";
import { milestoneNamed } from "../../../steering/queue.ts";
import { isQuickTask } from "../../../store/notes.ts";
import type { Store } from "../../../store/store.ts";
import { transcriptFile } from "../../../store/transcripts.ts";
import { readRootFile } from "../../../views/folder.ts";
import { hashtag, KINDS, keyIn, M, maybe, maybeCount, maybeFlag, maybeText, oneOf, RUNTIMES, text } from "../params.ts";
import { type Desk, line, looking, type Tool, tool, using } from "../tool.ts";
import { askUser, status } from "./sessions.ts";

const LISTED = 20;
const SHOWN_CHARS = 2000;
/** How many of the best matches a filter is applied to. */
const RECALLED = 1000;
const json = true;

function timeOf(given: string | undefined, otherwise: number): number {
  const time = given ? Date.parse(given) : otherwise;
  if (Number.isNaN(time)) throw new UserError(`"${given}" is not a time. Give one such as 2026-03-01T09:00:00Z.`);
  return time;
}

/** A filter that was not given lets everything through, here and in `isUnder`. */
const is = (value: unknown, wanted: string | undefined): boolean =>
  !wanted || String(value).toLowerCase() === wanted.toLowerCase();

const isUnder = (unitId: string | undefined, wanted: string | undefined): boolean =>
  !wanted || (unitId ?? "").split("/").some((_, at, parts) => isCalled(parts.slice(0, at + 1).join("/"), wanted));

const names = (words: string | undefined, wanted: string | undefined): boolean =>
  (words ?? "").split(/[\s,]+/).some((word) => isUnder(word, wanted));

function standing(store: Store, memories: Memory[], includeSuperseded = false): Memory[] {
  const ids = standingDecisions(store);
  return memories.filter(({ id, kind }) => includeSuperseded || kind !== "decision" || ids.has(id));
}

const documentOf = async ({ cwd }: Desk, name: string): Promise<string | null> => {
  const { root } = requireProject(cwd);
  return new Secrets(process.env, root).redactData(readRootFile(root, name) ?? null);
};

export const READING_TOOLS: Record<string, Tool> = {
  gsd_status: status,
  gsd_result: status,
  ask_user_questions: askUser,
  gsd_query: tool(
    { query: maybe(oneOf("all", "state", "status", "project", "requirements", "milestones")) },
    async ({ query = "all" }, desk) => {
      const { state } = JSON.parse(await desk.command(["query", "--json"]));
      const project = await documentOf(desk, "PROJECT.md");
      const all = {
        state,
        project,
        requirements: await documentOf(desk, "REQUIREMENTS.md"),
        milestones: state.registry,
      };
      const part = query === "status" ? "state" : query;
      return part === "all" ? all : { [part]: all[part] };
    },
  ),
  gsd_progress: tool({}, () => line("read", { json }, "progress")),
  gsd_project_snapshot: tool({}, () => line("query", { json })),
  gsd_resume: tool({}, () => ["progress"]),
  gsd_roadmap: tool({ milestoneId: maybeText }, ({ milestoneId }, desk) =>
    looking(desk, ({ store }) => {
      const wanted = milestoneId ? [milestoneNamed(store, milestoneId)] : store.milestones.heads();
      return { milestones: wanted.map(({ id }) => roadmapOf(store, id)) };
    }),
  ),
  gsd_milestone_status: tool(M, ({ milestoneId }, desk) =>
    looking(desk, ({ store }) => accountOf(store, milestoneNamed(store, milestoneId).id)),
  ),
  gsd_history: tool({ limit: maybeCount }, ({ limit }) => line("history", { json }, limit)),
  gsd_doctor: tool({ scope: maybeText }, async ({ scope }, desk) => {
    const ending = await (await desk.start(line("doctor", { json, "no-model": true }))).job.ended;
    if (!scope || ending.exitCode !== 0) return ending;
    const { stops } = await looking(desk, ({ store }) => accountOf(store, milestoneNamed(store, headOf(scope)).id));
    const part = tailOf(tidyId(scope));
    return { ...JSON.parse(ending.text), stops: stops.filter(({ cause }) => cause.includes(part)) };
  }),
  gsd_journal_query: tool(
    {
      unitId: maybeText,
      flowId: maybeText,
      rule: maybeText,
      eventType: maybeText,
      after: maybeText,
      before: maybeText,
      limit: maybeCount,
    },
    ({ unitId, flowId, rule, eventType, after, before, limit = 100 }, desk) =>
      looking(desk, ({ store }) => {
        const [from, to] = [timeOf(after, 0), timeOf(before, Number.POSITIVE_INFINITY)];
        const attempts = Map.groupBy(store.attempts.under(), (attempt) => attempt.unitId);
        const journal = Iterator.from((eventType ? store.journalOf([eventType]) : store.journalAfter(0)).reverse())
          .filter((entry) => entry.at >= from && entry.at <= to && isUnder(entry.unitId, unitId))
          .map((entry) => {
            const attempt = attempts.get(entry.unitId ?? "")?.findLast(({ startedAt }) => startedAt <= entry.at);
            return { ...entry, flowId: attempt && String(attempt.id), rule: attempt?.type };
          })
          .filter((entry) => is(entry.flowId, flowId) && is(entry.rule, rule));
        return { journal: journal.take(limit).toArray().reverse() };
      }),
  ),
  gsd_exec_search: tool(
    { query: maybeText, runtime: maybe(keyIn(RUNTIMES)), failing_only: maybeFlag, limit: maybeCount },
    ({ query = "", runtime, failing_only, limit = LISTED }, desk) =>
      looking(desk, ({ project, store }) => ({
        commands: Iterator.from(store.attempts.under().toReversed())
          .flatMap((attempt) =>
            commandsIn(transcriptFile(project.stateDir, attempt)).map((one) => ({ unitId: attempt.unitId, ...one })),
          )
          .filter(({ failed }) => failed || !failing_only)
          .filter(({ command }) => is(/^(node|python)3? /.exec(command)?.[1] ?? "bash", runtime))
          .filter(({ command, output }) => `${command}\n${output}`.toLowerCase().includes(query.toLowerCase()))
          .take(limit)
          .map((one) => ({ ...one, command: clip(one.command, SHOWN_CHARS), output: one.output.slice(-SHOWN_CHARS) }))
          .toArray(),
      })),
  ),
  gsd_captures: tool({ filter: maybe(oneOf("all", "pending", "actionable")) }, ({ filter = "all" }, desk) =>
    looking(desk, ({ store: { notes } }) => ({
      notes: notes
        .all("capture")
        .filter((note) => filter === "all" || !note.resolution || (filter === "actionable" && isQuickTask(note))),
    })),
  ),

  gsd_knowledge: tool({}, () => line("knowledge", { json })),
  gsd_memory_query: tool(
    {
      query: text,
      k: maybeCount,
      category: maybe(keyIn(KINDS)),
      scope: maybeText,
      tag: maybeText,
      include_superseded: maybeFlag,
      reinforce_hits: maybeFlag,
    },
    ({ query, k = LISTED, category, scope, tag, include_superseded, reinforce_hits }, { cwd }) =>
      using(openNotes(cwd), ({ store }) => {
        const found = store.memories
          .recall(query, Math.max(k, RECALLED), category && [KINDS[category]])
          .filter(({ details }) => is(details.scope ?? details.where, scope))
          .filter((one) => !tag || wordingOf(one).toLowerCase().split(" ").includes(hashtag(tag)));
        const memories = standing(store, found, include_superseded).slice(0, k);
        if (reinforce_hits) store.memories.refresh(memories);
        return { memories };
      }),
  ),
  gsd_memory_graph: tool(
    { mode: maybe(oneOf("build", "query")), memoryId: maybeText, depth: maybeCount, rel: maybe(oneOf(...RELATIONS)) },
    ({ mode, memoryId, depth, rel }) =>
      memoryId || mode === "query" ? line("graph", { depth, relation: rel }, "query", memoryId) : ["graph"],
    {
      tidy: ({ rel, ...rest }) => ({
        ...rest,
        rel: rel && String(rel).replace("related_to", "mentions").replace("_", "-"),
      }),
    },
  ),
  gsd_decision_list: tool(
    { scope: maybeText, milestoneId: maybeText, includeSuperseded: maybeFlag, limit: maybeCount },
    ({ scope, milestoneId, includeSuperseded, limit = 200 }, { cwd }) =>
      using(openNotes(cwd), ({ store }) => ({
        memories: standing(store, store.memories.all(["decision"]), includeSuperseded)
          .filter(({ details }) => is(details.scope, scope) && names(details.when, milestoneId))
          .slice(-limit),
      })),
  ),
  gsd_decision_get: tool({ id: text, includeSuperseded: maybeFlag }, ({ id, includeSuperseded }, { cwd }) =>
    using(openNotes(cwd), (notes) => {
      const [decision] = standing(notes.store, [notes.find(id)], includeSuperseded);
      if (decision?.kind === "decision") return decision;
      throw new UserError(say("no-decision", { id, kind: decision?.kind }));
    }),
  ),
  gsd_requirement_get: tool({ id: text }, ({ id }) => line("requirement", {}, id)),
  gsd_requirement_list: tool(
    { class: maybeText, status: maybeText, milestoneId: maybeText, limit: maybeCount },
    async ({ milestoneId, limit = 200, ...wanted }, desk) => ({
      requirements: requirementsIn(parseMarkdown((await documentOf(desk, "REQUIREMENTS.md")) ?? ""))
        .filter(({ fields }) => is(fields.get("class"), wanted.class))
        .filter(({ fields, group }) => is(fields.get("status") ?? group, wanted.status))
        .filter(({ fields }) => names([...fields].filter(([name]) => /own|slice/.test(name)).join(), milestoneId))
        .slice(0, limit)
        .map(({ id, title, fields }) => ({ ...Object.fromEntries(fields), id, title })),
    }),
  ),
};
