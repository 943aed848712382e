/** Runs a command that drives the engine, with progress, questions and results in the form that was asked for. */

import type { Context } from "../../commands/command.ts";
import type { RunResult } from "../../commands/handlers/runs.ts";
import { loadPreferences } from "../../config/preferences.ts";
import { dialogOf } from "../../core/dialog.ts";
import type { Question } from "../../core/model.ts";
import { EXIT, UserError } from "../../core/stops.ts";
import { clip, messageOf } from "../../core/text.ts";
import { steer } from "../../engine/controls.ts";
import { asHalt } from "../../engine/supervisor.ts";
import { findProject } from "../../git/project.ts";
import { Secrets } from "../../guard/secrets.ts";
import { planBehind } from "../../report/roadmap.ts";
import type { Store } from "../../store/store.ts";
import { answerFrom, readAnswers } from "./answers.ts";
import type { Frontend } from "./context.ts";
import { type Event, EventStream } from "./events.ts";
import { followJournal } from "./follow.ts";
import { print, printAside, printJson } from "./output.ts";
import type { CommandLine } from "./parse.ts";

/** Puts a run's question to whoever is there. */
async function askPerson(
  store: Store,
  question: Question,
  signal: AbortSignal,
  { context, supervision }: Frontend,
): Promise<string | undefined> {
  const { id, kind, unitId } = question;
  // Somebody who has walked away from a run should come back to its account, not to a prompt.
  const run = store.runs.last();
  const wouldHoldRun = !supervision && kind === "decision" && run?.pid === process.pid && run.options.mode !== "errand";
  if (!context.isAttended || wouldHoldRun) return undefined;
  const dialog = { ...dialogOf(question), question: { id, kind, unitId }, isConfirmation: kind === "approval" };
  if (kind !== "interview") return context.dialog({ ...dialog, detail: planBehind(store, question) ?? unitId }, signal);
  const isListed = loadPreferences(findProject(context.cwd)?.root).values["discussion.question_mode"] === "chat";
  const listing = dialog.options?.map(
    ({ label, description }) => `- ${[label, description].filter(Boolean).join(": ")}`,
  );
  return context.dialog(
    isListed ? { ...dialog, detail: listing?.join("\n"), options: [] } : { ...dialog, detail: undefined },
    signal,
  );
}

export async function runAgents({ command, args, flags }: CommandLine, frontend: Frontend): Promise<number> {
  const { context: base, display, supervision } = frontend;
  const format =
    flags.supervised || flags.json ? "stream-json" : (flags.outputFormat ?? (flags.events ? "stream-json" : "text"));
  const stream = new EventStream(format === "stream-json", flags.events);
  const report = (result: RunResult, text?: string): void => {
    const summary = stream.finish(result, command.name === "next");
    printJson(format === "json" ? summary : { type: "headless_result", ...summary, ...(supervision && { text }) });
  };
  try {
    if (flags.supervised && (args.context === "-" || args.spec === "-")) {
      throw new UserError("--supervised reads standard input, so the spec must come from a file or --context-text.");
    }
    const answers = flags.answers ? readAnswers(flags.answers) : {};
    let store: Store | undefined;
    const tell = (message: string): void => {
      const telling = new Secrets(process.env, findProject(base.cwd)?.root)
        .redact(message)
        .then((clean) => store && steer(store, clean));
      telling.catch((error) => printAside(`The message was not passed on: ${messageOf(error)}`));
    };
    if (supervision) supervision.onSteer = tell;
    const showCall = ({ type, unitId, toolName, args: given }: Event): void => {
      if (type === "tool_execution_start") base.say(`${unitId}   ${toolName} ${clip(JSON.stringify(given), 160)}`);
    };
    const hooks: Context["hooks"] = {
      ask: async (question, signal) =>
        answerFrom(answers, question) ?? (store && askPerson(store, question, signal, frontend)),
      secrets: answers.secrets,
      onEvent: format !== "text" ? stream.emit : flags.verbose ? showCall : undefined,
      onOpen(opened) {
        store = opened;
        return format === "text" && display ? display.follow(opened) : followJournal(opened, stream.journal);
      },
      onAimed: () => process.connected && process.send?.({ restarts: flags.maxRestarts ?? 3 }),
    };
    const handler = await command.load();
    const result = (await handler.run(args as never, {
      ...base,
      hooks,
      fleet: flags.fleet ?? (process.env.GSD_FLEET_URL || undefined),
      dialog: async (asked, signal) => answers.secrets?.[asked.secret ?? ""] ?? base.dialog(asked, signal),
    })) as RunResult;
    if (format === "text") print(`\n${handler.render(result)}`);
    else report(result, handler.render(result));
    return result.exitCode;
  } catch (error) {
    if (format === "text" || !(error instanceof UserError || asHalt(error))) throw error;
    printAside(`gsd: ${messageOf(error)}`);
    report({ exitCode: EXIT.error, message: messageOf(error) });
    return EXIT.error;
  }
}
