import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { type Spend, spendSince } from "../../core/budget.ts";
import { isUnfinished } from "../../core/queue.ts";
import { EXIT, STOP_EXITS, type Stop, UserError } from "../../core/stops.ts";
import { openMilestone } from "../../engine/controls.ts";
import type { Crew } from "../../engine/crew.ts";
import { checkSpec, readSpec } from "../../engine/spec.ts";
import type { Order } from "../../engine/start.ts";
import { type Account, accountOf, renderAccount, renderStop } from "../../report/account.ts";
import { paragraphs } from "../../report/layout.ts";
import { type Roadmap, renderRoadmap, roadmapOf } from "../../report/roadmap.ts";
import type { RunOptions } from "../../store/runs.ts";
import { Store } from "../../store/store.ts";
import { type Context, type Handler, handler } from "../command.ts";
import { openStore } from "../open-store.ts";
import { findCommand } from "../table/all.ts";
import { NOT_MIGRATED } from "./reading.ts";

/** One short line that is not markdown. Anything else is a spec already. */
const IDEA = /^(?![-*#] ).{1,200}$/;

export type RunArgs = Pick<RunOptions, "model" | "thinking" | "budget" | "bare" | "jobs" | "approve" | "research"> & {
  noDeliver?: boolean;
};
export type SpecArgs = RunArgs & { spec?: string; context?: string; contextText?: string; resume?: string };

export interface RunResult {
  exitCode: number;
  stop?: Stop;
  account?: Account;
  /** Shown when the run ended with the plan waiting for the user. */
  roadmap?: Roadmap;
  /** What this run alone spent. */
  spend?: Spend;
  quick?: { task: string; branch: string; artifacts: string[]; commits: string[] };
  message?: string;
  /** What an errand adds to the JSON result. */
  data?: object;
}

export function optionsOf(
  mode: RunOptions["mode"],
  { model, thinking, budget, bare, jobs, approve, research, noDeliver }: RunArgs,
): RunOptions {
  const given = Object.entries({ model, thinking, budget, bare, jobs, approve, research, hold: noDeliver }).filter(
    ([, value]) => value !== undefined,
  );
  return { mode, ...Object.fromEntries(given) };
}

/** Where a milestone stands after a run that ended with these stops. */
export function resultOf(store: Store, milestoneId: string, [stop]: Stop[], mode?: RunOptions["mode"]): RunResult {
  const milestone = store.milestones.get(milestoneId);
  const account = accountOf(store, milestoneId, stop?.kind === "disk" || stop?.kind === "delivery" ? stop : undefined);
  const awaitsApproval = store.questions.open(milestoneId).some(({ kind }) => kind === "approval");
  const showsPlan = milestone.status === "open" && milestone.slices.length > 0 && (mode === "plan" || awaitsApproval);
  const [task] = milestone.kind === "quick" ? milestone.tasks : [];
  const commits = task?.commit && milestone.commit ? [milestone.commit] : [];
  return {
    exitCode: stop ? STOP_EXITS[stop.kind] : EXIT.done,
    stop,
    account,
    roadmap: showsPlan ? roadmapOf(store, milestoneId) : undefined,
    quick: task && { task: task.do, branch: milestone.target, artifacts: task.proof?.changed ?? [], commits },
  };
}

/** The engine loads here, as many commands that share this file only ever read or queue. */
export async function execute(context: Context, options: RunOptions, order?: Order): Promise<RunResult> {
  const { accompanied } = await import("../companion/companion.ts");
  return accompanied(context, (own) => runToEnd(own, options, order));
}

async function runToEnd(context: Context, options: RunOptions, order?: Order): Promise<RunResult> {
  const { cwd, signal, hooks } = context;
  let before: Spend | undefined;
  const onOpen = (store: Store): (() => void) => {
    before = store.attempts.spend();
    return hooks.onOpen?.(store) ?? (() => undefined);
  };
  const url = context.fleet ?? options.fleet;
  const openRunner = async (crew: Crew): Promise<Crew["runner"] | undefined> => {
    crew.options.fleet = undefined;
    if (url === undefined || url === "off") return undefined;
    return (await import("../../fleet/coordinator.ts")).openFleet(crew, url, hooks.onEvent);
  };
  const { runEngine } = await import("../../engine/start.ts");
  const { project, milestoneId, stops } = await runEngine(
    { ...hooks, cwd, signal, options, onOpen, openRunner },
    order,
  );
  const store = new Store(project.stateDir);
  if (milestoneId) {
    return {
      ...resultOf(store, milestoneId, stops, options.mode),
      spend: before && spendSince(before, store.attempts.spend()),
    };
  }
  const message = store.milestones.heads().some(isUnfinished)
    ? "All that is left is parked, or waits for what is. `gsd queue` shows it."
    : "Everything is delivered. Edit a spec, or give a new one: gsd auto <spec>";
  return { exitCode: EXIT.done, message };
}

export function orderOfText(name: string, given: string): Order {
  const text = checkSpec(name, given).trim();
  return { kind: IDEA.test(text) ? "idea" : "text", text };
}

async function requestOf({ spec, context: file, contextText }: SpecArgs, context: Context): Promise<Order | undefined> {
  if ([spec, file, contextText].filter((given) => given !== undefined).length > 1) {
    throw new UserError("Give one spec: a file, --context or --context-text.");
  }
  const path = spec ?? file;
  if (path === "-") return { kind: "text", text: checkSpec("The standard input", await context.readInput()) };
  if (path !== undefined) {
    return { kind: "file", path: resolve(context.cwd, path), text: readSpec(resolve(context.cwd, path), path) };
  }
  return contextText === undefined ? undefined : orderOfText("--context-text", contextText);
}

export async function runSpec(mode: RunOptions["mode"], args: SpecArgs, context: Context): Promise<RunResult> {
  const options = optionsOf(mode, args);
  const request = await requestOf(args, context);
  if (request && args.resume) {
    throw new UserError("Give a spec or --resume, not both. The same spec resumes its milestone by itself.");
  }
  if (request) return execute(context, options, request);
  const { project, store } = await openStore(context.cwd);
  const ids = store.milestones.heads().map(({ id }) => id);
  if (ids.length === 0 && existsSync(join(project.root, ".planning"))) {
    throw new UserError(NOT_MIGRATED);
  }
  if (ids.length === 0) {
    throw new UserError(
      "There is no work to continue. Give a spec: `gsd auto spec.md`, or start from an idea: `gsd new-project`.",
    );
  }
  const matching = ids.filter((id) => id.toUpperCase().startsWith(args.resume?.toUpperCase() ?? "\0"));
  if (args.resume && matching.length !== 1) {
    throw new UserError(`--resume ${args.resume} must name one of: ${ids.join(", ")}.`);
  }
  return execute(context, { ...options, milestoneId: matching[0] });
}

async function continueLast(args: RunArgs, context: Context): Promise<RunResult> {
  const { store } = await openStore(context.cwd);
  const latest = store.runs.last();
  if (latest?.control === "pause" && store.runs.live()) {
    store.runs.control(latest.id, null);
    return { exitCode: EXIT.done, message: "The pause is taken back, and the run goes on in its own terminal." };
  }
  const repeat = latest?.options.repeat;
  if (repeat && (latest.outcome || latest.endedAt === null)) {
    const again = await findCommand(repeat.command)?.load();
    const given = { ...repeat.args, ...optionsOf("errand", args) };
    return (await again?.run(given as never, { ...context, isRestart: false })) as RunResult;
  }
  const last = store.runs.lastBuild();
  if (!last && store.milestones.heads().length > 0) return runSpec("auto", args, context);
  if (!last) throw new UserError("There is no run to resume. Start one with `gsd auto <spec>`.");
  const isUnended = context.isRestart || last.outcome || last.endedAt === null;
  const mode = isUnended ? last.options.mode : "auto";
  const { milestoneId } = last.options;
  const isSetAside = milestoneId && ["parked", "discarded"].includes(store.milestones.get(milestoneId).status);
  const aim = {
    milestoneId: isSetAside ? undefined : milestoneId,
    rushId: undefined,
    ...(!isUnended && last.options.only && { only: undefined, hold: undefined }),
  };
  return execute(context, { ...last.options, ...aim, ...optionsOf(mode, args) });
}

export function renderRun({ account, roadmap, message, stop, exitCode }: RunResult): string {
  if (!account) return paragraphs(message, stop && renderStop(stop));
  if (roadmap && exitCode === EXIT.done) return `${renderRoadmap(roadmap)}\n\nNext: gsd resume`;
  return paragraphs(roadmap && renderRoadmap(roadmap), renderAccount(account));
}

export const running = <Args extends object>(
  run: (args: Args, context: Context) => Promise<RunResult>,
): Handler<Args, RunResult> =>
  handler({
    run: (args, context) => (context.isRestart ? continueLast({}, context) : run(args, context)),
    render: renderRun,
    exitCode: (result) => result.exitCode,
  });

export const auto = running((args: SpecArgs, context) => runSpec("auto", args, context));
export const plan = running((args: SpecArgs, context) => runSpec("plan", args, context));
export const next = running((args: SpecArgs, context) => runSpec("step", args, context));
export const resume = running(continueLast);

export const deliver = running(async ({ milestone, message }: { milestone?: string; message?: string }, context) => {
  const { store } = await openStore(context.cwd);
  const milestoneId = openMilestone(store, milestone).id;
  return execute(context, {
    ...store.runs.lastBuild()?.options,
    mode: "deliver",
    hold: false,
    ship: undefined,
    milestoneId,
    message,
  });
});
