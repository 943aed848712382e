import { basename, resolve } from "node:path";
import Type from "typebox";
import { clip } from "../core/text.ts";
import { Git } from "../git/git.ts";
import { isEnvFile } from "../guard/env-files.ts";
import { isWithin } from "../guard/paths.ts";
import { prompt } from "./prompts.ts";
import type { ExtraTool } from "./runner.ts";

const OUTPUT_CHARS = 12_000;
const schema = Type.Object({ pattern: Type.Optional(Type.String()), glob: Type.Optional(Type.String()) });

/** What a session that may only look has in place of a shell. */
export const searchTool = (cwd: string): ExtraTool<typeof schema> => ({
  name: "search",
  description: prompt("tool-search"),
  schema,
  async run({ pattern, glob = "." }) {
    if (!isWithin(cwd, resolve(cwd, glob))) return prompt("outside-worktree", { path: glob, instead: false });
    const git = new Git(cwd);
    const isTracked = (await git.attempt(["rev-parse", "--git-dir"])).ok;
    const grep = isTracked ? ["grep", "--untracked"] : ["grep", "--no-index", "--exclude-standard"];
    const list = isTracked ? ["ls-files", "-c", "-o", "--exclude-standard"] : [...grep, "-l", "-e", ""];
    const args = pattern ? [...grep, "-z", "-n", "-I", "-E", "-e", pattern] : list;
    const { stdout, stderr } = await git.attempt([...args, "--", glob]);
    const lines = String(stdout)
      .split("\n")
      .map((line) => line.split("\0"))
      .filter(([path]) => path && !isEnvFile(basename(path)) && isWithin(cwd, resolve(cwd, path)))
      .map((parts) => clip(parts.join(":"), 240));
    return clip(lines.join("\n"), OUTPUT_CHARS) || stderr.trim() || "(nothing found)";
  },
});
