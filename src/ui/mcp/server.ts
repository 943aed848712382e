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
import { folded } from "./old-forms.ts";
import { maybeText } from "./params.ts";
import { personBehind } from "./person.ts";
import { admit } from "./reach.ts";
import { Run } from "./runs.ts";
import type { Desk, Fields, Tool } from "./tool.ts";
import { READING_TOOLS } from "./tools/reading.ts";
import { RECORD_TOOLS } from "./tools/records.ts";
import { SESSION_TOOLS } from "./tools/sessions.ts";
import { DESTROYING_TOOLS, STEERING_TOOLS } from "./tools/steering.ts";
import { UNIT_TOOLS } from "./tools/units.ts";

const RESULT_CHARS = 400_000;
const describe = promptsOf<Record<string, never>>("outside/tools");

/** A unit's own agent may have this server among the user's settings, and must not steer the run that judges it. */
const TOOLS: Record<string, Tool> = process.env[UNIT_MARKER]
  ? {}
  : { ...SESSION_TOOLS, ...READING_TOOLS, ...UNIT_TOOLS, ...STEERING_TOOLS, ...DESTROYING_TOOLS, ...RECORD_TOOLS };

/** GSD 2 also knows these by a second name, with the first two words swapped. */
const ALIASES = new Map(
  `plan_milestone plan_slice plan_task replan_slice reassess_roadmap task_complete slice_complete validate_milestone
  complete_milestone task_reopen slice_reopen milestone_reopen summary_save decision_save requirement_save
  requirement_update milestone_generate_id`
    .split(/\s+/)
    .map((own) => [own.replace(/^(\w+?)_([a-z]+)/, "gsd_$2_$1"), `gsd_${own}`]),
);

const schemaOf = ({ params }: Tool) => Type.Object({ projectDir: maybeText, ...params });

const listing = () =>
  [...Object.keys(TOOLS), ...(process.env.GSD_MCP_ADVERTISE_ALIASES === "1" ? ALIASES.keys() : [])].flatMap((name) => {
    const own = ALIASES.get(name) ?? name;
    const one = TOOLS[own];
    if (!one) return [];
    const annotations = { readOnlyHint: own in READING_TOOLS, destructiveHint: own in DESTROYING_TOOLS };
    return { name, description: one.description ?? describe(own), inputSchema: { ...schemaOf(one) }, annotations };
  });

async function perform(name: string, given: Fields, deskAt: (cwd: string) => Desk): Promise<Ending> {
  const own = ALIASES.get(name) ?? name;
  const found = Object.hasOwn(TOOLS, own) && TOOLS[own];
  if (!found) throw new UserError(`There is no tool ${name}.${didYouMean(name, Object.keys(TOOLS))}`);
  const schema = schemaOf(found);
  const tidied = (fields: Fields): Fields => tidyArguments(schema, fields) as Fields;
  const { projectDir = ".", ...sent } = tidied(given);
  const args = tidied(folded(found.tidy?.(sent) ?? sent, found.params, found.rest));
  const problems = Errors(schema, args).map(({ instancePath, message, params }) => {
    const problem = "allowedValues" in params ? `must be one of ${params.allowedValues.join(", ")}` : message;
    return `${instancePath.slice(1) || name} ${problem}`;
  });
  if (problems.length > 0) throw new UserError(problems.join("\n"));
  const cwd = resolve(String(projectDir));
  if (!statSync(cwd, { throwIfNoEntry: false })?.isDirectory())
    throw new UserError(`There is no folder ${cwd}. Give the project's absolute path.`);
  const desk = deskAt(cwd);
  const outcome = await found.run(args, desk);
  if (Array.isArray(outcome)) return (await desk.start(outcome)).job.ended;
  if (typeof outcome === "string") return { exitCode: EXIT.done, text: outcome };
  return "exitCode" in outcome ? outcome : { exitCode: EXIT.done, text: JSON.stringify(outcome) };
}

export async function serveMcp(version: string): Promise<void> {
  const server = new Server(
    { name: "gsd", version },
    { capabilities: { tools: {} }, instructions: process.env[UNIT_MARKER] ? undefined : say("instructions") },
  );
  const person = personBehind(server);
  const runs: Run[] = [];
  const working = new Set<Run>();
  const deskAt = (cwd: string, signal: AbortSignal): Desk => {
    const start = async (words: string[]): Promise<Run> => {
      const admitted = await admit(words, (asked) => person(asked, signal), cwd);
      signal.throwIfAborted();
      const run = new Run(cwd, admitted, person);
      if (run.runsAgents) runs.push(run);
      else signal.addEventListener("abort", () => run.job.end());
      working.add(run);
      void run.job.ended.then(() => working.delete(run));
      return run;
    };
    const command = async (words: string[]): Promise<string> => {
      const { exitCode, text } = await (await start(words)).job.ended;
      if (exitCode !== EXIT.done) throw new UserError(text);
      return text;
    };
    return { cwd, signal, person, runs, start, command };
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
