/** What a worker's brief asks about the project's files, without going through all of them for each task. */
import { isCodePath, isTestPath } from "../../core/test-files.ts";
import { fileTree, type Sources } from "./material.ts";

export interface Listing {
  has(path: string): boolean;
  tests: string[];
  tree(chars: number): string;
}

const isTestCode = (path: string): boolean => isTestPath(path) && isCodePath(path);

const indexes = new WeakMap<string[], { paths: Set<string>; tests: string[]; trees: Map<number, string> }>();

/** `tracked` may be from earlier in the run, so what has landed since is added. */
export function listingOf({ tracked, milestone, preferences }: Sources): Listing {
  const index = indexes.get(tracked) ?? {
    paths: new Set(tracked),
    tests: tracked.filter(isTestCode),
    trees: new Map(),
  };
  indexes.set(tracked, index);
  const { paths, tests, trees } = index;
  const landed = milestone.tasks.flatMap(({ status, proof }) => (status === "landed" && proof?.changed) || []);
  const added = new Set(landed.filter((path) => !paths.has(path)));
  return {
    has: (path) => paths.has(path) || added.has(path),
    tests: [...tests, ...[...added].filter(isTestCode)],
    tree(chars) {
      if (!trees.has(chars)) trees.set(chars, fileTree(tracked, chars, preferences["codebase.exclude_patterns"]));
      return trees.get(chars) ?? "";
    },
  };
}
