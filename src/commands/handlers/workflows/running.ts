/** Starts and continues runs, and passes their results to the commands that take them further. */

import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { readText } from "../../../config/paths.ts";
import { type Spend, spendSince } from "../../../core/budget.ts";
import { STAGES } from "../../../core/stages.ts";
import { EXIT, type Stop, UserError } from "../../../core/stops.ts";
import { clip, indent, printable } from "../../../core/text.ts";
import type { Crew } from "../../../engine/crew.ts";
import { findProject } from "../../../git/project.ts";
import { tryLock } from "../../../store/lock.ts";
import type { Store } from "../../../store/store.ts";
import { handingOf, type Workflow } from "../../../workflow/definition/model.ts";
import { fill, placeholdersIn, readArguments, type Values } from "../../../workflow/definition/params.ts";
import { changesProject, intake } from "../../../workflow/intake.ts";
import { findWorkflow, loadWorkflow } from "../../../workflow/library.ts";
import { keptFolder } from "../../../workflow/run/files.ts";
import { runFlow } from "../../../workflow/run/lifecycle.ts";
import { type FlowOptions, type FlowRun, Flows, isOpen, lockFileOf, outlineOf } from "../../../workflow/state.ts";
import { readArguments as readCommandLine } from "../../arguments.ts";
import type { Command, Context } from "../../command.ts";
import { errand } from "../../errand.ts";
import { type Opened, openStore } from "../../open-store.ts";
import { findCommand } from "../../table/all.ts";
import type { RunResult } from "../runs.ts";
import { renderOutline } from "./showing.ts";

const SHOWN_CHARS = 30_000;
/** A killed run's lock takes a moment to go. */
const LOCK_WAIT_MS = 1500;

type Called = { result: unknown; text: string };

async function call(context: Context, [name = "", ...words]: string[], more = {}): Promise<Called> {
  const command = findCommand(name) as Command;
  const handler = await command.load();
  const args = { ...readCommandLine(command, command.args, words), ...more };
  const result = await handler.run(args as never, { ...context, isRestart: false });
  return { result, text: handler.render(result) };
}

/** The run's main file, or else what its last step said. */
function resultOf(root: string, flow: FlowRun): string | undefined {
  const last = flow.steps.findLast(({ report, item }) => report && !item);
  const name = flow.workflow.show ?? flow.workflow.steps.find(({ id }) => id === last?.of)?.produces[0] ?? "";
  const file = join(root, flow.folder, fill(name, flow.values));
  if (name.endsWith(".html")) return [last?.report?.summary, `Open ${pathToFileURL(file)}`].filter(Boolean).join("\n");
  const text = /\.(md|txt)$/.test(name) && readText(file);
  return text ? clip(text.trim(), SHOWN_CHARS) : last?.report?.summary;
}

function accountOf(root: string, store: Store, flow: FlowRun): string {
  const isFinished = flow.status === "complete" || flow.status === "handing";
  const notes = store.notices(flow.id, "attention");
  const parts = [
    isFinished && resultOf(root, flow),
    renderOutline(outlineOf(store, flow)),
    isFinished && keptFolder(flow) && `Kept in ${keptFolder(flow)}.`,
    isFinished && flow.target && !flow.delivery && "Nothing in the project was changed.",
    notes.length > 0 && `Look at:\n${indent(notes.join("\n"))}`,
  ];
  return printable(parts.filter(Boolean).join("\n\n"));
}

/** Delivers the run's changes, and gives its spec to the command that `hand_to` names. */
async function followUp(
  context: Context,
  { project: { root }, store }: Opened,
  flow: FlowRun,
): Promise<RunResult | undefined> {
  const { delivery, spec, options, workflow } = flow;
  const { command } = handingOf(workflow);
  const engine = async (...words: string[]): Promise<RunResult> =>
    (await call(context, words, options)).result as RunResult;
  const delivered = delivery ? await engine("auto", "--resume", delivery) : undefined;
  if (delivered?.stop) return delivered;
  if (!spec) return delivered;
  if (!store.runs.live()) return engine(command === "auto" ? "auto" : "plan", join(root, spec));
  const cause = `${spec} is saved, and can be planned once the live run has ended.`;
  return { exitCode: EXIT.blocked, stop: { kind: "environment", cause, command: `gsd workflow resume ${flow.id}` } };
}

