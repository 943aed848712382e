/** The tools that search what is on record, and the one that adds to the journal. */
import Type from "typebox";
import { commandsIn } from "../../care/transcript.ts";
import { openNotes } from "../../commands/handlers/knowledge/memory.ts";
import { type Opened, openStore, readStore } from "../../commands/open-store.ts";
import { isCalled, tidyId, withId } from "../../core/ids.ts";
import { UserError } from "../../core/stops.ts";
import { clip, oneLine } from "../../core/text.ts";
import { Secrets } from "../../guard/secrets.ts";
import {
  category,
  idOf,
  KINDS,
  line,
  maybe,
  maybeCount,
  maybeText,
  oneOf,
  READS,
  type Tool,
  text,
  tool,
} from "./tool.ts";

const LISTED = 20;
const SHOWN_CHARS = 2000;
/** How many of the best matches are searched for a scope. */
const RECALLED = 1000;

/** The server outlives many calls, so each closes its store. */
async function using<Open extends Pick<Opened, "store">, T>(
  opening: Promise<Open>,
  use: (opened: Open) => T | Promise<T>,
): Promise<T> {
  const opened = await opening;
  return Promise.try(use, opened).finally(() => opened.store.db.close());
}

function timeOf(given: string | undefined, otherwise: number): number {
  const time = given ? Date.parse(given) : otherwise;
  if (Number.isNaN(time)) throw new UserError(`"${given}" is not a time. Give one such as 2026-03-01T09:00:00Z.`);
  return time;
}

const isUnder = (unitId: string | undefined, wanted: string | undefined): boolean =>
  !wanted || (unitId ?? "").split("/").some((_, at, parts) => isCalled(parts.slice(0, at + 1).join("/"), wanted));

export const RECORD_TOOLS: Record<string, Tool> = {
  gsd_journal_query: tool(
    { unitId: maybeText, eventType: maybeText, after: maybeText, before: maybeText, limit: maybeCount },
    ({ unitId, eventType, after, before, limit = 100 }, { cwd }) => {
      const [from, to] = [timeOf(after, 0), timeOf(before, Number.POSITIVE_INFINITY)];
      return using(readStore(cwd), ({ store }) => ({
        journal: (eventType ? store.journalOf([eventType]) : store.journalAfter(0))
          .filter((entry) => entry.at >= from && entry.at <= to && isUnder(entry.unitId, unitId))
          .slice(-limit),
      }));
    },
    READS,
  ),
  gsd_captures: tool(
    { filter: maybe(oneOf("all", "pending", "actionable")) },
    ({ filter = "all" }, { cwd }) =>
      using(readStore(cwd), ({ store: { notes } }) => ({
        notes: filter === "all" ? notes.all("capture") : notes.waiting("capture"),
      })),
    READS,
  ),
  gsd_memory_query: tool(
    { query: text, k: maybeCount, category: maybe(category), scope: maybeText },
    ({ query, k = LISTED, category: wanted, scope }, { cwd }) =>
      using(openNotes(cwd), ({ store }) => ({
        memories: store.memories
          .recall(query, scope ? RECALLED : k, wanted && [KINDS[wanted]])
          .filter(({ details }) => !scope || (details.scope ?? details.where)?.toLowerCase() === scope.toLowerCase())
          .slice(0, k),
      })),
    READS,
  ),
  gsd_exec_search: tool(
    { query: maybeText, failing_only: maybe(Type.Boolean()), limit: maybeCount },
    ({ query = "", failing_only, limit = LISTED }, { cwd }) =>
      using(readStore(cwd), ({ project, store }) => ({
        commands: Iterator.from(store.attempts.under().toReversed())
          .flatMap((attempt) => commandsIn(project.stateDir, attempt).toReversed())
          .filter(({ failed }) => failed || !failing_only)
          .filter(({ command, output }) => `${command}\n${output}`.toLowerCase().includes(query.toLowerCase()))
          .take(limit)
          .map((one) => ({ ...one, command: clip(one.command, SHOWN_CHARS), output: one.output.slice(-SHOWN_CHARS) }))
          .toArray(),
      })),
    READS,
  ),
  gsd_save_gate_result: tool(
    {
      ...{ milestoneId: text, sliceId: text, taskId: maybeText, gateId: text },
      ...{ verdict: oneOf("pass", "flag", "omitted"), rationale: text, findings: maybeText },
    },
    ({ gateId, verdict, rationale, findings = "", ...ids }, { cwd }) =>
      using(openStore(cwd), async ({ project, store }) => {
        const milestoneId = withId(store.milestones.heads(), ids.milestoneId)?.id;
        if (!milestoneId) throw new UserError(`There is no milestone ${ids.milestoneId}. gsd_roadmap lists them.`);
        const unitId = tidyId(idOf({ ...ids, milestoneId }));
        const claim = `An agent says of gate ${gateId}: ${verdict}. ${rationale} ${findings}`;
        const said = clip(oneLine(await new Secrets(process.env, project.root).redact(claim)), SHOWN_CHARS);
        store.note({ event: "gate-result", unitId, text: said });
        return verdict === "flag" ? line("capture", {}, `${unitId}: ${said}`) : { recorded: said };
      }),
  ),
};
