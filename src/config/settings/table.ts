/** Every preference: its type, default, merge rule and the line that documents it. */
import Type, { type Static, type TSchema } from "typebox";
import { COMMIT_TYPES } from "../core/commit-message.ts";
import { THINKING_LEVELS } from "../core/model.ts";

interface Kind<Value> {
  schema: TSchema;
  /** How the type reads in the reference and in errors. */
  expects: string;
  /** Carries the type only. */
  value?: Value;
}

export interface Setting<Value> extends Kind<Value> {
  fallback: Value;
  doc: string;
}

const kind = <S extends TSchema>(schema: S, expects: string): Kind<Static<S>> => ({ schema, expects });
const oneOf = <const T extends string>(...values: T[]): Kind<T> => ({
  schema: Type.Union(values.map((value) => Type.Literal(value))),
  expects: values.join(", "),
});

const flag = kind(Type.Boolean(), "true or false");
const text = kind(Type.String(), "text");
const list = kind(Type.Array(Type.String()), "a list of texts");
const amount = kind(Type.Number({ exclusiveMinimum: 0 }), "a number above 0");
const count = (minimum: number): Kind<number> => kind(Type.Integer({ minimum }), `a whole number from ${minimum}`);
const choice = {
  model: Type.String(),
  provider: Type.Optional(Type.String()),
  thinking: Type.Optional(oneOf(...THINKING_LEVELS).schema),
};
const fallbacks = Type.Optional(Type.Array(Type.Union([Type.String(), Type.Object(choice)])));

export type ModelChoice = string | { model: string; provider?: string; thinking?: string; fallbacks?: ModelChoice[] };
const model: Kind<ModelChoice> = {
  schema: Type.Union([Type.String(), Type.Object({ ...choice, fallbacks }, { additionalProperties: false })]),
  expects: "provider/id, or {model, provider, thinking, fallbacks}",
};

const setting = <Value>(type: Kind<Value>, fallback: NoInfer<Value>, doc: string): Setting<Value> => ({
  ...type,
  fallback,
  doc,
});
const optional = <Value>(type: Kind<Value>, doc: string): Setting<Value | undefined> => ({
  ...type,
  fallback: undefined,
  doc,
});

export const SETTINGS = {
  version: setting(count(1), 1, "The version of this format."),
  custom_instructions: setting(list, [], "Added to every session's system prompt."),

  "models.planning": optional(model, "Plans and refines. Unset: the chat's default model."),
  "models.research": optional(model, "Researches and drafts specs. Unset: the planning model."),
  "models.execution": optional(model, "Does the tasks. Unset: the chat's default model."),
  "models.validation": optional(model, "Reviews. Unset: the planning model."),
  "models.uat": optional(model, "Tries slices. Unset: the validation model."),
  "dynamic_routing.tier_models.heavy": optional(model, "Takes over a unit after a failed attempt."),
  token_profile: optional(
    oneOf("budget", "balanced", "quality", "burn-max"),
    "`quality` and `burn-max` give research a unit of its own.",
  ),
  provider_retry_minutes: setting(amount, 10, "How long a provider that has answered before may be down."),

  setup_command: optional(text, "Prepares a worktree. Unset: discovered. Empty: nothing is run."),
  verification_commands: setting(list, [], "The project's checks. Empty: discovered."),
  verification_auto_fix: setting(flag, true, "Send a failed check back into the same session."),
  verification_max_retries: setting(count(0), 2, "How often, for each attempt."),
  verification_timeout_ms: setting(amount, 1_800_000, "The time limit of one check or set-up."),

  "reactive_execution.max_parallel": setting(count(1), 4, "Worker sessions at once. `--jobs` overrides it."),
  "phases.skip_research": setting(flag, false, "No research unit, whatever the profile."),
  "phases.reassess_after_slice": setting(flag, false, "Let the planner revisit the remaining work after each slice."),
  "phases.require_slice_discussion": setting(flag, false, "Ask you before each slice starts."),
  uat_dispatch: setting(flag, false, "Have a reviewer follow each slice's UAT script."),

  budget_ceiling: optional(amount, "Dollars for the whole project, over all runs."),
  budget_enforcement: setting(
    oneOf("warn", "pause", "halt"),
    "pause",
    "At the ceiling: say so, let running turns end, or stop at once.",
  ),
  per_unit_cost_cap_usd: setting(amount, 10, "An attempt ends when it has cost this much."),
  per_unit_turn_cap: setting(count(1), 200, "An attempt ends after this many turns."),
  "auto_supervisor.soft_timeout_minutes": setting(amount, 20, "An attempt is told to wrap up."),
  "auto_supervisor.idle_timeout_minutes": setting(
    amount,
    10,
    "A silent request is sent again; a command with no timeout of its own ends.",
  ),
  "auto_supervisor.hard_timeout_minutes": setting(amount, 30, "An attempt ends."),
  "context_management.observation_masking": setting(flag, true, "Hide old tool output once a session is long."),
  "context_management.observation_mask_turns": setting(count(1), 8, "The turns whose output always stays."),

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

  "sandbox.enabled": setting(flag, true, "Run commands in the operating system's sandbox."),
  "sandbox.env": setting(list, [], "More environment variables that commands may see. `*` matches any text."),
  "sandbox.allow_write": setting(list, [], "More folders that commands may write to."),
  "sandbox.allowed_domains": optional(list, "When set, the only hosts that commands can reach."),
};

