/** `gsd --mode mcp`. Nothing here loads Pi. */
import { once } from "node:events";
import { statSync } from "node:fs";
import { resolve } from "node:path";
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { CallToolRequestSchema, ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import Type from "typebox";
import { Errors } from "typebox/value";
import { say } from "../../agent/outside/prompts.ts";
import { promptsOf } from "../../agent/templates.ts";
import { didYouMean } from "../../commands/arguments.ts";
import { EXIT, UserError } from "../../core/stops.ts";
import { tidyArguments } from "../../core/submissions.ts";
import { clip, messageOf } from "../../core/text.ts";
import { UNIT_MARKER } from "../../guard/environment.ts";
import type { Ending } from "../job.ts";
import { personBehind } from "./person.ts";
import { admit } from "./reach.ts";
import { RECORD_TOOLS } from "./record-tools.ts";
import { Run } from "./runs.ts";
import { SESSION_TOOLS } from "./session-tools.ts";
import { type Desk, maybeText, type Tool } from "./tool.ts";
import { WORKFLOW_TOOLS } from "./workflow-tools.ts";

const RESULT_CHARS = 400_000;
const describe = promptsOf<Record<string, never>>("outside/tools");

/** A unit's own agent may have this server among the user's settings, and must not steer the run that judges it. */
const TOOLS = Object.entries(process.env[UNIT_MARKER] ? {} : { ...SESSION_TOOLS, ...RECORD_TOOLS, ...WORKFLOW_TOOLS });

const schemaOf = ({ params }: Tool) => Type.Object({ projectDir: maybeText, ...params });

const listing = () =>
  TOOLS.flatMap(([own, one]) =>
    [own, ...(one.alias && process.env.GSD_MCP_ADVERTISE_ALIASES === "1" ? [one.alias] : [])].map((name) => ({
      name,
      description: one.description ?? describe(own),
      inputSchema: { ...schemaOf(one) },
      annotations: { readOnlyHint: one.effect === "reads", destructiveHint: one.effect === "destroys" },
    })),
  );

async function perform(name: string, given: Record<string, unknown>, deskAt: (cwd: string) => Desk): Promise<Ending> {
  const [, found] = TOOLS.find(([own, { alias }]) => name === own || name === alias) ?? [];
  if (!found)
    throw new UserError(
      `There is no tool ${name}.${didYouMean(
        name,
        TOOLS.map(([own]) => own),
      )}`,
    );
  const schema = schemaOf(found);
  const all = tidyArguments(schema, found.tidy?.(given) ?? given) as Record<string, unknown>;
  const problems = Errors(schema, all).map(
    ({ instancePath, message }) => `${instancePath.slice(1) || name} ${message}`,
  );
  if (problems.length > 0) throw new UserError(problems.join("\n"));
  const cwd = resolve(String(all.projectDir ?? "."));
  if (!statSync(cwd, { throwIfNoEntry: false })?.isDirectory())
    throw new UserError(`There is no folder ${cwd}. Give the project's absolute path.`);
  const desk = deskAt(cwd);
  const outcome = await found.run(Object.fromEntries(Object.entries(all).filter(([key]) => key in found.params)), desk);
  if (Array.isArray(outcome)) return desk.command(outcome);
  if (typeof outcome === "string") return { exitCode: EXIT.done, text: outcome };
  return "exitCode" in outcome ? outcome : { exitCode: EXIT.done, text: JSON.stringify(outcome) };
}

export async function serveMcp(version: string): Promise<void> {
  const server = new Server(
    { name: "gsd", version },
    { capabilities: { tools: {} }, instructions: TOOLS.length > 0 ? say("instructions") : undefined },
  );
  const person = personBehind(server);
  const runs: Run[] = [];
  const working = new Set<Run>();
  const deskAt = (cwd: string, signal: AbortSignal): Desk => {
    const start = async (words: string[]): Promise<Run> => {
      const admitted = await admit(words, (asked) => person(asked, signal));
      signal.throwIfAborted();
      const run = new Run(cwd, admitted, person);
      if (run.runsAgents) runs.push(run);
      else signal.addEventListener("abort", () => run.job.end());
      working.add(run);
      void run.job.ended.then(() => working.delete(run));
      return run;
    };
    const command = async (words: string[]): Promise<Ending> => (await start(words)).job.ended;
    const read = async (...words: string[]) => {
      const { exitCode, text } = await command([...words, "--json"]);
      if (exitCode !== EXIT.done) throw new UserError(text);
      return JSON.parse(text);
    };
    return { cwd, signal, person, runs, start, command, read };
  };
  server.setRequestHandler(ListToolsRequestSchema, () => ({ tools: listing() }));
  server.setRequestHandler(CallToolRequestSchema, async ({ params }, { signal }) => {
    const { exitCode, text } = await perform(params.name, params.arguments ?? {}, (cwd) => deskAt(cwd, signal)).catch(
      (error): Ending => ({ exitCode: EXIT.error, text: messageOf(error) }),
    );
    return { content: [{ type: "text", text: clip(text, RESULT_CHARS) }], isError: exitCode !== EXIT.done };
  });
  await server.connect(new StdioServerTransport());
  await Promise.race([once(process.stdin, "end"), once(process, "SIGTERM"), once(process, "SIGINT")]);
  for (const { job } of working) job.end();
  await Promise.all([...working].map(({ job }) => job.ended));
}
