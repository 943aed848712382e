/** Turns a GSD v1 `.planning/` into the markdown of GSD 2, which then opens like any other. A phase becomes a slice. */
import { posix } from "node:path";
import { numbered } from "../../core/ids.ts";
import type { NewMemory } from "../../core/memory.ts";
import { clip, oneLine, printable, unique } from "../../core/text.ts";
import {
  blocks,
  box,
  bullets,
  frontOf,
  milestoneView,
  section,
  sliceView,
  taskView,
  withFront,
} from "../../views/document.ts";
import { byName } from "../../views/folder.ts";
import { cellsOf, linesOf, pointsOf, sectionOf, titleOf } from "../../views/outline.ts";
import { commandIn } from "../command.ts";
import { bodyOf, frontValue, textsOf } from "../front-matter.ts";
import type { Tree } from "../markdown.ts";
import { convertRequirements } from "./requirements.ts";
import { type Phase, phaseNumber, type Release, releasesOf } from "./roadmap.ts";

export interface Conversion {
  /** By their paths in the project. */
  files: Map<string, string>;
  decisions: NewMemory[];
  /** The pending todos, and the phases that were kept for later. */
  backlog: string[];
  /** The files of `.planning/` that are no part of a roadmap, and stay where they are. */
  left: string[];
}

interface Plan {
  title: string;
  isDone: boolean;
  text?: string;
  summary?: string;
}

/** The tags of a plan are not well-formed XML. */
const tagged = (text: string, tag: string): string[] =>
  text
    .split(new RegExp(`<${tag}(?: [^>\\n]*)?>`))
    .slice(1)
    .map((part) => part.split(`</${tag}>`, 1)[0]?.trim() ?? "");

const ENTITIES: Record<string, string> = { amp: "&", lt: "<", gt: ">", quot: '"', apos: "'" };
const unescaped = (text: string): string =>
  text.replace(/&(amp|lt|gt|quot|apos);/g, (entity, name) => ENTITIES[name] ?? entity);

/** A plan is done when it has a summary. The roadmap's boxes only count for plans that have no file. */
function plansOf({ paths, details, isTicked }: Phase, { read }: Tree): Plan[] {
  const own = paths.filter((path) => path.split("/").length === (path.startsWith("phases/") ? 3 : 4));
  const numberOf = (name: string): string =>
    phaseNumber(/\d-(\d+[a-z]?)(?!\d)/i.exec(name)?.[1] ?? /^\d+/.exec(name)?.[0] ?? "1");
  const filed = (kind: string): Map<string, string> =>
    new Map(
      own
        .filter((path) => new RegExp(`[/-]${kind}\\.md$`, "i").test(path))
        .map((path) => [posix.basename(path).replace(/-?\w+\.md$/, ""), path]),
    );
  const [plans, summaries] = [filed("PLAN"), filed("SUMMARY")];
  const listed = new Map<string, Plan>(
    details.flatMap((line) => {
      const [, mark, name, title = ""] =
        /^\s*[-*+] \[(.)\] \**([\w.-]*\d-\d+[a-z]?)(?:-PLAN(?:\.md)?)?\**(?::| *[–—-]+)? *(.*)/i.exec(line) ?? [];
      return name ? [[numberOf(name), { title, isDone: mark !== " " || (plans.size === 0 && isTicked) }] as const] : [];
    }),
  );
  // Where the plans were cleared away, their summaries still show what was done.
  for (const [name, path] of plans.size === 0 ? summaries : []) {
    const title = listed.get(numberOf(name))?.title || `Plan ${name}`;
    if (/\d-\d/.test(name)) listed.set(numberOf(name), { title, isDone: true, summary: read(path) });
  }
  if (plans.size === 0) return [...listed.values()];
  const written = [...plans].map(([name, path]): [string, Plan] => {
    const text = read(path);
    const summary =
      summaries.get(name) ??
      [...summaries].find(([other]) => /\d-\d/.test(other) && numberOf(other) === numberOf(name))?.[1];
    const objective = tagged(text, "objective")[0]?.split(/\n|(?<=\.) /, 1)[0];
    const title = listed.get(numberOf(name))?.title || objective || titleOf(linesOf(bodyOf(text))) || `Plan ${name}`;
    return [numberOf(name), { title, text, isDone: summary !== undefined, summary: summary && read(summary) }];
  });
  // A phase whose plan files all have summaries is finished, whatever else a stale roadmap lists.
  const isFinished = written.every(([, { isDone }]) => isDone) && isTicked;
  const unwritten = [...listed].filter(
    ([number, plan]) => !isFinished && !plan.isDone && written.every(([other]) => other !== number),
  );
  return [...written, ...unwritten].sort(([a], [b]) => byName(a, b)).map(([, plan]) => plan);
}

