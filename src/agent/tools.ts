import { basename, join, relative } from "node:path";
import { parseEnv } from "node:util";
import type { AgentTool, AgentToolResult } from "@earendil-works/pi-agent-core";
import { createEditTool, createReadTool, createWriteTool } from "@earendil-works/pi-coding-agent";
import Type from "typebox";
import type { Commands } from "../checks/commands.ts";
import type { Shell } from "../checks/shell.ts";
import { readText } from "../config/paths.ts";
import { tidyArguments } from "../core/submissions.ts";
import { digest } from "../core/test-output.ts";
import type { Project } from "../git/project.ts";
import { violationOf } from "../guard/command-policy.ts";
import { isEnvFile } from "../guard/env-files.ts";
import { isWithin, locate } from "../guard/paths.ts";
import { MASK, type Secrets } from "../guard/secrets.ts";
import { onlyReads } from "../guard/shell-words.ts";
import { prompt } from "./prompts.ts";
import type { ToolSpec } from "./roles.ts";
import type { Assignment, ExtraTool } from "./runner.ts";
import { searchTool } from "./search.ts";
import type { Toolbox } from "./toolbox.ts";

const OUTPUT_CHARS = 12_000;

export interface ToolContext {
  assignment: Assignment;
  project: Project;
  commands: Commands;
  secrets: Secrets;
  shell: Shell;
  defaultTimeoutMs: number;
  toolbox: Toolbox;
}

const result = (text: string, isError = false): AgentToolResult => ({
  content: [{ type: "text", text }],
  details: undefined,
  isError,
});

/** Why a file tool may not use this path. */
export function refusalOf(
  { cwd, project, commands }: Pick<ToolContext, "project" | "commands"> & { cwd: string },
  given: string,
  writes: boolean,
): string | undefined {
  const path = locate(given, cwd);
  if (!writes && isWithin(commands.logsDir, path)) return undefined;
  if (!isWithin(cwd, path)) {
    return prompt("outside-worktree", {
      path: given,
      instead: isWithin(project.root, path) && join(cwd, relative(project.root, path)),
    });
  }
  const parts = relative(cwd, path).toLowerCase().split("/");
  if (writes) {
    return parts.includes(".git") || parts[0] === ".gsd" ? prompt("protected-path", { path: given }) : undefined;
  }
  const secrets = isEnvFile(basename(path)) ? readText(path) : undefined;
  return secrets ? prompt("secret-file", { path: given, names: Object.keys(parseEnv(secrets)).join(", ") }) : undefined;
}

function confined(tool: AgentTool, context: ToolContext): AgentTool {
  const { cwd } = context.assignment;
  const writes = tool.name !== "read";
  return {
    ...tool,
    async execute(id, params, signal) {
      const given = String((params as { path: string }).path);
      const isMasked = writes && JSON.stringify(params).includes(MASK);
      const refusal =
        refusalOf({ ...context, cwd }, given, writes) ??
        (isMasked ? prompt("masked-write", { mask: MASK }) : undefined);
      if (refusal) return result(refusal, true);
      // Pi gets the place that was judged, so that it cannot read the path another way.
      const path = locate(given, cwd);
      const { content } = await tool.execute(id, { ...(params as object), path }, signal);
      if (writes) content.push(...(await context.toolbox.afterEdit(path, signal ?? new AbortController().signal)));
      const shorten = (text: string): string => (writes ? text.replaceAll(`${cwd}/`, "") : text);
      return {
        content: content.map((part) => (part.type === "text" ? { ...part, text: shorten(part.text) } : part)),
        details: undefined,
      };
    },
  };
}

function bash({ assignment: { cwd }, project, commands, shell, defaultTimeoutMs }: ToolContext): AgentTool {
  return {
    name: "bash",
    label: "bash",
    description: prompt("tool-bash"),
    parameters: Type.Object({ command: Type.String(), timeout: Type.Optional(Type.Number()) }),
    async execute(_id, params, signal) {
      const { command, timeout = 0 } = params as { command: string; timeout?: number };
      const violation = violationOf(command, cwd, [project.root]);
      if (violation) return result(prompt(`command-${violation}`), true);
      const { code, ended, output } = await shell.run(
        command,
        timeout > 0 ? timeout * 1000 : defaultTimeoutMs,
        signal ?? new AbortController().signal,
      );
      const whole = await commands.tidy(output, cwd);
      const log = whole.length > OUTPUT_CHARS && commands.log(whole);
      const text = prompt("command-ended", {
        output: digest(whole, OUTPUT_CHARS, onlyReads(command)),
        log,
        code,
        cutShort: ended !== "exited" && ended,
      });
      return result(text || "(no output)", code !== 0);
    },
  };
}

const declared = (name: string, { description, schema }: ToolSpec): Omit<AgentTool, "execute"> => ({
  name,
  label: name,
  description,
  parameters: schema,
  prepareArguments: (args) => tidyArguments(schema, args),
});

const extra = (tool: ExtraTool, { secrets }: ToolContext): AgentTool => ({
  ...declared(tool.name, tool),
  execute: async (_id, params, signal) =>
    result(await tool.run(await secrets.redactData(params), signal ?? new AbortController().signal)),
});

function ending(name: string, spec: ToolSpec, { assignment, secrets }: ToolContext): AgentTool {
  const handle = assignment.endings[name] as (submission: unknown) => Promise<string | undefined>;
  return {
    ...declared(name, spec),
    async execute(_id, params) {
      const refusal = await handle(await secrets.redactData(params));
      return refusal === undefined ? result(prompt("accepted")) : result(refusal, true);
    },
  } as AgentTool;
}

/** A role's tools. Their names, order and schemas are the same in every session, so that providers can cache them. */
export function toolsFor(context: ToolContext): AgentTool[] {
  const { role, cwd, tools = [] } = context.assignment;
  const writing = role.access === "write" ? [createEditTool(cwd), createWriteTool(cwd)] : [];
  const [read, ...others] = [createReadTool(cwd), ...writing].map((tool) =>
    confined(tool as unknown as AgentTool, context),
  );
  const isListed = (name: string): boolean => role.only?.includes(name) ?? true;
  const hasShell = role.access !== "read" && isListed("bash");
  const own = [read as AgentTool, hasShell ? bash(context) : extra(searchTool(cwd) as ExtraTool, context), ...others];
  return [
    ...own.filter(({ name }) => isListed(name) || (name === "search" && isListed("bash"))),
    ...tools.map((tool) => extra(tool, context)),
    ...Object.entries(role.endings).map(([name, spec]) => ending(name, spec, context)),
  ];
}
