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
import {
  buildGraph,
  diffGraphs,
  edgeLine,
  type Graph,
  nodeLine,
  queryGraph,
  type Reach,
} from "../../../memory/graph.ts";
import { type Shown, showing, shown } from "../../shown.ts";
import { openNotes } from "./memory.ts";

const CHARS_PER_TOKEN = 4;
const SHOWN_CHANGES = 200;
const MAP_STATES = {
  written: `Wrote ${CODEBASE_FILE}. Describe a file there with " — text" after its name, and planners will read that.`,
  absent: "There is no map yet: gsd codebase generate",
  stale: `${CODEBASE_FILE} is out of date: gsd codebase update`,
  current: `${CODEBASE_FILE} is up to date.`,
};

interface GraphArgs extends Omit<Reach, "chars"> {
  action?: "status" | "build" | "query" | "diff";
  term?: string[];
  budget?: number;
  snapshot?: boolean;
}

type Built = Graph & { builtAt: string; earlier?: Graph };

function showQuery(now: Graph, { term, budget = 4000, ...reach }: GraphArgs): Shown {
  const words = term?.join(" ").trim();
  if (!words) throw new UserError("Say what to look for: gsd graph query <words>");
  const found = queryGraph(now, words, { ...reach, chars: budget * CHARS_PER_TOKEN });
  const more = found.leftOut > 0 ? [`${found.leftOut} more are left out. --budget shows more.`] : [];
  const lines = [...found.nodes.map(nodeLine), ...found.edges.map(edgeLine), ...more];
  return shown({ found }, lines.join("\n") || "Nothing matches.");
}

function showDiff(built: Built | null, now: Graph): Shown {
  if (!built) throw new UserError("There is nothing to compare with. Run `gsd graph build` first.");
  const change = diffGraphs(built.earlier ?? built, now);
  const marked = { "+": change.added, "~": change.changed, "-": change.removed };
  const lines = Object.entries(marked).flatMap(([mark, some]) => some.map((line) => `${mark} ${line}`));
  const more = lines.length > SHOWN_CHANGES ? [`${lines.length - SHOWN_CHANGES} more. --json has them all.`] : [];
  const text = [...lines.slice(0, SHOWN_CHANGES), ...more].join("\n");
  return shown({ change }, text || "Nothing has changed since the last build.");
}

export const graph = showing(async (args: GraphArgs, { cwd }) => {
  const { store } = await openNotes(cwd);
  const milestones = store.milestones.heads().map(({ id }) => store.milestones.get(id));
  const now = buildGraph(milestones, store.memories.all());
  if (args.action === "query") return showQuery(now, args);
  const path = join(store.db.stateDir, "graph.json");
  let built: Built | null = JSON.parse(readText(path) ?? "null");
  if (args.action === "diff") return showDiff(built, now);
  if (args.action === "build") {
    const earlier = args.snapshot && built ? { nodes: built.nodes, edges: built.edges } : undefined;
    built = { builtAt: new Date().toISOString(), ...now, earlier };
    replaceFile(path, JSON.stringify(built));
  }
  const isStale = built ? Object.values(diffGraphs(built, now)).flat().length > 0 : undefined;
  const status = { nodes: now.nodes.length, edges: now.edges.length, builtAt: built?.builtAt, isStale, path };
  const since = isStale ? "has changed since: see `gsd graph diff`" : "is the same now";
  const saved = built && `Saved ${new Date(built.builtAt).toLocaleString("sv")} in ${path}, and ${since}.`;
  const size = `${plural(status.nodes, "node")}, ${plural(status.edges, "edge")}.`;
  return shown({ status }, `${size} ${saved ?? "`gsd graph build` saves it."}`);
});

export const codebase = showing(async ({ action = "stats" }: { action?: "stats" | "generate" | "update" }, { cwd }) => {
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
  const described = paths.filter((path) => descriptions.get(path)).length;
  const state = isWritten ? "written" : before === undefined ? "absent" : map === before ? "current" : "stale";
  const text = `${plural(paths.length, "file")}, ${described} described. ${MAP_STATES[state]}`;
  return shown({ path: CODEBASE_FILE, files: paths.length, described, state }, text);
});
