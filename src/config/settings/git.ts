import { COMMIT_TYPES } from "../../core/commit-message.ts";
import { flag, list, oneOf, optional, setting, text } from "./kinds.ts";

export const GIT_SETTINGS = {
  mode: optional(oneOf("solo", "team"), "`team` turns on `unique_milestone_ids` and `git.pre_merge_check`."),
  unique_milestone_ids: setting(flag, false, "End each new id in six random characters, as in `M001-k3x9qa`."),
  "git.main_branch": optional(text, "The branch to which milestones are delivered. Unset: the current one."),
  "git.commit_plans": setting(flag, true, "Commit the files under `.gsd/milestones/` with each delivery."),
  "git.manage_gitignore": setting(flag, true, "List plans that are not committed in `.git/info/exclude`."),
  "git.isolation": setting(
    oneOf("worktree", "branch", "none"),
    "worktree",
    "`branch` checks out the milestone branch; `none` delivers each task as it lands.",
  ),
  "git.merge_strategy": setting(
    oneOf("squash", "merge"),
    "squash",
    "One commit for each delivery, or the task commits.",
  ),
  "git.collapse_cadence": setting(
    oneOf("milestone", "slice"),
    "milestone",
    "`slice` delivers what has landed whenever a slice is finished.",
  ),
  "git.commit_type": optional(oneOf(...COMMIT_TYPES), "The prefix of every commit. Unset: inferred."),
  "git.worktree_include": setting(list, [], "Ignored files, as globs, to copy into each worktree."),
  "git.worktree_post_create": optional(
    text,
    "A script run in each new worktree, with `SOURCE_DIR` and `WORKTREE_DIR`.",
  ),
};
