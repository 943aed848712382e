/** `.gsd/CODEBASE.md`: the project's files by folder, with the descriptions that people have added. */
import { posix } from "node:path";

export const CODEBASE_FILE = ".gsd/CODEBASE.md";

const FILE_LINE = /^[-*+] `([^`]+)`\s*(?:(?:—|–|--?|:)\s*)?(.*)/;

/** The paths less gsd's own and those that match a pattern: a folder, a file's name, or a glob. */
export function withoutExcluded(paths: string[], patterns: string[]): string[] {
  const tests = ["/.gsd/", ...patterns].map((pattern) => {
    const body = pattern.replace(/^\.?\/|\/$/g, "").replace(/\*\*\/?|[*?]|[.+^${}()|[\]\\]/g, (part) => {
      if (part.startsWith("**")) return part.endsWith("/") ? "(.*/)?" : ".*";
      return { "*": "[^/]*", "?": "[^/]" }[part] ?? `\\${part}`;
    });
    return new RegExp(`${/\/./.test(pattern) ? "^" : "(^|/)"}${body}(/|$)`);
  });
  return paths.filter((path) => !tests.some((test) => test.test(path)));
}

/** Each listed path, with its description or "". */
export const listedIn = (map: string): Map<string, string> =>
  new Map(
    map.split("\n").flatMap((line) => {
      const [, path, description = ""] = FILE_LINE.exec(line) ?? [];
      return path ? [[path, description.trim()] as const] : [];
    }),
  );

export interface MapLimits {
  maxFiles: number;
  collapseThreshold: number;
}

/** The lines of a map that are written afresh each time, ours and GSD 2's. */
const GENERATED =
  /^(# Codebase Map|(Generated: .* \| )?Files: \d+ \|.*|<!-- gsd:.*|### (.*\/|Moved, deleted or excluded)|- \*\(\d+ files.*|\d+ files in deeper folders.*|Note: Truncated.*|-->)\s*$/;

/**
 * Shallow folders get the room first. Nothing that a person wrote in the map `before` is lost: a described file is
 * always listed, and other text moves to the end.
 */
export function renderMap(paths: string[], before: string, limits: MapLimits): string {
  const descriptions = listedIn(before);
  const [listing = "", ...kept] = before.split(/^## Notes\n/m);
  const strays = listing.split("\n").filter((one) => one.trim() && !GENERATED.test(one) && !FILE_LINE.test(one));
  const notes = [kept.join("\n").trim(), strays.join("\n")].filter(Boolean);
  const isDescribed = (path: string): boolean => Boolean(descriptions.get(path));
  const line = (path: string): string => `- \`${path}\`${isDescribed(path) ? ` — ${descriptions.get(path)}` : ""}`;
  const depth = (folder: string): number => (folder === "." ? 0 : folder.split("/").length);
  const folders = [...Map.groupBy(paths, (path) => posix.dirname(path))].sort(([a], [b]) => depth(a) - depth(b));
  let [room, leftOut] = [limits.maxFiles, 0];
  const sections = folders.flatMap(([folder, files]) => {
    const isWhole = files.length <= Math.min(limits.collapseThreshold, room);
    const shown = isWhole ? files : files.filter(isDescribed);
    const rest = Map.groupBy(
      files.filter((path) => !isWhole && !isDescribed(path)),
      (path) => posix.extname(path) || "other",
    );
    if (room <= 0 && shown.length === 0) {
      leftOut += files.length;
      return [];
    }
    room -= isWhole ? files.length : 1;
    const counts = [...rest].map(([extension, some]) => `${some.length} ${extension}`).join(", ");
    const lines = [...shown.map(line), ...(counts ? [`- *(${files.length - shown.length} files: ${counts})*`] : [])];
    return [`### ${folder === "." ? "(root)" : folder}/\n${lines.join("\n")}`];
  });
  const present = new Set(paths);
  const orphans = [...descriptions.keys()].filter((path) => isDescribed(path) && !present.has(path));
  return `${[
    "# Codebase Map",
    `Files: ${paths.length} | Described: ${paths.filter(isDescribed).length}/${paths.length}`,
    ...sections.sort(),
    ...(leftOut > 0 ? [`${leftOut} files in deeper folders are left out (codebase.max_files).`] : []),
    ...(orphans.length > 0 ? [`### Moved, deleted or excluded\n${orphans.map(line).join("\n")}`] : []),
    ...(notes.length > 0 ? ["## Notes", ...notes] : []),
  ].join("\n\n")}\n`;
}
