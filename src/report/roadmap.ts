import type { Estimate } from "../core/budget.ts";
import { finishedSlices, tasksBySlice } from "../core/graph.ts";
import { tailOf } from "../core/ids.ts";
import type { Criterion, Milestone, Question, Task } from "../core/model.ts";
import { clip, dollars, oneLine, tokenCount } from "../core/text.ts";
import type { Store } from "../store/store.ts";
import { paragraphs, section } from "./layout.ts";
import { estimateOf } from "./outlook.ts";

export interface Roadmap {
  id: string;
  title: string;
  status: Milestone["status"];
  criteria: Pick<Criterion, "id" | "text" | "state" | "removed" | "waived">[];
  slices: {
    id: string;
    title: string;
    status: "done" | "sketch" | "pending";
    demo: string;
    depends: string[];
    covers?: string[];
    tasks: (Pick<Task, "id" | "title" | "check" | "covers" | "depends"> & { status: Task["status"] | "imported" })[];
  }[];
  assumptions: string[];
  /** For the work that is left. */
  estimate?: Estimate;
}

export function roadmapOf(store: Store, milestoneId: string): Roadmap {
  const milestone = store.milestones.get(milestoneId);
  const { id, title, status, assumptions } = milestone;
  const finished = new Set(finishedSlices(milestone));
  const bySlice = tasksBySlice(milestone);
  return {
    id,
    title,
    status,
    criteria: milestone.criteria.map(({ id, text, state, removed, waived }) => ({ id, text, state, removed, waived })),
    slices: milestone.slices.map((slice) => ({
      id: slice.id,
      title: slice.title,
      status: finished.has(slice) ? "done" : slice.sketch ? "sketch" : "pending",
      demo: slice.demo,
      depends: slice.depends,
      covers: slice.sketch,
      tasks: (bySlice.get(slice.id) ?? []).map(({ id, title, status, check, covers, depends, proof }) => ({
        id: tailOf(id),
        title,
        status: proof?.level === "imported" ? "imported" : status,
        check,
        covers,
        depends,
      })),
    })),
    assumptions,
    estimate: finished.size < milestone.slices.length ? estimateOf(store, milestone) : undefined,
  };
}

function renderEstimate({ cost, tokens, ms, basis }: Estimate): string {
  const price = cost
    ? cost.map(dollars).join(" to ")
    : `${tokens.map(tokenCount).join(" to ")} (the model has no known price)`;
  const [soonest, latest] = ms.map((time) => Math.ceil(time / 60_000));
  return `Estimate: ${price}, ${soonest === latest ? "" : `${soonest} to `}${latest} min. It is a rough guide, from ${basis}.`;
}

export function renderRoadmap({ id, title, status, criteria, slices, assumptions, estimate: range }: Roadmap): string {
  const after = (depends: string[]): string => (depends.length > 0 ? `, after ${depends.join(" ")}` : "");
  const note = ({ state, removed, waived }: Roadmap["criteria"][number]): string =>
    waived !== undefined ? " (waived)" : removed ? " (removed)" : state === "context" ? " (context)" : "";
  const sliceLines = slices.flatMap((slice) => [
    `${slice.id} ${slice.title}${slice.covers ? ` (a sketch for ${slice.covers.join(" ")})` : ""}${after(slice.depends)}`,
    ...slice.tasks.flatMap((task) => [
      `  ${task.id} ${task.title} [${task.covers.join(" ")}]${after(task.depends)}${task.status === "pending" ? "" : `: ${task.status}`}`,
      ...(task.check ? [`      $ ${clip(oneLine(task.check), 200)}`] : []),
    ]),
  ]);
  return paragraphs(
    `${id} ${title}${status === "open" ? "" : ` (${status})`}`,
    section(
      "Criteria",
      criteria.map((criterion) => `${criterion.id} ${clip(criterion.text, 160)}${note(criterion)}`),
    ),
    section("Plan", sliceLines),
    section(
      "The planner assumes",
      assumptions.map((text) => `- ${text}`),
    ),
    range && renderEstimate(range),
  );
}

/** The plan that a question asks to have approved, if it is one of those. */
export const planBehind = (store: Store, { kind, unitId }: Question): string | undefined =>
  kind === "approval" && store.milestones.heads().some(({ id }) => id === unitId)
    ? renderRoadmap(roadmapOf(store, unitId))
    : undefined;
