/** The tools that start and follow runs, and that ask the user. */
import Type from "typebox";
import { say } from "../../../agent/outside/prompts.ts";
import { wordsOf } from "../../../commands/words.ts";
import { dialogOf } from "../../../core/dialog.ts";
import { UserError } from "../../../core/stops.ts";
import { findProject } from "../../../git/project.ts";
import { Secrets } from "../../../guard/secrets.ts";
import { collectSecrets, SECURE_ENV_COLLECT } from "../../../interview/env-secrets.ts";
import { ASK_USER_QUESTIONS, questionsOf } from "../../../interview/questions.ts";
import { maybe, maybeFlag, maybeText } from "../params.ts";
import type { Run } from "../runs.ts";
import { type Desk, line, looking, type Tool, tool } from "../tool.ts";

/** Clients give up on a call after a minute. */
const MOST_WAIT_S = 50;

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

export const status = tool({ sessionId: maybeText, wait: maybe(Type.Number({ minimum: 0 })) }, async (args, desk) => {
  const run = runOf(desk, args.sessionId);
  await run?.settle(Math.min(args.wait ?? 0, MOST_WAIT_S), desk.signal);
  return run?.report() ?? ["status", "--json"];
});

export const askUser = tool(
  ASK_USER_QUESTIONS.schema.properties,
  async (args, { person, signal }) => {
    const answers: Record<string, string> = {};
    for (const [at, asked] of questionsOf(args).entries()) {
      const { header: detail } = args.questions[at] as { header?: string };
      answers[asked.key ?? asked.question] =
        (await person({ ...dialogOf(asked), detail }, signal)) ?? say("unanswered");
    }
    return { answers };
  },
  { description: ASK_USER_QUESTIONS.description },
);

export const SESSION_TOOLS: Record<string, Tool> = {
  gsd_execute: tool({ command: maybeText, model: maybeText, bare: maybeFlag }, async ({ command, ...flags }, desk) => {
    const [name = "auto", ...words] = wordsOf(command?.replace(/^\s*\/?gsd\b( headless\b)?/, "") ?? "");
    const run = await desk.start([...line(name, flags).slice(0, -1), ...words]);
    if (!run.runsAgents) return run.job.ended;
    await run.settle(MOST_WAIT_S, desk.signal, () => run.hasBegun);
    return run.report().status === "error" ? run.job.ended : run.report();
  }),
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
    const stored = dialog ? undefined : await looking(desk, ({ store }) => store.questions.open()[0]);
    const asked = dialog ?? (stored && dialogOf(stored));
    if (!asked) throw new UserError("No question is open.");
    const answer = response?.trim() || (await desk.person(asked, desk.signal));
    if (!answer) throw new UserError(say("unanswered"));
    resolve?.(answer);
    return stored ? line("answer", {}, stored.id, answer) : { answered: asked.title };
  }),
  secure_env_collect: tool(
    SECURE_ENV_COLLECT.schema.properties,
    (args, { cwd, person, signal }) => {
      const root = findProject(cwd)?.root ?? cwd;
      return collectSecrets(root, new Secrets(process.env, root), (asked) => person(asked, signal), args);
    },
    { description: SECURE_ENV_COLLECT.description },
  ),
};
