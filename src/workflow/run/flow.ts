import { inTime } from "../../checks/waiting.ts";
import { newMilestone } from "../../core/model.ts";
import { oneAtATime } from "../../core/serial.ts";
import { Halt } from "../../core/stops.ts";
import type { Crew } from "../../engine/crew.ts";
import type { Run } from "../../engine/run.ts";
import { openPool } from "../../engine/workshop.ts";
import type { Entry } from "../../store/database.ts";
import { ViewWriter } from "../../views/writer.ts";
import { fill, type Values } from "../definition/params.ts";
import { definitionOf, type FlowRun, Flows, type StepRun } from "../state.ts";
import { inCheckout } from "./files.ts";

const MATCH_MS = 2000;

/** A live run of a workflow. */
export class Flow {
  readonly id: string;
  readonly crew: Crew;
  private readonly flows: Flows;
  /** The run as the engine's worktrees, hooks and checks need to see it. Its milestone is never stored. */
  readonly run: Run;
  /** Every gate is approved in advance. */
  readonly skipsGates: boolean;
  /** The worktrees that steps have been given and have not recorded yet. */
  readonly claimed = new Set<string>();
  /** The questions that are not put to the user again. */
  readonly offered = new Set<number>();
  /** Steps take turns at the engine's worktree, the tip and the run's files. */
  readonly alone = oneAtATime();

  constructor(crew: Crew, id: string) {
    const flows = new Flows(crew.store);
    this.id = id;
    this.crew = crew;
    this.flows = flows;
    const { options, workflow } = flows.get(id);
    const noSetup = workflow.setup === false && { setup_command: "", "git.worktree_post_create": undefined };
    this.skipsGates = options.noGates ?? false;
    this.run = {
      ...crew,
      id,
      earlier: [],
      isWindingDown: crew.supervisor.isWindingDown,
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

  /** Where its files are, in the user's checkout. */
  get folder(): string {
    return inCheckout(this.crew.project.root, this.state.folder);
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
}

export const valuesFor = ({ values }: FlowRun, { item }: StepRun): Values => ({
  ...values,
  ...(item && { item: item[0] ?? "" }),
  ...Object.fromEntries(item?.map((capture, at) => [`_iter_capture_${at + 1}`, capture]) ?? []),
});

export const filled = (flow: FlowRun, step: StepRun, text = ""): string => fill(text, valuesFor(flow, step));

export const producedBy = (flow: FlowRun, step: StepRun): string[] =>
  definitionOf(flow, step).produces.map((path) => filled(flow, step, path));

/** The checks that other steps have shown to fail, and that this one has to make pass. */
export const redChecks = ({ steps }: FlowRun, step: StepRun): string[] =>
  steps.flatMap(({ id, landed }) => (id !== step.id && landed?.proof === "red" && landed.check) || []);

/** The captures of each match. The pattern is the workflow's own, so it gets a time limit. */
export function matchesOf(pattern: string, text: string): string[][] {
  try {
    const found = inTime(MATCH_MS, () => [...text.matchAll(new RegExp(pattern, "gm"))]);
    return found.map(([, ...captures]) => captures.map((capture = "") => capture.trim()));
  } catch {
    throw new Halt("environment", `The pattern ${pattern} takes too long. Simplify it.`, "gsd workflow run <name>");
  }
}
