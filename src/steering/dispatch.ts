import { prompt } from "../agent/prompts.ts";
import { finishedSlices } from "../core/graph.ts";
import type { Milestone, UnitType } from "../core/model.ts";
import { UserError } from "../core/stops.ts";
import type { Store } from "../store/store.ts";

/** Each phase that can be asked for, with the units that make it up. `complete` is the delivery, which is no unit. */
export const PHASES = {
  research: ["research-milestone"],
  plan: ["draft-spec", "plan-milestone", "refine-slice"],
  execute: ["execute-task"],
  complete: [],
  validate: ["validate-milestone"],
  reassess: ["reassess-roadmap"],
  uat: ["run-uat"],
  replan: ["replan-slice", "plan-milestone"],
} satisfies Record<string, UnitType[]>;
export type Phase = keyof typeof PHASES;

/** The milestone with the phase made due, where it would not come by itself. */
export function withPhaseDue(before: Milestone, phase: Phase, advice?: string): Milestone {
  const { id, kind, slices, replan, guidance } = before;
  if (kind === "quick" && phase !== "execute" && phase !== "complete") {
    throw new UserError(`${id} is a quick task, so its only phases are execute and complete.`);
  }
  const reason = [replan?.reason, advice ?? prompt("asked-for")].filter(Boolean).join("\n");
  const milestone = advice && phase !== "replan" ? { ...before, guidance: [...guidance, advice] } : before;
  const finished = finishedSlices(milestone).filter(({ repair }) => !repair);
  const need = <T>(found: T | undefined, what: string): T => {
    if (found === undefined) throw new UserError(`${id} has no ${what}. \`gsd status\` shows where it stands.`);
    return found;
  };
  switch (phase) {
    case "research":
      return { ...milestone, wantsResearch: true };
    case "validate":
      return { ...milestone, reviews: milestone.reviews.map((review) => ({ ...review, outdated: true })) };
    case "uat": {
      const last = need(finished.at(-1), "finished slice to try");
      return {
        ...milestone,
        slices: slices.map((slice) => (slice === last ? { ...slice, tried: false, wantsTrying: true } : slice)),
      };
    }
    case "reassess": {
      const unit = {
        type: "reassess-roadmap",
        id: `${id}/${need(finished.at(-1), "finished slice to learn from").id}`,
      } as const;
      return { ...milestone, replan: { unit, ...replan, reason } };
    }
    case "replan": {
      const slice = need(
        slices.find((candidate) => !finished.includes(candidate)),
        "unfinished slice to plan again",
      );
      return { ...milestone, replan: { unit: { type: "replan-slice", id: `${id}/${slice.id}` }, ...replan, reason } };
    }
    default:
      return milestone;
  }
}

/** Records whether the milestone gets a research unit, whatever the preferences say. */
export function decideResearch(store: Store, id: string, isWanted: boolean): string {
  const unit = `${isWanted ? "a" : "no"} research unit`;
  store.milestones.update(id, { event: "research-decided", text: `Gets ${unit}.` }, (before) => {
    if (isWanted) return withPhaseDue(before, "research");
    if (store.attempts.current({ type: "research-milestone", id }))
      throw new UserError(`The research for ${id} has begun already. \`gsd auto\` finishes it.`);
    return { ...before, wantsResearch: false, research: before.research ?? "" };
  });
  return `${id} gets ${unit}.`;
}
