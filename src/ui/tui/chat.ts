import { type ExtensionAPI, main } from "@earendil-works/pi-coding-agent";
import { offerAsking } from "./asking.ts";
import { cmuxExtension } from "./cmux.ts";
import { editorExtension } from "./editor.ts";
import { engineExtension, stage } from "./engine.ts";
import { prepareLaunch } from "./launch.ts";
import "../../agent/pi-setup.ts";
import { prompt } from "../../agent/prompts.ts";
import { MASK } from "../../guard/secrets.ts";
import { fallbackExtension } from "./fallback.ts";
import { chatGuardsExtension } from "./guards.ts";
import { hooksExtension } from "./hooks.ts";
import { lanesExtension } from "./lanes.ts";
import { memoryExtension } from "./memory.ts";
import { providersExtension } from "./providers.ts";
import { staleFolderExtension } from "./stale-folder.ts";
import { forgetSurroundings, surroundingsOf } from "./surroundings.ts";
import { systemPromptExtension } from "./system-prompt.ts";
import { toolsExtension } from "./tools.ts";

/** Secrets are asked for without the model, and masked in all that it reads. */
function secretsExtension(pi: ExtensionAPI): void {
  forgetSurroundings();
  pi.on("session_start", (_, context) => {
    if (context.mode === "tui") offerAsking(pi, context.cwd, stage.dialog);
  });
  pi.on("input", async ({ text, images }, { cwd }) => {
    const clean = await surroundingsOf(cwd).secrets.redact(text);
    return clean === text ? undefined : { action: "transform", text: clean, images };
  });
  pi.on("tool_result", async ({ content }, { cwd }) => ({
    content: await surroundingsOf(cwd).secrets.redactData(content),
  }));
  pi.on("tool_call", ({ toolName, input }) => {
    const isMasked = (toolName === "write" || toolName === "edit") && JSON.stringify(input).includes(MASK);
    return isMasked ? { block: true, reason: prompt("masked-write", { mask: MASK }) } : undefined;
  });
}

/** Pi's chat and subcommands, under our name. */
export async function chat(argv: string[]): Promise<void> {
  process.title = "gsd";
  const factories = Object.entries({
    folder: staleFolderExtension,
    editor: editorExtension,
    engine: engineExtension,
    guards: secretsExtension,
    hooks: hooksExtension,
    memory: memoryExtension,
    providers: providersExtension,
    fallback: fallbackExtension,
    tools: toolsExtension,
    prompt: systemPromptExtension,
    lanes: lanesExtension,
    cmux: cmuxExtension,
    // Last, as it starts commands that no other extension has refused.
    switches: chatGuardsExtension,
  });
  const extensionFactories = factories.map(([name, factory]) => ({ name: `gsd-${name}`, factory, hidden: true }));
  // `/mcp` is ours. Unless Pi's own is replaced by name, Pi warns of that at every start.
  const withoutPiMcp = { name: "mcp", factory: () => undefined, builtin: true };
  await main(await prepareLaunch(argv), { extensionFactories: [withoutPiMcp, ...extensionFactories] });
}
