/** What an interviewer is shown of the project before it asks anything. */
import { globSync } from "node:fs";
import { join } from "node:path";
import { Budget, fileTree } from "../agent/briefs/material.ts";
import { readText } from "../config/paths.ts";
import { CODEBASE_FILE } from "../core/codebase.ts";
import { isManifest, relockCommand } from "../core/manifests.ts";
import { isCodePath, isTestPath } from "../core/test-files.ts";
import { clip, listed, unique } from "../core/text.ts";
import type { Crew } from "../engine/crew.ts";
import { say } from "./prompts.ts";

const BRIEF_CHARS = 40_000;
const MAPS = [CODEBASE_FILE, ".gsd/codebase/*.md", ".planning/codebase/*.md"];
const FILES = { quick: 2, standard: 5, thorough: 10 };

/** The source files that hold most of the topic's words, rare words counting more. */
async function related({ repository }: Crew, topic: string, all: string[]): Promise<string[]> {
  const stems = topic
    .toLowerCase()
    .match(/[\p{L}\p{N}_]{4,}/gu)
    ?.map((word) => word.replace(/(?<=.{4})(ing|ed|es|s)$/, ""));
  const words = unique(stems ?? []).slice(0, 12);
  const scores = new Map<string, number>();
  const search = async (word: string): Promise<void> => {
    const { stdout } = await repository.attempt(["grep", "-z", "-l", "-i", "-I", "-F", "--untracked", "-e", word]);
    const named = all.filter((path) => path.toLowerCase().includes(word));
    const paths = unique([...String(stdout).split("\0"), ...named]).filter(isCodePath);
    for (const path of paths)
      scores.set(path, (scores.get(path) ?? 0) + (path.toLowerCase().includes(word) ? 3 : 1) / Math.sqrt(paths.length));
  };
  await Promise.all(words.map(search));
  return [...scores].sort((a, b) => b[1] - a[1] || a[0].localeCompare(b[0])).map(([path]) => path);
}

export async function scout(crew: Crew, topic: string): Promise<string> {
  const { repository, project, preferences } = crew;
  const budget = new Budget(BRIEF_CHARS);
  const depth = preferences.discuss_depth;
  const paths = await repository.list(["ls-files", "-z", "-c", "-o", "--exclude-standard"]);
  const ranked = preferences.discuss_preparation ? await related(crew, topic, paths) : [];
  // Tests repeat the words of the code that they test, and would crowd it out.
  const code = ranked.filter((path) => !isTestPath(path));
  const tests = ranked.filter(isTestPath);
  const basics = paths.filter(
    (path) => !path.includes("/") && (/^readme/i.test(path) || (isManifest(path) && !relockCommand(path))),
  );
  const notes = ["PROJECT.md", "REQUIREMENTS.md"].map((name) =>
    budget.take(name, clip(readText(join(project.root, ".gsd", name)) ?? "", 8000)),
  );
  return say("talk/scouting", {
    notes: notes.filter(Boolean).join("\n\n"),
    maps: listed(globSync(MAPS, { cwd: project.root }).sort(), 20),
    tree: fileTree(paths, 5000),
    files: budget.files(project.root, unique([...basics, ...code.slice(0, FILES[depth]), ...tests.slice(0, 1)]), 8000),
    hits: [...code.slice(0, 20), ...tests.slice(0, 5)].join(", "),
    depth: preferences.discuss_preparation && depth,
  });
}