const headingOf = (id: string, { title }: Plan): string => `${id}: ${clip(oneLine(title), 120)}`;

function taskPlanOf(id: string, plan: Plan, text: string): string {
  const truths = textsOf(Object(frontValue(text, "must_haves")).truths);
  const mustHaves = section("Must-Haves", bullets(truths.length > 0 ? truths : tagged(text, "done")));
  // That block only loads the old tool's own prompts.
  const body = bodyOf(text).replace(/<execution_context>[\s\S]*?<\/execution_context>\s*/, "");
  return frontOf(text) + blocks(`# ${headingOf(id, plan)}`, mustHaves, "## Description", body);
}

/** A plan's lines in its slice's list of tasks. */
function entryOf(plan: Plan, at: number): string {
  const { text = "", isDone } = plan;
  const named = [...textsOf(frontValue(text, "files_modified")), ...tagged(text, "files").join().split(/[,\n]/)];
  const files = unique(named.map((path) => path.trim())).filter((path) => /^[^\s`]+$/.test(path));
  const commands = tagged(text, "verify").map((verify) =>
    commandIn(unescaped(tagged(verify, "automated")[0] ?? verify)),
  );
  const lines = [
    `- ${box(isDone)} **${headingOf(numbered("T", at + 1), plan)}**`,
    files.length > 0 && `Files: ${files.map((path) => `\`${path}\``).join(", ")}`,
    commands.length > 0 && commands.every(Boolean) && `Verify: ${commandIn(unique(commands).join("\n"))}`,
  ];
  return lines.filter(Boolean).join("\n  - ");
}

class Converter {
  readonly files = new Map<string, string>();
  readonly slices = new Map<Phase, { name: string; isDone: boolean }>();
  private readonly tree: Tree;

  constructor(tree: Tree) {
    this.tree = tree;
  }

  add(path: string, content: string | false | undefined): void {
    if (content !== undefined && content !== false) this.files.set(path, content);
  }

  /** Writes a phase's files, and gives its lines in the roadmap. */
  private slice(id: string, release: Release, phase: Phase, at: number): string {
    const sliceId = numbered("S", at + 1);
    const plans = plansOf(phase, this.tree);
    const isDone = release.isShipped || (plans.length > 0 ? plans.every((plan) => plan.isDone) : phase.isTicked);
    const title = oneLine(phase.title) || `Phase ${phase.number}`;
    const goal = oneLine(sectionOf(phase.details, "Goal"));
    this.slices.set(phase, { name: `${id}/${sliceId}`, isDone });
    this.add(
      sliceView(id, sliceId, "PLAN"),
      blocks(
        `# ${sliceId}: ${title}`,
        goal && `**Goal:** ${goal}`,
        section("Must-Haves", bullets(pointsOf(sectionOf(phase.details, "Success Criteria")))),
        "## Tasks",
        plans.map(entryOf).join("\n"),
      ),
    );
    for (const [position, plan] of plans.entries()) {
      const task = numbered("T", position + 1);
      this.add(taskView(id, `${sliceId}/${task}`, "PLAN"), plan.text && taskPlanOf(task, plan, plan.text));
      this.add(taskView(id, `${sliceId}/${task}`, "SUMMARY"), plan.summary);
    }
    const textOf = (kind: string): string[] =>
      phase.paths.filter((path) => new RegExp(`[/-]${kind}\\.md$`).test(path)).map(this.tree.read);
    const context = [phase.details.join("\n").trim(), ...textOf("CONTEXT"), ...textOf("\\.continue-here")];
    this.add(sliceView(id, sliceId, "CONTEXT"), blocks(`# Phase ${phase.number}: ${title}`, ...context));
    for (const kind of ["RESEARCH", "UAT", "VERIFICATION", "VALIDATION", "UI-SPEC", "DISCUSSION-LOG"]) {
      this.add(sliceView(id, sliceId, kind), textOf(kind).join("\n") || undefined);
    }
    const stated = sectionOf(phase.details, "Depends on").replace(/\(.*?\)/g, "");
    const needs = (stated.match(/\d+(?:\.\d+)?/g) ?? []).map(phaseNumber);
    const depends = release.phases.flatMap(({ number }, other) =>
      other < at && needs.includes(number) ? numbered("S", other + 1) : [],
    );
    return `- ${box(isDone)} **${sliceId}: ${title}** \`depends:[${depends}]\`${goal && `\n  > After this: ${goal}`}`;
  }

  milestone(id: string, release: Release, projectName: string, previous: string | undefined): void {
    const title = [release.version, release.title || projectName].filter(Boolean).join(" ");
    const slices = release.phases.map((phase, at) => this.slice(id, release, phase, at));
    const front = { migrated_from: release.version || "v1", depends_on: previous ? [previous] : [] };
    const heading = `# ${id}: ${title}`;
    this.add(milestoneView(id, "CONTEXT"), withFront(front, blocks(heading)));
    if (slices.length > 0) this.add(milestoneView(id, "ROADMAP"), blocks(heading, "## Slices", slices.join("\n")));
    else if (release.isShipped) this.add(milestoneView(id, "SUMMARY"), withFront({ id }, blocks(heading)));
  }
}

