import { hash } from "node:crypto";
import { readFileSync, statSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import { readText } from "../config/paths.ts";
import { cutSpec } from "../core/criteria.ts";
import type { Milestone } from "../core/model.ts";
import { ownedRequirements } from "../core/requirements.ts";
import { applySpec, type SpecChange } from "../core/spec-change.ts";
import { UserError } from "../core/stops.ts";
import { listed, printable } from "../core/text.ts";
import { isWithin, realLocation } from "../guard/paths.ts";
import { readRootFile } from "../views/folder.ts";
import { isOnOwnLine, notice, type Run } from "./run.ts";

const MOST_SPEC_BYTES = 256 * 1024;
const MOST_CRITERIA = 2000;
const MOST_LINES = 10_000;
const TOO_DEEP = /^(?:(?:[>*+-]|\d+\.) +|>){100}|^ {200,}[*+-] /m;
const SPLIT = "Split it into several specs.";
/** An editor's save is not one write. */
export const SETTLE_MS = 300;
const REQUIREMENT_FILES = ["PROJECT.md", "REQUIREMENTS.md"];

type SpecSite = Pick<Run, "project" | "store" | "secrets" | "earlier">;

function requireSize(name: string, bytes: number): void {
  if (bytes > MOST_SPEC_BYTES) throw new UserError(`${name} is larger than the limit of 256 kB. ${SPLIT}`);
}

/** The text, if it can be a spec. `name` says where it came from. */
export function checkSpec(name: string, text: string): string {
  requireSize(name, Buffer.byteLength(text));
  if (/[\0\ufffd]/.test(text)) {
    throw new UserError(`${name} is not UTF-8 text. Save it as markdown or plain text in UTF-8.`);
  }
  if (text.trim() === "") throw new UserError(`${name} is empty. Write what you want built, as sentences or a list.`);
  if (text.split("\n").length > MOST_LINES) {
    throw new UserError(`${name} has more lines than the limit of ${MOST_LINES}. ${SPLIT}`);
  }
  if (TOO_DEEP.test(text)) throw new UserError(`${name} nests lists or quotes too deeply. Flatten them.`);
  const clean = printable(text.replace(/^\ufeff/, "").replace(/\r\n?/g, "\n")).trimEnd();
  const { length } = cutSpec(clean).statements;
  if (length === 0) {
    throw new UserError(`${name} has headings but no statements. Write what you want built below them.`);
  }
  if (length > MOST_CRITERIA) {
    throw new UserError(`${name} has ${length} statements, and the limit is ${MOST_CRITERIA}. ${SPLIT}`);
  }
  return clean;
}

export function readSpec(path: string, name = path): string {
  const stat = statSync(path, { throwIfNoEntry: false });
  if (!stat) {
    throw new UserError(
      `There is no file ${name}. Give the path of a spec, or describe the work: gsd auto --context-text "..."`,
    );
  }
  if (stat.isDirectory()) throw new UserError(`${name} is a folder. Give the path of a spec file.`);
  requireSize(name, stat.size);
  return checkSpec(name, readFileSync(path, "utf8"));
}

export function sourceOfFile(root: string, path: string): string {
  const real = realLocation(resolve(path));
  return isWithin(root, real) ? relative(root, real) : real;
}

export const sourceOfText = (text: string): string => `text:${hash("sha256", text).slice(0, 12)}`;

/** The milestone as it is with this spec, which is already redacted, and the requirements that it owns. */
export function withSpec(
  { project, secrets, earlier: delivered }: SpecSite,
  milestone: Milestone,
  spec: string,
): SpecChange {
  const [projectView = "", requirements = ""] = REQUIREMENT_FILES.map((name) => readRootFile(project.root, name));
  const { title, statements } = cutSpec(spec);
  const wanted = [
    ...statements,
    ...ownedRequirements(milestone.id, secrets.mask(projectView), secrets.mask(requirements)),
  ];
  const earlier = delivered.filter(({ source }) => source === milestone.source);
  const named = {
    ...milestone,
    spec,
    idea: undefined,
    title: milestone.slices.length > 0 ? milestone.title : title || milestone.title,
  };
  return applySpec(named, earlier, wanted);
}

/** Takes this spec and the requirements as they are now. Returns what that changed. */
async function adoptSpec(site: SpecSite, id: string, text: string): Promise<string> {
  const { store, secrets } = site;
  const spec = await secrets.redact(text);
  const before = store.milestones.get(id);
  const { milestone: changed, added, removed } = withSpec(site, before, spec);
  if (added.length + removed.length === 0 && spec === before.spec && before.idea === undefined) return "";
  store.milestones.update(id, { event: "spec-read" }, (now) =>
    store.questions.withdrawDropped(now === before ? changed : withSpec(site, now, spec).milestone),
  );
  const parts = [added.length > 0 && `added ${listed(added)}`, removed.length > 0 && `removed ${listed(removed)}`];
  return before.criteria.length > 0 ? parts.filter(Boolean).join("; ") : "";
}

/** Follows the spec's file, and those of the requirements, through a run. */
export class SpecWatch {
  private readonly run: Run;
  private seen: string | undefined;

  constructor(run: Run) {
    this.run = run;
  }

  /** Adopts an edit. False while a file is still being saved. */
  async poll(): Promise<boolean> {
    const { run } = this;
    const { source, kind, idea, delivery } = run.milestone;
    if (kind !== "spec" || delivery) return true;
    const path = resolve(run.project.root, source);
    const others = REQUIREMENT_FILES.flatMap((name) => [name, name.toLowerCase()]);
    const times = [path, ...others.map((name) => join(run.project.root, ".gsd", name))].map(
      (file) => statSync(file, { throwIfNoEntry: false })?.mtimeMs,
    );
    const hasFile = times[0] !== undefined;
    if (String(times) === this.seen || (!hasFile && idea !== undefined)) return true;
    const isSame = !hasFile || (readText(path)?.trimEnd() === run.milestone.spec && idea === undefined);
    const changing = times.slice(isSame ? 1 : 0).filter((time) => time !== undefined);
    if (changing.some((time) => Math.abs(Date.now() - time) < SETTLE_MS)) return false;
    this.seen = String(times);
    // On another branch the file is another version, not an edit.
    if (changing.length === 0 || !(await isOnOwnLine(run))) return true;
    try {
      const changes = await adoptSpec(run, run.id, isSame ? run.milestone.spec : readSpec(path, source));
      if (changes) notice(run, `The ${isSame ? "requirements" : "spec"} changed: ${changes}.`);
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      notice(run, `The edit to the spec is not taken: ${error.message}`);
    }
    return true;
  }
}