/** Makes the flow the project's run, which `pause`, `stop` and `resume` reach. */
function aimAt({ store, options }: Crew, id: string, { hooks }: Context): void {
  const repeat = { command: "workflow", args: { words: ["resume", id], run: id } };
  store.runs.aim(store.runs.last()?.id ?? 0, { ...options, repeat });
  hooks.onAimed?.();
}

type Aim = { id?: string; workflow: Workflow; given: Values };

async function execute(context: Context, aim: Aim, options: FlowOptions): Promise<RunResult> {
  const { workflow, given } = aim;
  const { cwd } = context;
  // A model that an argument names for one step, such as a second reviewer, must not give way to --model.
  const namesModel = workflow.steps.some(({ model = "" }) => placeholdersIn(model).some((name) => given[name]));
  const overrides =
    namesModel && options.model
      ? Object.fromEntries(Object.keys(STAGES).map((stage) => [`models.${stage}`, options.model]))
      : undefined;
  const isBusy = findProject(cwd) && (await openStore(cwd)).store.runs.live();
  const isAside = Boolean(isBusy) && !changesProject(workflow, given);
  const terms = { overrides, isAside, mayInit: workflow.mode === "auto-milestone" };
  let { id = "" } = aim;
  let before: Spend | undefined;
  // What the live run spends meanwhile is not this one's.
  const spent = (store: Store): Spend => store.attempts.spend(isAside ? id : undefined);
  const work = async (crew: Crew): Promise<{ stop?: Stop }> => {
    const { store } = crew;
    const flows = new Flows(store);
    const read = async (...words: string[]): Promise<string> => (await call(context, words)).text;
    id ||= await intake(crew, { workflow, given, cwd, read }, options);
    const unlock = tryLock(lockFileOf(store, id), LOCK_WAIT_MS);
    if (!unlock) throw new UserError(`${id} is running already. \`gsd workflow status ${id}\` shows its steps.`);
    before = spent(store);
    const runId = store.runs.last()?.id;
    flows.patch(id, { event: "workflow-aimed" }, { runId, options: { ...flows.get(id).options, ...options } });
    if (!isAside) aimAt(crew, id, context);
    // The budget of `--budget` counts this run's own spend.
    crew.options = { ...crew.options, jobs: options.jobs, milestoneId: id };
    return { stop: await runFlow(crew, id, context.hooks.ask).finally(unlock) };
  };
  const own = await errand(context, { ...options, model: overrides ? undefined : options.model }, terms, work);
  if (!id) return own;
  // `gsd resume` would go on with the other run.
  if (isAside && own.stop)
    own.stop = { ...own.stop, command: own.stop.command.replace(/^gsd resume/, `gsd workflow resume ${id}`) };
  const { project, store } = await openStore(cwd);
  const flows = new Flows(store);
  const next = own.stop ? undefined : await followUp(context, { project, store }, flows.get(id));
  if (!own.stop && !next?.stop) flows.patch(id, { event: "workflow-complete" }, { status: "complete" });
  const flow = flows.get(id);
  const data = { workflow: outlineOf(store, flow), result: resultOf(project.root, flow) };
  const [spend, message] = [before && spendSince(before, spent(store)), accountOf(project.root, store, flow)];
  store.db.close();
  return { ...own, ...next, spend, data, message };
}

export function start(context: Context, name: string, words: string[], options: FlowOptions): Promise<RunResult> {
  const file = findWorkflow(findProject(context.cwd)?.root, context.cwd, name);
  const workflow = loadWorkflow(file);
  if (file.source === "project" || file.source === "global") context.say(`Running ${file.path}`);
  return execute(context, { workflow, given: readArguments(workflow, words) }, options);
}

export async function resume(context: Context, flow: FlowRun, options: FlowOptions): Promise<RunResult> {
  if (!isOpen(flow))
    return { exitCode: EXIT.done, message: `${flow.id} is ${flow.status} already. Its files are in ${flow.folder}.` };
  return execute(context, flow, { ...flow.options, ...options });
}
