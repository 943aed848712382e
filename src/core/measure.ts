/** What code can tell a reviewer about a diff. */
import { posix } from "node:path";
import { isManifest } from "./manifests.ts";
import type { Task } from "./model.ts";
import { census, isCodePath, isTestPath } from "./test-files.ts";
import { clip } from "./text.ts";

export interface AddedLines {
  path: string;
  lines: { number: number; text: string }[];
}

const STUB = /\b(TODO|FIXME|XXX|HACK)\b|not (yet )?implemented|NotImplementedError|\b(todo|unimplemented)!\(/;
const SILENCED = /@ts-(ignore|nocheck)|eslint-disable|biome-ignore|# ?(noqa|type: ignore)|\/\/ ?nolint|#!?\[allow\(/;

function smellOf(line: string): string | undefined {
  if (census(line).skips > 0) return "Skipped test";
  if (STUB.test(line)) return "Stub or TODO";
  return SILENCED.test(line) ? "Silenced warning" : undefined;
}

export function measureDiff(added: AddedLines[], tasks: Task[]): string[] {
  const planned = new Set(
    tasks.flatMap(({ files }) => files.flatMap((file) => [file.replace(/\/$/, ""), posix.dirname(file)])),
  );
  const isNearPlan = (path: string): boolean => planned.has(path) || planned.has(posix.dirname(path));
  return added.flatMap(({ path, lines }) => {
    const isStray = planned.size > 0 && !isNearPlan(path) && !isManifest(path) && !isTestPath(path);
    const found = (isCodePath(path) ? lines : []).flatMap(({ number, text }) => {
      const line = text.slice(0, 500);
      const kind = smellOf(line);
      return kind ? [`${kind} at ${path}:${number}: ${clip(line.trim(), 120)}`] : [];
    });
    return isStray ? [`Far outside the plan: ${path}`, ...found] : found;
  });
}

/** The must-haves that are not met. `read` gives a file of the task's tree. */
export function missingMustHaves(
  task: Task,
  read: (path: string) => string | undefined,
): { path: string; problem: string }[] {
  const artifacts = task.artifacts.flatMap((path) => {
    const lines = read(path)
      ?.split("\n")
      .filter((line) => line.trim() !== "");
    if (!lines) return [{ path, problem: `${path} does not exist` }];
    const isStub = lines.length === 0 || (lines.length <= 5 && lines.some((line) => STUB.test(line)));
    return isStub ? [{ path, problem: `${path} is empty or a stub` }] : [];
  });
  const links = task.links
    .filter(({ from, uses }) => !read(from)?.includes(uses))
    .map(({ from, uses }) => ({ path: from, problem: `${from} does not use "${uses}"` }));
  return [...artifacts, ...links];
}
