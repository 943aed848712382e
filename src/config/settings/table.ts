/** Every preference: its type, default, merge rule and the line that documents it. */

import { AGENT_SETTINGS } from "./agents.ts";
import { CONTEXT_SETTINGS } from "./context.ts";
import { ENGINE_SETTINGS } from "./engine.ts";
import { FLEET_SETTINGS } from "./fleet.ts";
import { GIT_SETTINGS } from "./git.ts";
import { HOOK_SETTINGS } from "./hooks.ts";
import { MACHINE_SETTINGS } from "./machine.ts";
import { MODEL_SETTINGS } from "./models.ts";
import { REMOTE_SETTINGS } from "./remote.ts";
import { SHIP_SETTINGS } from "./ship.ts";
import { TERMINAL_SETTINGS } from "./terminal.ts";
import { TOOL_SETTINGS } from "./tools.ts";

export const SETTINGS = {
  ...ENGINE_SETTINGS,
  ...MODEL_SETTINGS,
  ...AGENT_SETTINGS,
  ...CONTEXT_SETTINGS,
  ...GIT_SETTINGS,
  ...SHIP_SETTINGS,
  ...TOOL_SETTINGS,
  ...FLEET_SETTINGS,
  ...HOOK_SETTINGS,
  ...TERMINAL_SETTINGS,
  ...MACHINE_SETTINGS,
  ...REMOTE_SETTINGS,
};

export type SettingKey = keyof typeof SETTINGS;
export type Preferences = { [Key in SettingKey]: (typeof SETTINGS)[Key]["fallback"] };

const words = (text: string): string[] => text.split(/\s+/);
const isDefined = (key: string): boolean => Object.keys(SETTINGS).some((own) => `${own}.`.startsWith(`${key}.`));

/** Lists to which the project's file adds. */
export const ADDITIVE = words(`custom_instructions verification_commands always_use_skills prefer_skills avoid_skills
  skill_rules disabled_model_providers codebase.exclude_patterns sandbox.env sandbox.allow_write`).filter(
  isDefined,
) as SettingKey[];

/** Lists in which the project's entry takes the place of the global one of the same `name`. */
export const BY_NAME = words("post_unit_hooks pre_dispatch_hooks");

/** A project that sets anything in one of these inherits none of it. */
export const BLOCKS = words(`context_management context_mode dynamic_routing.tier_models reactive_execution
  tool_call_loop_guard workspace`);

export const PROJECT_ONLY = words("planning_depth runtime.contract");

export const MODE_DEFAULTS: Record<"solo" | "team", Record<string, unknown>> = {
  solo: { "git.auto_push": true, "git.pre_merge_check": "auto" },
  team: { "git.push_branches": true, "git.pre_merge_check": true, unique_milestone_ids: true },
};

export const RENAMED: Record<string, SettingKey> = {
  "git.commit_docs": "git.commit_plans",
  "reactive_execution.subagent_model": "models.execution",
};

/** Switches for machinery that only GSD 2 has. */
export const INTERNAL = words(`uok experimental gate_evaluation safety_harness copilot_catalog enhanced_verification
  enhanced_verification_pre enhanced_verification_post enhanced_verification_strict verification_reuse_exec_evidence
  git.snapshots git.absorb_snapshot_commits git.merge_to_main stale_commit_threshold_minutes auto_supervisor.model
  reactive_execution.isolation_mode`);

const OF_FEATURES = words(`language always_use_skills prefer_skills avoid_skills skill_rules skill_discovery
  skill_staleness_days models.execution_simple thinking dynamic_routing.enabled dynamic_routing.capability_routing
  dynamic_routing.tier_models.light dynamic_routing.tier_models.standard dynamic_routing.escalate_on_failure
  dynamic_routing.budget_pressure dynamic_routing.cross_provider dynamic_routing.hooks
  dynamic_routing.allow_flat_rate_providers flat_rate_providers disabled_model_providers modelOverrides service_tier
  min_request_interval_ms planning_depth discuss_preparation discuss_web_research discuss_depth discussion
  context_pause_threshold context_window_override context_selection context_management.compaction_threshold_percent
  context_management.tool_result_max_chars context_mode git.auto_push git.push_branches git.auto_pr git.remote
  git.pr_target_branch parallel notifications remote_questions post_unit_hooks pre_dispatch_hooks github codebase
  search_provider auto_report auto_visualize show_token_cost forensics_dedup widget_mode cmux.vault cmux.resume claude_code_mcp
  planning_subagents planning_subagent_registry unit_cost_spike_multiplier`);

/** Keys of GSD 2 that are accepted, with all that is below them, and have no effect. */
export const INERT = [...INTERNAL, ...OF_FEATURES].filter((key) => !isDefined(key));
