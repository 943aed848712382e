/** What the command line lends to a handler. */

import { spawnSync } from "node:child_process";
import { isatty } from "node:tty";
import type { Context } from "../../commands/command.ts";
import type { Dialogs } from "../../core/dialog.ts";
import { UserError } from "../../core/stops.ts";
import type { Store } from "../../store/store.ts";
import { gsd } from "../self.ts";
import type { Display } from "./follow.ts";
import { printAside } from "./output.ts";
import type { CommandLine } from "./parse.ts";
import type { Supervision } from "./supervised.ts";

export interface Frontend {
  context: Context;
  display: Display | undefined;
  supervision: Supervision | undefined;
}

export async function frontendFor(
  { command, args, flags, isHeadless }: CommandLine,
  base: Pick<Context, "signal" | "isRestart">,
  asJson: boolean,
): Promise<Frontend> {
  const supervision = flags.supervised
    ? (await import("./supervised.ts")).supervise(flags.responseTimeout ?? 30_000)
    : undefined;
  const showsProgress = !supervision && (command.runsAgents || command.group === "Build" || args.follow);
  const display = showsProgress ? await (await import("./follow.ts")).createDisplay() : undefined;
  const follow = (store: Store): (() => void) => display?.follow(store) ?? (() => undefined);
  const say = supervision?.say ?? display?.say ?? printAside;
  const hasTerminal = !isHeadless && !asJson && !supervision && isatty(0) && isatty(1);
  const screen = () => import("../tui/standalone.ts");
  const onTerminal: Dialogs = async (asked, signal) => {
    const show = async (): Promise<string | undefined> => (await screen()).showDialog(asked, signal);
    return hasTerminal ? (display?.aside(show) ?? show()) : undefined;
  };
  const dialog: Dialogs = (asked, signal = base.signal) =>
    (supervision?.dialog ?? onTerminal)(asked, AbortSignal.any([signal, base.signal]));
  const isAttended = hasTerminal || supervision !== undefined;
  const context: Context = {
    ...base,
    cwd: process.cwd(),
    isHeadless,
    isAttended,
    hooks: { onOpen: follow },
    follow,
    say,
    dialog,
    async readInput() {
      if (supervision) throw new UserError("Standard input cannot be read here. Name a file in place of `-`.");
      return (await import("node:stream/consumers")).text(process.stdin);
    },
    serveWeb: async (options) => (await import("../web/server.ts")).serveWeb(options, context),
    async confirm(effect) {
      if (flags.yes) return say(effect);
      const options = [{ label: "no" }, { label: "yes" }];
      if ((await dialog({ detail: effect, title: "Go on?", options, isConfirmation: true })) === "yes") return;
      throw new UserError(
        isAttended ? "Nothing was changed." : `${effect}\nNothing was changed. Confirm it with --yes.`,
      );
    },
    ...(hasTerminal && {
      dashboard: async (store, id) => (await screen()).showDashboard(store, id, base.signal),
      resumeChat: async (path) => process.exit(spawnSync(...gsd("--session", path), { stdio: "inherit" }).status ?? 1),
    }),
  };
  return { context, display, supervision };
}