function decisionsIn(project: string): NewMemory[] {
  const rows = sectionOf(linesOf(project), "Key Decisions")
    .split("\n")
    .filter((line) => line.startsWith("|"));
  return rows
    .slice(2)
    .map(cellsOf)
    .flatMap(([text = "", why = "", notes = ""]) =>
      text ? [{ kind: "decision" as const, text, details: { why, when: "GSD v1", notes } }] : [],
    );
}

/** `idFor` gives each milestone its id, or none if it was migrated before. */
export function convertPlanning(source: Tree, idFor: (version: string) => string | undefined): Conversion {
  const used = new Set<string>();
  const read = (path: string): string => {
    used.add(path);
    return printable(source.read(path));
  };
  const tree = { paths: source.paths, read };
  const project = read("PROJECT.md") || read("BRIEF.md");
  const converter = new Converter(tree);
  let previous: string | undefined;
  const { releases, later } = releasesOf(tree);
  for (const release of releases) {
    const id = idFor(release.version || "v1");
    if (id) converter.milestone(id, release, titleOf(linesOf(project)), previous);
    previous = id;
  }
  const slices = [...converter.slices].reverse();
  const ownerOf = (id: string, number: string | undefined): (typeof slices)[number][1] | undefined =>
    (slices.find(([{ details }]) =>
      sectionOf(details, "Requirements")
        .split(/[^\w-]+/)
        .includes(id),
    ) ?? slices.find(([phase]) => number && phase.number === phaseNumber(number)))?.[1];
  const archived = tree.paths.filter((path) => /^milestones\/[^/]*-REQUIREMENTS\.md$/.test(path));
  converter.add(".gsd/PROJECT.md", project || undefined);
  converter.add(".gsd/REQUIREMENTS.md", convertRequirements(["REQUIREMENTS.md", ...archived].map(read), ownerOf));
  for (const path of tree.paths) if (/^research\/[^/]*\.md$/.test(path)) converter.add(`.gsd/${path}`, read(path));
  const backlog = tree.paths
    .filter((path) => /^todos\/pending\/.*\.md$/.test(path))
    .map(read)
    .map((todo) => [...textsOf(frontValue(todo, "title")), bodyOf(todo)].join("\n\n").trim());
  backlog.push(...later.map(({ title, details }) => [title, ...details].join("\n").trim()));
  const config = read("config.json");
  const preferences = {
    ...(/"commit_docs": *false/.test(config) && { git: { commit_plans: false } }),
    ...(/"parallelization": *(\{\s*"enabled": *)?false/.test(config) && { reactive_execution: { enabled: false } }),
  };
  converter.add(".gsd/PREFERENCES.md", Object.keys(preferences).length > 0 && withFront(preferences, ""));
  return {
    files: converter.files,
    backlog,
    decisions: decisionsIn(project),
    left: tree.paths.filter((path) => !used.has(path)),
  };
}
