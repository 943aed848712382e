import { basename } from "node:path";
import Type from "typebox";
import { clip } from "../core/text.ts";
import { Git } from "../git/git.ts";
import { isEnvFile } from "../guard/env-files.ts";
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
    const search = pattern ? ["grep", "-z", "-n", "-I", "-E", "--untracked", "-e", pattern] : undefined;
    const args = [...(search ?? ["ls-files", "-c", "-o", "--exclude-standard"]), "--", glob];
    const { stdout, stderr } = await new Git(cwd).attempt(args);
    const lines = String(stdout)
      .split("\n")
      .map((line) => line.split("\0"))
      .filter(([path]) => path && !isEnvFile(basename(path)))
      .map((parts) => clip(parts.join(":"), 240));
    return clip(lines.join("\n"), OUTPUT_CHARS) || stderr.trim() || "(nothing found)";
  },
});
