import { type ExtensionAPI, main } from "@earendil-works/pi-coding-agent";
import { Text } from "@earendil-works/pi-tui";
import { noModelHelp } from "../../agent/no-model.ts";
import "../../agent/pi-setup.ts";
import { prompt } from "../../agent/prompts.ts";
import { MASK, Secrets } from "../../guard/secrets.ts";
import { memoryExtension } from "./memory.ts";
import { providersExtension } from "./providers.ts";
import { toolsExtension } from "./tools.ts";

const TAGLINE = "Chat here, or leave and run `gsd auto spec.md` to have a spec built and verified.";

function gsdExtension(pi: ExtensionAPI): void {
  const secrets = new Secrets(process.env, process.cwd());
  pi.on("session_start", (_, context) => {
    const lines = (theme: typeof context.ui.theme): string[] => [
      theme.bold(theme.fg("accent", "gsd")),
      theme.fg("dim", TAGLINE),
    ];
    if (context.mode === "tui") context.ui.setHeader((_tui, theme) => new Text(lines(theme).join("\n"), 1, 0));
    if (context.modelRegistry.getAvailable().length > 0) return;
    if (context.hasUI) context.ui.notify(noModelHelp(), "warning");
    else {
      console.error(noModelHelp());
      process.exit(1);
    }
  });
  pi.on("input", async ({ text, images }) => {
    const clean = await secrets.redact(text);
    return clean === text ? undefined : { action: "transform", text: clean, images };
  });
  pi.on("tool_result", async ({ content }) => ({ content: await secrets.redactData(content) }));
  pi.on("tool_call", ({ toolName, input }) => {
    const isMasked = (toolName === "write" || toolName === "edit") && JSON.stringify(input).includes(MASK);
    return isMasked ? { block: true, reason: prompt("masked-write", { mask: MASK }) } : undefined;
  });
}

/** Pi's chat and subcommands, under our name. */
export async function chat(argv: string[]): Promise<void> {
  process.title = "gsd";
  await main(argv, {
    extensionFactories: [
      { name: "gsd", factory: gsdExtension },
      { name: "gsd-memory", factory: memoryExtension },
      { name: "gsd-providers", factory: providersExtension },
      { name: "gsd-tools", factory: toolsExtension },
    ],
  });
}
