/** What must not leave the machine. Nothing turns this off. */
import { homedir } from "node:os";
import { gsdHome } from "../config/paths.ts";
import { UserError } from "../core/stops.ts";
import { indent, printable, unique } from "../core/text.ts";
import type { Project } from "../git/project.ts";
import { MASK, type Secrets } from "../guard/secrets.ts";

export const MOST_BYTES = 2 * 2 ** 20;

export interface Scanner {
  project: Pick<Project, "root" | "commonDir">;
  secrets: Secrets;
}

const HOMES = String.raw`(?:/mnt/\w)?/(?:home|Users|Volumes)/[^\s/]|(?:/private)?/var/folders/|[A-Za-z]:[\\/]+Users[\\/]`;
const REST = String.raw`[^\s"'\x60<>|()[\],;]*`;

/** Anyone's home, and this machine's own folders. A path in a web address is not one. */
function localPaths({ project }: Scanner): RegExp {
  const own = [project.root, project.commonDir, gsdHome(), homedir()]
    .filter((folder) => folder.length > 1)
    .map((folder) => `${RegExp.escape(folder)}(?![\\w-])`);
  return new RegExp(`(?:file:///?|(?<![\\w.~/-]))(?:${[...own, HOMES].join("|")})${REST}`, "g");
}

/** Where `text` holds something private. No line repeats it. */
export async function findingsIn(scanner: Scanner, source: string, text: string): Promise<string[]> {
  if (Buffer.byteLength(text) > MOST_BYTES) return [`${source} is larger than the limit of 2 MB`];
  // What a reader would not see must not hide a secret from the rules.
  const shown = text.replace(/\p{Cf}/gu, "");
  const found = [
    ...(await scanner.secrets.find(shown)),
    { index: shown.indexOf(MASK), what: "the mask of a secret" },
    ...shown
      .matchAll(localPaths(scanner))
      .take(20)
      .map(({ index }) => ({ index, what: "a local path" })),
  ].filter(({ index }) => index >= 0);
  const lineOf = (index: number): number => shown.slice(0, index).split("\n").length;
  return unique(found.slice(0, 20).map(({ index, what }) => `${source}:${lineOf(index)} holds ${what}`));
}

const textsOf = (data: unknown, source: string): [string, string][] =>
  typeof data === "object" && data
    ? Object.entries(data).flatMap(([key, value]) => [
        ...textsOf(key, "a name"),
        ...textsOf(value, /^[a-z]+$/.test(key) ? key : source),
      ])
    : [[source, String(data)]];

/** Throws unless every text in `data` may be published. */
export async function requireClean(scanner: Scanner, data: object): Promise<void> {
  const findings: string[] = [];
  for (const [source, text] of textsOf(data, "request")) findings.push(...(await findingsIn(scanner, source, text)));
  if (findings.length > 0) {
    throw new UserError(`Not published:\n${indent(findings.join("\n"))}\nWrite it again without that.`);
  }
}

/** For texts that gsd composes from the store, where a reviewer may have quoted a path. They are scanned all the same. */
export function cleanerOf(scanner: Scanner): (text: string) => string {
  const paths = localPaths(scanner);
  return (text) =>
    scanner.secrets
      .mask(printable(text))
      .replaceAll(MASK, "(secret)")
      .replace(paths, (path) => (/\.\w+(:\d+)*$/.test(path) ? `…/${path.split(/[\\/]/).at(-1)}` : "…"));
}
