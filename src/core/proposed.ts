import type { Milestone } from "./model.ts";
import { currentReview } from "./verdicts.ts";

/** All of its work is in a pull request, and nothing has been added since. */
export const awaitsMerge = (milestone: Milestone): boolean =>
  milestone.status === "open" &&
  milestone.pull?.tip === milestone.tip &&
  (milestone.kind === "quick" || currentReview(milestone) !== undefined);
