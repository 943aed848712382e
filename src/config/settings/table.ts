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

/** Lists to which the project's file adds. */
export const ADDITIVE = words(`custom_instructions verification_commands always_use_skills prefer_skills avoid_skills
  skill_rules disabled_model_providers codebase.exclude_patterns sandbox.env sandbox.allow_write`);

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

/** Switches for machinery that only GSD 2 has. They are accepted, with all that is below them, and have no effect. */
export const INERT = words(`uok experimental gate_evaluation safety_harness copilot_catalog enhanced_verification
  enhanced_verification_pre enhanced_verification_post enhanced_verification_strict verification_reuse_exec_evidence
  git.snapshots git.absorb_snapshot_commits git.merge_to_main stale_commit_threshold_minutes
  reactive_execution.isolation_mode`);
