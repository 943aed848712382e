import Type from "typebox";
import { amount, count, flag, kind, list, model, oneOf, optional, setting, text } from "./kinds.ts";

export const SHIP_SETTINGS = {
  "git.auto_push": setting(flag, false, "Push each delivery. `mode: solo` turns it on."),
  "git.push_branches": setting(flag, false, "Push `milestone/<id>` as tasks land. `mode: team` turns it on."),
  "git.auto_pr": setting(flag, false, "[Deliver by pull request](shipping.md), and merge nothing locally."),
  "git.remote": setting(text, "origin", "The name of the remote to push to."),
  "git.pr_target_branch": optional(text, "The base of pull requests. With `auto_pr`, work also starts from it."),
  "github.enabled": setting(flag, false, "Mirror milestones, slices and tasks to GitHub during runs."),
  "github.repo": optional(text, "As `owner/name`. Unset: the one at `git.remote`."),
  "github.labels": setting(list, [], "Labels for the mirrored issues."),
  "github.project": optional(count(1), "The number of the owner's GitHub project to which new issues are added."),
  "github.auto_link_commits": setting(flag, true, "A task's issue names its commit."),
  "github.slice_prs": setting(flag, true, "The mirror opens a draft pull request for each finished slice."),
  "sandbox.publish": setting(
    oneOf("ask", "allow"),
    "ask",
    "`ask` gives the `publish` tool to the chat alone, where you confirm each use. `allow` lets any session that may edit write issues and comments unasked.",
  ),
  "parallel.enabled": setting(flag, false, "`gsd auto` with no spec builds independent milestones side by side."),
  "parallel.max_workers": setting(
    kind(Type.Integer({ minimum: 1, maximum: 4 }), "a whole number from 1 to 4"),
    2,
    "Milestones at once.",
  ),
  "parallel.budget_ceiling": optional(amount, "Dollars for the milestones of a parallel run together."),
  "parallel.worker_model": optional(model, "The model for the tasks of a parallel run."),
  "parallel.merge_strategy": setting(
    oneOf("per-milestone", "per-slice"),
    "per-milestone",
    "`per-slice` delivers whenever a slice is finished.",
  ),
  "parallel.auto_merge": setting(
    oneOf("auto", "confirm", "manual"),
    "auto",
    "`manual` holds finished milestones for `gsd parallel merge`, and `confirm` does unless you say yes.",
  ),
};
