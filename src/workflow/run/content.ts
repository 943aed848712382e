/** What the engine asks of the files that a step wrote. */
import { join } from "node:path";
import { readInside } from "../../agent/briefs/material.ts";
import { megabytes, unique } from "../../core/text.ts";
import { definitionOf, type FlowRun, type StepRun } from "../state.ts";
import { bytesIn, type Files, type Given, isChanged, MOST_BYTES, MOST_FILES, pathsIn, RUN_DIR } from "./files.ts";
import { matchesOf, producedBy } from "./flow.ts";

const PLACE = /`([^`\s:]*[./][^`\s:]*|[A-Z]\w+file):(\d+)(?:[-–](\d+))?(?::\d+)?`/g;
const HOST = /^[\d.]+$|^\/\//;

/** `lines` gives a file's length, or undefined where there is no such file. */
export function citationProblems(report: string, lines: (path: string) => number | undefined): string[] {
  const prose = report.replace(/^(```|~~~)[\s\S]*?^\1/gm, "");
  const placesIn = (text: string) => [...text.matchAll(PLACE)].filter(([, path = ""]) => !HOST.test(path));
  const wrong = placesIn(prose).flatMap(([place, path = "", first, last = first]) => {
    const count = lines(path);
    if (count === undefined) return `${place} names no file of the project`;
    return Number(first) < 1 || Math.max(Number(first), Number(last)) > count
      ? `${place}: that file has ${count} lines`
      : [];
  });
  const findings = prose.split(/^(?=#{1,3} )/m).filter((section) => section.startsWith("### "));
  const bare = findings.filter((finding) => placesIn(finding).length === 0);
  return [...unique(wrong), ...bare.map((finding) => `"${finding.split("\n", 1)[0]}" cites no \`path:line\``)];
}

/** Whether the folder is too large to be read at all. */
export const excessIn = (cwd: string): string[] =>
  pathsIn(join(cwd, RUN_DIR)).length > MOST_FILES || bytesIn(join(cwd, RUN_DIR)) > MOST_BYTES
    ? [`${RUN_DIR}/ may hold at most ${MOST_FILES} files and ${megabytes(MOST_BYTES)}. Delete what is not a result`]
    : [];

/** The step's files that are just as it got them. One kept from an earlier run passes every other check. */
export const untouched = (flow: FlowRun, step: StepRun, files: Files, given: Given): string[] =>
  producedBy(flow, step).filter((path) => !isChanged(given, path, files.get(path) ?? Buffer.alloc(0)));

export function contentProblems(flow: FlowRun, step: StepRun, files: Files, cwd: string): string[] {
  const { sections = [], cites, verify } = definitionOf(flow, step);
  const { minSize = 0, pattern = "" } = verify?.policy === "content-heuristic" ? verify : {};
  const lines = (path: string): number | undefined => readInside(cwd, path)?.replace(/\n$/, "").split("\n").length;
  return producedBy(flow, step).flatMap((path, at) => {
    const name = `${RUN_DIR}/${path}`;
    if (path.endsWith("/")) return [...files.keys()].some((file) => file.startsWith(path)) ? [] : `${name} is empty`;
    const text = files.get(path)?.toString().replaceAll("\r\n", "\n") ?? "";
    if (!text.trim()) return `${name} is missing or empty`;
    const headings = (text.match(/^#+ .*/gm) ?? []).join("\n").toLowerCase();
    const missing = at === 0 ? sections.filter((section) => !headings.includes(section.toLowerCase())) : [];
    return [
      ...(Buffer.byteLength(text) < minSize ? [`${name} has fewer than ${minSize} bytes`] : []),
      ...(pattern && matchesOf(pattern, text).length === 0 ? [`${name} does not match ${pattern}`] : []),
      ...missing.map((section) => `${name} has no heading "${section}"`),
      ...(cites ? citationProblems(text, lines).map((problem) => `${name}: ${problem}`) : []),
    ];
  });
}
