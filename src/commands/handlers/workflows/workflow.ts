import { join, parse } from "node:path";
import { readText } from "../../../config/paths.ts";
import { EXIT, UserError } from "../../../core/stops.ts";
import { findProject, requireProject } from "../../../git/project.ts";
import type { Store } from "../../../store/store.ts";
import { defaultsOf, fill, readArguments } from "../../../workflow/definition/params.ts";
import { install, uninstall } from "../../../workflow/install.ts";
import { findWorkflow, folderFor, loadWorkflow, scaffold } from "../../../workflow/library.ts";
import {
  type FlowOptions,
  type FlowRun,
  Flows,
  isOpen,
  isOver,
  liveFlowId,
  outlineOf,
  type StepRun,
  tipRef,
  unitOf,
} from "../../../workflow/state.ts";
import type { Context, Handler } from "../../command.ts";
import { openStore } from "../../open-store.ts";
import { type Shown, said, shown } from "../../shown.ts";
import { sessionAction } from "../../table/workflows.ts";
import type { RunResult } from "../runs.ts";
import { renderOutline, showLibrary, showRuns, showWorkflow } from "./showing.ts";

type Args = FlowOptions & { words?: string[]; global?: boolean; project?: boolean; name?: string; all?: boolean };
type Result = Shown | RunResult;

// The engine loads only for the uses that run agents.
const running = () => import("./running.ts");

function optionsOf({ model, thinking, budget, bare, jobs, noGates, noDeliver }: Args): FlowOptions {
  const given = Object.entries({ model, thinking, budget, bare, jobs, noGates, noDeliver });
  return Object.fromEntries(given.filter(([, value]) => value !== undefined));
}

/** The step that an action means: the one named, or else the only one that it can. */
function stepFor(action: "approve" | "skip", { id, steps }: FlowRun, name: string | undefined): StepRun {
  const isGated = ({ status, waits }: StepRun): boolean => status === "waiting" && waits?.isGate === true;
  const isSkippable = (step: StepRun): boolean =>
    name ? !isOver(step) && step.status !== "active" && !isGated(step) : step.status === "blocked";
  const candidates = steps.filter(action === "approve" ? isGated : isSkippable);
  const step = name ? candidates.find((one) => one.id === name) : candidates.length === 1 && candidates[0];
  if (step) return step;
  const what = action === "approve" ? "waits for approval" : "can be skipped";
  const known = candidates.map((one) => one.id).join(", ");
  if (known) throw new UserError(`Name a step of ${id} that ${what}: ${known}.`);
  throw new UserError(`No step of ${id} ${what}. A step that failed runs again with \`gsd workflow resume ${id}\`.`);
}

/** Answers the step's question. An empty answer withdraws it. */
function settle({ questions }: Store, flow: FlowRun, step: StepRun, answer: string): void {
  const question = questions.open(flow.id).find(({ id }) => id === step.waits?.question);
  if (question) questions.settle(question, answer);
}

function withdraw(store: Store, flow: FlowRun, step: StepRun): void {
  store.attempts.close(unitOf(flow, step), "withdrawn");
  settle(store, flow, step, "");
}

function skip(store: Store, flow: FlowRun, step: StepRun): void {
  const skipped = { status: "skipped", waits: undefined, report: undefined } as const;
  store.db.change({ event: "attention", unitId: flow.id, text: `You skipped ${step.id}.` }, () => {
    withdraw(store, flow, step);
    new Flows(store).patchStep(flow.id, step.id, { event: "step-skipped" }, skipped);
  });
}

async function cancel(context: Context, store: Store, flow: FlowRun): Promise<Shown> {
  if (!isOpen(flow)) throw new UserError(`${flow.id} is ${flow.status} already.`);
  if (outlineOf(store, flow).status === "running")
    throw new UserError(
      `${flow.id} is running. End it first, with ${liveFlowId(store) === flow.id ? "`gsd stop`" : "Ctrl-C in its terminal"}.`,
    );
  if (flow.steps.some(({ place }) => place))
    await context.confirm(`This deletes the work of the unfinished steps of ${flow.id}.`);
  const [{ removeWorktrees }, { openPool }, { Repository }] = await Promise.all([
    import("../../../workflow/run/lifecycle.ts"),
    import("../../../engine/workshop.ts"),
    import("../../../git/repository.ts"),
  ]);
  store.db.change({ event: "workflow-cancel" }, () => {
    for (const step of flow.steps) withdraw(store, flow, step);
    new Flows(store).patch(flow.id, { event: "workflow-cancelled", text: "Cancelled." }, { status: "cancelled" });
  });
  await removeWorktrees(openPool(new Repository(requireProject(context.cwd)), store), flow.id);
  const kept = flow.tip === flow.start ? "" : `, and its finished changes at ${tipRef(flow.id)}`;
  return said(`${flow.id} is cancelled. Its files stay in ${flow.folder}${kept}.`);
}

