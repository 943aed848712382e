import Type from "typebox";
import { COMMIT_TYPES } from "../../core/commit-message.ts";
import { flag, kind, list, oneOf, optional, setting, text } from "./kinds.ts";

const member = Type.Object(
  {
    path: Type.String({ minLength: 1 }),
    role: Type.Optional(Type.String()),
    verification: Type.Optional(Type.Array(Type.String())),
    commit_policy: Type.Optional(Type.Enum(["auto", "skip"])),
  },
  { additionalProperties: false },
);

export const GIT_SETTINGS = {
  mode: optional(
    oneOf("solo", "team"),
    "`solo` pushes each delivery. `team` pushes milestone branches, and turns on `unique_milestone_ids` and `git.pre_merge_check`.",
  ),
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
  "git.milestone_resquash": setting(
    flag,
    false,
    "At the end, make one commit of the parts that were delivered, unless they were pushed or built on.",
  ),
  "git.pre_merge_check": setting(
    kind(Type.Union([Type.Boolean(), Type.Literal("auto")]), "true, false or auto"),
    "auto",
    "`auto` runs every check again if the target has moved, and `false` only the project's. `true` also runs the project's before each delivery.",
  ),
  "git.commit_type": optional(oneOf(...COMMIT_TYPES), "The prefix of every commit. Unset: inferred."),
  "workspace.mode": setting(
    oneOf("project", "parent"),
    "project",
    "`parent` with no `repositories` takes those directly below the project.",
  ),
  "workspace.repositories": optional(
    kind(Type.Record(Type.String(), member), "a name for each {path, role, verification, commit_policy}"),
    "The [repositories inside the project](files.md#workspaces).",
  ),
  "git.worktree_include": setting(list, [], "Ignored files, as globs, to copy into each worktree."),
  "git.worktree_post_create": optional(
    text,
    "A script run in each new worktree, with `SOURCE_DIR` and `WORKTREE_DIR`.",
  ),
};
