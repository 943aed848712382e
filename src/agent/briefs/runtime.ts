import { existsSync } from "node:fs";
import { join, posix } from "node:path";
import { clip } from "../../core/text.ts";
import { readRootFile } from "../../views/folder.ts";
import { filesPrompt } from "../files-prompts.ts";
import { readInside, type Sources } from "./material.ts";

const ENTRIES = ["runtime.mjs", "runtime.js", "runtime.ts", "runtime.sh"];
const NOTES_CHARS = 2500;

/** How to run the project: `.gsd/RUNTIME.md`, and the folder of scripts that `runtime.contract` names. */
export function runtimeOf({ root, cwd, preferences }: Sources): string {
  const path = posix.normalize(preferences["runtime.contract.path"]).replace(/\/$/, "");
  const notes = ["AGENT.md", "README.md"].flatMap((name) => readInside(cwd, `${path}/${name}`) ?? []).join("\n\n");
  const given = preferences["runtime.contract.entry"];
  const entry = (given ? [given] : ENTRIES)
    .map((name) => `${path}/${name}`)
    .find((file) => existsSync(join(cwd, file)));
  const contract = (notes || entry) && filesPrompt("runtime-contract", { path, entry });
  return [readRootFile(root, "RUNTIME.md")?.trim(), contract, clip(notes.trim(), NOTES_CHARS)]
    .filter(Boolean)
    .join("\n\n");
}
