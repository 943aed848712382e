/** Puts the engine into Pi's chat: `/gsd`, the widget and the keys. */
import type { ExtensionAPI, ExtensionCommandContext, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { isKeyRelease, isKeyRepeat, matchesKey, Text } from "@earendil-works/pi-tui";
import { noModelHelp } from "../../agent/no-model.ts";
import { complete } from "../../commands/complete.ts";
import { findCommand } from "../../commands/table/all.ts";
import { wordsOf } from "../../commands/words.ts";
import { EXIT } from "../../core/stops.ts";
import { messageOf } from "../../core/text.ts";
import { Cockpit } from "./cockpit.ts";
import { crop, themed } from "./paint.ts";
import { Stage } from "./stage.ts";
import { tell } from "./surroundings.ts";

const TAGLINE = "/gsd builds something with you · /gsd auto spec.md builds a spec · /gsd help";

/** `/new` and `/reload` run the extension again, and a run must outlive both. */
export const stage = new Stage();
let current: Cockpit | undefined;

function cockpitAt({ cwd }: ExtensionContext): Cockpit {
  if (current?.cwd !== cwd && !current?.driving) {
    void current?.close();
    current = new Cockpit(stage, cwd);
  }
  return current as Cockpit;
}

const complain = (error: unknown): void => current?.report({ exitCode: EXIT.error, text: messageOf(error) });

async function perform(words: string[], context: ExtensionCommandContext): Promise<void> {
  const cockpit = cockpitAt(context);
  stage.show(context.mode === "tui" ? [[["accent", ["/gsd", ...words.slice(0, 1)].join(" ")]]] : []);
  const performing = cockpit.watch
    .refresh()
    .then(() => cockpit.perform(words, context))
    .catch(complain);
  // The editor stays free while a command runs.
  if (context.mode !== "tui") await performing;
}

function takeScreen(context: ExtensionContext, cockpit: Cockpit): void {
  context.ui.setHeader(
    (_tui, theme) => new Text(`${theme.bold(theme.fg("accent", "gsd"))}\n${themed(theme)("dim", TAGLINE)}`, 1, 0),
  );
  context.ui.setWidget("gsd", (tui) => {
    stage.tui = tui;
    return {
      render: (width) => cockpit.widget(width - 2, tui.terminal.rows).map((line) => ` ${crop(line, width - 2)}`),
      invalidate: () => undefined,
    };
  });
  context.ui.onTerminalInput((data) => {
    const isEscape = matchesKey(data, "escape") && !isKeyRelease(data) && !isKeyRepeat(data);
    if (!isEscape || cockpit.jobs.size === 0 || !stage.isAtEditor || !context.isIdle()) return undefined;
    cockpit.interrupt();
    return { consume: true };
  });
  // Reading the project can wait until the prompt is there.
  setTimeout(() => void cockpit.watch.refresh());
}

function requireModel(context: ExtensionContext): void {
  if (context.modelRegistry.getAvailable().length > 0) return;
  tell(context, noModelHelp(), "warning");
  if (!context.hasUI) process.exit(1);
}

export function engineExtension(pi: ExtensionAPI): void {
  stage.register(pi);
  pi.on("session_start", (_, context) => {
    const cockpit = cockpitAt(context);
    stage.context = context;
    if (context.mode === "tui") takeScreen(context, cockpit);
    requireModel(context);
  });
  pi.on("session_shutdown", async ({ reason }) => {
    stage.context = undefined;
    if (reason === "quit") await current?.close();
  });
  pi.on("input", ({ text, source }, context) => {
    const cockpit = current;
    const job = cockpit?.driving;
    if (!job || source !== "interactive" || context.mode !== "tui" || text.startsWith("/")) return undefined;
    const handBack = (why: string): void => {
      if (stage.context?.ui.getEditorText() === "") stage.context.ui.setEditorText(text);
      stage.say(why, "warning");
    };
    if (!cockpit.runner) handBack(`Wait for ${job.command.name}, or stop it with escape.`);
    // The space keeps a text that starts with dashes from being read as a flag.
    else
      cockpit.run("steer", ["--soft", ` ${text}`]).then((ending) => ending.exitCode && handBack(ending.text), complain);
    return { action: "handled" };
  });

  pi.registerCommand("gsd", {
    description: "Build step by step, or run any of gsd's commands (/gsd help)",
    getArgumentCompletions(line) {
      const words = line.trimStart().split(/\s+/);
      const found = complete(words, current?.cwd ?? process.cwd());
      // Enter would only accept the completion of a word that is whole already.
      if (found.some(({ word }) => word === words.at(-1)) || (words.length > 1 && words.at(-1) === "")) return null;
      return found.map(({ word, doc }) => ({
        value: [...words.slice(0, -1), word].join(" "),
        label: word,
        description: doc,
      }));
    },
    handler: (line, context) => perform(wordsOf(line), context),
  });
  const shorthands = { dashboard: "visualize", worktree: "worktree", wt: "worktree", mcp: "mcp", subagent: "subagent" };
  for (const [name, command] of Object.entries(shorthands)) {
    pi.registerCommand(name, {
      description: findCommand(command)?.summary,
      handler: (line, context) => perform(wordsOf(`${command} ${line}`), context),
    });
  }
  pi.registerShortcut("ctrl+alt+g", {
    description: "Open the dashboard",
    handler: (context) => cockpitAt(context).dashboard(),
  });
  pi.registerCommand("clear", {
    description: "Start a new chat; a run goes on",
    handler: async (_, context) => void (await context.newSession()),
  });
  pi.registerCommand("exit", {
    description: "Stop any run, keep its work, and quit",
    handler: async (_, context) => context.shutdown(),
  });
  pi.registerCommand("kill", {
    description: "Quit at once; a run resumes as after a crash",
    async handler() {
      for (const job of current?.jobs.keys() ?? []) job.end("SIGKILL");
      stage.tui?.stop();
      process.exit(0);
    },
  });
}
