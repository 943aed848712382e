import { existsSync, lstatSync } from "node:fs";
import { join } from "node:path";
import { replaceFile } from "../../../config/edit.ts";
import { readText } from "../../../config/paths.ts";
import { loadPreferences } from "../../../config/preferences.ts";
import { CODEBASE_FILE, listedIn, renderMap, withoutExcluded } from "../../../core/codebase.ts";
import { UserError } from "../../../core/stops.ts";
import { plural, unique } from "../../../core/text.ts";
import { Git } from "../../../git/git.ts";
import { requireProject } from "../../../git/project.ts";
import { buildGraph, diffGraphs, edgeLine, type Graph, nodeLine, queryGraph } from "../../../memory/graph.ts";
import { type Context, handler } from "../../command.ts";
import { openNotes } from "./memory.ts";

const CHARS_PER_TOKEN = 4;
const SHOWN_CHANGES = 200;

interface GraphArgs {
  action?: "status" | "build" | "query" | "diff";
  term?: string[];
  budget?: number;
}

export const graph = handler({
  async run({ action = "status", term = [], budget = 4000 }: GraphArgs, { cwd }: Context) {
    const { store } = await openNotes(cwd);
    const milestones = store.milestones.heads().map(({ id }) => store.milestones.get(id));
    const now = buildGraph(milestones, store.memories.all());
    if (action === "query") {
      if (!term.join("").trim()) throw new UserError("Say what to look for: gsd graph query <words>");
      return { found: queryGraph(now, term.join(" ").trim(), budget * CHARS_PER_TOKEN) };
    }
    const path = join(store.db.stateDir, "graph.json");
    if (action === "build") replaceFile(path, JSON.stringify({ builtAt: new Date().toISOString(), ...now }));
    const built: (Graph & { builtAt: string }) | undefined = JSON.parse(readText(path) ?? "null") ?? undefined;
    if (!built && action === "diff")
      throw new UserError("There is nothing to compare with. Run `gsd graph build` first.");
    const change = built && diffGraphs(built, now);
    if (action === "diff") return { change };
    const isStale = change && Object.values(change).some((lines) => lines.length > 0);
    return { status: { nodes: now.nodes.length, edges: now.edges.length, builtAt: built?.builtAt, isStale, path } };
  },
  render({ found, change, status }) {
    if (found) {
      const more = found.leftOut > 0 ? [`${found.leftOut} more are left out. --budget shows more.`] : [];
      return [...found.nodes.map(nodeLine), ...found.edges.map(edgeLine), ...more].join("\n") || "Nothing matches.";
    }
    if (!status) {
      const marked = { "+": change?.added, "~": change?.changed, "-": change?.removed };
      const lines = Object.entries(marked).flatMap(([mark, some = []]) => some.map((line) => `${mark} ${line}`));
      const more = lines.length > SHOWN_CHANGES ? [`${lines.length - SHOWN_CHANGES} more. --json has them all.`] : [];
      return [...lines.slice(0, SHOWN_CHANGES), ...more].join("\n") || "Nothing has changed since the last build.";
    }
    const { nodes, edges, builtAt, isStale, path } = status;
    const since = isStale ? "has changed since: see `gsd graph diff`" : "is the same now";
    const saved = builtAt
      ? `Saved ${new Date(builtAt).toLocaleString("sv")} in ${path}, and ${since}.`
      : "`gsd graph build` saves it.";
    return `${plural(nodes, "node")}, ${plural(edges, "edge")}. ${saved}`;
  },
});

export const codebase = handler({
  async run({ action = "stats" }: { action?: "stats" | "generate" | "update" }, { cwd }: Context) {
    const { root } = requireProject(cwd);
    const { values } = loadPreferences(root);
    const all = await new Git(root).list(["ls-files", "-z", "--cached", "--others", "--exclude-standard"]);
    const paths = withoutExcluded(unique(all).sort(), values["codebase.exclude_patterns"]).filter(
      (path) => !/[\n`]/.test(path) && existsSync(join(root, path)),
    );
    const file = join(root, CODEBASE_FILE);
    if (lstatSync(file, { throwIfNoEntry: false })?.isSymbolicLink()) {
      throw new UserError(`${CODEBASE_FILE} is a link, so it was left as it is. Replace it with a plain file.`);
    }
    const before = readText(file);
    const descriptions = listedIn(before ?? "");
    const limits = { maxFiles: values["codebase.max_files"], collapseThreshold: values["codebase.collapse_threshold"] };
    const map = renderMap(paths, before ?? "", limits);
    const isWritten = action !== "stats" && map !== before;
    if (isWritten) replaceFile(file, map);
    return {
      path: CODEBASE_FILE,
      files: paths.length,
      described: paths.filter((path) => descriptions.get(path)).length,
      state: isWritten ? "written" : before === undefined ? "absent" : map === before ? "current" : "stale",
    };
  },
  render({ path, files, described, state }) {
    const said = {
      written: `Wrote ${path}. Describe a file there with " — text" after its name, and planners will read that.`,
      absent: "There is no map yet: gsd codebase generate",
      stale: `${path} is out of date: gsd codebase update`,
    }[state];
    return `${plural(files, "file")}, ${described} described. ${said ?? `${path} is up to date.`}`;
  },
});
