import { createContext, Script } from "node:vm";
import { newMilestone } from "../../core/model.ts";
import { Halt } from "../../core/stops.ts";
import type { Crew } from "../../engine/crew.ts";
import type { Run } from "../../engine/run.ts";
import { openPool } from "../../engine/workshop.ts";
import type { Entry } from "../../store/database.ts";
import { ViewWriter } from "../../views/writer.ts";
import { fill, type Values } from "../definition/params.ts";
import { type FlowRun, Flows, type StepRun } from "../state.ts";

const MATCH_MS = 2000;

/** A live run of a workflow. */
export class Flow {
  readonly id: string;
  readonly crew: Crew;
  readonly flows: Flows;
  /** The run as the engine's worktrees, hooks and checks need to see it. Its milestone is never stored. */
  readonly run: Run;
  /** Every gate is approved in advance. */
  readonly skipsGates: boolean;
  /** The worktrees that steps have been given and have not recorded yet. */
  readonly claimed = new Set<string>();
  /** The steps whose gate the user has answered with a plain no. */
  readonly declined = new Set<string>();
  private turn: Promise<unknown> = Promise.resolve();

  constructor(crew: Crew, id: string) {
    const flows = new Flows(crew.store);
    this.id = id;
    this.crew = crew;
    this.flows = flows;
    this.skipsGates = flows.get(id).options.noGates ?? false;
    const noSetup = flows.get(id).workflow.setup === false && {
      setup_command: "",
      "git.worktree_post_create": undefined,
    };
    this.run = {
      ...crew,
      ...{ id, earlier: [], isWindingDown: crew.supervisor.isWindingDown },
      preferences: { ...crew.preferences, ...noSetup },
      pool: openPool(crew.repository, crew.store),
      views: new ViewWriter(crew.project.root, crew.store),
      get milestone() {
        const { title, target = "", start, tip, baseline } = flows.get(id);
        return newMilestone({ id, title, kind: "quick", source: id, target, start, tip, baseline });
      },
    };
  }

  /** Always as stored now. Read it again after every await. */
  get state(): FlowRun {
    return this.flows.get(this.id);
  }

  step(stepId: string): StepRun {
    return this.state.steps.find(({ id }) => id === stepId) as StepRun;
  }

  patch(entry: Entry, fields: Partial<FlowRun>): void {
    this.flows.patch(this.id, entry, fields);
  }

  patchStep(stepId: string, entry: Entry, fields: Partial<StepRun>): void {
    this.flows.patchStep(this.id, stepId, entry, fields);
  }

  /** Steps take turns at the engine's worktree, the tip and the run's files. */
  alone<T>(job: () => Promise<T>): Promise<T> {
    const result = this.turn.then(job);
    this.turn = result.catch(() => undefined);
    return result;
  }
}

export const valuesFor = ({ values }: FlowRun, { item }: StepRun): Values => ({
  ...values,
  ...(item && { item: item[0] ?? "" }),
  ...Object.fromEntries(item?.map((capture, at) => [`_iter_capture_${at + 1}`, capture]) ?? []),
});

export const filled = (flow: FlowRun, step: StepRun, text = ""): string => fill(text, valuesFor(flow, step));

/** The captures of each match. The pattern is the workflow's own, so it gets a time limit. */
export function matchesOf(pattern: string, text: string): string[][] {
  const script = new Script("Array.from(text.matchAll(new RegExp(pattern, 'gm')), (match) => match.slice(1))");
  try {
    const found: (string | undefined)[][] = script.runInContext(createContext({ pattern, text }), {
      timeout: MATCH_MS,
    });
    return Array.from(found, (captures) => Array.from(captures, (capture) => capture?.trim() ?? ""));
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ERR_SCRIPT_EXECUTION_TIMEOUT") throw error;
    throw new Halt("environment", `The pattern ${pattern} takes too long. Simplify it.`, "gsd workflow run <name>");
  }
}