export type SettingKey = keyof typeof SETTINGS;
export type Preferences = { [Key in SettingKey]: (typeof SETTINGS)[Key]["fallback"] };

/** Lists to which the project's file adds. For every other key its value replaces the global one. */
export const ADDITIVE: SettingKey[] = [
  "custom_instructions",
  "verification_commands",
  "sandbox.env",
  "sandbox.allow_write",
];

/** Keys of GSD 2 that are accepted, with all that is below them, and have no effect. */
export const INERT =
  `mode language always_use_skills prefer_skills avoid_skills skill_rules skill_discovery skill_staleness_days
  models.discuss models.execution_simple models.completion models.subagent thinking dynamic_routing.enabled
  dynamic_routing.capability_routing dynamic_routing.tier_models.light dynamic_routing.tier_models.standard
  dynamic_routing.escalate_on_failure dynamic_routing.budget_pressure dynamic_routing.cross_provider dynamic_routing.hooks
  dynamic_routing.allow_flat_rate_providers flat_rate_providers disabled_model_providers modelOverrides service_tier
  min_request_interval_ms planning_depth phases.skip_slice_research phases.skip_reassess phases.skip_milestone_validation
  phases.progressive_planning phases.mid_execution_escalation discuss_preparation discuss_web_research discuss_depth discussion
  unique_milestone_ids auto_supervisor.model auto_supervisor.stalled_tool_timeout_minutes
  auto_supervisor.global_idle_timeout_minutes unit_cost_spike_multiplier context_pause_threshold context_window_override
  context_selection context_management.compaction_threshold_percent context_management.tool_result_max_chars context_mode
  verification_reuse_exec_evidence verification_source_exclude_paths enhanced_verification enhanced_verification_pre
  enhanced_verification_post enhanced_verification_strict gate_evaluation safety_harness git.auto_push git.push_branches
  git.auto_pr git.remote git.main_branch git.pr_target_branch git.pre_merge_check git.snapshots git.absorb_snapshot_commits
  git.manage_gitignore git.milestone_resquash git.commit_docs git.merge_to_main stale_commit_threshold_minutes parallel
  slice_parallel reactive_execution.enabled reactive_execution.isolation_mode reactive_execution.subagent_model notifications
  remote_questions post_unit_hooks pre_dispatch_hooks github workspace codebase search_provider auto_report auto_visualize
  show_token_cost forensics_dedup widget_mode cmux claude_code_mcp uok experimental tool_call_loop_guard planning_subagents
  planning_subagent_registry runtime copilot_catalog`.split(/\s+/);
