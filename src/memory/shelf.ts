import { memoryPrompt } from "../agent/recall.ts";
import type { Kit, Shelf } from "../agent/toolbox.ts";

export const memoryShelf: Shelf = ({ preferences, role }) => {
  const memory: Kit = {
    name: "memory",
    summary: memoryPrompt("memory-summary"),
    open: async (host) => (await import("./kit.ts")).openMemory(host),
  };
  const runs: Kit = {
    name: "runs",
    summary: memoryPrompt("context-summary"),
    open: async (host) => (await import("./runs.ts")).openRuns(host),
  };
  // A reviewer judges by what it runs itself.
  return preferences["context_mode.enabled"] && role !== "reviewer" ? [memory, runs] : [memory];
};
