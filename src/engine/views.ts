import { branchOf, headOf } from "../core/ids.ts";
import type { Milestone } from "../core/model.ts";
import { renderViews } from "../views/render.ts";
import type { Run } from "./run.ts";

/** Renders what has changed since it last did. Views are only written into a checkout of the milestone's own line. */
export function viewRefresher(run: Run): (whole?: boolean) => Promise<void> {
  let shown: Milestone | undefined;
  return async (whole = false) => {
    const { milestone, repository } = run;
    if (milestone.kind === "quick" || milestone.slices.length === 0 || milestone.delivery) return;
    const isShown = (at: number): boolean =>
      (milestone.tasks[at]?.status === "landed") === (shown?.tasks[at]?.status === "landed");
    const landedIn = new Set(milestone.tasks.filter((_, at) => !isShown(at)).map(({ id }) => headOf(id)));
    const isReshaped =
      whole ||
      milestone.slices !== shown?.slices ||
      milestone.criteria !== shown.criteria ||
      milestone.reviews !== shown.reviews;
    if (!isReshaped && landedIn.size === 0) return;
    shown = milestone;
    if (![milestone.target, branchOf(run)].includes((await repository.currentBranch()) ?? "")) return;
    const views = renderViews(milestone, isReshaped ? undefined : landedIn);
    run.views.write(new Map([...views].map(([path, content]) => [path, run.secrets.mask(content)])));
  };
}
