/** The parts from which briefs are made. */

import { statSync } from "node:fs";
import { join, posix } from "node:path";
import { readText } from "../../config/paths.ts";
import type { Preferences } from "../../config/settings/table.ts";
import { withoutExcluded } from "../../core/codebase.ts";
import { excerptOf } from "../../core/excerpt.ts";
import type { Criterion, Milestone } from "../../core/model.ts";
import { assumptionId } from "../../core/plan.ts";
import { clip, fenced, listed, oneLine } from "../../core/text.ts";
import { isEnvFile } from "../../guard/env-files.ts";
import { isWithin, locate } from "../../guard/paths.ts";
import type { Store } from "../../store/store.ts";
import { bullets, prompt } from "../prompts.ts";
import { fitting, memoryPrompt, RECALLED, recalledLines } from "../recall.ts";
import { runtimeOf } from "./runtime.ts";

const EXCERPT_CHARS = 4000;
const EXCERPTED_BYTES = 1 << 20;
const MEMORIES_CHARS = 2500;

export interface Sources {
  store: Store;
  preferences: Preferences;
  milestone: Milestone;
  /** The user's checkout, and the worktree that the unit runs in with the files that git tracks there. */
  root: string;
  cwd: string;
  tracked: string[];
  /** The versions of the installed toolchains. Only planners are told. */
  tools: string;
  /** Keeps a text where the unit can read it, and gives the path. */
  keep(text: string): string;
}

/** Quoted text must not pass for the lines by which a brief names its unit and criteria. */
export const quoted = (text: string): string => text.replace(/^(?=Unit: |[CR]\d+: )/gm, " ");

/** Hands out a brief's room, first come first served, and remembers what did not fit. */
export class Budget {
  private left: number;
  private readonly omitted: string[] = [];

  constructor(chars: number) {
    this.left = chars;
  }

  take(name: string, text: string | undefined, most = this.left): string {
    if (!text) return "";
    if (text.length > Math.min(most, this.left)) {
      this.omit(name);
      return "";
    }
    this.left -= text.length;
    return quoted(text);
  }

  /** As many of `items` as fit in `most` characters. */
  takeSome(name: string, items: string[], most: number): string {
    const shown = fitting(items, Math.min(most, this.left));
    if (shown.length < items.length) this.omit(`${items.length - shown.length} ${name}`);
    return this.take(name, shown.join("\n"));
  }

  omit(name: string): void {
    this.omitted.push(name);
  }

  /** Given `about`, a long file gives only the parts that bear on it. */
  files(cwd: string, paths: string[], mostEach: number, about?: string): string {
    const shown = paths.map((path) => {
      const size = statSync(join(cwd, path), { throwIfNoEntry: false })?.size ?? 0;
      if (about && size > EXCERPT_CHARS && size < EXCERPTED_BYTES && !path.endsWith("AGENTS.md")) {
        const text = excerptOf(readInside(cwd, path) ?? "", about, EXCERPT_CHARS);
        if (!text) this.omit(path);
        return this.take(path, text && `${memoryPrompt("excerpt", { path })}\n${fenced(text)}`);
      }
      if (size > mostEach) this.omit(path);
      const text = size > mostEach ? undefined : readInside(cwd, path);
      return this.take(path, text && `${path}:\n${fenced(text)}`);
    });
    return shown.filter(Boolean).join("\n\n");
  }

  get leftOut(): string {
    return listed(this.omitted, 30);
  }
}

/** `about`, where the preferences ask for excerpts. */
export const ifSmart = ({ context_selection, token_profile }: Preferences, about: string): string | undefined =>
  (context_selection ?? (token_profile === "budget" ? "smart" : "full")) === "smart" ? about : undefined;

/** A text file of the worktree. Links that lead out of it, and files of secrets, read as absent. */
export function readInside(cwd: string, path: string): string | undefined {
  const file = locate(path, cwd);
  const text = isWithin(cwd, file) && !isEnvFile(posix.basename(path)) ? readText(file) : undefined;
  return text?.includes("\0") ? undefined : text;
}

/** Every path if they fit, else the deepest level of folders that does, with counts. */
export function fileTree(tracked: string[], chars: number, excluded: string[] = []): string {
  const paths = withoutExcluded(tracked, excluded);
  for (const depth of paths.length > chars ? [3, 2, 1] : [99, 3, 2, 1]) {
    const groups = Map.groupBy(paths, (path) =>
      path.split("/").length > depth ? `${path.split("/", depth).join("/")}/` : path,
    );
    const tree = [...groups]
      .map(([name, files]) => (name.endsWith("/") ? `${name} (${files.length})` : name))
      .join(", ");
    if (tree.length <= chars || depth === 1) return clip(tree, chars);
  }
  return "";
}

const wording = ({ text, removed, code }: Criterion): string =>
  (removed ? prompt("removed", { text }) : text) + (code ? `\n${quoted(fenced(code))}` : "");

/** Criteria under their headings. With `label`, each is on a line that starts with its id. */
export function criteriaLines(criteria: Criterion[], label = true): string {
  const lines = criteria.map((criterion, position) => {
    const heading =
      criterion.section && criterion.section !== criteria[position - 1]?.section
        ? `[${clip(criterion.section, 300)}]\n`
        : "";
    return `${heading}${label ? `${criterion.id}: ` : "- "}${wording(criterion)}`;
  });
  return lines.join("\n");
}

/** The spec if it is short. Otherwise the brief names where it can be read. */
export function specText({ milestone, keep }: Sources, budget: Budget, most: number): string {
  if (milestone.spec.length <= most) return budget.take("the spec", milestone.spec.trim());
  budget.omit(`the whole spec (${keep(milestone.spec)})`);
  return "";
}

/** What every unit of a milestone is told. */
export function sharedPart(sources: Sources, budget: Budget): string {
  const { store, milestone } = sources;
  const { checks = [], known = {} } = milestone.baseline ?? {};
  const answers = store.questions
    .answered(milestone.id)
    .filter(({ kind }) => kind === "decision" || kind === "discussion");
  const decisions = [
    ...answers.map(({ question, answer }) => `${oneLine(question)} -> ${answer}`),
    ...milestone.guidance,
  ];
  return prompt("briefs/shared", {
    checks: checks.map((check) => `\`${check}\``).join(", "),
    areGreen: !milestone.baseline?.bare && Object.keys(known).length === 0,
    known: bullets(
      Object.entries(known).map(([command, { names }]) => clip(`\`${command}\` ${listed(names, 10)}`, 1000)),
    ),
    decisions: budget.takeSome(
      "older decisions",
      decisions.toReversed().map((text) => `- ${text}`),
      8000,
    ),
    assumptions: budget.takeSome(
      "assumptions",
      milestone.assumptions.map((text, at) => `- ${assumptionId(at)} ${text}`),
      3000,
    ),
    runtime: budget.take("RUNTIME.md", runtimeOf(sources), 7000),
  });
}

export function memoriesAbout({ store }: Sources, budget: Budget, about: string): string {
  const lines = recalledLines(store, about, MEMORIES_CHARS);
  const count = store.memories.count(RECALLED) - lines.length;
  if (count > 0) budget.omit(memoryPrompt("left-out", { count }));
  return budget.take("the memories", lines.join("\n"));
}
