/** A run's own files: its plans and reports. Each step works on a copy, and what passes goes to the run's folder. */
import { isUtf8 } from "node:buffer";
import { hash } from "node:crypto";
import { lstatSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname, join, posix, relative, sep } from "node:path";
import { stringify } from "yaml";
import { UserError } from "../../core/stops.ts";
import { slug } from "../../core/text.ts";
import { isWithin, realLocation } from "../../guard/paths.ts";
import type { Secrets } from "../../guard/secrets.ts";
import { fill } from "../definition/params.ts";
import { type FlowRun, isOver, type StepRun } from "../state.ts";

/** Where a step finds them, in its worktree. */
export const RUN_DIR = ".gsd-run";
export const MOST_FILES = 500;
export const MOST_BYTES = 50 * 2 ** 20;

export type Files = Map<string, Buffer>;
export type Given = NonNullable<StepRun["place"]>["given"];

const RENDERS = ["DEFINITION.yaml", "GRAPH.yaml", "PARAMS.json", "STATE.json"];
const hashOf = (content: Buffer): string => hash("sha256", content).slice(0, 16);

/** The plain files in a folder. Links are not followed, and hidden files and dependencies are left out. */
export function pathsIn(folder: string, inside = ""): string[] {
  if (!lstatSync(join(folder, inside), { throwIfNoEntry: false })?.isDirectory()) return [];
  return readdirSync(join(folder, inside), { withFileTypes: true }).flatMap((entry) => {
    const path = posix.join(inside, entry.name);
    if (entry.name.startsWith(".") || entry.name === "node_modules" || RENDERS.includes(path)) return [];
    return entry.isFile() ? path : pathsIn(folder, path);
  });
}

export const bytesIn = (folder: string): number =>
  pathsIn(folder).reduce((sum, path) => sum + statSync(join(folder, path)).size, 0);

export const readFiles = (folder: string): Files =>
  new Map(pathsIn(folder).map((path) => [path, readFileSync(join(folder, path))]));

export function put(file: string, content: string | Buffer): void {
  mkdirSync(dirname(file), { recursive: true });
  rmSync(`${file}.part`, { force: true });
  writeFileSync(`${file}.part`, content);
  renameSync(`${file}.part`, file);
}

/** A place in the user's checkout. A link that was committed there must not lead the run's files elsewhere. */
export function inCheckout(root: string, path: string): string {
  const place = realLocation(join(root, path));
  const isInside = [root, join(root, ".gsd")].some((folder) => isWithin(realLocation(folder), place));
  if (isInside && !relative(realLocation(root), place).toLowerCase().split(sep).includes(".git")) return place;
  throw new UserError(`${path} leads out of the project's own files, so a workflow cannot write there.`);
}

export function hide(folder: string): void {
  if (!lstatSync(folder, { throwIfNoEntry: false })?.isDirectory()) rmSync(folder, { force: true });
  put(join(folder, ".gitignore"), "*\n");
}

/** Makes `folder` hold these files, out of git's sight. */
export function lay(folder: string, files: Files): Given {
  rmSync(folder, { recursive: true, force: true });
  hide(folder);
  for (const [path, content] of files) put(join(folder, path), content);
  return Object.fromEntries(
    [...files].map(([path, content]) => [path, { size: content.length, hash: hashOf(content) }]),
  );
}

export const isChanged = (given: Given, path: string, content: Buffer): boolean =>
  given[path]?.hash !== hashOf(content);

/**
 * Takes what a step wrote into the run's folder. Where another step or the user has changed a text since the step got
 * it, the step's part is added at its end, so nobody's is lost. It is safe to repeat.
 */
export async function publish(folder: string, made: Files, given: Given, secrets: Secrets): Promise<void> {
  const clean = async (bytes: Buffer): Promise<string | Buffer> =>
    isUtf8(bytes) ? secrets.redact(bytes.toString()) : bytes;
  const current = readFiles(folder);
  for (const [path, content] of made) {
    if (!isChanged(given, path, content)) continue;
    const theirs = current.get(path);
    if (!theirs || !isChanged(given, path, theirs) || !isUtf8(content)) put(join(folder, path), await clean(content));
    else {
      const size = given[path]?.size ?? 0;
      const part = String(
        await clean(isChanged(given, path, content.subarray(0, size)) ? content : content.subarray(size)),
      );
      if (!theirs.includes(part)) put(join(folder, path), String(theirs).replace(/(?<=[^\n])$/, "\n") + part);
    }
  }
}

/** The folder that `keep` names, from the top of the checkout. An argument becomes one plain name in it. */
export const keptFolder = ({ workflow, values }: Pick<FlowRun, "workflow" | "values">): string | undefined =>
  workflow.keep &&
  fill(workflow.keep, Object.fromEntries(Object.entries(values).map(([name, value]) => [name, slug(value)])));

/** Copies the run's files to the folder that `keep` names. What they replace is saved with the run. */
export function keep(root: string, flow: FlowRun): void {
  const [folder, kept] = [inCheckout(root, flow.folder), keptFolder(flow)];
  if (!kept) return;
  for (const [path, content] of readFiles(folder)) {
    if (path.startsWith("inputs/")) continue;
    const file = inCheckout(root, join(kept, path));
    const old = lstatSync(file, { throwIfNoEntry: false }) && readFileSync(file);
    if (old?.equals(content)) continue;
    if (old) put(join(folder, ".replaced", path), old);
    put(file, content);
  }
}

/** Writes the run's state as GSD 2's tools expect to find it. It is never read back. */
export function render(root: string, flow: FlowRun): void {
  const { workflow, steps, values, folder } = flow;
  const write = (name: string, text: string): void => put(join(inCheckout(root, folder), name), text);
  const json = (value: object): string => `${JSON.stringify(value, null, 2)}\n`;
  if (!workflow.artifact_dir) write(".gitignore", "*\n");
  if (workflow.mode === "yaml-step") {
    write("DEFINITION.yaml", stringify(workflow));
    write("PARAMS.json", json(values));
    write("GRAPH.yaml", stringify({ steps: steps.map(({ id, status, item }) => ({ id, status, item: item?.[0] })) }));
  } else if (workflow.mode === "markdown-phase") {
    const statusOf = (step: StepRun): string =>
      isOver(step) ? "completed" : step.status === "pending" ? "pending" : "active";
    const now = new Date().toISOString();
    const state = {
      template: workflow.name,
      templateName: workflow.name,
      description: Object.values(flow.given).join(" "),
      branch: flow.target ?? "",
      artifactDir: folder,
      currentPhase: steps.filter(isOver).length,
      phases: steps.map((step, index) => ({ name: step.id, index, status: statusOf(step) })),
      startedAt: new Date(flow.startedAt).toISOString(),
      updatedAt: now,
      completedAt: steps.every(isOver) ? now : undefined,
    };
    write("STATE.json", json(state));
  }
}
