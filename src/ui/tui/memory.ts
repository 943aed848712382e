/** What the chat shares with units: the project's rules and memories, skills, the reply language and masking. */
import { readdirSync } from "node:fs";
import { join } from "node:path";
import type { Message } from "@earendil-works/pi-ai";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { languageText, memoryPrompt, recalledLines, rulesText } from "../../agent/recall.ts";
import { BUNDLED_DIR, isAmong, type Library, loadLibrary } from "../../agent/skills/library.ts";
import { maskOld } from "../../agent/window.ts";
import type { Preferences } from "../../config/settings/table.ts";
import { Store } from "../../store/store.ts";
import { surroundingsOf } from "./surroundings.ts";

const RECALLED = "gsd-memory";
const RECALLED_CHARS = 1500;

const alreadyRecalled = ({ sessionManager }: ExtensionContext): string =>
  sessionManager
    .getBranch()
    .map((entry) => (entry.type === "custom_message" && entry.customType === RECALLED ? entry.content : ""))
    .join("\n");

export function memoryExtension(pi: ExtensionAPI): void {
  let store: Store | undefined;
  let library: Library | undefined;
  let preferences: Preferences | undefined;
  const counted = new Set<string>();

  // For `/skill:name`. Pi would warn of a bundled skill that one of the user's replaces.
  pi.on("resources_discover", () => {
    const [folder, taken] = [join(BUNDLED_DIR, "general"), pi.getCommands().map(({ name }) => name)];
    const free = readdirSync(folder).filter((name) => !taken.includes(`skill:${name}`));
    return { skillPaths: free.map((name) => join(folder, name)) };
  });
  pi.on("before_agent_start", async (event, context) => {
    const here = surroundingsOf(context.cwd);
    const { project, secrets } = here;
    preferences = here.preferences();
    if (!preferences) return undefined;
    const [{ Notes }, { skillDirections }] = await Promise.all([
      import("../../memory/notes.ts"),
      import("../../agent/skills/offer.ts"),
    ]);
    library ??= await loadLibrary({ root: project.root, preferences, isChat: true });
    store ??= new Store(project.stateDir);
    await new Notes(project.root, store, secrets).adopt();

    const options = event.systemPromptOptions;
    const { text, used } = skillDirections(library, preferences, undefined);
    const prompted = event.messageType === "user" ? event.prompt : "";
    const invoked = /^<skill name="([^"]+)"/.exec(prompted)?.[1];
    for (const name of [...used.filter((one) => !counted.has(one)), ...(invoked ? [invoked] : [])]) {
      counted.add(name);
      store.skillUses.add(name, undefined);
    }
    // The tool `load` has a line for each skill of the library, so Pi need only list what it alone knows.
    const listed = [...library.skills.map(({ name }) => name), ...preferences.avoid_skills];
    options.skills = options.skills.filter((skill) => !isAmong(skill, listed));
    const standing = [text, rulesText(store, ""), languageText(preferences.language)].filter(Boolean).join("\n\n");
    if (standing) options.sections.standing_instructions = await secrets.redact(standing);

    const told = alreadyRecalled(context);
    const lines = recalledLines(store, prompted, RECALLED_CHARS).filter((line) => !told.includes(line));
    if (lines.length === 0) return undefined;
    const content = await secrets.redact(memoryPrompt("recalled", { memories: lines.join("\n") }));
    return { message: { customType: RECALLED, content, display: false } };
  });
  pi.on("context", ({ messages }) => preferences && { messages: maskOld(messages as Message[], preferences) });
  pi.on("session_shutdown", () => {
    store?.db.close();
    store = undefined;
  });
}
