/** Every preference: its type, default, merge rule and the line that documents it. */

import { CONTEXT_SETTINGS } from "./context.ts";
import { ENGINE_SETTINGS } from "./engine.ts";
import { GIT_SETTINGS } from "./git.ts";
import { HOOK_SETTINGS } from "./hooks.ts";
import { MODEL_SETTINGS } from "./models.ts";
import { TERMINAL_SETTINGS } from "./terminal.ts";
import { TOOL_SETTINGS } from "./tools.ts";

export const SETTINGS = {
  ...ENGINE_SETTINGS,
  ...MODEL_SETTINGS,
  ...CONTEXT_SETTINGS,
  ...GIT_SETTINGS,
  ...TOOL_SETTINGS,
  ...HOOK_SETTINGS,
  ...TERMINAL_SETTINGS,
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

const OF_GSD_2 =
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

/** Keys of GSD 2 that are accepted, with all that is below them, and have no effect. */
export const INERT = OF_GSD_2.filter((key) => !Object.keys(SETTINGS).some((own) => `${own}.`.startsWith(`${key}.`)));
