/** Runs a command that drives the engine, with progress, questions and results in the form that was asked for. */

import type { Command, Context } from "../../commands/command.ts";
import type { Flags } from "../../commands/flags.ts";
import type { RunResult } from "../../commands/handlers/runs.ts";
import { renderRoadmap, roadmapOf } from "../../commands/report/roadmap.ts";
import { loadPreferences } from "../../config/preferences.ts";
import { dialogOf } from "../../core/dialog.ts";
import { EXIT, Halt, UserError } from "../../core/stops.ts";
import { clip, duration, messageOf } from "../../core/text.ts";
import { steer } from "../../engine/controls.ts";
import type { Asker } from "../../engine/loop.ts";
import { asHalt } from "../../engine/supervisor.ts";
import { findProject } from "../../git/project.ts";
import { Secrets } from "../../guard/secrets.ts";
import type { Store } from "../../store/store.ts";
import { answerFrom, readAnswers } from "./answers.ts";
import type { Frontend } from "./context.ts";
import { type Event, EventStream } from "./events.ts";
import { followJournal } from "./follow.ts";
import { print, printAside, printJson } from "./output.ts";

/** Only headless commands that stop short of a whole run have a default. */
function timeoutOf({ name }: Command, args: Record<string, unknown>, flags: Flags, isHeadless: boolean): number {
  const defaults: Record<string, number> = { next: 300_000, quick: 300_000, "new-milestone": args.auto ? 0 : 600_000 };
  return flags.timeout ?? (isHeadless ? (defaults[name] ?? 0) : 0);
}

export async function runAgents(
  command: Command,
  args: Record<string, unknown>,
  flags: Flags,
  { context: base, display, supervision }: Frontend,
): Promise<number> {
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
    const ask: Asker = async (question, signal) => {
      const { id, kind, unitId } = question;
      // Somebody who has walked away from a run should come back to its account, not to a prompt.
      const wouldHoldRun = !supervision && kind === "decision" && store?.runs.last()?.options.mode !== "errand";
      if (!base.isAttended || wouldHoldRun || !store) return undefined;
      const hasPlan = kind === "approval" && store.milestones.heads().some((head) => head.id === unitId);
      const dialog = dialogOf(question);
      const isListed =
        kind === "interview" &&
        loadPreferences(findProject(base.cwd)?.root).values["discussion.question_mode"] === "chat";
      const listing = dialog.options
        ?.map(({ label, description }) => `- ${[label, description].filter(Boolean).join(": ")}`)
        .join("\n");
      const detail = hasPlan ? renderRoadmap(roadmapOf(store, unitId)) : kind === "interview" ? undefined : unitId;
      return base.dialog(
        {
          ...dialog,
          detail,
          question: { id, kind, unitId },
          isConfirmation: kind === "approval",
          ...(isListed && { detail: listing, options: [] }),
        },
        signal,
      );
    };
    const showCall = ({ type, unitId, toolName, args: given }: Event): void => {
      if (type === "tool_execution_start") base.say(`${unitId}   ${toolName} ${clip(JSON.stringify(given), 160)}`);
    };
    const timeout = new AbortController();
    const timeoutMs = timeoutOf(command, args, flags, base.isHeadless);
    if (timeoutMs > 0) {
      setTimeout(
        () =>
          timeout.abort(
            new Halt("timeout", `The run reached its --timeout of ${duration(timeoutMs)}. The work so far is kept.`),
          ),
        Math.min(timeoutMs, 2 ** 31 - 1),
      );
    }
    const hooks: Context["hooks"] = {
      ask: async (question, signal) => answerFrom(answers, question) ?? ask(question, signal),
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
      signal: AbortSignal.any([base.signal, timeout.signal]),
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
