import { join } from "node:path";
import { type ExtensionAPI, getDocsPath } from "@earendil-works/pi-coding-agent";
import { bullets } from "../../agent/prompts.ts";
import { promptsOf } from "../../agent/templates.ts";
import { PACKAGE_DIR } from "../../config/paths.ts";
import { unique } from "../../core/text.ts";

const prompt = promptsOf<{ "roles/chat": "rules" | "docs" | "piDocs" }>("messages");

/** Our opening in place of Pi's. A user's own `SYSTEM.md` or `--system-prompt` stays. */
export function systemPromptExtension(pi: ExtensionAPI): void {
  pi.on("before_agent_start", ({ systemPromptOptions: options }) => {
    const ofTools = options.selectedTools.flatMap((name) => options.toolGuidelines[name] ?? []);
    const rules = bullets(unique([...ofTools, ...options.promptGuidelines]));
    options.customPrompt ||= prompt("roles/chat", { rules, docs: join(PACKAGE_DIR, "docs"), piDocs: getDocsPath() });
  });
}
