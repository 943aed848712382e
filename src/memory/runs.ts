/** Context mode's tools: a command whose output stays on disk, and a search over what earlier commands printed. */
import { globSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import Type from "typebox";
import { prompt } from "../agent/prompts.ts";
import { memoryPrompt } from "../agent/recall.ts";
import { type Host, kitTool, type OpenKit } from "../agent/toolbox.ts";
import { readText } from "../config/paths.ts";
import { clip, oneLine } from "../core/text.ts";
import { violationOf } from "../guard/command-policy.ts";
import { transcriptFile } from "../store/transcripts.ts";
import { commandsIn } from "./past-commands.ts";

const SEARCHED_BYTES = 64 << 20;
const RESULTS = 8;
const LINES_EACH = 6;

/** What the commands of a transcript printed, or all of a log. */
function runsIn(path: string): { source: string; output: string; failed: boolean }[] {
  if (path.endsWith(".log")) return [{ source: path, output: readText(path) ?? "", failed: false }];
  const unit = basename(path).replace(/\.\d+\.jsonl$/, "");
  return commandsIn(path).map((run) => ({ ...run, source: `${unit} $ ${clip(oneLine(run.command), 300)}` }));
}

function searchRuns(stateDir: string, logsDir: string, query: string, failingOnly: boolean): string[] {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  const matches = (text: string): boolean => words.every((word) => text.toLowerCase().includes(word));
  const transcripts = dirname(transcriptFile(stateDir, { id: 0, unitId: "" }));
  const files = [
    ...globSync("*.jsonl", { cwd: transcripts }).map((name) => join(transcripts, name)),
    ...(failingOnly ? [] : globSync("*.log", { cwd: logsDir }).map((name) => join(logsDir, name))),
  ]
    .flatMap((path) => [statSync(path, { throwIfNoEntry: false }) ?? []].flat().map((stat) => ({ path, stat })))
    .sort((a, b) => b.stat.mtimeMs - a.stat.mtimeMs);
  const found: string[] = [];
  let room = SEARCHED_BYTES;
  for (const { path, stat } of files) {
    room -= stat.size;
    if (found.length >= RESULTS || room < 0) break;
    for (const { source, output, failed } of runsIn(path).filter((run) => run.failed || !failingOnly)) {
      const all = output.trimEnd().split("\n");
      const lines = source !== path && matches(source) ? all.slice(-LINES_EACH) : all.filter(matches);
      const shown = lines.slice(0, LINES_EACH).map((line) => `  ${clip(line, 240)}`);
      if (shown.length > 0) found.push(memoryPrompt("run", { source, failed, lines: shown.join("\n") }));
    }
  }
  return found.slice(0, RESULTS);
}

export function openRuns({ project, commands, preferences, cwd, access }: Host): OpenKit {
  const search = kitTool({
    name: "search_runs",
    description: memoryPrompt("tool-search_runs"),
    schema: Type.Object({ query: Type.String(), failing_only: Type.Optional(Type.Boolean()) }),
    run: async ({ query, failing_only = false }) =>
      searchRuns(project.stateDir, commands.logsDir, query, failing_only).join("\n\n") || memoryPrompt("nothing-found"),
  });
  if (access === "read") return { tools: [search] };

  const allowed = Object.entries(process.env).filter(([name]) =>
    preferences["context_mode.exec_env_allowlist"].includes(name),
  );
  const shell = commands.open(cwd, "work", Object.fromEntries(allowed) as Record<string, string>);
  const exec = kitTool({
    name: "exec",
    description: memoryPrompt("tool-exec"),
    schema: Type.Object({ command: Type.String(), timeout: Type.Optional(Type.Number()) }),
    async run({ command, timeout = 0 }, signal) {
      const violation = violationOf(command, cwd, [project.root]);
      if (violation) return { text: prompt(`command-${violation}`), isError: true };
      const limitMs = timeout > 0 ? timeout * 1000 : preferences["context_mode.exec_timeout_ms"];
      const { code, ended, output } = await shell.run(command, limitMs, signal);
      const whole = await commands.tidy(output, cwd);
      const tail = whole.trimEnd().slice(-preferences["context_mode.exec_digest_chars"]).toWellFormed();
      const kept = Buffer.from(whole).subarray(-preferences["context_mode.exec_stdout_cap_bytes"]).toString();
      const log = tail.length < whole.trimEnd().length && commands.log(kept);
      const text = prompt("command-ended", { output: tail, log, code, cutShort: ended !== "exited" && ended });
      return { text, isError: code !== 0 };
    },
  });
  return { tools: [exec, search], close: () => shell.close() };
}
