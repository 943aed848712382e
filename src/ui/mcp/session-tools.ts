/** The tools that start and follow runs, read the project and ask the user. */
import Type from "typebox";
import { say } from "../../agent/outside/prompts.ts";
import type { Roadmap } from "../../commands/report/roadmap.ts";
import { dialogOf } from "../../core/dialog.ts";
import { isCalled } from "../../core/ids.ts";
import type { Question } from "../../core/model.ts";
import { UserError } from "../../core/stops.ts";
import { findProject, requireProject } from "../../git/project.ts";
import { Secrets } from "../../guard/secrets.ts";
import { collectSecrets, SECURE_ENV_COLLECT } from "../../interview/env-secrets.ts";
import { ASK_USER_QUESTIONS, questionsOf } from "../../interview/questions.ts";
import { readRootFile } from "../../views/folder.ts";
import { wordsOf } from "../job.ts";
import type { Run } from "./runs.ts";
import { type Desk, line, maybe, maybeCount, maybeText, oneOf, READS, type Tool, text, tool } from "./tool.ts";

/** Clients give up on a call after a minute. */
const MOST_WAIT_S = 50;
const json = true;

/** The named run, else the project's live one, else its last. */
function runOf({ runs, cwd }: Desk, sessionId: string | undefined): Run | undefined {
  const own = runs.filter((run) => (sessionId ? run.sessionId === sessionId : run.projectDir === cwd));
  if (sessionId && own.length === 0)
    throw new UserError(`This server started no session ${sessionId}. Give projectDir instead.`);
  return (
    own.findLast(({ ending }) => !ending) ??
    own.at(-1) ??
    (runs.length === 1 && !findProject(cwd) ? runs[0] : undefined)
  );
}

const status = tool(
  { sessionId: maybeText, wait: maybe(Type.Number({ minimum: 0 })) },
  async ({ sessionId, wait = 0 }, desk) => {
    const run = runOf(desk, sessionId);
    await run?.settle(Math.min(wait, MOST_WAIT_S), desk.signal);
    return run?.report() ?? ["status", "--json"];
  },
  READS,
);

export const roadmaps = async ({ read }: Desk, id?: string): Promise<Roadmap[]> =>
  (await read<{ milestones: Roadmap[] }>("read", "roadmap")).milestones.filter((one) => !id || isCalled(one.id, id));

export const SESSION_TOOLS: Record<string, Tool> = {
  gsd_execute: tool(
    { command: maybeText, model: maybeText, bare: maybe(Type.Boolean()) },
    async ({ command = "", model, bare }, desk) => {
      const [name = "auto", ...words] = wordsOf(command.replace(/^\s*\/?gsd\b( headless\b)?/, ""));
      const run = await desk.start([
        name,
        ...(model ? [`--model=${model}`] : []),
        ...(bare ? ["--bare"] : []),
        ...words,
      ]);
      if (!run.runsAgents) return run.job.ended;
      await run.settle(MOST_WAIT_S, desk.signal, () => run.hasBegun);
      return run.report().status === "error" ? run.job.ended : run.report();
    },
  ),
  gsd_status: status,
  gsd_result: status,
  gsd_cancel: tool({ sessionId: maybeText }, async ({ sessionId }, desk) => {
    const run = runOf(desk, sessionId);
    if (!run || (run.ending && !sessionId)) return ["stop"];
    run.job.end();
    await run.job.ended;
    return run.report();
  }),
  gsd_resolve_blocker: tool({ sessionId: maybeText, response: maybeText }, async ({ sessionId, response }, desk) => {
    const run = runOf(desk, sessionId);
    const [dialog, resolve] = run?.blockers.entries().next().value ?? [];
    const stored = dialog ? undefined : (await desk.read<Question[]>("questions"))[0];
    const asked = dialog ?? (stored && dialogOf(stored));
    if (!asked) throw new UserError("No question is open.");
    const answer = response?.trim() || (await desk.person(asked, desk.signal));
    if (!answer) throw new UserError(say("unanswered"));
    resolve?.(answer);
    return stored ? line("answer", {}, stored.id, answer) : { answered: asked.title };
  }),

  gsd_query: tool(
    { query: maybe(oneOf("all", "state", "status", "project", "requirements", "milestones")) },
    async ({ query = "all" }, { read, cwd }) => {
      const { root } = requireProject(cwd);
      const { state } = await read<{ state: { registry: unknown } }>("query");
      const [project, requirements] = ["PROJECT.md", "REQUIREMENTS.md"].map((name) => readRootFile(root, name) ?? null);
      const all = await new Secrets(process.env, root).redactData({
        state,
        project,
        requirements,
        milestones: state.registry,
      });
      const part = query === "status" ? "state" : query;
      return part === "all" ? all : { [part]: all[part] };
    },
    READS,
  ),
  gsd_progress: tool({}, () => line("read", { json }, "progress"), { ...READS, alias: "gsd_project_snapshot" }),
  gsd_resume: tool({}, () => ["progress"], READS),
  gsd_roadmap: tool(
    { milestoneId: maybeText },
    async ({ milestoneId }, desk) => ({ milestones: await roadmaps(desk, milestoneId) }),
    READS,
  ),
  gsd_milestone_status: tool({ milestoneId: text }, ({ milestoneId }) => line("status", { json }, milestoneId), READS),
  gsd_history: tool({ limit: maybeCount }, ({ limit }) => line("history", { json }, limit), READS),
  gsd_doctor: tool({}, () => line("doctor", { json, "no-model": true }), READS),
  gsd_knowledge: tool({}, () => line("knowledge", { json }), READS),
  gsd_graph: tool(
    { mode: oneOf("build", "query", "status", "diff"), term: maybeText, budget: maybeCount },
    ({ mode, term, budget }) => line("graph", { budget }, mode, term),
  ),

  ask_user_questions: tool(
    ASK_USER_QUESTIONS.schema.properties,
    async (args, { person, signal }) => {
      const answers: Record<string, string> = {};
      for (const asked of questionsOf(args)) {
        answers[asked.key ?? asked.question] = (await person(dialogOf(asked), signal)) ?? say("unanswered");
      }
      return { answers };
    },
    { ...READS, description: ASK_USER_QUESTIONS.description },
  ),
  secure_env_collect: tool(
    { ...SECURE_ENV_COLLECT.schema.properties, destination: maybe(oneOf("dotenv")) },
    (args, { cwd, person, signal }) => {
      const root = findProject(cwd)?.root ?? cwd;
      return collectSecrets(root, new Secrets(process.env, root), (asked) => person(asked, signal), args);
    },
    { description: SECURE_ENV_COLLECT.description },
  ),
};
