import { skillShelf } from "../agent/skills/offer.ts";
import { promptsOf } from "../agent/templates.ts";
import type { Kit, Shelf } from "../agent/toolbox.ts";
import { memoryShelf } from "../memory/shelf.ts";
import { findChromium } from "./browser/find.ts";
import { languageServers } from "./lsp/servers.ts";
import { mcpKits } from "./mcp/servers.ts";
import { usableAgents } from "./subagents/definitions.ts";

type Name = "web" | "jobs" | "browser" | "lsp" | "subagents" | "publish";

const summaryOf = promptsOf<Record<Name, never>>("tools/summaries");

const kit = (name: Name, code: () => Promise<Pick<Kit, "open">>): Kit => ({
  name,
  summary: summaryOf(name),
  open: async (host) => (await code()).open(host),
});

/** A kit that could not work here is not listed. */
const builtIn: Shelf = (site) => {
  const mayRun = site.access !== "read";
  return [
    kit("web", () => import("./web/kit.ts")),
    mayRun && kit("jobs", () => import("./jobs.ts")),
    mayRun && findChromium(site.preferences) && kit("browser", () => import("./browser/kit.ts")),
    mayRun && languageServers(site).length > 0 && kit("lsp", () => import("./lsp/kit.ts")),
    usableAgents(site).length > 0 && kit("subagents", () => import("./subagents/kit.ts")),
    site.access === "write" &&
      (site.role === "chat" || site.preferences["sandbox.publish"] === "allow") &&
      kit("publish", () => import("../ship/kit.ts")),
  ].flatMap((offered) => offered || []);
};

/** A shelf is read for every session, so it imports its kits' code only when one is opened. */
const SHELVES: Shelf[] = [builtIn, mcpKits, memoryShelf];

/** Every kit that a session may load. */
export const kitsAt: Shelf = async (site) => {
  const off = [...site.preferences["tools.disabled"], ...site.preferences.avoid_skills];
  const tools = (await Promise.all(SHELVES.map((shelf) => shelf(site)))).flat();
  const kits = [
    ...tools.filter(({ name }) => site.only?.includes(name.toLowerCase()) ?? true),
    ...(await skillShelf(site)),
  ];
  // Skills come last, and their authors may have chosen a name of ours.
  const isFirst = (kit: Kit): boolean => kits.find(({ name }) => name === kit.name) === kit;
  return kits
    .map((kit) => (isFirst(kit) ? kit : { ...kit, name: `${kit.name}-skill` }))
    .filter(({ name }) => !off.includes(name));
};