/** The actions on stored runs. With `only`, they see the runs of that workflow alone. */
async function onRuns([action, reference, stepId]: string[], args: Args, context: Context, only = ""): Promise<Result> {
  const { store } = await openStore(context.cwd);
  const flows = new Flows(store);
  if (action === "list") return showRuns(store, reference ?? only);
  const flow = flows.find(reference, only);
  const outline = outlineOf(store, flow);
  if (action === "status") return shown(outline, renderOutline(outline));
  if (action === "cancel") return cancel(context, store, flow);
  if (action === "approve") settle(store, flow, stepFor(action, flow, stepId), "yes");
  if (action === "skip") skip(store, flow, stepFor(action, flow, stepId));
  if (outline.status !== "running") return (await running()).resume(context, flow, optionsOf(args));
  if (action === "resume" && liveFlowId(store) === flow.id) store.runs.control(store.runs.last()?.id ?? 0, null);
  return { exitCode: EXIT.done, message: `${flow.id} goes on in its own terminal.` };
}

async function perform(args: Args, context: Context): Promise<Result> {
  const { cwd } = context;
  const words = args.words ?? [];
  const [action, subject] = words;
  const root = findProject(cwd)?.root;
  const named = (): string => {
    if (subject) return subject;
    const what = action === "install" ? "source" : "name";
    throw new UserError(`workflow ${action} needs a ${what}. See \`gsd workflow --help\`.`);
  };
  const show = (name: string, headline?: string): Shown => {
    const file = findWorkflow(root, cwd, name);
    return showWorkflow(file, loadWorkflow(file), headline);
  };
  switch (action) {
    case undefined:
      return showLibrary(root, args.all);
    case "info":
      return show(named());
    case "validate": {
      const file = findWorkflow(root, cwd, named());
      return shown({ valid: true, steps: loadWorkflow(file).steps.length }, `${file.path} is valid.`);
    }
    case "new": {
      const path = scaffold(folderFor(args.global ? undefined : requireProject(cwd).root), named());
      return shown({ path }, `Wrote ${path}. Edit it, then run \`gsd workflow run ${parse(path).name}\`.`);
    }
    case "install": {
      const folder = folderFor(args.project ? requireProject(cwd).root : undefined);
      const path = await install(folder, named(), context.signal, args.name);
      return show(path, "Installed. It directs an agent in your project, so read it before you run it.\n");
    }
    case "uninstall": {
      const file = findWorkflow(args.global ? undefined : root, cwd, named());
      uninstall(file);
      return said(`Removed ${file.path}.`);
    }
    case "pause": {
      const { store } = await openStore(cwd);
      if (store.runs.live() && !liveFlowId(store))
        throw new UserError("The live run is no workflow; `gsd pause` pauses it. One beside it ends with Ctrl-C.");
      const pause = await (await import("../decisions.ts")).pause.run({} as never, context);
      return said(pause.text);
    }
    case "list":
    case "status":
    case "resume":
    case "approve":
    case "skip":
    case "cancel":
      return onRuns(words, args, context);
    case "run":
      return (await running()).start(context, named(), words.slice(2), optionsOf(args));
    default:
      return (await running()).start(context, action, words.slice(1), optionsOf(args));
  }
}

const handling = <Own>(
  run: (args: Own, context: Context) => Promise<Result>,
): Handler<Own, Result & { text: string }> => ({
  async run(args, context) {
    const result = await (context.isRestart
      ? (await import("../runs.ts")).resume.run({}, context)
      : run(args, context));
    if ("text" in result) return result;
    const own = (await import("../runs.ts")).renderRun(result);
    return { ...result, text: [result.account && result.message, own].filter(Boolean).join("\n\n") };
  },
  render: ({ text }) => text,
  exitCode: ({ exitCode }) => exitCode,
});

export const workflow = handling(perform);

export const start = handling((args: Args, context) => {
  const { words = [] } = args;
  return perform({ ...args, words: words.length === 0 || words[0] === "resume" ? words : ["run", ...words] }, context);
});

export const templates = handling(({ words = [] }: Args, context) => {
  const name = words.at(-1);
  return perform(
    { words: !name || name === "list" ? [] : ["info", ...words.slice(words[0] === "info" ? 1 : 0)] },
    context,
  );
});

/** The command that a bundled file defines. Its flags are the file's parameters. */
export const prompted = (name: string, flags: string[]): Handler<Args & Record<string, unknown>, Result> =>
  handling(async (args: Args & Record<string, unknown>, context) => {
    const action = sessionAction(name, args);
    if (args.diagnose && (args.words ?? []).length <= 1) {
      const { diagnose } = await import("./diagnose.ts");
      const report = await diagnose(context, name, args.words?.[0]);
      if (report) return report;
    }
    if (action) return onRuns(action, args, context, name);
    const paramOf = (flag: string): string => flag.replace(/[A-Z]/g, "_$&").toLowerCase();
    const set = flags.flatMap((flag) => (args[flag] === undefined ? [] : `${paramOf(flag)}=${args[flag]}`));
    const words = [...(args.words ?? []), ...set];
    const root = findProject(context.cwd)?.root;
    const workflow = loadWorkflow(findWorkflow(root, context.cwd, name));
    // What is kept under a name of its own is shown with --show, and made again only with --force.
    if (workflow.keep && workflow.show && flags.includes("show")) {
      const values = { ...defaultsOf(workflow), ...readArguments(workflow, words) };
      const path = join(workflow.keep, fill(workflow.show, values));
      const text = readText(join(root ?? context.cwd, path));
      if (args.show && text === undefined) throw new UserError(`There is no ${path} yet. Run this without --show.`);
      if (args.show) return shown({ path, text }, text ?? "");
      if (text !== undefined && !args.force)
        throw new UserError(`${path} exists. Read it with --show, or replace it with --force.`);
    }
    return (await running()).start(context, name, words, optionsOf(args));
  });
