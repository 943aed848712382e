/** What the user can see and do of the optional tools, from the chat. */
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Activity } from "../../agent/toolbox.ts";
import type { Context } from "../../commands/command.ts";
import { MCP_ACTIONS } from "../../commands/table/tools.ts";
import { messageOf, printable } from "../../core/text.ts";

const [SHOW, STOP] = ["Show its output", "Stop it"];

export function tell(
  { hasUI, ui }: ExtensionContext,
  text: string,
  level: "info" | "warning" | "error" = "info",
): void {
  if (hasUI) ui.notify(printable(text), level);
  else console.error(printable(text));
}

async function showJobs(running: Activity[], context: ExtensionContext): Promise<void> {
  const labels = running.map(({ label }) => printable(label));
  if (running.length === 0 || !context.hasUI)
    return tell(context, labels.join("\n") || "Nothing is running in the background.");
  const chosen = running[labels.indexOf((await context.ui.select("In the background", labels)) ?? "")];
  const wish = chosen && (await context.ui.select(printable(chosen.label), chosen.output ? [SHOW, STOP] : [STOP]));
  if (wish === SHOW) tell(context, (await chosen?.output?.()) ?? "");
  if (wish === STOP) await chosen?.stop().then(() => tell(context, "Stopped."));
}

async function manageServers(words: string, context: ExtensionContext, signal: AbortSignal): Promise<string> {
  const [word = "status", name] = words.split(/\s+/).filter(Boolean);
  const action = MCP_ACTIONS.find((each) => each === word);
  if (!action) return `/mcp takes one of ${MCP_ACTIONS.join(", ")}, and a server's name.`;
  const { mcp } = await import("../../commands/handlers/mcp.ts");
  const confirm: Context["confirm"] = async (effect) => {
    if (!(await context.ui.confirm("Go on?", effect))) throw new Error("Nothing was changed.");
  };
  const result = await mcp.run(
    { action, name },
    { cwd: context.cwd, signal, confirm, say: (text) => tell(context, text) },
  );
  return (
    mcp.render(result) +
    (/^(enable|disable|import|delete)$/.test(action) ? "\n/reload brings that into this chat." : "")
  );
}

export function registerToolCommands(pi: ExtensionAPI, running: () => Activity[], signal: AbortSignal): void {
  const description = "Show and stop background jobs and subagents";
  pi.registerShortcut("ctrl+alt+b", { description, handler: (context) => showJobs(running(), context) });
  pi.registerCommand("jobs", { description, handler: (_, context) => showJobs(running(), context) });
  pi.registerCommand("subagent", {
    description: "List the subagents",
    async handler(_, context) {
      const { subagent } = await import("../../commands/handlers/subagent.ts");
      tell(context, subagent.render(subagent.run({}, context)));
    },
  });
  pi.registerCommand("mcp", {
    description: "Manage MCP servers",
    handler: (words, context) =>
      manageServers(words, context, signal).then(
        (text) => tell(context, text),
        (error) => tell(context, messageOf(error), "error"),
      ),
  });
}
