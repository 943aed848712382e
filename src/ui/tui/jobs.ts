/** `/jobs`: what runs in the background of the chat. */
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Activity } from "../../agent/toolbox.ts";
import { printable } from "../../core/text.ts";
import { tell } from "./surroundings.ts";

const [SHOW, STOP] = ["Show its output", "Stop it"];

async function showJobs(running: Activity[], context: ExtensionContext): Promise<void> {
  const labels = running.map(({ label }) => printable(label));
  if (running.length === 0 || !context.hasUI)
    return tell(context, labels.join("\n") || "Nothing is running in the background.");
  const chosen = running[labels.indexOf((await context.ui.select("In the background", labels)) ?? "")];
  const wish = chosen && (await context.ui.select(printable(chosen.label), chosen.output ? [SHOW, STOP] : [STOP]));
  if (wish === SHOW) tell(context, (await chosen?.output?.()) ?? "");
  if (wish === STOP) await chosen?.stop().then(() => tell(context, "Stopped."));
}

export function registerJobs(pi: ExtensionAPI, running: () => Activity[]): void {
  const description = "Show and stop background jobs and subagents";
  pi.registerShortcut("ctrl+alt+b", { description, handler: (context) => showJobs(running(), context) });
  pi.registerCommand("jobs", { description, handler: (_, context) => showJobs(running(), context) });
}
