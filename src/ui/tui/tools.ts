/** The optional tools in the chat. They are listed for the first message, and no sandbox starts until one is loaded. */
import {
  convertToLlm,
  type ExtensionAPI,
  type ExtensionContext,
  type ToolDefinition,
} from "@earendil-works/pi-coding-agent";
import type { PiRunner } from "../../agent/pi-runner.ts";
import type { Host, Kit, Site, Toolbox } from "../../agent/toolbox.ts";
import { type LoadedPreferences, loadPreferences } from "../../config/preferences.ts";
import { messageOf } from "../../core/text.ts";
import { locate } from "../../guard/paths.ts";
import { backgrounded } from "./guards.ts";
import { registerJobs } from "./jobs.ts";
import { surroundingsOf, tell } from "./surroundings.ts";

const messagesOf = ({ sessionManager }: ExtensionContext): ReturnType<Host["messages"]> =>
  convertToLlm(sessionManager.getBranch().flatMap((entry) => (entry.type === "message" ? [entry.message] : [])));

async function openHost(
  pi: ExtensionAPI,
  context: ExtensionContext,
  site: Site,
  loaded: LoadedPreferences,
  signal: AbortSignal,
): Promise<Host & { close(): Promise<void> }> {
  const [{ Store }, { closeWorkshop, openWorkshop }, { Supervisor }] = await Promise.all([
    import("../../store/store.ts"),
    import("../../engine/workshop.ts"),
    import("../../engine/supervisor.ts"),
  ]);
  const store = new Store(site.project.stateDir, true);
  const workshop = await openWorkshop(site.project, store, loaded, `chat-${process.pid}`, signal);
  if (workshop.sandbox.offBecause) context.ui.notify(`Sandbox: ${workshop.sandbox.describe()}`, "warning");
  const shell = workshop.commands.open(context.cwd, "work");
  const supervisor = new Supervisor(store, site.preferences, signal);
  const checkBudget = (): void => supervisor.checkBudget({ mode: "errand" });
  let runner: Promise<PiRunner> | undefined;
  const startRunner = async (): Promise<PiRunner> => {
    const { Models, PiRunner } = await import("../../agent/pi-runner.ts");
    const { kitsAt } = await import("../../tools/kits.ts");
    const services = { ...workshop, bare: false, checkBudget, kits: kitsAt };
    return new PiRunner(services, await Models.load(site.preferences, {})).prepare();
  };
  return {
    ...workshop,
    ...site,
    cwd: context.cwd,
    unit: { type: "chat", id: "chat" },
    shell,
    notify(text) {
      const message = { customType: "gsd-tools", content: workshop.secrets.mask(text), display: true };
      if (!signal.aborted) pi.sendMessage(message, { triggerTurn: true, deliverAs: "steer" });
    },
    messages: () => messagesOf(context),
    model: () => context.model && `${context.model.provider}/${context.model.id}`,
    runner: () => (runner ??= startRunner()),
    shouldYield: () => false,
    confirm: async (question, detail) => context.hasUI && context.ui.confirm(question, detail),
    async close() {
      await shell.close();
      await closeWorkshop(workshop);
      store.db.close();
    },
  };
}

/** With the MCP servers that extensions have registered. */
async function kitsOf(pi: ExtensionAPI, site: Site): Promise<Kit[]> {
  const [{ kitsAt }, { isEnabled, kitOf }] = await Promise.all([
    import("../../tools/kits.ts"),
    import("../../tools/mcp/servers.ts"),
  ]);
  const own = await kitsAt(site);
  if (process.argv.includes("--no-mcp")) return own.filter(({ name }) => !name.startsWith("mcp:"));
  const registered = pi
    .getMcpServers()
    .map(({ name, config, extensionPath: file }) => ({ name, definition: { ...config }, file, needsTrust: false }));
  const taken = [...own.map(({ name }) => name), ...site.preferences["tools.disabled"]];
  const kits = registered.filter(isEnabled).map(kitOf);
  return [...own, ...kits.filter(({ name }) => !taken.includes(name))];
}

export function toolsExtension(pi: ExtensionAPI): void {
  const ending = new AbortController();
  let isListed = false;
  let toolbox: Toolbox | undefined;
  let host: Awaited<ReturnType<typeof openHost>> | undefined;

  registerJobs(pi, () => [...(toolbox?.running() ?? []), ...backgrounded]);
  // This tells Pi that the servers which extensions register are looked after. They are read with the kits.
  pi.on("mcp_servers_change", () => undefined);
  pi.on("before_agent_start", async (_, context) => {
    if (isListed) return;
    isListed = true;
    const warn = (text: string): void => tell(context, text, "warning");
    try {
      const { project } = surroundingsOf(context.cwd);
      const loaded = loadPreferences(project.root);
      const site: Site = { project, preferences: loaded.values, role: "chat", access: "write" };
      const offer = (tool: unknown): void => pi.registerTool(tool as ToolDefinition);
      const lend = async (): Promise<Host> => (host ??= await openHost(pi, context, site, loaded, ending.signal));
      const kits = await kitsOf(pi, site);
      if (kits.length === 0) return;
      const { Toolbox } = await import("../../agent/toolbox.ts");
      toolbox = new Toolbox(kits, lend, offer);
      offer(toolbox.loader());
      for (const problem of await toolbox.restore(messagesOf(context))) warn(problem);
    } catch (error) {
      warn(`The optional tools are off: ${messageOf(error)}`);
    }
  });
  pi.on("tool_result", async ({ toolName, input, content, isError }, { cwd, signal }) => {
    if (!host || !toolbox || isError || (toolName !== "edit" && toolName !== "write")) return;
    const notes = await toolbox.afterEdit(locate(String(input.path), cwd), signal ?? ending.signal);
    return { content: [...content, ...(await host.secrets.redactData(notes))] };
  });
  pi.on("session_shutdown", async () => {
    ending.abort();
    await toolbox?.close();
    await host?.close();
  });
}
