/** Works out the milestones and phases of a GSD v1 `.planning/` from its roadmaps, its archive and its folders. */
import { slug, unique } from "../../core/text.ts";
import { byName } from "../../views/folder.ts";
import { cellsOf, inCode, linesOf } from "../../views/outline.ts";
import { frontValue, textsOf } from "../front-matter.ts";
import type { Tree } from "../markdown.ts";

export interface Phase {
  /** `7` or `7.1`. */
  number: string;
  version: string | undefined;
  title: string;
  /** What a roadmap says of it. Summaries are trusted first. */
  isTicked: boolean;
  /** The lines under its heading. */
  details: string[];
  paths: string[];
}

export interface Release {
  version: string;
  title: string;
  isShipped: boolean;
  phases: Phase[];
}

const VERSION = /\bv\d+(?:\.\d+)*\b/i;
const PHASE =
  /^(?:(#{2,5}) +|\s*[-*+] +(?:\[(.)\] *)?)[^\p{L}\d]*Phase +(?:[A-Z]+-)?(\d+[A-Z]?(?:\.\d+)*)\** *(?::|[–—-]+ |$)\** *(.*)$/iu;
const FOLDER = /^(?:milestones\/(v[\d.]+)-phases|phases)\/(?:[A-Z][A-Z0-9]*-)?(\d+[A-Z]?(?:\.\d+)*)(?:-([^/]*))?\//;

export const phaseNumber = (text: string): string => text.replace(/(?<!\d)0+(?=\d)/g, "").toUpperCase();
const tidyTitle = (text: string): string =>
  text
    .replace(/\*\*.*| \((?:\d+\/\d+|INSERTED|in progress|planned|shipped|phases?\b).*| +(?:--?|[–—]) +.*/i, "")
    .trim();

class Survey {
  readonly phases: Phase[] = [];
  readonly releases = new Map<string, Omit<Release, "phases"> & { range?: number[] }>();

  /** A line that names a version. One that only mentions it, with no mark and no phases, does not make it a milestone. */
  release(line: string, isSure: boolean): string | undefined {
    const version = VERSION.exec(line.slice(0, 60))?.[0].toLowerCase();
    if (!version) return undefined;
    const range = /\bPhases? +(\d+(?:\.\d+)?)(?: *(?:--?|[–—]|to) *(\d+(?:\.\d+)?))?/i.exec(line);
    const known = this.releases.get(version);
    if (!known && !isSure && !range && !/[✅🚧📋🔄]/u.test(line)) return undefined;
    this.releases.set(version, {
      version,
      title:
        known?.title || tidyTitle(line.slice(line.search(VERSION) + version.length).replace(/^:|<\/summary>/g, "")),
      isShipped: known?.isShipped || /✅|\bshipped\b/i.test(line),
      range: known?.range ?? (range ? [Number(range[1]), Number(range[2] ?? range[1])] : undefined),
    });
    return version;
  }

  /** New phases are often written below a shipped milestone with no heading of their own. */
  private unlessPast(version: string | undefined, number: string): string | undefined {
    const { isShipped, range: [, last = Number.POSITIVE_INFINITY] = [] } = this.releases.get(version ?? "") ?? {};
    return isShipped && Number.parseInt(number, 10) > last ? undefined : version;
  }

  /** Numbers may start again in each milestone, so a phase with no version is told from its namesakes by its title. */
  phase(number: string, version: string | undefined, title: string, isLoose = false): Phase {
    const namesakes = this.phases.filter((phase) => phase.number === number);
    const [key, isAlike] = [
      slug(title),
      (other: string): boolean => slug(other).startsWith(key) || key.startsWith(slug(other)),
    ];
    const isArchived = ({ paths }: Phase): boolean => paths.some((path) => path.startsWith("milestones/"));
    const free = namesakes.filter((other) => !(isLoose && isArchived(other)));
    const found = version
      ? namesakes.find((other) => other.version === version || (!other.version && isAlike(other.title)))
      : (free.findLast((other) => isAlike(other.title)) ??
        free.findLast((other) => isLoose || !title || !this.releases.get(other.version ?? "")?.isShipped));
    const phase = found ?? { number, version, title, isTicked: false, details: [], paths: [] };
    if (!found) this.phases.push(phase);
    phase.version ??= version;
    return phase;
  }

  roadmap(text: string, archived?: string): void {
    const lines = linesOf(text);
    const code = inCode(lines);
    let context: { version?: string; depth: number } = { depth: 0 };
    let open: { phase: Phase; depth: number } | undefined;
    for (const [at, line] of lines.entries()) {
      const [, hashes, box, number, rest = ""] = (!code[at] && PHASE.exec(line)) || [];
      const depth = code[at] ? 0 : (/^#+(?= )/.exec(line)?.[0].length ?? 0);
      if (number && (hashes || box !== undefined)) {
        const phase = this.phase(
          phaseNumber(number),
          archived ?? this.unlessPast(context.version, number),
          tidyTitle(rest),
        );
        phase.isTicked ||= /x/i.test(box ?? "") || (depth > 0 && /✅|\(complete/i.test(line));
        if (hashes) phase.details = [];
        open = hashes ? { phase, depth } : undefined;
        continue;
      }
      const isDetails = /^\s*<\/?(details|summary)/.test(line);
      if (isDetails || (depth > 0 && depth <= (open?.depth ?? 0))) open = undefined;
      if (open) open.phase.details.push(line);
      else if (archived) continue;
      else if (isDetails || depth > 1) {
        const version =
          this.release(line, false) ?? this.release(line, /^[^\p{L}]*(<summary>|milestone|v\d)/iu.test(line));
        if (version || isDetails || depth <= context.depth) context = { version, depth: depth || 2 };
      } else if (/^\s*[-*] [^\p{L}]*(x\] )?\**v\d/iu.test(line)) this.release(line, false);
      else if (line.startsWith("|")) this.row(cellsOf(line));
    }
  }

  /** A row of the progress table. */
  private row([first = "", ...cells]: string[]): void {
    const [, number, title = ""] = /^(?:Phase )?(\d+(?:\.\d+)?)[.:]? +(.*)/.exec(first) ?? [];
    if (!number || !cells.some((cell) => /^[\d?]+\/|complete|not started|progress/i.test(cell))) return;
    const version = cells.find((cell) => /^v\d[\d.]*$/i.test(cell));
    const [only, twin] = this.phases.filter((phase) => phase.number === phaseNumber(number));
    const phase =
      only && !twin && !version ? only : this.phase(phaseNumber(number), version && this.release(version, true), title);
    phase.isTicked ||= cells.some((cell) => /^\W*(complete|done)/i.test(cell));
  }
}

/** The milestones, oldest first, and the phases that v1 numbers from 999 to keep them for later. */
export function releasesOf({ paths, read }: Tree): { releases: Release[]; later: Phase[] } {
  const survey = new Survey();
  for (const path of paths.filter((candidate) => /^milestones\/v[\d.]+-ROADMAP\.md$/i.test(candidate))) {
    const version = VERSION.exec(path)?.[0].toLowerCase() ?? "";
    const name = /^# .*?\bv[\d.]+:? *(.*)/m.exec(read(path))?.[1] ?? "";
    survey.release(
      `${version} ${name} (shipped) Phases ${/^\*\*Phases:\*\* *(\d.*)/m.exec(read(path))?.[1] ?? ""}`,
      true,
    );
    // Some archives are a copy of the whole roadmap, earlier milestones included.
    survey.roadmap(read(path), /<summary>/.test(read(path)) ? undefined : version);
    for (const phase of survey.phases) phase.version ??= version;
  }
  survey.roadmap(read("ROADMAP.md"));
  for (const path of paths) {
    const [, version, number, name = ""] = FOLDER.exec(path) ?? [];
    if (version) survey.release(`${version} (shipped)`, true);
    if (number) survey.phase(phaseNumber(number), version, name.replaceAll("-", " "), true).paths.push(path);
  }

  const named = [...survey.releases.values()].sort((a, b) => byName(a.version, b.version));
  const stated = VERSION.exec(textsOf(frontValue(read("STATE.md"), "milestone")).join())?.[0];
  const underWay =
    named.find(({ version, isShipped }) => version === stated && !isShipped) ??
    named.find(({ isShipped }) => !isShipped);
  const current = underWay?.version ?? (stated && !survey.releases.has(stated) ? stated : "");
  const later = survey.phases.filter(({ number }) => number.startsWith("999."));
  const phases = survey.phases.filter((phase) => !later.includes(phase));
  for (const phase of phases) {
    const whole = Number.parseInt(phase.number, 10);
    const holding = named.findLast(
      ({ range: [first = 1, last = 0] = [] }) => whole >= Math.floor(first) && whole <= last,
    );
    phase.version ??= holding?.version ?? current;
  }
  const releases = unique([...named, ...phases].map(({ version }) => version ?? "")).map((version) => ({
    ...(survey.releases.get(version) ?? { version, title: "", isShipped: false }),
    phases: phases.filter((phase) => phase.version === version).sort((a, b) => byName(a.number, b.number)),
  }));
  return { releases, later };
}
