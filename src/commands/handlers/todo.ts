import { quote } from "shell-quote";
import { EXIT, UserError } from "../../core/stops.ts";
import { initConfig, loadConfig, overridesOf } from "../../todo/config.ts";
import { cycle } from "../../todo/cycle.ts";
import { openCheckout, outlook } from "../../todo/outlook.ts";
import type { Context } from "../command.ts";
import { errand, type ModelArgs } from "../errand.ts";
import { running } from "./runs.ts";

type Args = ModelArgs & { action?: "init"; global?: boolean; dryRun?: boolean; quiet?: boolean; verbose?: boolean };

/** Shows what the model says, and with `verbose` what it thinks, a line at a time. */
function narrator({ hooks, say }: Context, verbose = false): Context["hooks"]["onEvent"] {
  let rest = "";
  return (event) => {
    const { type = "", delta = "\n" } = (event.assistantMessageEvent ?? {}) as { type?: string; delta?: string };
    if (/^text_(delta|end)$/.test(type) || (verbose && /^thinking_(delta|end)$/.test(type))) {
      const lines = (rest + delta).split("\n");
      rest = lines.pop() ?? "";
      for (const line of lines.filter(Boolean)) say(`  ${type.startsWith("text") ? "" : "(thinking) "}${line}`);
    }
    hooks.onEvent?.(event);
  };
}

export const todo = running(async (args: Args, context) => {
  const { cwd, hooks, say } = context;
  if (args.global && !args.action) throw new UserError("--global belongs to `gtd init`.");
  if (args.quiet && args.verbose) throw new UserError("Give --quiet or --verbose, not both.");
  if (args.action) return { exitCode: EXIT.done, message: initConfig(cwd, args) };
  const { config, warnings } = await loadConfig(cwd);
  for (const warning of warnings) say(`Warning: ${warning}`);
  const checkout = await openCheckout(cwd, config);
  const { isIdle, message, data } = await outlook(checkout);
  if (args.dryRun || isIdle) return { exitCode: EXIT.done, message, data };
  const shown = args.quiet ? { onOpen: undefined } : { onEvent: narrator(context, args.verbose) };
  const again = args.model ? `gtd --model ${quote([args.model])}` : "gtd";
  const terms = { overrides: overridesOf(config), repeat: { command: "todo", args }, again };
  return errand({ ...context, cwd: checkout.repository.cwd, hooks: { ...hooks, ...shown } }, args, terms, (crew) =>
    cycle(crew, checkout, args.quiet ? say : (text) => crew.store.note({ event: "notice", text })),
  );
});
